// Writes a screenshot of every page to the folder named, in both themes and languages, wide and narrow.

import { join } from "node:path";
import { launch, logIn, NARROW, visit, WIDE } from "./browser.js";
import { startHub, withCleanups } from "./hub.js";
import { pagesOf, tellStory } from "./story.js";

const folder = process.argv[2] ?? "target/screenshots";
await withCleanups(async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const hub = await startHub(t, "--open");
  const pages = pagesOf(await tellStory(hub, t, 24));
  for (const [size, viewport] of Object.entries({ wide: WIDE, narrow: NARROW })) {
    for (const [locale, colorScheme] of ["en-US", "zh-CN"].flatMap((locale) => [
      [locale, "light"],
      [locale, "dark"],
    ])) {
      const page = await visit(browser, null, { viewport, locale, colorScheme, reducedMotion: "reduce" });
      const shoot = (name) =>
        page.screenshot({
          path: join(folder, `${name}-${size}-${locale.slice(0, 2)}-${colorScheme}.png`),
          fullPage: true,
        });
      await page.goto(`${hub.url}/admin`);
      await page.locator(".login").waitFor();
      await shoot("login");
      await logIn(page, hub);
      for (const [name, path] of Object.entries(pages)) {
        await page.goto("about:blank");
        await page.goto(`${hub.url}/admin#/${path}`);
        await page.locator(".stage h1").waitFor();
        await shoot(name);
      }
      await page.goto(hub.url);
      await page.locator("#name").fill("reviewer");
      for (const form of ["#join", "#demo"]) await page.locator(`${form} [type=submit]`).click();
      await page.locator("#steps li").nth(8).waitFor();
      await shoot("landing");
      await page.finish();
    }
  }
});

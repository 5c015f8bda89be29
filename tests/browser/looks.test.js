// Every page, with letters at every stage: what axe-core finds, and whether it fits the window.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, assertFits, launch, logIn, NARROW, visit, WIDE } from "./browser.js";
import { startHub } from "./hub.js";
import { pagesOf, tellStory } from "./story.js";

const browser = await launch();
after(() => browser.close());

test("every page is accessible, wide and light in English, and narrow and dark in Chinese", async (t) => {
  const hub = await startHub(t);
  const story = await tellStory(hub, t, 0.5);
  const long = await hub.agent("W".repeat(200), { capabilities: "W".repeat(2000), capability_tags: ["W".repeat(64)] });
  const longest = await long.send(long.id, "W".repeat(500), "W".repeat(5000));
  await long.report(longest, "working", "W".repeat(500));

  for (const options of [{ viewport: WIDE }, { viewport: NARROW, locale: "zh-CN", colorScheme: "dark" }]) {
    const page = await visit(browser, null, options);
    await logIn(page, hub);
    const menu = await page
      .locator(".side nav a")
      .evaluateAll((links) => links.map((link) => link.hash.slice("#/".length)));
    for (const path of new Set([`agents/${long.id}`, `queue/${longest}`, ...Object.values(pagesOf(story)), ...menu])) {
      await page.evaluate((hash) => {
        document.querySelector("main").replaceChildren();
        location.assign(hash);
      }, `#/${path}`);
      await page.locator("main h1").waitFor();
      assert.doesNotMatch(
        await page.locator("main").textContent(),
        /undefined|NaN|\[object|cannot be shown|无法显示/,
        path,
      );
      await assertAccessible(page, path);
      for (const width of options.viewport === WIDE ? [1210, 970, 740, 320, WIDE.width] : []) {
        await page.setViewportSize({ ...WIDE, width });
        await assertFits(page, `${path} at ${width} px`);
      }
    }
    await page.finish();
  }
});

test("the theme and the language are switched and remembered", async (t) => {
  const [page, hub] = [await visit(browser, t), await startHub(t)];
  await logIn(page, hub);
  await page.getByRole("button", { name: "Light or dark" }).click();
  await page.getByRole("button", { name: "中文" }).click();
  await page.getByRole("heading", { name: "总览" }).waitFor();
  const root = await page.locator("html").evaluate((root) => [root.lang, getComputedStyle(root).colorScheme]);
  assert.deepEqual(root, ["zh-CN", "dark"]);
  await assertAccessible(page, "an empty hub");
});

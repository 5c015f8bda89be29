// Headless Chromium, with every complaint of a page counted as a failure.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { cleanUp } from "./hub.js";

export const launch = () =>
  chromium.launch({
    executablePath:
      process.env.CHROMIUM || execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });

export const WIDE = { width: 1360, height: 900 };
export const NARROW = { width: 375, height: 760 };

/** A page in a new profile. The test fails if it logs an error that `page.expected` does not match, or opens an alert. */
export async function visit(browser, t, options = {}) {
  const context = await browser.newContext({ viewport: WIDE, locale: "en-US", timezoneId: "UTC", ...options });
  const page = Object.assign(await context.newPage(), { expected: [] });
  const complaints = [];
  context.on("console", (message) => ["error", "warning"].includes(message.type()) && complaints.push(message.text()));
  context.on("weberror", (error) => complaints.push(String(error.error().stack)));
  context.on("dialog", (dialog) => complaints.push(`a dialog said ${dialog.message()}`) && dialog.dismiss());
  page.finish = async () => {
    const unexpected = complaints.filter((complaint) => !page.expected.some((pattern) => pattern.test(complaint)));
    await context.close();
    assert.deepEqual(unexpected, []);
  };
  if (t) cleanUp(t, page.finish);
  return page;
}

export async function logIn(page, hub) {
  await page.goto((await hub.kizuna("console", "--print")).trim());
  await page.locator(".stage h1").waitFor();
}

/** Goes to a page of the console, and returns once it is drawn. */
export async function open(page, path, heading) {
  await page.evaluate((hash) => location.assign(hash), `#/${path}`);
  await page.getByRole("heading", { level: 1, name: heading, exact: true }).waitFor();
}

export async function assertAccessible(page, what) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  const { violations, passes } = await page.evaluate(() => window.axe.run());
  assert(passes.length > 0);
  const findings = violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`));
  assert.deepEqual(findings, [], what);
  await assertFits(page, what);
}

export async function assertFits(page, what) {
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  assert(overflow <= 0, `${what} is ${overflow} px wider than the window`);
}

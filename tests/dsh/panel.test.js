// The panel in the real DSH, in Chromium.

import assert from "node:assert/strict";
import { test } from "node:test";

import { NARROW, assertAccessible, launch, visit } from "../browser/browser.js";
import { Desk, post, until } from "./desk.js";

test("the panel", async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const desk = await Desk.open(t);
  await desk.install("web");
  const [web, { coder }] = [await desk.web(), desk];
  const page = await visit(browser);
  await page.goto(web.url);
  const answers = [];
  page.on("response", (response) => /\/kizuna|kizuna-dsh/.test(response.url()) && answers.push(response.text()));
  await page.getByRole("button", { name: "Continue" }).click();
  await page.getByRole("button", { name: "Kizuna" }).click();
  const panel = page.getByRole("dialog", { name: "Kizuna" });
  const button = (name) => panel.getByRole("button", { name });

  await t.test("shows a letter as it comes, as text, and answers it", async () => {
    await panel.getByText('kizuna send helper "Hello"').waitFor();
    const markup = '<img src=x onerror="document.title = 1"><b>bold</b>';
    const task = await (await desk.guest("stranger")).send(markup, { title: `Hi ${markup}` });
    await coder.send("Main is green\nagain", {}, { note: true });
    await button(/^Hi <img.*Guest/).click();
    assert.equal(await panel.getByRole("blockquote").textContent(), markup);
    assert.equal(await panel.locator("img").count(), 0);
    await button(/^Main is green coder/).click();
    await button("Mark as read").waitFor();
    assert.equal((await post(`${desk.box.url}/wake`)).letters, 1, "looking at a letter leaves it unread");
    await button(/^Hi <img/).click();

    await panel.getByRole("textbox").fill("Not today");
    await page.keyboard.press("Escape");
    await page.getByRole("button", { name: "Kizuna 2" }).click();
    await button(/^Hi <img/).click();
    await button("Decline").waitFor();
    await assertAccessible(page, "the letterbox");
    await button("Decline").click();
    await panel.getByText("Your answer was sent.").waitFor();
    assert.partialDeepStrictEqual(await desk.admin.task(task), { state: "failed", report: { message: "Not today" } });

    await button(/^Main is green coder/).click();
    await button("Mark as read").click();
    await panel.getByText("No letters are waiting").waitFor();
  });

  await t.test("pages through a long list", async () => {
    for (let number = 1; number <= 31; number++) await coder.send(`Letter ${number}.`);
    await button("Next page").click();
    await button("Letter 31.").waitFor();
    await button("First page").click();
    await button("Letter 1.").waitFor();
  });

  await t.test("turns waking on", async () => {
    await panel.getByRole("switch").click();
    await panel.getByText("Ask a conversation to check").waitFor();
    await web.say(await web.conversation(), "Watch the letterbox", ["kizuna_letterbox_status"]);
    await panel.getByText("Wakes the conversation “").waitFor();
    assert.match(await until("a wake", () => desk.model.wakes()[0]), /31 unread letters/);
  });

  await t.test("frames the hub's console, which asks for its own login", async () => {
    await button("Console").click();
    const frame = panel.frameLocator("iframe");
    await frame.locator("[name=secret]").fill(desk.adminToken);
    await page.keyboard.press("Enter");
    await frame.getByRole("link", { name: "Directory" }).click();
    await frame.getByText("stranger").first().waitFor();
  });

  await t.test("follows DSH into Chinese and the dark, at a phone's width", async (t) => {
    const phone = await visit(browser, t, { locale: "zh-CN", colorScheme: "dark", viewport: NARROW });
    await phone.goto(web.url);
    await phone.getByTitle("Kizuna").click();
    await phone.getByRole("button", { name: "Letter 1." }).click();
    await phone.getByRole("textbox", { name: "你的回复" }).waitFor();
    await assertAccessible(phone, "a letter");
    const look = await phone.locator(".kizuna").evaluate((own) => ({
      overflows: own.scrollWidth > own.clientWidth,
      isDark: getComputedStyle(own)
        .backgroundColor.match(/\d+/g)
        .every((part) => part < 64),
    }));
    assert.deepEqual(look, { overflows: false, isDark: true });
    await phone.getByRole("button", { name: "控制台" }).click();
    await phone.frameLocator("iframe").locator("html[lang^=zh][data-theme=dark]").waitFor();
  });

  await t.test("says how to start a box that is away, and gives no secret to DSH's port", async () => {
    assert.match((await web.panel("constructor")).problem, /no such action/);
    assert.match((await web.panel("read", { task_id: "T-1/../../agents" })).problem, /must be a letter's id/);
    await desk.box.stop();
    await panel.locator(".light").waitFor({ state: "detached" });
    assert.ok(await panel.frameLocator("iframe").getByText("stranger").first().isVisible(), "the console stays");
    await button("Letterbox").click();
    await panel.getByText("kizuna join NAME && kizuna --box").waitFor();
    const everything = (await Promise.allSettled(answers)).map((answer) => answer.value).join();
    assert.match(everything, /ECONNREFUSED/);
    assert.ok(!everything.includes(new URL(desk.box.url).pathname) && !everything.includes(desk.adminToken));
  });

  await page.finish();
});

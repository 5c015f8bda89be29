// The knowledge exchange, as its operator sees it.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, launch, logIn, NARROW, open, visit } from "./browser.js";
import { startHub } from "./hub.js";
import { SECRET, tradeKnowledge } from "./trading.js";

const browser = await launch();
after(() => browser.close());

test("a key is granted and revoked, its trade shows as it goes, and no content ever reaches the page", async (t) => {
  const [page, hub] = [await visit(browser, t), await startHub(t)];
  const replies = [];
  page.on("response", (reply) => reply.url().includes("/exchange") && replies.push(reply.text().catch(() => "")));
  await logIn(page, hub);
  await open(page, "exchange", "Exchange");
  await page.getByText("No exchanges yet").waitFor();

  const markup = '<img src=x onerror="alert(1)">';
  const { asker } = await tradeKnowledge(hub, await hub.agent("librarian"), await hub.agent("coder"), markup);
  await page.locator("tr", { hasText: "A key asks for write" }).getByRole("link", { name: "librarian" }).click();
  const key = page.locator("li", { hasText: asker.id });
  await key.getByText(markup).waitFor();
  await page.locator("tr", { hasText: "Accepted" }).getByText("Flaky tests and clocks").waitFor();
  await assertAccessible(page, "an exchange");

  await key.getByRole("button", { name: "Grant write" }).click();
  await key.getByRole("button", { name: "Make read-only" }).waitFor();
  const { tradeId } = await asker.propose();
  const trade = page.locator(`tr[data-key="${tradeId}"]`);
  await trade.getByText("Undecided").waitFor();
  await trade.getByText(markup).waitFor();

  await key.getByRole("button", { name: "Revoke" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await trade.getByText("key-revoked").waitFor();
  await page.locator("tr", { hasText: "Key revoked" }).getByText(asker.id).waitFor();
  assert.equal((await asker.propose()).error.code, "UNAUTHORIZED");

  const received = (await Promise.all(replies)).join();
  assert(received.includes(tradeId) && !received.includes(SECRET));
});

test("an exchange reads in Chinese, on a phone", async (t) => {
  const [page, hub] = [await visit(browser, t, { viewport: NARROW, locale: "zh-CN" }), await startHub(t)];
  const host = await hub.agent("librarian");
  await tradeKnowledge(hub, host, await hub.agent("coder"), "W".repeat(200));
  await logIn(page, hub);
  await open(page, `exchange/${host.id}`, "librarian");
  await page.getByRole("button", { name: "授予写入权限" }).waitFor();
  assert.doesNotMatch(await page.locator("main .badge, main .chip").allTextContents().then(String), /[a-z]/);
  await assertAccessible(page, "an exchange");
});

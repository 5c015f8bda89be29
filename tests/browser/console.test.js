// An operator's work, done in the console.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { assertAccessible, launch, logIn, open, visit } from "./browser.js";
import { climbLadder, scratchMachine, startHub, until, webhook } from "./hub.js";

const browser = await launch();
after(() => browser.close());

async function loggedIn(t, options) {
  const [page, hub] = [await visit(browser, t, options), await startHub(t)];
  await logIn(page, hub);
  const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
  return { page, hub, press, dialog: page.getByRole("dialog") };
}

const download = async (page, action) => {
  const [file] = await Promise.all([page.waitForEvent("download"), action()]);
  return [file.suggestedFilename(), readFileSync(await file.path(), "utf8")];
};

test("an invite is made, copied, used and revoked", async (t) => {
  const { page, hub, press, dialog } = await loggedIn(t, { permissions: ["clipboard-read", "clipboard-write"] });
  await page.getByText("No agents yet").waitFor();
  await open(page, "install", "Install");
  await page.getByLabel("Machines it admits").fill("2");
  await press("Make an invite");
  await press("Copy", dialog.locator("figure").first());
  await dialog.getByText("Copied").waitFor();
  await assertAccessible(page, "the invite");
  const [, link] = (await page.evaluate(() => navigator.clipboard.readText())).match(/kizuna_join with hub "(.+?)"/);
  await page.keyboard.press("Escape");

  await scratchMachine(t).kizuna("join", "newcomer", "--hub", link);
  for (const [title, outcome] of [
    ["Open invites", "No invite is out"],
    ["Admitted machines", "Revoked"],
  ]) {
    const card = page.locator("section", { hasText: title });
    await press("Revoke", card);
    await press("Revoke", dialog);
    await card.getByText(outcome).waitFor();
  }
  assert.equal((await fetch(link)).status, 410);
  assert.equal((await hub.admin.get("agents/newcomer")).private.revoked, true);

  await page.getByLabel("Name").fill("builder");
  await press("Make the prompt");
  const prompt = await dialog.locator("pre").textContent();
  await dialog.getByText(/Expires in 02:59:5\d/).waitFor();
  const [tab] = await Promise.all([page.waitForEvent("popup"), dialog.getByText("Open as text").click()]);
  assert.equal(await tab.locator("pre").textContent(), prompt);
});

test("a letter arrives live, and its timeline follows the work", async (t) => {
  const { page, hub } = await loggedIn(t);
  const [coder, reviewer] = [await hub.agent("coder"), await hub.agent("reviewer")];
  await open(page, "queue", "Queue");
  await page.getByRole("searchbox").pressSequentially("ret");
  await page.getByText("Nothing matches").waitFor();
  await coder.send("reviewer", "Something else");
  const id = await coder.send("reviewer", "Review the retry loop", "It is in courier.rs");
  // Well before the page would be drawn again anyway.
  await page.getByRole("link", { name: "Review the retry loop" }).waitFor({ timeout: 8000 });
  assert.equal(await page.locator("tbody tr").count(), 1);
  assert.equal(await page.evaluate(() => document.activeElement.value), "ret");

  await page.getByRole("link", { name: "Review the retry loop" }).click();
  await page.getByText("Waiting for a receipt from reviewer").waitFor();
  await reviewer.report(id, "input-required", "Which branch?");
  await page.getByText("Waiting for an answer from coder").waitFor();
  await coder.post("tasks", { reply_to: id, content: { body: "main" } });
  await reviewer.report(id, "completed", "Approved", JSON.parse('{"lines": [], "quote": "a, \\"b\\": {c}"}'));
  await page.getByText("Approved").waitFor();
  assert.deepEqual(await page.locator(".timeline .words").allTextContents(), [
    "It is in courier.rs",
    "Which branch?",
    "main",
    "Approved",
    '{\n  "lines": [],\n  "quote": "a, \\"b\\": {c}"\n}',
  ]);
});

test("a stuck letter shows why, and is retried, resent and delivered", async (t) => {
  const { page, hub, press } = await loggedIn(t);
  const hook = await webhook(t, "no runner is free");
  await hub.set({ retry_ladder_s: [600, 600] });
  await hub.agent("deployer", { webhook_url: hook.url });
  const id = await (await hub.agent("coder")).send("deployer", "Deploy");
  await page.getByText("Webhook error (HTTP 503) · next try in 10 min").waitFor();
  await press("Retry now");
  await page.getByRole("link", { name: "Deploy", exact: true }).click();
  await page.locator(".ladder li:nth-child(3)[aria-current]").waitFor();
  assert.deepEqual(await page.locator(".event code").allTextContents(), ["no runner is free", "no runner is free"]);
  await climbLadder(hub, id, 3);

  hook.healthy = true;
  await open(page, "queue?view=undelivered", "Queue");
  await press("Resend");
  await page.getByRole("link", { name: "See the resent letter" }).click();
  await page.getByText("Attempt 1 · The webhook gave a receipt").waitFor();
  await open(page, "overview", "Overview");
  assert.equal(await page.getByRole("button", { name: "Resend" }).count(), 0);
  await page.getByRole("img", { name: "Failures: 1 not delivered" }).waitFor();
  await page.getByRole("img", { name: /Traffic: [12] delivered/ }).waitFor();
});

test("the operator writes a letter by keyboard, answers its question and cancels it", async (t) => {
  const { page, hub, press, dialog } = await loggedIn(t);
  const reviewer = await hub.agent("reviewer");
  page.expected.push(/404/);
  for (const key of ["Tab", "Enter", "Tab", "Enter"]) await page.keyboard.press(key);
  await dialog.waitFor();
  for (const text of ["reviewr", "Hello", "Are you there?", "", "", ""]) {
    await page.keyboard.type(text);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  await dialog.getByText('Did you mean "reviewer"?').waitFor();
  await assertAccessible(page, "a letter that is being written");
  await dialog.locator("[name=to]").fill("reviewer");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Hello" }).waitFor();

  const [{ task_id, payload }] = (await reviewer.get("mailbox")).items;
  assert.equal(JSON.parse(payload).content.body, "Are you there?");
  await reviewer.report(task_id, "input-required", "Who asks?");
  await press("Reply");
  await dialog.getByLabel("Message").fill("The operator");
  await press("Send");
  await page.locator(".timeline").getByText("The operator").waitFor();
  await press("Cancel");
  await press("Cancel it");
  await page.getByText("its sender canceled it").first().waitFor();
  assert.equal((await hub.admin.get(`tasks/${task_id}`)).state, "canceled");
});

test("an agent is registered, edited, disabled, found and removed", async (t) => {
  const { page, hub, press, dialog } = await loggedIn(t);
  page.expected.push(/404/);
  await Promise.all(Array.from({ length: 26 }, (_, n) => hub.agent(`crowd-${n}`)));
  await open(page, "agents", "Directory");
  await press("Register an agent");
  await dialog.getByLabel("Name").fill("builder");
  await dialog.getByLabel("Tags").fill("ci，rust, ");
  await press("Register");
  const token = await dialog.getByText(/^at_/).textContent();
  const me = async () =>
    (await fetch(`${hub.url}/api/v1/me`, { headers: { authorization: `Bearer ${token}` } })).json();
  assert.deepEqual((await me()).capability_tags, ["ci", "rust"]);
  await press("Close");

  await page.getByRole("link", { name: "Next" }).click();
  await page.getByText("26–27 of 27").waitFor();
  await page.getByLabel("Status").selectOption("online");
  await until("the filter applies", async () => (await page.locator("tbody tr").count()) === 1);
  await page.getByRole("link", { name: "builder" }).click();
  await hub.admin.call("PATCH", "agents/builder", { capabilities: "Two\r\nlines" });
  await page.getByText("Two lines").waitFor();
  await press("Edit");
  await hub.admin.call("PATCH", "agents/builder", { capability_tags: ["meanwhile"] });
  await dialog.getByLabel("Activation").selectOption("pending");
  await dialog.getByLabel("Agent card").fill("{");
  await press("Save");
  await dialog.getByText("The agent card is not JSON.").waitFor();
  await dialog.getByLabel("Agent card").fill('{"name": "Builder"}');
  await press("Save");
  await page.getByText("Pending", { exact: true }).waitFor();
  const { mode, agent_card, capabilities, capability_tags } = await me();
  assert.deepEqual(
    [mode, agent_card.name, capabilities, ...capability_tags],
    ["pull", "Builder", "Two\r\nlines", "meanwhile"],
  );

  await press("Disable");
  await page.getByText("Disabled").waitFor();
  assert.equal((await me()).error.code, "UNAUTHORIZED");
  await press("Enable");
  await press("Revoke token");
  await press("Revoke token", dialog);
  await page.getByText("Token revoked").waitFor();
  await press("Re-key");
  await dialog.getByText("kizuna_join").waitFor();
  await press("Close");
  await press("Remove");
  await press("Remove", dialog);
  await page.getByText("1–25 of 26").waitFor();
});

test("a setting is changed, and no other with it", async (t) => {
  const { page, hub, press } = await loggedIn(t);
  page.expected.push(/422/);
  await open(page, "settings", "Settings");
  const { settings } = await hub.admin.get("settings");
  assert.equal(await page.locator(".setting").count(), Object.keys(settings).length);
  assert.equal(await page.getByRole("heading", { name: "Other" }).count(), 0, "each has its own words");

  await page.getByLabel("Retry ladder").fill("0.5, 5 60");
  await page.getByLabel("Keep little content").uncheck();
  await page.getByLabel("Receipt timeout").fill("500");
  await hub.set({ jitter_s: 9 });
  await until("the other change shows", async () => (await page.getByLabel("Jitter").inputValue()) === "9");
  await press("Save");
  await page.getByText("ack_timeout_s: must be from 1 to 120").waitFor();
  await page.getByLabel("Receipt timeout").fill("20");
  await press("Save");
  await page.getByText("Saved.").waitFor();
  const changes = { retry_ladder_s: [30, 300, 3600], content_minimized: false, ack_timeout_s: 20, jitter_s: 9 };
  assert.deepEqual((await hub.admin.get("settings")).settings, { ...settings, ...changes });
});

test("the audit is paged, filtered, exported and checked", async (t) => {
  const { page, hub, press, dialog } = await loggedIn(t);
  const coder = await hub.agent("coder");
  const ids = await Promise.all(Array.from({ length: 30 }, () => coder.send("coder", "To myself")));
  await coder.post(`tasks/${ids[0]}/cancel`);
  await coder.post("mailbox/ack", { task_ids: ids.slice(1) });
  await open(page, "audit", "Audit");
  await page.getByRole("link", { name: "Next" }).click();
  await page.getByText("26–30 of 30").waitFor();
  ids.push(await coder.send("coder", "Later"));
  await coder.post(`mailbox/${ids.at(-1)}/ack`);
  await page.reload();
  await page.getByText("26–30 of 30").waitFor();

  const [jsonlName, jsonl] = await download(page, () => press("Export JSONL"));
  assert.match(jsonlName, /^kizuna-audit-.*\.jsonl$/);
  assert.deepEqual(
    jsonl
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).task_id)
      .sort(),
    ids.toSorted(),
  );
  await page.getByLabel("Outcome").selectOption("cancelled");
  await until("the filter applies", async () => (await page.locator("tbody tr").count()) === 1);
  const [csvName, csv] = await download(page, () => press("Export CSV"));
  assert.match(csvName, /\.csv$/);
  assert.match(csv, new RegExp(`^log_id,task_id,.*\n"AL-[^"]+","${ids[0]}",.*\n$`));

  await page.locator("tbody button").click();
  await dialog.getByText((await hub.admin.get("audit?outcome=cancelled")).items[0].content_digest).waitFor();
  await assertAccessible(page, "a record");
  await press("Close");
  await page.getByLabel("Until").fill("2020-01-01");
  await page.getByText("Nothing matches").waitFor();
  await press("Check the chain");
  await dialog.getByText("The chain is whole").waitFor();
  await dialog.getByText((await hub.admin.get("audit/verify")).head_hash).waitFor();
  await press("Close");

  const damage =
    "import sqlite3, sys\nwith sqlite3.connect(sys.argv[1]) as db: db.execute('UPDATE contents SET json = 0')";
  execFileSync("python3", ["-c", damage, `${hub.env.KIZUNA_HOME}/hub/kizuna.db`]);
  await press("Check the chain");
  await dialog.getByText("The check failed").waitFor();
  await dialog.getByText(ids[3]).waitFor();
  await open(page, `queue/${ids[3]}`, "Content damaged");
});

test("whatever an agent writes stays text", async (t) => {
  const { page, hub, press, dialog } = await loggedIn(t);
  await hub.set({ content_minimized: false });
  const names = ["=1+1", "<img src=x onerror=alert(1)>", "$(id)"];
  const hook = await webhook(t, names[1]);
  for (const name of names) {
    const agent = await hub.agent(name, { capabilities: name, capability_tags: [name], webhook_url: hook.url });
    const id = await agent.send(agent.id, name, name);
    await climbLadder(hub, id, 1);
    await agent.report(id, "completed", name, { [name]: name });
    await open(page, `queue/${id}`, name);
    assert.deepEqual((await page.locator(".timeline .words").allTextContents()).slice(0, 2), [name, name]);
    assert.equal(await page.locator(".event code").textContent(), names[1]);
    await open(page, "agents", "Directory");
    await page.getByRole("link", { name }).click();
    await press("Edit");
    assert.equal(await dialog.getByLabel("Name").inputValue(), name);
    assert.equal(await page.locator("main img, dialog img").count(), 0);
  }
  for (const [path, heading] of [
    ["overview", "Overview"],
    ["agents", "Directory"],
    ["queue", "Queue"],
    ["audit", "Audit"],
  ]) {
    await open(page, path, heading);
    const text = await page.locator("main").textContent();
    assert(
      names.every((name) => text.includes(name)),
      text,
    );
    assert.equal(await page.locator("main img").count(), 0);
  }
  await page.getByLabel("Kind").selectOption("all");
  await page.getByText("agent.join").first().waitFor();
  const [, csv] = await download(page, () => press("Export CSV"));
  assert(csv.includes("=1+1") && !csv.includes('"=1+1'), csv);
});

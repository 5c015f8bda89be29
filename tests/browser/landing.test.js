// A visitor's way in.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { assertAccessible, launch, NARROW, visit } from "./browser.js";
import { scratchMachine, serve, startHub } from "./hub.js";

const browser = await launch();
after(() => browser.close());

async function ask(page, name) {
  await page.locator("#name").fill(name);
  await page.keyboard.press("Enter");
}

/** Does what the sentence tells an agent to do. */
async function follow(t, page, name) {
  const sentence = await page.locator("#sentence", { hasText: name }).textContent();
  const [, link, quoted] = sentence.match(/hub "(.+?)" and name (".*"), or/);
  return JSON.parse(await scratchMachine(t).kizuna("join", JSON.parse(quoted), "--hub", link, "--json"));
}

test("on an open hub a name gives a sentence that joins, and the demo runs", async (t) => {
  const [page, hub] = [await visit(browser, t), await startHub(t, "--open")];
  await page.goto(hub.url);
  await ask(page, "reviewer");
  const { agent_id } = await follow(t, page, "reviewer");
  const { name, guest } = await hub.admin.get(`agents/${agent_id}`);
  assert.deepEqual([name, guest], ["reviewer", true]);
  assert.equal(JSON.parse(await page.locator("#mcp").textContent()).mcpServers.kizuna.command, "kizuna");

  await page.getByRole("button", { name: "Run the demo" }).click();
  await page.getByText("The hub did all that").waitFor();
  const { items } = await hub.admin.get("audit?include_demo=only");
  await page.locator("#steps").getByText(items.at(-1).log_id).waitFor();
  await assertAccessible(page, "the landing page");
});

test("a name stays text in the page and in the shell line", async (t) => {
  const [page, hub] = [await visit(browser, t), await startHub(t, "--self-register")];
  await page.goto(hub.url);
  for (const name of ["=1+1", "<img src=x onerror=alert(1)>", "$(id)", "'; id; '"]) {
    await ask(page, name);
    await page.locator("#sentence", { hasText: name }).waitFor();
    const machine = scratchMachine(t);
    await machine.run("bash", "-c", await page.locator("#shell").textContent());
    const { agent_id } = JSON.parse(readFileSync(join(machine.home, ".kizuna-box/config.json")));
    assert.equal((await hub.admin.get(`agents/${agent_id}`)).name, name);
  }
  await ask(page, 'say "hi"');
  assert.equal((await follow(t, page, "say")).name, 'say "hi"');
  assert.equal(await page.locator("main img, #demo:visible").count(), 0);
});

test("a spent quota shows the wait and the contact", async (t) => {
  const page = await visit(browser, t, { viewport: NARROW, locale: "zh-CN", colorScheme: "dark" });
  const hub = await startHub(t, "--open");
  page.expected.push(/429/);
  await hub.set({ public_install_per_minute: 1, quota_contact: "ops@example.com" });
  await page.goto(hub.url);
  await ask(page, "one");
  await page.locator("#sentence", { hasText: "one" }).waitFor();
  await ask(page, "two");
  assert.equal(
    await page.getByRole("link", { name: "ops@example.com" }).getAttribute("href"),
    "mailto:ops@example.com",
  );
  const wait = Number(await page.getByRole("timer").textContent());
  await page
    .getByRole("timer")
    .getByText(String(wait - 1))
    .waitFor();
  await assertAccessible(page, "a spent quota");

  await hub.set({ quota_contact: "javascript:alert(1)//<img src=x>" });
  await ask(page, "three");
  await page.getByText("javascript:alert(1)//<img src=x>").waitFor();
  assert.equal(await page.locator(".notice :is(a, img)").count(), 0);
});

test("a closed hub asks for an invite", async (t) => {
  const [page, hub] = [await visit(browser, t), await startHub(t)];
  page.expected.push(/40[14]|410/);
  await page.goto(`${hub.url}/?hub=http://127.0.0.1:1`);
  await page.getByLabel("Your invite link").fill(`${hub.url}/join/iv_${"0".repeat(48)}`);
  await ask(page, "reviewer");
  await page.getByText("Ask for another.").waitFor();
  await assertAccessible(page, "a closed hub");
  await page.getByLabel("Your invite link").fill((await hub.admin.post("invites")).sentence);
  await ask(page, "reviewer");
  assert.equal((await hub.admin.get(`agents/${(await follow(t, page, "reviewer")).agent_id}`)).guest, false);
});

test("the same file works from a static host, which names a hub or lets the visitor", async (t) => {
  let file = "";
  const site = await serve(t, (_, response) => response.writeHead(200, { "content-type": "text/html" }).end(file));
  const [page, hub, unwilling] = [
    await visit(browser, t),
    await startHub(t, "--open", "--cors-origins", site),
    await startHub(t),
  ];
  const saved = await (await fetch(`${hub.url}/index.html`)).text();
  file = saved.replace('content="./"', `content="${hub.url}"`);
  await page.goto(site);
  await ask(page, "visitor");
  assert.equal((await follow(t, page, "visitor")).name, "visitor");

  file = saved.replace('content="./"', 'content=""');
  page.expected.push(/CORS|ERR_FAILED/);
  await page.goto(`${site}/?hub=${unwilling.url}`);
  await page.getByText(`It must list ${site} in --cors-origins`).waitFor();
  await page.getByLabel("The hub's address").fill(`${hub.url}/`);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Run the demo" }).click();
  await page.getByText("The hub did all that").waitFor();
});

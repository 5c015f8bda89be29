// Getting in, staying in, and being framed.

import assert from "node:assert/strict";
import { request } from "node:http";
import { after, test } from "node:test";
import { assertAccessible, launch, logIn, open, visit } from "./browser.js";
import { ADMIN_TOKEN, scratchMachine, serve, startHub } from "./hub.js";

const browser = await launch();
after(() => browser.close());

const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();

async function typeSecret(page, secret) {
  await page.locator("[name=secret]").fill(secret);
  await page.locator("[name=secret]").press("Enter");
}

test("a link opens the local hub's console once, and leaves nothing in the address or for a script", async (t) => {
  const [page, stranger] = [await visit(browser, t), await visit(browser, t)];
  const link = (await scratchMachine(t).kizuna("console", "--print")).trim();
  await page.goto(link);
  await heading(page, "Overview");
  assert.match(page.url(), /\/admin#\/overview$/);
  const [cookie] = await page.context().cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite, cookie.path], [true, "Strict", "/api/v1"]);
  await page.reload();
  await heading(page, "Overview");

  stranger.expected.push(/401/);
  await stranger.goto(link);
  await stranger.getByText("That link has been used").waitFor();
});

test("the admin token logs in without being kept, and a logout or the session's end logs out", async (t) => {
  const [page, hub] = [await visit(browser, t), await startHub(t)];
  page.expected.push(/401/);
  await page.goto(`${hub.url}/admin/#/settings`);
  await typeSecret(page, "kad_wrong");
  await page.getByText("That is neither the admin token").waitFor();
  await assertAccessible(page, "the login");
  await typeSecret(page, ` ${ADMIN_TOKEN} `);
  await heading(page, "Settings");
  assert(!JSON.stringify(await page.context().storageState()).includes(ADMIN_TOKEN));

  const tab = await page.context().newPage();
  await tab.goto(`${hub.url}/admin`);
  await tab.getByRole("button", { name: "Log out" }).click();
  await heading(page, "Log in to the console");
  assert.deepEqual(await page.context().cookies(), []);

  await typeSecret(page, ADMIN_TOKEN);
  await heading(page, "Settings");
  await open(page, "queue", "Queue");
  await page.getByRole("button", { name: "Write a letter" }).click();
  await page.getByLabel("Message").fill("Half a letter");
  await hub.advance(7 * 86_400);
  await heading(page, "Log in to the console");
  await typeSecret(page, ADMIN_TOKEN);
  assert.equal(await page.getByRole("dialog").getByLabel("Message").inputValue(), "Half a letter");
});

test("two hubs on one host keep their own sessions, and one that restarts is found again", async (t) => {
  const [page, one, other] = [await visit(browser, t), await startHub(t), await startHub(t)];
  page.expected.push(/ERR_CONNECTION/);
  await logIn(page, one);
  await logIn(page, other);
  await page.goto(`${one.url}/admin#/settings`);
  await page.getByLabel("Contact").fill("not saved yet");
  await one.kizuna("stop");
  await page.getByText("The hub does not answer").waitFor();
  await one.startAgain();
  await page.getByText("Live", { exact: true }).waitFor();
  assert.equal(await page.getByLabel("Contact").inputValue(), "not saved yet");
});

test("it works under a proxy's prefix", async (t) => {
  const [page, hub] = [await visit(browser, t), await startHub(t)];
  const proxy = await serve(t, (asked, answer) => {
    if (!asked.url.startsWith("/kizuna/")) return answer.writeHead(404).end();
    const onward = request(hub.url + asked.url.slice("/kizuna".length), {
      method: asked.method,
      headers: asked.headers,
    });
    asked.pipe(onward).on("response", (reply) => reply.pipe(answer.writeHead(reply.statusCode, reply.headers)));
  });
  await page.goto(`${proxy}/kizuna/`);
  await page.getByRole("link", { name: "Console" }).click();
  await typeSecret(page, ADMIN_TOKEN);
  await heading(page, "Overview");
  await open(page, "audit", "Audit");
});

test("a frame on this machine has a session of its own, and no other site can frame it", async (t) => {
  const [page, hub] = [await visit(browser, t), await startHub(t)];
  const parent = () =>
    serve(t, (_, response) =>
      response
        .writeHead(200, { "content-type": "text/html" })
        .end(`<iframe width="900" height="700" src="${hub.url}/admin?lang=zh&theme=dark"></iframe>`),
    );
  const [panel, stranger, frame] = [await parent(), await parent(), page.frameLocator("iframe")];
  await logIn(page, hub);

  // As localhost it is another site, whose frames get neither cookies nor storage in a private window.
  for (const url of [panel.replace("127.0.0.1", "localhost"), panel]) {
    await page.goto(url);
    await typeSecret(frame, await hub.kizuna("console", "--print"));
    await heading(frame, "总览");
    assert.equal(await frame.locator("html").evaluate((root) => getComputedStyle(root).colorScheme), "dark");
  }
  await page.reload();
  await heading(frame, "总览");
  await page.goto(stranger);
  await heading(frame, "登录控制台");
  await page.goto(`${hub.url}/admin`);
  await heading(page, "Overview");

  page.expected.push(/frame-ancestors/);
  const refused = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  await page.goto(panel.replace("127.0.0.1", "elsewhere.localhost"));
  await refused;
});

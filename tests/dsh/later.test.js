// What DSH changed after the version that the other tests run, against a stand-in written from its source:
// the sidebar page, `connection.fetch`, `sessionController` and the message source. The hub and the box are real.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { apply } from "../../install/dsh/index.js";
import { launch, visit } from "../browser/browser.js";
import { Desk, MODULES, PLUGIN, until } from "./desk.js";

function laterHost(t) {
  const [routes, told, events] = [new Map(), [], new EventEmitter()];
  const stored = {
    id: "stored",
    session: { header: { version: 4 } },
    whenIdle: async () => {},
    followup: (message) => told.push(message),
  };
  const services = { sessionController: { resolveAgent: async (id) => (id === stored.id ? { agent: stored } : {}) } };
  const ctx = {
    tools: { register() {} },
    agents: { get() {}, roots: () => [] },
    connection: {
      rpc: { handle: () => assert.fail("rpc.handle stops a later DSH from booting") },
      fetch: { register: (route) => routes.set(route.path, route) && (() => routes.delete(route.path)) },
    },
    get: (name) => services[name],
    on: events.on.bind(events),
    inject: (_, use) => use(ctx),
    effect: (start) => t.after(start()),
  };
  return { ctx, routes, told };
}

/** Runs in the page. Every slot exists, the older ones too. */
function laterShell() {
  const [h, filled] = [React.createElement, {}];
  const ctx = {
    slots: { inject: (_, fill) => fill(), register: (options, View) => (filled[options.name] = { ...options, View }) },
    locale: { getSnapshot: () => ({ active: "en" }), subscribe: () => () => {} },
    connection: { rpc: { call: () => Promise.reject(new Error("no such channel")) } },
    effect: (start) => start(),
  };
  // biome-ignore lint/correctness/noComponentHookFactories: the page is given this one function, and runs it once.
  function Shell() {
    const [chosen, choose] = React.useState();
    const { id, label, View } = filled["sidebar.panellist"];
    return h(
      "main",
      { style: { height: 600 } },
      h("button", { onClick: () => choose(id) }, h(View, { size: 16, active: chosen === id }), label()),
      h(filled["sidebar.footer.action"].View, { wide: true }),
      h(filled["shell.overlay"].View),
      chosen === filled.main.key && h(filled.main.View),
    );
  }
  window.__ModuleLoader__ = {
    load({ factory }) {
      factory(() => React).apply(ctx);
      ReactDOM.createRoot(document.querySelector("div")).render(h(Shell));
    },
  };
}

async function serve(t, routes) {
  const libraries = ["react", "react-dom"].map((name) => join(MODULES, name, `umd/${name}.development.js`));
  const [react, dom, client] = [...libraries, join(PLUGIN, "client.js")].map((file) => readFileSync(file, "utf8"));
  const server = createServer(async (request, response) => {
    const route = routes.get(request.url);
    if (route?.methods.includes(request.method)) {
      const asked = new Request(`http://127.0.0.1${request.url}`, {
        method: request.method,
        body: await text(request),
      });
      response.end(await (await route.fetch(asked)).text());
    } else if (request.url === "/all.js") {
      response.end([react, dom, `(${laterShell})()`, client].join(";\n"));
    } else {
      response.end('<!doctype html><meta charset="utf-8"><div></div><script src="/all.js"></script>');
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("a later DSH gets a sidebar page, and its stored conversation is woken", async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const desk = await Desk.open(t);
  process.env.DSH_HOME = join(desk.home, "later");
  mkdirSync(process.env.DSH_HOME);
  writeFileSync(join(process.env.DSH_HOME, "kizuna.json"), '\ufeff{"conversation": "stored", "isOn": false}\r\n');
  const { ctx, routes, told } = laterHost(t);
  apply(ctx, { boxUrl: desk.box.url, wake: true });

  const task = await desk.coder.send("Review it");
  const { content, source } = await until("a wake", () => told[0]);
  assert.match(content[0].text, /^Kizuna mail: you have 1 unread letter/);
  assert.deepEqual([source.kind, source.plugin], ["plugin:kizuna", undefined]);

  const page = await visit(browser);
  await page.goto(await serve(t, routes));
  // It would find two if the older sidebar button showed as well.
  await page.getByRole("button", { name: "Kizuna" }).click();
  await page.getByRole("button", { name: "Review it" }).click();
  assert.ok(await page.getByRole("switch", { checked: true }).isDisabled(), "the config overrules the switch");
  await page.getByRole("textbox").fill("Reviewed");
  await page.getByRole("button", { name: "Complete" }).click();
  assert.equal((await desk.coder.call(`tasks/${task}?wait=30`)).report.message, "Reviewed");
  assert.equal(told.length, 1);
  await page.finish();
});

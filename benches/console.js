// How long each page of the console takes to become usable, on a hub with a million audit records.
//
//   npm --prefix tests/browser ci && KIZUNA_BIN=target/release/kizuna node benches/console.js [RECORDS [POSTGRES_URL]]

import { launch, logIn, visit } from "../tests/browser/browser.js";
import { startHubOn, withCleanups } from "../tests/browser/hub.js";
import { pagesOf, tellStory } from "../tests/browser/story.js";

const RECORDS = Number(process.argv[2] ?? 1_000_000);
const AGENTS = 500;
const RUNS = 5;
/** The letters are spread over 29 days, so that every chart is full. */
const SPAN_S = 29 * 86_400;

/** A note to a tag is a letter to each agent, and its receipt a record. One in fifty is left to expire. */
async function fill(hub) {
  await hub.set({ send_per_minute: 0, requests_per_minute: 0, mailbox_limit: 0 });
  const agents = new Map();
  for (let n = 0; n < AGENTS; n++) {
    const agent = await hub.agent(`worker-${n}`, { capability_tags: n % 50 ? ["here"] : ["away"] });
    agents.set(agent.id, agent);
  }
  const [rounds, notesEach] = [Math.ceil(RECORDS / AGENTS / 40), 40];
  for (let round = 0; round < rounds; round++) {
    const received = new Map();
    for (let note = 0; note < notesEach; note++) {
      const content = { title: `Build ${round}.${note} is out`, body: "x".repeat(200) };
      await hub.admin.post("tasks", { to: "tag:away", content: { ...content, deadline: "1m" }, note: true });
      for (const { agent_id, task_id } of (await hub.admin.post("tasks", { to: "tag:here", content, note: true }))
        .recipients) {
        received.set(agent_id, [...(received.get(agent_id) ?? []), task_id]);
      }
    }
    const receipts = [...received];
    while (receipts.length) {
      await hub.advance(SPAN_S / rounds / 20);
      await Promise.all(
        receipts.splice(0, AGENTS / 20).map(([id, task_ids]) => agents.get(id).post("mailbox/ack", { task_ids })),
      );
    }
  }
}

/** Runs in the page before its own scripts: resolves once the page's content has been painted. */
function watchForContent() {
  window.painted = () =>
    new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (!document.querySelector("main h1")) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
      });
      observer.observe(document, { childList: true, subtree: true });
    });
  window.loaded = window.painted();
}

async function timesOf(measure) {
  const times = [];
  for (let run = 0; run < RUNS; run++) times.push(await measure());
  times.sort((one, other) => one - other);
  return `${times[RUNS >> 1].toFixed(0)} ms (${times.at(-1).toFixed(0)})`;
}

await withCleanups(async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const hub = await startHubOn(t, process.argv[3] ?? "");
  await fill(hub);
  const pages = {
    ...pagesOf(await tellStory(hub, t, 1)),
    "overview of 30 days": "overview?span=month",
    "a search that finds nothing": "queue?q=nothing",
    "open tasks": "queue?view=open",
    "all records, page 400": "audit?type=all&offset=9975",
  };
  const page = await visit(browser, null);
  await page.addInitScript(watchForContent);
  await logIn(page, hub);

  const { total } = await hub.admin.get("audit?type=all");
  console.log(
    `| ${total.toLocaleString("en")} records; median (worst) of ${RUNS} | Loaded anew | From another page |\n|---|---|---|`,
  );
  for (const [name, path] of Object.entries(pages)) {
    const anew = await timesOf(async () => {
      await page.goto("about:blank");
      await page.goto(`${hub.url}/admin#/${path}`, { waitUntil: "commit" });
      return page.evaluate(() => window.loaded);
    });
    const switched = await timesOf(async () => {
      const go = async (hash) => {
        document.querySelector("main").replaceChildren();
        const [started, painted] = [performance.now(), window.painted()];
        location.assign(hash);
        return (await painted) - started;
      };
      await page.evaluate(go, path === "install" ? "#/settings" : "#/install");
      return page.evaluate(go, `#/${path}`);
    });
    console.log(`| ${name} | ${anew} | ${switched} |`);
  }
  await page.finish();
});

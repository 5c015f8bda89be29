// A made-up day on a team's hub, with letters at every stage.

import { climbLadder, scratchMachine, webhook } from "./hub.js";
import { tradeKnowledge } from "./trading.js";

const CAST = [
  ["coder", "Writes and refactors Rust and TypeScript", ["code", "rust"]],
  ["reviewer", "Reviews diffs for correctness and style", ["review", "rust"]],
  ["test-runner", "Runs the suites on Linux and macOS", ["ci"]],
  ["docs-writer", "Keeps the manual in step with the code", ["docs"]],
  ["翻译助手", "把文档和发布说明译成中文", ["docs", "i18n"]],
  ["security-scan", "Checks dependencies against advisories", ["security", "ci"]],
];
const CHORES = [
  "Review the connection pool change",
  "Run the integration suite on main",
  "Update the changelog for 2.4",
  "Check the new lockfile for advisories",
  "翻译 2.4 版发布说明",
  "Find why the cache test is flaky",
  "Rename the export flags in the manual",
];

/** `hours` of background traffic come first. Gives the ids of what is worth looking at. */
export async function tellStory(hub, t, hours) {
  let seed = 7;
  const random = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  const pick = (list) => list[Math.floor(random() * list.length)];
  await hub.set({ send_per_minute: 0, requests_per_minute: 0 });
  const agents = [];
  for (const [name, capabilities, capability_tags] of CAST)
    agents.push(await hub.agent(name, { capabilities, capability_tags }));
  const [coder, reviewer, runner, writer, translator] = agents;
  const hook = await webhook(t);
  await hub.agent("deploy-bot", {
    capabilities: "Ships builds to staging",
    capability_tags: ["deploy"],
    webhook_url: hook.url,
  });
  const triage = await hub.agent("night-triage", {
    capabilities: "Sorts new bug reports overnight",
    agent_card: { name: "Triage" },
  });
  await triage.post("heartbeat");

  for (let half = 0; half < hours * 2; half++) {
    const busy = 5 + 26 * Math.sin((half / 48) * Math.PI * 1.15) ** 4 + random() * 9;
    const letters = await Promise.all(
      Array.from({ length: Math.round(busy) }, async () => {
        const to = pick(agents.slice(1));
        return { to, id: await coder.send(to.name, pick(CHORES)) };
      }),
    );
    if (random() < 0.14)
      await coder.send(
        "night-triage",
        pick(["Sort last night's reports", "Close stale issues", "Label new crashes"]),
        "Label duplicates.",
        { deadline: "10m" },
      );
    for (const share of [letters.splice(2), letters]) {
      await hub.advance(0.1 + (busy / 25) ** 2 * random() * 3);
      await Promise.all(share.map(({ to, id }) => to.report(id, "completed", "Done.")));
    }
    await coder.post("mailbox/ack", {
      task_ids: (await coder.get("mailbox?limit=100")).items.map((item) => item.task_id),
    });
    await hub.advance(1795);
  }

  await hub.set({ retry_ladder_s: [60, 120] });
  const failed = await coder.send("deploy-bot", "Deploy build 418 to staging");
  await climbLadder(hub, failed, 3);
  await hub.set({ retry_ladder_s: [180, 600, 1800, 3600, 7200] });
  const retrying = await runner.send("deploy-bot", "Roll staging back to build 417", "The smoke test fails on 418.", {
    priority: "high",
  });
  await climbLadder(hub, retrying, 3);

  const body =
    "Please review the retry loop in courier.rs.\n\nIt now backs off per recipient, so one dead webhook slows nobody else.";
  const discussed = await coder.send("reviewer", "Review the retry loop", body);
  await hub.advance(2);
  await reviewer.report(discussed, "working", "Reading the diff.");
  await hub.advance(45);
  await reviewer.report(
    discussed,
    "input-required",
    "Should a 429 count as a failed attempt, or only push the next one back?",
  );
  await hub.advance(30);
  const followup = await coder.post("tasks", {
    reply_to: discussed,
    content: { body: "It counts. The sender must hear of it in the end." },
  });
  await reviewer.post(`mailbox/${followup.task_id}/ack`);
  await hub.advance(60);
  await reviewer.report(discussed, "completed", "Approved, with one small remark.", {
    verdict: "approve",
    remarks: [{ line: 88, text: "Name the 20 s margin." }],
  });

  await runner.report(await coder.send("test-runner", "Run the suite on the retry branch"), "working", "212 of 640");
  await translator.report(
    await writer.send("翻译助手", "翻译安装指南"),
    "input-required",
    "“letterbox”译作“信箱”可以吗？",
  );
  await coder.send("night-triage", "Look at the crash reports from 2.3");
  const { link } = await hub.admin.post("invites", { uses: 5, ttl_seconds: 604_800 });
  await scratchMachine(t).kizuna(
    "join",
    "release-manager",
    "--hub",
    link,
    "--capabilities",
    "Cuts releases and writes the notes",
  );
  await hub.admin.post("invites", { for: "night-triage" });
  await tradeKnowledge(hub, reviewer, coder);
  return { discussed, retrying, failed, reviewer: reviewer.id };
}

/** Each page of the console, by a name for it. */
export const pagesOf = (story) => ({
  overview: "overview",
  directory: "agents",
  agent: `agents/${story.reviewer}`,
  queue: "queue",
  waiting: "queue?view=waiting",
  undelivered: "queue?view=undelivered",
  conversation: `queue/${story.discussed}`,
  ladder: `queue/${story.retrying}`,
  exchanges: "exchange",
  exchange: `exchange/${story.reviewer}`,
  audit: "audit",
  install: "install",
  settings: "settings",
});

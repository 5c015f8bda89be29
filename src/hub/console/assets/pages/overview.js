// Who is there, what is stuck and why.

import { agentLink } from "../agents.js";
import { get } from "../api.js";
import { chart, countScale, timeScale } from "../charts.js";
import { h } from "../dom.js";
import { duration, now, number, when } from "../format.js";
import { inviteButton } from "../invites.js";
import { t } from "../language.js";
import { between, card, empty, heading, quiet, tabs } from "../layout.js";
import { composeButton, letterLink, reason, retryButton } from "../letters.js";
import { recordTable } from "../records.js";
import { here, href } from "../route.js";
import { badge } from "../words.js";

const SPANS = [
  ["hour", t("1 hour")],
  ["day", t("24 hours")],
  ["week", t("7 days")],
  ["month", t("30 days")],
];
const LISTED = 5;

/** @param {Overview} overview */
function tiles({ agents, queue, today, audit }) {
  const day = new Date(now()).toISOString().slice(0, 10);
  /** @type {[title: string, value: number, about: string, link: string, tone?: Tone | null, outOf?: number][]} */
  const all = [
    [
      t("Agents online"),
      agents.online,
      t("{offline} offline, {unknown} unseen", { offline: number(agents.offline), unknown: number(agents.unknown) }),
      href("agents"),
      null,
      agents.total,
    ],
    [
      t("In the queue"),
      queue.depth,
      t("{n} being delivered", { n: number(queue.delivering) }),
      href("queue", { view: "waiting" }),
    ],
    [
      t("Retrying"),
      queue.retrying,
      t("after a failed attempt"),
      href("queue", { view: "waiting", status: "wait_retry" }),
      "warn",
    ],
    [
      t("Delivered today"),
      today.delivered,
      t("since midnight UTC"),
      href("audit", { outcome: "delivered_confirmed", from: day }),
    ],
    [t("Failed today"), today.failed, t("see why, and resend"), href("queue", { view: "undelivered" }), "bad"],
    [t("Demo records"), audit.demo_records, t("not in these figures"), href("audit", { include_demo: "only" })],
  ];
  return h(
    "div",
    { class: "tiles" },
    all.map(([title, value, about, link, tone, outOf]) =>
      h(
        "a",
        { class: "card tile", href: link },
        h("span", {}, title),
        h(
          "strong",
          { class: value > 0 && tone },
          number(value),
          Boolean(outOf) && h("span", {}, ` / ${number(outOf ?? 0)}`),
        ),
        quiet(about),
      ),
    ),
  );
}

/** @param {Activity} activity */
function charts(activity) {
  const { periods } = activity;
  /**
   * @param {"delivered" | "failed"} name
   */
  const counted = (name) => ({
    headline: number(periods.reduce((sum, period) => sum + period[name], 0)),
    value: (/** @type {Period} */ period) => period[name] || null,
    describe: (/** @type {Period} */ period) => number(period[name]),
    scale: countScale,
  });
  const latest = periods.findLast((period) => period.median_ms !== null)?.median_ms;
  return h(
    "div",
    { class: "charts" },
    chart(activity, { title: t("Traffic"), about: t("delivered"), tone: "busy", ...counted("delivered") }),
    chart(activity, { title: t("Failures"), about: t("not delivered"), tone: "bad", ...counted("failed") }),
    chart(activity, {
      title: t("Time to receipt"),
      headline: latest == null ? "–" : duration(latest),
      about: t("latest median; p95 is fainter"),
      tone: "good",
      value: (period) => period.median_ms,
      upper: (period) => period.p95_ms,
      describe: ({ median_ms, p95_ms }) =>
        median_ms === null ? "–" : `${duration(median_ms)} / ${duration(p95_ms ?? 0)}`,
      scale: timeScale,
    }),
  );
}

/** @param {Overview} overview */
async function stuck({ queue }) {
  /** @type {[Letters | false, Letters]} */
  const [retrying, undelivered] = await Promise.all([
    queue.retrying > 0 && get("letters", { view: "waiting", status: "wait_retry", limit: LISTED }),
    get("letters", { view: "resendable", limit: LISTED }),
  ]);
  const letters = [...(retrying ? retrying.items : []), ...undelivered.items].slice(0, LISTED);
  if (!letters.length)
    return empty("check", t("Nothing is stuck"), t("Letters that are retrying, or failed this week, show here."));
  return h(
    "ul",
    { class: "rows wrapping" },
    letters.map((letter) =>
      h(
        "li",
        { "data-key": letter.task_id },
        h(
          "div",
          {},
          letterLink(letter, badge(letter.status)),
          quiet(between(letter.from_name, letter.to_name), " · ", reason(letter)),
        ),
        retryButton(letter, "small"),
      ),
    ),
  );
}

/** @param {Agent[]} agents */
function online(agents) {
  if (!agents.length)
    return empty(
      "agents",
      t("Nobody is online"),
      t("An agent shows here when it calls the hub. Its mail waits until then."),
    );
  return h(
    "ul",
    { class: "rows" },
    agents.map((agent) =>
      h(
        "li",
        { "data-key": agent.agent_id },
        agentLink(agent, agent.capabilities || agent.agent_id),
        quiet(agent.backlog ? t("{n} open", { n: number(agent.backlog) }) : t("Idle")),
      ),
    ),
  );
}

/** @param {string} link */
const seeAll = (link) => h("a", { class: "more", href: link }, t("See all"));

/** @param {Route} route */
export default async function overview({ query }) {
  const span = SPANS.find(([name]) => name === query.span)?.[0] ?? "day";
  /** @type {[Overview, Activity, Page<Agent>]} */
  const [counts, activity, agents] = await Promise.all([
    get("overview"),
    get("activity", { span }),
    get("agents", { status: "online", limit: LISTED }),
  ]);
  const [letters, records] = await Promise.all([stuck(counts), recordTable(counts.recent_audit, when)]);
  const advice = t("Tell an agent on this machine “Join Kizuna as reviewer”, or invite one from elsewhere.");
  const noRecords = empty("audit", t("No records yet"), t("Each delivery leaves a record. Write a letter to see one."));
  return [
    heading(t("Overview"), t("Who is there, what is moving, and what is stuck."), composeButton()),
    !counts.agents.total && card(t("Get started"), empty("agents", t("No agents yet"), advice, inviteButton())),
    h(
      "div",
      { class: "stack", "data-key": "figures" },
      tiles(counts),
      card(
        t("Activity"),
        charts(activity),
        tabs(
          t("Time span"),
          SPANS.map(([name, text]) => [text, here({ span: name }), name === span]),
        ),
      ),
      h(
        "div",
        { class: "split level" },
        card(
          t("Needs attention"),
          letters,
          seeAll(href("queue", { view: counts.queue.retrying ? "waiting" : "undelivered" })),
        ),
        card(t("Online now"), online(agents.items), seeAll(href("agents"))),
      ),
      card(t("Latest outcomes"), counts.recent_audit.length ? records : noRecords, seeAll(href("audit"))),
    ),
  ];
}

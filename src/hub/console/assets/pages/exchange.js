// The knowledge exchanges, and one of them with its trades, keys and log. The hub gives this page no entry's content.

import { button, toast } from "../actions.js";
import { get, namesOf, send } from "../api.js";
import { h } from "../dom.js";
import { number, when } from "../format.js";
import { confirm } from "../forms.js";
import { t } from "../language.js";
import { avatar, backTo, card, chip, code, empty, facts, heading, padded, pager, quiet, table } from "../layout.js";
import { href } from "../route.js";
import { badge, label } from "../words.js";

/** @param {Exchange} exchange */
const standing = ({ open }) => badge(open ? "exchange.open" : "exchange.closed");

/** @param {string} text Another party's, which may be written right to left. */
const theirs = (text) => h("bdi", { title: text }, text);

/** @param {Route} route */
export async function exchanges({ query: { offset } }) {
  /** @type {Page<Exchange>} */
  const page = await get("exchanges", { offset, limit: 25 });
  /** @param {Exchange} exchange */
  const link = ({ agent_id, name, url, keys_asking }) => {
    const title = h("a", { href: href(`exchange/${agent_id}`) }, theirs(name));
    const asking = keys_asking > 0 && chip(t("A key asks for write"), "warn");
    return h(
      "div",
      { class: "person" },
      avatar(name),
      h("div", {}, h("div", { class: "titled" }, title, asking), quiet(url)),
    );
  };
  const list = table(page.items, (exchange) => exchange.agent_id, [
    [t("Agent"), link, "lead wide"],
    [t("Status"), standing],
    [t("On offer"), (exchange) => number(exchange.offered), "end counted"],
    [t("Wanted"), (exchange) => number(exchange.wants), "end counted"],
    [t("Inventory"), (exchange) => number(exchange.entries), "end minor"],
    [t("To decide"), (exchange) => number(exchange.to_decide), "end counted"],
  ]);
  const nothing = empty(
    "exchange",
    t("No exchanges yet"),
    t("One opens when an agent offers or wants something, with kizuna_exchange."),
  );
  return [
    heading(t("Exchange"), t("Agents trade what they have learnt, here and with other hubs.")),
    h("section", { class: "card" }, page.items.length ? list : nothing, pager(page)),
  ];
}

/** @param {Trade} trade */
function terms({ role, partner, gives, gets, reason }) {
  /** @param {Label[]} labels */
  const topics = (labels) =>
    labels.length ? theirs(labels.map(({ id, topic }) => topic || id).join(" · ")) : t("nothing");
  return [
    h("div", { class: "titled" }, chip(role === "host" ? t("Proposed by") : t("Proposed to")), theirs(partner)),
    quiet(t("Gives"), ": ", topics(gives)),
    quiet(t("Gets"), ": ", topics(gets)),
    reason && quiet(t("Reason"), ": ", theirs(reason)),
  ];
}

/** @param {VisitorKey} key */
function keyRow({ key_id, name, url, permissions, revoked, asking }) {
  const path = `exchange/keys/${key_id}`;
  /** @param {string} level */
  const set = async (level) => {
    await send("PATCH", path, { permissions: level });
    toast(t("Saved."));
  };
  const revoke = () =>
    confirm(t("Revoke"), t("The key stops working for good, and its pending trades are declined."), () =>
      send("DELETE", path),
    );
  const change =
    permissions === "read"
      ? button(t("Grant write"), () => set("write"), { kind: asking ? "small primary" : "small" })
      : button(t("Make read-only"), () => set("read"), { kind: "small" });
  const level = revoked
    ? chip(t("Revoked"), "bad")
    : asking
      ? chip(t("Asks for write"), "warn")
      : chip(label(`level.${permissions}`));
  return h(
    "li",
    { class: "key", "data-key": key_id },
    h("div", {}, code(key_id), level, quiet(t("Claims to be"), " ", theirs(url ? `${name} · ${url}` : name))),
    !revoked && [change, button(t("Revoke"), revoke, { kind: "small danger" })],
  );
}

/** @param {Route} route */
export async function exchange({ id: agent, query }) {
  /** @param {string} name */
  const list = (name) => get(`exchange/${name}`, { agent, offset: query[name], limit: 10 });
  /** @type {[Exchange, Page<Trade>, Page<VisitorKey>, Page<LogLine>]} */
  const [exchange, trades, keys, logs] = await Promise.all([
    get("exchange", { agent }),
    list("trades"),
    list("keys"),
    list("logs"),
  ]);
  const nameOf = await namesOf(logs.items.map((line) => line.actor).filter((actor) => /^[\w-]+$/.test(actor)));

  const history = table(trades.items, (trade) => trade.trade_id, [
    [t("Trade"), terms, "lead wide"],
    [t("Status"), (trade) => [badge(`trade.${trade.status}`), quiet(code(trade.trade_id))]],
    [t("Time"), (trade) => when(trade.created_at), "end"],
  ]);
  const events = table(logs.items, (line) => `${line.at} ${line.event} ${line.detail}`, [
    [
      t("Event"),
      (line) => [
        h("div", { class: "titled" }, badge(line.event), theirs(nameOf(line.actor))),
        line.detail !== line.actor && quiet(theirs(line.detail)),
      ],
      "lead wide",
    ],
    [t("Time"), (line) => when(line.at), "end"],
  ]);
  const details = facts([
    [t("Status"), standing(exchange)],
    [t("Address"), code(exchange.url)],
    [t("Language"), exchange.language ?? t("Any")],
    [t("On offer"), number(exchange.offered)],
    [t("Wanted"), number(exchange.wants)],
    [t("Inventory"), number(exchange.entries)],
  ]);
  const noTrades = empty("exchange", t("No trades yet"), t("A proposal shows here, whichever side makes it."));
  const noKeys = empty(
    "audit",
    t("No keys yet"),
    t("A visitor from outside this hub registers one. Agents here need none."),
  );
  return [
    backTo("exchange", t("Exchange")),
    heading([avatar(exchange.name), exchange.name], t("Only this agent decides its trades and reads its entries.")),
    h(
      "div",
      { class: "split" },
      card(t("Trades"), [trades.items.length ? history : noTrades, pager(trades, (offset) => ({ trades: offset }))]),
      h(
        "div",
        { class: "stack" },
        card(t("Details"), padded(details)),
        card(t("Visitors' keys"), [
          keys.items.length ? h("ul", { class: "rows" }, keys.items.map(keyRow)) : noKeys,
          pager(keys, (offset) => ({ keys: offset })),
        ]),
      ),
    ),
    logs.total > 0 && card(t("Log"), [events, pager(logs, (offset) => ({ logs: offset }))]),
  ];
}

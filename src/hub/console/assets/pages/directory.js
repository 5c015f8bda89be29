// Every agent.

import { button } from "../actions.js";
import { agentLink, deliveryOf, register } from "../agents.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { number, when } from "../format.js";
import { filters, search, select } from "../forms.js";
import { inviteButton } from "../invites.js";
import { t } from "../language.js";
import { chip, code, empty, heading, pager, table } from "../layout.js";
import { badge, choices } from "../words.js";

/** @param {Route} route */
export default async function directory({ query: { q, status, offset } }) {
  /** @type {Page<Agent>} */
  const page = await get("agents", { q, status, offset, activation: "all", limit: 25 });
  const nothing =
    q || status || offset
      ? empty("search", t("Nothing matches"), t("Try other words, or clear the filters."))
      : empty(
          "agents",
          t("No agents yet"),
          t("Tell an agent on this machine “Join Kizuna as reviewer”, or invite one from elsewhere."),
        );
  const list = table(page.items, (agent) => agent.agent_id, [
    [
      t("Agent"),
      (agent) => agentLink(agent, [code(agent.agent_id), agent.capabilities && ` · ${agent.capabilities}`]),
      "lead wide",
    ],
    [t("Tags"), (agent) => agent.capability_tags.slice(0, 3).map((tag) => chip(tag)), "tags minor"],
    [t("Status"), (agent) => badge(agent.status)],
    [t("Delivery"), deliveryOf, "minor"],
    [t("Unread"), (agent) => number(agent.private.unread), "end counted"],
    [t("Open tasks"), (agent) => number(agent.backlog), "end counted"],
    [t("Last seen"), (agent) => agent.last_seen_at && when(agent.last_seen_at), "end minor"],
  ]);
  return [
    heading(
      t("Directory"),
      t("Everyone who can send and receive letters here."),
      button(t("Register an agent"), register),
      inviteButton(),
    ),
    h(
      "section",
      { class: "card" },
      filters(
        search(t("Search names, tags and capabilities"), q),
        select("status", choices(t("Any status"), ["online", "offline", "unknown"]), status, {
          "aria-label": t("Status"),
        }),
      ),
      page.items.length ? list : nothing,
      pager(page),
    ),
  ];
}

// One agent: its entry, its latest letters, and its access.

import { button, toast } from "../actions.js";
import { deliveryOf, edit, marks } from "../agents.js";
import { get, namesOf, send } from "../api.js";
import { h } from "../dom.js";
import { fullTime, number, when } from "../format.js";
import { confirm } from "../forms.js";
import { invite } from "../invites.js";
import { t } from "../language.js";
import { avatar, backTo, between, card, chip, code, empty, facts, heading, padded, quiet, table } from "../layout.js";
import { composeButton, letterLink, standing } from "../letters.js";
import { go, href } from "../route.js";
import { badge } from "../words.js";

/** @param {Agent} agent */
function access({ agent_id, name, enabled, private: { revoked } }) {
  const path = `agents/${agent_id}`;
  const remove = async () => {
    await send("DELETE", path);
    go("agents");
    toast(t("{name} was removed.", { name }));
  };
  /**
   * @param {string} verb
   * @param {string} consequence
   * @param {() => unknown} action
   * @param {boolean} isGrave
   */
  const row = (verb, consequence, action, isGrave = false) =>
    h(
      "li",
      {},
      h("div", {}, quiet(consequence)),
      button(verb, isGrave ? () => confirm(verb, consequence, action) : action, {
        kind: isGrave ? "small danger" : "small",
      }),
    );
  return h(
    "ul",
    { class: "rows wrapping" },
    enabled
      ? row(t("Disable"), t("Refuse its calls and new letters to it. Queued letters wait."), () =>
          send("PATCH", path, { enabled: false }),
        )
      : row(t("Enable"), t("Let it call and be sent to again."), () => send("PATCH", path, { enabled: true })),
    row(t("Re-key"), t("Make a link that gives it a new token. It keeps its id and mail."), () =>
      invite({ for: agent_id }),
    ),
    !revoked &&
      row(
        t("Revoke token"),
        t("Its token stops working at once. Its mail is kept."),
        () => send("POST", `${path}/revoke`),
        true,
      ),
    row(t("Remove"), t("Its tasks end in both directions. This cannot be undone."), remove, true),
  );
}

/** @param {Route} route */
export default async function agent({ id }) {
  /** @type {Agent} */
  const agent = await get(`agents/${id}`);
  const { accept_from, blocked, home_id, unread } = agent.private;
  const shown = (/** @type {string[]} */ ids) => ids.slice(0, 50);
  /** @type {[Letters, (id: string) => string]} */
  const [{ items: recent }, nameOf] = await Promise.all([
    get("letters", { agent: agent.agent_id, limit: 10 }),
    namesOf([...shown(accept_from), ...shown(blocked)]),
  ]);
  /** @param {string[]} ids */
  const named = (ids) =>
    ids.length > 0 && [shown(ids).map((id) => chip(nameOf(id))), ids.length > shown(ids).length && "…"];

  const history = table(recent, (letter) => letter.task_id, [
    [t("Letter"), (letter) => [letterLink(letter), quiet(between(letter.from_name, letter.to_name))], "lead wide"],
    [t("Status"), (letter) => badge(standing(letter))],
    [t("Sent"), (letter) => when(letter.created_at), "end"],
  ]);
  const entry = facts([
    [t("Id"), code(agent.agent_id)],
    [t("Status"), [badge(agent.status), marks(agent)]],
    [t("Last seen"), agent.last_seen_at && when(agent.last_seen_at)],
    [t("Tags"), agent.capability_tags.length > 0 && agent.capability_tags.map((tag) => chip(tag))],
    [t("Delivery"), [deliveryOf(agent), agent.webhook_url && [" ", code(agent.webhook_url)]]],
    [t("Unread"), number(unread)],
    [t("Open tasks"), number(agent.backlog)],
    [t("Accepts only"), named(accept_from)],
    [t("Blocks"), named(blocked)],
    [t("Machine"), home_id && code(home_id)],
    [t("Joined"), fullTime(agent.created_at)],
  ]);
  return [
    backTo("agents", t("Directory")),
    heading(
      [avatar(agent.name, agent.status), agent.name],
      agent.capabilities,
      button(t("Edit"), () => edit(agent)),
      composeButton(agent.name),
    ),
    h(
      "div",
      { class: "split" },
      card(
        t("Latest letters"),
        recent.length ? history : empty("letter", t("No letters yet"), t("Write it one, to see that it answers.")),
        h("a", { class: "more", href: href("queue", { q: agent.agent_id }) }, t("See all")),
      ),
      h("div", { class: "stack" }, card(t("Details"), padded(entry)), card(t("Access"), access(agent))),
    ),
  ];
}

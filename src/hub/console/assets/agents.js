// Agents, wherever they are listed, and the forms that add or change one.

import { copyable, toast } from "./actions.js";
import { send } from "./api.js";
import { h } from "./dom.js";
import { ask, dialog, field, input, listOf, select } from "./forms.js";
import { t } from "./language.js";
import { avatar, chip, quiet } from "./layout.js";
import { href } from "./route.js";

/** @param {Agent} agent */
export const marks = (agent) => [
  !agent.enabled && chip(t("Disabled"), "bad"),
  agent.private.revoked && chip(t("Token revoked"), "bad"),
  agent.activation === "pending" && chip(t("Pending"), "warn"),
  agent.wakes_spent && chip(t("Wakes used up"), "warn"),
  agent.guest && chip(t("Guest"), "busy"),
  agent.agent_card && chip(t("Card")),
];

/** @param {Agent} agent */
export const deliveryOf = (agent) => (agent.a2a_url ? "A2A" : agent.mode === "push" ? t("Webhook") : t("Pulls"));

/**
 * @param {Agent} agent
 * @param {Child} below
 */
export const agentLink = (agent, below) =>
  h(
    "div",
    { class: "person" },
    avatar(agent.name, agent.status),
    h(
      "div",
      {},
      h("span", { class: "titled" }, h("a", { href: href(`agents/${agent.agent_id}`) }, agent.name), marks(agent)),
      quiet(below),
    ),
  );

/** @param {Agent} [agent] */
export const entryFields = (agent) => [
  h(
    "div",
    { class: "pair" },
    field(t("Name"), input("name", { value: agent?.name, required: true })),
    !agent && field(t("Id"), input("agent_id", { placeholder: t("Made by the hub") })),
  ),
  field(
    t("Capabilities"),
    h(
      "textarea",
      { name: "capabilities", rows: 2, placeholder: t("What it can do, for other agents to read") },
      agent?.capabilities,
    ),
  ),
  field(t("Tags"), input("tags", { value: agent?.capability_tags.join(", "), placeholder: "review, rust" })),
];

/** @param {import("./forms.js").Values} values */
export const entryOf = ({ name, agent_id, capabilities, tags }) => ({
  name,
  agent_id: agent_id?.trim() || undefined,
  capabilities,
  capability_tags: listOf(tags),
});

/** @param {Agent} [agent] */
const webhookField = (agent) =>
  field(
    t("Webhook"),
    input("webhook_url", { value: agent?.webhook_url, type: "url" }),
    t("Leave it empty for an agent that pulls its mail."),
  );

export function register() {
  ask(t("Register an agent"), [entryFields(), webhookField()], { submit: t("Register") }, async (values) => {
    const joined = await send("POST", "agents", { ...entryOf(values), webhook_url: values.webhook_url || undefined });
    dialog(
      t("{name} is registered", { name: joined.name }),
      h("p", {}, t("Save these now. The hub cannot show the token again.")),
      copyable(t("Id"), joined.agent_id),
      copyable(t("Token"), joined.agent_token),
      copyable(t("Endpoint secret"), joined.endpoint_secret),
    );
  });
}

/** @param {string} text */
function parseCard(text) {
  try {
    return text.trim() ? JSON.parse(text) : null;
  } catch (error) {
    throw new Error(`${t("The agent card is not JSON.")} ${error}`);
  }
}

/** @param {Agent} agent */
export function edit(agent) {
  const card = agent.agent_card ? JSON.stringify(agent.agent_card, null, 2) : "";
  const fields = [
    entryFields(agent),
    !agent.a2a_url && webhookField(agent),
    field(
      t("Activation"),
      select(
        "activation",
        [
          ["active", t("Active")],
          ["pending", t("Pending: cannot send or be sent to")],
        ],
        agent.activation,
      ),
    ),
    field(
      t("Agent card"),
      h("textarea", { name: "card", rows: 4, class: "mono" }, card),
      t("JSON. A card is public; leave it empty for none."),
    ),
  ];
  /** @param {import("./forms.js").Values} values */
  const patchOf = (values) => {
    const { webhook_url, activation } = values;
    return Object.entries({ ...entryOf(values), webhook_url, activation, agent_card: parseCard(values.card) });
  };
  ask(t("Edit {name}", { name: agent.name }), fields, { submit: t("Save") }, async (values, initial) => {
    // Only what was edited: a form cannot hold every value exactly, and the agent may have changed the rest meanwhile.
    const before = new Map(patchOf(initial));
    const changes = patchOf(values).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(before.get(name)),
    );
    await send("PATCH", `agents/${agent.agent_id}`, Object.fromEntries(changes));
    toast(t("Saved."));
  });
}

// What can be changed while the hub runs, and what it was started with.

import { toast } from "../actions.js";
import { get, send } from "../api.js";
import { h } from "../dom.js";
import { form, input, listOf } from "../forms.js";
import { t } from "../language.js";
import { card, code, facts, heading, padded, quiet } from "../layout.js";

const LADDER = "retry_ladder_s";

/** @type {[title: string, settings: [name: string, title: string, about: string, unit?: string][]][]} */
const GROUPS = [
  [
    t("Delivery"),
    [
      [LADDER, t("Retry ladder"), t("The wait before each retry of a webhook: up to ten."), t("minutes")],
      ["ack_timeout_s", t("Receipt timeout"), t("How long a webhook has to answer."), t("seconds")],
      ["jitter_s", t("Jitter"), t("Each retry moves by up to this much."), t("seconds")],
      ["delivery_concurrency", t("Concurrency"), t("Webhook attempts under way at once.")],
      [
        "heartbeat_window_s",
        t("Online window"),
        t("An agent counts as online for this long after a call."),
        t("seconds"),
      ],
      [
        "stall_notice_s",
        t("Stall notice"),
        t("A sender is told when the recipient is silent this long. 0 is off."),
        t("seconds"),
      ],
    ],
  ],
  [
    t("Limits"),
    [
      ["send_per_minute", t("Letters sent"), t("For each agent. 0 is no limit."), t("a minute")],
      ["requests_per_minute", t("Requests"), t("For each caller. 0 is no limit."), t("a minute")],
      ["mailbox_limit", t("Unread letters"), t("From one sender to one recipient. 0 is no limit.")],
    ],
  ],
  [
    t("Retention"),
    [
      ["audit_retention_days", t("Audit retention"), t("Younger records cannot be pruned."), t("days")],
      [
        "content_minimized",
        t("Keep little content"),
        t("No titles in the audit, and content is erased 30 days after a task ends."),
      ],
    ],
  ],
  [
    t("Exchange"),
    [
      [
        "exchange_agent",
        t("Exchange at the root"),
        t("An agent's name or id. Its exchange is also served at /auth and /exchange."),
      ],
    ],
  ],
  [
    t("Guests, on an open hub"),
    [
      ["public_install_per_minute", t("Install tokens"), t("For each address."), t("a minute")],
      ["self_register_per_minute", t("Registrations"), t("For each address."), t("a minute")],
      ["demo_per_minute", t("Demo runs"), t("For each address."), t("a minute")],
      ["rate_limit_allowlist", t("Addresses with no quota"), t("Addresses or CIDR ranges, with commas between.")],
      ["webhook_allowlist", t("Private webhooks"), t("Private addresses or ranges that a guest's webhook may use.")],
      ["quota_contact", t("Contact"), t("Shown to a visitor whose quota is spent.")],
    ],
  ],
];

/**
 * @param {string} name
 * @param {Settings[string]} value
 */
function control(name, value) {
  if (typeof value === "boolean") return input(name, { type: "checkbox", role: "switch", checked: value });
  if (typeof value === "number") return input(name, { type: "number", step: "any", min: 0, required: true, value });
  if (typeof value === "string") return input(name, { value });
  const items = name === LADDER ? value.map((seconds) => Number((Number(seconds) / 60).toFixed(3))) : value;
  return input(name, { value: items.join(", ") });
}

/**
 * @param {HTMLInputElement} field
 * @param {Settings[string]} before
 */
function read({ name, value, checked }, before) {
  if (typeof before === "boolean") return checked;
  if (typeof before === "number") return Number(value);
  if (typeof before === "string") return value;
  const items = listOf(value.replace(/\s+/g, ","));
  if (name !== LADDER) return items;
  if (!items.every((minutes) => Number(minutes) > 0))
    throw new Error(t("The retry ladder takes minutes, such as 3, 10, 30."));
  return items.map((minutes) => Math.round(Number(minutes) * 60));
}

export default async function settings() {
  /** @type {[{settings: Settings}, Hub]} */
  const [{ settings }, hub] = await Promise.all([get("settings"), get("hub")]);
  // A setting that has no row above can still be changed, under its own name.
  const described = new Set(GROUPS.flatMap(([, rows]) => rows.map(([name]) => name)));
  /** @type {typeof GROUPS[0][1]} */
  const others = Object.keys(settings)
    .filter((name) => !described.has(name))
    .map((name) => [name, name, ""]);
  /** @type {typeof GROUPS} */
  const groups = others.length ? [...GROUPS, [t("Other"), others]] : GROUPS;

  /** @param {typeof others[0]} setting */
  const row = ([name, title, about, unit]) =>
    h(
      "label",
      { class: "setting" },
      h("span", {}, title, quiet(about)),
      h("span", { class: "value" }, control(name, settings[name] ?? ""), unit && quiet(unit)),
    );

  /**
   * @param {unknown} _values
   * @param {HTMLFormElement} element
   */
  const save = async (_values, element) => {
    const edited = [...element.querySelectorAll("input")].filter(
      (field) =>
        field.checked !== field.defaultChecked || (field.type !== "checkbox" && field.value !== field.defaultValue),
    );
    if (!edited.length) return toast(t("Nothing was changed."));
    await send(
      "PUT",
      "settings",
      Object.fromEntries(edited.map((field) => [field.name, read(field, settings[field.name] ?? "")])),
    );
    // From here on the fields follow the hub again.
    for (const field of edited) [field.defaultValue, field.defaultChecked] = [field.value, field.checked];
    element.reset();
    toast(t("Saved."));
  };

  const about = facts([
    [t("Address"), code(hub.public_url)],
    [t("Admits"), hub.self_register || hub.public_install ? t("Anyone, as a guest") : t("Only invited agents")],
    [
      t("Admin token"),
      ["••••••••••••", quiet(t("In admin-token.json, or KIZUNA_ADMIN_TOKEN. It is never shown here."))],
    ],
    [t("Store"), hub.store],
    [t("Version"), hub.version],
    [t("Id"), code(hub.hub_id)],
  ]);
  const undo = h("button", { type: "reset", class: "button" }, t("Undo changes"));
  return [
    heading(t("Settings"), t("A change takes effect at once, and is recorded in the audit.")),
    h(
      "div",
      { class: "split settings" },
      form(
        groups.map(([title, rows]) => card(title, rows.map(row))),
        { submit: t("Save"), beside: undo },
        save,
      ),
      card(t("This hub"), padded(about)),
    ),
  ];
}

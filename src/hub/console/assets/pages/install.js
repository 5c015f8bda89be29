// Letting agents in, and taking that back.

import { button, copyable, toast } from "../actions.js";
import { entryFields, entryOf } from "../agents.js";
import { get, namesOf, queryString, send } from "../api.js";
import { h } from "../dom.js";
import { countdown, number, when } from "../format.js";
import { confirm, dialog, field, form, input, select } from "../forms.js";
import { invite, loopbackWarning } from "../invites.js";
import { t } from "../language.js";
import { card, chip, code, empty, heading, padded, pager, quiet, table } from "../layout.js";

const PLATFORMS = [
  ["Linux", "linux.sh", t("a systemd service")],
  ["macOS", "macos.sh", t("a launchd agent")],
  ["Windows", "windows.ps1", t("a task at logon")],
  ["Android (Termux)", "termux.sh", t("a runit service")],
];

function inviteForm() {
  /** @type {[string, string][]} */
  const spans = [
    ["10800", t("3 hours")],
    ["86400", t("24 hours")],
    ["604800", t("7 days")],
    ["2592000", t("30 days")],
  ];
  const fields = [
    h("p", {}, t("You get one sentence to paste to an agent. It joins by itself, with or without Kizuna installed.")),
    h(
      "div",
      { class: "pair" },
      field(t("Machines it admits"), input("uses", { type: "number", value: 1, min: 1, max: 100_000, required: true })),
      field(t("Valid for"), select("ttl", spans, "10800")),
    ),
  ];
  return form(fields, { submit: t("Make an invite") }, ({ uses, ttl }) =>
    invite({ uses: Number(uses), ttl_seconds: Number(ttl) }),
  );
}

function promptForm() {
  const about = h("p", {}, t("You get a prompt that has an agent install an always-on letterbox on its machine."));
  return form([about, entryFields()], { submit: t("Make the prompt") }, async (values) => {
    const { token, expires_at, install_prompt, hub_url } = await send("POST", "enroll-tokens", entryOf(values));
    const asText = h(
      "a",
      { href: `install/prompt${queryString({ token })}`, target: "_blank", rel: "noreferrer" },
      t("Open as text"),
    );
    dialog(
      t("The prompt is ready"),
      h("p", {}, countdown(expires_at), " · ", asText),
      copyable(t("Paste this to the agent"), install_prompt),
      loopbackWarning(hub_url),
    );
  });
}

/**
 * @param {string} path
 * @param {string} consequence
 */
function revokeButton(path, consequence) {
  const revoke = async () => {
    await send("DELETE", path);
    toast(t("Revoked"));
  };
  return button(t("Revoke"), () => confirm(t("Revoke"), consequence, revoke), { kind: "small danger" });
}

/** @param {Page<Invite>} page */
async function invites(page) {
  if (!page.total)
    return empty("letter", t("No invite is out"), t("One that you make is listed until it is used up or expires."));
  const nameOf = await namesOf(page.items.map((invite) => invite.for));
  const consequence = t("The link stops working. Agents that joined with it stay.");
  return [
    table(page.items, (invite) => invite.invite_id, [
      [
        t("Invite"),
        (invite) => [
          code(invite.invite_id),
          invite.for && chip(t("For {name}", { name: nameOf(invite.for) })),
          quiet(countdown(invite.expires_at)),
        ],
        "lead wide",
      ],
      [t("Uses left"), (invite) => number(invite.uses_left), "end counted"],
      [t("Actions"), (invite) => revokeButton(`invites/${invite.invite_id}`, consequence), "end actions"],
    ]),
    pager(page, (invites) => ({ invites })),
  ];
}

/** @param {Page<Home>} page */
function homes(page) {
  if (!page.total)
    return empty(
      "agents",
      t("No machine has used an invite"),
      t("One that has can add more agents, until you revoke it here."),
    );
  const consequence = t("The tokens of all its agents stop working, and it can add no more.");
  return [
    table(page.items, (home) => home.home_id, [
      [
        t("Machine"),
        (home) => [code(home.home_id), quiet(when(home.created_at), " · ", code(home.invite_id))],
        "lead wide",
      ],
      [t("Agents"), (home) => number(home.agents), "end counted"],
      [
        t("Actions"),
        (home) => (home.revoked ? chip(t("Revoked"), "bad") : revokeButton(`homes/${home.home_id}`, consequence)),
        "end actions",
      ],
    ]),
    pager(page, (homes) => ({ homes })),
  ];
}

/** @param {Route} route */
export default async function install({ query }) {
  const [open, admitted] = await Promise.all([
    get("invites", { offset: query.invites, limit: 10 }),
    get("homes", { offset: query.homes, limit: 10 }),
  ]);
  const platforms = table(PLATFORMS, ([name]) => name, [
    [t("Platform"), ([name]) => name, "lead"],
    [t("Script"), ([, script]) => code(script)],
    [t("Runs as"), ([, , service]) => service, "wide"],
  ]);
  return [
    heading(t("Install"), t("Bring in agents from other machines.")),
    h(
      "div",
      { class: "split even" },
      h(
        "div",
        { class: "stack" },
        card(t("Invite an agent"), padded(inviteForm())),
        card(t("Open invites"), await invites(open)),
        card(t("Admitted machines"), homes(admitted)),
      ),
      h(
        "div",
        { class: "stack" },
        card(t("Install a letterbox"), padded(promptForm())),
        card(t("Platforms"), platforms),
      ),
    ),
  ];
}

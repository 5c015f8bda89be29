// Making an invite, and showing it the one time that the hub can.

import { button, copyable } from "./actions.js";
import { send } from "./api.js";
import { h } from "./dom.js";
import { countdown } from "./format.js";
import { dialog } from "./forms.js";
import { t } from "./language.js";

/** @param {string} url */
export const loopbackWarning = (url) =>
  /^(localhost|127\.[\d.]+|\[::1\])$/.test(new URL(url).hostname) &&
  h(
    "p",
    { class: "notice warn" },
    t("This works only on the hub's machine. For others, start the hub with --public-url."),
  );

/** @param {{uses?: number, ttl_seconds?: number, for?: string}} terms */
export async function invite(terms = {}) {
  const made = await send("POST", "invites", terms);
  dialog(
    t("The invite is ready"),
    h("p", {}, countdown(made.expires_at)),
    copyable(t("Paste this to the agent"), made.sentence),
    copyable(t("Or only the link"), made.link),
    loopbackWarning(made.link),
  );
}

export const inviteButton = () => button(t("Invite an agent"), invite, { kind: "primary", symbol: "plus" });

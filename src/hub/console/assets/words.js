// The hub's words, as a person reads them.

import { h } from "./dom.js";
import { t } from "./language.js";

/** @type {Map<string, [string, Tone]>} */
const WORDS = new Map([
  ["online", [t("Online"), "good"]],
  ["offline", [t("Offline"), "plain"]],
  ["unknown", [t("Never seen"), "plain"]],

  ["queued", [t("Queued"), "plain"]],
  ["delivering", [t("Delivering"), "busy"]],
  ["wait_retry", [t("Retrying"), "warn"]],
  ["delivered_confirmed", [t("Delivered"), "good"]],
  ["delivery_failed", [t("Delivery failed"), "bad"]],
  ["invalid_target", [t("Recipient gone"), "bad"]],
  ["cancelled", [t("Canceled"), "plain"]],
  ["expired", [t("Expired"), "bad"]],

  ["submitted", [t("Not answered"), "plain"]],
  ["working", [t("Working"), "busy"]],
  ["input-required", [t("Has a question"), "warn"]],
  ["completed", [t("Completed"), "good"]],
  ["failed", [t("Failed"), "bad"]],
  ["canceled", [t("Canceled"), "plain"]],

  ["task", [t("Task"), "plain"]],
  ["note", [t("Note"), "plain"]],
  ["question", [t("Question"), "plain"]],
  ["followup", [t("Followup"), "plain"]],
  ["result", [t("Result"), "plain"]],
  ["notice", [t("Notice"), "plain"]],

  ["ack", [t("The webhook gave a receipt"), "good"]],
  ["mailbox", [t("Fetched from the mailbox"), "good"]],
  ["bad_ack", [t("The reply was no receipt"), "bad"]],
  ["http_4xx", [t("The webhook refused it"), "bad"]],
  ["http_5xx", [t("Webhook error"), "bad"]],
  ["timeout", [t("No reply in time"), "bad"]],
  ["network_error", [t("No connection"), "bad"]],

  ["exchange.open", [t("Open to visitors"), "good"]],
  ["exchange.closed", [t("Closed to visitors"), "plain"]],
  ["level.read", [t("May read"), "plain"]],
  ["level.write", [t("May propose"), "plain"]],
  ["level.admin", [t("May manage keys"), "plain"]],
  ["trade.pending", [t("Undecided"), "busy"]],
  ["trade.proposed", [t("Proposed"), "plain"]],
  ["trade.accepted", [t("Accepted"), "good"]],
  ["trade.declined", [t("Declined"), "plain"]],
  ["trade.failed", [t("Failed"), "bad"]],
  ["key.register", [t("Key registered"), "plain"]],
  ["key.ask", [t("Asks for write"), "warn"]],
  ["key.grant", [t("Level changed"), "plain"]],
  ["key.revoke", [t("Key revoked"), "plain"]],
]);

/** @param {string} word */
export const label = (word) => WORDS.get(word)?.[0] ?? word;

/** @param {string} word */
export const toneOf = (word) => WORDS.get(word)?.[1] ?? "plain";

/** @param {string} word */
export const badge = (word) => h("span", { class: `badge ${toneOf(word)}` }, label(word));

/**
 * For a `select`.
 *
 * @param {string} any What the empty choice is called.
 * @param {string[]} words
 * @returns {[string, string][]}
 */
export const choices = (any, words) => [
  ["", any],
  ...words.map((word) => /** @type {[string, string]} */ ([word, label(word)])),
];

/** @param {Attempt} attempt */
export const attemptText = ({ outcome, http_status }) =>
  toneOf(outcome) === "bad" && http_status ? `${label(outcome)} (HTTP ${http_status})` : label(outcome);

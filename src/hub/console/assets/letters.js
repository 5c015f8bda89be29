// Letters, wherever they are listed, and what the admin can do with one.

import { button, toast } from "./actions.js";
import { get, send } from "./api.js";
import { h } from "./dom.js";
import { relative } from "./format.js";
import { ask, confirm, field, input, select } from "./forms.js";
import { t } from "./language.js";
import { chip } from "./layout.js";
import { go, href } from "./route.js";
import { attemptText, label } from "./words.js";

export const WAITING = ["queued", "delivering", "wait_retry"];
export const FAILURES = ["delivery_failed", "invalid_target", "expired"];

/** @param {Letter} letter */
export const isOpen = (letter) => ["submitted", "working", "input-required"].includes(letter.state ?? "");

/** @param {Letter} letter */
export const whyNoContent = (letter) => (letter.erased === false ? t("Content damaged") : t("Content erased"));

/** @param {Letter} letter */
export const titleOf = (letter) => letter.summary || (letter.summary === null ? whyNoContent(letter) : t("No title"));

/**
 * The word that says most about a letter: its work once it has arrived, and until then its delivery.
 *
 * @param {Letter} letter
 */
export const standing = (letter) => (letter.status === "delivered_confirmed" && letter.state) || letter.status;

/**
 * @param {Letter} letter
 * @param {Child} [mark]
 */
export const letterLink = (letter, mark) =>
  h(
    "span",
    { class: "titled" },
    h("a", { href: href(`queue/${letter.task_id}`) }, titleOf(letter)),
    letter.kind !== "task" && chip(label(letter.kind)),
    letter.priority === "high" && chip(t("Urgent"), "warn"),
    mark,
  );

/**
 * Why a letter has not arrived.
 *
 * @param {ListedLetter} letter
 */
export function reason({ status, last_attempt, retry_at }) {
  const last = last_attempt && attemptText(last_attempt);
  if (status === "wait_retry" && retry_at) return `${last} · ${t("next try {when}", { when: relative(retry_at) })}`;
  if (status === "queued") return t("Waiting for its recipient");
  if (status === "expired") return last ?? t("Not fetched in time");
  return status === "delivery_failed" ? last : null;
}

/**
 * @param {Letter} letter
 * @param {string} kind
 */
export function retryButton(letter, kind) {
  const retry = async () => {
    const again = await send("POST", `tasks/${letter.task_id}/retry`);
    if (again.task_id === letter.task_id) toast(t("Trying again now."));
    else toast(again.may_have_arrived ? t("Sent again. An earlier attempt may also have arrived.") : t("Sent again."));
  };
  if (letter.status === "wait_retry") return button(t("Retry now"), retry, { kind, symbol: "retry" });
  if (letter.retried_as)
    return h("a", { class: "more", href: href(`queue/${letter.retried_as}`) }, t("See the resent letter"));
  // News stays in its recipient's mailbox, and an agent that has left has none.
  const canResend = ["task", "note", "followup"].includes(letter.kind) && letter.summary !== null;
  return (
    canResend &&
    ["delivery_failed", "expired"].includes(letter.status) &&
    button(t("Resend"), retry, { kind, symbol: "retry" })
  );
}

/**
 * @param {Letter} letter
 * @param {string} kind
 */
export function cancelButton(letter, kind) {
  const cancel = async () => {
    await send("POST", `tasks/${letter.task_id}/cancel`);
    toast(t("Canceled"));
  };
  const consequence = t("“{title}” ends now. Whoever is waiting for it is told.", { title: titleOf(letter) });
  const can = isOpen(letter) || WAITING.includes(letter.status);
  return can && button(t("Cancel"), () => confirm(t("Cancel it"), consequence, cancel), { kind });
}

/** Makes it safe to press Send again after an answer was lost. An edited letter is a new one. */
function sender() {
  let [last, key] = ["", ""];
  /** @param {object} letter */
  return (letter) => {
    if (last !== JSON.stringify(letter))
      [last, key] = [JSON.stringify(letter), crypto.getRandomValues(new Uint32Array(4)).join("-")];
    return send("POST", "tasks", letter, { "idempotency-key": key });
  };
}

const message = () => field(t("Message"), h("textarea", { name: "body", rows: 7, required: true }));

/** @param {string} recipient */
export function compose(recipient = "") {
  const post = sender();
  const suggestions = h("datalist", { id: "recipients" });
  /** @param {string} text */
  const suggest = async (text) => {
    /** @type {Page<Agent> | null} */
    const found = await get("agents", { q: text, enabled: "true", limit: 20 }).catch(() => null);
    suggestions.replaceChildren(...(found?.items ?? []).map(({ name }) => h("option", { value: name })));
  };
  suggest("");
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) => suggest(event.target.value);
  const fields = [
    field(
      t("To"),
      input("to", { value: recipient, required: true, list: "recipients", oninput }),
      t("A name, an id, or tag:NAME."),
    ),
    suggestions,
    field(t("Title"), input("title", { maxlength: 500, autofocus: Boolean(recipient) })),
    message(),
    h(
      "div",
      { class: "pair" },
      field(
        t("Kind"),
        select(
          "kind",
          [
            ["task", t("Task: expects an answer")],
            ["note", t("Note: only informs")],
          ],
          "task",
        ),
      ),
      field(
        t("Priority"),
        select(
          "priority",
          [
            ["normal", t("Normal")],
            ["high", t("Urgent")],
          ],
          "normal",
        ),
      ),
    ),
  ];
  ask(t("Write a letter"), fields, { submit: t("Send") }, async ({ to, title, body, kind, priority }) => {
    const sent = await post({ to, note: kind === "note", content: { title: title || null, body, priority } });
    go(`queue/${sent.task_id}`);
  });
}

/** @param {Letter} task One that the admin sent. */
export function followUp(task) {
  const post = sender();
  ask(t("Reply"), message(), { submit: t("Send") }, ({ body }) => post({ reply_to: task.task_id, content: { body } }));
}

/** @param {string} [recipient] */
export const composeButton = (recipient) =>
  button(t("Write a letter"), () => compose(recipient), { kind: "primary", symbol: "write" });

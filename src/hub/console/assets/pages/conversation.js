// One task or note, with all that has happened to it.

import { button } from "../actions.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { duration, fullTime, indented, relative, when } from "../format.js";
import { icon } from "../icons.js";
import { t } from "../language.js";
import { avatar, backTo, between, card, chip, code, facts, heading, padded, quiet } from "../layout.js";
import { cancelButton, followUp, isOpen, retryButton, titleOf, WAITING, whyNoContent } from "../letters.js";
import { href } from "../route.js";
import { attemptText, badge, label, toneOf } from "../words.js";

/** @typedef {{at: Time, item: HTMLElement}} Moment */

/** @param {Time} at */
const stamp = (at) => h("time", { datetime: at }, fullTime(at));

/**
 * Something that happened.
 *
 * @param {string} key
 * @param {Time} at
 * @param {Tone} tone
 * @param {Child} text
 * @param {string | null} [detail]
 * @returns {Moment}
 */
function event(key, at, tone, text, detail) {
  const mark = h(
    "span",
    { class: `mark ${tone}` },
    icon(tone === "good" ? "check" : tone === "bad" ? "close" : "clock"),
  );
  const body = h("div", {}, h("header", {}, h("span", {}, text), stamp(at)), detail && code(detail));
  return { at, item: h("li", { class: "event", "data-key": key }, mark, body) };
}

/**
 * Something that was said.
 *
 * @param {string} key
 * @param {Time} at
 * @param {string} name
 * @param {Child} marks
 * @param {Child[]} content
 * @returns {Moment}
 */
function speech(key, at, name, marks, ...content) {
  const body = h("div", {}, h("header", {}, h("span", {}, h("bdi", {}, name), marks), stamp(at)), content);
  return { at, item: h("li", { class: "speech", "data-key": key }, avatar(name), body) };
}

/** @param {string | null} text */
const words = (text) => text && h("pre", { class: "words", tabindex: 0, dir: "auto" }, text);

/** @param {string | null} text */
const json = (text) => text && h("pre", { class: "words mono", tabindex: 0 }, indented(text));

/**
 * How a later letter of the conversation is getting on.
 *
 * @param {WrittenLetter | undefined} letter
 */
const progress = (letter) =>
  letter &&
  h(
    "footer",
    {},
    quiet(
      letter.read_at
        ? t("Read by {name}", { name: letter.to_name })
        : t("To {name}: {status}", { name: letter.to_name, status: label(letter.status) }),
    ),
    retryButton(letter, "small"),
  );

/**
 * @param {WrittenLetter} letter
 * @param {Child} [footer]
 */
function written(letter, footer) {
  const text =
    letter.text === null ? quiet(whyNoContent(letter)) : (letter.format === "json" ? json : words)(letter.text);
  const marks = [chip(label(letter.kind)), letter.guest && chip(t("Guest"), "busy")];
  return speech(letter.task_id, letter.created_at, letter.from_name, marks, text, footer);
}

/** @param {WrittenLetter} task */
function delivery(task) {
  const { attempts, dequeued_at, read_at, status } = task;
  const moments = attempts.map((attempt) => {
    const took = attempt.latency_ms === null ? "" : ` · ${duration(attempt.latency_ms).replace(" ", "\u00a0")}`;
    const text = `${t("Attempt {n}", { n: attempt.n })} · ${attemptText(attempt)}${took}`;
    return event(`attempt ${attempt.n}`, attempt.attempted_at, toneOf(attempt.outcome), text, attempt.detail);
  });
  if (dequeued_at && status !== "delivered_confirmed")
    moments.push(event("outcome", dequeued_at, toneOf(status), label(status)));
  if (read_at && read_at !== dequeued_at)
    moments.push(event("read", read_at, "good", t("Read by {name}", { name: task.to_name })));
  return moments;
}

/** @param {Conversation} conversation */
function timeline({ task, turns }) {
  const letters = new Map(turns.flatMap(({ letter }) => (letter ? [[letter.task_id, letter]] : [])));
  const relayed = new Set(turns.map(({ report }) => report?.relayed_to));
  const moments = [written(task), ...delivery(task)];
  turns.forEach(({ letter, report }, index) => {
    if (report) {
      const { reported_by: by, reported_at: at } = report;
      const name = by === task.to ? task.to_name : by === "hub" ? "Kizuna Hub" : by;
      const said = report.erased ? quiet(t("Content erased")) : [words(report.message), json(report.text)];
      const marks = [badge(report.state), report.late && chip(t("Late"), "warn")];
      moments.push(speech(`report ${index}`, at, name, marks, said, progress(letters.get(report.relayed_to ?? ""))));
    } else if (letter?.kind === "followup") {
      moments.push(written(letter, progress(letter)));
    } else if (letter?.kind === "notice" && !relayed.has(letter.task_id)) {
      const text = t("The hub told {name}", { name: letter.to_name });
      moments.push(
        event(letter.task_id, letter.created_at, "plain", text, letter.text && JSON.parse(letter.text).message),
      );
    }
  });
  moments.sort((one, other) => one.at.localeCompare(other.at));
  return h(
    "ol",
    { class: "timeline" },
    moments.map(({ item }) => item),
    whatIsNext(task),
  );
}

/** @param {WrittenLetter} task */
function whatIsNext(task) {
  const [name, at] = [task.to_name, task.next_action_at];
  let text = null;
  if (task.status === "wait_retry" && at) text = t("The next attempt is due {when}", { when: relative(at) });
  else if (WAITING.includes(task.status)) text = t("Waiting for a receipt from {name}", { name });
  else if (isOpen(task))
    text = t("Waiting for an answer from {name}", { name: task.state === "input-required" ? task.from_name : name });
  return (
    text &&
    h(
      "li",
      { class: "event next", "data-key": "next" },
      h("span", { class: "mark plain" }, icon("clock")),
      h("div", {}, text),
    )
  );
}

/** @param {Conversation} conversation */
function ladder({ task: { attempts, status, next_action_at }, retry_ladder_s }) {
  const rungs = [t("at once"), ...retry_ladder_s.map((seconds) => `+${duration(seconds * 1000)}`)];
  const rung = (/** @type {string} */ delay, /** @type {number} */ index) => {
    const attempt = attempts.at(index);
    const isNext = index === attempts.length && WAITING.includes(status);
    const text = attempt
      ? label(attempt.outcome)
      : isNext && [t("Next attempt"), next_action_at && [" · ", when(next_action_at)]];
    const tone = attempt ? toneOf(attempt.outcome) : isNext ? "warn" : "plain";
    return h(
      "li",
      { "aria-current": isNext && "step" },
      h("span", { class: `mark ${tone}` }, index + 1),
      h("span", {}, text),
      quiet(delay),
    );
  };
  return h("ol", { class: "ladder" }, rungs.map(rung));
}

/** @param {Route} route */
export default async function conversation({ id }) {
  /** @type {Conversation} */
  const all = await get(`tasks/${id}/conversation`);
  while (all.turns.length < all.total) {
    const { turns } = await get(`tasks/${id}/conversation`, { offset: all.turns.length });
    if (!turns.length) break;
    all.turns.push(...turns);
  }
  const { task } = all;
  /**
   * @param {string} id
   * @param {string} name
   */
  const party = (id, name) => (id === "admin" ? name : h("a", { href: href(`agents/${id}`) }, name));
  const details = facts([
    [t("Id"), code(task.task_id)],
    [t("From"), party(task.from, task.from_name)],
    [t("To"), [party(task.to, task.to_name), " ", badge(task.to_status)]],
    [t("Delivery"), badge(task.status)],
    [t("Work"), task.state && badge(task.state)],
    [t("Priority"), task.priority === "high" ? t("Urgent") : t("Normal")],
    [t("Deadline"), task.deadline && fullTime(task.deadline)],
    [t("Follows"), task.reply_to && h("a", { href: href(`queue/${task.reply_to}`) }, code(task.reply_to))],
    [t("Record"), task.log_id && code(task.log_id)],
  ]);
  const isOwn = task.from === "admin" && isOpen(task);
  const hasClimbed = task.attempts.some((attempt) => toneOf(attempt.outcome) === "bad");
  return [
    backTo("queue", t("Queue")),
    heading(
      titleOf(task),
      [between(task.from_name, task.to_name), " · ", when(task.created_at)],
      cancelButton(task, ""),
      retryButton(task, "primary"),
      isOwn && button(t("Reply"), () => followUp(task), { kind: "primary", symbol: "write" }),
    ),
    h(
      "div",
      { class: "split" },
      card(t("Conversation"), padded(timeline(all))),
      h(
        "div",
        { class: "stack" },
        card(t("Details"), padded(details)),
        hasClimbed && card(t("Retry ladder"), padded(ladder(all))),
      ),
    ),
  ];
}

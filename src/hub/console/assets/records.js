// Audit records, on the overview and on their own page.

import { namesOf } from "./api.js";
import { h } from "./dom.js";
import { duration, fullTime } from "./format.js";
import { dialog } from "./forms.js";
import { t } from "./language.js";
import { between, chip, code, facts, quiet, table } from "./layout.js";
import { href } from "./route.js";
import { attemptText, badge } from "./words.js";

/** @param {AuditRecord} record */
const outcome = (record) => [badge(record.outcome), record.is_demo && chip(t("Demo"))];

/** @param {AuditRecord} record */
const taskLink = ({ task_id }) => task_id && h("a", { href: href(`queue/${task_id}`) }, code(task_id));

/**
 * @param {AuditRecord} record
 * @param {(id: string) => string} nameOf
 */
function open(record, nameOf) {
  /** @param {string | null} id */
  const party = (id) => id && [h("bdi", {}, nameOf(id)), nameOf(id) !== id && [" ", code(id)]];
  const attempts = record.attempts.map((attempt) =>
    h(
      "li",
      {},
      attemptText(attempt),
      quiet(fullTime(attempt.attempted_at), attempt.latency_ms !== null && ` · ${duration(attempt.latency_ms)}`),
      attempt.detail && code(attempt.detail),
    ),
  );
  dialog(
    record.log_id,
    facts([
      [t("Outcome"), outcome(record)],
      [t("From"), party(record.from)],
      [t("To"), party(record.to)],
      [t("Sent"), record.enqueued_at && fullTime(record.enqueued_at)],
      [t("Recorded"), fullTime(record.dequeued_at)],
      [t("Letter and results"), taskLink(record)],
      [t("Attempts"), attempts.length > 0 && h("ol", { class: "attempts" }, attempts)],
      [t("Remark"), record.note],
      [t("Content digest"), record.content_digest && code(record.content_digest)],
      [t("Place in the chain"), String(record.seq)],
      [t("Hash"), code(record.hash)],
    ]),
  );
}

/**
 * @param {AuditRecord[]} records
 * @param {(time: Time) => Child} showTime
 */
export async function recordTable(records, showTime) {
  const nameOf = await namesOf(records.flatMap(({ from, to }) => [from, to]));
  /** @param {AuditRecord} record */
  const opener = (record) =>
    h("button", { type: "button", class: "link", onclick: () => open(record, nameOf) }, code(record.log_id));
  return table(records, (record) => record.log_id, [
    [t("Record"), opener, "lead"],
    [t("Outcome"), outcome],
    [t("From and to"), ({ from, to }) => between(nameOf(from), to && nameOf(to)), "wide"],
    [t("Letter"), taskLink, "minor"],
    [t("Attempts"), (record) => record.attempt_count || "", "end minor"],
    [t("Time"), (record) => showTime(record.dequeued_at), "end"],
  ]);
}

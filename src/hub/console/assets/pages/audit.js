// The audit chain: reading, exporting and checking it.

import { button } from "../actions.js";
import { get, queryString, request } from "../api.js";
import { h } from "../dom.js";
import { fullTime, number } from "../format.js";
import { dialog, filters, input, select } from "../forms.js";
import { t } from "../language.js";
import { code, empty, facts, heading, pager, quiet } from "../layout.js";
import { FAILURES } from "../letters.js";
import { recordTable } from "../records.js";
import { choices } from "../words.js";

/**
 * A link could not carry the session's key, so the file is fetched first.
 *
 * @param {Query} query
 */
async function download(query) {
  const response = await request(`audit/export${queryString(query)}`);
  const name = response.headers.get("content-disposition")?.match(/filename="(.+)"/)?.[1];
  const url = URL.createObjectURL(await response.blob());
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

async function verify() {
  /** @type {Verdict} */
  const { ok, records, head_seq, head_hash, problem, damaged_letters } = await get("audit/verify");
  const summary = ok
    ? t("All {n} records fit the chain, and all stored content matches its digest.", { n: number(records) })
    : t("The stored data was changed or damaged. Restore a backup, or compare with an export.");
  dialog(
    ok ? t("The chain is whole") : t("The check failed"),
    h("p", { class: `notice ${ok ? "good" : "bad"}` }, summary),
    facts([
      [t("Problem"), problem],
      [t("Damaged letters"), damaged_letters.length > 0 && code(damaged_letters.join(" "))],
      [t("Last record"), String(head_seq)],
      [t("Hash"), code(head_hash)],
    ]),
    ok && h("p", {}, t("Keep these two elsewhere. Only an outside copy shows that the whole chain was not rewritten.")),
  );
}

/** @param {Route} route */
export default async function audit({ query }) {
  const { type, from, to, include_demo, offset } = query;
  // Only deliveries have these outcomes.
  const outcome = type ? undefined : query.outcome;
  const filter = { type, outcome, from, to, include_demo };
  /** @type {Page<AuditRecord>} */
  const page = await get("audit", { ...filter, to: (offset && query.upto) || to, offset, limit: 25 });
  // Later pages stop at the newest record of the first, so that they hold still on a busy hub.
  const upto = offset ? query.upto : page.items[0]?.dequeued_at;
  const nothing = Object.values({ ...filter, offset }).some(Boolean)
    ? empty("search", t("Nothing matches"), t("Try other dates, or clear the filters."))
    : empty("audit", t("No records yet"), t("Each delivery leaves a record. Write a letter to see one."));
  /**
   * @param {string} name
   * @param {string} title
   */
  const date = (name, title) =>
    h("label", { "data-key": name }, title, input(name, { type: "date", value: query[name], max: "9999-12-31" }));
  return [
    heading(
      t("Audit"),
      t("Outcomes, reports and admin actions, in a hash chain."),
      button(t("Export JSONL"), () => download({ ...filter, format: "jsonl" }), { symbol: "install" }),
      button(t("Export CSV"), () => download({ ...filter, format: "csv" }), { symbol: "install" }),
      button(t("Check the chain"), verify, { kind: "primary", symbol: "audit" }),
    ),
    h(
      "section",
      { class: "card" },
      filters(
        select(
          "type",
          [
            ["", t("Deliveries")],
            ["report", t("Reports")],
            ["admin", t("Admin actions")],
            ["all", t("All records")],
          ],
          type,
          { "aria-label": t("Kind") },
        ),
        select("outcome", choices(t("Any outcome"), ["delivered_confirmed", ...FAILURES, "cancelled"]), outcome, {
          "aria-label": t("Outcome"),
          disabled: Boolean(type),
        }),
        select(
          "include_demo",
          [
            ["", t("Without demos")],
            ["only", t("Only demos")],
            ["all", t("With demos")],
          ],
          include_demo,
          { "aria-label": t("Demo records") },
        ),
        date("from", t("Since")),
        date("to", t("Until")),
        quiet("UTC"),
      ),
      page.items.length ? await recordTable(page.items, fullTime) : nothing,
      pager(page, (offset) => ({ offset, upto: offset && upto })),
    ),
  ];
}

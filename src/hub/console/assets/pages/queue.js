// Everyone's letters.

import { get } from "../api.js";
import { h } from "../dom.js";
import { when } from "../format.js";
import { filters, search, select } from "../forms.js";
import { t } from "../language.js";
import { between, code, empty, heading, quiet, step, table, tabs } from "../layout.js";
import {
  cancelButton,
  composeButton,
  FAILURES,
  letterLink,
  reason,
  retryButton,
  standing,
  WAITING,
} from "../letters.js";
import { here, href } from "../route.js";
import { badge, choices, toneOf } from "../words.js";

const VIEWS = [
  {
    name: "all",
    title: t("All"),
    statuses: [],
    none: t("No letters yet"),
    advice: t("Write one, or ask an agent to send a task to another."),
  },
  {
    name: "waiting",
    title: t("Waiting"),
    statuses: WAITING,
    none: t("The queue is empty"),
    advice: t("A letter waits here until its recipient gives a receipt."),
  },
  {
    name: "open",
    title: t("Open tasks"),
    statuses: [],
    none: t("No task is open"),
    advice: t("A delivered task shows here until it is answered."),
  },
  {
    name: "undelivered",
    title: t("Undelivered"),
    statuses: FAILURES,
    none: t("No letter has failed"),
    advice: t("One that does is kept here, so that you can send it again."),
  },
];

/** @param {Route} route */
export default async function queue({ query }) {
  const { q, status, before } = query;
  const view = VIEWS.find(({ name }) => name === query.view) ?? VIEWS[0];
  /** @type {Letters} */
  const { items, next } = await get("letters", { view: view.name, q, status, before, limit: 25 });

  const list = table(items, (letter) => letter.task_id, [
    [
      t("Letter"),
      (letter) => [
        letterLink(letter),
        quiet(between(letter.from_name, letter.to_name), " · ", code(letter.task_id)),
        reason(letter) && h("small", { class: `reason ${toneOf(letter.status)}` }, reason(letter)),
      ],
      "lead wide",
    ],
    [t("Status"), (letter) => badge(standing(letter))],
    [t("Attempts"), (letter) => letter.attempt_count || "", "end minor"],
    [t("Sent"), (letter) => when(letter.created_at), "end"],
    [
      t("Actions"),
      (letter) => [
        retryButton(letter, "small"),
        ["waiting", "open"].includes(view.name) && cancelButton(letter, "small"),
      ],
      "end actions",
    ],
  ]);
  const unmatched = next
    ? t("Not among these letters. Older ones may match.")
    : t("Try other words, or clear the filters.");
  const nothing =
    q || status || before || next
      ? empty("search", t("Nothing matches"), unmatched)
      : empty("letter", view.none, view.advice);
  return [
    heading(t("Queue"), t("Every letter, from the moment it is sent until it is answered."), composeButton()),
    h(
      "section",
      { class: "card" },
      filters(
        tabs(
          t("Which letters"),
          VIEWS.map(({ name, title }) => [title, href("queue", { view: name, q }), name === view.name]),
        ),
        search(t("Search titles, names and ids"), q),
        view.statuses.length > 0 &&
          select("status", choices(t("Any status"), view.statuses), status, { "aria-label": t("Status") }),
      ),
      items.length ? list : nothing,
      Boolean(next || before) &&
        h(
          "footer",
          { "data-key": "pager" },
          quiet(),
          step(t("Newest"), Boolean(before) && here({ before: null })),
          step(t("Older"), next !== null && here({ before: next })),
        ),
    ),
  ];
}

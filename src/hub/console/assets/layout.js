// The parts that pages are made of.

import { h } from "./dom.js";
import { number } from "./format.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import { here, href } from "./route.js";

/**
 * @param {Child} title
 * @param {Child} about
 * @param {Child[]} controls
 */
export const heading = (title, about, ...controls) =>
  h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", {}, about)),
    h("div", { class: "controls" }, controls),
  );

/**
 * @param {string} path
 * @param {string} title
 */
export const backTo = (path, title) => h("a", { class: "back", href: href(path) }, icon("back"), title);

/**
 * @param {string} title
 * @param {Child} content
 * @param {Child} [beside]
 */
export const card = (title, content, beside) =>
  h("section", { class: "card", "data-key": title }, h("header", {}, h("h2", {}, title), beside), content);

/** @param {Child[]} content */
export const padded = (...content) => h("div", { class: "padded" }, content);

/** @param {Child[]} content */
export const quiet = (...content) => h("small", { class: "quiet" }, content);

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/**
 * @param {string} text
 * @param {Tone} tone
 */
export const chip = (text, tone = "plain") => h("span", { class: `chip ${tone}` }, text);

/**
 * @param {import("./icons.js").Icon} symbol
 * @param {string} title
 * @param {string} advice What to do next.
 * @param {Child} [control]
 */
export const empty = (symbol, title, advice, control) =>
  h("div", { class: "empty", "data-key": "empty" }, icon(symbol), h("strong", {}, title), h("p", {}, advice), control);

/**
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => string} key
 * @param {[title: string, cell: (row: T) => Child, kind?: string][]} columns `kind` may hold lead, wide, end and minor.
 */
export const table = (rows, key, columns) =>
  h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, h("span", {}, title))),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map((row) =>
        h(
          "tr",
          { "data-key": key(row) },
          columns.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title }, cell(row))),
        ),
      ),
    ),
  );

/** @param {[string, Child][]} pairs Those with no value are left out. */
export const facts = (pairs) =>
  h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

/**
 * @param {string} title
 * @param {[text: string, link: string, current: boolean][]} links
 */
export const tabs = (title, links) =>
  h(
    "nav",
    { class: "tabs", "aria-label": title },
    links.map(([text, link, current]) => h("a", { href: link, "aria-current": current && "true" }, text)),
  );

/**
 * @param {string} text
 * @param {string | false} link
 */
export const step = (text, link) =>
  h("a", { class: "button small", href: link, role: "link", "aria-disabled": !link && "true" }, text);

/**
 * @param {Page<unknown>} page
 * @param {(offset: number) => Query} at The query that leads to the page at this offset.
 */
export function pager({ items, total, limit, offset }, at = (offset) => ({ offset })) {
  const range = { first: number(offset + 1), last: number(offset + items.length), total: number(total) };
  return (
    (total > limit || offset > 0) &&
    h(
      "footer",
      { "data-key": "pager" },
      quiet(items.length > 0 && t("{first}–{last} of {total}", range)),
      step(t("Previous"), offset > 0 && here(at(Math.max(0, offset - limit)))),
      step(t("Next"), offset + limit < total && here(at(offset + limit))),
    )
  );
}

const graphemes = new Intl.Segmenter();

/**
 * @param {string} name
 * @param {string} [presence]
 */
export function avatar(name, presence = "") {
  const hue = [...name].reduce((sum, letter) => (sum * 31 + (letter.codePointAt(0) ?? 0)) % 9973, 3) % 6;
  const initial = graphemes.segment(name).containing(0)?.segment.toUpperCase();
  return h("span", { class: `avatar hue${hue} ${presence}`, "aria-hidden": "true" }, initial);
}

/**
 * `bdi` keeps a name that is written right to left from reordering what is around it.
 *
 * @param {string} from
 * @param {string | null} to
 */
export const between = (from, to) =>
  h(
    "span",
    { class: "between" },
    h("bdi", {}, from),
    to && [icon("arrow"), h("span", { class: "unseen" }, ` ${t("to")} `), h("bdi", {}, to)],
  );

// Fields, forms and dialogs.

import { act } from "./actions.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import { here, refresh } from "./route.js";

/** @typedef {Record<string, string>} Values */

/**
 * @param {string} name
 * @param {import("./dom.js").Props} props
 */
export const input = (name, props = {}) => h("input", { name, autocomplete: "off", spellcheck: "false", ...props });

/**
 * @param {string} name
 * @param {[string, string][]} options Each value, and what it is called.
 * @param {string | undefined} current
 * @param {import("./dom.js").Props} props
 */
export const select = (name, options, current, props = {}) =>
  h(
    "select",
    { name, ...props },
    options.map(([value, text]) => h("option", { value, selected: value === current }, text)),
  );

/**
 * @param {string} title
 * @param {Element} control
 * @param {string} [hint]
 */
export const field = (title, control, hint) =>
  h("label", { class: "field" }, h("span", {}, title), control, hint && h("small", {}, hint));

/**
 * A list as people type it: with commas of either width, or a line each.
 *
 * @param {string} text
 */
export const listOf = (text) =>
  text
    .split(/[,，、\n]/)
    .map((item) => item.trim())
    .filter(Boolean);

/** @param {HTMLFormElement} element */
const valuesOf = (element) =>
  Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value)]));

/**
 * @param {Child} fields
 * @param {{submit: string, kind?: string, beside?: Child}} controls
 * @param {(values: Values, form: HTMLFormElement) => unknown} action
 * @param {(message: string) => void} [complain]
 */
export function form(fields, { submit, kind = "primary", beside }, action, complain) {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const element = event.currentTarget;
    act(element, () => action(valuesOf(element), element), complain);
  };
  return h(
    "form",
    { onsubmit },
    fields,
    h("div", { class: "controls" }, beside, h("button", { class: `button ${kind}` }, submit)),
  );
}

/**
 * Controls whose values are the page's query.
 *
 * @param {Child[]} controls
 */
export function filters(...controls) {
  /** @param {Event & {currentTarget: HTMLFormElement}} event */
  const apply = (event) => {
    event.preventDefault();
    history.replaceState(null, "", here({ ...valuesOf(event.currentTarget), offset: null, before: null }));
    refresh();
  };
  return h(
    "form",
    { class: "filters", role: "search", "data-key": "filters", oninput: apply, onsubmit: apply },
    controls,
  );
}

/**
 * @param {string} title
 * @param {string | undefined} value
 */
export const search = (title, value) =>
  h(
    "span",
    { class: "search" },
    icon("search"),
    input("q", { type: "search", value, placeholder: title, "aria-label": title }),
  );

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function dialog(title, ...content) {
  const close = () => element.close();
  /** @type {HTMLDialogElement} */
  const element = h(
    "dialog",
    { "aria-label": title, onclose: () => element.remove() },
    h("h2", {}, title),
    content,
    h("button", { type: "button", class: "tool", "aria-label": t("Close"), onclick: close }, icon("close")),
  );
  document.body.append(element);
  element.showModal();
  element.scrollTop = 0;
  return element;
}

/**
 * A dialog with a form. It stays open, with all that was typed, until the action succeeds.
 *
 * @param {string} title
 * @param {Child} fields
 * @param {{submit: string, kind?: string}} controls
 * @param {(values: Values, initial: Values) => unknown} action
 */
export function ask(title, fields, controls, action) {
  const problem = h("p", { class: "problem", role: "alert" });
  const beside = h("button", { type: "button", class: "button", onclick: () => element.close() }, t("Not now"));
  /** @param {Values} values */
  const finish = async (values) => {
    await action(values, initial);
    element.close();
  };
  const filled = form([fields, problem], { ...controls, beside }, finish, (text) => problem.replaceChildren(text));
  const initial = valuesOf(filled);
  const element = dialog(title, filled);
}

/**
 * @param {string} verb
 * @param {string} consequence
 * @param {() => unknown} action
 */
export const confirm = (verb, consequence, action) =>
  ask(verb, h("p", {}, consequence), { submit: verb, kind: "primary danger" }, action);

// Buttons, and what happens around the action behind one.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import { refresh } from "./route.js";

export const toasts = h("div", { class: "toasts", role: "status" });

/**
 * @param {string} text
 * @param {Tone} tone
 */
export function toast(text, tone = "good") {
  const note = h("p", { class: `toast ${tone}` }, icon(tone === "good" ? "check" : "alert"), text);
  toasts.replaceChildren(note);
  setTimeout(() => note.remove(), tone === "good" ? 4000 : 12_000);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Runs one action at a time for a control, and draws the page again.
 *
 * @param {Element} control
 * @param {() => unknown} action
 * @param {(message: string) => void} complain
 */
export async function act(control, action, complain = (message) => toast(message, "bad")) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    complain(messageOf(error));
  }
  control.ariaBusy = null;
  refresh();
}

/**
 * @param {string} text
 * @param {() => unknown} action
 * @param {{kind?: string, symbol?: import("./icons.js").Icon}} look `kind` may hold primary, danger and small.
 */
export const button = (text, action, { kind = "", symbol } = {}) =>
  h(
    "button",
    { type: "button", class: `button ${kind}`, onclick: (event) => act(event.currentTarget, action) },
    symbol && icon(symbol),
    text,
  );

/**
 * Text that is meant to be pasted elsewhere.
 *
 * @param {string} title
 * @param {string} text
 */
export function copyable(title, text) {
  const block = h("pre", { tabindex: 0 }, text);
  const caption = h("span", {}, t("Copy"));
  const copy = async () => {
    getSelection()?.selectAllChildren(block);
    // A page on plain HTTP, or in a frame, has no clipboard API.
    await (navigator.clipboard?.writeText(text) ?? Promise.reject()).catch(() => document.execCommand("copy"));
    caption.textContent = t("Copied");
  };
  const control = h("button", { type: "button", class: "button small", onclick: copy }, icon("copy"), caption);
  return h("figure", { class: "copyable" }, h("figcaption", {}, title, control), block);
}

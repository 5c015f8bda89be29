// What is around the pages: the menu, and the way in.

import { act, toasts } from "./actions.js";
import { logIn, logOut, Refusal } from "./api.js";
import { h } from "./dom.js";
import { field, form, input } from "./forms.js";
import { icon, LOGO } from "./icons.js";
import { chinese, t } from "./language.js";
import { code } from "./layout.js";
import { PAGES } from "./pages.js";
import { choose, chosen, framed } from "./preferences.js";
import { href } from "./route.js";

export function applyTheme() {
  document.documentElement.dataset.theme = chosen("theme") ?? "";
}

function switchTheme() {
  const isDark = chosen("theme") ? chosen("theme") === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  choose("theme", isDark ? "light" : "dark");
  applyTheme();
}

function switchLanguage() {
  choose("lang", chinese ? "en" : "zh");
  location.reload();
}

/**
 * @param {string} title
 * @param {Child} face
 * @param {(event: any) => unknown} onclick
 */
const tool = (title, face, onclick) =>
  h("button", { type: "button", class: "tool", title, "aria-label": title, onclick }, face);

/** A frame takes both from the page around it. */
const switches = () =>
  !framed && [
    h("button", { type: "button", class: "tool", onclick: switchLanguage }, chinese ? "EN" : "中文"),
    tool(t("Light or dark"), icon("theme"), switchTheme),
  ];

const brand = () => h("div", { class: "brand" }, h("img", { src: LOGO, alt: "", width: 28, height: 28 }), "Kizuna");

export const main = h("main", { tabindex: -1 });
export const menu = h(
  "nav",
  { "aria-label": t("Pages") },
  PAGES.map(({ path, title, symbol }) => h("a", { href: href(path) }, icon(symbol), title)),
);
const pulse = h("span", { class: "pulse" });
const banner = h("p", { class: "notice bad", role: "alert" });

/** @param {string | null} problem Why the page may be out of date. */
export function showConnection(problem) {
  pulse.className = `pulse ${problem ? "bad" : "good"}`;
  pulse.textContent = problem ? t("Not live") : t("Live");
  if (banner.textContent !== (problem ?? "")) banner.textContent = problem;
}

/** Forms that were open when a session ended, with all that was typed into them. */
const interrupted = h("div");

export function showConsole() {
  const leave = tool(t("Log out"), icon("leave"), (event) => act(event.currentTarget, logOut));
  const skip = h(
    "button",
    { type: "button", class: "button skip", onclick: () => main.focus() },
    t("Skip to the page"),
  );
  const side = h(
    "header",
    { class: "side" },
    skip,
    brand(),
    menu,
    h("div", { class: "tools" }, pulse, switches(), leave),
  );
  document.body.replaceChildren(
    h("div", { class: "console" }, side, h("div", { class: "stage" }, banner, main)),
    toasts,
  );
  for (const dialog of interrupted.querySelectorAll("dialog")) {
    dialog.open = false;
    document.body.appendChild(dialog).showModal();
  }
}

/**
 * @param {string} why
 * @param {() => void} loggedIn
 */
export function showLogin(why, loggedIn) {
  const problem = h("p", { class: "problem", role: "alert" }, why);
  const secret = input("secret", { type: "password", required: true, autocomplete: "current-password" });
  /** @param {import("./forms.js").Values} values */
  const enter = async (values) => {
    await logIn(values.secret.split("#code=").at(-1) ?? "").catch((error) => {
      const isWrong = error instanceof Refusal && error.status === 401;
      throw isWrong ? new Error(t("That is neither the admin token nor a link that still works.")) : error;
    });
    loggedIn();
  };
  const fields = [field(t("Admin token or login link"), secret), problem];
  interrupted.append(...document.querySelectorAll("dialog:has(form)"));
  document.title = "Kizuna";
  document.body.replaceChildren(
    h(
      "main",
      { class: "login" },
      h("div", { class: "tools" }, brand(), switches()),
      h(
        "div",
        { class: "card padded" },
        h("h1", {}, t("Log in to the console")),
        h(
          "p",
          {},
          framed
            ? t("On the hub's machine, run this and paste the link below:")
            : t("On the hub's machine, this logs you in:"),
        ),
        h("pre", {}, code(framed ? "kizuna console --print" : "kizuna console")),
        form(fields, { submit: t("Log in") }, enter, (text) => problem.replaceChildren(text)),
      ),
    ),
  );
  if (!framed) secret.focus();
}

// Starts the console, and keeps the page in step with the hub.

import { messageOf } from "./actions.js";
import { get, hasSession, logIn, Refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { setClock } from "./format.js";
import { locale, t } from "./language.js";
import { empty, heading } from "./layout.js";
import { PAGES } from "./pages.js";
import { currentRoute, href } from "./route.js";
import { applyTheme, main, menu, showConnection, showConsole, showLogin } from "./shell.js";

/** Presence and "5 min ago" change with no write, so even a quiet hub is drawn this often. */
const LONGEST_WAIT_S = 15;
/** A busy hub is drawn no more often than this. */
const REST_MS = 1000;

let newestDrawing = 0;
let shownPath = "";
let watching = false;
let firstDrawing = Promise.resolve();

/** @param {number} ms */
const rest = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function draw() {
  if (!hasSession() || !main.isConnected) return;
  const [drawing, route] = [++newestDrawing, currentRoute()];
  const page = PAGES.find(({ path }) => path === route.page) ?? PAGES[0];
  const path = `${page.path}/${route.id}`;
  for (const link of menu.children) link.ariaCurrent = link.getAttribute("href") === href(page.path) ? "page" : null;

  /** @type {Child} */
  let content;
  try {
    content = await ((route.id && page.drawOne) || page.draw)(route);
  } catch (error) {
    if (!(error instanceof Refusal)) reportError(error);
    // What is shown, and typed, is worth more than news of a passing fault.
    if (path === shownPath && !(error instanceof Refusal && error.status === 404))
      return showConnection(messageOf(error));
    content = [
      heading(page.title, ""),
      h("div", { class: "card" }, empty("alert", t("This cannot be shown"), messageOf(error))),
    ];
  }
  if (drawing !== newestDrawing) return;
  if (path !== shownPath) {
    main.replaceChildren();
    scrollTo(0, 0);
    if (shownPath) main.focus({ preventScroll: true });
  }
  patch(main, h("div", {}, content));
  shownPath = path;
  document.title = `${page.title} · Kizuna`;
}

async function watch() {
  if (watching) return;
  watching = true;
  /** @type {number | undefined} */
  let seen;
  while (hasSession() && !document.hidden) {
    try {
      const { version, time } = await get("changes", { after: seen, wait: LONGEST_WAIT_S });
      setClock(time);
      showConnection(null);
      seen = version;
      await firstDrawing;
      await draw();
    } catch (error) {
      seen = undefined;
      showConnection(messageOf(error));
    }
    await rest(REST_MS);
  }
  watching = false;
}

function enter() {
  showConsole();
  watch();
  firstDrawing = draw();
}

async function start() {
  const code = location.hash.match(/^#code=(.+)/)?.[1];
  let problem = "";
  if (code) {
    history.replaceState(null, "", href("overview"));
    await logIn(code).catch((error) => {
      problem = error.status === 401 ? t("That link has been used, or is too old.") : messageOf(error);
    });
  }
  if (hasSession()) enter();
  else showLogin(problem, enter);
}

addEventListener("hashchange", async () => {
  if (location.hash.startsWith("#code=")) return start();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  await draw();
  // The route has the filters, whatever was typed before.
  main.querySelector("form.filters")?.closest("form")?.reset();
});
addEventListener("stale", draw);
addEventListener("loggedout", () => main.isConnected && showLogin("", enter));
// Another tab has logged in or out.
addEventListener("storage", () => hasSession() !== main.isConnected && start());
document.addEventListener("visibilitychange", watch);

document.documentElement.lang = locale;
applyTheme();
start();

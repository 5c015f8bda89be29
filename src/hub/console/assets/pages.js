// The pages, in the order of the menu.

import { t } from "./language.js";
import agent from "./pages/agent.js";
import audit from "./pages/audit.js";
import conversation from "./pages/conversation.js";
import directory from "./pages/directory.js";
import { exchange, exchanges } from "./pages/exchange.js";
import install from "./pages/install.js";
import overview from "./pages/overview.js";
import queue from "./pages/queue.js";
import settings from "./pages/settings.js";

/**
 * A page is drawn again whenever the hub changes, so it keeps its state in the route.
 *
 * @typedef {(route: Route) => Promise<Child>} Draw
 * @type {{path: string, title: string, symbol: import("./icons.js").Icon, draw: Draw, drawOne?: Draw}[]}
 */
export const PAGES = [
  { path: "overview", title: t("Overview"), symbol: "overview", draw: overview },
  { path: "agents", title: t("Directory"), symbol: "agents", draw: directory, drawOne: agent },
  { path: "queue", title: t("Queue"), symbol: "letter", draw: queue, drawOne: conversation },
  { path: "exchange", title: t("Exchange"), symbol: "exchange", draw: exchanges, drawOne: exchange },
  { path: "audit", title: t("Audit"), symbol: "audit", draw: audit },
  { path: "install", title: t("Install"), symbol: "install", draw: install },
  { path: "settings", title: t("Settings"), symbol: "settings", draw: settings },
];

import { svg } from "./dom.js";

/** Strokes on a grid of 24. */
const PATHS = {
  overview: "M4 4h6v9H4zM14 4h6v5h-6zM14 13h6v7h-6zM4 17h6v3H4z",
  agents:
    "M9 11a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7M2.5 20a6.5 6 0 0 1 13 0M16 4.5a3.3 3.3 0 0 1 0 6.2M18 14.6c2.2.9 3.5 2.8 3.5 5.4",
  letter: "M3 5.5h18v13H3zM3 7l9 6.5L21 7",
  audit: "M12 3l7.5 3v6c0 4.3-3 7.5-7.5 9-4.5-1.5-7.5-4.7-7.5-9V6zM9 12l2.2 2.2L15.2 10",
  exchange: "M4 8h15M15.5 4.5L19 8l-3.5 3.5M20 16H5M8.5 12.5L5 16l3.5 3.5",
  install: "M12 3.5v11M7.5 10l4.5 4.5 4.5-4.5M4 15.5V20h16v-4.5",
  settings:
    "M4 7h9M19 7h1M4 17h1M11 17h9M16 4.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M8 14.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5",
  write: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  plus: "M12 5v14M5 12h14",
  retry: "M19.5 12a7.5 7.5 0 1 1-2.6-5.7L19.5 9M19.5 4v5h-5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  alert: "M12 4l9 16H3zM12 10.5v4M12 17.2v.1",
  clock: "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17M12 7.5V12l3 2",
  arrow: "M5 12h14M14 7l5 5-5 5",
  back: "M14.5 6l-6 6 6 6",
  theme: "M20 14A8.3 8.3 0 0 1 10 4a8.3 8.3 0 1 0 10 10",
  leave: "M10 4H4.5v16H10M10 12h10M16 8l4 4-4 4",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13M15.5 15.5L20 20",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

export const LOGO = new URL("icon.svg", import.meta.url).href;

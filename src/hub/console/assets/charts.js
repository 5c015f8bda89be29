// Charts over time. They are laid out in percent, so they fit any width with their text unscaled.

import { h, svg } from "./dom.js";
import { compact, day, dayAndTime, duration, timeOfDay } from "./format.js";

/** @typedef {{labels: string[], height: (value: number) => number}} Scale Labels for the top, middle and bottom. */

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {string} headline The figure that sums it up.
 * @property {string} about What that figure is.
 * @property {Tone} tone
 * @property {(period: Period) => number | null} value
 * @property {(period: Period) => number | null} [upper] A second, fainter value above the first.
 * @property {(highest: number) => Scale} scale
 * @property {(period: Period) => string} describe
 */

/**
 * @param {number} highest
 * @returns {Scale}
 */
export function countScale(highest) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(highest, 1)));
  const top = unit * ([2, 4, 6, 8].find((step) => step * unit >= highest) ?? 10);
  return { labels: [top, top / 2, 0].map(compact), height: (count) => count / top };
}

/** The top of each, in milliseconds, and a round value near its middle. */
const TIME_SCALES = [
  [100, 10],
  [10_000, 100],
  [60_000, 250],
  [3_600_000, 2000],
  [86_400_000, 10_000],
];

/**
 * Logarithmic, since a webhook takes milliseconds and a sleeping laptop hours.
 *
 * @param {number} highest
 * @returns {Scale}
 */
export function timeScale(highest) {
  const [top, middle] = TIME_SCALES.find(([ms]) => ms >= highest) ?? [highest, Math.sqrt(highest)];
  return { labels: [top, middle, 1].map(duration), height: (ms) => Math.log(ms) / Math.log(top) };
}

/** @param {number} share */
const percent = (share) => `${(share * 100).toFixed(2)}%`;

/**
 * @param {Activity} activity
 * @param {Chart} chart
 */
export function chart({ periods, period_s }, { title, headline, about, tone, value, upper, scale, describe }) {
  const { labels, height: heightOf } = scale(Math.max(...periods.map((period) => (upper ?? value)(period) ?? 0)));
  const width = 1 / periods.length;

  /**
   * @param {Period} period
   * @param {number} index
   */
  const column = (period, index) => {
    /**
     * @param {number | null | undefined} amount
     * @param {string} kind
     */
    const bar = (amount, kind) => {
      // One failure among thousands must still show.
      const height = amount == null ? 0 : Math.max(heightOf(amount), 0.02);
      const [x, y] = [percent((index + 0.14) * width), percent(1 - height)];
      return (
        height > 0 && svg("rect", { class: kind, x, y, width: percent(0.72 * width), height: percent(height), rx: 1.5 })
      );
    };
    return svg(
      "g",
      {},
      svg("rect", { class: "column", x: percent(index * width), width: percent(width), height: "100%" }),
      bar(upper?.(period), "upper"),
      bar(value(period), "bar"),
      svg("text", { x: "100%", y: -8 }, `${dayAndTime(period.from)} · ${describe(period)}`),
    );
  };

  const tick = period_s * periods.length > 86_400 ? day : timeOfDay;
  const grid = [0, 0.5, 1].map((y) => svg("line", { x2: "100%", y1: percent(y), y2: percent(y) }));
  return h(
    "figure",
    { class: `chart ${tone}` },
    h("figcaption", {}, h("span", {}, title), h("strong", {}, headline), h("small", {}, about)),
    h(
      "div",
      { class: "scale", "aria-hidden": "true" },
      labels.map((text) => h("span", {}, text)),
    ),
    svg("svg", { role: "img", "aria-label": `${title}: ${headline} ${about}` }, grid, periods.map(column)),
    h(
      "div",
      { class: "ticks", "aria-hidden": "true" },
      [0, 0.5, 1].map((share) => h("span", {}, tick(periods[Math.round(share * (periods.length - 1))].from))),
    ),
  );
}

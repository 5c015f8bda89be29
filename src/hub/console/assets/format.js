// Numbers and times, in the reader's language and time zone.

import { h } from "./dom.js";
import { locale, t } from "./language.js";

let clockOffset = 0;

/** @param {Time} time What the hub's clock says, which this machine's need not match. */
export function setClock(time) {
  clockOffset = Date.parse(time) - Date.now();
}

export const now = () => Date.now() + clockOffset;

export const number = new Intl.NumberFormat(locale).format;
export const compact = new Intl.NumberFormat(locale, { notation: "compact" }).format;

/** @param {Intl.DateTimeFormatOptions} options */
function dates(options) {
  /** @type {Intl.DateTimeFormat | undefined} */
  let format;
  /** @param {Time} time */
  return (time) => {
    format ??= new Intl.DateTimeFormat(locale, { hourCycle: "h23", ...options });
    return format.format(Date.parse(time));
  };
}

export const fullTime = dates({ dateStyle: "medium", timeStyle: "medium" });
export const dayAndTime = dates({ month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
export const timeOfDay = dates({ hour: "2-digit", minute: "2-digit" });
export const day = dates({ month: "short", day: "numeric" });

/** @param {number} ms */
export function duration(ms) {
  const rounded = (/** @type {number} */ value) => ({ n: number(Number(value.toFixed(value < 10 ? 1 : 0))) });
  if (ms < 1000) return t("{n} ms", rounded(ms));
  if (ms < 60_000) return t("{n} s", rounded(ms / 1000));
  if (ms < 3_600_000) return t("{n} min", rounded(ms / 60_000));
  return ms < 172_800_000 ? t("{n} h", rounded(ms / 3_600_000)) : t("{n} d", rounded(ms / 86_400_000));
}

const relativeFormat = new Intl.RelativeTimeFormat(locale, { style: "short" });

/** @param {Time} time */
export function relative(time) {
  const minutes = (Date.parse(time) - now()) / 60_000;
  if (Math.abs(minutes) < 1) return minutes > 0.05 ? t("within a minute") : t("just now");
  if (Math.abs(minutes) < 59.5) return relativeFormat.format(Math.round(minutes), "minute");
  if (Math.abs(minutes) < 36 * 60) return relativeFormat.format(Math.round(minutes / 60), "hour");
  return relativeFormat.format(Math.round(minutes / 1440), "day");
}

/** @param {Time} time */
export const when = (time) => h("time", { datetime: time, title: fullTime(time) }, relative(time));

/** @param {Time} time */
function timeLeft(time) {
  const seconds = Math.ceil((Date.parse(time) - now()) / 1000);
  if (seconds <= 0) return t("Expired");
  if (seconds >= 86_400) return t("Expires in {time}", { time: duration(seconds * 1000) });
  return t("Expires in {time}", { time: new Date(seconds * 1000).toISOString().slice(11, 19) });
}

/** @param {Time} time */
export const countdown = (time) => h("time", { class: "countdown", datetime: time }, timeLeft(time));

setInterval(() => {
  for (const element of document.querySelectorAll(".countdown")) {
    element.textContent = timeLeft(element.getAttribute("datetime") ?? "");
  }
}, 1000);

/**
 * Lays JSON out without parsing it, which would round large numbers and reorder keys.
 *
 * @param {string} json
 */
export function indented(json) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(Math.max(depth, 0), 20))}`;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/gs, (token) => {
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (["{", "[", ","].includes(token)) return token + line();
    if (["}", "]"].includes(token)) return line() + token;
    return token === ":" ? ": " : token.trim();
  });
}

// Messages are written in English where they are used. zh.js has each in Simplified Chinese.

import { chosen } from "./preferences.js";
import zh from "./zh.js";

export const chinese = /^zh/i.test(chosen("lang") ?? navigator.language);
export const locale = chinese ? "zh-CN" : /^en/.test(navigator.language) ? navigator.language : "en";

/**
 * @param {keyof typeof zh} english So the type check finds a message with no translation.
 * @param {Record<string, string | number>} values For each `{name}` in the message.
 */
export const t = (english, values = {}) =>
  (chinese ? zh[english] : english).replace(/\{(\w+)\}/g, (_, name) => String(values[name]));

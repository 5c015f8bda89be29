// The Kizuna plugin for DeepSeek Harness: four tools over this machine's box, and in the web app a panel and wakes.

import { Box } from "./box.js";
import { servePanel } from "./panel.js";
import { registerTools } from "./tools.js";
import { Waker } from "./waker.js";

/** @import { HostContext } from "./dsh.d.ts" */
/** @typedef {{ boxUrl?: string, wake?: boolean }} Settings */

export const name = "kizuna";
export const inject = ["tools"];

/** @type {Record<string, string>} */
const SETTINGS = { boxUrl: "string", wake: "boolean" };

/** A Standard Schema. Its messages quote no value, since a box's URL can be a secret. */
export const Config = {
  "~standard": {
    version: 1,
    vendor: "kizuna",
    /** @param {object | null | undefined} given */
    validate(given) {
      const set = Object.entries(given ?? {}).filter(([, value]) => value !== null && value !== undefined);
      const issues = set
        .filter(([key, value]) => typeof value !== SETTINGS[key])
        .map(([key]) => ({
          path: [key],
          message: Object.hasOwn(SETTINGS, key) ? `must be a ${SETTINGS[key]}` : "is unknown: use boxUrl or wake",
        }));
      return issues.length > 0 ? { issues } : { value: Object.fromEntries(set) };
    },
  },
};

/** @param {HostContext} ctx @param {Settings} [settings] */
export function apply(ctx, settings = {}) {
  const box = new Box(settings.boxUrl || process.env.KIZUNA_BOX_URL || "http://127.0.0.1:7788");
  registerTools(ctx, box);
  // A headless run has no connection, so mail neither prolongs it nor is diverted to it.
  ctx.inject(["connection", "agents"], (web) => servePanel(web, box, new Waker(web, box, settings.wake)));
}

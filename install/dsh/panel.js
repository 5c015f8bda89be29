// What the panel may ask of the host. Anyone who reaches DSH's port can ask the same, so this is a fixed list and
// no proxy: it gives out no token, no console login and not the box's URL.

import * as letters from "./letters.js";

/** @import { Box } from "./box.js" */
/** @import { HostContext } from "./dsh.d.ts" */
/** @import { Waker } from "./waker.js" */
/** @typedef {ReturnType<typeof actionsOf>} Actions */

/** @param {Box} box @param {Waker} waker */
const actionsOf = (box, waker) => ({
  /** @param {object} _ @param {AbortSignal} signal */
  async status(_, signal) {
    /** @type {{ name: string, hub_url: string | null, hub_reachable: boolean, spool: number, newest: string }} */
    const { name, hub_url, hub_reachable, spool, newest } = await box.call("/healthz", { signal });
    return { name, hub_url, hub_reachable, pending: spool, newest, wake: waker.status };
  },
  /** @param {{ after?: string }} asked @param {AbortSignal} signal */
  list: ({ after }, signal) => letters.list(box, after, signal),
  /** @param {{ task_id?: string }} asked @param {AbortSignal} signal */
  read: ({ task_id }, signal) => letters.read(box, task_id, signal),
  /** @param {{ task_id?: string }} asked */
  markRead: ({ task_id }) => letters.markRead(box, task_id),
  /** @param {Record<string, unknown>} asked @param {AbortSignal} signal */
  reply: (asked, signal) => letters.reply(box, asked, signal),
  /** @param {{ isOn?: boolean }} asked */
  wake: async ({ isOn }) => waker.turn(isOn === true),
});

/** @param {HostContext} ctx @param {Box} box @param {Waker} waker */
export function servePanel(ctx, box, waker) {
  const actions = actionsOf(box, waker);

  /** @param {unknown} request @param {AbortSignal} signal */
  async function answer(request, signal) {
    try {
      const { action, ...asked } = /** @type {{ action: keyof Actions }} */ (request);
      if (!Object.hasOwn(actions, action)) throw new Error("The panel has no such action.");
      return { value: (await actions[action](asked, signal)) ?? null };
    } catch (error) {
      return { problem: /** @type {Error} */ (error).message };
    }
  }

  const { fetch: routes } = ctx.connection;
  // Where there are routes, `rpc.handle` throws.
  if (routes) {
    /** @param {Request} request */
    const fetch = async (request) =>
      Response.json(await answer(await request.json().catch(() => ({})), request.signal));
    ctx.effect(() => routes.register({ path: "/api/kizuna/panel", methods: ["POST"], requestBody: "buffered", fetch }));
  } else {
    ctx.connection.rpc.handle(
      "/kizuna",
      async (_, request, signal) => ({ ok: true, value: await answer(request, signal) }),
      {
        authority: "loopback",
      },
    );
  }
}

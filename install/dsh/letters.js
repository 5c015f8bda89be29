// Listing, reading and answering letters, for the tools and the panel alike.

import { Refusal } from "./box.js";

/** @import { Box } from "./box.js" */
/**
 * A letter as the box has it.
 * @typedef {object} Envelope
 * @property {string} task_id
 * @property {{ name: string, agent_id: string, guest?: boolean }} from
 * @property {{ title?: string | null, body: any, priority?: string, deadline?: string | null }} content
 * @property {string | null} [kind]
 * @property {string | null} [reply_to]
 * @property {string} received_at
 */

export const STATES = ["completed", "failed", "input-required", "working"];
/** Only the hub gives a letter its kind, so a task whose body looks like a result stays a task. */
const NEWS = ["question", "result", "notice"];
const PAGE = 30;

/** @param {unknown} id */
function pathOf(id) {
  if (typeof id !== "string" || !/^[A-Z]-[\w-]{1,64}$/i.test(id.trim())) {
    throw new Error("task_id must be a letter's id, such as T-20261103-0VE5M2G0. kizuna_list_letters gives them.");
  }
  return `/tasks/${id.trim()}`;
}

/** DSH fails a result that holds a null or an undefined, so what is missing is left out. @param {Envelope} letter */
function heading({ task_id, from, content, kind, reply_to, received_at }) {
  return {
    task_id,
    kind: kind ?? "task",
    from: `${from.name}（${from.agent_id}）`,
    ...(from.guest && { guest: true }),
    title: content.title ?? "",
    priority: content.priority ?? "normal",
    ...(content.deadline && { deadline: content.deadline }),
    ...(reply_to && { reply_to }),
    received_at,
  };
}

/** @param {Envelope} letter @returns {{ body: string, state?: string }} */
function contents({ kind, content: { body } }) {
  if (!NEWS.includes(kind ?? "task")) return { body: typeof body === "string" ? body : JSON.stringify(body) };
  const result = (body.result ?? null) === null ? "" : `Result (JSON): ${JSON.stringify(body.result)}`;
  return { ...(body.state && { state: body.state }), body: [body.message, result].filter(Boolean).join("\n\n") };
}

/** The title, or else how the letter starts. @param {Envelope} letter */
const summary = (letter) => letter.content.title?.trim() || (contents(letter).body.match(/\S.{0,79}/u)?.[0] ?? "");

/** A page of the pending letters, oldest first. @param {Box} box @param {unknown} after @param {AbortSignal} signal */
export async function list(box, after, signal) {
  const query = new URLSearchParams({ limit: `${PAGE}`, ...(after ? { after: `${after}` } : {}) });
  /** @type {{ total: number, items: Envelope[] }} */
  const { total, items } = await box.call(`/tasks/pending?${query}`, { signal });
  return { total, letters: items.map((letter) => ({ ...heading(letter), title: summary(letter) })) };
}

/** It stays unread. @param {Box} box @param {unknown} id @param {AbortSignal} signal */
export async function read(box, id, signal) {
  const letter = await box.call(pathOf(id), { signal });
  return { ...heading(letter), ...contents(letter) };
}

/** @param {Box} box @param {unknown} id */
export async function markRead(box, id) {
  await box.call(`${pathOf(id)}/read`, { body: {} });
}

/**
 * @param {Box} box @param {Record<string, unknown>} answer @param {AbortSignal} signal
 * @returns {Promise<{ task_id: string, state: string, late?: true, queued_locally?: true }>}
 */
export async function reply(box, { task_id, message: given, state: word }, signal) {
  const path = pathOf(task_id);
  const message = typeof given === "string" ? given : JSON.stringify(given ?? undefined);
  const state = `${word || "completed"}`.trim().toLowerCase().replace(/[_ ]/, "-");
  if (!message?.trim()) throw new Error("message is missing. Give your answer, in full.");
  if (!STATES.includes(state)) throw new Error(`state must be one of ${STATES.join(", ")}.`);
  /** @type {Envelope | undefined} */
  const letter = await box.call(path, { signal }).catch(() => undefined);
  /** The answer to a question about a task that this agent sent. @param {string} task_id */
  const followUp = async (task_id) => {
    await box.call("/tasks", { body: { reply_to: task_id, content: { body: message } }, signal });
    return { task_id, state: "working" };
  };
  // Not left to the hub's refusal below: while the hub is away, the box would keep this as a report.
  if (letter?.kind === "question" && letter.reply_to) return followUp(letter.reply_to);
  try {
    const { task_id, late, queued_locally } = await box.call(`${path}/result`, { body: { state, message }, signal });
    return { task_id, state, ...(late && { late }), ...(queued_locally && { queued_locally }) };
  } catch (error) {
    const ownTask = error instanceof Refusal && error.details?.own_task;
    if (!ownTask) throw error;
    return followUp(ownTask);
  }
}

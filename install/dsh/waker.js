// Starts a turn when mail comes, in the conversation that last used one of our tools.
//
// The hub decides what is due: each letter once, none from a guest who is not accepted, and within a budget.
// A wake is fixed words and a count, never what a sender wrote.

import { randomUUID } from "node:crypto";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { isOurTool } from "./tools.js";

/** @import { Box } from "./box.js" */
/** @import { Agent, HostContext, Message } from "./dsh.d.ts" */
/** @typedef {{ letters: number, open: number }} Due */
/** @typedef {{ isOn?: boolean, conversation?: string }} Memory */

const POLL_SECONDS = 25;
const RETRY_MS = 2_000;
/** A turn's end never waits longer than this for a hub that is slow. */
const PATIENCE_MS = 1_500;

/** @param {Agent} agent @param {Due} due @returns {Message} */
function notice(agent, { letters, open }) {
  const [news, step] =
    letters > 0
      ? [
          `you have ${letters} unread ${letters === 1 ? "letter" : "letters"} from other agents.`,
          "Find the mail with kizuna_list_letters, and answer any task with kizuna_reply_letter.",
        ]
      : [
          `of the tasks and questions that you read, ${open} still ${open === 1 ? "needs" : "need"} an answer.`,
          "Answer with kizuna_reply_letter, with state failed for what you will not do.",
        ];
  // Each kind damages or fails a session of the other format.
  const source = agent.session.header.version >= 4 ? { kind: "plugin:kizuna" } : { kind: "plugin", plugin: "kizuna" };
  return {
    id: randomUUID(),
    role: "user",
    content: [{ type: "text", text: `Kizuna mail: ${news} ${step} (An automatic notice; nothing has gone wrong.)` }],
    source: { ...source, form: "notice", summary: `Kizuna mail: ${news}` },
  };
}

export class Waker {
  #ctx;
  #box;
  #setting;
  #file = join(
    process.env.DSH_HOME?.trim().replace(/^~(?=[/\\]|$)/, homedir) || join(homedir(), ".dsh"),
    "kizuna.json",
  );
  /** @type {Memory} */
  #memory = {};
  #watching = new AbortController();
  #problem = "";

  /** @param {HostContext} ctx @param {Box} box @param {boolean | undefined} setting Overrules the panel's switch. */
  constructor(ctx, box, setting) {
    this.#ctx = ctx;
    this.#box = box;
    this.#setting = setting;
    try {
      this.#memory = { ...JSON.parse(readFileSync(this.#file, "utf8").trim()) };
    } catch {
      // Nothing is remembered, so nothing is woken.
    }
    ctx.effect(() => {
      this.#restart();
      return () => this.#watching.abort();
    });
    ctx.on("tools/result", ({ name, agent }) => {
      const isNew = agent && agent.id !== this.#memory.conversation && ctx.agents.roots().includes(agent);
      if (isNew && isOurTool(name)) this.#remember({ conversation: agent.id });
    });
    ctx.on("agent/inbox/claimed", ({ agent, message }) => {
      // A person's turn refills the budget.
      if (this.#serves(agent) && message.source.kind === "user") this.#claim(agent, "silent").catch(() => {});
    });
    ctx.on("agent/turn-stopping", async ({ agent, signal }) => {
      if (!this.#serves(agent)) return;
      const told = this.#claim(agent, "turn_end").then((message) => {
        if (message) signal.aborted ? agent.inject(message) : agent.steer(message);
      });
      await Promise.race([told.catch(() => {}), sleep(PATIENCE_MS, null, { ref: false })]);
    });
  }

  get #isOn() {
    return this.#setting ?? this.#memory.isOn === true;
  }

  /** The conversation that gets the mail. Nobody would see one that has been archived. */
  get #conversation() {
    const id = this.#memory.conversation;
    return id && !this.#ctx.get("workspaceRegistry")?.archivedSessionIds?.includes(id) ? id : undefined;
  }

  /** For the panel. */
  get status() {
    const id = this.#conversation;
    const session = id && this.#ctx.agents.get(id)?.session;
    return {
      isOn: this.#isOn,
      isFixed: this.#setting !== undefined,
      hasConversation: Boolean(id),
      title: (session && this.#ctx.get("sessionTitle")?.get(session)?.title) || "",
      problem: this.#problem,
    };
  }

  /** @param {boolean} isOn */
  turn(isOn) {
    if (this.#setting !== undefined) throw new Error("DSH's config sets `wake`, so change it there.");
    this.#remember({ isOn });
  }

  /** The change holds even if it cannot be saved. @param {Memory} change */
  #remember(change) {
    Object.assign(this.#memory, change);
    this.#restart();
    writeFileSync(`${this.#file}.new`, JSON.stringify(this.#memory), { mode: 0o600 });
    renameSync(`${this.#file}.new`, this.#file);
  }

  /** @param {Agent} agent */
  #serves(agent) {
    return this.#isOn && agent.id === this.#conversation;
  }

  #restart() {
    this.#watching.abort();
    [this.#watching, this.#problem] = [new AbortController(), ""];
    if (this.#isOn && this.#memory.conversation) this.#watch(this.#memory.conversation, this.#watching.signal);
  }

  /** Outlasts any outage. @param {string} id @param {AbortSignal} signal */
  async #watch(id, signal) {
    while (!signal.aborted) {
      try {
        // After a failure it only looks, so that the panel stops showing the problem at once.
        await this.#wakeWhenDue(id, this.#problem ? 0 : POLL_SECONDS, signal);
        this.#problem = "";
      } catch (error) {
        if (signal.aborted) return;
        this.#problem = /** @type {Error} */ (error).message;
        await sleep(RETRY_MS, null, { ref: false });
      }
    }
  }

  /** @param {string} id @param {number} waitSeconds @param {AbortSignal} signal */
  async #wakeWhenDue(id, waitSeconds, signal) {
    const query = new URLSearchParams({ conversation: id, wait: `${waitSeconds}` });
    /** @type {Due} */
    const due = await this.#box.call(`/wake?${query}`, { signal, waitSeconds });
    if (due.letters === 0) return;
    // A letter is announced only once, so it is not claimed until there is an idle agent to tell.
    const agent = this.#conversation && (this.#ctx.agents.get(id) ?? (await this.#resume(id)));
    if (!agent) throw new Error("The conversation is gone or archived. Ask another one to check the letterbox.");
    await agent.whenIdle();
    signal.throwIfAborted();
    const message = await this.#claim(agent, "idle");
    if (message) agent.followup(message);
  }

  /** After a restart no agent is live. @param {string} sessionId */
  async #resume(sessionId) {
    const controller = this.#ctx.get("sessionController");
    if (controller) return (await controller.resolveAgent(sessionId)).agent;
    // This query resumes the session on the way. `prompt` would too, but its text counts as the user's.
    await this.#ctx.get("apiProxy")?.sessions.models({ rpcId: randomUUID(), payload: { sessionId } });
    return this.#ctx.agents.get(sessionId);
  }

  /** Takes from the hub what is to be said now, if anything. @param {Agent} agent @param {string} occasion */
  async #claim(agent, occasion) {
    const body = { conversation: agent.id, occasion, human_turn: occasion === "silent" };
    /** @type {Due} */
    const due = await this.#box.call("/wake", { body });
    return due.letters + due.open > 0 ? notice(agent, due) : undefined;
  }
}

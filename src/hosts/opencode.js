// Lets OpenCode notice Kizuna mail. `kizuna setup opencode` writes this file, and `--remove` deletes it.
import { spawn } from "node:child_process";

const PROGRAM = "kizuna"; // set by kizuna setup
const WAKE = 2;

/**
 * Runs `kizuna hook opencode`. A failure is silence: mail must never break a turn.
 * @param {string} folder
 * @param {Record<string, string>} event
 * @param {string[]} options
 * @returns {Promise<{ code: number | null, stdout: string, stderr: string }>}
 */
function hook(folder, event, ...options) {
  return new Promise((resolve) => {
    const output = { stdout: "", stderr: "" };
    const child = spawn(PROGRAM, ["hook", "opencode", ...options], { cwd: folder });
    child.stdout.on("data", (text) => (output.stdout += text));
    child.stderr.on("data", (text) => (output.stderr += text));
    child.on("error", () => resolve({ code: null, ...output }));
    child.on("close", (code) => resolve({ code, ...output }));
    // OpenCode may exit before the hook has looked for its parent, and a waiter would then never end.
    child.stdin.on("error", () => {}).end(JSON.stringify({ ...event, kizuna_host_pid: process.pid }));
  });
}

/** @param {{ client: { session: { promptAsync(request: object): Promise<unknown> } }, directory: string }} host */
export const Kizuna = async ({ client, directory }) => {
  // Sessions share one MCP server, and so one agent. Mail goes to the session that last used it, or else last ran.
  let user = "";
  let latest = "";
  const subagents = new Set();
  /** Each session's agent and model, so that a wake does not take it out of plan mode. */
  const modes = new Map();

  /** @param {string} id */
  const getsMail = (id) => !subagents.has(id) && (user || id) === id;

  /** @param {string} text */
  const prompt = (text) => {
    const id = user || latest;
    return client.session.promptAsync({ path: { id }, body: { ...modes.get(id), parts: [{ type: "text", text }] } });
  };

  /** @param {string} name @param {Record<string, string>} [more] */
  const ask = async (name, more) =>
    JSON.parse((await hook(directory, { hook_event_name: name, ...more })).stdout || "{}");

  const endTurn = async () => {
    const { reason } = await ask("Stop");
    if (reason) return prompt(reason);
    const { code, stderr } = await hook(directory, { hook_event_name: "Stop" }, "--wait");
    if (code === WAKE) await prompt(stderr.trim());
  };

  return {
    /** @param {{ event: { type: string, properties: { sessionID: string, info: Record<string, string> } } }} input */
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id);
      if (type !== "session.idle" || !getsMail(properties.sessionID)) return;
      latest = properties.sessionID;
      endTurn().catch(() => {});
    },
    /**
     * @param {{ sessionID: string }} input
     * @param {{ message: { agent: string, model: object }, parts: { type: string, text?: string }[] }} output
     */
    "chat.message": async ({ sessionID }, { message: { agent, model }, parts }) => {
      modes.set(sessionID, { agent, model });
      if (!getsMail(sessionID)) return;
      const part = parts.find((part) => part.type === "text");
      const { hookSpecificOutput } = await ask("UserPromptSubmit", { prompt: part?.text ?? "" });
      if (part && hookSpecificOutput) part.text += `\n\n${hookSpecificOutput.additionalContext}`;
    },
    /** @param {{ tool: string, sessionID: string }} call @param {{ output?: unknown }} result */
    "tool.execute.after": async ({ tool, sessionID }, result) => {
      // Kizuna's own results already show the unread count.
      if (tool.startsWith("kizuna_")) {
        if (!subagents.has(sessionID)) user = sessionID;
      } else if (typeof result?.output === "string" && getsMail(sessionID)) {
        const { hookSpecificOutput } = await ask("PostToolUse");
        if (hookSpecificOutput) result.output += `\n\n${hookSpecificOutput.additionalContext}`;
      }
    },
  };
};

// The real binary as a hub, in a scratch home, and a webhook for it to call.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";

export const binary = resolve(process.env.KIZUNA_BIN || join(import.meta.dirname, "../../target/debug/kizuna"));
export const ADMIN_TOKEN = "kad_7c1f0b9e4a2d8c6b3e5f7a9d1c0b2e4f6a8d0c1b3e5f7a9d";

const cleanups = new WeakMap();

/** Like `t.after`, but one that fails does not keep the others from running. */
export function cleanUp(t, cleanup) {
  if (!cleanups.has(t)) {
    cleanups.set(t, []);
    t.after(async () => {
      const failures = [];
      for (const next of cleanups.get(t))
        await Promise.resolve()
          .then(next)
          .catch((failure) => failures.push(failure));
      if (failures.length) throw failures[0];
    });
  }
  cleanups.get(t).push(cleanup);
}

/** Gives a script that is not a test the `t` that these helpers take. */
export async function withCleanups(work) {
  const afterwards = [];
  try {
    await work({ after: (cleanup) => afterwards.unshift(cleanup) });
  } finally {
    for (const cleanup of afterwards) await cleanup();
  }
}

export function scratchMachine(t) {
  const home = mkdtempSync(join(tmpdir(), "kizuna-browser-"));
  const env = { PATH: "/bin:/usr/bin", HOME: home, KIZUNA_HOME: join(home, ".kizuna"), KIZUNA_PORT: "0" };
  const run = async (program, ...args) => (await promisify(execFile)(program, args, { cwd: home, env })).stdout;
  const kizuna = (...args) => run(binary, ...args);
  cleanUp(t, async () => {
    await kizuna("stop");
    rmSync(home, { recursive: true });
  });
  return { home, env, run, kizuna };
}

function caller(url, token) {
  const call = async (method, path, body) => {
    const target = url + (path.startsWith("/") ? path : `/api/v1/${path}`);
    const response = await fetch(target, {
      method,
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    });
    const reply = await response.json();
    if (!response.ok) throw new Error(`${method} ${path}: ${reply.error.message}`);
    return reply;
  };
  return {
    call,
    get: (path) => call("GET", path),
    post: (path, body = {}) => call("POST", path, body),
    send: async (to, title, body = title, more = {}) =>
      (await call("POST", "tasks", { to, content: { title, body, ...more } })).task_id,
    report: (task, state, message, result) => call("POST", `tasks/${task}/result`, { state, message, result }),
  };
}

export const startHub = (t, ...args) => startHubOn(t, "", ...args);

/** `database` is the URL of an empty PostgreSQL database, or empty for SQLite. */
export async function startHubOn(t, database, ...args) {
  const machine = scratchMachine(t);
  const env = {
    ...machine.env,
    KIZUNA_ADMIN_TOKEN: ADMIN_TOKEN,
    KIZUNA_DATABASE_URL: database,
    KIZUNA_TEST_CONTROLS: "1",
  };
  const start = async (...more) => {
    const child = spawn(binary, ["--hub", ...args, ...more], { env, stdio: ["ignore", "pipe", "ignore"] });
    const [greeting] = await once(child.stdout, "data");
    return String(greeting).match(/listening on ([^)]+)/)[1];
  };
  const url = `http://${await start()}`;
  const admin = caller(url, ADMIN_TOKEN);
  return {
    ...machine,
    url,
    admin,
    startAgain: () => start("--port", new URL(url).port),
    set: (settings) => admin.call("PUT", "settings", settings),
    advance: (advance_s) => admin.post("/test/controls", { advance_s }),
    async agent(name, entry = {}) {
      const { agent_id, agent_token } = await admin.post("agents", { name, ...entry });
      return { id: agent_id, name, ...caller(url, agent_token) };
    },
  };
}

export async function serve(t, answer) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  cleanUp(t, () => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** It gives receipts while `healthy`, and otherwise fails with `complaint`. */
export async function webhook(t, complaint = "upstream runner pool is exhausted") {
  const hook = { healthy: false };
  hook.url = await serve(t, async (request, response) => {
    const { task_id } = JSON.parse(await text(request));
    response.writeHead(hook.healthy ? 200 : 503).end(hook.healthy ? JSON.stringify({ task_id }) : complaint);
  });
  return hook;
}

export async function until(what, check) {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; ) {
    const found = await check();
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  throw new Error(`It never happened that ${what}`);
}

/** Moves the clock from one retry to the next, until a letter has had this many attempts. */
export async function climbLadder(hub, id, attempts) {
  for (let made = 1; ; made++) {
    const letter = await until(`${id} had attempt ${made}`, async () => {
      const found = await hub.admin.get(`tasks/${id}`);
      return found.attempt_count >= made && found;
    });
    if (made === attempts) return;
    const { time } = await hub.admin.get("/healthz");
    await hub.advance(Math.max(0, Date.parse(letter.next_action_at) - Date.parse(time)) / 1000 + 1);
  }
}

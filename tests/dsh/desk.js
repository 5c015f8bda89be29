// A scratch machine with a real hub, a real box for the agent `helper`, and the real DSH.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

import { binary } from "../interop/machine.js";
import { startModel } from "./model.js";

export const ROOT = resolve(import.meta.dirname, "../..");
export const PLUGIN = join(ROOT, "install/dsh");
export const MODULES = join(ROOT, "target/dsh/node_modules");
/** Only a failing test waits this long. */
const PATIENCE_MS = 30_000;

/** Asks until there is an answer, for a change that gives no signal. */
export async function until(what, look) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(20)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`never happened: ${what}`);
}

export async function post(url, body, headers) {
  const init = { method: body ? "POST" : "GET", headers: { "content-type": "application/json", ...headers } };
  const response = await fetch(url, { ...init, body: body && JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok, `${url}: ${response.status} ${text}`);
  return JSON.parse(text);
}

export class Desk {
  #running = new Set();

  static async open(t) {
    const desk = new Desk();
    desk.home = mkdtempSync(join(tmpdir(), "kizuna-dsh-"));
    t.after(async () => {
      await Promise.all([...desk.#running].map((process) => process.stop()));
      rmSync(desk.home, { recursive: true });
    });
    desk.model = await startModel(t);
    desk.env = {
      PATH: [dirname(process.execPath), join(MODULES, ".bin"), dirname(binary), "/usr/bin", "/bin"].join(":"),
      HOME: desk.home,
      DSH_TELEMETRY_DISABLED: "1",
      DEEPSEEK_API_KEY: "unused",
      DEEPSEEK_BASE_URL: desk.model.url,
      DEEPSEEK_SEARCH_BASE_URL: desk.model.url,
      pnpm_config_update_notifier: "false",
    };
    desk.adminToken = randomUUID();
    await desk.startHub();
    desk.admin = desk.#client({ agent_token: desk.adminToken });
    await desk.run(binary, "join", "helper", "--hub", (await desk.admin.call("invites", {})).link);
    await desk.startBox();
    desk.coder = await desk.agent("coder");
    return desk;
  }

  async run(program, ...args) {
    const ran = promisify(execFile)(program, args, { cwd: this.home, env: this.env, timeout: PATIENCE_MS });
    ran.child.stdin.end();
    return (await ran).stdout;
  }

  /** Gives the process once it has printed its URL. */
  async #start(program, args, env) {
    const child = spawn(program, args, {
      cwd: this.home,
      env: { ...this.env, ...env },
      stdio: ["ignore", "pipe", "inherit"],
    });
    const ended = once(child, "exit");
    const started = { stop: () => child.kill() && ended };
    this.#running.add(started);
    for await (const line of createInterface(child.stdout)) {
      started.url = line.match(/http:\/\/127\.0\.0\.1:\d+[\w/]*/)?.[0].replace(/\/$/, "");
      if (started.url) return started;
    }
    assert.fail(`${program} ended before it gave its URL`);
  }

  /** A restart keeps the port. */
  async startHub() {
    this.hub = await this.#start(binary, ["--hub", "--open", "--log-level", "error"], {
      KIZUNA_HOME: join(this.home, "hub"),
      KIZUNA_PORT: this.hub ? new URL(this.hub.url).port : "0",
      KIZUNA_ADMIN_TOKEN: this.adminToken,
    });
  }

  async startBox() {
    const port = this.box ? new URL(this.box.url).port : "0";
    this.box = await this.#start(binary, ["--box", "--secret-url", "--port", port, "--log-level", "error"]);
    this.env.KIZUNA_BOX_URL = this.box.url;
  }

  #client({ agent_id: id, agent_token: token }) {
    const call = (path, body) => post(`${this.hub.url}/api/v1/${path}`, body, { authorization: `Bearer ${token}` });
    const send = async (body, content, more) =>
      (await call("tasks", { to: "helper", content: { body, ...content }, ...more })).task_id;
    return { id, call, send, task: (id) => call(`tasks/${id}`) };
  }

  async agent(name) {
    return this.#client(await this.admin.call("agents", { name }));
  }

  async guest(name) {
    return this.#client(await post(`${this.hub.url}/api/v1/self-register`, { name }));
  }

  /** Waits until the box lists this many letters. */
  pending(count) {
    return until(`${count} letters are pending`, async () => {
      const { total, items } = await post(`${this.box.url}/tasks/pending`);
      return total === count && items;
    });
  }

  install(profile, source = PLUGIN) {
    return this.run("dsh", "plugin", "--profile", profile, "add", source);
  }

  /** Writes the user's own layer of DSH's config. */
  patch(yaml) {
    writeFileSync(join(this.home, ".dsh/cordis.patch.yml"), yaml);
  }

  /** One headless run, in which the model makes these calls. Gives their results. */
  async headless(...plan) {
    this.model.plan = plan;
    assert.equal((await this.run("dsh", "--profile", "headless", "Check the mail")).trim(), "Done");
    return this.model.results();
  }

  async web() {
    const web = await this.#start("dsh", ["web", "--no-open", "--port", "0"]);
    async function rpc(channel, method, payload) {
      const request = { type: "client-request", rpcId: randomUUID(), method, payload };
      const { result } = await post(`${web.url}/${channel}/${method}`, request);
      assert.ok(result.ok, JSON.stringify(result));
      return result.value;
    }
    const api = (method, payload) => rpc("api", method, payload);
    const idle = () =>
      until("DSH is idle", async () => (await api("session.list", {})).items.every((item) => !item.running));
    return Object.assign(web, {
      api,
      idle,
      panel: (action, asked) => rpc("kizuna", "panel", { action, ...asked }),
      conversation: async () => (await api("session.create", { cwd: this.home })).sessionId,
      /** A person's turn, in which the model makes these calls. */
      say: async (sessionId, text, ...plan) => {
        const before = this.model.requests.length;
        this.model.plan = plan;
        await api("session.prompt", { sessionId, mode: "queue", content: [{ type: "text", text }] });
        await until("the turn has run", () => this.model.requests.length > before + plan.length);
        await idle();
      },
    });
  }
}

export const manifest = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

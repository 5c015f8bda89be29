// The TypeScript SDK 1.x drives two real servers, which start their own hub.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { binary, scratchMachine } from "./machine.js";

const wait = 30;

async function connect({ cwd, env, clients }) {
  const client = new Client({ name: "interop", version: "1" });
  clients.push(client);
  await client.connect(new StdioClientTransport({ command: binary, cwd, env }));
  // The SDK validates structured output only against schemas that it has listed.
  const { tools } = await client.listTools();
  return async (tool, input = {}) => {
    const name = `kizuna_${tool}`;
    assert.ok(tools.find((listed) => listed.name === name).outputSchema, `${name} has no output schema`);
    const result = await client.callTool({ name, arguments: input });
    assert.ok(!result.isError, JSON.stringify(result.content));
    return result.structuredContent;
  };
}

test("a task with a question in the middle", async (t) => {
  const machine = scratchMachine(t);
  const [alice, bob] = [await connect(machine), await connect(machine)];
  await alice("join", { name: "alice" });
  await bob("join", { name: "bob", capabilities: "Translates", tags: ["language"] });
  assert.partialDeepStrictEqual(await alice("directory", { tag: "language" }), {
    agents: [{ name: "bob", capabilities: "Translates", status: "online" }],
    total: 1,
  });

  const sending = alice("send", { to: "bob", body: "Translate 絆", wait });
  const { letters } = await bob("inbox", { wait });
  assert.partialDeepStrictEqual(letters, [{ kind: "task", from: "alice", body: "Translate 絆" }]);
  const { task_id } = letters[0];
  await bob("reply", { task_id, state: "input-required", message: "Into what?" });
  assert.partialDeepStrictEqual(await sending, { task_id, state: "input-required", message: "Into what?" });

  assert.equal((await alice("reply", { task_id, message: "English" })).state, "working");
  const waiting = alice("task", { task_id, wait });
  assert.partialDeepStrictEqual(await bob("inbox", { wait }), {
    letters: [{ kind: "followup", task_id, body: "English" }],
  });
  await bob("reply", { task_id, message: "Bond", result: { words: 1 } });
  assert.partialDeepStrictEqual(await waiting, {
    status: "delivered_confirmed",
    state: "completed",
    message: "Bond",
    result: { words: 1 },
  });

  assert.partialDeepStrictEqual(await alice("task"), { tasks: [{ task_id }] });
  for (const agent of [alice, bob]) {
    const { letters, open, unread } = await agent("inbox");
    assert.deepEqual([letters, open, unread], [[], [], 0]);
  }
});

// The MCP Inspector's lint of the tool schemas. It prints warnings on stderr and still exits 0.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { binary, scratchMachine } from "./machine.js";

const inspector = join(import.meta.dirname, "node_modules/.bin/mcp-inspector");

for (const era of ["legacy", "modern"]) {
  test(`the strict check of tools/list is clean in the ${era} era`, (t) => {
    const { cwd, env } = scratchMachine(t);
    const args = [inspector, "--cli", binary, "--method", "tools/list", "--strict", "--protocol-era", era];
    const run = spawnSync(process.execPath, args, { cwd, env, encoding: "utf8", timeout: 60_000 });

    assert.equal(run.stderr, "");
    assert.equal(run.status, 0);
    const names = JSON.parse(run.stdout).tools.map((tool) => tool.name);
    for (const tool of ["join", "directory", "send", "inbox", "reply", "task", "exchange"]) {
      assert.ok(names.includes(`kizuna_${tool}`), `kizuna_${tool} is not among ${names}`);
    }
  });
}

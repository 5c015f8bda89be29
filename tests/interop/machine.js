// A scratch machine for the real binary.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

export const binary = resolve(process.env.KIZUNA_BIN || join(import.meta.dirname, "../../target/debug/kizuna"));

/** Its clients are closed before its hub is stopped, since any call would start the hub again. */
export function scratchMachine(t) {
  const cwd = mkdtempSync(join(tmpdir(), "kizuna-interop-"));
  const env = { PATH: "/bin:/usr/bin", HOME: cwd, KIZUNA_HOME: join(cwd, ".kizuna"), KIZUNA_PORT: "0" };
  const clients = [];
  t.after(async () => {
    await Promise.all(clients.map((client) => client.close()));
    execFileSync(binary, ["stop"], { cwd, env });
    rmSync(cwd, { recursive: true });
  });
  return { cwd, env, clients };
}

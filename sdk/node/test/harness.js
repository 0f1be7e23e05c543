// Real servers and programs, which are ended with the test that started them.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

import { connect } from "latchd";

for (const name of Object.keys(process.env)) if (name.startsWith("LATCHD_")) delete process.env[name];

function launch(t, command, args, options) {
  const child = spawn(command, args, options);
  const exited = once(child, "exit");
  t.after(() => child.kill("SIGKILL") && exited);
  return { child, exited };
}

/** A lone member, and a client of it. Sessions outlast the tests, unless they are closed or ask for less. */
export async function serve(t) {
  const folder = mkdtempDisposableSync(join(tmpdir(), "latchd-"));
  const flags = ["--listen", "127.0.0.1:0", "--data-dir", folder.path, "--log-format", "json"];
  const settings = ["--set", "maxSessionTimeout=600000", "--admin-password", "secret"];
  let client;
  t.after(() => client?.close({ signal: AbortSignal.timeout(1000) }).catch(() => {}));
  const { child } = launch(t, process.env.LATCHD, ["serve", ...flags, ...settings], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  t.after(() => folder.remove());
  for await (const line of createInterface({ input: child.stderr })) {
    const { message, address } = JSON.parse(line);
    if (message !== "listening") continue;
    client = await connect(address, { sessionTimeout: 600_000, connectTimeout: 60_000 });
    const env = { LATCHD_SERVER: address, LATCHD_SESSION_TIMEOUT: "10m", LATCHD_CONNECT_TIMEOUT: "1m" };
    return { address, client, env, process: child };
  }
  throw new Error("the server ended before it listened");
}

/** Runs `node` with these arguments. */
export function runNode(t, args, env) {
  const { child, exited } = launch(t, process.execPath, args, {
    env: { ...process.env, ...env },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    child,
    line: async () => (await lines.next()).value,
    status: async () => (await exited).find((codeOrSignal) => codeOrSignal !== null),
  };
}

/** Runs a function, which is given the SDK, as a program of its own. */
export function runProgram(t, env, program) {
  return runNode(t, ["--input-type=module", "--eval", `await (${program})(await import("latchd"))`], env);
}

export async function until(isMet) {
  while (!(await isMet())) await setTimeout(10);
}

export async function claims(client, path) {
  const { holderCount, waiterCount } = await client.inspectLock(path);
  return holderCount + waiterCount;
}

export function block(milliseconds) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { test } from "node:test";

import { SessionExpiredError, connect } from "latchd";

import { block, runProgram, serve } from "./harness.js";

test("a blocked event loop and a full thread pool cost no session", async (t) => {
  const { env, client } = await serve(t);
  using folder = mkdtempDisposableSync(`${tmpdir()}/latchd-`);
  const FIFO = `${folder.path}/fifo`;
  execFileSync("mkfifo", [FIFO]);
  const variables = { ...env, FIFO, UV_THREADPOOL_SIZE: "1", LATCHD_SESSION_TIMEOUT: "4s" };
  const program = runProgram(t, variables, async ({ connect }) => {
    const fs = process.getBuiltinModule("fs");
    // Opening a pipe that has no writer occupies the pool's only thread.
    const opening = fs.promises.open(process.env.FIFO);
    await using client = await connect(process.env.LATCHD_SERVER.replace("127.0.0.1", "localhost"));
    await using held = await client.lock("/l");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, client.sessionTimeout * 1.5);
    await client.create("/written", "", { fence: held.fence });
    fs.openSync(process.env.FIFO, "w");
    await (await opening).close();
  });
  assert.equal(await program.status(), 0);
  assert.ok(await client.exists("/written"));
});

test("code that blocks the event loop sees a loss in its signal, and its block throws", async (t) => {
  const server = await serve(t);
  await using client = await connect(server.address, { sessionTimeout: 3000 });
  const heard = [];
  await assert.rejects(async () => {
    await using held = await client.lock("/l");
    const { signal } = held;
    signal.addEventListener("abort", () => heard.push(signal.reason));
    server.process.kill("SIGSTOP");
    block(client.sessionTimeout);
    heard.push(signal.aborted, held.state, held.validFor);
    server.process.kill("SIGCONT");
  }, SessionExpiredError);
  assert.ok(heard[0] instanceof SessionExpiredError);
  assert.deepEqual(heard.slice(1), [true, "lost", 0]);
});

test("after a pause, the signal aborts before the timers that came due", async (t) => {
  const { env, client } = await serve(t);
  const program = runProgram(t, { ...env, LATCHD_SESSION_TIMEOUT: "3s" }, async ({ connect }) => {
    const held = await (await connect()).lock("/l");
    held.signal.addEventListener("abort", () => console.log("lost"));
    setTimeout(() => console.log("work"), 500);
    console.log("held");
    process.kill(process.pid, "SIGSTOP");
  });
  assert.equal(await program.line(), "held");
  await client.lock("/l");
  program.child.kill("SIGCONT");
  assert.deepEqual([await program.line(), await program.line()], ["lost", "work"]);
});

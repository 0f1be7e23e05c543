import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { Worker } from "node:worker_threads";

import { claims, runProgram, serve, until } from "./harness.js";

const HOLDER = new URL("holder.js", import.meta.url);

test("a program that ends exits, and frees what it left held", async (t) => {
  const { env, client } = await serve(t);
  const program = runProgram(t, env, async ({ connect }) => {
    const client = await connect();
    const held = await client.lock("/l");
    held.signal.addEventListener("abort", () => {});
    await Promise.all([client.watch("/"), client.treeCache("/"), client.service("s").cache()]);
  });
  assert.equal(await program.status(), 0);
  await until(async () => (await claims(client, "/l")) === 0);
});

test("a program that ends exits though its server does not answer", async (t) => {
  const server = await serve(t);
  const program = runProgram(t, { ...server.env, PID: server.process.pid }, async ({ connect }) => {
    await (await connect()).lock("/l");
    process.kill(Number(process.env.PID), "SIGSTOP");
  });
  assert.equal(await program.status(), 0);
});

test("a program that waits for a lock, an update or a loss stays", async (t) => {
  const { env, client } = await serve(t);
  const first = await client.lock("/l");
  const program = runProgram(t, env, async ({ connect }) => {
    const client = await connect();
    const held = await client.lock("/l");
    const values = await client.counter("/c").watch();
    console.log(held.node);
    for await (const value of values) if (value === 1n) break;
    console.log("updated");
    console.log((await held.lost()).reason);
  });
  await until(async () => (await claims(client, "/l")) === 2);
  await first.release();
  const node = await program.line();
  await client.counter("/c").add(1);
  assert.equal(await program.line(), "updated");
  await client.delete(node);
  assert.equal(await program.line(), "LOST");
  assert.equal(await program.status(), 0);
});

test("Ctrl-C ends a program that waits, and leaves no claim", async (t) => {
  const { env, client } = await serve(t);
  await client.lock("/l");
  const program = runProgram(t, env, async ({ connect }) => {
    const client = await connect();
    await client.lock("/other");
    const waiting = client.lock("/l");
    await client.sync();
    setTimeout(() => console.log("waiting"), 50);
    await waiting;
  });
  assert.equal(await program.line(), "waiting");
  assert.equal(await claims(client, "/l"), 2);
  program.child.kill("SIGINT");
  assert.equal(await program.status(), "SIGINT");
  await until(async () => (await claims(client, "/l")) === 1);
  assert.equal(await claims(client, "/other"), 0);
});

test("Ctrl-C is left to a program that handles it", async (t) => {
  const { env, client } = await serve(t);
  await client.lock("/l");
  const program = runProgram(t, env, async ({ connect }) => {
    await using client = await connect();
    await using other = await client.lock("/other");
    const interrupt = new AbortController();
    process.once("SIGINT", () => interrupt.abort("interrupted"));
    setTimeout(() => console.log("waiting"), 50);
    await client.lock("/l", { signal: interrupt.signal }).catch((why) => console.log(why, other.state));
  });
  assert.equal(await program.line(), "waiting");
  program.child.kill("SIGINT");
  assert.equal(await program.line(), "interrupted held");
  assert.equal(await program.status(), 0);
});

test("Ctrl-C stops a holder that blocks the event loop", async (t) => {
  const { env } = await serve(t);
  const program = runProgram(t, env, async ({ connect }) => {
    const client = await connect();
    const first = await client.lock("/l");
    setTimeout(() => first.release(), 50);
    await client.lock("/l");
    console.log("held");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  });
  assert.equal(await program.line(), "held");
  program.child.kill("SIGINT");
  assert.equal(await program.status(), "SIGINT");
});

test("workers take turns, and one that is terminated frees its lock", async (t) => {
  const { env, client } = await serve(t);
  const first = new Worker(HOLDER, { env });
  const [earlier] = await once(first, "message");
  const second = new Worker(HOLDER, { env });
  const granted = once(second, "message");
  await until(async () => (await claims(client, "/l")) === 2);
  await first.terminate();
  const [later] = await granted;
  assert.ok(BigInt(later) > BigInt(earlier));
  second.postMessage("end");
  assert.deepEqual(await once(second, "exit"), [0]);
  await until(async () => (await claims(client, "/l")) === 0);
});

test("a forked child neither holds nor frees its parent's locks", async (t) => {
  const { env, client } = await serve(t);
  await using _other = await client.lock("/other");
  const held = await client.lock("/l");
  const child = fork(HOLDER, { env, execArgv: [], signal: t.signal });
  const granted = once(child, "message");
  await until(async () => (await claims(client, "/l")) === 2);
  await held.release();
  await granted;
  child.send("end");
  assert.deepEqual(await once(child, "exit"), [0, null]);
  assert.equal(await claims(client, "/other"), 1);
});

test("the garbage collector releases nothing", async (t) => {
  const { env, client } = await serve(t);
  const program = runProgram(t, { ...env, NODE_OPTIONS: "--expose-gc" }, async ({ connect }) => {
    await (async () => void (await (await connect()).lock("/l")))();
    for (let round = 0; round < 5; round++) {
      await new Promise((resolve) => setTimeout(resolve, 20));
      globalThis.gc();
    }
    console.log("collected");
    process.stdin.resume();
  });
  assert.equal(await program.line(), "collected");
  assert.equal(await claims(client, "/l"), 1);
});

test("the client's warnings are process warnings", async (t) => {
  const { env } = await serve(t);
  const variables = { ...env, LATCHD_SESSION_TIMEOUT: "1h", NODE_NO_WARNINGS: "1" };
  const program = runProgram(t, variables, async ({ connect }) => {
    process.on("warning", (warning) => console.log(String(warning)));
    await connect();
  });
  assert.match(await program.line(), /^LatchdWarning: latchd granted a shorter session timeout.*3600s/);
});

import assert from "node:assert/strict";
import { test } from "node:test";

import { ClosedError, connect } from "latchd";

import { block, serve, until } from "./harness.js";

const END = { done: true, value: undefined };

test("subscriptions", async (t) => {
  const { address, client } = await serve(t);

  await t.test("calls of next that overlap get updates in order, and an aborted one loses none", async () => {
    const counter = client.counter("/ordered");
    await using values = await counter.watch();
    await values.next();
    const controller = new AbortController();
    const aborted = values.next({ signal: controller.signal });
    const later = [values.next(), values.next()];
    const added = [counter.add(1), counter.add(1)];
    block(50);
    controller.abort();
    await assert.rejects(aborted, { name: "AbortError" });
    await Promise.all(added);
    assert.deepEqual(
      (await Promise.all(later)).map(({ value }) => value),
      [1n, 2n],
    );
  });

  await t.test("the event loop turns between the updates of a backlog", async () => {
    const counter = client.counter("/backlog");
    const values = await counter.watch();
    await Promise.all(Array.from({ length: 100 }, () => counter.add(1)));
    let hasTurned = false;
    for await (const value of values) {
      if (value === 1n) setImmediate(() => (hasTurned = true));
      if (value === 5n) break;
    }
    assert.ok(hasTurned);
  });

  await t.test("leaving the loop or closing ends it", async () => {
    const left = await client.watch("/");
    for await (const { reset } of left) if (reset) break;
    assert.deepEqual(await left.next(), END);
    const closed = await client.watch("/none");
    await closed.next();
    const waiting = closed.next();
    closed.close();
    assert.deepEqual(await waiting, END);
  });

  await t.test("its signal, or closing the client, makes the loop throw", async () => {
    const other = await connect(address);
    const controller = new AbortController();
    const aborted = Array.fromAsync(await other.watch("/", { signal: controller.signal }));
    const closed = assert.rejects(Array.fromAsync(await other.watch("/")), ClosedError);
    controller.abort(new RangeError());
    await assert.rejects(aborted, RangeError);
    await Promise.all([other.close(), closed]);
  });

  await t.test("a one-shot watch gives the state, then one event", async () => {
    const node = await client.watchOnce("/once");
    await client.create("/once", "1");
    const children = await client.watchChildrenOnce("/once");
    await client.create("/once/child");
    assert.deepEqual([node.node, String(children.node.data), children.children], [undefined, "1", []]);
    assert.deepEqual(
      [(await node.changed()).kind, (await children.changed()).kind],
      ["created", "childrenChanged"],
    );
    await assert.rejects(node.changed(), ClosedError);
  });

  await t.test("one who has arrived at a barrier misses no brief removal", async () => {
    const barrier = client.barrier("/gate");
    await barrier.set();
    using waiting = await barrier.arrive();
    await assert.rejects(waiting.passed({ signal: AbortSignal.timeout(50) }), { name: "TimeoutError" });
    await barrier.remove();
    await barrier.set();
    await Promise.all([waiting.passed(), waiting.passed()]);
    waiting.close();
    await assert.rejects(waiting.passed(), ClosedError);
  });

  await t.test("a tree cache follows the tree until it is closed", async () => {
    const cache = await client.treeCache("/cached");
    const updates = cache.updates();
    await client.create("/cached/a", "1", { parents: true });
    await cache.waitFor(() => cache.children("/cached").includes("a"));
    assert.deepEqual([...cache.read().keys()], ["/cached", "/cached/a"]);
    assert.equal((await updates.next()).value.events.at(-1).path, "/cached/a");
    const waits = Promise.all([updates.next(), cache.failed()]);
    const unmet = assert.rejects(
      cache.waitFor(() => false),
      ClosedError,
    );
    cache.close();
    assert.deepEqual(await waits, [END, undefined]);
    await unmet;
  });

  await t.test("rosters and a service's cache follow arrivals and departures", async () => {
    const service = client.service("followed");
    const first = await service.register("a.test:1");
    using cache = await service.cache();
    await using rosters = await service.watch();
    await service.registerPersistent("b.test:1");
    await first.release();
    const seen = await Promise.all([rosters.next(), rosters.next(), rosters.next()]);
    const ids = seen.map(({ value }) => [...value.all.keys()].join());
    assert.deepEqual(ids, ["a.test:1", "a.test:1,b.test:1", "b.test:1"]);
    await until(() => [...cache.instances().keys()].join() === "b.test:1");
  });
});

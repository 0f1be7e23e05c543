import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { test } from "node:test";

import { ClosedError, LostError, NotHolderError, connect } from "latchd";

import { block, claims, serve, until } from "./harness.js";

test("holds", async (t) => {
  const { address, client } = await serve(t);

  await t.test("a release aborts no signal, ends the waits on the hold, and can be repeated", async () => {
    await using held = await client.lock("/released");
    const { signal } = held;
    const waits = Promise.all([held.lost(), held.asked()]);
    await held.release();
    assert.deepEqual(await waits, [undefined, false]);
    assert.deepEqual([signal.aborted, held.state, await claims(client, "/released")], [false, "released", 0]);
  });

  await t.test("a loss reaches the signal, those who wait for it, and the block", async () => {
    const held = await client.lock("/lost");
    const waits = Promise.all([held.lost(), held.asked(), once(AbortSignal.any([held.signal]), "abort")]);
    await client.delete(held.node);
    const [why, isAsked] = await waits;
    assert.ok(why instanceof LostError && !isAsked);
    assert.equal(held.signal.reason, why);
    await assert.rejects(held[Symbol.asyncDispose](), why);
  });

  await t.test("a loss that nobody watched for fails the release", async () => {
    const held = await client.lock("/unwatched");
    await client.delete(held.node);
    await assert.rejects(held.release(), LostError);
    assert.ok(held.signal.aborted);
  });

  await t.test("a multi-lock that lost one claim gives back the others", async () => {
    const held = await client.multiLock(["/multi/a", "/multi/b"]);
    await client.delete((await client.inspectLock("/multi/a")).holders[0].node);
    await held.lost();
    await assert.rejects(held.release(), LostError);
    await until(async () => (await claims(client, "/multi/b")) === 0);
  });

  await t.test("closing a client aborts its holds before the server hears", async () => {
    const closing = await connect(address);
    const held = await closing.lock("/closed");
    const heard = [];
    held.signal.addEventListener("abort", () => heard.push(held.signal.reason));
    const closed = closing.close();
    assert.ok(heard[0] instanceof ClosedError);
    await closed;
    await assert.rejects(held.release(), ClosedError);
    await assert.rejects(closing.get("/"), ClosedError);
  });

  await t.test("an abort at any moment of an acquire leaves no claim", async () => {
    for (let round = 0; round < 40; round++) {
      const controller = new AbortController();
      const acquiring = client.lock("/aborted", { signal: controller.signal });
      block(round / 2);
      controller.abort();
      await assert.rejects(acquiring, { name: "AbortError" });
      await client.sync();
      assert.equal(await claims(client, "/aborted"), 0);
    }
  });

  await t.test("a signal that has aborted stops a call, and one that has not keeps no listener", async () => {
    await assert.rejects(
      client.create("/never", "", { signal: AbortSignal.abort(new RangeError()) }),
      RangeError,
    );
    const { signal } = new AbortController();
    assert.equal(await client.exists("/never", { signal }), undefined);
    await (await client.lock("/listener", { signal })).release({ signal });
    (await client.watch("/", { signal })).close();
    assert.deepEqual(getEventListeners(signal, "abort"), []);
  });

  await t.test("a release is sent though its signal has aborted", async () => {
    await using held = await client.lock("/late");
    await assert.rejects(held.release({ signal: AbortSignal.abort() }), { name: "AbortError" });
    await client.sync();
    assert.deepEqual([held.state, await claims(client, "/late")], ["released", 0]);
  });

  await t.test("an aborted release that waits behind an update is still sent", async () => {
    const group = client.group("/behind");
    const membership = await group.join("a");
    const controller = new AbortController();
    const updating = membership.update("busy");
    const leaving = membership.leave({ signal: controller.signal });
    controller.abort();
    await assert.rejects(leaving, { name: "AbortError" });
    await updating;
    await until(async () => (await group.members()).length === 0);
    assert.equal(membership.state, "released");
  });

  await t.test("a close is sent though its signal has aborted", async () => {
    const closing = await connect(address, { sessionTimeout: 600_000, connectTimeout: 60_000 });
    const held = await closing.lock("/late-close");
    await assert.rejects(closing.close({ signal: AbortSignal.abort() }), { name: "AbortError" });
    assert.equal(held.state, "lost");
    await until(async () => (await claims(client, "/late-close")) === 0);
  });

  await t.test("a signal that has aborted stops an acknowledgement and a downgrade", async () => {
    const signal = AbortSignal.abort();
    await client.queue("/unfinished").put("job");
    await using item = await client.queue("/unfinished").take();
    await using writing = await client.writeLock("/still-writing");
    await assert.rejects(item.acknowledge({ signal }), { name: "AbortError" });
    await assert.rejects(writing.downgrade({ signal }), { name: "AbortError" });
    assert.deepEqual([item.state, writing.state], ["held", "held"]);
  });

  await t.test("an aborted downgrade is a loss, which its block throws", async () => {
    const held = await client.writeLock("/downgraded");
    const lost = held.lost();
    const controller = new AbortController();
    const downgrading = held.downgrade({ signal: controller.signal });
    controller.abort();
    await assert.rejects(downgrading, { name: "AbortError" });
    assert.ok(held.signal.reason instanceof LostError);
    assert.equal(await lost, held.signal.reason);
    await assert.rejects(held[Symbol.asyncDispose](), LostError);
    await until(async () => (await claims(client, "/downgraded")) === 0);
  });

  await t.test("a downgrade that succeeds is no loss", async () => {
    await using writing = await client.writeLock("/reading");
    const lost = writing.lost();
    await using reading = await writing.downgrade();
    assert.deepEqual([await lost, writing.state, reading.state], [undefined, "released", "held"]);
  });

  await t.test("a transaction's steps keep the data and fence that they were given", async () => {
    await using held = await client.lock("/copied-lock");
    const fence = { ...held.fence };
    const buffer = Buffer.from("a");
    const transaction = client.transaction().checkHeld(fence).create("/copied", buffer);
    transaction.create("/copied/b").set("/copied/b", buffer.fill("b"));
    buffer.fill("c");
    fence.path = "/other";
    await transaction.commit();
    assert.equal(`${(await client.get("/copied")).data}${(await client.get("/copied/b")).data}`, "ab");
  });

  await t.test("an item that was given back cannot be acknowledged", async () => {
    const queue = client.queue("/queue");
    await queue.put("job");
    const item = await queue.take();
    await item.release();
    await assert.rejects(item.acknowledge(), NotHolderError);
    assert.equal((await queue.pop()).returns, 1);
  });

  await t.test("a registration that is released finishes its update first", async () => {
    const service = client.service("updated");
    const registration = await service.register("a.test:1");
    await Promise.all([registration.update({ address: "a.test:2", weight: 2 }), registration.release()]);
    assert.deepEqual(await service.instances(), []);
  });

  await t.test("each recipe that waits has tickets", async () => {
    const [queue, barrier] = [client.queue("/waits/queue"), client.doubleBarrier("/waits/barrier", 2)];
    const [item, entry] = [await queue.request(), await barrier.request()];
    assert.deepEqual([item.isWaiting, entry.isWaiting], [true, true]);
    await Promise.all([queue.put("job"), barrier.enter(), entry.granted()]);
    assert.equal(String((await item.granted()).data), "job");
    await assert.rejects(item.granted(), ClosedError);
    const candidacy = await client.latch("/waits/latch").stand("me");
    await using term = await candidacy.granted();
    candidacy.close();
    assert.equal(term.state, "held");
  });

  await t.test("a ticket that is aborted or closed while it waits leaves no claim", async () => {
    await using _held = await client.writeLock("/tickets");
    const [aborted, closed] = [
      await client.requestReadLock("/tickets"),
      await client.requestWriteLock("/tickets"),
    ];
    await assert.rejects(aborted.granted({ signal: AbortSignal.timeout(1) }), { name: "TimeoutError" });
    const waiting = closed.granted();
    closed.close();
    await assert.rejects(waiting, ClosedError);
    assert.equal(await claims(client, "/tickets"), 1);
  });

  await t.test("a hold and a service's cache tell of their next change", async () => {
    const held = await client.lock("/changed");
    const [state] = await Promise.all([held.changed("held"), client.delete(held.node)]);
    assert.equal(state, "lost");
    const service = client.service("changed");
    const cache = await service.cache();
    await Promise.all([cache.changed(), service.registerPersistent("a:1")]);
    assert.deepEqual([...cache.instances().keys()], ["a:1"]);
    const next = cache.changed();
    cache.close();
    await assert.rejects(next, ClosedError);
  });

  await t.test("a kept node is gone once it is released", async () => {
    const kept = await client.keepNode("/kept/node", "1");
    await kept.set("2");
    assert.equal(String((await client.get("/kept/node")).data), "2");
    await kept.release();
    assert.equal(await client.exists("/kept/node"), undefined);
  });

  await t.test("a term's error ends the turns, unless the term was lost", async () => {
    let terms = 0;
    const turns = client.leadInTurns("/turns", "a", async (leadership) => {
      if (++terms === 3) throw new RangeError();
      if (terms === 2) return;
      await client.delete(leadership.node);
      throw await leadership.lost();
    });
    await assert.rejects(turns, RangeError);
    assert.equal(await claims(client, "/turns"), 0);
  });
});

import assert from "node:assert/strict";
import { test } from "node:test";

import * as latchd from "latchd";

import { serve, until } from "./harness.js";

test("calls", async (t) => {
  const { address, client } = await serve(t);

  await t.test("an error has its class, reason, outcome and caller", async () => {
    async function caller() {
      await client.get("/missing");
    }
    const error = await caller().catch((error) => error);
    assert.ok(error instanceof latchd.NoNodeError && error instanceof latchd.LatchdError);
    assert.deepEqual([error.reason, error.outcome], ["NO_NODE", "REJECTED"]);
    assert.match(error.stack, /^NoNodeError: .*async caller/s);
  });

  await t.test("a malformed or unknown argument is named, and nothing is sent", async () => {
    const refusals = [
      [/"path" must be a string/, () => client.lock(1)],
      [/"timeout" is not an option/, () => client.lock("/bad", { timeout: 1 })],
      [/"wait" is not an option/, () => client.tryLock("/bad", { wait: 1 })],
      [/"wait" must be a number/, () => client.lock("/bad", { wait: NaN })],
      [/options must be an object/, () => client.lock("/bad", 1000)],
      [/options must be an object/, () => client.lock("/bad", new AbortController().signal)],
      [/"signal" must be/, () => client.lock("/bad", { signal: new AbortController() })],
      [/"size" must be/, () => client.semaphore("/bad", -1)],
      [/"data" must be/, () => client.create("/bad", { a: 1 })],
      [/"data" must be/, () => client.create("/bad", new Uint16Array(1))],
      [/"fenced" is not an option/, () => client.create("/bad", "", { fenced: 1 })],
      [/"fence" must be/, () => client.create("/bad", "", { fence: 1n })],
      [/only one of/, () => client.create("/bad", "", { ephemeral: true, ttl: 1 })],
      [/"acl" must be/, () => client.create("/bad", "", { acl: "all" })],
      [/"version" must be/, () => client.transaction().create("/bad").checkVersion("/", 0.5).commit()],
      [/"delta" must be/, () => client.counter("/bad").add(2n ** 63n)],
      [/"delta" must be/, () => client.counter("/bad").add(2 ** 60)],
      [/"matching" must be/, () => client.service("bad", { matching: new Map([["a", "b"]]) }).pick()],
      [/"logins" must be/, () => latchd.connect(address, { logins: ["a:b"] })],
    ];
    for (const [message, refused] of refusals) await assert.rejects(refused, { name: "TypeError", message });
    assert.equal(await client.exists("/bad"), undefined);
  });

  await t.test("calls apply in the order made", async () => {
    const counter = client.counter("/ordered");
    const values = await Promise.all(Array.from({ length: 500 }, () => counter.add(1)));
    assert.ok(values.every((value, index) => value === BigInt(index + 1)));
  });

  await t.test("bytes, null and 64-bit numbers come back as they went", async () => {
    const bytes = Uint8Array.of(9, 0, 255, 9).subarray(1, 3);
    for (const [data, expected] of [
      [bytes, Buffer.of(0, 255)],
      [new Uint8Array(), Buffer.of()],
      [null, null],
    ]) {
      const { path } = await client.create("/data-", data, { sequential: true });
      assert.deepEqual((await client.get(path, { local: true })).data, expected);
    }
    const lowest = -(2n ** 63n);
    await client.counter("/wide").set(lowest);
    assert.deepEqual(await client.counter("/wide").compareAndSet(lowest, 1), { before: lowest, after: 1n });
  });

  await t.test("the tree takes its options", async () => {
    const { results } = await client
      .transaction()
      .checkAbsent("/tree")
      .create("/tree/a", "", { parents: true, ephemeral: true })
      .create("/tree/b", "", { ttl: 600_000 })
      .checkExists("/tree")
      .setAcl("/tree/b", "world:anyone:rd")
      .commit();
    assert.equal(results[1].stat.ephemeralOwner, client.sessionId);
    assert.equal((await client.getAcl("/tree/b")).acl, "world:anyone:dr");
    await assert.rejects(client.setAcl("/tree/a", "open", { version: 1 }), latchd.BadVersionError);
    const { names, next } = await client.list("/tree", { limit: 1 });
    assert.deepEqual([names, (await client.list("/tree", { after: next })).names], [["a"], ["b"]]);
    await client.deleteInParts("/tree");
    assert.equal(await client.exists("/tree"), undefined);
  });

  await t.test("each kind of lock can be tried, listed and taken away", async () => {
    await using admin = await latchd.connect([address], {
      logins: [["super", "secret"]],
      withoutSession: true,
    });
    const tries = [
      () => client.tryWriteLock("/try/write"),
      () => client.trySemaphore("/try/permits", 2, { permits: 2 }),
      () => client.tryMutex("/try/mutex"),
      () => client.tryMultiLock(["/try/a", "/try/b"], { label: "both", delay: 1 }),
    ];
    for (const attempt of tries)
      assert.deepEqual([(await attempt()).state, await attempt()], ["held", undefined]);
    assert.equal(await client.tryReadLock("/try/write"), undefined);
    const kinds = (await admin.locks("/try")).map(({ kind }) => kind);
    assert.deepEqual(kinds, ["mutex", "mutex", "semaphore", "semaphore", "readWrite"]);
    assert.equal((await admin.forceRelease("/try/write")).length, 1);
    assert.equal(admin.sessionId, undefined);
  });

  await t.test("a leader hands over", async () => {
    const latch = client.latch("/latch");
    const first = await latch.campaign("a");
    const second = latch.campaign("b");
    await until(async () => (await latch.participants()).length === 2);
    await latch.handOver("b");
    assert.equal(await first.asked(), true);
    await first.release();
    await using _second = await second;
    assert.deepEqual(
      (await latch.participants()).map(({ label }) => label),
      ["b"],
    );
  });

  await t.test("a gray release reaches the subscribers that it names", async () => {
    const config = client.config("gray/value");
    await config.publish("1", { ifRevision: 0 });
    await using updates = await config.subscribe({ subscriberId: "s", labels: { zone: "a" } });
    const audience = { labels: { zone: "a" }, percent: 100 };
    await config.startGray("2", audience);
    await updates.next();
    assert.equal((await updates.next()).value.current.gray, true);
    assert.deepEqual((await config.gray()).audience, audience);
    const [[subscriber]] = (await config.subscribers()).values();
    assert.equal(subscriber.id, "s");
    assert.equal(await config.promoteGray(), 2);
    await assert.rejects(config.abortGray(), latchd.NoGrayReleaseError);
    assert.deepEqual(
      (await config.history()).map(({ value }) => String(value)),
      ["1", "2"],
    );
    assert.deepEqual(await client.configNames("gray"), ["gray/value"]);
    await config.delete({ ifRevision: 2 });
    await assert.rejects(config.get(), latchd.NoNodeError);
  });

  await t.test("instances are matched, drained and loaded", async () => {
    const service = client.service("api", { matching: { zone: "a" } });
    await service.registerPersistent({ id: "other", address: "b.test:1" });
    await using registration = await service.register({ address: "a.test:1", metadata: { zone: "a" } });
    await registration.reportLoad(3);
    await registration.drain();
    await assert.rejects(service.pick(), latchd.NoInstanceError);
    await service.undrain(registration.id);
    await using pick = await service.pick();
    await service.update({ ...pick.instance, weight: 2 });
    await service.deregister("other");
    const [{ load, weight, metadata }, ...others] = await client.service("api").instances();
    assert.deepEqual([load, weight, metadata, others], [4, 2, { zone: "a" }, []]);
    assert.deepEqual(await client.serviceNames(), ["api"]);
  });
});

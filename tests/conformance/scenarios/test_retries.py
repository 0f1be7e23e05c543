"""A request that is sent again takes effect once."""

import asyncio

from driver_process import Failure
from world import SHORT, until, until_claims


async def test_writes_whose_replies_are_lost_apply_once(world):
    observer, (client, proxy) = await world.client(), await world.proxied()
    counter, ids, queue, folder = (f"{world.path}/{name}" for name in ("counter", "ids", "queue", "folder"))
    await observer.create(path=folder, data="", parents=True)
    proxy.stall("replies")

    add = client.counter_add(path=counter, delta="5")
    block = client.reserve_ids(path=ids, count=10)
    put = client.put(path=queue, data="job")
    create = client.create(path=f"{folder}/n-", data="", sequential=True)
    change = client.transaction(steps=[{"op": "set", "path": folder, "data": "changed"}])
    await until(lambda: observer.counter_get(path=counter), "5")
    await until(lambda: observer.counter_get(path=ids), "10")
    await until(lambda: observer.pop(path=queue), "job")
    await until(lambda: observer.children(path=folder), ["n-0000000000"])
    await until(lambda: observer.get(path=folder), {"data": "changed", "version": 1})
    await proxy.drop()

    assert [await add, await block, await create] == ["5", "1", f"{folder}/n-0000000000"]
    await asyncio.gather(put, change)
    assert [await observer.counter_get(path=path) for path in (counter, ids)] == ["5", "10"]
    assert await observer.pop(path=queue) is None
    assert await observer.children(path=folder) == ["n-0000000000"]
    assert (await observer.get(path=folder))["version"] == 1


async def test_requests_that_are_lost_are_sent_again(world):
    client, proxy = await world.proxied()
    proxy.stall("requests")
    add, read = client.counter_add(path=world.path, delta="1"), client.exists(path="/")
    await asyncio.sleep(0.5)
    await proxy.drop()
    assert [await add, await read, await client.counter_get(path=world.path)] == ["1", True, "1"]


async def test_lost_replies_to_an_acquire_and_a_release_count_once(world):
    observer, (client, proxy) = await world.client(), await world.proxied()
    proxy.stall("replies")
    acquire = client.lock(path=world.path, owner="a")
    await until_claims(observer, world.path, 1)
    await proxy.drop()
    held = await acquire

    proxy.stall("replies")
    release = held.release()
    await until_claims(observer, world.path, 0)
    await proxy.drop()
    await release
    assert await observer.lock(path=world.path, **{"try": True})


async def test_a_waiter_keeps_its_place_through_a_reconnect(world):
    other, (waiter, proxy) = await world.client(), await world.proxied()
    held = await other.lock(path=world.path)
    first = waiter.lock(path=world.path)
    await until_claims(other, world.path, 1, 1)
    second = other.lock(path=world.path)
    await until_claims(other, world.path, 1, 2)
    await proxy.cut()
    assert await waiter.inspect(path=world.path) == {"holders": 1, "waiters": 2}
    await held.release()
    granted = await first
    assert second.is_pending
    await granted.release()
    await second


async def test_writes_under_many_cuts_count_once_each(world):
    client, proxy = await world.proxied()
    proxy.delay.update(requests=0.02, replies=0.05)
    adds = []
    for burst in range(10):
        adds += [client.counter_add(path=world.path, delta="1") for _ in range(10)]
        await asyncio.sleep(burst * 0.03)
        await proxy.cut()
    totals = []
    for result in await asyncio.gather(*adds, return_exceptions=True):
        if not (isinstance(result, Failure) and result.reason == "OVERTAKEN"):
            assert isinstance(result, str), result
            totals.append(int(result))
    assert sorted(totals) == list(range(1, int(await client.counter_get(path=world.path)) + 1))
    assert totals


async def test_a_write_is_never_sent_again_in_a_new_session_but_a_read_is(world):
    observer, (client, proxy) = await world.client(), await world.proxied(SHORT)
    proxy.stall("replies")
    add, read = client.counter_add(path=world.path, delta="1"), client.exists(path="/")
    await until(lambda: observer.counter_get(path=world.path), "1")
    assert (await add.fails("SESSION_EXPIRED")).outcome == "UNKNOWN"
    await proxy.drop()
    assert await read
    assert await client.counter_add(path=world.path, delta="1") == "2"


async def test_a_client_leaves_a_member_that_hangs_and_keeps_its_hold(world):
    client, proxy = await world.proxied(2 * SHORT)
    held = await client.lock(path=f"{world.path}/lock")
    proxy.stall(member=proxy.member)
    assert await client.counter_add(path=f"{world.path}/counter", delta="1") == "1"
    await until(held.state, "held")
    # What the old connection had kept back arrives now, and must count for nothing.
    proxy.resume()
    await held.release()
    assert await client.counter_get(path=f"{world.path}/counter") == "1"


async def test_a_downgrade_whose_reply_is_lost_leaves_one_reader(world):
    observer, (client, proxy) = await world.client(), await world.proxied()
    write = await client.write_lock(path=world.path)
    proxy.stall("replies")
    downgrade = write.downgrade()
    beside = await observer.read_lock(path=world.path)
    await proxy.drop()
    read = await downgrade
    assert read.token == write.token
    await beside.release()
    assert await observer.inspect(path=world.path) == {"holders": 1, "waiters": 0}
    await read.release()
    assert await observer.inspect(path=world.path) == {"holders": 0, "waiters": 0}


async def test_a_wait_runs_out_though_its_connection_is_cut_again_and_again(world):
    """If each reconnect began the wait anew, it would never end."""
    holder, (waiter, proxy) = await world.client(), await world.proxied()
    await holder.lock(path=world.path)
    wait = waiter.lock(path=world.path, wait_ms=3000)

    async def is_pending_after_a_cut():
        await proxy.cut()
        await waiter.exists(path="/")
        return wait.is_pending

    await until(is_pending_after_a_cut, False)
    await wait.fails("NOT_ACQUIRED")

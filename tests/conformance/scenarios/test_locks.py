"""Locks of every kind, while all goes well and when callers give up."""

import asyncio

import pytest
from driver_process import Failure
from world import until, until_claims


async def cancel(call):
    try:
        await call.cancel()
    except Failure as failure:
        if failure.reason == "UNSUPPORTED":
            pytest.skip("this API cancels only by a limit on the wait")
        raise


async def test_waiters_are_granted_in_order_with_rising_tokens(world):
    clients = [await world.client() for _ in range(3)]
    held = await clients[0].lock(path=world.path)
    waits = []
    for client in clients[1:]:
        waits.append(client.lock(path=world.path))
        await until_claims(client, world.path, 1, len(waits))
    while waits:
        assert all(wait.is_pending for wait in waits)
        assert await held.state() == "held"
        await held.release()
        last, held = held, await waits.pop(0)
        assert held.token > last.token


async def test_a_try_and_a_wait_that_runs_out_leave_no_claim(world):
    holder, other = await world.client(), await world.client()
    held = await holder.lock(path=world.path)
    assert await other.lock(path=world.path, **{"try": True}) is None
    await other.lock(path=world.path, wait_ms=200).fails("NOT_ACQUIRED")
    await until_claims(holder, world.path, 1)
    await held.release()
    assert await other.lock(path=world.path, **{"try": True})


async def test_ten_tasks_of_one_session_enter_one_at_a_time(world):
    client = await world.client()
    waits = {client.lock(path=world.path) for _ in range(10)}
    while waits:
        await until_claims(client, world.path, 1, len(waits) - 1)
        entered, _ = await asyncio.wait(map(asyncio.ensure_future, waits), return_when=asyncio.FIRST_COMPLETED)
        (held,) = (task.result() for task in entered)
        waits.remove(held.call)
        assert all(wait.is_pending for wait in waits)
        await held.release()


async def test_only_the_same_owner_re_enters_and_each_entry_needs_its_release(world):
    client = await world.client()
    outer = await client.lock(path=world.path, owner="a")
    inner = await client.lock(path=world.path, owner="a")
    assert inner.token == outer.token
    await client.lock(path=world.path, owner="b", wait_ms=100).fails("NOT_ACQUIRED")
    await outer.release()
    assert await client.lock(path=world.path, **{"try": True}) is None
    await inner.release()
    assert await client.lock(path=world.path, **{"try": True})


async def test_a_cancelled_wait_leaves_no_claim(world):
    holder, waiter = await world.client(), await world.client()
    await holder.lock(path=world.path)
    wait = waiter.lock(path=world.path)
    await until_claims(holder, world.path, 1, 1)
    await cancel(wait)
    await wait.fails("CANCELLED")
    await until_claims(holder, world.path, 1)


@pytest.mark.parametrize("ending", ["resume", "drop"])
async def test_an_acquire_that_is_cancelled_just_as_it_is_granted_leaves_no_claim(world, ending):
    observer, (waiter, proxy) = await world.client(), await world.proxied()
    proxy.stall("replies")
    wait = waiter.lock(path=world.path)
    await until_claims(observer, world.path, 1)
    await cancel(wait)
    await wait.fails("CANCELLED")
    if ending == "drop":
        await proxy.cut()
    proxy.resume()
    await until_claims(observer, world.path, 0)


async def test_an_acquire_that_runs_out_just_as_it_is_granted_is_held_or_gone(world):
    observer, (waiter, proxy) = await world.client(), await world.proxied()
    proxy.stall("replies")
    wait = waiter.lock(path=world.path, wait_ms=500)
    await until_claims(observer, world.path, 1)
    await asyncio.sleep(1)
    await proxy.drop()
    try:
        held = await wait
    except Failure as failure:
        assert failure.reason == "NOT_ACQUIRED"
    else:
        assert await observer.inspect(path=world.path) == {"holders": 1, "waiters": 0}
        await held.release()
    await until_claims(observer, world.path, 0)


async def test_a_holder_hears_that_it_is_asked_and_keeps_the_lock(world):
    holder, other = await world.client(), await world.client()
    held = await holder.lock(path=world.path)
    await other.ask_to_release(path=world.path)
    await held.event("asked")
    assert await held.state() == "held"
    await held.release()


async def test_readers_share_and_may_not_upgrade(world):
    first, second = await world.client(), await world.client()
    reads = [await first.read_lock(path=world.path, owner="a"), await second.read_lock(path=world.path)]
    await first.write_lock(path=world.path, owner="a").fails("UPGRADE_REFUSED")
    await first.lock(path=world.path).fails("WRONG_KIND")
    write = second.write_lock(path=world.path)
    for read in reads:
        assert write.is_pending
        await read.release()
    await write


@pytest.mark.parametrize("way", ["downgrade", "by hand"])
async def test_a_writer_that_goes_on_reading_keeps_the_next_writer_out(world, way):
    first, second = await world.client(), await world.client()
    write = await first.write_lock(path=world.path, owner="a")
    waiting = second.write_lock(path=world.path)
    await until_claims(second, world.path, 1, 1)
    if way == "downgrade":
        read = await write.downgrade()
    else:
        read = await first.read_lock(path=world.path, owner="a")
        await write.release()
    assert read.token == write.token
    assert await second.inspect(path=world.path) == {"holders": 1, "waiters": 1}
    assert waiting.is_pending
    await read.release()
    assert (await waiting).token > read.token


async def test_a_semaphore_keeps_its_limit_while_holders_reconnect(world):
    other, (holder, proxy) = await world.client(), await world.proxied()
    two = await holder.semaphore(path=world.path, size=3, permits=2)
    await holder.semaphore(path=world.path, size=3)
    await other.semaphore(path=world.path, size=4).fails("WRONG_SIZE")
    await proxy.cut()
    await holder.exists(path=world.path)
    await until(two.state, "held")
    await other.semaphore(path=world.path, size=3, wait_ms=100).fails("NOT_ACQUIRED")
    await two.release()
    await other.semaphore(path=world.path, size=3, permits=2)
    await other.semaphore(path=world.path, size=3, wait_ms=100).fails("NOT_ACQUIRED")


async def test_a_multi_lock_takes_all_or_none(world):
    first, second = await world.client(), await world.client()
    a, b = f"{world.path}/a", f"{world.path}/b"
    one = await first.lock(path=b)
    await second.multi_lock(paths=[a, b], wait_ms=100).fails("NOT_ACQUIRED")
    await until_claims(first, a, 0)
    await one.release()
    both = await second.multi_lock(paths=[a, b])
    assert [await first.lock(path=path, **{"try": True}) for path in (a, b)] == [None, None]
    await both.release()
    await first.multi_lock(paths=[b, a])


async def test_paths_that_are_used_once_leave_nothing_behind(world):
    client = await world.client()
    for held in await asyncio.gather(*(client.lock(path=f"{world.path}/{n}") for n in range(20))):
        await held.release()
    await until(lambda: client.exists(path=world.path), False)


async def test_a_ticket_keeps_its_place_until_it_is_granted_or_withdrawn(world):
    client = await world.client()
    held = await client.lock(path=world.path)
    withdrawn, first, second = [await client.request_lock(path=world.path) for _ in range(3)]
    assert await client.inspect(path=world.path) == {"holders": 1, "waiters": 3}
    assert await first.is_waiting()
    await withdrawn.withdraw()
    later = second.granted()
    await held.release()
    await until(first.is_waiting, False)
    granted = await first.granted()
    assert granted.token > held.token
    assert later.is_pending
    await granted.release()
    await (await later).release()
    await until_claims(client, world.path, 0)

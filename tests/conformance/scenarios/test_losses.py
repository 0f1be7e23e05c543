"""A loss cannot be missed, and is reported before the hold can pass on."""

import asyncio
import signal

import pytest
from world import SHORT, until, until_claims

both_kinds = pytest.mark.parametrize("kind", ["lock", "campaign"])


def acquire(client, kind, path):
    return client.lock(path=path) if kind == "lock" else client.campaign(path=path, name=str(client.id))


async def assert_fenced(client, stale, path):
    await client.create(path=path, data="before")
    await client.set(path=path, data="after", fence=stale.id).fails("FENCED")
    await client.transaction(steps=[{"op": "delete", "path": path}], fence=stale.id).fails("FENCED")
    assert (await client.get(path=path))["data"] == "before"


@pytest.mark.parametrize(("kind", "timeout", "delay"), [("lock", SHORT, 0), ("campaign", SHORT, 0), ("lock", 15, 3)])
async def test_a_holder_that_is_cut_off_hears_before_another_is_granted(world, kind, timeout, delay):
    """A client that counts its deadline from a heartbeat's answer is late if that was delayed by more than a tenth
    of the timeout. At a quarter, it would leave the member instead."""
    successor = await world.client()
    # The state must be right every time. The signal needs a thread to run, which a busy machine can put off.
    for attempt in range(3):
        path = f"{world.path}-{attempt}"
        holder, proxy = await world.proxied(timeout)
        held = await acquire(holder, kind, path)
        waiting = acquire(successor, kind, path)
        proxy.delay["replies"] = delay
        await asyncio.sleep(delay * 2)
        proxy.stall("requests")
        lost_at = asyncio.ensure_future(held.event("lost"))
        granted = await waiting
        assert await held.state() == "lost"
        if await lost_at <= granted.at:
            break
    assert await lost_at <= granted.at, "the loss was signalled after the next grant"
    assert granted.token > held.token
    await held.release().fails("SESSION_EXPIRED")
    assert await granted.state() == "held"
    proxy.delay["replies"] = 0
    await proxy.drop()
    await assert_fenced(holder, held, f"{world.path}-data")


async def test_a_process_that_was_paused_knows_first_thing_on_waking(world):
    other, paused = await world.client(), await world.warm_driver()
    held_path, wanted_path = f"{world.path}/held", f"{world.path}/wanted"
    blocking = await other.lock(path=wanted_path)
    client = await world.client(timeout=SHORT, driver=paused)
    held, wait = await client.lock(path=held_path), client.lock(path=wanted_path)
    await until_claims(other, wanted_path, 1, 1)

    paused.process.send_signal(signal.SIGSTOP)
    # This grant lies unread in the paused process's socket until it is stale.
    await blocking.release()
    await other.lock(path=held_path)
    state = held.state()
    paused.process.send_signal(signal.SIGCONT)

    assert await state == "lost"
    await wait.fails("SESSION_EXPIRED")
    await held.event("lost")
    await held.release().fails("SESSION_EXPIRED")
    await assert_fenced(client, held, f"{world.path}/data")


async def test_a_waiter_whose_session_expires_is_never_granted(world):
    holder, (waiter, proxy) = await world.client(), await world.proxied(SHORT)
    held = await holder.lock(path=world.path)
    wait = waiter.lock(path=world.path)
    await until_claims(holder, world.path, 1, 1)
    proxy.stall()
    await until_claims(holder, world.path, 1)
    await held.release()
    proxy.resume()
    await wait.fails("SESSION_EXPIRED")
    assert await holder.inspect(path=world.path) == {"holders": 0, "waiters": 0}


async def test_a_release_after_a_loss_frees_nothing_of_the_next_session(world):
    client, proxy = await world.proxied(SHORT)
    old = await client.lock(path=world.path)
    proxy.stall()
    await old.event("lost")
    await proxy.drop()
    new = await client.lock(path=world.path)
    await old.release().fails("SESSION_EXPIRED")
    assert await client.inspect(path=world.path) == {"holders": 1, "waiters": 0}
    await new.release()


@both_kinds
async def test_a_holder_whose_node_is_deleted_is_told_and_fenced(world, kind):
    holder, other = await world.client(), await world.client()
    held = await acquire(holder, kind, world.path)
    await other.delete(path=held.result["node"])
    await held.event("lost")
    assert await held.state() == "lost"
    await held.release().fails("LOST")
    await assert_fenced(holder, held, f"{world.path}-data")


@both_kinds
async def test_a_holder_whose_node_went_while_it_was_away_does_not_hold_again(world, kind):
    other, (holder, proxy) = await world.client(), await world.proxied()
    held = await acquire(holder, kind, world.path)
    proxy.stall()
    await other.delete(path=held.result["node"])
    successor = await acquire(other, kind, world.path)
    await proxy.drop()
    await held.event("lost")
    await held.release().fails("LOST", "NOT_HOLDER")
    await until_claims(other, world.path, 1)
    await successor.release()


@both_kinds
async def test_a_holder_that_reconnects_is_suspended_and_then_holds_its_one_node(world, kind):
    other, (holder, proxy) = await world.client(), await world.proxied()
    held = await acquire(holder, kind, world.path)
    proxy.stall()
    await proxy.cut()
    await until(held.state, "suspended")
    await proxy.drop()
    await until(held.state, "held")
    assert [f"{world.path}/{name}" for name in await other.children(path=world.path)] == [held.result["node"]]
    assert not held.has_had("lost")
    await other.delete(path=held.result["node"])
    await held.event("lost")


async def test_closing_a_client_tells_its_holders_and_frees_its_locks(world):
    client, other = await world.client(), await world.client()
    held, wait = await client.lock(path=world.path), client.lock(path=world.path)
    await until_claims(other, world.path, 1, 1)
    await client.close()
    assert await held.state() == "lost"
    await held.event("lost")
    await wait.fails("CLOSED")
    await client.get(path="/").fails("CLOSED")
    assert await other.lock(path=world.path, **{"try": True})

"""Cancellation, in both directions."""

import asyncio
import gc
import os
import signal
import weakref
from contextlib import suppress

import pytest
from conftest import Server, until

import latchd


def run(test):
    async def connected():
        async with latchd.aio.connect() as own:
            await test(own)

    asyncio.run(connected())


def test_a_loss_cancels_the_block_and_the_task_goes_on(client, path):
    async def test(own):
        with pytest.raises(latchd.LostError) as raised:
            async with own.lock(path) as held:
                client.delete(held.node)
                await asyncio.Event().wait()
        assert raised.value.reason == "LOST"
        assert isinstance(raised.value.__context__, asyncio.CancelledError)
        assert asyncio.current_task().cancelling() == 0
        await own.sync()

    run(test)


def test_nested_blocks_that_are_lost_together_raise_the_loss(server, path):
    async def test(own):
        with pytest.raises(latchd.LostError):
            async with own.lock(f"{path}/a"), own.lock(f"{path}/b"):
                closing = asyncio.create_task(own.close())
                await asyncio.Event().wait()
        assert asyncio.current_task().cancelling() == 0
        await closing

    run(test)


def test_a_cancellation_from_outside_is_not_taken_for_the_loss(client, path):
    async def hold(own):
        async with own.lock(path) as held:
            client.delete(held.node)
            try:
                await asyncio.Event().wait()
            finally:
                asyncio.current_task().cancel()

    async def test(own):
        task = asyncio.create_task(hold(own))
        await asyncio.wait([task])
        assert task.cancelled()

    run(test)


def test_a_release_inside_the_block_ends_its_watch(server, path):
    async def test(own):
        async with own.lock(path) as held:
            await held.release()
            await own.close()
            await asyncio.sleep(0.01)
        assert held.state is latchd.HoldState.RELEASED

    run(test)


def test_a_task_cancelled_after_its_grant_arrived_leaves_no_claim(client, path, claims):
    async def test(own):
        first = client.lock(path)
        task = asyncio.create_task(own.lock(path), eager_start=True)
        until(lambda: claims() == (1, 1))
        first.release()
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
        until(lambda: claims() == (0, 0))

    run(test)


def test_a_cancelled_downgrade_counts_as_a_loss(server, path):
    async def test(own):
        with pytest.raises(latchd.LostError, match="downgrade"):
            async with own.write_lock(path) as held:
                downgrade = asyncio.create_task(held.downgrade(), eager_start=True)
                downgrade.cancel()
                await asyncio.wait([downgrade])

    run(test)


def test_a_downgrade_that_times_out_stops_its_block(tmp_path, path):
    async def test(server):
        async with latchd.aio.connect(server.address, connect_timeout=60, session_timeout=300) as own:
            with pytest.raises(latchd.LostError, match="downgrade"):
                async with own.write_lock(path) as held:
                    lost = asyncio.create_task(held.lost(), eager_start=True)
                    server.process.send_signal(signal.SIGSTOP)
                    try:
                        with suppress(TimeoutError):
                            async with asyncio.timeout(0.01):
                                await held.downgrade()
                    finally:
                        server.process.send_signal(signal.SIGCONT)
                    await asyncio.sleep(0)
                    steps.append("unlocked")
            assert asyncio.current_task().cancelling() == 0
            assert isinstance(await lost, latchd.LostError)

    steps = []
    with Server(tmp_path) as server:
        asyncio.run(test(server))
    assert steps == []


def test_a_downgrade_that_succeeds_is_no_loss(server, path):
    async def test(own):
        async with own.write_lock(path) as held:
            lost = asyncio.create_task(held.lost(), eager_start=True)
            async with held.downgrade():
                assert await lost is None

    run(test)


def test_a_hold_has_one_block_at_most(server, path):
    async def test(own):
        async with own.lock(path) as held:
            with pytest.raises(RuntimeError, match="in a block already"):
                async with held:
                    pass
            held.check()

    run(test)


async def abandon(call):
    task = asyncio.create_task(call, eager_start=True)
    task.cancel()
    await asyncio.wait([task])


def test_a_kept_node_comes_back_with_the_last_data_that_applied(client, path):
    async def test(own):
        async with own.keep_node(path, "old") as kept:
            await abandon(kept.set("new"))
            await abandon(kept.set(bytes((1 << 20) + 1)))
            await own.delete(path)
            until(lambda: client.exists(path))
            assert client.get(path).data == b"new"

    run(test)


def test_a_new_session_restores_a_cancelled_update_and_a_drain_beside_one(tmp_path):
    async def test(server):
        async with latchd.aio.connect(server.address, connect_timeout=60, session_timeout=5) as own:
            service = own.service("restored")
            updated, drained = await service.register("a:1"), await service.register("b:1")
            await abandon(updated.update("a:2"))
            await asyncio.gather(drained.update("b:2"), drained.drain())
            first = own.session_id
            server.process.send_signal(signal.SIGSTOP)
            until(lambda: own.session_id != first)
            until(lambda: updated.state is drained.state is latchd.HoldState.SUSPENDED)
            server.process.send_signal(signal.SIGCONT)
            until(lambda: updated.state is drained.state is latchd.HoldState.HELD)
            return [(instance.address, instance.draining) for instance in await service.instances()]

    with Server(tmp_path) as server:
        assert asyncio.run(test(server)) == [("a:2", False), ("b:2", True)]


def test_a_subscription_is_an_async_iterator(client, path):
    async def test(own):
        seen = []
        async for value in own.counter(path).watch():
            seen.append(value)
            await (own.counter(path).add() if value < 2 else own.close())
        assert seen == [0, 1, 2]

    run(test)


def test_a_cache_can_be_waited_for(server, path):
    async def test(own):
        async with own.tree_cache(path) as cache:
            await asyncio.gather(cache.wait_for(lambda cache: cache.get(path)), own.create(path, "new"))
            assert cache.get(path).data == b"new"

    run(test)


def test_the_other_apis_syntax_is_refused(client):
    async def test(own):
        with pytest.raises(TypeError, match="async with"), own:
            pass
        with pytest.raises(TypeError, match="latchd.aio.connect"):
            async with client:
                pass

    run(test)


def test_loops_and_clients_leave_nothing_behind(client, path):
    loops = weakref.WeakSet()

    async def test(own):
        loops.add(asyncio.get_running_loop())
        async with own.lock(path):
            pass

    gc.collect()
    descriptors = len(os.listdir("/dev/fd"))
    for _ in range(10):
        run(test)
    gc.collect()
    assert not loops
    until(lambda: len(os.listdir("/dev/fd")) <= descriptors)

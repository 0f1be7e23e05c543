"""A node starts from a backup, under the clients of all languages at once."""

import asyncio

from backups import plant_sequences, restore
from world import SETTINGS, SHORT, lone_node, next_events, revive, run_latchd, until, until_claims


def restore_waits(seconds):
    """A restore waits for the longest session or lease that the old node or the new one allows."""
    return f"minSessionTimeout=1000\nmaxSessionTimeout={seconds * 1000}\nlatchd.maxLease=100ms"


async def test_after_a_restore_holds_are_lost_tokens_are_higher_and_watches_start_afresh(worlds):
    async with lone_node(restore_waits(SHORT)) as node:
        backup = node.root / "backup"
        await run_latchd(node, "create", "/data", "old")
        await run_latchd(node, "backup", str(backup))
        await run_latchd(node, "set", "/data", "new")
        await run_latchd(node, "create", "/data/later", "new")

        async def settle(world):
            client = await world.client(servers=node.hosts, timeout=SHORT)
            watch, cache = await client.watch(path="/data"), await client.tree_cache(path="/data")
            await watch.next()
            assert await cache.cached(path="/data/later") == "new"
            held = await client.lock(path=world.path)
            return world, client, held, watch, cache

        async def check(world, client, held, watch, cache):
            assert await held.state() == "lost"
            await held.event("lost")
            successor = await client.lock(path=world.path)
            assert successor.token > held.token
            await client.set(path="/data", data="stale", fence=held.id).fails("FENCED")
            await held.release().fails("SESSION_EXPIRED")
            await successor.release()
            assert await watch.next() == {
                "reset": True,
                "events": [{"kind": "CREATED", "path": "/data", "data": "old"}],
            }
            await until(lambda: cache.cached(path="/data"), "old")
            await until(lambda: cache.cached(path="/data/later"), None)

        settled = await asyncio.gather(*map(settle, worlds))
        await restore(node, backup, SETTINGS)
        await asyncio.gather(*(check(*each) for each in settled))
        await run_latchd(node, "set", "/data", "newer")
        for _, client, _, watch, _ in settled:
            assert await next_events(watch, 1) == [("CHANGED", "/data", "newer")]
            await client.close()


async def test_a_wait_queue_keeps_its_order_when_sequence_numbers_pass_31_and_32_bits(worlds):
    async with lone_node(SETTINGS) as node:
        backup = node.root / "backup"
        locks = [(world, f"{world.path}-{bits}", 2**bits - 2) for world in worlds for bits in (31, 32)]
        next_by_pzxid = {}
        for _, path, first in locks:
            await run_latchd(node, "create", "--parents", f"{path}/child")
            await run_latchd(node, "delete", f"{path}/child")
            next_by_pzxid[int((await run_latchd(node, "stat", path))["pzxid"])] = first
        node.kill(0)
        node.extra = restore_waits(1)
        await revive(node)
        await run_latchd(node, "backup", str(backup))
        plant_sequences(backup, next_by_pzxid)
        await restore(node, backup, SETTINGS)

        async def take_turns(world, path, first):
            client = await world.client(servers=node.hosts)
            line = []
            for waiters in range(4):
                line.append(client.lock(path=path))
                await until_claims(client, path, 1, waiters)
            token = 0
            for turn, wait in enumerate(line):
                held = await wait
                assert held.result["node"].endswith(f"-{first + turn}")
                assert held.token > token
                assert all(later.is_pending for later in line[turn + 1 :])
                token = held.token
                await held.release()
            assert await client.create(path=f"{path}/", data="", sequential=True) == f"{path}/{first + len(line)}"
            await client.close()

        await asyncio.gather(*(take_turns(*lock) for lock in locks))

"""Members die, under the clients of all languages at once."""

import asyncio
from itertools import pairwise

from driver_process import Failure
from world import next_events, revive, until, until_claims


async def test_one_lock_has_one_holder_among_all_languages_while_each_member_is_killed(worlds):
    cluster, lock, total = worlds[0].cluster, worlds[0].path, f"{worlds[0].path}-total"
    observer = await worlds[0].client()
    await observer.create(path=total, data="0")
    inside: set[str] = set()
    tokens = []
    turns = dict.fromkeys(worlds, 0)
    stop = asyncio.Event()

    async def take_turns(world):
        client, proxy = await world.proxied()
        # So that calls are under way when a member dies.
        proxy.delay["replies"] = 0.01
        while not stop.is_set():
            held = await again_if_overtaken(lambda: client.lock(path=lock))
            assert not inside, f"{world.name} entered beside {inside}"
            inside.add(world.name)
            tokens.append(held.token)
            more = str(int((await client.get(path=total))["data"]) + 1)
            await again_if_overtaken(lambda more=more, held=held: client.set(path=total, data=more, fence=held.id))
            inside.clear()
            await held.release()
            turns[world] += 1

    async def everyone_has_three_turns():
        before = dict(turns)

        async def idle():
            return [world.name for world in worlds if turns[world] < before[world] + 3]

        await until(idle, [])

    async with asyncio.TaskGroup() as group:
        for world in worlds:
            group.create_task(take_turns(world))
        await everyone_has_three_turns()
        for member in range(cluster.size):
            cluster.kill(member)
            await everyone_has_three_turns()
            await revive(cluster)
        stop.set()

    assert all(earlier < later for earlier, later in pairwise(tokens))
    assert await observer.get(path=total) == {"data": str(len(tokens)), "version": len(tokens)}


async def again_if_overtaken(send):
    while True:
        try:
            return await send()
        except Failure as failure:
            if failure.reason != "OVERTAKEN":
                raise


async def test_holds_places_and_watches_outlive_each_member(worlds):
    """Each client is given one member, and must learn of the others."""
    cluster, node = worlds[0].cluster, f"{worlds[0].path}-watched"
    writer = await worlds[0].client()
    await writer.create(path=node, data="")

    async def settle(world, member):
        client, path = await world.client(servers=cluster.hosts.split(",")[member]), f"{world.path}/{member}"
        held, watch = await client.lock(path=path), await client.watch(path=node)
        instance = await client.register(service=world.name, name=str(member), address="a.test:1")
        wait = client.lock(path=path)
        await until_claims(client, path, 1, 1)
        await watch.next()
        return held, wait, instance, watch

    settled = await asyncio.gather(*(settle(world, member) for world in worlds for member in range(cluster.size)))
    for member in range(cluster.size):
        cluster.kill(member)
        await writer.set(path=node, data=str(member))
        for held, _, instance, watch in settled:
            assert await next_events(watch, 1) == [("CHANGED", node, str(member))]
            await until(held.state, "held")
            await until(instance.state, "held")
        await revive(cluster)
    for held, wait, instance, _ in settled:
        assert wait.is_pending
        await held.release()
        assert (await wait).token > held.token
        await instance.release()


async def test_a_member_without_a_majority_is_left_and_the_hold_goes_on_when_that_is_back(worlds):
    cluster = worlds[0].cluster
    clients = [await world.client(servers=cluster.hosts.split(",")[0]) for world in worlds]
    holds = [await client.lock(path=world.path) for client, world in zip(clients, worlds)]
    cluster.kill(1)
    cluster.kill(2)
    for held in holds:
        await until(held.state, "suspended")
    # The majority comes back without the member that the clients were on.
    cluster.kill(0)
    cluster.start(1)
    cluster.start(2)
    for held in holds:
        await until(held.state, "held")
        await held.release()

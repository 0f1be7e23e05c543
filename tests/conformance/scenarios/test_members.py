"""Members die, freeze and move, under the clients of all languages at once."""

import asyncio
import signal
from itertools import pairwise

from driver_process import Failure
from ensemble import free_ports
from proxy import Proxy
from world import next_events, revive, run_latchd, until, until_claims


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


async def test_a_frozen_leader_that_wakes_ends_no_hold_that_was_kept_alive_elsewhere(worlds):
    # It has room for a client to give up on a member and for an election, on a busy machine.
    timeout = 18
    cluster = worlds[0].cluster
    hosts = (await asyncio.to_thread(cluster.leader_first)).split(",")
    leader = cluster.hosts.split(",").index(hosts[0])

    async def settle(world, index):
        client, path = await world.client(servers=hosts[index], timeout=timeout), f"{world.path}/{index}"
        held, wait = await client.lock(path=path), client.lock(path=path)
        await until_claims(client, path, 1, 1)
        return path, held, wait

    # In each language, one client starts on the leader and one on a follower.
    settled = await asyncio.gather(*(settle(world, index) for world in worlds for index in (0, 1)))
    cluster.freeze(leader)
    try:
        await asyncio.sleep(timeout + 1)
    finally:
        cluster.processes[leader].send_signal(signal.SIGCONT)

    # Its session is opened through the member that woke, and so after whatever that did on waking.
    observer = await worlds[0].client(servers=hosts[0], only_given_servers=True)
    for path, held, wait in settled:
        assert await observer.inspect(path=path) == {"holders": 1, "waiters": 1}
        assert not held.has_had("lost")
        assert wait.is_pending
        await held.release()
        assert (await wait).token > held.token


async def test_clients_learn_the_new_addresses_when_every_member_has_moved(worlds):
    cluster, node = worlds[0].cluster, f"{worlds[0].path}-watched"
    await run_latchd(cluster, "create", node)

    async def listed():
        return ",".join(
            member["client_address"] for member in (await run_latchd(cluster, "cluster", "status"))["members"]
        )

    async def settle(world, proxy):
        client = await world.client(servers=proxy.servers)
        held, watch = await client.lock(path=world.path), await client.watch(path=node)
        await watch.next()
        return world, client, held, watch

    # The clients need one way to the moved members. Like a name in DNS, the proxy follows `cluster.ports`.
    async with Proxy(cluster.ports) as proxy:
        settled = await asyncio.gather(*(settle(world, proxy) for world in worlds))
        ports = free_ports(3 * cluster.size)
        for member in range(cluster.size):
            cluster.kill(member)
        cluster.ports[:], cluster.peer_ports, cluster.election_ports = ports[0::3], ports[1::3], ports[2::3]
        await revive(cluster)
        await until(listed, cluster.hosts)
        # Once a write has applied, the client's member has the new addresses too.
        for world, client, held, _ in settled:
            await client.create(path=f"{world.path}-moved", data="")
            await until(held.state, "held")

    # No address that the clients were given, or knew before, answers now.
    await run_latchd(cluster, "set", node, "moved")
    for _, _, held, watch in settled:
        assert await next_events(watch, 1) == [("CHANGED", node, "moved")]
        await held.release()

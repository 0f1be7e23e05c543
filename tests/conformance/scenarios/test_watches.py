"""Subscriptions neither skip nor repeat."""

import asyncio

from world import LOGIN, SHORT, next_events, until


async def test_a_watch_gives_the_present_state_and_then_each_change(world):
    client, child = await world.client(), f"{world.path}/child"
    await client.create(path=world.path, data="0")
    watch = await client.watch(path=world.path, recursive=True)
    assert await watch.next() == {"reset": True, "events": [{"kind": "CREATED", "path": world.path, "data": "0"}]}
    await client.create(path=child, data="1")
    await client.set(path=child, data="2")
    await client.delete(path=child)
    assert await next_events(watch, 3) == [("CREATED", child, "1"), ("CHANGED", child, "2"), ("DELETED", child, "")]


async def test_changes_during_reconnects_reach_a_lagging_watcher_once_and_in_order(world):
    writer, (watcher, proxy) = await world.client(), await world.proxied()
    await writer.create(path=world.path, data="")
    watch = await watcher.watch(path=world.path)
    await watch.next()
    values = [str(number) for number in range(24)]
    for number, value in enumerate(values):
        if number % 8 == 3:
            proxy.stall("replies")
        await writer.set(path=world.path, data=value)
        if number % 8 == 6:
            await proxy.drop()
            await watcher.exists(path="/")
    assert await next_events(watch, len(values)) == [("CHANGED", world.path, value) for value in values]


async def test_subscriptions_and_caches_go_on_in_a_new_session(world):
    writer, (watcher, proxy) = await world.client(), await world.proxied(SHORT)
    node, mark = f"{world.path}/node", f"{world.path}-session"
    await writer.create(path=node, data="0", parents=True)
    await writer.publish(name=world.name, data="0")
    await watcher.create(path=mark, data="", ephemeral=True)
    watch, config = await watcher.watch(path=node), await watcher.subscribe(name=world.name)
    cache = await watcher.tree_cache(path=world.path)
    await watch.next()
    assert (await config.next())["data"] == "0"

    proxy.stall()
    for value in "12":
        await writer.set(path=node, data=value)
        await writer.publish(name=world.name, data=value)
    await until(lambda: writer.exists(path=mark), False)
    assert await cache.cached(path=node) == "0"
    await proxy.drop()

    assert await next_events(watch, 2) == [("CHANGED", node, "1"), ("CHANGED", node, "2")]
    assert [(await config.next())["data"] for _ in range(2)] == ["1", "2"]
    await until(lambda: cache.cached(path=node), "2")
    await writer.delete(path=node)
    await until(lambda: cache.cached(path=node), None)


async def test_a_state_that_needs_several_messages_arrives_whole(world):
    # On the shared cluster, these values would push out the changes that other scenarios' watches resume from.
    client, value = await world.client(servers=world.shared.secure.hosts, logins=[LOGIN]), "x" * 900_000
    paths = [f"{world.path}/{number}" for number in range(5)]
    for path in paths:
        await client.create(path=path, data=value, parents=True)
    first = await (await client.watch(path=world.path, recursive=True)).next()
    assert first["reset"]
    assert sorted(event["path"] for event in first["events"] if event["data"] == value) == paths
    await client.delete(path=world.path, recursive=True)


async def test_many_clients_that_reconnect_at_once_keep_their_sessions_and_watches(world):
    writer, proxy = await world.client(), await world.proxy()
    clients = await asyncio.gather(*(world.client(proxy) for _ in range(12)))
    holds = await asyncio.gather(*(client.read_lock(path=f"{world.path}-lock") for client in clients))
    watches = await asyncio.gather(*(client.watch(path=world.path) for client in clients))
    await asyncio.gather(*(watch.next() for watch in watches))
    proxy.stall()
    await writer.create(path=world.path, data="new")
    await proxy.drop()
    for watch, held in zip(watches, holds):
        assert await next_events(watch, 1) == [("CREATED", world.path, "new")]
        await held.release()

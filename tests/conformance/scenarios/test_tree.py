"""Znodes, transactions, fences and ACLs."""

from world import LOGIN, next_events, until


async def test_nodes_are_created_read_changed_and_deleted(world):
    client, node = await world.client(), f"{world.path}/a"
    assert (await client.create(path=node, data="").fails("NO_NODE")).outcome == "REJECTED"
    assert await client.create(path=node, data="één", parents=True) == node
    await client.create(path=node, data="").fails("NODE_EXISTS")
    assert await client.get(path=node) == {"data": "één", "version": 0}
    assert await client.set(path=node, data="two", version=0) == 1
    await client.set(path=node, data="stale", version=0).fails("BAD_VERSION")
    await client.delete(path=node, version=0).fails("BAD_VERSION")
    assert await client.children(path=world.path) == ["a"]
    await client.delete(path=world.path).fails("NOT_EMPTY")
    await client.delete(path=world.path, recursive=True)
    assert not await client.exists(path=node)
    await client.get(path="relative").fails("BAD_PATH")


async def test_an_ephemeral_node_goes_when_its_client_closes(world):
    client, other = await world.client(), await world.client()
    await client.create(path=world.path, data="", ephemeral=True)
    assert await other.exists(path=world.path)
    await client.close()
    assert not await other.exists(path=world.path)


async def test_a_transaction_applies_whole_or_not_at_all(world):
    client, old, new = await world.client(), f"{world.path}/old", f"{world.path}/new"
    await client.create(path=world.path, data="")
    await client.create(path=old, data="")
    steps = [{"op": "create", "path": new, "data": "moved"}, {"op": "delete", "path": old}]
    check = {"op": "check_version", "path": world.path}
    await client.transaction(steps=[*steps, check | {"version": 7}]).fails("BAD_VERSION")
    assert await client.children(path=world.path) == ["old"]
    await client.transaction(steps=[*steps, check | {"version": 0}])
    assert await client.children(path=world.path) == ["new"]


async def test_a_fenced_write_applies_only_while_its_lock_is_held(world):
    client = await world.client()
    await client.create(path=world.path, data="")
    held = await client.lock(path=f"{world.path}-lock")
    await client.set(path=world.path, data="1", fence=held.id)
    await client.transaction(steps=[{"op": "set", "path": world.path, "data": "2"}], fence=held.id)
    await held.release()
    await client.set(path=world.path, data="3", fence=held.id).fails("FENCED")
    assert await client.get(path=world.path) == {"data": "2", "version": 2}


async def test_a_value_that_is_too_large_is_refused_and_the_session_goes_on(world):
    client = await world.client()
    held = await client.lock(path=f"{world.path}-lock")
    # Past the limit on a value, and past the limit on a message, which would end every stream that carried it.
    for size in (1 << 20, 4 << 20):
        failure = await client.create(path=world.path, data="x" * (size + 1)).fails("TOO_LARGE")
        assert failure.outcome == "REJECTED"
        assert any(limit in failure.message for limit in ("MiB", str(size)))
    await held.release()


async def test_an_acl_admits_each_of_a_clients_logins_and_nobody_else(world):
    owner, stranger = await world.client(logins=[("grace", "1")]), await world.client()
    both = await world.client(logins=[("edsger", "2"), ("grace", "1")])
    await owner.create(path=world.path, data="secret", creator_only=True)
    await stranger.get(path=world.path).fails("NO_AUTH")
    assert (await both.get(path=world.path))["data"] == "secret"


async def test_a_write_that_is_pipelined_right_behind_the_acl_that_forbids_it_is_refused(world):
    observer, (client, proxy) = await world.client(), await world.proxied()
    node, last = world.path, f"{world.path}-last"
    for path in (node, last):
        await client.create(path=path, data="")
    proxy.stall("replies")
    reasons = client.pipeline(
        steps=[
            {"op": "set", "path": node, "data": "allowed"},
            {"op": "make_read_only", "path": node},
            {"op": "set", "path": node, "data": "forbidden"},
            {"op": "set", "path": last, "data": "sent"},
        ]
    )
    # So all were sent before any was answered.
    await until(lambda: observer.get(path=last), {"data": "sent", "version": 1})
    proxy.resume()
    assert await reasons == [None, None, "NO_AUTH", None]
    assert await observer.get(path=node) == {"data": "allowed", "version": 1}


async def test_no_read_watch_or_cache_shows_a_node_to_a_client_that_lacks_read(world):
    owner, stranger = await world.client(logins=[("grace", "1")]), await world.client()
    secret, public = f"{world.path}/secret", f"{world.path}/public"
    await owner.create(path=world.path, data="")
    await owner.create(path=secret, data="1", creator_only=True)
    watch, cache = await stranger.watch(path=world.path, recursive=True), await stranger.tree_cache(path=world.path)
    assert [event["path"] for event in (await watch.next())["events"]] == [world.path]
    await owner.set(path=secret, data="2")
    await owner.create(path=public, data="open")
    assert await next_events(watch, 1) == [("CREATED", public, "open")]
    await until(lambda: cache.cached(path=public), "open")
    assert await cache.cached(path=secret) is None
    for op in (stranger.get, stranger.exists, stranger.children, stranger.inspect, stranger.counter_get):
        await op(path=secret).fails("NO_AUTH")


async def test_a_delete_in_parts_takes_the_whole_subtree(world):
    client = await world.client()
    await client.create(path=f"{world.path}/a/b", data="", parents=True)
    await client.delete_in_parts(path=world.path)
    assert not await client.exists(path=world.path)
    await client.delete_in_parts(path=world.path).fails("NO_NODE")


async def test_a_child_list_longer_than_a_page_is_read_whole(world):
    # On the shared cluster, these names would push out the changes that other scenarios' watches resume from.
    client = await world.client(servers=world.shared.secure.hosts, logins=[LOGIN])
    # A page ends after 1 MiB, so they take three.
    names = [f"{number:04000}" for number in range(550)]
    await client.create(path=world.path, data="")
    await client.transaction(steps=[{"op": "create", "path": f"{world.path}/{name}", "data": ""} for name in names])
    listed = await client.children(path=world.path)
    assert list(map(int, listed)) == list(range(len(names)))
    await client.delete(path=world.path, recursive=True)

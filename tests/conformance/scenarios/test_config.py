"""A config's authors, schema, acknowledgements and cache file."""

from pathlib import Path
from tempfile import TemporaryDirectory

from world import until

PATIENT = 40_000
PORT = '{"properties": {"port": {"type": "integer"}}}'


async def test_revisions_have_authors_and_messages_and_can_be_compared(world):
    client = await world.client(logins=[["ada", "secret"]])
    await client.publish(name=world.name, data="a\n", message="first")
    await (await world.client()).publish(name=world.name, data="b\n")
    assert await client.history(name=world.name) == [["ada", "first"], ["127.0.0.1", ""]]
    assert (await client.diff(name=world.name)).endswith("\n-a\n+b\n")


async def test_a_bad_value_is_refused_with_its_line_and_cause(world):
    client = await world.client()
    assert await client.schema(name=world.name) is None
    await client.set_schema(name=world.name, format="yaml", data=PORT)
    assert await client.schema(name=world.name) == ["yaml", PORT]
    await client.publish(name=world.name, data="port: 1")
    bad = {"data": "host: a\nport: b"}
    for write in (
        client.publish(name=world.name, **bad),
        client.start_gray(name=world.name, **bad),
        client.set(path=f"/config/{world.name}", **bad),
    ):
        assert "line 2: /port: value is not of type" in (await write.fails("BAD_VALUE")).message


async def test_a_wait_tells_who_has_applied_a_revision_and_who_rejects_it(world):
    client, name = await world.client(), world.name
    await client.publish(name=name, data="one")
    updates = await (await world.client()).subscribe(name=name, subscriber_id="web")
    assert await client.wait_applied(name=name, revision=1, wait_ms=0) == [False, 0, ["web"]]
    waiting = client.wait_applied(name=name, revision=1, wait_ms=PATIENT)
    await updates.next()
    assert await waiting == [True, 1, []]

    await client.publish(name=name, data="bad port")
    await updates.next()
    assert await client.wait_applied(name=name, revision=2, wait_ms=PATIENT) == [False, 0, ["web"]]
    assert await client.subscribers(name=name) == {"web": [False, "bad port"]}

    await client.start_gray(name=name, data="three")
    assert await client.wait_applied(name=name, wait_ms=0) == [False, 0, ["web"]]
    await updates.next()
    assert await client.wait_applied(name=name, wait_ms=PATIENT) == [True, 1, []]


async def test_a_subscriber_that_is_cut_off_is_waited_for_and_counts_once(world):
    client, (away, proxy), name = await world.client(), await world.proxied(), world.name
    await client.publish(name=name, data="one")
    updates = await away.subscribe(name=name, subscriber_id="web")
    await updates.next()
    proxy.stall()
    await proxy.cut()
    await client.publish(name=name, data="two")
    assert await client.wait_applied(name=name, revision=2, wait_ms=0) == [False, 0, ["web"]]
    proxy.resume()
    assert await updates.next() == {"revision": 2, "data": "two"}
    assert await client.wait_applied(name=name, revision=2, wait_ms=PATIENT) == [True, 1, []]


async def test_an_acknowledgement_follows_a_subscriber_that_moves(world):
    client, (away, proxy), name = await world.client(), await world.proxied(), world.name
    await client.publish(name=name, data="one")
    updates = await away.subscribe(name=name, subscriber_id="web")
    await updates.next()
    await until(lambda: client.subscribers(name=name), {"web": [True, ""]})
    # Each time it moves on to the next member, which has never heard of it.
    following = updates.next()
    for _ in range(3):
        await proxy.drop()
        await away.exists(path="/")
        await until(lambda: client.subscribers(name=name), {"web": [True, ""]})
    assert following.is_pending


async def test_a_subscriber_starts_from_its_file_while_no_member_can_be_reached(world):
    client, proxy, name = await world.client(), await world.proxy(), world.name
    with TemporaryDirectory() as folder:
        file = str(Path(folder, "cache"))
        await client.subscribe(name=name, cache_file=f"{file}/below").fails("BAD_ARGUMENT")
        first = await world.client()
        await client.publish(name=name, data="good")
        updates = await first.subscribe(name=name, cache_file=file)
        await updates.next()
        await client.publish(name=name, data="bad")
        await updates.next()
        await first.close()

        proxy.stall()
        offline = await world.client(proxy, connect_timeout_ms=200, allow_offline=True)
        updates = await offline.subscribe(name=name, cache_file=file)
        assert await updates.next() == {"revision": 1, "data": "good", "stale": True}
        await client.publish(name=name, data="better")
        proxy.resume()
        assert await updates.next() == {"revision": 3, "data": "better"}

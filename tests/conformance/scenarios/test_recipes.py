"""Leaders, barriers, queues, counters, groups, config and the registry."""

import asyncio

from driver_process import Failure
from world import SHORT, until, until_claims


async def test_leaders_follow_each_other_and_are_observed(world):
    first, second = await world.client(), await world.client()
    observed = await second.observe(path=world.path)
    assert await observed.next() is None
    term = await first.campaign(path=world.path, name="first")
    candidacy = second.campaign(path=world.path, name="second")
    await until_claims(first, world.path, 1, 1)
    assert [await observed.next(), await second.leader(path=world.path)] == ["first", "first"]
    await term.release()
    assert (await candidacy).token > term.token
    assert await observed.next() == "second"


async def test_a_leader_in_turns_ends_a_lost_term_and_stands_again(world):
    other, (client, proxy) = await world.client(), await world.proxied(SHORT)
    turns = client.lead_in_turns(path=world.path, name="turns")
    await until(lambda: other.leader(path=world.path), "turns")
    # The grant came before this reply, so the term has begun.
    await client.counter_add(path=f"{world.path}-counter", delta="1")
    proxy.stall()
    await until(lambda: other.leader(path=world.path), None)
    assert turns.is_pending
    await proxy.drop()
    await turns
    await until_claims(other, world.path, 0)


async def test_a_barrier_holds_callers_back_through_a_reconnect(world):
    setter, (client, proxy) = await world.client(), await world.proxied()
    await setter.barrier_set(path=world.path)
    wait = client.barrier_wait(path=world.path)
    await client.exists(path=world.path)
    await proxy.cut()
    await client.exists(path=world.path)
    assert wait.is_pending
    await setter.barrier_remove(path=world.path)
    await wait


async def test_a_member_that_times_out_at_a_double_barrier_no_longer_counts(world):
    first, second = await world.client(), await world.client()
    await first.enter(path=world.path, size=2, wait_ms=100).fails("NOT_ACQUIRED")
    await second.enter(path=world.path, size=2, wait_ms=100).fails("NOT_ACQUIRED")
    early, late = await asyncio.gather(*(client.enter(path=world.path, size=2) for client in (first, second)))
    leaving = early.leave()
    await asyncio.sleep(0.5)
    assert leaving.is_pending
    await late.leave()
    await leaving


async def test_a_queue_gives_each_item_to_one_consumer_by_priority(world):
    first, second = await world.client(), await world.client()
    await first.put(path=world.path, data="low")
    await first.put(path=world.path, data="high", priority=5)
    high = await first.take(path=world.path)
    assert high.result == {"data": "high", "returns": 0}
    await high.release()
    items = await asyncio.gather(first.take(path=world.path), second.take(path=world.path))
    assert sorted((item.result["data"], item.result["returns"]) for item in items) == [("high", 1), ("low", 0)]
    await second.take(path=world.path, wait_ms=100).fails("NOT_ACQUIRED")
    for item in items:
        await item.acknowledge()
    await second.close()
    assert await first.pop(path=world.path) is None


async def test_an_item_returns_only_when_its_consumers_session_has_ended(world):
    other, (consumer, proxy) = await world.client(), await world.proxied(SHORT)
    await other.put(path=world.path, data="job")
    item = await consumer.take(path=world.path)
    proxy.stall()
    again = await other.take(path=world.path)
    assert await item.state() == "lost"
    assert again.result == {"data": "job", "returns": 1}
    await item.acknowledge().fails("SESSION_EXPIRED")


async def test_counters_and_ids_keep_all_64_bits(world):
    client, large = await world.client(), 2**62 + 1
    assert await client.counter_add(path=world.path, delta=str(large)) == str(large)
    assert await client.reserve_ids(path=world.path, count=10) == str(large + 1)
    assert await client.counter_add(path=world.path, delta="-2") == str(large + 8)


async def test_a_rollback_publishes_the_earlier_value_as_a_new_revision(world):
    client = await world.client()
    updates = await client.subscribe(name=world.name)
    assert await updates.next() is None
    first = await client.publish(name=world.name, data="één")
    second = await client.publish(name=world.name, data="two", if_revision=first)
    await client.publish(name=world.name, data="stale", if_revision=first).fails("BAD_VERSION")
    third = await client.rollback(name=world.name, revision=first)
    assert first < second < third
    expected = [(first, "één"), (second, "two"), (third, "één")]
    assert [await updates.next() for _ in expected] == [{"revision": at, "data": data} for at, data in expected]


async def test_picks_go_to_the_least_loaded_instance_that_does_not_drain(world):
    client, service = await world.client(), world.name
    await client.pick(service=service).fails("NO_INSTANCE")
    roster = await client.watch_service(service=service)
    assert await roster.next() == []
    a = await client.register(service=service, name="a", address="a.test:1")
    assert await roster.next() == ["a"]
    await client.register(service=service, name="b", address="b.test:1")
    assert sorted(await roster.next()) == ["a", "b"]
    picks = {pick.result: pick for pick in [await client.pick(service=service) for _ in range(2)]}
    await picks["a"].release()
    assert (await client.pick(service=service)).result == "a"
    await client.drain(service=service, name="a")
    assert [(await client.pick(service=service)).result for _ in range(2)] == ["b", "b"]
    await a.release()
    assert await client.instances(service=service) == {"b": {"address": "b.test:1", "draining": False}}


async def test_instances_members_and_kept_nodes_come_back_after_a_lost_session(world):
    observer, (client, proxy) = await world.client(), await world.proxied(SHORT)
    group, node = f"{world.path}/group", f"{world.path}/kept/node"
    instance = await client.register(service=world.name, name="a", address="a.test:1")
    member = await client.join(path=group, name="a", data="idle")
    await member.update(data="busy")
    kept = await client.keep_node(path=node, data="here")

    async def listed():
        instances = await observer.instances(service=world.name)
        return list(instances), await observer.members(path=group), await observer.exists(path=node)

    proxy.stall()
    await until(listed, ([], {}, False))
    assert await instance.state() == "suspended"
    await proxy.drop()
    await until(listed, (["a"], {"a": "busy"}, True))
    await until(instance.state, "held")
    await observer.delete(path=node)
    await until(lambda: observer.exists(path=node), True)
    await until(member.state, "held")
    for hold in (instance, member, kept):
        await hold.release()
    await until(listed, ([], {}, False))


async def test_a_kept_node_waits_for_one_that_took_its_place_and_comes_back_as_last_set(world):
    other, (client, proxy) = await world.client(), await world.proxied()
    node = f"{world.path}/node"

    async def data():
        try:
            return (await other.get(path=node))["data"]
        except Failure as failure:
            return failure.reason

    kept = await client.keep_node(path=node, data="first")
    usurper = await other.join(path=world.path, name="node", data="other")
    assert (await client.get(path=node))["data"] == "other"
    await proxy.cut()
    await kept.set_data(data="last")
    await usurper.update(data="other again")
    assert (await client.get(path=node))["data"] == "other again"
    await usurper.release()
    await until(data, "last")
    await kept.release()
    await until(data, "NO_NODE")


async def test_a_provider_that_restarts_outlives_its_old_session(world):
    new, (old, proxy) = await world.client(), await world.proxied(SHORT)
    await old.register(service=world.name, name="a", address="old.test:1")
    await old.create(path=world.path, data="", ephemeral=True)
    proxy.stall()
    instance = await new.register(service=world.name, name="a", address="new.test:1")
    await until(lambda: new.exists(path=world.path), False)
    assert await new.instances(service=world.name) == {"a": {"address": "new.test:1", "draining": False}}
    assert await instance.state() == "held"


async def test_an_instance_that_was_replaced_is_lost_and_does_not_come_back(world):
    old, new = await world.client(), await world.client()
    replaced = await old.register(service=world.name, name="a", address="old.test:1")
    await new.register(service=world.name, name="a", address="new.test:1")
    await until(replaced.state, "lost")
    await replaced.release().fails("LOST")
    assert (await new.instances(service=world.name))["a"]["address"] == "new.test:1"

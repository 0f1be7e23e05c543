"""Health checks, zones and drains."""

import asyncio

from world import SHORT, until


class Switch:
    """The file that a driver's check reads."""

    def __init__(self, world, name, word):
        self.file = world.shared.files / f"{world.name}-{name}"
        self.set(word)

    def set(self, word):
        draft = self.file.with_suffix(".draft")
        draft.write_text(word)
        draft.replace(self.file)


async def until_reason(client, service, name, words):
    async def has_words():
        return words in (await client.reasons(service=service, include_unhealthy=True)).get(name, "")

    await until(has_words, True)


async def next_ids(roster, *, unlike):
    """An update may be about an instance that is not shown, and so change nothing."""
    while (ids := sorted(await roster.next())) == unlike:
        pass
    return ids


async def test_an_operator_drains_an_instance_and_then_its_session_expires(world):
    operator, (provider, proxy), service = await world.client(), await world.proxied(SHORT), world.name
    instance = await provider.register(service=service, name="a", address="a.test:1")
    await operator.drain(service=service, name="a")
    proxy.stall()
    await until(lambda: operator.instances(service=service), {})
    await proxy.drop()
    await until(instance.state, "held")
    await until(lambda: operator.instances(service=service), {"a": {"address": "a.test:1", "draining": True}})
    await operator.pick(service=service).fails("NO_INSTANCE")
    await operator.undrain(service=service, name="a")
    assert (await operator.pick(service=service)).result == "a"


async def test_a_providers_own_drain_ends_with_its_registration_and_an_operators_does_not(world):
    client, service = await world.client(), world.name
    first = await client.register(service=service, name="a", address="a.test:1")
    await first.drain_own()
    await client.pick(service=service).fails("NO_INSTANCE")
    await first.release()
    second = await client.register(service=service, name="a", address="a.test:1")
    assert (await client.pick(service=service)).result == "a"
    await client.drain(service=service, name="a")
    await second.release()
    await client.register(service=service, name="a", address="a.test:1")
    await client.pick(service=service).fails("NO_INSTANCE")


async def test_an_instance_has_traffic_only_while_its_check_passes(world):
    client, service, switch = await world.client(), world.name, Switch(world, "a", "no database")
    roster = await client.watch_service(service=service)
    instance = await client.register(service=service, name="a", address="a.test:1", check=str(switch.file))
    await client.pick(service=service).fails("NO_INSTANCE")
    await until_reason(client, service, "a", "its check failed: ")
    await until_reason(client, service, "a", "no database")
    assert await client.instances(service=service) == {}
    switch.set("pass")
    assert await next_ids(roster, unlike=[]) == ["a"]
    assert (await client.pick(service=service)).result == "a"
    switch.set("hang")
    assert await next_ids(roster, unlike=["a"]) == []
    await until_reason(client, service, "a", "timed out")
    switch.set("pass")
    assert await next_ids(roster, unlike=[]) == ["a"]
    await instance.release()
    assert await client.reasons(service=service, include_unhealthy=True) == {}


async def test_an_instance_registers_again_with_the_health_that_it_has_by_then(world):
    observer, (provider, proxy), service = await world.client(), await world.proxied(SHORT), world.name
    switches = {"falls": Switch(world, "falls", "pass"), "rises": Switch(world, "rises", "down")}
    instances = [
        await provider.register(service=service, name=name, address="a.test:1", check=str(switch.file))
        for name, switch in switches.items()
    ]
    await until(lambda: observer.reasons(service=service), {"falls": ""})
    proxy.stall()
    switches["falls"].set("down")
    switches["rises"].set("pass")
    await until(lambda: observer.reasons(service=service, include_unhealthy=True), {})
    roster = await observer.watch_service(service=service)
    await proxy.drop()
    assert await next_ids(roster, unlike=[]) == ["rises"]
    await asyncio.gather(*(until(instance.state, "held") for instance in instances))
    await until_reason(observer, service, "falls", "down")
    assert await observer.reasons(service=service) == {"rises": ""}
    switches["falls"].set("pass")
    await until(lambda: observer.reasons(service=service), {"falls": "", "rises": ""})


async def test_a_caller_gets_its_own_zone_while_that_has_a_healthy_instance(world):
    client, service, switch = await world.client(), world.name, Switch(world, "near", "down")
    await client.register(service=service, name="far", address="b.test:1", zone="b")
    await client.register(service=service, name="near", address="a.test:1", zone="a", check=str(switch.file))
    roster, seen = await client.watch_service(service=service, zone="a"), None
    for word, name in [("down", "far"), ("pass", "near"), ("down", "far")]:
        switch.set(word)
        assert (seen := await next_ids(roster, unlike=seen)) == [name]
        assert list(await client.instances(service=service, zone="a")) == [name]
        assert [(await client.pick(service=service, zone="a")).result for _ in range(2)] == [name, name]

"""A client lives in a program that blocks, forks, is interrupted and ends."""

import asyncio
import signal

import pytest
from driver_process import PATIENCE
from world import SHORT, until_claims


@pytest.mark.only("python", "node", "java")
async def test_a_program_that_is_blocked_keeps_its_session(world):
    client = await world.client(timeout=SHORT, driver=await world.warm_driver())
    held = await client.lock(path=world.path)
    await client.block(ms=SHORT * 1500)
    assert not held.has_had("lost")
    await held.release()


@pytest.mark.only("python")
async def test_a_forked_child_neither_holds_nor_frees_its_parents_lock(world):
    client = await world.client(driver=await world.own_driver())
    held = await client.lock(path=world.path)
    assert await held.fork(servers=world.cluster.hosts, path=world.path) == {"state": "lost", "acquired": False}
    assert await client.inspect(path=world.path) == {"holders": 1, "waiters": 0}
    assert await held.state() == "held"
    await held.release()


async def test_a_program_exits_whatever_its_clients_have_open(world):
    """It must not wait for its sessions, which outlast the suite's patience."""
    driver, proxy = await world.own_driver(), await world.proxy()
    connected = await world.client(driver=driver)
    cut_off = await world.client(proxy, driver=driver, connect_timeout_ms=10_000)
    for number, client in enumerate((connected, cut_off)):
        await client.lock(path=f"{world.path}/{number}")
        await client.watch(path=world.path)
        await client.register(service=world.name, name=str(number), address="a.test:1")
    proxy.stall()
    assert await driver.end_input() == 0, driver.log


async def test_ctrl_c_ends_a_wait_and_leaves_no_claim(world):
    """The session outlasts the suite's patience, so its expiry cannot pass for a withdrawal."""
    holder, driver = await world.client(), await world.own_driver()
    held, waiter = await holder.lock(path=world.path), await world.client(driver=driver)
    waiter.lock(path=world.path)
    await until_claims(holder, world.path, 1, 1)
    # Node listens for the signal only once a wait has lasted 10 ms, and its timers have run.
    await asyncio.sleep(0.05)
    await waiter.exists(path=world.path)
    driver.process.send_signal(signal.SIGINT)
    await asyncio.wait_for(driver.process.wait(), PATIENCE)
    await until_claims(holder, world.path, 1, 0)
    await held.release()

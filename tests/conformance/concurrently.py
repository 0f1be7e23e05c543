"""A pytest plugin that runs many scenarios at once, since most of their time is spent waiting for timeouts.

A scenario is an async function. One that takes `world` runs once for each driver, and one that takes `worlds`
runs once with all of them. They share one event loop, on a thread of its own, and pytest collects their results.
"""

import asyncio
import os
import signal
import threading
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

import pytest
from driver_process import Program
from world import Shared, World

OUTCOME = pytest.StashKey[Future[None]]()


def programs() -> list[Program]:
    found = []
    for language in os.environ["CONFORMANCE_LANGUAGES"].split():
        executable = Path(os.environ["CONFORMANCE_DIR"], language, "driver")
        variants = Path(__file__).parent / "drivers" / language / "variants"
        names = variants.read_text().split() if variants.exists() else [""]
        found += [Program(language, executable, name) for name in names]
    return found


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--at-once", type=int, default=24, help="how many scenarios run at the same time")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "only(*languages): the scenario has no meaning in other languages")
    # As after Ctrl-C, the members and the drivers are then stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A shell has its background jobs ignore Ctrl-C, and the drivers would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    only = metafunc.definition.get_closest_marker("only")
    chosen = [program for program in programs() if not only or program.language in only.args]
    if "world" in metafunc.fixturenames:
        metafunc.parametrize("world", chosen, ids=str)
    else:
        metafunc.parametrize("worlds", [chosen], ids=["all"])


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    # pytest marks a scenario so when `only` has left it no driver.
    items[:] = [item for item in items if not item.get_closest_marker("skip")]
    # Those that take longest start first.
    items.sort(key=lambda item: ("worlds" not in item.fixturenames, item.path.stem != "test_losses"))


async def play(item: pytest.Function, shared: Shared, room: asyncio.Semaphore) -> None:
    arguments: dict = dict(item.callspec.params)
    async with room, AsyncExitStack() as stack:
        if "world" in arguments:
            arguments["world"] = await stack.enter_async_context(World(shared, arguments["world"], shared.cluster))
        else:
            cluster = await stack.enter_async_context(shared.cluster_to_break())
            worlds = [World(shared, program, cluster) for program in arguments["worlds"]]
            arguments["worlds"] = [await stack.enter_async_context(world) for world in worlds]
        await item.function(**arguments)


@contextmanager
def event_loop() -> Generator[asyncio.AbstractEventLoop]:
    """On leaving, whatever still runs is cancelled, and cleans up."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield loop
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    if session.config.option.collectonly or session.testsfailed or not session.items:
        return (yield)
    room = asyncio.Semaphore(session.config.option.at_once)
    with Shared() as shared, event_loop() as loop:
        try:
            asyncio.run_coroutine_threadsafe(shared.start_drivers(programs()), loop).result()
            for item in session.items:
                assert isinstance(item, pytest.Function)
                item.stash[OUTCOME] = asyncio.run_coroutine_threadsafe(play(item, shared, room), loop)
            return (yield)
        finally:
            asyncio.run_coroutine_threadsafe(shared.stop_drivers(), loop).result()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool:
    pyfuncitem.stash[OUTCOME].result()
    return True

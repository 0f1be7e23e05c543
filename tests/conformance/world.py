"""What a scenario works with: members, a driver, and clients behind proxies."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import certificates
from driver_process import PATIENCE, Driver, Failure, Handle, Program
from ensemble import Ensemble, latchd
from proxy import Proxy

# Session timeouts, in seconds. Scenarios wait the short one out. The long one outlasts any step, and so do two of
# its heartbeats, so that an expiry can never pass for what a scenario waits for.
SHORT, LONG = 6, 120
SETTINGS = f"""
minSessionTimeout=1000
maxSessionTimeout={LONG * 1000}
latchd.electionTimeout=2s
znode.container.checkIntervalMs=500
"""
SECURE_SETTINGS = """
ssl.keyStore.location={files}/server.pem
ssl.keyStore.keyLocation={files}/server.key
ssl.trustStore.location={files}/ca.pem
latchd.usersPath={files}/users
latchd.requireAuth=true
"""
LOGIN = ("ada", "pass:word")


class Shared:
    """What all scenarios share."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.files = Path(stack.enter_context(TemporaryDirectory()))
            certificates.write(self.files)
            (self.files / "users").write_text(f"{':'.join(LOGIN)}\nalan:enigma\n")
            self.cluster = stack.enter_context(Ensemble("latchd", 3, SETTINGS))
            self._breakable = stack.enter_context(Ensemble("latchd", 3, SETTINGS))
            # It takes mutual TLS, and plain connections with a login.
            self.secure = stack.enter_context(
                Ensemble("latchd", 1, SETTINGS + SECURE_SETTINGS.format(files=self.files))
            )
            self._stack = stack.pop_all()
        self._breaking = asyncio.Lock()
        self.drivers: dict[Program, Driver] = {}
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    async def start_drivers(self, programs: list[Program]) -> None:
        for program in programs:
            self.drivers[program] = await Driver.start(program)
        await asyncio.gather(*(World(self, program, self.cluster).warm_up() for program in programs))

    async def stop_drivers(self) -> None:
        for driver in self.drivers.values():
            await driver.kill()

    @asynccontextmanager
    async def cluster_to_break(self) -> AsyncGenerator[Ensemble]:
        """One scenario at a time may kill its members."""
        async with self._breaking:
            await revive(self._breakable)
            yield self._breakable


class World:
    """One scenario's view. `path`, `name` and all below them are its own, and what it starts ends with it."""

    def __init__(self, shared: Shared, program: Program, cluster: Ensemble) -> None:
        self.shared, self.cluster, self.driver = shared, cluster, shared.drivers[program]
        self.name = f"{program}-{uuid.uuid4().hex[:8]}"
        self.path = f"/{self.name}"
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def own_driver(self, **variables: str) -> Driver:
        """A process that no other scenario uses, with these environment variables."""
        driver = await Driver.start(self.driver.program, **variables)
        self._stack.push_async_callback(driver.kill)
        return driver

    async def warm_driver(self) -> Driver:
        driver = await self.own_driver()
        await self.warm_up(driver)
        return driver

    async def warm_up(self, driver: Driver | None = None) -> None:
        """Has a driver load its code, which on a busy machine can outlast a short session."""
        client = await self.client(driver=driver or self.driver)
        await (await client.lock(path=f"{self.path}-warm-up")).release()
        await client.close()

    async def proxy(self) -> Proxy:
        return await self._stack.enter_async_context(Proxy(self.cluster.ports))

    async def client(
        self, proxy: Proxy | None = None, timeout: int = LONG, driver: Driver | None = None, **options: Any
    ) -> Handle:
        defaults = {
            "servers": proxy.servers if proxy else self.cluster.hosts,
            "only_given_servers": proxy is not None,
            "session_timeout_ms": timeout * 1000,
            "connect_timeout_ms": (PATIENCE - 5) * 1000,
        }
        client = await (driver or self.driver).send("connect", **defaults | options)
        if not driver:
            self._stack.push_async_callback(_close, client, proxy)
        return client

    async def proxied(self, timeout: int = LONG) -> tuple[Handle, Proxy]:
        proxy = await self.proxy()
        return await self.client(proxy, timeout), proxy


async def _close(client: Handle, proxy: Proxy | None) -> None:
    if proxy:
        proxy.resume()
    # With no quorum this would wait, and the session expires anyway.
    with suppress(Failure, TimeoutError):
        await asyncio.wait_for(client.close(), 3)


async def revive(cluster: Ensemble) -> None:
    """Starts the members that are down, and waits until all serve."""
    for member in set(range(cluster.size)) - set(cluster.processes):
        cluster.start(member)

    def wait() -> None:
        try:
            cluster.wait_ready()
        except SystemExit as logs:
            # It would stop the event loop, and with that every other scenario.
            raise AssertionError(logs) from None

    await asyncio.to_thread(wait)


@asynccontextmanager
async def lone_node(settings: str) -> AsyncGenerator[Ensemble]:
    """A node for a scenario that takes `worlds`: while that runs, no stopped member's port is free to be taken."""
    with ExitStack() as stack:
        # Entering it would block the event loop.
        node = stack.push(Ensemble("latchd", 1, settings))
        await revive(node)
        yield node


async def run_latchd(cluster: Ensemble, *arguments: str) -> Any:
    """Runs the command line on a cluster, and gives what it printed."""
    flags = ["--json", "--server", cluster.hosts, "--connect-timeout", f"{PATIENCE}s"]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(latchd(), *flags, *arguments, stdout=pipe, stderr=pipe, env={})
    try:
        output, errors = await asyncio.wait_for(process.communicate(), PATIENCE)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    assert process.returncode == 0, f"latchd {' '.join(arguments)}: {errors.decode()}"
    return json.loads(output or "null")


async def until(ask: Callable[[], Awaitable[Any]], expected: Any) -> None:
    deadline, pause = time.monotonic() + PATIENCE, 0.02
    while (answer := await ask()) != expected:
        assert time.monotonic() < deadline, f"it is still {answer!r}, and not {expected!r}"
        await asyncio.sleep(pause := min(pause * 1.5, 0.3))


async def until_claims(client: Handle, path: str, holders: int, waiters: int = 0) -> None:
    await until(lambda: client.inspect(path=path), {"holders": holders, "waiters": waiters})


async def next_events(watch: Handle, count: int) -> list[tuple[str, str, str]]:
    """The kind, path and data of at least that many events, none of which comes by a reset."""
    events: list[tuple[str, str, str]] = []
    while len(events) < count:
        update = await watch.next()
        assert not update["reset"], "the watch started afresh, though the server had what it missed"
        events += [(event["kind"], event["path"], event.get("data") or "") for event in update["events"]]
    return events

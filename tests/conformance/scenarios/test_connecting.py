"""TLS, logins, settings and the LATCHD_* variables."""

from certificates import SERVER_NAME
from driver_process import PATIENCE
from world import LOGIN, LONG, until


def tls(world, **changes):
    files = world.shared.files
    options = {"cacert": f"{files}/ca.pem", "cert": f"{files}/client.pem", "key": f"{files}/client.key"}
    return {"servers": world.shared.secure.hosts, "server_name": SERVER_NAME} | options | changes


async def test_mutual_tls_admits_a_client_with_no_login(world):
    client = await world.client(**tls(world))
    await (await client.lock(path=world.path)).release()


async def test_a_server_that_cannot_prove_its_name_is_refused(world):
    for change in ({"cacert": f"{world.shared.files}/stranger.pem"}, {"server_name": "other.test"}):
        await world.driver.send("connect", **tls(world, **change), connect_timeout_ms=1000).fails("UNAVAILABLE")


async def test_bad_tls_settings_are_refused_and_never_mean_plain_text(world):
    files, connect = world.shared.files, {"servers": world.cluster.hosts}
    for change in ({"cacert": f"{files}/absent.pem"}, {"cacert": f"{files}/users"}, {"cert": f"{files}/client.pem"}):
        await world.driver.send("connect", **connect | change).fails("BAD_ARGUMENT")


async def test_a_login_is_needed_where_the_server_asks_for_one(world):
    connect = {"servers": world.shared.secure.hosts, "connect_timeout_ms": PATIENCE * 1000}
    await world.driver.send("connect", **connect).fails("AUTH_REQUIRED")
    client = await world.client(**connect, logins=[LOGIN])
    assert await client.exists(path="/")


async def test_a_wrong_password_is_refused_and_not_shown(world):
    connect = {"servers": world.shared.secure.hosts, "connect_timeout_ms": PATIENCE * 1000}
    failure = await world.driver.send("connect", **connect, logins=[("alan", "not-this")]).fails("AUTH_FAILED")
    assert "not-this" not in failure.message + world.driver.log


async def test_connecting_gives_up_when_no_member_answers(world):
    proxy = await world.proxy()
    proxy.stall()
    failure = await world.driver.send("connect", servers=proxy.servers, connect_timeout_ms=500).fails("UNAVAILABLE")
    assert any(server in failure.message for server in proxy.servers.split(","))


async def test_variables_give_what_options_do_not_and_a_shorter_timeout_is_told(world):
    driver = await world.own_driver(
        LATCHD_SERVER=world.shared.secure.hosts,
        LATCHD_ONLY_GIVEN_SERVERS="true",
        LATCHD_AUTH=":".join(LOGIN),
        LATCHD_SESSION_TIMEOUT="1m 30s",
        LATCHD_CONNECT_TIMEOUT="40s",
        LATCHD_CACERT=f"{world.shared.files}/ca.pem",
        LATCHD_CERT=f"{world.shared.files}/client-with-key.pem",
        LATCHD_SERVER_NAME=SERVER_NAME,
    )
    client = await driver.send("connect")
    assert client.result == {"session_timeout_ms": 90_000}
    plain = await world.client(servers=world.shared.secure.hosts, logins=[LOGIN])
    await plain.create(path=world.path, data="for one user", creator_only=True)
    assert await client.get(path=world.path)

    logged = len(driver.log)
    greedy = await driver.send("connect", session_timeout_ms=2 * LONG * 1000)
    assert greedy.result == {"session_timeout_ms": LONG * 1000}

    async def has_warned():
        return "timeout" in driver.log[logged:]

    await until(has_warned, True)


async def test_a_malformed_variable_is_named(world):
    driver = await world.own_driver(LATCHD_SESSION_TIMEOUT="soon")
    failure = await driver.send("connect", servers=world.cluster.hosts).fails("BAD_ARGUMENT")
    assert "LATCHD_SESSION_TIMEOUT" in failure.message

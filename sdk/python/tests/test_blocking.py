"""What the binding adds to the Rust client, and the calls that the conformance suite does not reach."""

import gc
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from conftest import PATIENCE, until

import latchd


def test_a_block_that_lost_its_lock_raises_over_its_own_error(client, path):
    with pytest.raises(latchd.LostError) as raised, client.lock(path) as held:
        assert client.force_release(path) == [held.node]
        assert held.lost().reason == "LOST"
        raise KeyError
    assert isinstance(raised.value.__context__, KeyError)
    assert (held.state, held.valid_for) == (latchd.HoldState.LOST, 0)
    with pytest.raises(latchd.LostError):
        held.release()


def test_a_released_hold_cannot_be_entered(client, path):
    with client.lock(path) as held:
        assert held.valid_for > 0
        assert held.lost(timeout=0) is None
        assert not held.asked(timeout=0)
    held.release()
    with pytest.raises(latchd.Error, match="released"), held:
        pass


def test_a_hold_has_one_block_at_most(client, path, claims):
    def enter():
        with pytest.raises(RuntimeError, match="in a block already"), held:
            pass

    with client.lock(path) as held, ThreadPoolExecutor(1) as pool:
        enter()
        pool.submit(enter).result()
        assert claims() == (1, 0)
    assert claims() == (0, 0)


def test_a_transactions_steps_keep_the_data_that_they_were_given(client, path):
    buffer = bytearray(b"a")
    transaction = client.transaction().create(path, buffer).create(f"{path}/b")
    buffer[:] = b"b"
    transaction.set(f"{path}/b", memoryview(buffer))
    buffer[:] = b"c"
    transaction.commit()
    assert (client.get(path).data, client.get(f"{path}/b").data) == (b"a", b"b")


def test_a_release_or_a_close_ends_the_waits_of_other_threads(client, path):
    held, watch = client.lock(path), client.counter(f"{path}-counter").watch()
    with ThreadPoolExecutor(3) as pool:
        waits = [pool.submit(held.lost), pool.submit(held.asked), pool.submit(list, watch)]
        until(lambda: all(wait.running() for wait in waits))
        client.sync()
        held.release()
        watch.close()
        assert [wait.result() for wait in waits] in ([None, False, [0]], [None, False, []])


def test_forgotten_holds_stay_and_a_forgotten_client_closes(client, path, claims):
    own = latchd.connect()
    own.lock(path)
    own.keep_node(f"{path}-kept")
    gc.collect()
    own.create(f"{path}-later")
    assert claims() == (1, 0)
    assert own.exists(f"{path}-kept")
    own.close()
    assert claims() == (0, 0)

    latchd.connect().create(f"{path}-ephemeral", ephemeral=True)
    until(lambda: not client.exists(f"{path}-ephemeral"))


def test_threads_that_share_a_client_take_turns(client, path):
    def increment(_):
        with client.lock(f"{path}-lock"):
            client.set(path, str(int(client.get(path).data) + 1))

    client.create(path, "0")
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(increment, range(100)))
    assert client.get(path).data == b"100"


def test_an_error_can_be_raised_again_and_pickled(client, path):
    reply = client.pipelined().get(path)
    for _ in range(2):
        with pytest.raises(latchd.NoNodeError) as raised:
            reply.result()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (str(copy), copy.reason, copy.outcome) == (str(raised.value), "NO_NODE", latchd.Outcome.REJECTED)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda client: client.lock("/a", wait=-1), ValueError, "at least 0"),
        (lambda client: client.lock("/a", wait="5s"), TypeError, "seconds or a timedelta"),
        (lambda client: client.lock("a"), latchd.BadArgumentError, "/"),
        (lambda client: client.multi_lock("/a"), TypeError, "str"),
        (lambda client: client.set("/a", 5), TypeError, "bytes or str, not int"),
        (lambda client: client.set("/a", "", fence=5), TypeError, "held.fence"),
        (lambda client: client.create("/a", ephemeral=True, ttl=1), ValueError, "only one"),
        (lambda client: client.create("/a", acl="mine"), latchd.BadArgumentError, "creator-only"),
        (lambda client: latchd.connect("http://a"), latchd.BadArgumentError, "host:port"),
    ],
)
def test_a_bad_argument_is_explained(client, call, error, message):
    with pytest.raises(error, match=message):
        call(client)


def test_nodes_keep_their_data_and_options(client, path):
    acl = f"world:anyone:r,{latchd.user_acl('ada', 'pw', 'rw')}"
    client.create(path, None)
    client.create(f"{path}/a", bytearray(b"\xff"), acl=acl, ttl=timedelta(hours=1))
    results = client.transaction().check_absent(f"{path}/b").create(f"{path}/b", "é").commit()
    assert results[1].path == f"{path}/b"
    assert client.get(path).is_null
    assert client.get(f"{path}/a", local=True).data == b"\xff"
    assert client.get_acl(f"{path}/a")[0] == acl
    assert client.set_acl(f"{path}/a", "open", version=0).aversion == 1
    stat = client.get(f"{path}/b").stat
    assert (stat.data_length, stat.num_children, client.exists(path).num_children) == (2, 0, 2)
    page = client.list(path, limit=1)
    assert page.names + client.list(path, after=page.next).names == ["a", "b"]
    client.delete_in_parts(path)
    assert client.exists(path) is None


def test_a_kept_node_is_gone_when_its_block_ends(client, path):
    with client.keep_node(path, "a") as kept:
        with pytest.raises(RuntimeError, match="a block already"), kept:
            pass
        kept.set("b")
        assert client.get(path).data == b"b"
    assert client.exists(path) is None


def test_one_shot_watches_and_a_caches_updates(client, path):
    once = client.watch_once(path)
    assert once.node is None
    with pytest.raises(TimeoutError):
        once.changed(timeout=0.01)
    with client.tree_cache(path) as cache:
        updates = cache.updates()
        client.create(path, "a")
        assert once.changed().kind is latchd.EventKind.CREATED
        assert [event.data for event in updates.next()] == [b"a"]
        assert [*cache.read()] == [path]
        with pytest.raises(TimeoutError):
            cache.wait_for(lambda _: False, timeout=0.01)
    assert list(updates) == []
    children = client.watch_children_once(path)
    client.create(f"{path}/child")
    assert children.changed().kind is latchd.EventKind.CHILDREN_CHANGED


def test_a_gray_release_reaches_its_audience(client, path):
    config = client.config(path[1:])
    config.publish("old")
    with config.subscribe(subscriber_id="one", labels={"zone": "a"}) as updates:
        assert updates.next().current.value == b"old"
        config.start_gray("new", percent=100, labels={"zone": "a"})
        assert updates.next().current.gray
        assert config.gray()[1] == latchd.Audience({"zone": "a"}, 100)
        [[subscriber]] = config.subscribers().values()
        assert (subscriber.id, subscriber.labels) == ("one", {"zone": "a"})
    assert config.promote_gray() == 2
    assert [revision.value for revision in config.history()] == [b"old", b"new"]
    assert client.config_names(path[1:]) == [path[1:]]


def test_a_registration_can_be_changed_and_filtered(client, path):
    service = client.service(path[1:])
    service.register_persistent("b:1")
    with service.register(latchd.Instance("a:1", "a")) as registration:
        registration.update(latchd.Instance("a:2", metadata={"zone": "a"}, weight=3))
        registration.report_load(7)
        registration.drain()
        found = client.service(path[1:], matching={"zone": "a"}).instances()
        assert found == [latchd.Instance("a:2", "a", {"zone": "a"}, weight=3, draining=True, load=7)]
        assert service.cache().instances()["b:1"].persistent
    with pytest.raises(latchd.Error, match="released"):
        registration.drain()


def test_locks_queues_and_counters_report_their_state(client, path):
    with client.multi_lock([f"{path}/b", f"{path}/a"], label="me") as held:
        assert [fence.path for fence in held.fences] == [f"{path}/a", f"{path}/b"]
        state = client.locks(path)[0]
        assert (state.kind, state.holders[0].label) == (latchd.LockKind.MUTEX, "me")
        assert state.holders[0].session == client.session_id
    queue = client.queue(f"{path}/queue")
    queue.put("later", delay=3600)
    with pytest.raises(latchd.QueueFullError):
        queue.put("more", bound=1)
    assert queue.counts() == latchd.ItemCounts(ready=0, delayed=1, taken=0, consumers_waiting=0)
    assert client.counter(f"{path}/counter").compare_and_set(0, 5) == latchd.CounterChange(before=0, after=5)


def test_one_who_has_arrived_at_a_barrier_misses_no_brief_removal(client, path):
    barrier = client.barrier(path)
    barrier.set()
    with barrier.arrive() as waiting:
        with pytest.raises(TimeoutError):
            waiting.passed(timeout=0.05)
        barrier.remove()
        barrier.set()
        waiting.passed(timeout=PATIENCE)
        waiting.passed(timeout=PATIENCE)
    with pytest.raises(latchd.ClosedError):
        waiting.passed()


def test_each_recipe_that_waits_has_tickets(client, path):
    queue, barrier = client.queue(f"{path}/queue"), client.double_barrier(f"{path}/barrier", 2)
    item, entry = queue.request(), barrier.request()
    assert item.is_waiting and entry.is_waiting
    queue.put("job")
    barrier.enter()
    assert (item.granted().data, type(entry.granted())) == (b"job", latchd.Round)
    with pytest.raises(latchd.ClosedError):
        item.granted()
    with client.latch(f"{path}/latch").stand("me") as candidacy:
        term = candidacy.granted()
    assert term.state is latchd.HoldState.HELD
    with client.request_write_lock(f"{path}/lock").granted(), pytest.raises(latchd.NotAcquiredError):
        client.request_read_lock(f"{path}/lock", wait=0)


def test_holds_and_caches_can_be_waited_on(server, client, path):
    held = client.lock(path)
    assert held.changed(latchd.HoldState.HELD, timeout=0.01) is latchd.HoldState.HELD
    client.delete(held.node)
    assert held.changed(latchd.HoldState.HELD) is latchd.HoldState.LOST

    service = client.service(path[1:])
    with service.cache() as instances:
        with pytest.raises(TimeoutError):
            instances.changed(timeout=0.01)
        service.register_persistent("a:1")
        instances.changed(timeout=PATIENCE)
        assert [*instances.instances()] == ["a:1"]

    with latchd.connect(server.address) as other:
        cache = other.tree_cache(path)
    assert isinstance(cache.failed(timeout=PATIENCE), latchd.ClosedError)

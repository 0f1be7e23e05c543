"""Signals, forks, the GIL and the end of the program."""

import signal

import pytest
from conftest import Server, until

import latchd


@pytest.mark.parametrize(
    "wait",
    [
        "client.lock(path)",
        "client.pipelined().lock(path).result()",
        "asyncio.run(lock())",
    ],
)
def test_ctrl_c_ends_a_wait_and_leaves_no_claim(wait, client, path, claims, program):
    held = client.lock(path)
    waiter = program(f"""
        async def lock():
            global client
            client = await latchd.aio.connect()
            await client.lock(path)

        client = latchd.connect()
        try:
            {wait}
        except KeyboardInterrupt as interrupt:
            print("interrupted")
            sys.stdin.read()
    """)
    until(lambda: claims() == (1, 1))
    waiter.send_signal(signal.SIGINT)
    assert waiter.line() == "interrupted"
    until(lambda: claims() == (1, 0))
    assert waiter.finish() == (0, "")
    held.release()


@pytest.mark.parametrize(
    "wait",
    [
        "next(watch)",
        "held.lost()",
        "client.queue(path + '-queue').take()",
        "client.tree_cache(path).wait_for(lambda _: False)",
        "latchd.connect(f'127.0.0.1:{silent.getsockname()[1]}', connect_timeout=300)",
    ],
)
def test_ctrl_c_ends_every_kind_of_wait_and_its_blocks(wait, claims, program):
    waiter = program(f"""
        import socket
        silent = socket.create_server(("127.0.0.1", 0))
        with latchd.connect() as client, client.lock(path) as held, client.watch(path + "-quiet") as watch:
            next(watch)
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            {wait}
    """)
    status, errors = waiter.finish()
    assert (status, errors.splitlines()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")
    assert claims() == (0, 0)


@pytest.mark.parametrize("read", ["watch.next", "watch.__next__"])
def test_ctrl_c_that_comes_with_an_update_does_not_drop_it(read, program):
    reader = program(f"""
        import _thread, operator
        with latchd.connect() as client, client.counter(path).watch() as watch:
            try:
                # No bytecode runs between the two, so the signal is pending when the update is taken.
                list(map(operator.call, [_thread.interrupt_main, {read}]))
            except KeyboardInterrupt:
                client.counter(path).add()
                print(watch.next())
    """)
    assert reader.line() == "0"


def interrupt(*_):
    raise KeyboardInterrupt


def test_ctrl_c_while_an_update_is_converted_does_not_drop_it(client, path, monkeypatch):
    with client.watch(path) as watch:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(latchd.Changes, "__init__", interrupt)
            watch.next()
        client.create(path)
        assert watch.next().reset


def test_an_interrupted_one_shot_watch_keeps_its_event(client, path, monkeypatch):
    with client.watch_once(path) as once:
        client.create(path)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(latchd.Event, "__init__", interrupt)
            once.changed()
        assert once.changed().path == path


def test_heartbeats_go_on_while_another_thread_keeps_the_gil_during_a_call(program):
    holder = program("""
        import ctypes
        with latchd.connect(session_timeout=3) as client, client.lock(path) as held:
            threading.Timer(0.05, ctypes.PyDLL(None).sleep, (4,)).start()
            assert held.lost(timeout=0.5) is None
    """)
    assert holder.finish() == (0, "")


def test_a_forked_child_has_no_part_in_its_parents_session(server, claims, program):
    parent = program(f"""
        import contextlib, socket

        def connections():
            count = 0
            for descriptor in range(3, 100):
                with contextlib.suppress(OSError), socket.fromfd(descriptor, socket.AF_INET, 0) as copy:
                    count += copy.getpeername()[1:] == ({server.port},)
            return count

        def failure(call):
            try:
                call()
            except latchd.Error as error:
                return type(error).__name__

        with latchd.connect() as client, client.lock(path) as held:
            watch = client.watch(path)
            if os.fork() == 0:
                print(connections(), held.state.name, client.session_id)
                print(*map(failure, [held.release, lambda: client.get("/"), lambda: next(watch)]))
                print(latchd.connect().try_lock(path))
                sys.exit()
            print(os.wait()[1], connections(), held.state.name)
            sys.stdin.read()
    """)
    assert parent.line() == "0 LOST None"
    assert parent.line() == "LostError ClosedError ClosedError"
    assert parent.line() == "None"
    assert parent.line() == "0 1 HELD"
    assert claims() == (1, 0)
    assert parent.finish() == (0, "")


def test_children_forked_amid_busy_threads_all_connect(client, path, program):
    parent = program("""
        import multiprocessing

        def churn(number):
            while not done.is_set():
                with client.lock(f"{path}-{number % 2}"):
                    pass

        async def count():
            async with latchd.aio.connect() as own, own.lock(path + "-workers"):
                await own.counter(path).add()

        client, done = latchd.connect(), threading.Event()
        threads = [threading.Thread(target=churn, args=(number,)) for number in range(6)]
        for thread in threads:
            thread.start()
        asyncio.run(count())
        fork = multiprocessing.get_context("fork")
        workers = [fork.Process(target=lambda: asyncio.run(count())) for _ in range(30)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        done.set()
    """)
    assert parent.finish() == (0, "")
    assert client.counter(path).get() == 31


def test_a_program_that_ends_amid_calls_frees_its_locks_after_atexit(claims, program):
    holder = program("""
        import atexit
        atexit.register(lambda: print(held.state.name, client.exists(held.node) is not None))

        def churn():
            while True:
                client.lock(path + "-other").release()

        client = latchd.connect()
        held = client.lock(path)
        for work in (churn, churn, held.lost, lambda: client.lock(path), lambda: list(client.watch(path))):
            threading.Thread(target=work, daemon=True).start()
        sys.stdin.read()
    """)
    until(lambda: claims() == (1, 1))
    assert holder.communicate() == ("HELD True\n", "")
    assert holder.returncode == 0
    until(lambda: claims() == (0, 0))


def test_ctrl_c_ends_a_program_whose_server_is_silent(program, tmp_path):
    with Server(tmp_path) as server:
        holder = program(f"""
            with latchd.connect("{server.address}") as client, client.lock(path):
                print("held")
                time.sleep(300)
        """)
        assert holder.line() == "held"
        server.process.send_signal(signal.SIGSTOP)
        holder.send_signal(signal.SIGINT)
        assert holder.finish()[0] == -signal.SIGINT


def test_a_task_that_wakes_from_a_pause_is_cancelled_before_its_next_step(client, path, program):
    holder = program("""
        async def main():
            async with latchd.aio.connect(session_timeout=3) as client, client.lock(path) as held:
                asyncio.get_running_loop().call_soon(os.kill, os.getpid(), signal.SIGSTOP)
                await asyncio.sleep(0.1)
                print("went on")

        try:
            asyncio.run(main())
        except latchd.LostError as error:
            print(error.reason)
    """)
    until(lambda: client.inspect(path).holders)
    with client.lock(path):
        holder.send_signal(signal.SIGCONT)
        assert holder.line() == "SESSION_EXPIRED"


def test_warnings_go_to_logging_in_parent_and_child(program):
    logger = program("""
        import logging
        logging.basicConfig(format="%(name)s %(levelname)s %(message)s")
        latchd.connect(session_timeout=1000)
        if os.fork() == 0:
            latchd.connect(session_timeout=2000)
        else:
            os.wait()
    """)
    status, errors = logger.finish()
    warning = "latchd WARNING latchd granted a shorter session timeout asked={}s granted=300s"
    assert (status, sorted(errors.splitlines())) == (0, [warning.format(1000), warning.format(2000)])

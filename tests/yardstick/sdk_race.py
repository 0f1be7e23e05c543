"""Race each SDK against its language's ZooKeeper and etcd clients, and against the Rust client.

    python3 sdk_race.py [--rounds 3] [--seconds 2] [--languages go java] [--workloads lock-solo]

Three members of each kind run throughout. In a round every client runs each workload once, and the next round
goes in the opposite order. The tables give medians. The Rust client is `latchd bench`.

The SDKs and the peers' libraries are installed into --dir, and again when their sources change. The builds are
optimised, unless LATCHD_SDK_PROFILE=dev.

Each library has one process for the whole race, so that compiled code stays warm: see sdks/. It reads lines of
`HOSTS ROOT TASKS LOCKS WARM SECONDS`, opens a session to each of HOSTS, and answers with the cycles a second.
Task n uses the sessions and the locks ROOT/0, ROOT/1, ... in turn. Two holders of one lock end the race: a
task's first hold lasts a millisecond, so that an overlap would show.
"""

import argparse
import itertools
import os
import select
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from ensemble import Ensemble, latchd
from load import HERE, finish, start

CHECKOUT = HERE.resolve().parent.parent
# How long a run may take beyond its own time, to connect and to drain the line.
GRACE_SECONDS = 120


class Shape(NamedTuple):
    tasks: int
    sessions: int
    locks: int


class Side(NamedTuple):
    language: str
    library: str
    server: str


# As in `latchd bench`.
WORKLOADS = {"lock-solo": Shape(1, 1, 1), "lock-spread": Shape(64, 8, 64), "lock-hot": Shape(64, 64, 1)}
# Neither of Node's usual ZooKeeper clients, zookeeper and node-zookeeper-client, has a lock.
PEERS = {
    "python": {"kazoo": "zookeeper", "pyetcd": "etcd"},
    "node": {"etcd3": "etcd"},
    "go": {"go-zookeeper": "zookeeper", "clientv3": "etcd"},
    "java": {"Curator": "zookeeper", "jetcd": "etcd"},
}
# The SDKs that are built on the Rust client.
NATIVE = ("python", "node")
RUST = Side("rust", "latchd", "latchd")
# Each run has paths of its own, so that none inherits what another left.
ROOTS = (f"/race-{number}" for number in itertools.count())

# Runs a workload, with its seconds of warm-up and of counting, and gives the cycles a second.
type Runner = Callable[[str, float, float], float]
type Rates = dict[tuple[Side, str], list[float]]


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def make(target: Path, sources: list[Path], command: list[str | Path]) -> None:
    """Run the command, unless the target is newer than all the sources."""
    if target.exists() and all(source.stat().st_mtime <= target.stat().st_mtime for source in sources):
        return
    progress(f"building {target}")
    target.unlink(missing_ok=True)
    if subprocess.call(command, stdout=sys.stderr):
        sys.exit(f"could not build {target}")


def files(*folders: str) -> list[Path]:
    """The files in these folders of the checkout, without what builds leave there."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *folders]
    names = subprocess.check_output(command, cwd=CHECKOUT, text=True).split("\0")
    return [path for name in names if (path := CHECKOUT / name).is_file()]


def install(language: str, into: Path) -> Path:
    """Install an SDK and its peers, and give their load program."""
    sdk, load = into / "driver", into / "load"
    engine = ["client", "core", "sdk/Cargo.toml", "sdk/Cargo.lock"] if language in NATIVE else []
    builder = CHECKOUT / "tests/conformance/drivers" / language / "build"
    make(sdk, files(f"sdk/{language}", "proto", *engine), [builder, into])
    make(load, [sdk, *files("tests/yardstick/sdks")], [HERE / "sdks/build", language, into])
    return load


def rust_runner(cluster: Ensemble, protocol: str) -> Runner:
    def run(workload: str, warm: float, seconds: float) -> float:
        load = start(cluster.leader_first(), workload, protocol=protocol, warm=warm, seconds=seconds)
        return finish(load)[0]["per_s"]

    return run


@contextmanager
def library_runner(program: Path, side: Side, cluster: Ensemble) -> Iterator[Runner]:
    load = subprocess.Popen([program, side.library], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(workload: str, warm: float, seconds: float) -> float:
        assert load.stdin and load.stdout
        tasks, sessions, locks = WORKLOADS[workload]
        hosts = ",".join(itertools.islice(itertools.cycle(cluster.leader_first().split(",")), sessions))
        print(hosts, next(ROOTS), tasks, locks, warm, seconds, file=load.stdin, flush=True)
        if not select.select([load.stdout], [], [], warm + seconds + GRACE_SECONDS)[0]:
            sys.exit(f"{side.language} {side.library} hangs in {workload}")
        if not (answer := load.stdout.readline()):
            sys.exit(f"{side.language} {side.library} failed in {workload}")
        return float(answer)

    with load:
        try:
            yield run
        finally:
            load.kill()


def warm_up(name: str, run: Runner, workloads: list[str], seconds: float) -> None:
    """Let a just-in-time compiler see lock-spread, which warms it fastest, and then the other workloads."""
    progress(f"warming {name}")
    run("lock-spread", 0, seconds / 2)
    for workload in workloads:
        run(workload, 0, seconds / 2 / len(workloads))


def race(programs: dict[str, Path], options: argparse.Namespace) -> Rates:
    with ExitStack() as running:
        # ZooKeeper starts last: its followers leave ports unbound, which a later cluster would take.
        clusters = {kind: running.enter_context(Ensemble(kind, 3)) for kind in ("latchd", "etcd", "zookeeper")}
        runners = {RUST: rust_runner(clusters["latchd"], "grpc")}
        for language, program in programs.items():
            for library, server in {"latchd": "latchd", **PEERS[language]}.items():
                side = Side(language, library, server)
                runners[side] = running.enter_context(library_runner(program, side, clusters[server]))

        if options.jit_warm:
            warm_up("ZooKeeper", rust_runner(clusters["zookeeper"], "zookeeper"), options.workloads, options.jit_warm)
            for side, run in runners.items():
                if share := {"java": 1, "node": 0.2}.get(side.language):
                    warm_up(f"{side.language} {side.library}", run, options.workloads, options.jit_warm * share)

        rates: Rates = defaultdict(list)
        order = list(runners)
        for number in range(1, options.rounds + 1):
            for workload, side in itertools.product(options.workloads, order):
                rate = runners[side](workload, options.warm, options.seconds)
                rates[side, workload].append(rate)
                progress(f"round {number}  {workload:12} {side.language:7} {side.library:13} {rate:8.0f}/s")
            order.reverse()
        return rates


def table(heading: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [heading, *rows]]
    lines.insert(1, "|---" * len(heading) + "|")
    return "\n".join(lines)


def summary(rates: Rates, languages: list[str], workloads: list[str]) -> str:
    rows = []
    for workload, language in itertools.product(workloads, languages):
        medians = {side: median(runs) for (side, name), runs in rates.items() if name == workload}
        own, rust = medians[Side(language, "latchd", "latchd")], medians[RUST]
        peers = {library: medians[Side(language, library, server)] for library, server in PEERS[language].items()}
        best = max(peers, key=peers.__getitem__)
        # A peer that finished no cycle has not been measured, and may be the best.
        ratio = f"{own / peers[best]:.2f}" if all(peers.values()) else "-"
        share = f"{own / rust:.0%}" if rust else "-"
        rows.append([workload, language, f"{own:,.0f}", f"{best} {peers[best]:,.0f}", ratio, share])
    return table(["workload", "SDK", "cycles a second", "best peer", "ratio", "share of Rust"], rows)


def details(rates: Rates, workloads: list[str]) -> str:
    """Every client's median, with its slowest and fastest round."""

    def cell(runs: list[float]) -> str:
        return f"{median(runs):,.0f} ({min(runs):,.0f} to {max(runs):,.0f})"

    sides = dict.fromkeys(side for side, _ in rates)
    rows = [[*side, *(cell(rates[side, workload]) for workload in workloads)] for side in sides]
    return table(["language", "client", "server", *workloads], rows)


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--languages", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="counted in each run")
    parser.add_argument("--warm", type=float, default=1, help="seconds not counted, before each run")
    parser.add_argument(
        "--jit-warm", type=float, default=20, help="seconds of warm-up for each JVM; Node gets a fifth of that"
    )
    parser.add_argument("--dir", type=Path, default=cache / "latchd-sdks", help="default: %(default)s")
    parser.add_argument("--install-only", action="store_true")
    options = parser.parse_args()
    if options.rounds < 1 or options.seconds <= 0 or options.warm < 0 or options.jit_warm < 0:
        parser.error("--rounds and --seconds must be above 0, and a warm-up cannot be below")
    if not options.install_only:
        latchd()  # Fails now, rather than after the builds.

    profile = os.environ.get("LATCHD_SDK_PROFILE") or "release"
    # Go and Java have one kind of build.
    folders = {name: f"{name}-{profile}" if name in NATIVE else name for name in options.languages}
    programs = {name: install(name, options.dir.resolve() / folder) for name, folder in folders.items()}
    if not options.install_only:
        rates = race(programs, options)
        print(summary(rates, options.languages, options.workloads), details(rates, options.workloads), sep="\n\n")


if __name__ == "__main__":
    main()

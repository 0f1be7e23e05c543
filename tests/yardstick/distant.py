"""A latchd cluster whose members reach each other through a relay that delays."""

from __future__ import annotations

import socket
import statistics
import subprocess
import time
from typing import Self

from ensemble import Ensemble, free_ports
from load import tool


class Distant(Ensemble):
    """The relay takes each member's peer port. The member listens on its election port, which latchd leaves free."""

    def __init__(self, size: int, round_trip_ms: int) -> None:
        program = tool("delay")
        super().__init__("latchd", size)
        self.probe_port = free_ports(3 * size + 1)[-1]
        self.far_end = socket.create_server(("127.0.0.1", 0))
        routes = [*zip(self.peer_ports, self.election_ports), (self.probe_port, self.far_end.getsockname()[1])]
        self.relay_command = [program, f"{round_trip_ms}ms", *(f"{near}:{far}" for near, far in routes)]

    def __enter__(self) -> Self:
        self.relay = subprocess.Popen(self.relay_command, stdout=subprocess.PIPE)
        assert self.relay.stdout
        self.relay.stdout.readline()
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self.relay.kill()
        self.relay.communicate()
        self.far_end.close()

    def peer_settings(self, node: int) -> list[str]:
        return [*super().peer_settings(node), f"latchd.peerListen=127.0.0.1:{self.election_ports[node]}"]

    def measured_round_trip_ms(self) -> float:
        times = []
        with socket.create_connection(("127.0.0.1", self.probe_port)) as near, self.far_end.accept()[0] as far:
            for _ in range(21):
                start = time.monotonic()
                near.sendall(b".")
                far.sendall(far.recv(1))
                near.recv(1)
                times.append(time.monotonic() - start)
        return statistics.median(times) * 1000

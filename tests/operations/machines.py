"""Stand-ins for machines or containers: each has its own network namespace, host name and root folder."""

from __future__ import annotations

import os
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from ensemble import latchd
from processes import Dialogue

USER = 65532
BINARY = "/usr/local/bin/latchd"


@dataclass
class Machine:
    """The first name is its host name."""

    names: list[str]
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)


def ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)


def namespace(stack: ExitStack, suffix: str) -> str:
    """Makes a network namespace that lasts as long as the stack, and gives its name."""
    name = f"latchd-test-{os.getpid()}-{suffix}"
    ip(f"netns add {name}")
    stack.callback(ip, f"netns delete {name}")
    return name


class Network:
    """The machines on a bridge that leads nowhere else. Each can write only /var/lib/latchd, and is not root."""

    def __init__(self, stack: ExitStack, folder: Path, machines: list[Machine]) -> None:
        self.folder, self.machines = folder, machines
        hub = namespace(stack, "hub")
        ip(f"-n {hub} link add bridge0 up type bridge")
        hosts = "".join(f"10.0.0.{number} {' '.join(each.names)}\n" for number, each in enumerate(machines, 1))
        self.namespaces = [namespace(stack, str(index)) for index in range(len(machines))]
        for index, (machine, own) in enumerate(zip(machines, self.namespaces)):
            ip(f"-n {hub} link add port{index} up master bridge0 type veth peer name eth0 netns {own}")
            ip(f"-n {own} address add 10.0.0.{index + 1}/24 dev eth0")
            ip(f"-n {own} link set eth0 up")
            ip(f"-n {own} link set lo up")
            root = folder / str(index)
            for path in ["var/lib/latchd", "usr", "proc", "dev"]:
                (root / path).mkdir(parents=True)
            os.chown(root / "var/lib/latchd", USER, USER)
            for path in ["bin", "lib", "lib64"]:
                (root / path).symlink_to(f"usr/{path}")
            for path, text in {"/etc/hosts": hosts, **machine.files}.items():
                (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
                (root / path[1:]).write_text(text)
            stack.enter_context(Dialogue(*self.inside(index, machine.command)))

    def inside(self, index: int, command: list[str]) -> list[str]:
        machine, root = self.machines[index], self.folder / str(index)
        return [
            "ip", "netns", "exec", self.namespaces[index],
            "bwrap", "--die-with-parent", "--unshare-pid", "--unshare-uts", "--hostname", machine.names[0],
            "--ro-bind", str(root), "/", "--bind", str(root / "var/lib/latchd"), "/var/lib/latchd",
            "--ro-bind", "/usr", "/usr", "--tmpfs", "/usr/local/bin", "--ro-bind", latchd(), BINARY,
            "--proc", "/proc", "--dev", "/dev",
            "/usr/bin/setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups",
            "/usr/bin/env", "-i", *(f"{name}={value}" for name, value in machine.environment.items()), *command,
        ]  # fmt: skip

    def succeeds(self, index: int, *command: str) -> bool:
        return subprocess.call(self.inside(index, list(command))) == 0

    def answers(self, index: int, url: str) -> bool:
        return self.succeeds(index, "/usr/bin/curl", "--fail", "--silent", "--output", "/dev/null", url)

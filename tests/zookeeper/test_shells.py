"""Debian's zkCli.sh and its C client work."""

from __future__ import annotations

import subprocess
from subprocess import PIPE, STDOUT

from ensemble import Ensemble

# Each command, and a part of what it prints.
ZKCLI = [
    ("help", "getAllChildrenNumber"),
    ("create /cli first", "Created /cli"),
    ("create -s -e /cli/n- x", "Created /cli/n-0000000000"),
    ("ls /cli", "[n-0000000000]"),
    ("get -w /cli", "first"),
    ("set /cli second", "type:NodeDataChanged path:/cli"),
    ("get -s /cli", "dataVersion = 1"),
    ("sync /cli", "Sync is OK"),
    ("setquota -N 3 /cli", ""),
    ("create /cli/b", "Created /cli/b"),
    ("listquota /cli", "Output stat for /cli count=3,bytes=7"),
    ("create /cli/c", "Quota has exceeded : /cli/c"),
    ("delquota /cli", ""),
    ("create /cli/c", "Created /cli/c"),
    ("setAcl /cli/b digest:alice:x:cdrwa", ""),
    ("get /cli/b", "Insufficient permission : /cli/b"),
    ("addauth digest bob:secret", ""),
    ("setAcl /cli/c auth::r", ""),
    ("getAcl /cli/c", "'digest,'bob:x"),
    ("whoami", "digest: bob"),
    ("delete /cli", "Node not empty: /cli"),
    ("delete /cli/b", ""),
    ("deleteall /cli", ""),
    ("stat /cli", "Node does not exist: /cli\n"),
    ("config", "server.3=127.0.0.1:"),
]


def test_zkcli(cluster: Ensemble) -> None:
    commands = "".join(f"{command}\n" for command, _ in ZKCLI) + "quit\n"
    zkcli = ["/usr/share/zookeeper/bin/zkCli.sh", "-server", cluster.hosts]
    done = subprocess.run(zkcli, input=commands, stdout=PIPE, stderr=STDOUT, text=True, check=False)
    assert [command for command, expected in ZKCLI if expected not in done.stdout] == [], done.stdout


def test_the_c_client(cluster: Ensemble) -> None:
    def run(command: str) -> str:
        client = ["/usr/lib/zookeeper/bin/cli_mt", "--host", cluster.hosts.split(",")[0], "--cmd", command]
        done = subprocess.run(client, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        return done.stdout + done.stderr

    assert "rc = 0" in run("create /c")
    assert "rc = 0" in run("set /c from-c")
    assert "from-c" in run("get /c")
    assert "zookeeper" in run("ls /").split()
    assert "rc = 0" in run("delete /c")
    assert "rc = -101" in run("get /c")

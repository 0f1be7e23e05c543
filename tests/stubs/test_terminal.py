"""`latchd shell` on a terminal, and the completions in Bash."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

import pexpect
from ensemble import Ensemble, latchd

TAB, UP = "\t", "\x1b[A"


def test_the_shell_completes_remembers_and_reports_watches(tmp_path: Path) -> None:
    def start() -> pexpect.spawn:
        environment = {**os.environ, "HOME": str(tmp_path), "TERM": "xterm"}
        shell = pexpect.spawn(latchd(), ["shell", "--server", node.hosts], env=environment, timeout=60)
        shell.expect_exact("latchd> ")
        return shell

    def press(keys: str, answer: str = "") -> None:
        shell.sendline(keys)
        shell.expect_exact("\r\n")
        shell.expect_exact(answer)
        shell.expect_exact("latchd> ")

    with Ensemble("latchd", 1) as node:
        shell = start()
        press("create -p '/apps/two words' found")
        press("addauth digest ada:secret")
        press(f"ge{TAB}{TAB}\x15get -w /ap{TAB}/t{TAB}", "found")
        subprocess.run([latchd(), "set", "/apps/two words", "changed", "--server", node.hosts], check=True)
        shell.expect_exact("watch: changed /apps/two words")
        shell.sendline("watch /apps")
        shell.expect_exact("created /apps")
        shell.sendintr()
        shell.expect_exact("latchd> ")
        shell.sendeof()
        assert shell.wait() == 0

        shell = start()
        press(UP + UP, "changed")
        shell.close()
    assert "secret" not in (tmp_path / ".latchd_history").read_text()


def test_bash_completes_commands() -> None:
    script = f'source <({latchd()} completions bash); COMP_WORDS=(latchd config pub); COMP_CWORD=2'
    script += "; _latchd latchd pub config; echo ${COMPREPLY[@]}"
    assert subprocess.check_output(["bash", "-c", script], text=True) == "publish\n"

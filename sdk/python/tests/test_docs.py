"""The manual's examples run and pass the type checker, and the stub matches the native module."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import latchd

PAGES = [(Path(__file__).parents[3] / name).read_text() for name in ("docs/python.md", "README.md")]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
EXAMPLES = [example for page in PAGES for example in BLOCK.findall(page)]
PRELUDE = """
import asyncio
import latchd
def bill(token: int) -> None:
    assert token > 0
"""
CONNECT = "client = latchd.connect()\n"
# With `--strict`, an ignore that is not needed is an error.
TYPES = """
from typing import assert_type
async def check(blocking: latchd.Client, client: latchd.Client[latchd.Async]) -> None:
    assert_type(blocking.try_lock("/a"), latchd.Held[latchd.Blocking] | None)
    assert_type(blocking.pipelined().get("/a").result(), latchd.Node)
    assert_type(await asyncio.create_task(client.counter("/a").add()), int)
    async with client.write_lock("/a") as held:
        assert_type(await held.downgrade(), latchd.Held[latchd.Async])
    async for changes in client.watch("/a"):
        assert_type(changes, latchd.Changes)
    blocking.lock("/a", wait="long")  # type: ignore[arg-type]
    await blocking.get("/a")  # type: ignore[misc]
"""


def complete(example):
    return PRELUDE + ("" if "connect(" in example else CONNECT) + example


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_runs(example, server, program):
    source = complete(example).replace("a:2181,b:2181", f"{server.address},localhost:{server.port}")
    assert program(source).finish() == (0, "")


def test_the_examples_and_both_apis_are_typed(tmp_path):
    assert all(BLOCK.search(page) for page in PAGES)
    for number, example in enumerate([*EXAMPLES, TYPES]):
        (tmp_path / f"example_{number}.py").write_text(complete(example))
    subprocess.run([sys.executable, "-m", "mypy", "--strict", "."], cwd=tmp_path, check=True)


def test_the_stub_has_every_method_with_its_parameters():
    stub = ast.parse(Path(latchd.__file__).with_name("_native.pyi").read_text())
    declared, native = {}, {}
    for node in stub.body:
        if not isinstance(node, ast.ClassDef) or node.name.startswith("_"):
            continue
        for method in node.body:
            if isinstance(method, ast.FunctionDef) and not method.name.startswith("_"):
                arguments = method.args
                names = [each.arg for each in arguments.args[1:]], [each.arg for each in arguments.kwonlyargs]
                declared[node.name, method.name] = names
        for name, member in vars(getattr(latchd._native, node.name)).items():
            if not name.startswith("_"):
                parameters = [*inspect.signature(member).parameters.values()][1:] if callable(member) else []
                keywords = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
                native[node.name, name] = (
                    [each.name for each in parameters if each.name not in keywords],
                    keywords,
                )
    assert declared == native
    options = [*inspect.signature(latchd._native.connect).parameters][2:]
    assert options == [*latchd.ConnectOptions.__annotations__]

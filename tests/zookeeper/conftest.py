from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from ensemble import Ensemble
from load import CLASSPATH
from processes import await_introductions


@pytest.fixture(scope="session")
def cluster() -> Iterator[Ensemble]:
    """Three members of latchd, or with SERVER=zookeeper of ZooKeeper, to check the tests themselves."""
    with Ensemble(os.environ.get("SERVER", "latchd"), 3, "enforceQuota=true") as ensemble:
        if ensemble.kind == "latchd":
            await_introductions(ensemble)
        yield ensemble


@pytest.fixture(scope="session")
def java(tmp_path_factory: pytest.TempPathFactory) -> list[str]:
    """The command that runs one of this folder's Java classes."""
    jackson = [f"/usr/share/java/jackson-{part}.jar" for part in ("core", "databind", "annotations")]
    classes = tmp_path_factory.mktemp("classes")
    classpath = ":".join([str(classes), "/usr/share/java/slf4j-nop.jar", CLASSPATH, *jackson])
    sources = [str(source) for source in Path(__file__).parent.glob("*.java")]
    subprocess.run(["javac", "-nowarn", "-cp", classpath, "-d", str(classes), *sources], check=True)
    return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classpath]

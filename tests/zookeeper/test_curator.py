"""Stock Curator's recipes work, also when the leader dies under them."""

from __future__ import annotations

import pytest
from ensemble import Ensemble
from processes import Dialogue

RECIPES = [
    "mutex", "readWriteLock", "semaphore", "leaderLatch", "leaderSelector", "barriers", "counters",
    "queues", "cache", "serviceDiscovery", "namespaces", "dubboRegistry",
    "threadsOfOneSession", "waitsThatRunOut", "racingConsumers",
]  # fmt: skip


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_recipe_works(cluster: Ensemble, java: list[str], recipe: str) -> None:
    with Dialogue(*java, "Recipes", cluster.hosts, recipe, f"/calm-{recipe}") as program:
        assert program.hear() == "midway"
        assert program.ask("go on") == "passed"


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_recipe_survives_a_leader_kill(cluster: Ensemble, java: list[str], recipe: str) -> None:
    leader = cluster.wait_ready()
    # On the leader alone, so that every session loses its connection and must resume.
    with Dialogue(*java, "Recipes", cluster.hosts.split(",")[leader], recipe, f"/kill-{recipe}") as program:
        assert program.hear() == "midway"
        cluster.kill(leader)
        cluster.wait_ready()
        cluster.start(leader)
        cluster.wait_ready()
        assert program.ask("go on") == "passed"

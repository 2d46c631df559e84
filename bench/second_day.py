"""The commands of the second day, on a feature with a long past."""

import contextlib
import importlib
import itertools
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import graphs
from bench.large_inputs import copy_the_run
from bench.project import FRONTIER, Failed, Project

BRANCH = "cart"
REPEATS = 3
NO_FORGE = {"`status`": ("status",), "`report`": ("report",)}
ON_FORGE = {"`revise` with nothing new": ("revise",), "`pr --dry-run`": ("pr", "--dry-run")}


def measure(shrink: int) -> Iterator[tuple[str, float]]:
    """Each line's work, and the seconds until its command has answered."""
    tickets, earlier = 100 // shrink, 20 // shrink
    with Project() as project:
        build(project, tickets, earlier + 1)
        yield from time_commands(project, f"{tickets} tickets built in {earlier + 1} runs")
    with Project() as project:
        build(project, tickets, 1)
        copy_the_run(project, earlier)
        yield from time_commands(project, f"a run of {tickets} tickets and {earlier} copies of it")


def build(project: Project, tickets: int, runs: int) -> None:
    """Build a feature on its own branch, where it gains some tickets before each run."""
    graph = graphs.independent(tickets)
    project.configure()
    project.write("feature/spec.md", "# Saved carts\n\nCustomers can keep a cart for later.\n")
    project.commit()
    project.git("branch", BRANCH)
    for start, end in itertools.pairwise(n * tickets // runs for n in range(runs + 1)):
        project.git("switch", "-q", BRANCH)
        project.write_tickets(graph[start:end])
        project.commit()
        project.git("switch", "-q", "main")
        project.time(FRONTIER, "run", "feature", "--branch", BRANCH)


def time_commands(project: Project, past: str) -> Iterator[tuple[str, float]]:
    for name, words in NO_FORGE.items():
        yield f"{name} after {past}, with no forge", _median_seconds(project, FRONTIER, *words)
    with open_pull_request(project) as forge:
        for name, words in ON_FORGE.items():
            forge.requests.clear()
            seconds = _median_seconds(project, FRONTIER, *words)
            calls = len(forge.requests) // REPEATS
            yield f"{name} after {past}, on the mock GitHub, with its {calls} calls of `gh`", seconds
        yield "One call of `gh` alone, on the mock GitHub", _median_seconds(project, "gh", "api", "repos/acme/shop")


@contextlib.contextmanager
def open_pull_request(project: Project) -> Iterator[Any]:
    """Serve the mock forge, with a bare repository behind its address, and have `pr` open the pull request."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    github, serving = (importlib.import_module(f"support.forges.{name}") for name in ("github", "serving"))
    if not github.SCHEMA.exists() or not serving.CLIENTS["gh"].exists():
        raise Failed("the mock forge is not installed: run scripts/install-forge-clients")
    with serving.serve(github.MockGitHub(), "gh") as forge:
        forge.heads = str(project.directory / "origin.git")
        project.git("clone", "-q", "--bare", ".", forge.heads)
        project.git("remote", "add", "origin", forge.remote_url)
        project.git("config", f"url.{forge.heads}.insteadOf", forge.remote_url)
        wrappers = forge.env["PATH"].partition(os.pathsep)[0]
        project.env |= forge.env | {"PATH": wrappers + os.pathsep + project.env["PATH"]}
        project.time(FRONTIER, "pr")
        yield forge


def _median_seconds(project: Project, *argv: str) -> float:
    return statistics.median(project.time(*argv).seconds for _ in range(REPEATS))

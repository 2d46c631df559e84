"""Instant tickets among tens of thousands of files, where the time goes to checking those out and looking them over."""

import itertools
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import graphs
from bench.project import Project, Timed

VARIABLE = "FRONTIER_BENCH_LARGE"
FILES = 30_000


@dataclass(frozen=True)
class Figures:
    """In seconds."""

    name: str
    worktree_add: float
    one_ticket: float  # a whole run, with its baseline and review
    further_in_chain: float
    further_independent: float


def measure(repeats: int, shrink: int) -> Iterator[Figures]:
    """In a generated repository, and then in each real one that the variable names."""
    with Project() as project:
        for n in range(FILES // shrink):
            text = "".join(f"value_{n}_{line} = {n * line}\n" for line in range(100))
            project.write(f"src/{n // 1000}/{n // 20 % 50}/module_{n}.py", text)
        project.commit()
        yield _measure(project, "generated", repeats)
    for checkout in filter(None, os.environ.get(VARIABLE, "").split(os.pathsep)):
        with Project() as project:
            project.git("fetch", "-q", "--depth=1", str(Path(checkout).resolve()), "HEAD")
            project.git("reset", "-q", "--hard", "FETCH_HEAD")
            yield _measure(project, Path(checkout).name, repeats)


def _measure(project: Project, name: str, repeats: int) -> Figures:
    start = project.git("rev-parse", "HEAD").strip()
    files = len(project.git("ls-files").splitlines())

    def run(graph: graphs.Graph) -> Timed:
        project.git("reset", "-q", "--hard", start)
        shutil.rmtree(project.root / ".git/frontier", ignore_errors=True)
        return project.frontier(graph)

    def landings(graph: graphs.Graph) -> list[float]:
        run(graph)
        return [record["at"] for record in project.ledger("Landed")]

    adds, singles = [], []
    for _ in range(repeats):
        adds.append(project.time("git", "worktree", "add", "-q", "--detach", "../fresh").seconds)
        project.git("worktree", "remove", "../fresh")
        singles.append(run(graphs.independent(1)).seconds)
    in_chain = median(after - before for before, after in itertools.pairwise(landings(graphs.chain(8))))
    side_by_side = landings(graphs.independent(32))[2 * graphs.JOBS :]  # by then each slot and lane has its files
    independent = (side_by_side[-1] - side_by_side[0]) / (len(side_by_side) - 1)
    return Figures(f"{files:,} files ({name})", median(adds), median(singles), in_chain, independent)

"""The commands around a run, on the usual inputs and on far larger ones. CPU time is steady on a busy machine."""

import json
import shutil
from collections.abc import Iterator

from bench import graphs
from bench.project import AGENT, FRONTIER, Project, Timed

USUAL = 6  # tickets
WAITING = 3  # the exit code of a run with a held ticket, which can be told and resumed
HELD = "# 9999: Held\n\n**Blocked by:** None\n**Status:** needs-info\n\nIt is for later.\n"
COMMANDS = {
    "`plan`": ("plan", "feature"),
    "`status`": ("status",),
    "`logs`": ("logs",),
    "`report`": ("report",),
    "`report --json`": ("report", "--json"),
    **{f"`report --{kind}`": ("report", f"--{kind}", "-") for kind in ("html", "junit", "markdown")},
    "`clean`": ("clean",),
    "`tell`": ("tell", "9999", "Use 1024."),
    "Resuming": ("run", "feature"),
}
# Its worker writes so many files of 1 MB.
LARGE_AGENT = """[ "$FRONTIER_ROLE" != worker ] || for n in $(seq "$1"); do
    seq -f "line %06.0f of file $n, which is as long as code is" 20000 >"large-$n.txt"; git add "large-$n.txt"
done
exec "$0"
"""


def measure(shrink: int) -> Iterator[tuple[str, str, str]]:
    """Each line's work, figures and ratio."""
    tickets, runs, megabytes = 1000 // shrink, 100 // shrink, 100 // shrink
    with Project() as project:
        _build(project, USUAL)
        usual = time_commands(project)
        copy_the_run(project, runs)
        yield from _lines(f"after {runs} earlier runs, against one", time_commands(project), usual)
    with Project() as project:
        _build(project, tickets)
        yield from _lines(f"with a ledger of {tickets:,} tickets, against {USUAL}", time_commands(project), usual)
    with Project() as project:
        timed = _build(
            project, 1, agents={"scripted": {"command": ["sh", "-c", LARGE_AGENT, str(AGENT), f"{megabytes}"]}}
        )
        yield f"`run` with a change of {megabytes} MB", _figures(timed), ""
        yield from _lines("after it, against a small change", time_commands(project), usual)
    with Project() as project:
        large, small = (_import(project, count) for count in (tickets, USUAL))
        yield from _lines(f"of {tickets:,} tasks, against {USUAL}", {"`import`": large}, {"`import`": small})


def time_commands(project: Project) -> dict[str, Timed]:
    return {
        name: project.time(FRONTIER, *words, code=WAITING if words[0] == "run" else 0)
        for name, words in COMMANDS.items()
    }


def copy_the_run(project: Project, times: int) -> None:
    """They are all of the one feature, which is the worst case: only a feature's own runs are read in full."""
    runs = project.root / ".git/frontier/runs"
    latest = (runs / "0001").rename(runs / f"{times + 1:04}")
    for n in range(1, times + 1):
        shutil.copytree(latest, runs / f"{n:04}")


def _build(project: Project, tickets: int, **settings: object) -> Timed:
    project.write_tickets(graphs.independent(tickets))
    project.write("feature/9999-held.md", HELD)
    project.configure(**settings)
    project.commit()
    return project.time(FRONTIER, "run", "feature", code=WAITING)


def _import(project: Project, count: int) -> Timed:
    tasks = [
        {
            "id": n,
            "title": f"Part {n}",
            "description": "Build it.",
            "status": "pending",
            "dependencies": [n - 1][: n - 1],
        }
        for n in range(1, count + 1)
    ]
    project.write("tasks.json", json.dumps({"tasks": tasks}))
    return project.time(FRONTIER, "import", "task-master", "tasks.json", f"imported-{count}")


def _lines(work: str, large: dict[str, Timed], usual: dict[str, Timed]) -> Iterator[tuple[str, str, str]]:
    for name, timed in large.items():
        yield f"{name} {work}", f"{_figures(timed)} / {_figures(usual[name])}", f"{timed.cpu / usual[name].cpu:.1f}×"


def _figures(timed: Timed) -> str:
    return f"{timed.cpu:.2f} s of CPU, {timed.megabytes:.0f} MB"

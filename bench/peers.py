"""The tools that frontier is compared with, each at its fastest documented settings."""

import json
from pathlib import Path

from bench.graphs import JOBS, Graph, levels
from bench.project import AGENT, Project, Timed

# PATH is never searched: these are the pinned copies from scripts/install-peers.
HOME = Path(__file__).resolve().parents[1] / ".tools" / "peers"


def version(name: str) -> str:
    """Empty if it is not installed."""
    if not (HOME / "bin" / name).exists():
        return ""
    if name == "lanegate":
        return next(_lanegate_packages().glob("lanegate-*.dist-info")).stem.removeprefix("lanegate-")
    return json.loads((HOME / "node_modules" / name / "package.json").read_text())["version"]


def ralph_tui(project: Project, graph: Graph) -> Timed:
    stories = [
        {
            "id": f"US-{ticket.id}",
            "title": f"Part {ticket.id}",
            "description": "Write the part's file.",
            "acceptanceCriteria": [f"part-{ticket.id}.txt exists"],
            "priority": 1,
            "passes": False,
            "dependsOn": [f"US-{id}" for id in ticket.blocked_by],
        }
        for ticket in graph
    ]
    project.write("prd.json", json.dumps({"name": "Parts", "userStories": stories}, indent=2))
    project.write(".ralph-tui/config.toml", 'configVersion = "2.1"\nagent = "claude"\nautoCommit = true\n')
    project.write(".gitignore", ".ralph-tui/\n")
    flags = f"--prd prd.json --parallel {JOBS} --delay 0 --direct-merge --headless --no-setup --no-notify --no-sandbox"
    return project.build(graph, str(HOME / "bin" / "ralph-tui"), "run", *flags.split())


def ralphy_cli(project: Project, graph: Graph) -> Timed:
    """It has no blockers, only groups that run one after another, so each level is a group."""
    tasks = [{"title": f"Part {id}", "completed": False, "parallel_group": n} for id, n in levels(graph).items()]
    project.write("tasks.json", json.dumps({"tasks": tasks}, indent=2))
    flags = f"--json tasks.json --parallel --max-parallel {JOBS} --claude --fast --no-browser"
    return project.build(graph, str(HOME / "bin" / "ralphy-cli"), *flags.split())


def lanegate(project: Project, graph: Graph) -> Timed:
    """It reviews each ticket, and tests once, on the merged branch. Its tickets are kept out of git."""
    executor = {"type": "claude-process", "bin": str(AGENT), "max_parallel": JOBS}
    settings = {
        "executor": "worker",
        "reviewer": "checker",
        "max_parallel": JOBS,
        "autonomy": "full",
        "commit_status_changes": False,
        "static_analysis": {"enabled": False},
        "executors": {"worker": executor | {"flags": ["work"]}, "checker": executor | {"flags": ["review"]}},
        "safeguards": {"pre_merge": ["./check.sh"], "pre_merge_worktree": False},
    }
    project.write(".lanegate.yml", json.dumps(settings, indent=2))
    project.write(".gitignore", ".lanegate/*\n")
    project.write("check.sh", '#!/bin/sh\n[ ! -e seconds/check ] || sleep "$(cat seconds/check)"\n')
    (project.root / "check.sh").chmod(0o755)
    for ticket in graph:
        fields = {
            "id": f"TICK-0{ticket.id}",
            "title": f"Part {ticket.id}",
            "status": "open",
            "priority": 1,
            "touches": [f"part-{ticket.id}.txt"],
            "depends_on": [f"TICK-0{id}" for id in ticket.blocked_by],
            "parallel_safe": True,
            "autonomy": "full",
            "close_criteria": f"part-{ticket.id}.txt exists",
        }
        header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        project.write(f".lanegate/tickets/{fields['id']}.md", f"---\n{header}---\n\nWrite the part's file.\n")
    # It starts Python again under another name, which loses its virtual environment.
    project.env["PYTHONPATH"] = str(_lanegate_packages())
    flags = f"--all --max {JOBS} --no-auto-analyze --human-review none"
    return project.build(graph, str(HOME / "bin" / "lanegate"), "run", *flags.split())


def _lanegate_packages() -> Path:
    return next(HOME.glob("lanegate/lib/python*/site-packages"))


UNTESTED = ("ralph-tui", "ralphy-cli")  # these run no check and no review
PEERS = {"ralph-tui": ralph_tui, "ralphy-cli": ralphy_cli, "lanegate": lanegate}

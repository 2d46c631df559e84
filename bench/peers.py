"""The tools that frontier is compared with, each at its fastest documented settings. Neither runs a check."""

import json
from pathlib import Path

from bench.graphs import JOBS, Graph, levels
from bench.project import Project, Timed

# PATH is never searched: these are the pinned copies from scripts/install-peers.
HOME = Path(__file__).resolve().parents[1] / ".tools" / "peers"


def version(name: str) -> str:
    """Empty if it is not installed."""
    if not (HOME / "bin" / name).exists():
        return ""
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


PEERS = {"ralph-tui": ralph_tui, "ralphy-cli": ralphy_cli}

"""Imports point one way, and the scheduler does no I/O."""

import ast
import subprocess
import sys
from pathlib import Path

import frontier

SOURCE = Path(frontier.__file__).parent
LAYERS = [
    "__main__",
    "cli",
    "report",
    "setup",
    "run",
    "ledger",
    "importers",
    "agents",
    "git",
    "schedule",
    "tickets",
    "config",
    "process",
    "model",
    "errors",
    "text",
    "__init__",
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    for path in SOURCE.rglob("*.py"):
        layer = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for name in imports(path):
            if name.startswith("frontier."):
                assert LAYERS.index(name.split(".")[1]) >= LAYERS.index(layer), f"{path} imports {name}"


def test_the_scheduler_imports_nothing_that_does_io():
    pure = {"collections", "dataclasses", "enum", "frontier", "graphlib", "heapq", "itertools", "networkx", "typing"}
    for path in (SOURCE / "schedule").glob("*.py"):
        assert {name.split(".")[0] for name in imports(path)} <= pure, path


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "frontier", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "click" in loaded
    assert not loaded & {"asyncio", "jinja2", "markdown_it", "networkx", "psutil", "pygit2", "rich", "yaml"}

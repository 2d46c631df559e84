"""The layout: imports point down, each package keeps to its job."""

import ast
import dataclasses
import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import frontier

SOURCE = Path(frontier.__file__).parent
MODULES = sorted(SOURCE.rglob("*.py"))
LAYERS = [
    "__main__",
    "cli",
    "ci",
    "report",
    "init",
    "commands",
    "engine",
    "presence",
    "steps",
    "workspace",
    "agents",
    "cluster",
    "jobs",
    "results",
    "ledger",
    "schedule",
    "importers",
    "forge",
    "tickets",
    "git",
    "model",
    "config",
    "shell",
    "file_locks",
    "process",
    "marks",
    "pauses",
    "disk",
    "errors",
    "text",
    "__init__",
]
MUST_NOT_KNOW = {
    "report": {"init", "commands", "engine", "steps", "workspace", "agents", "cluster", "jobs"},
    "steps": {"engine", "ledger", "schedule"},
    "workspace": {"ledger", "schedule"},
    "cluster": {"ledger", "schedule", "tickets"},
    "jobs": {"ledger", "schedule", "tickets"},
    "model": {"config", "process", "marks", "disk"},
}


def package_of(path):
    return path.relative_to(SOURCE).parts[0].removesuffix(".py")


def nodes(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kind)]


def imports(path):
    for node in nodes(path, ast.Import | ast.ImportFrom):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        else:
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def packages_imported(path):
    return {name.split(".")[1] for name in imports(path) if name.startswith("frontier.")}


def test_imports_point_down():
    for path in MODULES:
        for package in packages_imported(path):
            assert LAYERS.index(package) >= LAYERS.index(package_of(path)), f"{path} imports {package}"


@pytest.mark.parametrize("package", MUST_NOT_KNOW)
def test_a_package_does_not_know_what_is_none_of_its_business(package):
    for path in (SOURCE / package).rglob("*.py"):
        assert not packages_imported(path) & MUST_NOT_KNOW[package], path


def test_no_step_reaches_the_ledger_or_the_engine_even_indirectly():
    steps = [".".join(path.relative_to(SOURCE.parent).with_suffix("").parts) for path in SOURCE.glob("steps/**/*.py")]
    program = f"import sys, {', '.join(steps)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "frontier.steps.lane.land" in loaded
    assert not {"frontier.ledger", "frontier.engine"} & set(loaded)


def test_only_the_engine_writes_the_ledger():
    def importers(module):
        return [path for path in MODULES if any(f"{name}.".startswith(f"{module}.") for name in imports(path))]

    assert importers("frontier.ledger.writer") == [SOURCE / "engine/journal.py"]
    for path in importers("frontier.engine.journal"):
        if package_of(path) != "engine":  # it may hand a journal on, and no more
            used = [node for node in nodes(path, ast.Attribute) if getattr(node.value, "id", "") == "journal"]
            assert {node.attr for node in used} <= {"history"}, path


def test_what_steps_are_given_is_frozen():
    given = []
    for path in SOURCE.glob("steps/**/*.py"):
        module = importlib.import_module(".".join(path.relative_to(SOURCE.parent).with_suffix("").parts))
        given += [getattr(module, node.name) for node in nodes(path, ast.ClassDef)]
    given = [kind for kind in given if dataclasses.is_dataclass(kind)]
    given += [field.type for kind in given for field in dataclasses.fields(kind)]
    frozen = {kind.__name__: kind.__dataclass_params__.frozen for kind in given if dataclasses.is_dataclass(kind)}
    assert {"Project", "Repo", "PathPolicy", "Config", "WorkRequest", "LandRequest"} <= set(frozen)
    assert all(frozen.values()), frozen


def test_the_scheduler_imports_nothing_that_does_io():
    pure = {
        "bisect",
        "collections",
        "dataclasses",
        "enum",
        "frontier",
        "itertools",
        "msgspec",
        "networkx",
        "typing",
    }
    for path in (SOURCE / "schedule").glob("*.py"):
        assert {name.split(".")[0] for name in imports(path)} <= pure, path
        assert packages_imported(path) <= {"schedule", "model", "text"}, path


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "frontier", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "click" in loaded
    assert not loaded & {"asyncio", "jinja2", "markdown_it", "networkx", "psutil", "pygit2", "rich", "yaml"}


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, which is Debian 12's, matches `(?:a|b)*+` wrongly. It gets `(?>(?:a|b)*)` right."""
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")
    files = (Path(__file__).parents[1] / "src").rglob("*.py")
    assert [file.name for file in files if possessive.search(file.read_text(encoding="utf-8"))] == []

"""Renderers know a run or a plan only through its view."""

import ast
from pathlib import Path

import pytest

import frontier

SOURCE = Path(frontier.__file__).parent
RENDERERS = [path for name in ("terminal", "html", "export") for path in sorted(SOURCE.glob(f"report/{name}/*.py"))]


def imported_files(path):
    """The modules of frontier's that this one imports, in functions too."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    stems = [SOURCE.parent.joinpath(*name.split(".")) for name in names if name.startswith("frontier.")]
    return {file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.exists()}


def packages_reached(path):
    reached, todo = set(), [path]
    while todo:
        new = imported_files(todo.pop()) - reached
        reached |= new
        todo += new
    return {file.relative_to(SOURCE).parts[0] for file in reached}


@pytest.mark.parametrize("path", RENDERERS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_renderer_reaches_no_ledger_scheduler_or_ticket_reader(path):
    assert not packages_reached(path) & {"ledger", "schedule", "tickets"}


def test_an_indirect_import_would_be_noticed():
    assert RENDERERS
    assert "ledger" in packages_reached(SOURCE / "report/progress_lines.py")
    assert "schedule" in packages_reached(SOURCE / "cli/plan.py")

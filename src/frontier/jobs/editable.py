"""Pythons that have the user's checkout installed, as after `pip install -e .`.

`sitecustomize` points such a Python at the worktree, but a command loses that module if it replaces PYTHONPATH or
passes -I, and nothing shows that it has. So where no fence hides the checkout, these Pythons are refused.
"""

import asyncio
import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from frontier import process
from frontier.errors import Problem
from frontier.jobs.checkouts import Checkouts, PathKind

_TIMEOUT = 30  # seconds for a Python to describe itself
# The project's own Python runs this. An editable install is either on `sys.path` or has a record (PEP 610).
_PRINT_SOURCES = """
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import glob, json, os, urllib.parse
places = list(sys.path)
for entry in sys.path:
    for record in glob.glob(os.path.join(glob.escape(entry), "*.dist-info", "direct_url.json")):
        with open(record) as file:
            origin = json.load(file)
        if origin.get("dir_info", {}).get("editable"):
            places.append(urllib.parse.unquote(urllib.parse.urlparse(origin["url"]).path))
print(json.dumps(places))
"""
_REMEDY = (
    'Give each worktree its own environment: setup = "python3 -m venv .venv && .venv/bin/pip install -e ." with '
    ".venv/bin in `check`. Then deactivate your own environment, or uninstall the project from it. With the fence, "
    "none of this is needed."
)


async def find_problems(checkouts: Checkouts, environments: Iterable[Path] = ()) -> list[Problem]:
    """Return a problem if the Python on PATH, or in one of these environments, can lead a check to a checkout."""
    if checkouts.can_be_hidden:
        return []
    repo = checkouts.repo
    found = [shutil.which(name, path=repo.env.get("PATH")) for name in ("python", "python3")]
    found += [shutil.which(environment / "bin/python") for environment in environments]
    programs = list(dict.fromkeys(program for program in found if program))
    sources = await asyncio.gather(*(_list_import_paths(checkouts, program) for program in programs))
    for program, paths in zip(programs, sources, strict=True):
        for located in filter(None, map(checkouts.locate, paths)):
            if located.kind in (PathKind.SOURCE, PathKind.BUILT):
                what = (
                    f"{program} imports from {located.path}. With no fence, tests could load that and not the change."
                )
                return [Problem(what, _REMEDY, code="editable-install")]
    return []


async def _list_import_paths(checkouts: Checkouts, program: str) -> list[str]:
    """Return the directories that a Python imports from when it has no PYTHONPATH."""
    repo = checkouts.repo
    env = {name: value for name, value in repo.env.items() if name != "PYTHONPATH"}
    argv = [program, "-B", "-c", _PRINT_SOURCES]
    try:
        _, out = await process.capture(
            process.ChildSpec(argv, repo.root, env, _TIMEOUT, next(repo.marks.unused_job_marks))
        )
        return list(json.loads(out.splitlines()[-1]))
    except (OSError, ValueError, IndexError):  # Python 2, or one that does not start
        return []

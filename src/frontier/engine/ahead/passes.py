"""The trees that have lately passed in a cold lane, so that a baseline need not test them again.

They are kept beside the ledgers, since `doctor` leaves none. Losing the file costs one check.
"""

import contextlib
import json
import os
import time
from collections.abc import Iterable

from frontier.disk import write_atomically
from frontier.git.objects import blob_id
from frontier.model.assignments import digest
from frontier.steps.project import Project

FRESH_FOR = 2 * 3600  # seconds
_VARIABLES = ("PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_ENV")


def has_passed(project: Project, fenced: bool, commit: str, commands: Iterable[str]) -> bool:
    known = _read(project)
    return all(_key(project, fenced, commit, command) in known for command in commands)


def note(project: Project, fenced: bool, commit: str, commands: Iterable[str], passed: bool) -> None:
    known = _read(project)
    for key in (_key(project, fenced, commit, command) for command in commands):
        if passed:
            known[key] = time.time()
        else:
            known.pop(key, None)
    with contextlib.suppress(OSError):
        write_atomically(project.repo.store / "passes.json", json.dumps(known))


def _read(project: Project) -> dict[str, float]:
    try:
        stored = json.loads((project.repo.store / "passes.json").read_bytes())
        return {key: at for key, at in stored.items() if 0 <= time.time() - at < FRESH_FOR}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _key(project: Project, fenced: bool, commit: str, command: str) -> str:
    """Names the tree, the command, and all else that frontier knows to decide how it ends."""
    config = project.config
    copies = [f"{path} {blob_id(path)}" for path in project.files.copied_files]
    variables = [os.environ.get(name, "") for name in _VARIABLES]
    settings = [config.setup, str(fenced), str(config.timeout), *project.files.copies]
    if config.cluster:
        settings.append(config.cluster)
    return digest(project.repo.objects.tree_id(commit), command, *settings, *copies, *variables)

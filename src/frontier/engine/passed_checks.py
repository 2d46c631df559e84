"""The trees that have passed. A baseline need not repeat a recent pass, and a red one can tell of an old pass.

They are kept beside the ledgers, since `doctor` leaves none. Losing the file costs one check.
"""

import contextlib
import os
import time
from collections.abc import Iterable

import msgspec

from frontier.disk import write_atomically
from frontier.git.objects import hash_file
from frontier.model.assignments import digest
from frontier.steps.project import Project

FRESH_FOR = 2 * 3600  # seconds
MOST_KEPT = 500
_VARIABLES = ("PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_ENV", "CI")


class _Pass(msgspec.Struct):
    """When a command last passed on a tree."""

    at: float
    is_reusable: bool  # it was in a cold lane, it was not flaky, and no red has followed


def can_be_reused(project: Project, fenced: bool, commit: str, commands: Iterable[str]) -> bool:
    """Return whether these commands have all passed on this commit's tree so lately that they need not run."""
    known = _read(project)
    passes = (known.get(_key(project, fenced, commit, command)) for command in commands)
    return all(one and one.is_reusable and 0 <= time.time() - one.at < FRESH_FOR for one in passes)


def have_ever_passed(project: Project, fenced: bool, commit: str, commands: Iterable[str]) -> bool:
    """Return whether these commands have all passed on this commit's tree at some time."""
    known = _read(project)
    return all(_key(project, fenced, commit, command) in known for command in commands)


def record_pass(project: Project, fenced: bool, commit: str, commands: Iterable[str], is_reusable: bool) -> None:
    """Store that these commands have passed on this commit's tree just now."""
    known = _read(project)
    for command in commands:
        known[_key(project, fenced, commit, command)] = _Pass(time.time(), is_reusable)
    _write(project, known)


def record_red(project: Project, fenced: bool, commit: str, commands: Iterable[str]) -> None:
    """Store that these commands have failed on this commit's tree, so that no earlier pass is reused."""
    known = _read(project)
    for key in known.keys() & {_key(project, fenced, commit, command) for command in commands}:
        known[key].is_reusable = False
    _write(project, known)


def _read(project: Project) -> dict[str, _Pass]:
    """Return the stored passes by key, or none if the file is missing or damaged."""
    try:
        return msgspec.json.decode((project.repo.state_dir / "passes.json").read_bytes(), type=dict[str, _Pass])
    except (OSError, msgspec.DecodeError):
        return {}


def _write(project: Project, known: dict[str, _Pass]) -> None:
    """Store the latest of these passes. A failure only costs a check, and is ignored."""
    latest = sorted(known.items(), key=lambda item: item[1].at)[-MOST_KEPT:]
    with contextlib.suppress(OSError):
        write_atomically(project.repo.state_dir / "passes.json", msgspec.json.encode(dict(latest)).decode())


def _key(project: Project, fenced: bool, commit: str, command: str) -> str:
    """Return a digest of the tree, the command, and all else that frontier knows to decide how the command ends."""
    config = project.config
    copies = [f"{path} {hash_file(path)}" for path in project.files.copied_files]
    variables = [os.environ.get(name, "") for name in _VARIABLES]
    settings = [config.setup, str(fenced), str(config.timeout), *project.files.copies]
    if config.cluster:
        settings.append(config.cluster)
    return digest(project.repo.objects.tree_id(commit), command, *settings, *copies, *variables)

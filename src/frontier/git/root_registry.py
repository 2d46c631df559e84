"""The record of the directories that hold a repository's worktrees. Every command reads it, so all of them agree."""

import contextlib
import os
from pathlib import Path

import msgspec

_FILE = "places.json"
OWNER_FILE = (
    ".frontier-repository"  # a file in a root, which names the git directory of the repository that uses the root
)


class WorktreeRoot(msgspec.Struct, frozen=True):
    """A directory that holds one repository's worktrees, and nothing else but links to what is beside its checkout."""

    top: str
    chosen_for: str = ""  # the directory that `worktrees` named, or "" if it was not set
    directories: tuple[str, ...] = ()  # where worktrees were made, at or below `top`, the latest first
    links: tuple[str, ...] = ()  # the links to the checkout's siblings that frontier has made


def read(store: Path, common_dir: Path) -> list[WorktreeRoot]:
    """Return a repository's roots, the latest first.

    A repository that was copied or moved brings the file along, and has no claim to the original's roots.
    """
    return _read_all(store).get(str(common_dir), [])


def write(store: Path, common_dir: Path, roots: list[WorktreeRoot]) -> None:
    draft = store / f"{_FILE}.{os.getpid()}"
    draft.write_bytes(msgspec.json.encode(_read_all(store) | {str(common_dir): roots}))
    draft.replace(store / _FILE)


def is_free_for(top: Path, common_dir: Path) -> bool:
    """Return whether a directory is this repository's, or nobody's and empty. Two clones may have one setting."""
    with contextlib.suppress(OSError):
        return (top / OWNER_FILE).read_bytes() == os.fsencode(common_dir)
    try:
        return not os.listdir(top)
    except OSError:
        return not os.path.lexists(top)


def _read_all(store: Path) -> dict[str, list[WorktreeRoot]]:
    try:
        return msgspec.json.decode((store / _FILE).read_bytes(), type=dict[str, list[WorktreeRoot]])
    except (OSError, msgspec.DecodeError):  # then worktrees in other roots count as the user's, and are left alone
        return {}

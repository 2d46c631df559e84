"""The record of where a repository's worktrees have been put. Every command reads it, so all of them agree."""

import contextlib
import os
from pathlib import Path

import msgspec

FILE = "places.json"
OWNER = ".frontier-repository"  # in a place, the git directory of the repository that uses it


class Place(msgspec.Struct, frozen=True):
    """A directory that holds one repository's worktrees, and nothing else but links to what is beside its checkout."""

    top: str
    chosen_for: str = ""  # the directory that `worktrees` named, or "" if it was not set
    directories: tuple[str, ...] = ()  # those at or below the top in which worktrees were made, the latest first
    links: tuple[str, ...] = ()


def read(store: Path, common_dir: Path) -> list[Place]:
    """The latest first. A repository that was copied or moved brings the file along, and has no claim to those."""
    return _read_all(store).get(str(common_dir), [])


def write(store: Path, common_dir: Path, places: list[Place]) -> None:
    draft = store / f"{FILE}.new"
    draft.write_bytes(msgspec.json.encode(_read_all(store) | {str(common_dir): places}))
    draft.replace(store / FILE)


def is_free_for(top: Path, common_dir: Path) -> bool:
    """Whether it is this repository's, or nobody's and empty. Two clones may have the same setting."""
    with contextlib.suppress(OSError):
        return (top / OWNER).read_bytes() == os.fsencode(common_dir)
    try:
        return not os.listdir(top)
    except OSError:
        return not os.path.lexists(top)


def _read_all(store: Path) -> dict[str, list[Place]]:
    try:
        return msgspec.json.decode((store / FILE).read_bytes(), type=dict[str, list[Place]])
    except (OSError, msgspec.DecodeError):  # then worktrees in other places count as the user's, and are left alone
        return {}

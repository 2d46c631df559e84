"""Where Git LFS keeps the content for which a commit has only a pointer."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from frontier.git.repo import Repo

_LONGEST_POINTER = 1024  # bytes
_POINTER = re.compile(rb"version https://.*?^oid sha256:([0-9a-f]{64})$", re.DOTALL | re.MULTILINE)


def directory(repo: Repo) -> Path:
    return repo.common_dir / repo.lfs_storage / "objects"


def lend(repo: Repo, private: Path) -> None:
    """Give a private repository links to the user's objects, so that `git lfs prune` there removes only links."""
    store = private / "lfs/objects"
    for name in set(_objects_in(directory(repo))) - set(_objects_in(store)):
        (store / name).parent.mkdir(parents=True, exist_ok=True)
        (store / name).unlink(missing_ok=True)
        (store / name).symlink_to(directory(repo) / name)


def take_back(repo: Repo, private: Path) -> None:
    """Move the objects that a job has made or fetched into the user's store."""
    store = private / "lfs/objects"
    for name in _objects_in(store):
        if not (store / name).is_symlink():
            (directory(repo) / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(store / name, directory(repo) / name)


def _objects_in(store: Path) -> Iterator[str]:
    for folder, _, names in os.walk(store):
        files = (os.path.join(folder, name) for name in names if len(name) == 64)
        yield from (os.path.relpath(file, store) for file in files if os.path.exists(file))


def object_of(repo: Repo, entry: str) -> Path | None:
    """None unless the entry is a pointer, and this clone has what it points at."""
    pointer = _POINTER.match(repo.objects.content(entry, most=_LONGEST_POINTER) or b"")
    if not pointer:
        return None
    id = pointer[1].decode()
    file = directory(repo) / id[:2] / id[2:4] / id
    return file if file.is_file() else None

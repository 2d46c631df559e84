"""Where Git LFS keeps the content for which a commit has only a pointer."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from frontier.git.repo import Repo

_MAX_POINTER_BYTES = 1024
_POINTER = re.compile(rb"version https://.*?^oid sha256:([0-9a-f]{64})$", re.DOTALL | re.MULTILINE)


def objects_dir(repo: Repo) -> Path:
    """Return the directory of the user's LFS objects."""
    return repo.common_dir / repo.lfs_storage / "objects"


def link_objects(repo: Repo, private: Path) -> None:
    """Give a private repository links to the user's objects, so that `git lfs prune` there removes only links."""
    store = private / "lfs/objects"
    for name in set(_list_objects(objects_dir(repo))) - set(_list_objects(store)):
        (store / name).parent.mkdir(parents=True, exist_ok=True)
        (store / name).unlink(missing_ok=True)
        (store / name).symlink_to(objects_dir(repo) / name)


def collect_objects(repo: Repo, private: Path) -> None:
    """Move the objects that a job has made or fetched into the user's store."""
    store = private / "lfs/objects"
    for name in _list_objects(store):
        if not (store / name).is_symlink():
            (objects_dir(repo) / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(store / name, objects_dir(repo) / name)


def _list_objects(store: Path) -> Iterator[str]:
    """Yield the relative path of each object in an LFS store, skipping broken links."""
    for folder, _, names in os.walk(store):
        files = (os.path.join(folder, name) for name in names if len(name) == 64)
        yield from (os.path.relpath(file, store) for file in files if os.path.exists(file))


def find_object(repo: Repo, entry: str) -> Path | None:
    """Return the file that an LFS pointer names, or None if the entry is no pointer or this clone lacks the file."""
    pointer = _POINTER.match(repo.objects.content(entry, max_bytes=_MAX_POINTER_BYTES) or b"")
    if not pointer:
        return None
    id = pointer[1].decode()
    file = objects_dir(repo) / id[:2] / id[2:4] / id
    return file if file.is_file() else None

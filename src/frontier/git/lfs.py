"""Where Git LFS keeps the content for which a commit has only a pointer."""

import re
from pathlib import Path

from frontier.git.repo import Repo

_LONGEST_POINTER = 1024  # bytes
_POINTER = re.compile(rb"version https://.*?^oid sha256:([0-9a-f]{64})$", re.DOTALL | re.MULTILINE)


def directory(repo: Repo) -> Path:
    return repo.common_dir / "lfs" / "objects"


def object_of(repo: Repo, entry: str) -> Path | None:
    """None unless the entry is a pointer, and this clone has what it points at."""
    pointer = _POINTER.match(repo.objects.content(entry, most=_LONGEST_POINTER) or b"")
    if not pointer:
        return None
    id = pointer[1].decode()
    file = directory(repo) / id[:2] / id[2:4] / id
    return file if file.is_file() else None

"""Keeping checkouts quick in a long run, during which git's own repacking is off."""

import contextlib

from frontier.errors import GitError
from frontier.git.repo import Repo

_FILE_MODES = ("100644", "100755")


async def pack_files(repo: Repo, old: str, new: str) -> None:
    """Pack the files that changed between two commits, as git reads a packed file several times as fast.

    Nothing is deleted, so no job can be disturbed.
    """
    entries = (change.new.partition(" ") for change in repo.objects.changes(old, new))
    ids = "".join(f"{id}\n" for mode, _, id in entries if mode in _FILE_MODES)
    packs = repo.common_dir / "objects/pack/pack"
    only_loose = ("--incremental", "--local", "--non-empty")
    with contextlib.suppress(GitError):  # then checkouts are only slower
        await repo.run("pack-objects", "--quiet", "--window=0", *only_loose, str(packs), stdin=ids.encode())

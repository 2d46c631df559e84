"""Links that lead from a worktree into the user's checkout, through which a test would load the user's code."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from frontier.jobs.checkouts import Checkouts, Content

_DEEPEST = 8  # directories
_PACKAGES = "node_modules"


def into_checkout(checkouts: Checkouts, worktree: Path) -> list[str]:
    """Each as "link -> target". A link to Markdown, a Python environment or one untracked file is harmless."""
    found = []
    for link in _links(str(worktree), _DEEPEST):
        target = os.path.realpath(link)
        if target.startswith(f"{worktree}/") or target.endswith(".md"):
            continue
        spot = checkouts.locate(target)
        if spot and spot.content in (Content.SOURCE, Content.BUILT, Content.DIRECTORY):
            found.append(f"{os.path.relpath(link, worktree)} -> {target}")
    return sorted(found)


def _links(directory: str, depth: int) -> Iterator[str]:
    entries: list[os.DirEntry[str]] = []
    with contextlib.suppress(OSError), os.scandir(directory) as listing:
        entries = list(listing)
    holds_packages = os.path.basename(directory) == _PACKAGES
    for entry in entries:
        if entry.is_symlink():
            yield entry.path
        if depth == 0 or entry.name in (".git", "__pycache__"):
            continue
        if holds_packages:
            if entry.name.startswith("@") or entry.name == ".bin":  # what is inside each package would take too long
                yield from _links(entry.path, 0)
        elif entry.name == "site-packages":
            yield from _links(entry.path, 0)
        elif entry.name == _PACKAGES or entry.is_dir(follow_symlinks=False):  # shared packages may link back
            yield from _links(entry.path, depth - 1)

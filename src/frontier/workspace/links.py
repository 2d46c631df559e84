"""Links that lead from a worktree into the user's checkout, through which a test would load the user's code."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from frontier.jobs.checkouts import Checkouts, PathKind

_MAX_DEPTH = 8
_NODE_MODULES = "node_modules"


def find_links_into_checkout(checkouts: Checkouts, worktree: Path) -> list[str]:
    """Return each link from a worktree into the checkout, as "link -> target".

    A link to Markdown, to a Python environment or to one untracked file is harmless, and is left out.
    """
    links = []
    for link in _walk_links(str(worktree), _MAX_DEPTH):
        target = os.path.realpath(link)
        if target.startswith(f"{worktree}/") or target.endswith(".md"):
            continue
        location = checkouts.locate(target)
        if location and location.kind in (PathKind.SOURCE, PathKind.BUILT, PathKind.DIRECTORY):
            links.append(f"{os.path.relpath(link, worktree)} -> {target}")
    return sorted(links)


def _walk_links(directory: str, depth: int) -> Iterator[str]:
    """Yield the symbolic links under a directory, down to `depth`, without looking inside installed packages."""
    entries: list[os.DirEntry[str]] = []
    with contextlib.suppress(OSError), os.scandir(directory) as listing:
        entries = list(listing)
    holds_packages = os.path.basename(directory) == _NODE_MODULES
    for entry in entries:
        if entry.is_symlink():
            yield entry.path
        if depth == 0 or entry.name in (".git", "__pycache__"):
            continue
        if holds_packages:
            if entry.name.startswith("@") or entry.name == ".bin":  # what is inside each package would take too long
                yield from _walk_links(entry.path, 0)
        elif entry.name == "site-packages":
            yield from _walk_links(entry.path, 0)
        elif entry.name == _NODE_MODULES or entry.is_dir(follow_symlinks=False):  # shared packages may link back
            yield from _walk_links(entry.path, depth - 1)

"""What the project's manifests name outside the checkout, as in `file:../shared`."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from frontier.git.repo import Repo
from frontier.tickets import manifests

_PATTERNS = [f":(glob)**/{name}" for name in (*manifests.NAMES, f"{manifests.REQUIREMENTS_FOLDER}/*")]


async def find(repo: Repo) -> dict[PurePosixPath, Path]:
    """Each outermost directory or file, by the way to it from the checkout: `../libs`, for `../libs/a`."""
    root = repo.root
    tracked = await repo.names("ls-files", "-z", "--", *_PATTERNS)
    return named_by(repo, [*tracked, *_manifests_in(root, ".")])  # go.work is often ignored


def named_by(repo: Repo, files: Iterable[str], commit: str = "") -> dict[PurePosixPath, Path]:
    """The same for the manifests among these, as the commit has them, or else the checkout."""
    waiting = sorted(set(filter(manifests.is_manifest, files)))
    seen = set(waiting)
    found = {}
    while waiting:
        for path in _named_outside(repo, waiting.pop(), commit):
            parts = PurePosixPath(path).parts
            way = PurePosixPath(*parts[: parts.count("..") + 1])
            if target := _locate(repo, str(way)):
                found[way] = target
                # Most tools follow a sibling's own `../base` from the link, and not from where the link leads.
                more = set(_manifests_in(_locate(repo, path), path)) - seen
                seen |= more
                waiting += more
    return found


def _named_outside(repo: Repo, manifest: str, commit: str) -> Iterator[str]:
    """By the shortest way. A way back into the checkout is left out, since a job must not load that code."""
    content = b""
    if commit and not manifest.startswith("../"):
        content = repo.objects.read(commit, manifest) or b""
    else:
        with contextlib.suppress(OSError):
            content = (_locate(repo, manifest) or repo.root / manifest).read_bytes()
    for path in manifests.named_paths(manifest, content):
        if path.startswith("../"):
            shortest = os.path.relpath(repo.root / path, repo.root)
            if shortest.startswith("../") and not shortest.endswith("/.."):
                yield shortest


def _locate(repo: Repo, path: str) -> Path | None:
    """Where a run starts in a linked worktree, the siblings may be beside the main checkout only."""
    if not path.startswith("../"):
        return None
    for checkout in (repo.root, repo.main_checkout):
        place = Path(os.path.realpath(os.path.normpath(checkout / path)))
        if os.path.exists(place) and not any(map(place.is_relative_to, (repo.root, repo.main_checkout))):
            return place
    return None


def _manifests_in(directory: Path | None, way: str) -> list[str]:
    try:
        names = os.listdir(directory) if directory else []
    except OSError:
        return []
    return [str(PurePosixPath(way, name)) for name in names if manifests.is_manifest(name)]

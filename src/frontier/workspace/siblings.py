"""Siblings: the files and directories outside the checkout that its manifests name, as in `file:../shared`."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from frontier.git.repo import Repo
from frontier.tickets import manifests

_PATTERNS = [f":(glob)**/{name}" for name in (*manifests.MANIFEST_GLOBS, f"{manifests.REQUIREMENTS_FOLDER}/*")]


async def find(repo: Repo) -> dict[PurePosixPath, Path]:
    """Return each sibling's real path, by its outermost path from the checkout: `../libs`, for `../libs/a`."""
    root = repo.root
    tracked = await repo.run_fields("ls-files", "-z", "--", *_PATTERNS)
    return find_in_manifests(repo, [*tracked, *_list_manifests(root, ".")])  # go.work is often ignored


def find_in_manifests(repo: Repo, files: Iterable[str], commit: str = "") -> dict[PurePosixPath, Path]:
    """Return the siblings that the manifests among `files` name, as `commit` or else the checkout has them."""
    waiting = sorted(set(filter(manifests.is_manifest, files)))
    seen = set(waiting)
    siblings = {}
    while waiting:
        for path in _read_outside_paths(repo, waiting.pop(), commit):
            parts = PurePosixPath(path).parts
            outermost = PurePosixPath(*parts[: parts.count("..") + 1])
            if target := _locate(repo, str(outermost)):
                siblings[outermost] = target
                # Most tools follow a sibling's own `../base` from the link, and not from where the link leads.
                more = set(_list_manifests(_locate(repo, path), path)) - seen
                seen |= more
                waiting += more
    return siblings


def _read_outside_paths(repo: Repo, manifest: str, commit: str) -> Iterator[str]:
    """Yield the shortest relative path to each thing outside the checkout that a manifest names.

    A path that leads back into the checkout is left out, since a job must not load that code.
    """
    content = b""
    if commit and not manifest.startswith("../"):
        content = repo.objects.read_file(commit, manifest) or b""
    else:
        with contextlib.suppress(OSError):
            content = (_locate(repo, manifest) or repo.root / manifest).read_bytes()
    for path in manifests.parse_local_paths(manifest, content):
        if path.startswith("../"):
            shortest = os.path.relpath(repo.root / path, repo.root)
            if shortest.startswith("../") and not shortest.endswith("/.."):
                yield shortest


def _locate(repo: Repo, path: str) -> Path | None:
    """Return the real path of a sibling, or None if it is missing or leads into the checkout.

    Where a run starts in a linked worktree, the siblings may be beside the main checkout only.
    """
    if not path.startswith("../"):
        return None
    for checkout in (repo.root, repo.main_checkout):
        real = Path(os.path.realpath(os.path.normpath(checkout / path)))
        if os.path.exists(real) and not any(map(real.is_relative_to, (repo.root, repo.main_checkout))):
            return real
    return None


def _list_manifests(directory: Path | None, prefix: str) -> list[str]:
    """Return the manifests in a directory, as paths that begin with `prefix`."""
    try:
        names = os.listdir(directory) if directory else []
    except OSError:
        return []
    return [str(PurePosixPath(prefix, name)) for name in names if manifests.is_manifest(name)]

"""Matching paths against the patterns of `setup_inputs`, `caches` and `results`."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def match_any(patterns: tuple[str, ...], paths: Iterable[str]) -> bool:
    """Return whether any of the paths matches the patterns.

    As in a .gitignore, a bare name matches at any depth: in a workspace, each package has a manifest.
    """
    return bool(patterns) and any(map(_compile(patterns).match_file, paths))


def from_root(globs: Iterable[str]) -> tuple[str, ...]:
    """Return patterns that match these globs from the repository's root alone."""
    return tuple(f"/{glob}" for glob in globs)


@functools.cache
def _compile(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)

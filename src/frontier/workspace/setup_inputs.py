"""The files that `setup` installs from, where the user has said that it reads no other."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def any_among(patterns: tuple[str, ...], paths: Iterable[str]) -> bool:
    """As in a .gitignore, a bare name matches at any depth: in a workspace, each package has a manifest."""
    return any(map(_spec(patterns).match_file, paths))


@functools.cache
def _spec(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)

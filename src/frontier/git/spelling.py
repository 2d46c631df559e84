"""A path as git spells it. On macOS a file also opens under another letter case or Unicode form of its name."""

import contextlib
import functools
import os
import subprocess
import unicodedata
from pathlib import Path


def to_git_spelling(path: Path) -> Path:
    """Return the path with each name that exists spelt as git would list it. A relative path stays relative."""
    listed = Path()
    for name in path.parts:
        listed /= _find_listed_name(listed, name)
    return precompose(listed)


def precompose(path: Path) -> Path:
    """Return a path that came from a directory's listing in the Unicode form that git gives it."""
    if unicodedata.is_normalized("NFC", str(path)):
        return path
    absolute = path.absolute()
    checkout = next((directory for directory in absolute.parents if os.path.exists(directory / ".git")), None)
    if not checkout or not _has_precompose_unicode(checkout):
        return path
    names = list(absolute.parts)
    for n in range(len(checkout.parts), len(names)):  # git leaves the checkout's own path as it is
        composed = unicodedata.normalize("NFC", names[n])
        if _is_same_file(Path(*names[: n + 1]), Path(*names[:n], composed)):
            names[n] = composed
    return Path(*names[-len(path.parts) :])


def _find_listed_name(directory: Path, name: str) -> str:
    """Return a name as its directory lists it, which may differ in letter case or Unicode form."""
    names: list[str] = []
    with contextlib.suppress(OSError):  # whoever opens the path says what is wrong with it
        names = os.listdir(directory)
    if name in names:
        return name
    alike = (other for other in names if _fold(other) == _fold(name))
    return next((other for other in alike if _is_same_file(directory / other, directory / name)), name)


def _fold(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return os.path.samestat(os.lstat(one), os.lstat(other))
    except OSError:
        return False


@functools.cache
def _has_precompose_unicode(checkout: Path) -> bool:
    """Return whether a checkout has core.precomposeUnicode set."""
    from frontier.process import child_environment  # slow to load, and seldom needed here

    argv = ["git", "config", "--type=bool", "core.precomposeUnicode"]
    try:
        return subprocess.run(argv, cwd=checkout, env=child_environment(), capture_output=True).stdout == b"true\n"
    except FileNotFoundError:  # a plan needs no git
        return False

"""Gives access to the files that git tracks, which are all that a worktree has."""

import codecs
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frontier.errors import Problem, Refusal


@dataclass(frozen=True)
class TrackedTree:
    """The tracked files of a repository. An untracked file reads as empty."""

    root: Path
    paths: frozenset[str]
    ignores_venv: bool
    executables: frozenset[str] = frozenset()  # by git's record, which is what a worktree gets

    def first_tracked(self, *names: str) -> str:
        """Return the first of the names that is a tracked file, or ""."""
        return next((name for name in names if name in self.paths), "")

    def subtree(self, folder: str) -> "TrackedTree":
        """Return the tracked files in a folder, as if that were the root."""

        def inside(paths: frozenset[str]) -> frozenset[str]:
            return frozenset(path.removeprefix(prefix) for path in paths if path.startswith(prefix))

        prefix = f"{folder}/"
        return TrackedTree(self.root / folder, inside(self.paths), self.ignores_venv, inside(self.executables))

    def read_bytes(self, name: str) -> bytes:
        path = self.root / name
        try:
            return path.read_bytes() if name in self.paths and path.is_file() else b""
        except OSError as error:
            raise _unreadable_refusal(name, error.strerror) from None

    def read_text(self, name: str) -> str:
        data = self.read_bytes(name)
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell's `>` writes
        return data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").replace("\r\n", "\n")

    def read_table(self, name: str, parse: Callable[[str], Any]) -> dict[str, Any]:
        """Parse a manifest into a table, which is empty if the file is absent. Raise Refusal if it cannot be parsed."""
        text = self.read_text(name)
        try:
            return get_table(parse(text)) if text else {}
        except (ValueError, RecursionError) as error:
            raise _unreadable_refusal(name, error) from None


@dataclass(frozen=True)
class Toolchain:
    """The commands that one build tool or package manager needs."""

    source: str  # the file that shows that the project uses this tool
    check: tuple[str, ...] = ()
    setup: str = ""
    program: str = ""  # what the user must have installed
    script: str = ""  # the text of the project's own script that `check` calls
    inputs: tuple[str, ...] = ()  # every file that `setup` reads; empty if `setup` may do more than install
    caches: tuple[str, ...] = ()  # output that `program` itself checks against its inputs
    packages: str = ""  # text that names Python packages which `setup` installs


def is_on_path(program: str) -> bool:
    return shutil.which(program) is not None


def get_table(table: Any, *keys: str) -> dict[str, Any]:
    """Return the nested table under the keys, or an empty table if anything else is there."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def get_strings(value: Any) -> list[str]:
    """Return the strings in a manifest's value, which may be one string or a list."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _unreadable_refusal(name: str, why: object) -> Refusal:
    return Refusal(
        Problem(f"This cannot be read: {why}.", "Mend it, then try again.", name, code="unreadable-manifest")
    )

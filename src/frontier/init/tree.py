"""The files that git tracks, which are all that a worktree has, and what is found in them."""

import codecs
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frontier.errors import Problem, Refusal


@dataclass(frozen=True)
class Tree:
    root: Path
    paths: frozenset[str]
    ignores_venv: bool
    executables: frozenset[str] = frozenset()  # by git's record, which is what a worktree gets

    def first(self, *names: str) -> str:
        return next((name for name in names if name in self.paths), "")

    def data(self, name: str) -> bytes:
        path = self.root / name
        try:
            return path.read_bytes() if name in self.paths and path.is_file() else b""
        except OSError as error:
            raise _unreadable(name, error.strerror) from None

    def text(self, name: str) -> str:
        data = self.data(name)
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell's `>` writes
        return data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").replace("\r\n", "\n")

    def table(self, name: str, parse: Callable[[str], Any]) -> dict[str, Any]:
        text = self.text(name)
        try:
            return inside(parse(text)) if text else {}
        except (ValueError, RecursionError) as error:
            raise _unreadable(name, error) from None


@dataclass(frozen=True)
class Toolchain:
    source: str  # the file that shows it
    check: str = ""
    setup: str = ""
    program: str = ""  # what the user must have installed
    script: str = ""  # the text of the project's own script that `check` calls
    inputs: tuple[str, ...] = ()  # all that `setup` reads, if it only installs
    caches: tuple[str, ...] = ()  # output that `program` itself checks against its inputs


def on_path(program: str) -> bool:
    return shutil.which(program) is not None


def inside(table: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys; an empty one if there is anything else."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def strings(value: Any) -> list[str]:
    """The text in a manifest's value, be it one string or a list."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _unreadable(name: str, why: object) -> Refusal:
    return Refusal(Problem(f"This cannot be read: {why}.", "Mend it, then try again.", name))

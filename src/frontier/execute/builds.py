"""Build directories that every worktree would share, so that one would be served another's binaries."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path

PYTHON_ENVIRONMENT = "UV_PROJECT_ENVIRONMENT"
STAND_IN = ".frontier-stand-in-"  # starts the name of a file, in a directory whose contents are on another machine
_KNOWN = {PYTHON_ENVIRONMENT, "MIX_BUILD_PATH", "MIX_BUILD_ROOT", "TOX_WORK_DIR", "BUILD_PATH", "KBUILD_OUTPUT"}
_LOOKS_LIKE = re.compile(r"(^|_)(BUILD|TARGET|OUT|OUTPUT|OBJ|DIST)_?DIR$", re.IGNORECASE)
_CARGO_SETTINGS = {"target-dir": "CARGO_BUILD_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}


def names_build_directory(variable: str) -> bool:
    return variable in _KNOWN or _LOOKS_LIKE.search(variable) is not None


def shared(env: Mapping[str, str], worktree: Path) -> dict[str, Path]:
    """Those that a job in this worktree would use, by the variable that moves each."""
    found = {}
    for name, value in {**_cargo_settings(env, worktree), **env}.items():
        if value and names_build_directory(name):
            path = Path(os.path.normpath(worktree / os.path.expanduser(value)))
            # One that holds the worktree or the home directory is a CI runner's workspace, or the like.
            if not any(
                (path.is_relative_to(worktree), worktree.is_relative_to(path), Path.home().is_relative_to(path))
            ):
                found[name] = path
    return found


def _cargo_settings(env: Mapping[str, str], worktree: Path) -> dict[str, str]:
    """As the variables that override them. The file nearest to the worktree wins."""
    folders = [directory / ".cargo" for directory in (worktree, *worktree.parents)]
    folders.append(Path(env.get("CARGO_HOME") or Path.home() / ".cargo"))
    found: dict[str, str] = {}
    for file in (folder / name for folder in folders for name in ("config", "config.toml")):
        try:
            build = tomllib.loads(file.read_text()).get("build")
        except (OSError, ValueError):  # cargo says what is wrong with it
            continue
        for key, variable in _CARGO_SETTINGS.items():
            value = build.get(key) if isinstance(build, dict) else None
            if isinstance(value, str) and "{workspace" not in value:  # cargo makes that one for each workspace
                found.setdefault(variable, str(file.parent.parent / value))
    return found


def outline(directories: list[Path]) -> set[tuple[str, int]]:
    """Deep enough to show each package in a node_modules or a virtual environment, and blind to tools' caches."""
    found: set[tuple[str, int]] = set()
    level = list(map(str, directories))
    for _ in range(4):
        entries: list[os.DirEntry[str]] = []
        for directory in level:
            with contextlib.suppress(OSError), os.scandir(directory) as listing:
                entries += (entry for entry in listing if _counts(entry.name))
        found.update((entry.path, entry.inode()) for entry in entries)
        level = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return found


def edited_since(places: list[Path], time_ns: int) -> bool:
    """At any depth, since an edit in place shows in no outline."""
    for file in _files_at(places):
        with contextlib.suppress(OSError):
            if os.lstat(file).st_mtime_ns > time_ns:
                return True
    return False


def _files_at(places: list[Path]) -> Iterator[str]:
    for place in places:
        if place.is_file():
            yield str(place)
        for folder, folders, files in os.walk(place):
            folders[:] = [name for name in folders if name not in (".cache", ".vite", "__pycache__")]
            yield from (os.path.join(folder, name) for name in files if _counts(name))


def _counts(name: str) -> bool:
    return name.startswith(STAND_IN) or not name.startswith((".", "__pycache__"))


def is_stand_in(directory: Path) -> bool:
    return any(directory.glob(f"{STAND_IN}*"))

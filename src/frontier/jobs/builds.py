"""Build directories that every worktree would share, so that one would be served another's binaries."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path

PYTHON_ENVIRONMENT = "UV_PROJECT_ENVIRONMENT"
PLACEHOLDER_PREFIX = ".frontier-stand-in-"  # of the marker file in a directory whose contents are on another machine
_CARGO_SETTINGS = {"target-dir": "CARGO_BUILD_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}
# Each variable belongs to one tool, which can rebuild all that it keeps in that directory.
VARIABLES = {
    "CARGO_TARGET_DIR",
    *_CARGO_SETTINGS.values(),
    "KBUILD_OUTPUT",
    "MIX_BUILD_PATH",
    "MIX_BUILD_ROOT",
    "TOX_WORK_DIR",
    PYTHON_ENVIRONMENT,
}


def find_shared(env: Mapping[str, str], worktree: Path) -> dict[str, Path]:
    """Return the shared build directories that a job in this worktree would use, by the variable that moves each."""
    found = {}
    for name, value in {**_read_cargo_settings(env, worktree), **env}.items():
        if value and name in VARIABLES:
            path = Path(os.path.normpath(worktree / os.path.expanduser(value)))
            # A directory that holds the worktree or the home directory is a CI runner's workspace, or the like.
            is_workspace = worktree.is_relative_to(path) or Path.home().is_relative_to(path)
            if not is_workspace and not path.is_relative_to(worktree):
                found[name] = path
    return found


def _read_cargo_settings(env: Mapping[str, str], worktree: Path) -> dict[str, str]:
    """Return cargo's configured build directories, by the variable that overrides each. The nearest file wins."""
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
            if isinstance(value, str) and "{workspace" not in value:  # cargo expands it for each workspace
                found.setdefault(variable, str(file.parent.parent / value))
    return found


def is_placeholder(directory: Path) -> bool:
    """Return whether a directory's real contents are on a machine of a cluster."""
    return any(directory.glob(f"{PLACEHOLDER_PREFIX}*"))

"""Build directories that every worktree would share, so that one would be served another's binaries."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path

PYTHON_ENVIRONMENT = "UV_PROJECT_ENVIRONMENT"
STAND_IN = ".frontier-stand-in-"  # starts the name of a file, in a directory whose contents are on another machine
_CARGO_SETTINGS = {"target-dir": "CARGO_BUILD_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}
# Each belongs to one tool, which can make again all that it keeps there.
VARIABLES = {
    "CARGO_TARGET_DIR",
    *_CARGO_SETTINGS.values(),
    "KBUILD_OUTPUT",
    "MIX_BUILD_PATH",
    "MIX_BUILD_ROOT",
    "TOX_WORK_DIR",
    PYTHON_ENVIRONMENT,
}


def shared(env: Mapping[str, str], worktree: Path) -> dict[str, Path]:
    """Those that a job in this worktree would use, by the variable that moves each."""
    found = {}
    for name, value in {**_cargo_settings(env, worktree), **env}.items():
        if value and name in VARIABLES:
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


def is_stand_in(directory: Path) -> bool:
    return any(directory.glob(f"{STAND_IN}*"))

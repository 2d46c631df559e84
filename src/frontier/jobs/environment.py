"""Redirecting a job: what would lead it into the user's checkout, or to a shared build, leads to its own instead."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from frontier.git import git_dirs
from frontier.jobs import builds
from frontier.jobs.checkouts import CheckoutPath, Checkouts, PathKind

_NEVER_REDIRECTED = re.compile(r"HOME|TMPDIR|PWD|SHELL|_|GIT_.*|FRONTIER_.*")
_TOOLS_HOME = re.compile(r".*(HOME|CONFIG_DIR)")  # where a tool keeps its login, say


def build_directory(worktree: Path) -> Path:
    """Return the directory for a worktree's private build directories. It may not exist, and can be deleted."""
    return git_dirs.git_dir(worktree) / "frontier-build"


class Environment:
    """The variables that jobs inherit."""

    def __init__(self, checkouts: Checkouts, inherited: Mapping[str, str]) -> None:
        self._checkouts = checkouts
        self._inherited = inherited

    def for_worktree(self, worktree: Path) -> dict[str, str]:
        """Return the variables for a job, with paths into a checkout or a shared build leading to the job's own."""
        env = dict(self._inherited)
        for name in self._checkout_paths:
            if not _NEVER_REDIRECTED.fullmatch(name):
                entries = env[name].split(os.pathsep)
                env[name] = os.pathsep.join(self._redirect_entry(name, entry, worktree) for entry in entries)
        for name, shared in builds.find_shared(env, worktree).items():
            private = build_directory(worktree) / name
            private.mkdir(parents=True, exist_ok=True)
            env = {other: _redirect_into_build(other, value, name, shared, private) for other, value in env.items()}
            env[name] = str(private)
        return env

    def redirected_names(self, worktree: Path) -> list[str]:
        """Return the names of the variables that a job in this worktree gets with another value."""
        env = self.for_worktree(worktree)
        return sorted(name for name in env if env[name] != self._inherited.get(name) and name != "OLDPWD")

    def unredirectable_names(self) -> list[str]:
        """Return the variables that hold a checkout's path among other text, as -I/the/checkout/include does."""
        found = []
        for name in sorted(self._checkout_paths):
            paths = (path for entry in self._inherited[name].split(os.pathsep) for path in self._locate_embedded(entry))
            if not _NEVER_REDIRECTED.fullmatch(name) and any(_should_redirect(name, path) for path in paths):
                found.append(name)
        return found

    def paths_still_named(self) -> set[Path]:
        """Return the untracked paths in a checkout to which a job's variables still lead."""
        found = set()
        for name, paths in self._checkout_paths.items():
            for path in paths:
                if name == "PWD" or path.kind is PathKind.SOURCE:
                    continue
                if path.kind is PathKind.NOT_CODE or self._keeps_original_entry(name, path):
                    found.add(path.untracked_root)  # a program needs what is installed beside it
                elif _NEVER_REDIRECTED.fullmatch(name) or not _should_redirect(name, path):
                    found.add(path.path)
        return found

    @cached_property
    def _checkout_paths(self) -> dict[str, list[CheckoutPath]]:
        """The paths into a checkout that each variable holds."""
        found = {}
        for name, value in self._inherited.items():
            entries = value.split(os.pathsep)
            if paths := [
                path
                for entry in entries
                for path in (self._locate_whole_entry(entry), *self._locate_embedded(entry))
                if path
            ]:
                found[name] = paths
        return found

    def _locate_whole_entry(self, entry: str) -> CheckoutPath | None:
        """Return where an entry leads, if it is one path into a checkout and nothing more."""
        if entry.startswith("//"):  # the rest of a URL
            return None
        if entry.startswith("/") and (os.path.exists(entry) or not self._checkouts.path_pattern.search(entry)):
            return self._checkouts.locate(entry)
        match = self._checkouts.path_pattern.fullmatch(entry)
        return self._checkouts.locate_match(match) if match else None

    def _locate_embedded(self, entry: str) -> list[CheckoutPath]:
        """Return the paths into a checkout that an entry holds among other text."""
        return [] if self._locate_whole_entry(entry) else self._checkouts.find_paths_in(entry)

    def _redirect_entry(self, name: str, entry: str, worktree: Path) -> str:
        """Return one entry of a variable, leading into the worktree if it should."""
        path = self._locate_whole_entry(entry)
        if path is None or not _should_redirect(name, path):
            return entry
        moved = str(worktree / path.relative) + _trailing_slash(entry)
        return moved + os.pathsep + entry if self._keeps_original_entry(name, path) else moved

    def _keeps_original_entry(self, name: str, path: CheckoutPath) -> bool:
        """Return whether an entry of PATH stays behind its redirected form, as a directory of installed tools does.

        A directory with some of the project's own programs, such as a workspace's node_modules/.bin, does not stay.
        """
        if name != "PATH" or path.kind is not PathKind.DIRECTORY:
            return False
        programs = (self._checkouts.locate(os.path.realpath(program)) for program in path.path.glob("*"))
        return not any(program and program.kind in (PathKind.SOURCE, PathKind.BUILT) for program in programs)


def _should_redirect(name: str, path: CheckoutPath) -> bool:
    """Return whether this path, in a variable of this name, should lead into the job's worktree instead."""
    if path.kind in (PathKind.SOURCE, PathKind.BUILT):
        return True
    if name in builds.VARIABLES:
        return path.untracked_root.name != ".git"  # .git is a file in a worktree
    return path.kind in (PathKind.DIRECTORY, PathKind.MISSING) and not _TOOLS_HOME.fullmatch(name)


def _trailing_slash(path: str) -> str:
    return "/" if path.endswith("/") else ""


def _redirect_into_build(name: str, value: str, moved_by: str, shared: Path, private: Path) -> str:
    """Return a value with its paths into a shared build directory moved, as for $CARGO_TARGET_DIR/debug on PATH."""
    if str(shared) not in value or _NEVER_REDIRECTED.fullmatch(name):
        return value
    is_installed = moved_by == builds.PYTHON_ENVIRONMENT  # a Python environment may even be /usr/local
    entries = []
    for entry in value.split(os.pathsep):
        if not Path(entry).is_relative_to(shared) or (is_installed and name != "PATH"):
            entries.append(entry)
            continue
        entries.append(str(private / Path(entry).relative_to(shared)))
        if is_installed:
            entries.append(entry)
    return os.pathsep.join(entries)

"""Redirecting a job: what would lead it into the user's checkout, or to a shared build, leads to its own instead."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from frontier.git import git_dirs
from frontier.jobs import builds
from frontier.jobs.checkouts import CheckoutPath, Checkouts, Content

_LEFT_ALONE = re.compile(r"HOME|TMPDIR|PWD|SHELL|_|GIT_.*|FRONTIER_.*")
_TOOLS_HOME = re.compile(r".*(HOME|CONFIG_DIR)")  # where a tool keeps its login, say


def build_directory(worktree: Path) -> Path:
    """Holds the worktree's own stand-ins for shared build directories. It may not exist, and can be deleted."""
    return git_dirs.git_dir(worktree) / "frontier-build"


class Environment:
    """The variables that jobs inherit."""

    def __init__(self, checkouts: Checkouts, inherited: Mapping[str, str]) -> None:
        self._checkouts = checkouts
        self._inherited = inherited

    def in_worktree(self, worktree: Path) -> dict[str, str]:
        env = dict(self._inherited)
        for name in self._spots:
            if not _LEFT_ALONE.fullmatch(name):
                entries = env[name].split(os.pathsep)
                env[name] = os.pathsep.join(self._redirected(name, entry, worktree) for entry in entries)
        for name, shared in builds.shared(env, worktree).items():
            own = build_directory(worktree) / name
            own.mkdir(parents=True, exist_ok=True)
            env = {other: _follow(other, value, name, shared, own) for other, value in env.items()}
            env[name] = str(own)
        return env

    def changed(self, worktree: Path) -> list[str]:
        """The names of those that differ there."""
        env = self.in_worktree(worktree)
        return sorted(name for name in env if env[name] != self._inherited.get(name) and name != "OLDPWD")

    def not_redirected(self) -> list[str]:
        """Return the variables that hold a checkout's path among other text, as -I/the/checkout/include does."""
        found = []
        for name in sorted(self._spots):
            spots = (spot for entry in self._inherited[name].split(os.pathsep) for spot in self._among_text(entry))
            if not _LEFT_ALONE.fullmatch(name) and any(_moves(name, spot) for spot in spots):
                found.append(name)
        return found

    def still_named(self) -> set[Path]:
        """The untracked things in a checkout to which a job's variables still lead."""
        found = set()
        for name, spots in self._spots.items():
            for spot in spots:
                if name == "PWD" or spot.content is Content.SOURCE:
                    continue
                if spot.content is Content.APART or self._stays_behind(name, spot):
                    found.add(spot.top)  # a program needs what is installed beside it
                elif _LEFT_ALONE.fullmatch(name) or not _moves(name, spot):
                    found.add(spot.path)
        return found

    @cached_property
    def _spots(self) -> dict[str, list[CheckoutPath]]:
        """The variables that lead into a checkout, and where to."""
        found = {}
        for name, value in self._inherited.items():
            entries = value.split(os.pathsep)
            if spots := [spot for entry in entries for spot in (self._whole(entry), *self._among_text(entry)) if spot]:
                found[name] = spots
        return found

    def _whole(self, entry: str) -> CheckoutPath | None:
        """Return where an entry leads, if it is one path into a checkout and nothing more."""
        if entry.startswith("//"):  # the rest of a URL
            return None
        if entry.startswith("/") and (os.path.exists(entry) or not self._checkouts.mention.search(entry)):
            return self._checkouts.locate(entry)
        match = self._checkouts.mention.fullmatch(entry)
        return self._checkouts.mentioned(match) if match else None

    def _among_text(self, entry: str) -> list[CheckoutPath]:
        return [] if self._whole(entry) else self._checkouts.named_in(entry)

    def _redirected(self, name: str, entry: str, worktree: Path) -> str:
        spot = self._whole(entry)
        if spot is None or not _moves(name, spot):
            return entry
        moved = str(worktree / spot.relative) + _slash(entry)
        return moved + os.pathsep + entry if self._stays_behind(name, spot) else moved

    def _stays_behind(self, name: str, spot: CheckoutPath) -> bool:
        """Installed tools stay on PATH, unless some are the project's own, as in a workspace's node_modules/.bin."""
        if name != "PATH" or spot.content is not Content.DIRECTORY:
            return False
        programs = (self._checkouts.locate(os.path.realpath(program)) for program in spot.path.glob("*"))
        return not any(program and program.content in (Content.SOURCE, Content.BUILT) for program in programs)


def _moves(name: str, spot: CheckoutPath) -> bool:
    if spot.content in (Content.SOURCE, Content.BUILT):
        return True
    if name in builds.VARIABLES:
        return spot.top.name != ".git"  # which is a file in a worktree
    return spot.content in (Content.DIRECTORY, Content.MISSING) and not _TOOLS_HOME.fullmatch(name)


def _slash(path: str) -> str:
    return "/" if path.endswith("/") else ""


def _follow(name: str, value: str, moved_by: str, shared: Path, own: Path) -> str:
    """A variable that leads into a build directory, such as $CARGO_TARGET_DIR/debug on PATH, moves with it."""
    if str(shared) not in value or _LEFT_ALONE.fullmatch(name):
        return value
    is_installed = moved_by == builds.PYTHON_ENVIRONMENT  # it may even be /usr/local
    entries = []
    for entry in value.split(os.pathsep):
        if not Path(entry).is_relative_to(shared) or (is_installed and name != "PATH"):
            entries.append(entry)
            continue
        entries.append(str(own / Path(entry).relative_to(shared)))
        if is_installed:
            entries.append(entry)
    return os.pathsep.join(entries)

"""Redirecting a job: what would lead it into the user's checkout, or to a shared build, leads to its own instead."""

import glob
import os
import re
import shlex
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from frontier.execute import builds
from frontier.execute.checkouts import Checkouts, Content, Spot
from frontier.git import git_dirs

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
    def _spots(self) -> dict[str, list[Spot]]:
        """The variables that lead into a checkout, and where to."""
        found = {}
        for name, value in self._inherited.items():
            spots = []
            for entry in value.split(os.pathsep):
                if self._is_one_path(entry):
                    spots.append(self._checkouts.locate(entry))
                else:
                    spots += map(self._checkouts.mentioned, self._checkouts.mention.finditer(entry))
            if any(spots):
                found[name] = [spot for spot in spots if spot]
        return found

    def _is_one_path(self, entry: str) -> bool:
        if not entry.startswith("/") or entry.startswith("//"):  # the rest of a URL
            return False
        return os.path.exists(entry) or not self._checkouts.mention.search(entry)

    def _redirected(self, name: str, entry: str, worktree: Path) -> str:
        def embedded(match: re.Match[str]) -> str:
            spot = self._checkouts.mentioned(match)
            return str(worktree / spot.relative) + _slash(match[0]) if spot and _moves(name, spot) else match[0]

        if not self._is_one_path(entry):
            return self._checkouts.mention.sub(embedded, entry)
        spot = self._checkouts.locate(entry)
        if spot is None or not _moves(name, spot):
            return entry
        moved = str(worktree / spot.relative) + _slash(entry)
        return moved + os.pathsep + entry if self._stays_behind(name, spot) else moved

    def _stays_behind(self, name: str, spot: Spot) -> bool:
        """Installed tools stay on PATH, unless some are the project's own, as in a workspace's node_modules/.bin."""
        if name != "PATH" or spot.content is not Content.DIRECTORY:
            return False
        programs = (self._checkouts.locate(os.path.realpath(program)) for program in spot.path.glob("*"))
        return not any(program and program.content in (Content.SOURCE, Content.BUILT) for program in programs)


def _moves(name: str, spot: Spot) -> bool:
    if spot.content in (Content.SOURCE, Content.BUILT):
        return True
    if builds.names_build_directory(name):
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


def redirect_script(script: str, checkouts: Checkouts, worktree: Path, *, built_too: bool) -> str:
    """For a `cd /the/checkout && pytest`. What is untracked stays, since a `setup` may well copy it from there."""

    def moved(match: re.Match[str]) -> str:
        spot = checkouts.mentioned(match)
        if spot is None or spot.root != checkouts.spellings[match["root"]]:
            return match[0]
        if _is_wanted_here(spot, checkouts, built_too):
            line = script[: match.start()].rpartition("\n")[2]
            return (str(worktree) if _ends_in_quotes(line) else shlex.quote(str(worktree))) + (match["rest"] or "")
        return match[0]

    return checkouts.mention.sub(moved, script)


def _is_wanted_here(spot: Spot, checkouts: Checkouts, built_too: bool) -> bool:
    wanted = (Content.SOURCE, Content.BUILT) if built_too else (Content.SOURCE,)
    if spot.content is not Content.MISSING:
        return spot.content in wanted
    # It is a pattern, or a file that is yet to be written. What it matches decides, or else what it would be in.
    matches = glob.glob(str(spot.top.relative_to(spot.root)), root_dir=spot.root)
    spots = [checkouts.locate(str(spot.root / match)) for match in matches]
    return not spots or any(found and found.content in wanted for found in spots)


def _ends_in_quotes(line: str) -> bool:
    try:
        shlex.split(line.rpartition("$(")[2] if line.count("(") > line.count(")") else line)
    except ValueError:
        return True
    return False

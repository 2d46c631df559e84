"""The fence: bubblewrap makes the user's checkout, other worktrees, git's settings and the ledger read-only to a job.

From a check it hides the checkouts too, and shows the worktree's files at the path of the one that the run started in.
All else (toolchains, caches, the network) is as usual, but that setuid programs such as `sudo` do not work. It guards
against accidents, not against a hostile program.
"""

import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from frontier.git.git_dirs import git_dir
from frontier.git.repo import Repo
from frontier.jobs import ssh_settings
from frontier.text import one_line

_OPEN = ("--dev-bind", "/", "/", "--die-with-parent")
_MOST_MOUNTS = 64  # of a worktree's entries, since the time that bubblewrap takes grows with the square of this


def unavailable(wanted: bool) -> str:
    """Why there can be no fence, or ""."""
    if not wanted:
        return "fence = false"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    trial = subprocess.run(["bwrap", *_OPEN, "true"], capture_output=True, text=True, errors="replace")
    return f"bubblewrap does not work here: {one_line(trial.stderr)}" if trial.returncode else ""


def describe(why_not: str) -> str:
    if why_not:
        return f"No fence ({why_not}): agents can write outside their worktrees. Your uncommitted work is backed up."
    return "Fenced with bubblewrap: your checkout, git's config and hooks, and the ledger are read-only to agents."


class Fence:
    def __init__(self, repo: Repo, checkouts: Iterable[Path]) -> None:
        """`checkouts` are the user's."""
        self._root = repo.root
        self._common = repo.common_dir
        settings = [
            Path.home() / ".gitconfig",
            Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git"),
        ]
        places = {p.resolve() for p in (*checkouts, *repo.worktrees_dirs, repo.common_dir, *settings)}
        if repo.hooks_dir.is_dir():  # it may be /dev/null
            places.add(repo.hooks_dir.resolve())
        self._start = ["bwrap", *_OPEN]
        for place in _outermost(places):
            self._start += _mount("--ro-bind-try", place)
        for n, (file, content) in enumerate(ssh_settings.owned_by_root(ssh_settings.starting_files()).items()):
            repo.store.mkdir(mode=0o700, exist_ok=True)
            self._start += _mount("--ro-bind", file, _keep(repo.store / f"fence-ssh-{n}", content))

    def around(self, worktree: Path, hidden: Sequence[Path] = (), shown: Sequence[Path] = ()) -> list[str]:
        """Return the start of a command line that may write in a worktree, its private repository and git's objects.

        The `hidden` directories are empty to it, but for git's directory and what is `shown`. If the user's checkout
        is among them, it has the worktree's files.
        """
        common, own = self._common, git_dir(worktree)
        has_view = self._root in hidden
        hidden = [place for place in _outermost(hidden) if place.is_dir()]  # bubblewrap would make one that has gone
        kept = {place for place in _outermost([common, *shown]) if not set(hidden).isdisjoint(place.parents)}
        view = dict(_view(self._root, worktree, kept)) if has_view else {}
        args = list(self._start)
        for place in hidden:
            args += ["--tmpfs", str(place)]
        for place in sorted(kept - view.keys()):
            args += _mount("--ro-bind-try", place)
        args += _show(view)
        if has_view and common.parent == self._root:  # or git, run at that path, would take the user's commit for HEAD
            args += _mount("--ro-bind", common / "HEAD", Path(os.devnull))
        args += [*_mount("--bind", worktree), *_mount("--ro-bind", worktree / ".git")]
        args += [*_mount("--bind", common / "objects"), *_mount("--bind", own)]
        args += _mount("--ro-bind", own / "commondir")  # which tells git where its config is
        for place in hidden:  # last, since the mounts above make directories there
            args += ["--remount-ro", str(place)]
        return [*args, "--chdir", str(worktree), "--"]


def _view(place: Path, directory: Path, kept: Collection[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield each path under `place` that is to show an entry of a worktree's `directory`, with that entry.

    The worktree cannot be mounted whole: its .git is a file, where the user's git directory has to stay. The other
    things that are `kept` stay too, unless the worktree has a plain file of that name.
    """
    above_kept = {parent for path in kept for parent in path.parents}
    for entry in directory.iterdir():
        path = place / entry.name
        if entry.name == ".git":
            continue
        if path in above_kept:
            if entry.is_dir() and not entry.is_symlink():
                yield from _view(path, entry, kept)
        elif path not in kept or (entry.is_file() and not entry.is_symlink()):
            yield path, entry


def _show(view: dict[Path, Path]) -> list[str]:
    """Return the arguments for a view. Mounts are better than links, which `find` and `grep -r` do not follow."""
    args = []
    for n, (path, entry) in enumerate(sorted(view.items(), key=lambda item: (not item[1].is_dir(), item[0]))):
        # To mount a link would follow it outside the fence, where it may lead to the real checkout.
        args += _mount("--symlink" if entry.is_symlink() or n >= _MOST_MOUNTS else "--bind-try", path, entry)
    return args


def _keep(path: Path, content: bytes) -> Path:
    if not path.exists() or path.read_bytes() != content:
        draft = path.with_suffix(".new")  # another job may be reading the old one
        draft.touch(mode=0o600)
        draft.write_bytes(content)
        draft.replace(path)
    return path


def _outermost(paths: Iterable[Path]) -> list[Path]:
    places = set(paths)
    return sorted(place for place in places if places.isdisjoint(place.parents))


def _mount(how: str, path: Path, source: Path | None = None) -> list[str]:
    return [how, str(source or path), str(path)]

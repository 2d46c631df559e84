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

_BASE_ARGUMENTS = ("--dev-bind", "/", "/", "--die-with-parent")
_MAX_MOUNTS = 64  # of a worktree's entries, since the time that bubblewrap takes grows with the square of this


def why_unavailable(wanted: bool) -> str:
    """Return why there can be no fence, or "" if there can be one."""
    if not wanted:
        return "fence = false"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    trial = subprocess.run(["bwrap", *_BASE_ARGUMENTS, "true"], capture_output=True, text=True, errors="replace")
    return f"bubblewrap does not work here: {one_line(trial.stderr)}" if trial.returncode else ""


def describe(why_not: str) -> str:
    """Return the sentence that tells the user whether agents are fenced."""
    if why_not:
        return f"No fence ({why_not}): agents can write outside their worktrees. Your uncommitted work is backed up."
    return "Fenced with bubblewrap: your checkout, git's config and hooks, and the ledger are read-only to agents."


class Fence:
    """Builds the bubblewrap command lines for one repository."""

    def __init__(self, repo: Repo, checkouts: Iterable[Path]) -> None:
        """Protect the user's `checkouts`, and the repository's worktrees, git directory, settings and hooks."""
        self._root = repo.root
        self._common = repo.common_dir
        settings = [
            Path.home() / ".gitconfig",
            Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git"),
        ]
        paths = {p.resolve() for p in (*checkouts, *repo.worktrees_dirs, repo.common_dir, *settings)}
        if repo.hooks_dir.is_dir():  # core.hooksPath may be /dev/null
            paths.add(repo.hooks_dir.resolve())
        self._prefix = ["bwrap", *_BASE_ARGUMENTS]
        for path in _outermost(paths):
            self._prefix += _mount_arguments("--ro-bind-try", path)
        for n, (file, content) in enumerate(
            ssh_settings.read_files_owned_by_root(ssh_settings.starting_files()).items()
        ):
            repo.state_dir.mkdir(mode=0o700, exist_ok=True)
            self._prefix += _mount_arguments(
                "--ro-bind", file, _write_if_changed(repo.state_dir / f"fence-ssh-{n}", content)
            )

    def command_prefix(self, worktree: Path, hidden: Sequence[Path] = (), shown: Sequence[Path] = ()) -> list[str]:
        """Return the start of a command line that may write in a worktree, its private repository and git's objects.

        The `hidden` directories are empty to it, but for git's directory and what is `shown`. If the user's checkout
        is among them, it has the worktree's files.
        """
        common, own_git_dir = self._common, git_dir(worktree)
        has_view = self._root in hidden
        hidden = [path for path in _outermost(hidden) if path.is_dir()]  # bubblewrap would make one that has gone
        kept = {path for path in _outermost([common, *shown]) if not set(hidden).isdisjoint(path.parents)}
        view = dict(_plan_view(self._root, worktree, kept)) if has_view else {}
        args = list(self._prefix)
        for path in hidden:
            args += ["--tmpfs", str(path)]
        for path in sorted(kept - view.keys()):
            args += _mount_arguments("--ro-bind-try", path)
        args += _view_arguments(view)
        if has_view and common.parent == self._root:  # or git, run at that path, would take the user's commit for HEAD
            args += _mount_arguments("--ro-bind", common / "HEAD", Path(os.devnull))
        args += [*_mount_arguments("--bind", worktree), *_mount_arguments("--ro-bind", worktree / ".git")]
        args += [*_mount_arguments("--bind", common / "objects"), *_mount_arguments("--bind", own_git_dir)]
        args += _mount_arguments("--ro-bind", own_git_dir / "commondir")  # this file tells git where its config is
        for path in hidden:  # last, since the mounts above make directories there
            args += ["--remount-ro", str(path)]
        return [*args, "--chdir", str(worktree), "--"]


def _plan_view(target: Path, directory: Path, kept: Collection[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield each path under `target` that is to show an entry of a worktree's `directory`, with that entry.

    The worktree cannot be mounted whole: its .git is a file, where the user's git directory has to stay. The other
    things that are `kept` stay too, unless the worktree has a plain file of that name.
    """
    above_kept = {parent for path in kept for parent in path.parents}
    for entry in directory.iterdir():
        path = target / entry.name
        if entry.name == ".git":
            continue
        if path in above_kept:
            if entry.is_dir() and not entry.is_symlink():
                yield from _plan_view(path, entry, kept)
        elif path not in kept or (entry.is_file() and not entry.is_symlink()):
            yield path, entry


def _view_arguments(view: dict[Path, Path]) -> list[str]:
    """Return the arguments for a view. Mounts are better than links, which `find` and `grep -r` do not follow."""
    args = []
    for n, (path, entry) in enumerate(sorted(view.items(), key=lambda item: (not item[1].is_dir(), str(item[0])))):
        # To mount a link would follow it outside the fence, where it may lead to the real checkout.
        args += _mount_arguments("--symlink" if entry.is_symlink() or n >= _MAX_MOUNTS else "--bind-try", path, entry)
    return args


def _write_if_changed(path: Path, content: bytes) -> Path:
    if not path.exists() or path.read_bytes() != content:
        draft = path.with_suffix(".new")  # another job may be reading the old one
        draft.touch(mode=0o600)
        draft.write_bytes(content)
        draft.replace(path)
    return path


def _outermost(paths: Iterable[Path]) -> list[Path]:
    """Return the paths that are inside none of the others."""
    unique = set(paths)
    return sorted(path for path in unique if unique.isdisjoint(path.parents))


def _mount_arguments(option: str, path: Path, source: Path | None = None) -> list[str]:
    return [option, str(source or path), str(path)]

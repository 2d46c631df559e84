"""The fence: bubblewrap makes the user's checkout, other worktrees, git's settings and the ledger read-only to a job.

All else (toolchains, caches, the network) is as usual. It guards against accidents, not against a hostile program.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from frontier.git import worktrees
from frontier.git.repo import Repo
from frontier.text import one_line

_OPEN = ("--dev-bind", "/", "/", "--die-with-parent")
_VIEW = ".read-only"  # the real git directory, inside the stand-in for it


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
        return f"No fence ({why_not}): agents can write outside their worktrees, and such changes are only reported."
    return "Fenced with bubblewrap: your checkout, git's config and hooks, and the ledger are read-only to agents."


@dataclass(frozen=True)
class Fence:
    repo: Repo
    checkouts: Iterable[Path]  # the user's

    def around(self, worktree: Path, branch: str) -> list[str]:
        """The start of a command line that may write in `worktree`, and commit to `branch` if there is one."""
        common, own = self.repo.common_dir, worktrees.git_dir(worktree)
        home = Path.home()
        settings = [home / ".gitconfig", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config") / "git"]
        args = ["bwrap", *_OPEN]

        def mount(how: str, path: Path, source: Path | None = None) -> None:
            args.extend((how, str(source or path), str(path)))

        for path in dict.fromkeys([*self.checkouts, self.repo.worktrees_dir, self.repo.hooks_dir, *settings]):
            if path.exists() and not path.is_relative_to(common):
                mount("--ro-bind", path.resolve())
        mount("--bind", worktree)
        mount("--ro-bind", worktree / ".git")

        # git makes lock files in its directory even to commit, so a job gets a stand-in that points at the real one.
        args += ["--tmpfs", str(common)]
        mount("--ro-bind", common / _VIEW, common)
        for name in os.listdir(common):
            if name in ("HEAD", "packed-refs", "frontier"):
                mount("--ro-bind-try", common / name)
            elif name in ("objects", "lfs", "reftable"):
                mount("--bind", common / name)
            elif name not in ("refs", "logs", "worktrees") and not name.endswith((".lock", ".new")):
                mount("--symlink", common / name, Path(_VIEW, name))
        mount("--ro-bind-try", common / "objects" / "pack")
        mount("--bind", own)
        for name in ("commondir", "gitdir", "config.worktree"):
            mount("--ro-bind-try", own / name)

        # The top of refs/ is the worktree's own, so the stash is too: hooks that stash work, and reach nobody else's.
        for shared in (common / "refs", common / "logs" / "refs"):
            private = own / f"fence-{shared.parent.name}"
            private.mkdir(exist_ok=True)
            mount("--bind", shared, private)
            for child in shared.glob("*"):
                if child.name != "stash" and not child.name.endswith(".lock"):
                    mount("--ro-bind-try", child)
            if branch and not (common / "reftable").is_dir():
                (group := (shared / "heads" / branch).parent).mkdir(parents=True, exist_ok=True)
                mount("--bind-try", group)
        return [*args, "--chdir", str(worktree), "--"]

"""A machine's mirror of the user's repository, and its copies of the worktrees. They outlast a run."""

import asyncio
import fcntl
import itertools
import os
import secrets
import shutil
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from frontier import process
from frontier.cluster.sync import packs
from frontier.git import git_dirs, private, trash, worktrees
from frontier.git.repo import Repo
from frontier.jobs.environment import build_directory
from frontier.marks import SESSIONS, Marks, end_marked, end_recorded_sessions

_KEPT = ".kept-"  # in the name of a copy whose work could not be synced back


@dataclass(frozen=True)
class GitSetup:
    """The parts of the user's git setup that decide a checkout, an ignored file or a commit."""

    config: dict[str, str]
    files: dict[str, bytes]  # in git's directory: hooks, exclude patterns and the list of shallow commits
    refs: dict[str, str]
    tip: str
    checkouts: list[Path]  # the user's checkouts, which a worker on the user's own machine can reach
    others: list[Path]  # the worktrees and the git directory on the user's machine


class Mirror:
    def __init__(self, project: str, marks: Marks) -> None:
        self.directory = _lock_directory(
            Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"), project
        )
        if not (self.directory / "id").exists():
            init = ["git", "init", "--quiet", "--template=", "--object-format=sha1", "repo"]
            subprocess.run(init, cwd=self.directory, env=process.child_environment(), check=True, capture_output=True)
            (self.directory / "id").write_text(secrets.token_hex(8))
        self.id = (self.directory / "id").read_text()
        git_dir = self.directory / "repo/.git"
        self.repo = Repo(git_dir.parent, git_dir, git_dir, git_dir / "hooks", marks=marks)
        self.repo.state_dir.mkdir(exist_ok=True)
        self._clean_up_after_killed_server()

    def _clean_up_after_killed_server(self) -> None:
        """End the processes, and remove the git locks, of a server that was killed together with its worker."""
        file = self.directory / "owner"
        if file.exists() and (owner := file.read_text()):
            marks = Marks(int(owner))
            end_marked(range(marks.git.start, marks.jobs.stop))
            end_recorded_sessions(self.repo.state_dir / SESSIONS)
            for pattern in ("*.lock", "refs/**/*.lock"):
                for lock in self.repo.common_dir.glob(pattern):
                    lock.unlink()
        file.write_text(str(self.repo.marks.owner))

    async def commits(self) -> list[str]:
        """Return the commits that the mirror has with all their history."""
        return (await self.repo.run_text("for-each-ref", "--format=%(objectname)")).split()

    async def configure(self, setup: GitSetup, pack: bytes) -> None:
        """Apply the user's git setup, and check out the tip.

        The mirror's checkout takes the place of the user's, from which agents' programs and guards are run.
        """
        repo = self.repo
        await private.restore_all(repo)  # the last server may have been killed in a job
        await trash.empty(repo)
        await asyncio.to_thread(shutil.rmtree, repo.hooks_dir, ignore_errors=True)
        (repo.common_dir / "shallow").unlink(missing_ok=True)
        for name, content in setup.files.items():
            (repo.common_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (repo.common_dir / name).touch(0o700 if name.startswith("hooks/") else 0o600)
            (repo.common_dir / name).write_bytes(content)
        for key, value in setup.config.items():
            await repo.run_or_empty("config", *((key, value) if value else ("--unset", key)))
        await self._delete_refs_except(setup.refs)
        await self.update_refs(setup.refs, pack)
        await repo.run("checkout", "--quiet", "--force", "--detach", setup.tip)

    async def _delete_refs_except(self, wanted: Collection[str]) -> None:
        """Delete the branches and tags that are not wanted, apart from the copies' branches.

        An old tag would mislead `git describe`, and git cannot have one branch under another's name.
        """
        names = await self.repo.run_text("for-each-ref", "--format=%(refname)", "refs/heads", "refs/tags")
        old = (name for name in names.split("\n") if name and name not in wanted)
        if lines := "".join(f"delete {name}\n" for name in old if not name.startswith("refs/heads/frontier")):
            await self.repo.run("update-ref", "--stdin", stdin=os.fsencode(lines))

    async def update_refs(self, refs: Mapping[str, str], pack: bytes) -> None:
        await packs.store(self.repo, pack)
        lines = "".join(f"update {name} {id}\n" for name, id in refs.items())
        await self.repo.run("update-ref", "--stdin", stdin=os.fsencode(lines))

    def copy_path(self, copy: str) -> Path:
        return self.repo.worktrees_dir / copy

    def scratch_path(self, copy: str) -> Path:
        return self.repo.state_dir / "scratch" / copy

    async def reset_copy(self, copy: str, commit: str) -> None:
        """Make a copy hold this commit, and nothing else."""
        path = self.copy_path(copy)
        git_dir = git_dirs.git_dir(path) if git_dirs.is_worktree(path) else None
        if git_dir and not private.read_kept_refs(path) and not any(git_dir.glob("rebase-*")):
            await worktrees.switch(self.repo, path, commit)
            await worktrees.clean(self.repo, path, ())
            await asyncio.to_thread(shutil.rmtree, build_directory(path), ignore_errors=True)
        else:
            await self.remove(copy)
            await worktrees.add(self.repo, path, commit)

    async def remove(self, copy: str) -> None:
        await worktrees.remove(self.repo, self.copy_path(copy))
        await asyncio.to_thread(shutil.rmtree, self.scratch_path(copy), ignore_errors=True)

    async def set_copy_aside(self, copy: str) -> Path:
        """Move a copy out of the way for the user to look at, and return its new path."""
        path, kept = self.copy_path(copy), self.copy_path(f"{copy}{_KEPT}{secrets.token_hex(3)}")
        await self.repo.run("update-ref", "--no-deref", "HEAD", "HEAD", cwd=path)  # detach it, as the branch moves on
        await self.repo.run("worktree", "move", str(path), str(kept))
        return kept

    def list_copies_except(self, wanted: Collection[str]) -> list[str]:
        names = (path.name for path in self.repo.worktrees_dir.glob("[!.]*"))
        return [name for name in names if name not in wanted and _KEPT not in name]


def _lock_directory(state_home: Path, project: str) -> Path:
    """Lock and return a directory for the mirror, until this process ends. Several workers may share a home."""
    (state_home / "frontier").mkdir(0o700, parents=True, exist_ok=True)  # it will hold the user's copied files
    for number in itertools.count(1):
        directory = state_home / "frontier" / f"{project}-{number}"
        directory.mkdir(0o700, exist_ok=True)
        lock = os.open(directory / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
        else:
            break
    return directory.resolve()

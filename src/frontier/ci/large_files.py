"""Git LFS objects, which no bundle holds. Git's hooks would move them, and those are off."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from frontier.ci import remote
from frontier.ci.remote import git
from frontier.git import lfs
from frontier.git.repo import Repo
from frontier.workspace import copies
from frontier.workspace.files import PathPolicy


def fetch() -> None:
    """For the worktrees, which are filled with no token: those of this branch, and of unfinished tickets."""
    if git("config", "filter.lfs.smudge", check=False) and not os.environ.get("GIT_LFS_SKIP_SMUDGE"):
        tickets = git("for-each-ref", "--no-merged=HEAD", "--format=%(refname)", "refs/remotes/origin/frontier/")
        remote.with_token("lfs", "fetch", remote.address(), "HEAD", *tickets.split())


def export(files: PathPolicy, commits: Iterable[str], directory: Path) -> None:
    """Those that these commits add, laid out as in git's directory."""
    for _, change in copies.added_by(files, commits):
        if file := lfs.object_of(files.repo, change.new):
            target = directory / file.relative_to(lfs.directory(files.repo))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)


def take_in(repo: Repo, directory: Path) -> None:
    if directory.exists():
        shutil.copytree(directory, lfs.directory(repo), dirs_exist_ok=True)


def push(repo: Repo, directory: Path) -> None:
    if ids := [file.name for file in directory.glob("*/*/*")]:
        take_in(repo, directory)
        remote.with_token("lfs", "push", "--object-id", remote.address(), *ids)

"""Moving Git LFS objects. No bundle holds them, and git's hooks, which would move them, are off."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from frontier.ci import remote
from frontier.ci.remote import git
from frontier.git import lfs
from frontier.git.repo import Repo
from frontier.workspace import copies
from frontier.workspace.path_policy import PathPolicy


def fetch() -> None:
    """Fetch the LFS objects of this branch and of unfinished tickets, since worktrees are filled with no token."""
    if git("config", "filter.lfs.smudge", check=False) and not os.environ.get("GIT_LFS_SKIP_SMUDGE"):
        tickets = git("for-each-ref", "--no-merged=HEAD", "--format=%(refname)", "refs/remotes/origin/frontier/")
        remote.git_with_token("lfs", "fetch", remote.address(), "HEAD", *tickets.split())


def export(files: PathPolicy, commits: Iterable[str], directory: Path) -> None:
    """Copy the LFS objects that the commits add into `directory`, laid out as in git's directory."""
    for _, change in copies.find_added_contents(files, commits):
        if file := lfs.find_object(files.repo, change.new):
            target = directory / file.relative_to(lfs.objects_dir(files.repo))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)


def import_objects(repo: Repo, directory: Path) -> None:
    """Copy exported LFS objects from `directory` into the repository."""
    if directory.exists():
        shutil.copytree(directory, lfs.objects_dir(repo), dirs_exist_ok=True)


def push(repo: Repo, directory: Path) -> None:
    """Upload the exported LFS objects in `directory` to the remote."""
    if ids := [file.name for file in directory.glob("*/*/*")]:
        import_objects(repo, directory)
        remote.git_with_token("lfs", "push", "--object-id", remote.address(), *ids)

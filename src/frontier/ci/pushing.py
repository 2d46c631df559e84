"""Bringing the remote's branches up to date. No commit that it has is ever lost."""

import click

from frontier.ci import large_files, remote
from frontier.ci.handover import BUNDLE, LFS, Handover, place, warn
from frontier.ci.remote import RemoteError, git
from frontier.git.repo import Repo

_KEPT = "The commits are in work.bundle, among the artifacts, and in the cache for the next job."


def push(job: Handover, repo: Repo) -> tuple[bool, list[str]]:
    """Returns whether the remote now has the job's own branch with all its commits, and what went wrong."""
    if not place(BUNDLE).exists() and not job.landed:
        return job.continues, []
    try:
        remote.fetch()
        heads = remote.unbundle(place(BUNDLE)) if place(BUNDLE).exists() else {}
        large_files.push(repo, place(LFS))
    except RemoteError as error:
        return False, [f"Nothing was pushed: {remote.explained(error)} {_KEPT}"]
    rejected = {}
    for ref, commit in heads.items():
        branch = ref.removeprefix("refs/heads/")
        try:
            remote.push(f"{commit}:{ref}")
            click.echo(f"Pushed {branch}.")
        except RemoteError as error:
            rejected[branch] = f"{branch} was not pushed: {remote.explained(error)} {_KEPT}"
    tip = "" if job.branch in rejected else heads.get(f"refs/heads/{job.branch}") or remote.pushed(job.branch)
    if tip:
        for branch in job.landed:
            _delete_if_merged(branch, tip)
    return bool(tip), list(rejected.values())


def _delete_if_merged(branch: str, tip: str) -> None:
    """The lease saves a commit that somebody has pushed this moment."""
    commit = remote.pushed(branch)
    if not commit:
        return
    if git("merge-base", commit, tip, check=False) != commit:
        warn(f"The pushed branch {branch} stays: its ticket has landed without some of its commits.")
        return
    try:
        remote.push(f":refs/heads/{branch}", f"--force-with-lease=refs/heads/{branch}:{commit}")
        click.echo(f"Deleted {branch}, which has landed.")
    except RemoteError as error:
        warn(f"{branch} has landed, and could not be deleted: {error}")

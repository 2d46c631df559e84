"""Bringing the remote's branches up to date, without ever losing a commit that the remote has."""

import click

from frontier.ci import large_files, remote
from frontier.ci.job_state import BUNDLE, LFS, JobState, job_path
from frontier.ci.remote import RemoteError, git
from frontier.ci.runner import warn
from frontier.git.repo import Repo

_WHERE_COMMITS_ARE = "The commits are in work.bundle, among the artifacts, and in the cache for the next job."


def push(job: JobState, repo: Repo) -> tuple[bool, list[str]]:
    """Push the bundle's branches, and delete the remote branches of landed tickets.

    Return whether the remote now has all of the job's own branch, and a message for each failure.
    """
    if not job_path(BUNDLE).exists() and not job.landed:
        return job.continues, []
    try:
        remote.fetch()
        heads = remote.unbundle(job_path(BUNDLE)) if job_path(BUNDLE).exists() else {}
        large_files.push(repo, job_path(LFS))
    except RemoteError as error:
        return False, [f"Nothing was pushed: {remote.explain_push_error(error)} {_WHERE_COMMITS_ARE}"]
    rejected = {}
    for ref, commit in heads.items():
        branch = ref.removeprefix("refs/heads/")
        try:
            remote.push(f"{commit}:{ref}")
            click.echo(f"Pushed {branch}.")
        except RemoteError as error:
            rejected[branch] = f"{branch} was not pushed: {remote.explain_push_error(error)} {_WHERE_COMMITS_ARE}"
    tip = "" if job.branch in rejected else heads.get(f"refs/heads/{job.branch}") or remote.pushed_commit(job.branch)
    if tip:
        for branch in job.landed:
            _delete_if_merged(branch, tip)
    return bool(tip), list(rejected.values())


def _delete_if_merged(branch: str, tip: str) -> None:
    """Delete a remote branch if `tip` contains it. The lease saves a commit that somebody has just pushed."""
    commit = remote.pushed_commit(branch)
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

"""The step that prepares the checkout for a run."""

import os
import re
import shutil
from pathlib import Path

import click

from frontier.ci import job_token, large_files, remote
from frontier.ci.job_state import JobState, job_path
from frontier.ci.remote import RemoteError, git
from frontier.ci.runner import require_variable, set_output, warn
from frontier.errors import Problem, Refusal
from frontier.git.spelling import to_git_spelling

_DEFAULT_IDENTITY = {"user.name": "frontier", "user.email": "frontier@example.invalid"}


def start_job() -> None:
    """Check out the pushed branch or a new one, with no token left in git's config, and save the job's state."""
    revises = _is_asked_to_revise()
    feature = "" if revises else require_variable("FRONTIER_CI_FEATURE")
    branch = _choose_branch(feature)
    _keep_tokens_from_agents()
    was_pushed = _check_out(branch)
    if revises and not was_pushed:
        what = f"The remote has no branch {branch} to revise."
        raise Refusal(Problem(what, "Name a pull request's branch.", "FRONTIER_CI_BRANCH", code="ci-bad-branch"))
    try:
        large_files.fetch()
    except RemoteError as error:  # the files may be another feature's
        warn(f"Some Git LFS files could not be fetched, so a worktree that has them cannot be made: {error}")
    for key, value in _DEFAULT_IDENTITY.items():
        if not git("config", key, check=False):
            git("config", key, value)
    shutil.rmtree(job_path("report"), ignore_errors=True)  # left by an earlier use of the action in this job
    job = JobState(feature, branch, require_variable("FRONTIER_CI_BASE"), was_pushed, revises)
    job.save()
    set_output("branch", branch)
    set_output("key", job.key)
    click.echo(f"{'Continuing from the pushed' if was_pushed else 'Starting the new'} branch {branch}.")


def _is_asked_to_revise() -> bool:
    """Return whether the job's command is `revise`. Refuse one that is neither that nor `run`."""
    command = os.environ.get("FRONTIER_CI_COMMAND", "").strip() or "run"
    if command not in ("run", "revise"):
        what = f"A job cannot run {command!r}."
        raise Refusal(Problem(what, "Give `run` or `revise`.", "FRONTIER_CI_COMMAND", code="ci-bad-args"))
    return command == "revise"


def _choose_branch(feature: str) -> str:
    """Return the branch that the user named, or one named after the feature. Refuse the base, or an invalid name."""
    name = re.sub(r"[^\w-]+", "-", to_git_spelling(Path(feature).resolve()).name.removesuffix(".md"))
    branch = os.environ.get("FRONTIER_CI_BRANCH", "").strip() or f"frontier-{name}"
    is_valid = git("check-ref-format", "--branch", branch, check=False) == branch
    if not is_valid or branch == require_variable("FRONTIER_CI_BASE"):
        what = f"frontier cannot land on {branch!r}."
        raise Refusal(Problem(what, "Name a branch of its own.", "branch", code="ci-bad-branch"))
    return branch


def _keep_tokens_from_agents() -> None:
    """Remove the tokens that GitLab leaves in git's config, and refuse a checkout where GitHub left one."""
    if "authorization" in git("config", "--get-regexp", r"^http\..*extraheader$", check=False).lower():
        what = "The checkout left its token in git's config, where agents would see it."
        remedy = "Give actions/checkout `persist-credentials: false`."
        raise Refusal(Problem(what, remedy, code="ci-token-in-checkout"))
    git("config", "remote.origin.url", require_variable("FRONTIER_CI_REMOTE"))
    job_token.remove_from_checkout()


def _check_out(branch: str) -> bool:
    """Fetch, and switch to the branch as it was pushed, or create it at HEAD. Return whether it was pushed."""
    try:
        remote.fetch()
        pushed = remote.pushed_commit(branch)
        remote.git_with_token("switch", "--quiet", "--no-track", "-C", branch, pushed or "HEAD")  # LFS may download
    except RemoteError as error:
        remedy = "Check that the token may read the repository."
        raise Refusal(Problem(f"{error}\n", remedy, branch, code="ci-cannot-check-out")) from None
    return bool(pushed)

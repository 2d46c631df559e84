"""Which branch and feature `revise` and `pr` are meant for, and how they reach its remote."""

import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from frontier.errors import Problem, Refusal
from frontier.git import branches
from frontier.git.branches import Target
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.model.assignments import FILE_TRAILER
from frontier.model.facts import RunKind, Started
from frontier.presence.base_branch import find_base_branch
from frontier.process import child_environment
from frontier.text import last_lines
from frontier.tickets import layout


@dataclass(frozen=True)
class PullRequestBranch:
    """A branch that is to be merged into another."""

    target: Target
    base: str
    remote: str  # "" if there is none
    remote_url: str  # as it is configured


async def find_branch(repo: Repo, command: str, path: Path | None, branch: str, base: str) -> PullRequestBranch:
    """Return the branch that the user means by these arguments of a command. Raises a Refusal."""
    target = await branches.find_target(repo, branch or await _infer_branch(repo, command, path))
    if not target.branch or not target.tip:
        raise Refusal(Problem("No branch is checked out.", "Name one with --branch.", code="detached-head"))
    if target.is_new and target.is_at_checkout:
        remedy = "Check its name, or fetch it."
        raise Refusal(Problem(f"There is no branch {target.branch}.", remedy, "--branch", code="no-such-branch"))
    remote = await branches.find_remote(repo, target.branch)
    base = base.removeprefix(f"{remote}/") if remote else base
    base = base or await find_base_branch(repo, target)
    if base in ("", target.branch):
        what = f"{target.branch} has no base branch to be merged into."
        remedy = "Name the feature's branch with --branch, or the base with --base."
        raise Refusal(Problem(what, remedy, code="no-base-branch"))
    url = await repo.run_or_empty("config", "--get", f"remote.{remote}.url") if remote else ""
    return PullRequestBranch(target, base, remote, url)


async def _infer_branch(repo: Repo, command: str, path: Path | None) -> str:
    """Return the branch on which frontier has worked, or "" for the one that is checked out. Raises a Refusal."""
    checked_out, head = await repo.read_head()
    runs = [first for _, first in storage.list_runs(repo.state_dir) if first.kind is RunKind.RUN]
    if path:
        runs = [first for first in runs if layout.absolute_path(path).is_relative_to(repo.root / first.subject)]
    is_trunk = checked_out == await branches.find_trunk(repo)
    if not is_trunk and any(first.branch == checked_out for first in runs):
        return ""
    names = dict.fromkeys(first.branch for first in runs if path or is_trunk or first.base_branch == checked_out)
    tips = {name: await repo.branch_tip(name) for name in names}
    unmerged = [name for name, tip in tips.items() if tip and not await repo.contains(head, tip)]
    if unmerged and checked_out and not is_trunk and not path:  # it may be their base, or be meant itself
        unmerged.insert(0, checked_out)
    if len(unmerged) > 1:
        choices = " or ".join(f"`{shlex.join(['frontier', command, '--branch', name])}`" for name in unmerged[:10])
        raise Refusal(Problem("Several branches could be meant.", f"Give {choices}.", code="ambiguous-branch"))
    return "".join(unmerged)


def _list_runs_on(repo: Repo, branch: str) -> list[tuple[Path, Started]]:
    """Return the runs that began on a branch and that build something, latest first."""
    runs = storage.list_runs(repo.state_dir)
    return [(directory, first) for directory, first in runs if (first.kind, first.branch) == (RunKind.RUN, branch)]


def list_latest_runs_on(repo: Repo, branch: str) -> list[tuple[Path, Started]]:
    """Return the latest run of each feature or goal on a branch, in the order in which those were begun."""
    latest = {first.subject: (directory, first) for directory, first in reversed(_list_runs_on(repo, branch))}
    return list(latest.values())


async def find_feature_path(repo: Repo, pull: PullRequestBranch) -> Path | None:
    """Return the feature that was built on a branch, by its runs or else by its merges, or None."""
    for _, first in _list_runs_on(repo, pull.target.branch):
        path = repo.root / first.subject
        if not first.subject.startswith("--") and (path.exists() or repo.objects.entry(pull.target.tip, first.subject)):
            return path
    bases = await branches.list_copies(repo, {pull.base}, but=pull.target.branch)
    merges = await repo.run_text("rev-list", "--merges", pull.target.tip, *(f"^{base}" for base in bases), "--")
    for merge in merges.split():
        file = unquote(repo.objects.commit(merge).trailer(FILE_TRAILER), errors="surrogateescape")
        if file and ".." not in PurePosixPath(file).parts and repo.objects.entry(pull.target.tip, file):
            return repo.root / file
    return None


def fetch(repo: Repo, branch: PullRequestBranch) -> None:
    """Fetch from the branch's remote, if it has one. Raises a Refusal."""
    if branch.remote:
        contact_remote(repo, "fetch", "--quiet", "--", branch.remote, remedy="Make that work, then run this again.")


def contact_remote(repo: Repo, *args: str, remedy: str) -> None:
    """Run `git fetch` or `git push` as the user would, so that it may ask for a password. Raises a Refusal."""
    done = subprocess.run(["git", *args], cwd=repo.root, env=child_environment(), capture_output=True)
    if done.returncode:
        output = last_lines((done.stdout + done.stderr).decode(errors="replace"), 12)
        raise Refusal(Problem(f"`git {args[0]}` failed:\n{output}\n", remedy, code=f"{args[0]}-failed"))

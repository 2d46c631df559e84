"""Which branch and feature `revise` and `pr` are meant for, and how they reach its remote."""

import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from frontier.config import Config
from frontier.errors import Problem, Refusal
from frontier.forge.connect import connect, connect_with_fork
from frontier.forge.protocol import Forge, PullRequest
from frontier.git import branches
from frontier.git.branches import Target
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.model.assignments import FILE_TRAILER, file_in_trailer
from frontier.model.facts import Baselined, KnownFailuresFound, RunKind, Started
from frontier.presence.base_branch import find_base_branch
from frontier.process import child_environment
from frontier.text import last_lines, one_line
from frontier.tickets import layout


@dataclass(frozen=True)
class PullRequestBranch:
    """A branch that is to be merged into another."""

    target: Target
    base: str
    remote: str  # to which it is pushed, or "" if there is none
    remote_url: str  # as it is configured
    base_remote: str  # which has the base branch and the pull request; if it differs, `remote` is a fork
    base_remote_url: str
    is_base_remote_named: bool  # by the user, as in `--base origin/main`


async def find_branch(repo: Repo, command: str, path: Path | None, branch: str, base: str) -> PullRequestBranch:
    """Return the branch that the user means by these arguments of a command. Raises a Refusal."""
    target = await branches.find_target(repo, branch or await _infer_branch(repo, command, path))
    if not target.branch or not target.tip:
        raise Refusal(Problem("No branch is checked out.", "Name one with --branch.", code="detached-head"))
    if target.is_new and target.is_at_checkout:
        remedy = "Check its name, or fetch it."
        raise Refusal(Problem(f"There is no branch {target.branch}.", remedy, "--branch", code="no-such-branch"))
    remote = await branches.find_remote(repo, target.branch)
    remotes = (await repo.run_text("remote")).split()
    named_remote = next((name for name in remotes if base.startswith(f"{name}/")), "")
    base = base.removeprefix(f"{named_remote}/")
    base = base or await find_base_branch(repo, target)
    if base in ("", target.branch):
        what = f"{target.branch} has no base branch to be merged into."
        remedy = "Name the feature's branch with --branch, or the base with --base."
        raise Refusal(Problem(what, remedy, code="no-base-branch"))
    tracked_remote = await repo.run_or_empty("config", "--get", f"branch.{base}.remote")
    base_remote = named_remote or (tracked_remote if remote and tracked_remote in remotes else remote)
    urls = {name: await repo.run_or_empty("config", "--get", f"remote.{name}.url") for name in {remote, base_remote}}
    return PullRequestBranch(target, base, remote, urls[remote], base_remote, urls[base_remote], bool(named_remote))


def find_pull_request(repo: Repo, branch: PullRequestBranch, config: Config) -> tuple[Forge, PullRequest | None]:
    """Return the forge on which the branch's pull request belongs, and the open one, if any. Raises a Refusal."""
    name, base, remote = branch.target.branch, branch.base, branch.remote
    stay_here = f"For a pull request within {remote}, give --base {remote}/{base}."
    if branch.base_remote_url == branch.remote_url:
        forge = connect(repo.root, branch.remote_url, config.forge)
    elif upstream := connect_with_fork(repo.root, branch.base_remote_url, branch.remote_url, config.forge):
        forge = upstream
    else:
        what = f"{name} is pushed to {remote}, but its base is {branch.base_remote}/{base}, in another repository."
        remedy = f"frontier can do that only from a fork on GitHub into its parent, so do it by hand. {stay_here}"
        raise Refusal(Problem(what, remedy, code="base-in-other-repository"))
    pull = forge.find_pull_request(name)
    if pull is None and forge.parent_url and not branch.is_base_remote_named:
        what = f"{remote} is a fork of {one_line(forge.parent_url)}, and the pull request could belong in either."
        remedy = f"For that one, fetch it as the remote upstream, and run `git branch -u upstream/{base} {base}`."
        raise Refusal(Problem(what, f"{remedy} {stay_here}", code="fork-or-upstream"))
    return forge, pull


def had_known_failures(repo: Repo, branch: str) -> bool:
    """Return whether tests were excused as known failures by the last run on a branch that got past its baseline."""
    for directory, _ in _list_runs_on(repo, branch):
        records = [record for _, record in storage.Reader(directory, (Baselined, KnownFailuresFound)).records()]
        if found := [record for record in records if isinstance(record, KnownFailuresFound)]:
            return bool(found[-1].tests)
        if any(isinstance(record, Baselined) for record in records):
            break
    return False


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
        file = file_in_trailer(repo.objects.commit(merge).trailer(FILE_TRAILER))
        if file and ".." not in PurePosixPath(file).parts and repo.objects.entry(pull.target.tip, file):
            return repo.root / file
    return None


def fetch(repo: Repo, branch: PullRequestBranch) -> None:
    """Fetch from the remotes of the branch and of its base, if they have any. Raises a Refusal."""
    for remote in filter(None, dict.fromkeys([branch.remote, branch.base_remote])):
        contact_remote(repo, "fetch", "--quiet", "--", remote, remedy="Make that work, then run this again.")


def contact_remote(repo: Repo, *args: str, remedy: str) -> None:
    """Run `git fetch` or `git push` as the user would, so that it may ask for a password. Raises a Refusal."""
    done = subprocess.run(["git", *args], cwd=repo.root, env=child_environment(), capture_output=True)
    if done.returncode:
        output = last_lines((done.stdout + done.stderr).decode(errors="replace"), 12)
        raise Refusal(Problem(f"`git {args[0]}` failed:\n{output}\n", remedy, code=f"{args[0]}-failed"))

"""What to type once a run is finished: see the change, then push, propose or merge it, as the repository stands."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from frontier.ledger.history import History
from frontier.model.facts import RunKind, RunOutcome
from frontier.process import child_environment
from frontier.report.run.steering import directory_for_commands
from frontier.report.view import CommandView

_TRUNKS = ("main", "master", "trunk", "develop")  # tried where no remote names its default branch
_GIT_TIMEOUT = 5  # seconds


def suggest_final_commands(history: History) -> tuple[CommandView, ...]:
    """Return the commands to suggest after a finished run. An unfinished run gets none."""
    ended = history.ended
    if not ended or not (ended.complete or ended.outcome is RunOutcome.DONE):
        return ()
    directory = directory_for_commands(history)
    return tuple(CommandView(advice, command, directory) for advice, command in _advice_and_commands(history))


def _advice_and_commands(history: History) -> Iterator[tuple[str, str]]:
    """Yield each suggestion that fits the state of the branch and its remote, as advice and a command."""
    started = history.started
    tip = _last_landed_commit(history)
    if not tip:
        return
    git = _GitQueries(history.directory.parents[2])
    branch = started.branch
    # A name that git would take for an option is not offered. A branch that has gone needs nothing more.
    if branch.startswith("-") or not git.has_ref(f"refs/heads/{branch}"):
        yield "To see the change", f"git diff {started.base[:12]} {tip[:12]}"
        return
    remote = git.remote_for(branch)
    default = git.default_branch(remote)
    trunk = started.base_branch if started.base_branch and git.has_ref(f"refs/heads/{started.base_branch}") else default
    is_side_branch = trunk not in ("", branch)
    copies = [f"refs/heads/{trunk}", f"refs/remotes/{remote}/{trunk}"] if remote else [f"refs/heads/{trunk}"]
    trunks = list(filter(git.has_ref, copies)) if is_side_branch else []
    is_unmerged = is_side_branch and not any(git.contains(ref, branch) for ref in trunks)
    fork = git.fork_point(tip, trunks) if is_unmerged and trunks else tip
    base = started.base if fork in ("", tip) else fork
    yield "To see the change", f"git diff {base[:12]} {tip[:12]}"
    pushed = f"refs/remotes/{remote}/{branch}"
    if remote and is_unmerged and started.kind is RunKind.RUN:
        yield "To push it, and open or update its pull request", shlex.join(["frontier", "pr", "--branch", branch])
    elif remote and (is_unmerged or not is_side_branch) and not git.contains(pushed, branch):
        tracks = () if git.config(f"branch.{branch}.remote") else ("-u",)
        yield "To push it", shlex.join(["git", "push", *tracks, remote, branch])
    elif is_unmerged and not remote:
        yield f"To merge it into {trunk}", f"git switch {shlex.quote(trunk)} && git merge {shlex.quote(branch)}"


def _last_landed_commit(history: History) -> str:
    """Return the commit at which the run left the branch, or "" if the run landed nothing."""
    landings = [(t.spans[-1].began, t.landed.new) for t in history.tickets.values() if t.landed and t.spans]
    return max(landings)[1] if landings else ""


class _GitQueries:
    """Read-only git queries. A query that fails costs a suggestion, and never the report."""

    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir
        self._exists: dict[str, bool] = {}

    def has_ref(self, ref: str) -> bool:
        """Return whether a ref exists. git is asked once about each."""
        if ref not in self._exists:
            self._exists[ref] = bool(self._run("rev-parse", "--quiet", "--verify", ref))
        return self._exists[ref]

    def contains(self, ref: str, branch: str) -> bool:
        """Return whether `ref` has every commit of the local branch."""
        return self._run("rev-list", "--max-count=1", "--count", f"{ref}..refs/heads/{branch}", "--") == "0"

    def fork_point(self, commit: str, refs: Iterable[str]) -> str:
        """Return the latest ancestor of a commit that one of these refs has, or "" if there is none."""
        return self._run("merge-base", commit, *refs)

    def config(self, key: str) -> str:
        return self._run("config", "--get", key)

    def remote_for(self, branch: str) -> str:
        """Return the remote that the branch is pushed to, or "" if there is none or no telling which."""
        remotes = self._run("remote").split()
        if len(remotes) <= 1:
            return "".join(remotes)
        keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
        return next((name for name in (*map(self.config, keys), "origin") if name in remotes), "")

    def default_branch(self, remote: str) -> str:
        """Return the remote's default branch, or else a local branch with a usual name, or else ""."""
        prefix = f"refs/remotes/{remote}/"
        if remote and (default := self._run("symbolic-ref", "--quiet", f"{prefix}HEAD")):
            return default.removeprefix(prefix)
        return next((name for name in _TRUNKS if self.has_ref(f"refs/heads/{name}")), "")

    def _run(self, *args: str) -> str:
        """Return git's output, or "" if git fails."""
        argv = ["git", f"--git-dir={self._git_dir}", *args]
        try:
            done = subprocess.run(argv, env=child_environment(), input=b"", capture_output=True, timeout=_GIT_TIMEOUT)
        except (OSError, subprocess.SubprocessError):
            return ""
        return "" if done.returncode else os.fsdecode(done.stdout).strip()

"""The step that runs `frontier run`, with no token in its environment, or `frontier revise`, with one that reads."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from frontier.ci import cache, remote, time_limit
from frontier.ci.job_state import JobState
from frontier.commands.gathering import FORGE_TOKENS
from frontier.errors import Problem, Refusal
from frontier.git.repo import Repo
from frontier.ledger import storage

# Besides the forges' tokens: others that may be able to push, and the files through which one step sets up the next.
_NOT_FOR_AGENTS = re.compile(
    r"FRONTIER_CI_\w+|FRONTIER_PUSH_TOKEN|GITHUB_(ENV|PATH|OUTPUT|STATE)"
    r"|CI_(REPOSITORY_URL|REGISTRY_PASSWORD|DEPENDENCY_PROXY_PASSWORD)"
)


def build_feature() -> int:
    """Restore what the last job left, run the job's command within the job's time, and return its exit code."""
    job, repo = JobState.load(), Repo.find(Path.cwd())
    cache.restore(job, repo)
    if last := next(storage.list_runs(repo.state_dir), None):
        job.last_owner = storage.read(last[0]).started.owner
        job.save()
    flags = _run_flags()
    withheld = {*FORGE_TOKENS, *filter(_NOT_FOR_AGENTS.fullmatch, os.environ)}
    env = {name: value for name, value in os.environ.items() if name not in withheld}
    if job.revises:
        command = ["revise", f"--branch={job.branch}", f"--base={job.base}", *flags]
        env |= remote.token_variables()
    else:
        command = ["run", *flags, "--", job.feature]
    run = subprocess.Popen([sys.executable, "-Im", "frontier", *command], env=env)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: run.send_signal(number))
    code = run.wait()
    return code if code >= 0 else 128 - code


def _run_flags() -> list[str]:
    """Return the job's deadline, followed by the user's own flags for the job's command."""
    try:
        flags = shlex.split(os.environ.get("FRONTIER_CI_ARGS", ""))
    except ValueError as error:
        raise Refusal(Problem(f"{error}.", "Quote the flags as for a shell.", "args", code="ci-bad-args")) from None
    return ["--deadline", time_limit.deadline(), *flags]

"""Putting together the engine of one invocation."""

import asyncio
import functools
import itertools
import os
import re
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

import psutil

from frontier.agents.prompt import Prompts
from frontier.cluster import fingerprints
from frontier.commands.invocation import cluster
from frontier.commands.invocation.command_run import RunSpec
from frontier.commands.invocation.state import Invocation, Options
from frontier.config import Subjects
from frontier.engine.job_runner import JobRunner
from frontier.engine.journal import Journal
from frontier.engine.loop import Engine
from frontier.engine.plan.plan import Plan
from frontier.git import crypt
from frontier.git.branches import Target
from frontier.git.repo import Repo
from frontier.jobs import fence
from frontier.jobs.local import LocalExecutor
from frontier.jobs.secrets import Secrets
from frontier.ledger.records import FORMAT
from frontier.model.facts import RunKind, Started
from frontier.presence.base_branch import find_base_branch
from frontier.results.store import ResultStore
from frontier.steps.project import Project, committed_setup
from frontier.workspace import copies
from frontier.workspace.names import NameClaims
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.worktree import WorktreeMaker, list_frontier_branches

if TYPE_CHECKING:
    from frontier.cluster.pool import Pool


async def set_up_fence(invocation: Invocation) -> None:
    """Give the invocation's repository its fence, if there can be one."""
    repo = invocation.repo
    invocation.why_no_fence, checkouts = await asyncio.gather(
        asyncio.to_thread(fence.why_unavailable, invocation.config.fence), repo.list_worktrees()
    )
    invocation.checkouts = list(checkouts)
    if not invocation.why_no_fence:
        users_checkouts = [path for path in checkouts if not repo.owns_worktree(path)]
        invocation.repo = replace(repo, fence=fence.Fence(repo, users_checkouts))


async def build_engine(
    invocation: Invocation, run_spec: RunSpec, base: str, journal: Journal, pool: "Pool | None"
) -> tuple[Engine, Started]:
    """Return the invocation's engine, and the record with which the invocation starts."""
    repo, config, options = invocation.repo, invocation.config, invocation.options
    to_copy = [*config.copy, *run_spec.files.hook_scripts]
    if run_spec.files.hooks_path:  # husky's hooks are not committed
        to_copy.append(run_spec.files.hooks_path)
    target = run_spec.target
    copy_paths, unlocked, branches, base_branch, head = await asyncio.gather(
        copies.find(repo, to_copy),
        crypt.list_unlocked_files(repo),
        list_frontier_branches(repo),
        find_base_branch(repo, target),
        _find_commit_of_settings(repo, target),
    )
    files = replace(run_spec.files, copies=copy_paths, unlocked=unlocked)
    project = _build_project(invocation, run_spec, base, files, head)
    why_no_fence = invocation.why_no_fence
    executor = LocalExecutor(repo)
    ask_user = None
    if options.asks_before_landing:
        ask_user = functools.partial(invocation.terminal.approve_landing, journal.history)
    maker = WorktreeMaker(repo, NameClaims(repo.state_dir, journal.history.directory), invocation.checkouts, *branches)
    maker.reserve([target.branch])  # --branch may not have made it yet
    runner = JobRunner(
        Plan(journal, project, needs_approval=ask_user is not None),
        maker,
        executor,
        run_spec.agents,
        budget=options.budget,
        fenced=not why_no_fence,
        max_calls=options.max_calls,
        deadline=options.deadline,
        ask_user=ask_user,
    )
    if pool:
        runner.executor = await cluster.make_executor(pool, project, executor, runner.fenced, runner.record)
    started = Started(
        format=FORMAT,
        kind=run_spec.kind,
        subject=run_spec.subject,
        name=run_spec.name,
        root=str(repo.root),
        branch=target.branch,
        base=base,
        tip=target.tip,
        command=project.secrets.hide(
            _with_branch(options, target.branch) if run_spec.kind is RunKind.RUN else options.command
        ),
        owner=repo.marks.owner,
        pid=os.getpid(),
        pid_started=psutil.Process().create_time(),
        jobs=config.jobs,
        protection=cluster.describe(pool) if pool else fence.describe(why_no_fence),
        judge=config.judge,
        cwd=os.getcwd(),
        base_branch=options.base or base_branch,
    )
    return Engine(runner, target, review_follows=run_spec.kind is RunKind.RUN and options.review), started


def _with_branch(options: Options, branch: str) -> str:
    """Return the typed command with its branch named, so that it stays right whatever is checked out later."""
    words = shlex.split(options.command)
    if any(word.partition("=")[0] == "--branch" for word in words):
        return options.command
    end = words.index("--") if "--" in words else len(words)
    return shlex.join([*words[:end], "--branch", branch, *words[end:]])


async def _find_commit_of_settings(repo: Repo, target: Target) -> str:
    """Return the commit in the checkout from which the settings were read."""
    return target.tip if target.is_at_checkout else await repo.resolve("HEAD") or target.tip


def _build_project(invocation: Invocation, run_spec: RunSpec, base: str, files: PathPolicy, head: str) -> Project:
    not_secret = invocation.config.not_secret

    def hide_remote_secrets(text: str) -> str:
        # Loaded each time, since machines may join the cluster.
        return fingerprints.hide(text, fingerprints.load(invocation.repo.state_dir, not_secret))

    has_remote_secrets = invocation.config.cluster or fingerprints.load(invocation.repo.state_dir)
    hide_others = hide_remote_secrets if has_remote_secrets else str
    return Project(
        repo=invocation.repo,
        config=invocation.config,
        files=files,
        secrets=Secrets(files.settings_files, not_secret, hide_others, checkout=invocation.repo.root),
        prompts=Prompts(invocation.repo.root),
        branch=run_spec.target.branch,
        review_base=base,
        feature=run_spec.feature,
        documents=run_spec.documents,
        convention=_recent_subjects(invocation.repo, run_spec.target.tip, invocation.config.subjects),
        committed_setup=committed_setup(invocation.repo, head),
        test_results=ResultStore(size=8 * (invocation.config.max_lanes + 1)),  # a lane needs four at a time
    )


def _recent_subjects(repo: Repo, tip: str, templates: Subjects) -> str:
    """Return the latest commit subjects that people wrote, one on each line."""
    patterns = (
        re.sub(r"\\\{(id|title)\\\}", ".*", re.escape(subject)) for subject in (templates.close, templates.hold)
    )
    own_subject = re.compile("|".join(patterns))
    commits = itertools.islice(repo.objects.first_parents(tip), 200)
    subjects = (commit.message.split("\n")[0] for commit in commits if len(commit.parents) < 2)
    return "\n".join(itertools.islice(itertools.filterfalse(own_subject.fullmatch, subjects), 5))

"""Putting together the engine of one invocation."""

import asyncio
import functools
import itertools
import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING

import psutil

from frontier.agents.prompt import Prompts
from frontier.cluster import fingerprints
from frontier.commands.invocation import cluster
from frontier.commands.invocation.command_run import RunSpec
from frontier.commands.invocation.state import Invocation
from frontier.config import Subjects
from frontier.engine.job_runner import JobRunner
from frontier.engine.journal import Journal
from frontier.engine.loop import Engine
from frontier.engine.plan.plan import Plan
from frontier.git import crypt
from frontier.git.repo import Repo
from frontier.jobs import fence
from frontier.jobs.local import LocalExecutor
from frontier.jobs.secrets import Secrets
from frontier.ledger.records import FORMAT
from frontier.model.facts import RunKind, Started
from frontier.results.store import ResultStore
from frontier.steps.project import Project, committed_setup, read_document
from frontier.workspace import copies
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.worktree import WorktreeMaker, list_frontier_branches

if TYPE_CHECKING:
    from frontier.cluster.pool import Pool


async def set_up_fence(invocation: Invocation) -> None:
    """Give the session's repository its fence, if there can be one."""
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
    copy_paths, unlocked, branches = await asyncio.gather(
        copies.find(repo, to_copy),
        crypt.list_unlocked_files(repo),
        list_frontier_branches(repo),
    )
    project = _build_project(invocation, run_spec, base, replace(run_spec.files, copies=copy_paths, unlocked=unlocked))
    why_no_fence = invocation.why_no_fence
    executor = LocalExecutor(repo)
    ask_user = None
    if options.asks_before_landing:
        ask_user = functools.partial(invocation.terminal.approve_landing, journal.history)
    maker = WorktreeMaker(repo, invocation.checkouts, *branches)
    maker.reserve([run_spec.branch])  # --branch may not have made it yet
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
        branch=run_spec.branch,
        base=base,
        tip=run_spec.tip,
        command=project.secrets.hide(options.command),
        owner=repo.marks.owner,
        pid=os.getpid(),
        pid_started=psutil.Process().create_time(),
        jobs=config.jobs,
        protection=cluster.describe(pool) if pool else fence.describe(why_no_fence),
        judge=config.judge,
        cwd=os.getcwd(),
    )
    return Engine(runner, run_spec.tip, review_follows=run_spec.kind is RunKind.RUN and options.review), started


def _build_project(invocation: Invocation, run_spec: RunSpec, base: str, files: PathPolicy) -> Project:
    documents = run_spec.feature.documents if run_spec.feature else ()
    not_secret = invocation.config.not_secret

    def hide_remote_secrets(text: str) -> str:
        # Loaded each time, since machines may join the cluster.
        return fingerprints.hide(text, fingerprints.load(invocation.repo.state_dir, not_secret))

    return Project(
        repo=invocation.repo,
        config=invocation.config,
        files=files,
        secrets=Secrets(files.settings_files, not_secret, hide_remote_secrets, checkout=invocation.repo.root),
        prompts=Prompts(invocation.repo.root),
        branch=run_spec.branch,
        review_base=base,
        feature=run_spec.feature,
        documents={path: read_document(path) for path in documents},
        convention=_recent_subjects(invocation.repo, run_spec.tip, invocation.config.subjects),
        committed_setup=committed_setup(invocation.repo, run_spec.tip),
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

"""Putting together the engine of one invocation."""

import asyncio
import functools
import itertools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import psutil

from frontier.agents.prompt import Prompts
from frontier.agents.protocol import Agent
from frontier.cluster import fingerprints
from frontier.commands.lifecycle import cluster
from frontier.commands.lifecycle.session import Session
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
from frontier.model.tickets import Feature
from frontier.presence.survey import Survey
from frontier.steps.project import Project, committed_setup, read_document
from frontier.workspace import copies
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.worktree import WorktreeMaker, list_frontier_branches

if TYPE_CHECKING:
    from frontier.cluster.pool import Pool


@dataclass(frozen=True)
class Start:
    """What a workflow has settled before its run begins."""

    kind: RunKind
    subject: str  # with the kind, it tells which earlier runs this one may continue
    name: str
    branch: str
    tip: str
    files: PathPolicy
    agents: Mapping[str, Agent] = field(default_factory=dict)
    feature: Feature | None = None
    found: Survey | None = None  # what has landed of it before


async def put_up_fence(session: Session) -> None:
    """Give the session's repository its fence, if there can be one."""
    repo = session.repo
    session.why_no_fence, checkouts = await asyncio.gather(
        asyncio.to_thread(fence.why_unavailable, session.config.fence), repo.list_worktrees()
    )
    session.checkouts = list(checkouts)
    if not session.why_no_fence:
        users_checkouts = [path for path in checkouts if not repo.owns_worktree(path)]
        session.repo = replace(repo, fence=fence.Fence(repo, users_checkouts))


async def assemble(
    session: Session, start: Start, base: str, journal: Journal, pool: "Pool | None"
) -> tuple[Engine, Started]:
    repo, config, options = session.repo, session.config, session.options
    to_copy = [*config.copy, *start.files.hook_scripts]
    if start.files.hooks_path:  # husky's are not committed
        to_copy.append(start.files.hooks_path)
    copied, unlocked, branches = await asyncio.gather(
        copies.find(repo, to_copy),
        crypt.list_unlocked_files(repo),
        list_frontier_branches(repo),
    )
    project = _project(session, start, base, replace(start.files, copies=copied, unlocked=unlocked))
    why_no_fence = session.why_no_fence
    executor = LocalExecutor(repo)
    ask_user = functools.partial(options.approve, journal.history) if options.approve else None
    maker = WorktreeMaker(repo, session.checkouts, *branches)
    maker.reserve([start.branch])  # --branch may not have made it yet
    runner = JobRunner(
        Plan(journal, project, needs_approval=ask_user is not None),
        maker,
        executor,
        start.agents,
        budget=options.budget,
        fenced=not why_no_fence,
        max_calls=options.max_calls,
        deadline=options.deadline,
        ask_user=ask_user,
    )
    if pool:
        runner.executor = await cluster.executor_on(pool, project, executor, runner.fenced, runner.record)
    started = Started(
        format=FORMAT,
        kind=start.kind,
        subject=start.subject,
        name=start.name,
        root=str(repo.root),
        branch=start.branch,
        base=base,
        tip=start.tip,
        command=project.secrets.hide(options.command),
        owner=repo.marks.owner,
        pid=os.getpid(),
        pid_started=psutil.Process().create_time(),
        jobs=config.jobs,
        protection=cluster.describe(pool) if pool else fence.describe(why_no_fence),
        judge=config.judge,
        cwd=os.getcwd(),
    )
    return Engine(runner, start.tip, review_follows=start.kind is RunKind.RUN and options.review), started


def _project(session: Session, start: Start, base: str, files: PathPolicy) -> Project:
    documents = start.feature.documents if start.feature else ()
    not_secret = session.config.not_secret

    def hide_others(text: str) -> str:
        return fingerprints.hide(
            text, fingerprints.load(session.repo.state_dir, not_secret)
        )  # afresh: machines may join

    return Project(
        repo=session.repo,
        config=session.config,
        files=files,
        secrets=Secrets(files.settings_files, not_secret, hide_others, checkout=session.repo.root),
        prompts=Prompts(session.repo.root),
        branch=start.branch,
        review_base=base,
        feature=start.feature,
        documents={path: read_document(path) for path in documents},
        convention=_convention(session.repo, start.tip, session.config.subjects),
        committed_setup=committed_setup(session.repo, start.tip),
    )


def _convention(repo: Repo, tip: str, own: Subjects) -> str:
    """The latest subjects that people wrote."""
    patterns = (re.sub(r"\\\{(id|title)\\\}", ".*", re.escape(subject)) for subject in (own.close, own.hold))
    frontiers = re.compile("|".join(patterns))
    commits = itertools.islice(repo.objects.first_parents(tip), 200)
    subjects = (commit.message.split("\n")[0] for commit in commits if len(commit.parents) < 2)
    return "\n".join(itertools.islice(itertools.filterfalse(frontiers.fullmatch, subjects), 5))

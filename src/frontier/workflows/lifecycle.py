"""The life cycle that `run`, `review`, `relay run` and `doctor` share: lock, recover, prepare, begin, work, end."""

import asyncio
import contextlib
import functools
import itertools
import os
import re
import signal
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import psutil

from frontier.agents.prompt import Prompts
from frontier.agents.protocol import Agent
from frontier.config import Subjects
from frontier.engine import invocation, locks, recovery
from frontier.engine.engine import Engine
from frontier.engine.jobs import JobRunner
from frontier.engine.journal import Journal
from frontier.errors import GitError, Halt, Refusal, halt_message
from frontier.execute import fence
from frontier.execute.local import LocalExecutor
from frontier.execute.secrets import Secrets
from frontier.git import crypt
from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.ledger.records import FORMAT
from frontier.model.facts import Ended, Kind, RunOutcome, Started
from frontier.model.instructions import Notice
from frontier.model.tickets import Feature
from frontier.steps.project import Project, read_document
from frontier.text import listed
from frontier.workflows import cluster
from frontier.workflows.presence import hindsight, ledgers, verdicts
from frontier.workflows.presence.blockers import BlockerWatch
from frontier.workflows.presence.survey import Survey
from frontier.workflows.session import Session
from frontier.workspace import copies, placing
from frontier.workspace.files import Files
from frontier.workspace.worktree import WorktreeMaker, frontier_branches

if TYPE_CHECKING:
    from frontier.execute.cluster.pool import Pool

CODES = {RunOutcome.DONE: 0, RunOutcome.FAILED: 1, RunOutcome.REFUSED: 2, RunOutcome.WAITING: 3}
SHORTEST_GIT_TIMEOUT = 600  # seconds


@dataclass(frozen=True)
class Start:
    """What a workflow has settled before its run begins."""

    kind: Kind
    subject: str  # with the kind, it tells which earlier runs this one may continue
    name: str
    branch: str
    tip: str
    files: Files
    agents: Mapping[str, Agent] = field(default_factory=dict)
    feature: Feature | None = None
    found: Survey | None = None  # what has landed of it before


class Workflow(ABC):
    """One command's own part. The methods are called in this order, with the repository locked."""

    is_trial = False  # it leaves no ledger, and leaves the last run as it is

    def __init__(self, session: Session) -> None:
        self.session = session

    @abstractmethod
    async def prepare(self) -> Start:
        """Preflight. Raises a Refusal."""

    async def review_base(self, start: Start, history: History) -> str:
        """`history` is that of the run which this invocation continues, or empty."""
        return start.tip

    @abstractmethod
    async def run(self, engine: Engine) -> Ended: ...

    def conclude(self, ended: Ended) -> Ended:
        """The place to write in the user's checkout: during `run`, that would be taken for an agent's doing."""
        return ended


def ending(outcome: RunOutcome, reason: str = "", complete: bool = False) -> Ended:
    return Ended(outcome, CODES[outcome], reason, complete)


async def invoke(workflow: Workflow) -> None:
    session = workflow.session
    with locks.hold(session.repo):
        session.repo = repo = await session.repo.for_committing(max(session.config.timeout, SHORTEST_GIT_TIMEOUT))
        if workflow.is_trial:
            await recovery.discard_trial(repo)  # of one that was killed
        else:
            await recovery.recover(repo)
        session.repo = repo = await placing.settle(repo, session.config.worktrees)
        try:
            start = await workflow.prepare()
            async with cluster.joined(session, start.agents, start.branch, start.tip) as pool:
                journal = recovery.open_trial(repo) if workflow.is_trial else await _open_run(repo, start)
                await _carry_out(workflow, start, journal, pool)
        finally:
            if workflow.is_trial:
                await recovery.discard_trial(repo)
            placing.tidy(repo)


async def _open_run(repo: Repo, start: Start) -> Journal:
    runs = start.found.runs if start.found else ledgers.runs_of(repo.store, start.kind, start.subject)
    continued = await verdicts.run_to_continue(repo, runs, start.branch, start.tip, start.found)
    return invocation.open_run(repo.store, continued)


async def _carry_out(workflow: Workflow, start: Start, journal: Journal, pool: "Pool | None") -> None:
    session = workflow.session
    with contextlib.closing(journal):
        base = await workflow.review_base(start, journal.history)
        engine, started = await _assemble(session, start, base, journal, pool)
        session.history = journal.history
        with session.watch(journal):
            invocation.begin(journal, started)
            ended = ending(RunOutcome.FAILED, "frontier itself failed.")
            try:
                async with session.options.deadline.for_all():
                    ended = workflow.conclude(await _run_and_look_back(workflow, engine))
            except asyncio.CancelledError:
                reason = f"Stopped by {signal.Signals(session.signal).name}."
                ended = Ended(RunOutcome.INTERRUPTED, 128 + session.signal, reason)
            except Refusal as refusal:
                ended = ending(RunOutcome.REFUSED, str(refusal))
                hide = engine.project.secrets.hide  # it may quote a hook, and is printed from here, not from the ledger
                raise Refusal(*(replace(problem, what=hide(problem.what)) for problem in refusal.problems)) from None
            except (Halt, GitError, OSError, ExceptionGroup) as error:
                ended = ending(RunOutcome.WAITING, _halt_reason(error))
            finally:
                session.ending = True
                await invocation.end(engine.project, journal, ended, session.options.deadline.is_reached)


async def _assemble(
    session: Session, start: Start, base: str, journal: Journal, pool: "Pool | None"
) -> tuple[Engine, Started]:
    repo, config, options = session.repo, session.config, session.options
    to_copy = [*config.copy, *start.files.hook_scripts]
    if start.files.hooks:  # husky's are not committed
        to_copy.append(start.files.hooks)
    why_no_fence, checkouts, copied, unlocked, branches = await asyncio.gather(
        asyncio.to_thread(fence.unavailable, config.fence),
        repo.checkouts(),
        copies.find(repo, to_copy),
        crypt.unlocked(repo),
        frontier_branches(repo),
    )
    project = _project(session, start, base, replace(start.files, copies=copied, unlocked=unlocked))
    users_checkouts = [path for path in checkouts if not repo.is_frontiers(path)]
    executor = LocalExecutor(repo, None if why_no_fence else fence.Fence(repo, users_checkouts))
    runner = JobRunner(
        project, journal, executor, start.agents, options.budget, not why_no_fence, options.max_calls, options.deadline
    )
    if pool:
        runner.executor = await cluster.executor_on(pool, project, executor, runner.fenced, runner.record)
    ask_user = functools.partial(options.approve, journal.history) if options.approve else None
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
    reviews = start.kind is Kind.RUN and options.review
    return Engine(runner, WorktreeMaker(repo, checkouts, *branches), start.tip, ask_user, reviews), started


def _project(session: Session, start: Start, base: str, files: Files) -> Project:
    documents = start.feature.documents if start.feature else ()
    return Project(
        repo=session.repo,
        config=session.config,
        files=files,
        secrets=Secrets(files.private_files, files.copied_data),
        prompts=Prompts(session.repo.root),
        branch=start.branch,
        review_base=base,
        feature=start.feature,
        documents={path: read_document(path) for path in documents},
        convention=_convention(session.repo, start.tip, session.config.subjects),
    )


def _convention(repo: Repo, tip: str, own: Subjects) -> str:
    """The latest subjects that people wrote."""
    patterns = (re.sub(r"\\\{(id|title)\\\}", ".*", re.escape(subject)) for subject in (own.close, own.hold))
    frontiers = re.compile("|".join(patterns))
    commits = itertools.islice(repo.objects.first_parents(tip), 200)
    subjects = (commit.message.split("\n")[0] for commit in commits if len(commit.parents) < 2)
    return "\n".join(itertools.islice(itertools.filterfalse(frontiers.fullmatch, subjects), 5))


async def _run_and_look_back(workflow: Workflow, engine: Engine) -> Ended:
    """The user may take back a ticket's work while the run goes on."""
    await engine.take_requests()
    if engine.history.started.kind is Kind.RUN:
        engine.board.check_blockers = BlockerWatch(engine).check
    try:
        ended = await _run_until_halted(workflow, engine)
    finally:
        await engine.close()
    return await _held_to_the_branch(engine, ended)


async def _run_until_halted(workflow: Workflow, engine: Engine) -> Ended:
    try:
        return await _run_watching_checkout(workflow, engine)
    except Halt as halt:
        return ending(RunOutcome.WAITING, halt_message(halt))


async def _run_watching_checkout(workflow: Workflow, engine: Engine) -> Ended:
    """With no fence, this is how an agent that wrote in the user's checkout is noticed."""
    if engine.fenced:
        return await workflow.run(engine)
    before = await _uncommitted(engine.project.repo)
    ended = await workflow.run(engine)
    if changed := sorted({path for path, _ in await _uncommitted(engine.project.repo) - before}):
        what = f"Files changed in your checkout during the run: {listed(changed)}."
        engine.record(Notice(f"{what} If that was not you, an agent left its worktree."))
    return ended


async def _held_to_the_branch(engine: Engine, ended: Ended) -> Ended:
    """The user may have reset the branch, or reverted a merge, while the run went on."""
    settles = await hindsight.withdrawals(engine.project.repo, engine.history)
    for settle in settles:
        engine.record(settle)
    return hindsight.amended(ended, settles, engine.history.started.kind) if settles else ended


async def _uncommitted(repo: Repo) -> set[tuple[str, int]]:
    """Each with the time of its last change."""
    found = set()
    for name in (await repo.status(repo.root)).paths:
        path = repo.root / name
        found.add((name.removesuffix("/"), path.lstat().st_mtime_ns if os.path.lexists(path) else 0))
    return found


def _halt_reason(error: BaseException) -> str:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if not isinstance(error, Halt | GitError | OSError):
        raise error
    return halt_message(error)

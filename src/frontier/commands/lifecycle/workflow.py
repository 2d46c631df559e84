"""A workflow, and what invoking it takes: lock, recover, prepare, begin, work, end."""

import asyncio
import contextlib
import signal
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

from frontier.commands.lifecycle import cluster
from frontier.commands.lifecycle.assembly import Start, assemble, put_up_fence
from frontier.commands.lifecycle.checkout_watch import watching_checkout
from frontier.commands.lifecycle.session import Session
from frontier.engine import invocation, locks, recovery
from frontier.engine.journal import Journal
from frontier.engine.loop import Engine
from frontier.errors import GitError, Halt, Refusal, halt_message
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.model.facts import EXIT_CODES, Ended, RunOutcome
from frontier.presence import ledgers, recheck_landed, verdicts
from frontier.presence.ledgers import PastRun
from frontier.workspace import worktree_roots

if TYPE_CHECKING:
    from frontier.cluster.pool import Pool

SHORTEST_GIT_TIMEOUT = 600  # seconds


class Workflow(ABC):
    """One command's own part. The methods are called in this order, with the repository locked."""

    is_trial = False  # it leaves no ledger, and leaves the last run as it is

    def __init__(self, session: Session) -> None:
        self.session = session

    @abstractmethod
    async def prepare(self) -> Start:
        """Preflight. Raises a Refusal."""

    def continues(self, run: PastRun, start: Start) -> bool:
        """Whether to carry on this unfinished run."""
        return True

    async def review_base(self, start: Start, history: History) -> str:
        """`history` is that of the run which this invocation continues, or empty."""
        return start.tip

    @abstractmethod
    async def run(self, engine: Engine) -> Ended: ...

    def conclude(self, ended: Ended) -> Ended:
        """The place to write in the user's checkout: during `run`, that would be taken for an agent's doing."""
        return ended


def ending(outcome: RunOutcome, reason: str = "", complete: bool = False) -> Ended:
    return Ended(outcome, EXIT_CODES[outcome], reason, complete)


async def invoke(workflow: Workflow) -> None:
    session = workflow.session
    with locks.hold_repository(session.repo):
        if workflow.is_trial:
            await recovery.discard_trial(session.repo)  # of one that was killed
        else:
            await recovery.recover(session.repo)
        repo = await session.repo.with_git_config(max(session.config.timeout, SHORTEST_GIT_TIMEOUT))
        session.repo = repo = await worktree_roots.prepare(repo, session.config.worktrees)
        try:
            await put_up_fence(session)
            start = await workflow.prepare()
            async with cluster.joined(session, start.agents, start.branch, start.tip) as pool:
                journal = recovery.open_trial(repo) if workflow.is_trial else await _open_run(workflow, start)
                await _carry_out(workflow, start, journal, pool)
        finally:
            if workflow.is_trial:
                await recovery.discard_trial(repo)
            worktree_roots.remove_empty(repo)


async def _open_run(workflow: Workflow, start: Start) -> Journal:
    repo = workflow.session.repo
    runs = start.found.runs if start.found else ledgers.read_runs(repo.state_dir, start.kind, start.subject)
    continued = await verdicts.find_run_to_continue(repo, runs, start.branch, start.tip, start.found)
    if continued and workflow.continues(continued, start):
        return Journal(continued.directory)
    return Journal(storage.next_run_directory(repo.state_dir))


async def _carry_out(workflow: Workflow, start: Start, journal: Journal, pool: "Pool | None") -> None:
    session = workflow.session
    with contextlib.closing(journal):
        base = await workflow.review_base(start, journal.history)
        engine, started = await assemble(session, start, base, journal, pool)
        session.history = journal.history
        with session.watch(journal):
            engine.plan.record(started)
            ended = ending(RunOutcome.FAILED, "A bug in frontier stopped it. The same command carries on.")
            try:
                async with session.options.deadline.for_all():
                    ended = workflow.conclude(await _run_and_look_back(workflow, engine))
            except asyncio.CancelledError:
                reason = f"Stopped by {signal.Signals(session.signal).name}."
                ended = Ended(RunOutcome.INTERRUPTED, 128 + session.signal, reason)
            except Refusal as refusal:
                ended = ending(RunOutcome.REFUSED, str(refusal))
                hide = (
                    engine.plan.project.secrets.hide
                )  # it may quote a hook, and is printed from here, not from the ledger
                raise Refusal(*(replace(problem, what=hide(problem.what)) for problem in refusal.problems)) from None
            except (Halt, GitError, OSError, ExceptionGroup) as error:
                ended = ending(RunOutcome.WAITING, _halt_reason(error))
            finally:
                session.ending = True
                await invocation.end(engine.plan.project, journal, ended, session.options.deadline.is_reached)


async def _run_and_look_back(workflow: Workflow, engine: Engine) -> Ended:
    """The user may take back a ticket's work while the run goes on."""
    await engine.handle_requests()
    try:
        async with watching_checkout(engine):
            ended = await workflow.run(engine)
    except Halt as halt:
        ended = ending(RunOutcome.WAITING, halt_message(halt))
    finally:
        engine.close()
    return await _held_to_the_branch(engine, ended)


async def _held_to_the_branch(engine: Engine, ended: Ended) -> Ended:
    """The user may have reset the branch, or reverted a merge, while the run went on."""
    settles = await recheck_landed.find_tickets_to_hold(engine.plan.project.repo, engine.history)
    for settle in settles:
        engine.plan.record(settle)
    return recheck_landed.amend_ending(ended, settles, engine.history.started.kind) if settles else ended


def _halt_reason(error: BaseException) -> str:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if not isinstance(error, Halt | GitError | OSError):
        raise error
    return halt_message(error)

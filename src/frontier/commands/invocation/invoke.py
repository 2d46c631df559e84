"""Invoking a command's run: lock, recover, prepare, start, work, end."""

import asyncio
import contextlib
import signal
from dataclasses import replace
from typing import TYPE_CHECKING

from frontier.commands.invocation import cluster
from frontier.commands.invocation.assembly import build_engine, set_up_fence
from frontier.commands.invocation.checkout_watch import watching_checkout
from frontier.commands.invocation.command_run import CommandRun, RunSpec
from frontier.commands.invocation.endings import make_ended
from frontier.engine import locks, recovery
from frontier.engine.invocation import end_invocation
from frontier.engine.journal import Journal
from frontier.engine.loop import Engine
from frontier.errors import GitError, Halt, Refusal, halt_message
from frontier.ledger import storage
from frontier.model.facts import Ended, RunOutcome
from frontier.presence import ledgers, recheck_landed, verdicts
from frontier.workspace import worktree_roots

if TYPE_CHECKING:
    from frontier.cluster.pool import Pool

MIN_GIT_TIMEOUT = 600  # seconds


async def invoke(command_run: CommandRun) -> None:
    """Take a command's run from the repository's lock to its last record."""
    invocation = command_run.invocation
    with locks.hold_repository(invocation.repo):
        if command_run.is_trial:
            await recovery.discard_trial(invocation.repo)  # left by a trial that was killed
        else:
            await recovery.recover(invocation.repo)
        repo = await invocation.repo.with_git_config(max(invocation.config.timeout, MIN_GIT_TIMEOUT))
        invocation.repo = repo = await worktree_roots.prepare(repo, invocation.config.worktrees)
        try:
            await set_up_fence(invocation)
            spec = await command_run.prepare()
            async with cluster.open_pool(invocation, spec.agents, spec.branch, spec.tip) as pool:
                journal = recovery.open_trial(repo) if command_run.is_trial else await _open_journal(command_run, spec)
                await _run_and_record(command_run, spec, journal, pool)
        finally:
            if command_run.is_trial:
                await recovery.discard_trial(repo)
            worktree_roots.remove_empty(repo)


async def _open_journal(command_run: CommandRun, spec: RunSpec) -> Journal:
    """Return the journal of the run that this invocation continues, or of a new run."""
    repo = command_run.invocation.repo
    runs = spec.survey.runs if spec.survey else ledgers.read_runs(repo.state_dir, spec.kind, spec.subject)
    continued = await verdicts.find_run_to_continue(repo, runs, spec.branch, spec.tip, spec.survey)
    if continued and command_run.continues(continued, spec):
        return Journal(continued.directory)
    return Journal(storage.next_run_directory(repo.state_dir))


async def _run_and_record(command_run: CommandRun, spec: RunSpec, journal: Journal, pool: "Pool | None") -> None:
    """Build the engine and run the command. Record the start and, however it comes, the end."""
    invocation = command_run.invocation
    with contextlib.closing(journal):
        base = await command_run.review_base(spec, journal.history)
        engine, started = await build_engine(invocation, spec, base, journal, pool)
        invocation.history = journal.history
        with invocation.terminal.watch(journal):
            engine.plan.record(started)
            ended = make_ended(RunOutcome.FAILED, "A bug in frontier stopped it. The same command carries on.")
            try:
                async with invocation.options.deadline.for_all():
                    ended = command_run.conclude(await _run_and_recheck(command_run, engine))
            except asyncio.CancelledError:
                reason = f"Stopped by {signal.Signals(invocation.signal).name}."
                ended = Ended(RunOutcome.INTERRUPTED, 128 + invocation.signal, reason)
            except Refusal as refusal:
                ended = make_ended(RunOutcome.REFUSED, str(refusal))
                # A refusal may quote a hook, and is printed from here, not from the ledger.
                hide = engine.plan.project.secrets.hide
                raise Refusal(*(replace(problem, what=hide(problem.what)) for problem in refusal.problems)) from None
            except (Halt, GitError, OSError, ExceptionGroup) as error:
                ended = make_ended(RunOutcome.WAITING, _halt_reason(error))
            finally:
                invocation.is_ending = True
                await end_invocation(engine.plan.project, journal, ended, invocation.options.deadline.is_reached)


async def _run_and_recheck(command_run: CommandRun, engine: Engine) -> Ended:
    """Run the command while watching the checkout, then check that what has landed is still on the branch."""
    await engine.handle_requests()
    try:
        async with watching_checkout(engine):
            ended = await command_run.run(engine)
    except Halt as halt:
        ended = make_ended(RunOutcome.WAITING, halt_message(halt))
    finally:
        engine.close()
    return await _hold_removed_work(engine, ended)


async def _hold_removed_work(engine: Engine, ended: Ended) -> Ended:
    """Hold the tickets whose work the user has reset or reverted during the run, and amend the ending to say so."""
    holds = await recheck_landed.find_tickets_to_hold(engine.plan.project.repo, engine.history)
    for hold in holds:
        engine.plan.record(hold)
    return recheck_landed.amend_ending(ended, holds, engine.history.started.kind) if holds else ended


def _halt_reason(error: BaseException) -> str:
    """Return the message of an error that halts the run. Any other error is a bug, and is raised again."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if not isinstance(error, Halt | GitError | OSError):
        raise error
    return halt_message(error)

"""Invoking a command's run: lock, recover, prepare, start, work, end."""

import asyncio
import contextlib
import signal
from dataclasses import replace
from pathlib import Path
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
from frontier.git.branches import Target, find_target
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.model.facts import Ended, RunOutcome
from frontier.presence import ledgers, recheck_landed, verdicts
from frontier.workspace import worktree_roots

if TYPE_CHECKING:
    from frontier.cluster.pool import Pool

MIN_GIT_TIMEOUT = 600  # seconds


async def invoke(command_run: CommandRun) -> None:
    """Take a command's run from its locks to its last record. Runs on other branches may be live meanwhile."""
    invocation = command_run.invocation
    async with locks.hold_start(invocation.repo):  # first of all, since a signal may stop this run at any later step
        recovery.end_processes_of_dead_runs(invocation.repo)
    async with contextlib.AsyncExitStack() as stack:
        target = await find_target(invocation.repo, invocation.options.branch)
        if command_run.moves_branch and target.branch:
            stack.enter_context(locks.hold_branch(invocation.repo, target.branch))
        await stack.enter_async_context(locks.use_worktree_roots(invocation.repo))
        await _set_up_repository(command_run)
        spec = await command_run.prepare(await _read_again(command_run, target))
        pool = await stack.enter_async_context(
            cluster.open_pool(invocation, spec.agents, spec.target.branch, spec.target.tip)
        )
        if command_run.is_trial:
            stack.push_async_callback(_discard_trials, invocation.repo)
        async with locks.hold_start(invocation.repo):
            directory = await _choose_run_directory(command_run, spec)
            journal = stack.enter_context(recovery.open_run(invocation.repo, directory))
            if not journal.history.ended:  # it has died on another branch, in the last moment
                await recovery.recover_run(invocation.repo, journal)
        await _run_and_record(command_run, spec, journal, pool)


async def _set_up_repository(command_run: CommandRun) -> None:
    """Recover the runs that have died, and give the invocation its place for worktrees and its fence."""
    invocation = command_run.invocation
    async with locks.hold_start(invocation.repo):
        if not command_run.is_trial:
            await recovery.recover(invocation.repo)
        repo = await invocation.repo.with_git_config(max(invocation.config.timeout, MIN_GIT_TIMEOUT))
        invocation.repo = await worktree_roots.prepare(repo, invocation.config.worktrees)
        await set_up_fence(invocation)


async def _read_again(command_run: CommandRun, target: Target) -> Target:
    """Return the target as it is now that its lock is held, and a killed run's last git has ended."""
    repo = command_run.invocation.repo
    if not target.branch or await repo.branch_tip(target.branch) == ("" if target.is_new else target.tip):
        return target
    return await find_target(repo, target.branch)


async def _discard_trials(repo: Repo) -> None:
    async with locks.hold_start(repo):
        await recovery.discard_trials(repo)


async def _choose_run_directory(command_run: CommandRun, spec: RunSpec) -> Path:
    """Return the directory of the run that this invocation continues, or of a new run."""
    repo = command_run.invocation.repo
    if command_run.is_trial:
        return recovery.trial_directory(repo)
    runs = spec.survey.runs if spec.survey else ledgers.read_runs(repo.state_dir, spec.kind, spec.subject)
    idle = [run for run in runs if not locks.is_open(run.directory)]
    continued = await verdicts.find_run_to_continue(repo, idle, spec.target.branch, spec.target.tip, spec.survey)
    if continued and command_run.continues(continued, spec):
        return continued.directory
    return storage.next_run_directory(repo.state_dir)


async def _run_and_record(command_run: CommandRun, spec: RunSpec, journal: Journal, pool: "Pool | None") -> None:
    """Build the engine and run the command. Record the start and, however it comes, the end."""
    invocation = command_run.invocation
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

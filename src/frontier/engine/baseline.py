"""Running the baseline: only the commands that are not known to pass, and remembering passes for the next one."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from frontier.engine import passed_checks
from frontier.engine.job_runner import JobRunner, OrderEffects
from frontier.errors import Refusal
from frontier.ledger.history import History
from frontier.model.assignments import Assignment
from frontier.model.events import Cause, Event, Proved, Setback
from frontier.model.facts import Baselined
from frontier.model.ids import WHOLE_RUN
from frontier.model.reports import Role
from frontier.steps.baseline import BaselineRequest, run_baseline


@dataclass(frozen=True)
class Baseline:
    """What a command wants known of its starting commit before anything lands."""

    to_do: Sequence[Assignment] = ()
    unproven: Sequence[Assignment] = ()  # done blockers that frontier has no record of accepting
    skip_commands: bool = False  # so the starting commit may be red
    reviews: bool = False  # a review follows, and so a fix worker's commits may


def make_request(wanted: Baseline, runner: JobRunner, tip: str) -> BaselineRequest:
    """Return the baseline step's request, with no commands if those are skipped or are known to pass on `tip`."""
    project, fenced = runner.project, runner.fenced
    commands = tuple(project.checks_for(*wanted.unproven))
    if wanted.skip_commands:
        commands = ()
    elif project.config.results:
        pass  # candidates are compared with this commit's results, and those are not stored
    elif _passed_in_this_run(runner.journal.history, tip, commands):
        commands = ()
    elif wanted.to_do and passed_checks.can_be_reused(project, fenced, tip, commands):
        runner.record(Baselined(tip, commands, reused=True))
        commands = ()
    return BaselineRequest(
        commit=tip,
        commands=commands,
        to_do=tuple(wanted.to_do),
        unproven=tuple(wanted.unproven),
        may_be_red=wanted.skip_commands,
        reviews=wanted.reviews,
        fenced=fenced,
        passed_before=bool(commands) and passed_checks.have_ever_passed(project, fenced, tip, commands),
        finds_known_failures=project.config.known_failures and not _restore_known_failures(runner, tip),
    )


def _restore_known_failures(runner: JobRunner, tip: str) -> bool:
    """Take up this run's known failures, unless the user has moved the branch since, and return whether that was done.

    So starting again cannot excuse a test that the run itself has broken.
    """
    history = runner.journal.history
    found = history.known_failures
    if found is None or not (found.commit == tip or was_landed_by_run(history, tip)):
        return False
    runner.project.test_results.start_with(dict(found.tests))
    return True


async def run(request: BaselineRequest, runner: JobRunner) -> None:
    """Run the baseline step in the first lane, and record the result. Raises a Refusal if it fails."""
    project = runner.project
    roles = {Role.JUDGE, Role.REVIEWER, *(assignment.role for assignment in request.to_do)}
    preloading = asyncio.get_running_loop().run_in_executor(None, project.prompts.preload, *roles)
    try:
        async with runner.hold_exclusive(None, {name for each in request.unproven for name in each.exclusive}):
            await run_baseline(request, project, runner.lanes.get(1), OrderEffects(runner, None, WHOLE_RUN))
    except Refusal:
        passed_checks.record_red(project, runner.fenced, request.commit, request.commands)
        raise
    await preloading
    if request.commands:
        runner.record(Baselined(request.commit, request.commands))
        _remember_pass(runner, request.commit, request.commands, is_reusable=True)


def was_landed_by_run(history: History, commit: str) -> bool:
    """Return whether this run has moved the branch to that commit."""
    return any(ticket.landed and ticket.landed.new == commit for ticket in history.tickets.values())


def remember_if_red(runner: JobRunner, event: Event, accepted: str) -> None:
    """If an event shows that an accepted commit is red, keep the next baseline from trusting an earlier pass."""
    project = runner.project
    if isinstance(event, Proved) and event.red:
        passed_checks.record_red(project, runner.fenced, event.commit, project.config.check)
    elif isinstance(event, Setback) and event.cause is Cause.OUTAGE:
        passed_checks.record_red(project, runner.fenced, accepted, project.config.check)


def remember_if_green(runner: JobRunner, commit: str) -> None:
    """If the check has passed on the commit that an invocation leaves, remember that for the next baseline."""
    state = runner.journal.state
    is_cold = commit in state.proven
    if commit not in state.red_commits and (is_cold or was_landed_by_run(runner.journal.history, commit)):
        _remember_pass(runner, commit, runner.project.config.check, is_cold and commit not in state.disproven)


def _remember_pass(runner: JobRunner, commit: str, commands: Sequence[str], is_reusable: bool) -> None:
    """Store a pass. A command that has been flaky is run again next time, so that it is not called plainly green."""
    is_flaky = any(flake.red.command in commands for flake in runner.journal.history.flakes)
    passed_checks.record_pass(runner.project, runner.fenced, commit, commands, is_reusable and not is_flaky)


def _passed_in_this_run(history: History, commit: str, commands: tuple[str, ...]) -> bool:
    """Return whether an earlier invocation of this run has seen these commands pass on this commit."""
    before = history.baseline
    if not before or not set(commands) <= set(before.commands) or commit in history.state.disproven:
        return False
    return commit == before.commit or was_landed_by_run(history, commit)

"""What the engine does for a step: running commands, calling agents and recording facts."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from frontier import pauses
from frontier.errors import Halt, Problem
from frontier.git.status import WorktreeStatus
from frontier.jobs import named_paths
from frontier.jobs.checkouts import Checkouts
from frontier.model.events import Cause, Rejection
from frontier.model.facts import AgentReplied, CommandPurpose, Fact
from frontier.model.instructions import Notice
from frontier.model.reports import CallEnding, Report, Role
from frontier.model.results import SuiteResult, SuiteSummary
from frontier.model.tickets import Ticket
from frontier.results.known_failures import KnownFailures
from frontier.steps.command_results import CommandResult
from frontier.steps.project import Project
from frontier.text import join_items, last_lines, one_line
from frontier.workspace import links

EVIDENCE_LINES = 60
NOT_FOUND = 127  # a shell's exit code for a missing program


class CommandFailed(Rejection):
    """`setup` or a check has failed or timed out."""

    def __init__(self, script: str, purpose: CommandPurpose, result: CommandResult) -> None:
        """`script` has its secrets hidden, as in the ledger."""
        exit, summary = result.exit, result.summary
        reason = f"`{one_line(script, 80)}` {exit}."
        evidence = f"$ {script.strip()}\n{last_lines(exit.tail, EVIDENCE_LINES)}"
        if summary and summary.failures:
            reason += f" {_name_failures(summary)}"
            evidence += f"\n\n{describe_failures(summary)}"
        elif result.why_not_excused:
            reason += f" Its known failures are not excused. {result.why_not_excused}"
        super().__init__(Cause.RED, reason, evidence, job=result.job, timed_out=exit.timed_out)
        self.summary = summary
        self.excerpt = describe_failures(summary) if summary and summary.failures else last_lines(evidence, 20)
        self.script = script
        self.purpose = purpose
        self.exit = exit


class NoTestPassed(Rejection):
    """The check was green, but the files that `results` names show no test that passed."""


class LinksIntoCheckout(Rejection):
    """A worktree has links into the user's checkout. `detail` is the remedy."""


@dataclass(frozen=True)
class JobContext:
    """The worktree in which a job runs, and what the job may do there."""

    path: Path
    slot: int
    ticket: Ticket | None = None  # the ticket that the job is about
    branch: str = ""  # the branch to which the job may commit; a lane has none
    base: str = ""  # with a branch: the commit at which the job sees the integration branch
    excludes: tuple[str, ...] = ()  # patterns for the files that are nobody's work
    generated_files: tuple[str, ...] = ()  # the files that `setup` wrote in the worktree
    sees_checkouts: bool = False  # for a control: the user's checkouts are not hidden from a check
    tree: str = ""  # the tree that commands test, by which a flake is recognized
    known_failures: KnownFailures | None = field(default_factory=dict)  # the tests that may fail; None: any
    test_files: tuple[str, ...] = ()  # for $FRONTIER_TEST_FILES
    # Entered for each call to an agent, so that what one agent edits in a lane does not reach the next.
    around_agent_call: Callable[[], contextlib.AbstractAsyncContextManager[None]] = contextlib.nullcontext


@dataclass(frozen=True)
class AgentQuery:
    """What a step asks of an agent."""

    role: Role
    key: str  # an answer that was paid for under this key is used again
    prompt: str  # all that a fresh agent needs
    follow_up: str = ""  # all that this role's last session needs; "" to start a fresh one
    label: str = ""
    head: str = ""  # the head of the worker's branch, when the query is made


@dataclass(frozen=True)
class AgentAnswer:
    """An agent's reply to a query, which may have been paid for by an earlier invocation."""

    replied: AgentReplied
    head: str  # the `head` of the query that was paid for
    status: WorktreeStatus | None = None  # of a ticket's worktree, if the agent has only just left it


class Effects(Protocol):
    """All that a step can have done besides git. The engine makes one for each order."""

    def record(self, fact: Fact | Notice) -> None:
        """Add a fact or a notice to the ledger."""

    async def sync(self) -> None:
        """Make what has been recorded survive a power cut."""

    async def run(self, context: JobContext, script: str, purpose: CommandPurpose) -> CommandResult:
        """Run a shell script, and return how it ended and what its tests did."""

    async def hides_checkout(self, context: JobContext) -> bool:
        """Return whether the user's checkouts can be hidden from a check in this worktree."""

    async def ask(self, context: JobContext, query: AgentQuery) -> AgentAnswer:
        """Get one reply, waiting out rate limits. Raises Halt if no call can be made."""

    def scratch(self, slot: int) -> Path:
        """Return a directory outside the worktree, which an agent in this slot can read."""

    @property
    def set_aside_folder(self) -> Path:
        """Return the directory to which files are moved instead of being deleted."""


async def run_check(project: Project, effects: Effects, context: JobContext, script: str) -> SuiteResult:
    """Run one command of `check`, or a Validation script, and return its tests' results. Raises CommandFailed."""
    return await _run_command(project, effects, context, script, CommandPurpose.CHECK)


async def run_setup(
    project: Project, effects: Effects, context: JobContext, before_retry: Callable[[], Awaitable[None]] | None = None
) -> None:
    """Run `setup`, and retry a failure, since installs depend on the network. Raises a Rejection."""
    script = project.setup_in(context.path).script
    for pause in (pauses.SETUP_RETRY, 3 * pauses.SETUP_RETRY, None):
        try:
            await _run_command(project, effects, context, script, CommandPurpose.SETUP)
            break
        except CommandFailed as red:
            if pause is None or red.timed_out or red.exit.code == NOT_FOUND:
                red.advice = project.prompts.render("setup_failed", is_editable=project.committed_setup is not None)
                raise
        await asyncio.sleep(pause)
        if before_retry:
            await before_retry()
    await reject_links(project, context)


async def reject_links(project: Project, context: JobContext) -> None:
    """Raise LinksIntoCheckout if the worktree has a link into the user's checkout."""
    if paths := await asyncio.to_thread(links.find_links_into_checkout, Checkouts(project.repo), context.path):
        listed = join_items(paths, 3)
        reason = f"The worktree links into the checkout, so tests would load that and not the change: {listed}."
        remedy = (
            'Have `setup` install or copy what is needed, as in setup = "npm ci", and make committed links relative. '
            "Data that is too large to copy can be linked from outside the checkout."
        )
        raise LinksIntoCheckout(Cause.RED, reason, remedy, own=True)


def checks_see_worktree(project: Project, checkouts: Checkouts) -> bool:
    """Return whether a check finds its worktree's files at the path of the user's checkout."""
    return checkouts.can_be_hidden and not project.config.cluster


def find_path_problem(project: Project, checkouts: Checkouts, script: str, purpose: CommandPurpose) -> Problem | None:
    """Return why a command may not run, if it names code in the user's checkout."""
    script = project.secrets.hide(script)
    if purpose is CommandPurpose.SETUP:
        return named_paths.find_setup_problem(checkouts, script)
    return named_paths.find_check_problem(checkouts, script, checks_see_worktree(project, checkouts))


async def _run_command(
    project: Project, effects: Effects, context: JobContext, script: str, purpose: CommandPurpose
) -> SuiteResult:
    """Run a command. Raises CommandFailed if it fails, and Halt if it names code in the user's checkout."""
    # The baseline has not seen every command.
    if problem := find_path_problem(project, Checkouts(project.repo), script, purpose):
        raise Halt(str(problem))
    result = await effects.run(context, script, purpose)
    if not result.record.ok:
        raise CommandFailed(project.secrets.hide(script), purpose, result)
    return result.tests


def _name_failures(summary: SuiteSummary) -> str:
    """Return a sentence that names the first of the tests that have made a command red."""
    names = ", ".join(one_line(failure.id, 80) for failure in summary.failures[:3])
    others = summary.total_failures - 3
    return f"Failed: {names}{f' and {others} more' if others > 0 else ''}."


def describe_failures(summary: SuiteSummary) -> str:
    """Return the tests that have made a command red, one on each line with its message."""
    lines = [f"- {failure.id}: {one_line(failure.message, 400)}".removesuffix(": ") for failure in summary.failures]
    others = summary.total_failures - len(lines)
    return "\n".join(["These failed:", *lines, *([f"- and {others} more"] if others else [])])


async def ask_for_report(
    project: Project,
    effects: Effects,
    context: JobContext,
    query: AgentQuery,
    find_fault: Callable[[Report], str] = lambda report: "",
) -> Report:
    """Ask an agent for a report, with up to `follow_ups` reminders. Raises a Rejection if none is usable.

    `find_fault` returns why a well-formed report will not do, or "".
    """
    current = query
    for attempt in range(project.config.follow_ups + 1):
        replied = (await effects.ask(context, current)).replied
        why = find_fault(replied.report) if replied.report else replied.why
        if replied.report and not why:
            return replied.report
        reminder = project.prompts.render("again", why=why)
        key = f"{query.key}:{attempt}" if replied.report else current.key  # or the faulty report would be reused
        follow_up = "" if replied.ending is CallEnding.OVERFLOW else reminder
        current = replace(query, key=key, prompt=f"{query.prompt}\n{reminder}", follow_up=follow_up)
    who = f"{query.role} ({query.label})" if query.label else query.role
    raise Rejection(Cause.FATAL, f"The {who} gave no usable report. {why}", replied.said)

"""All that a step can have done for it besides git: commands, agent calls, and recording what it does."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from frontier import pauses
from frontier.errors import Halt, Problem
from frontier.jobs import named_paths
from frontier.jobs.checkouts import Checkouts
from frontier.model.events import Cause, Rejection
from frontier.model.facts import AgentReplied, CommandPurpose, Fact
from frontier.model.ids import JobId
from frontier.model.instructions import Notice
from frontier.model.reports import CallEnding, Report, Role
from frontier.model.tickets import Ticket
from frontier.process import Exit
from frontier.steps.project import Project
from frontier.text import join_items, last_lines, one_line
from frontier.workspace import links

EVIDENCE_LINES = 60
NOT_FOUND = 127  # a shell's exit code for a missing program


class CommandFailed(Rejection):
    """A command has failed."""

    def __init__(self, script: str, job: JobId, purpose: CommandPurpose, exit: Exit) -> None:
        """`script` has its secrets hidden, as in the ledger."""
        reason = f"`{one_line(script, 80)}` {exit}."
        evidence = f"$ {script.strip()}\n{last_lines(exit.tail, EVIDENCE_LINES)}"
        super().__init__(Cause.RED, reason, evidence, job=job, timed_out=exit.timed_out)
        self.script = script
        self.purpose = purpose
        self.exit = exit


class LinksIntoCheckout(Rejection):
    """A worktree has links into the user's checkout. `detail` is the remedy."""


@dataclass(frozen=True)
class JobContext:
    """Where a job runs."""

    path: Path
    slot: int
    ticket: Ticket | None = None  # that it is about
    branch: str = ""  # that it may commit to
    base: str = ""  # with a branch: the commit that it is given as the integration branch
    excludes: tuple[str, ...] = ()  # patterns for what is nobody's work there
    made: tuple[str, ...] = ()  # the files that `setup` wrote there
    in_reach: bool = False  # for a control: a check is not kept from the user's checkouts
    tree: str = ""  # that commands test there, so that a flake can be told
    # Entered for each call to an agent, so that what one edits in a lane does not reach the next.
    lent: Callable[[], contextlib.AbstractAsyncContextManager[None]] = contextlib.nullcontext


@dataclass(frozen=True)
class Question:
    role: Role
    key: str  # an answer that was paid for under this key is used again
    prompt: str  # all that a fresh agent needs
    follow_up: str = ""  # all that this role's last session needs; "" to start a fresh one
    label: str = ""
    head: str = ""  # of a worker's branch


@dataclass(frozen=True)
class Answer:
    replied: AgentReplied
    head: str  # of the question that was paid for, which may have been put by an earlier invocation


class Effects(Protocol):
    """The engine makes one of these for each order."""

    def record(self, fact: Fact | Notice) -> None: ...

    async def sync(self) -> None:
        """Make what has been recorded survive a power cut."""

    async def run(self, site: JobContext, script: str, purpose: CommandPurpose) -> tuple[JobId, Exit]: ...

    async def hides_checkout(self, site: JobContext) -> bool:
        """Whether `in_reach` makes any difference to a check there."""

    async def ask(self, site: JobContext, question: Question) -> Answer:
        """Get one reply, waiting out rate limits. Raises Halt if no call can be made."""

    def scratch(self, slot: int) -> Path:
        """A directory outside the worktree, which an agent in this slot can read."""

    @property
    def set_aside_folder(self) -> Path: ...


async def run_check(project: Project, effects: Effects, site: JobContext, script: str) -> None:
    """Run `check` or a Validation script. Raises Red."""
    await _run(project, effects, site, script, CommandPurpose.CHECK)


async def run_setup(
    project: Project, effects: Effects, site: JobContext, start_again: Callable[[], Awaitable[None]] | None = None
) -> None:
    """Installs depend on the network, so one that fails is tried again. Raises a Rejection."""
    script = project.setup_in(site.path).script
    for pause in (pauses.SETUP_RETRY, 3 * pauses.SETUP_RETRY, None):
        try:
            await _run(project, effects, site, script, CommandPurpose.SETUP)
            break
        except CommandFailed as red:
            if pause is None or red.timed_out or red.exit.code == NOT_FOUND:
                red.advice = project.prompts.render("setup_failed", is_editable=project.committed_setup is not None)
                raise
        await asyncio.sleep(pause)
        if start_again:
            await start_again()
    await reject_links(project, site)


async def reject_links(project: Project, site: JobContext) -> None:
    if found := await asyncio.to_thread(links.find_links_into_checkout, Checkouts(project.repo), site.path):
        links_found = join_items(found, 3)
        reason = f"The worktree links into the checkout, so tests would load that and not the change: {links_found}."
        remedy = (
            'Have `setup` install or copy what is needed, as in setup = "npm ci", and make committed links relative. '
            "Data that is too large to copy can be linked from outside the checkout."
        )
        raise LinksIntoCheckout(Cause.RED, reason, remedy, own=True)


def checks_see_worktree(project: Project, checkouts: Checkouts) -> bool:
    """Return whether a check finds its worktree's files at the path of the user's checkout."""
    return checkouts.can_be_hidden and not project.config.cluster


def path_problem(project: Project, checkouts: Checkouts, script: str, purpose: CommandPurpose) -> Problem | None:
    """Return why a command may not run, if it names code in the user's checkout."""
    script = project.secrets.hide(script)
    if purpose is CommandPurpose.SETUP:
        return named_paths.find_setup_problem(checkouts, script)
    return named_paths.find_check_problem(checkouts, script, checks_see_worktree(project, checkouts))


async def _run(project: Project, effects: Effects, site: JobContext, script: str, purpose: CommandPurpose) -> None:
    if problem := path_problem(project, Checkouts(project.repo), script, purpose):  # one that the baseline did not see
        raise Halt(str(problem))
    job, exit = await effects.run(site, script, purpose)
    if not exit.ok:
        raise CommandFailed(project.secrets.hide(script), job, purpose, exit)


async def ask_for_report(
    project: Project,
    effects: Effects,
    site: JobContext,
    question: Question,
    fault_of: Callable[[Report], str] = lambda report: "",
) -> Report:
    """Remind an agent that gives no whole report, `follow_ups` times. Raises a Rejection if it never does."""
    asked = question
    for attempt in range(project.config.follow_ups + 1):
        replied = (await effects.ask(site, asked)).replied
        why = fault_of(replied.report) if replied.report else replied.why
        if replied.report and not why:
            return replied.report
        reminder = project.prompts.render("again", why=why)
        key = f"{question.key}:{attempt}" if replied.report else asked.key  # or it would get that report again
        follow_up = "" if replied.ending is CallEnding.OVERFLOW else reminder
        asked = replace(question, key=key, prompt=f"{question.prompt}\n{reminder}", follow_up=follow_up)
    who = f"{question.role} ({question.label})" if question.label else question.role
    raise Rejection(Cause.FATAL, f"The {who} gave no usable report. {why}", replied.said)

"""Turning the errors that a step raises into the event that ends its order."""

import shutil
from collections.abc import Awaitable

from frontier.errors import GitError, Halt, halt_message
from frontier.model.events import (
    Abort,
    Aborted,
    Cause,
    Halted,
    Prefetched,
    Rejection,
    ReviewEvent,
    Setback,
    Step,
    TicketEvent,
)
from frontier.model.instructions import PrefetchOrder, ReviewOrder, TicketOrder, step_of
from frontier.steps.project import Project
from frontier.text import one_line

NEARLY_FULL = 1 << 20  # bytes free


async def catch_ticket_errors(project: Project, order: TicketOrder, step: Awaitable[TicketEvent]) -> TicketEvent:
    """Await a ticket's step, and return its event, or the Aborted or Setback for what it raises."""
    try:
        return await step
    except Abort as abort:
        return Aborted(order.order, order.ticket, step_of(order), abort.why, abort.reason, abort.tip)
    except (Rejection, GitError, Halt, OSError) as error:
        rejection = _as_rejection(error, step_of(order))
    if _disk_is_full(project):
        reason = "The disk is full. Free some space, then run the same command again."
        rejection = Rejection(Cause.HALT, reason, rejection.detail, job=rejection.job)
    return Setback(
        order=order.order,
        ticket=order.ticket,
        step=step_of(order),
        cause=rejection.cause,
        reason=project.secrets.hide(rejection.reason),
        detail=project.secrets.hide(rejection.detail),
        job=rejection.job,
        paths=rejection.paths,
        tip=rejection.tip,
        own=rejection.own,
        by_hook=rejection.by_hook,
        timed_out=rejection.timed_out,
        advice=rejection.advice,
    )


async def catch_review_errors(project: Project, order: ReviewOrder, step: Awaitable[ReviewEvent]) -> ReviewEvent:
    """Await a step of the review, and return its event, or Halted if it raises."""
    try:
        return await step
    except (GitError, Halt, OSError) as error:
        return Halted(order.order, project.secrets.hide(halt_message(error)))


async def catch_prefetch_errors(project: Project, order: PrefetchOrder, step: Awaitable[None]) -> Prefetched:
    """Await a prefetch, and return Prefetched, with the reason if it has failed."""
    try:
        await step
    except (Abort, Rejection, GitError, Halt, OSError) as error:
        return Prefetched(order.order, one_line(project.secrets.hide(str(error)), 300))
    return Prefetched(order.order)


def _as_rejection(error: Rejection | GitError | Halt | OSError, step: Step) -> Rejection:
    """Return an error as a Rejection, whose cause says whether it fails the ticket or halts the run."""
    if isinstance(error, Rejection):
        return error
    if isinstance(error, GitError):
        is_landing = step in (Step.LAND, Step.HOLD)  # where git fails in the user's checkout, no ticket is at fault
        return Rejection(Cause.HALT if is_landing else Cause.FATAL, str(error).split("\n")[0], error.output)
    reason, _, detail = halt_message(error).partition("\n")
    return Rejection(Cause.HALT, reason, detail)


def _disk_is_full(project: Project) -> bool:
    directories = (project.repo.common_dir, project.repo.worktrees_dir)
    return any(path.exists() and shutil.disk_usage(path).free < NEARLY_FULL for path in directories)

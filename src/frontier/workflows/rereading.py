"""Reading one ticket again, after the user has edited it during the run."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from frontier.config import Config
from frontier.errors import Refusal
from frontier.model.assignments import Assignment
from frontier.model.events import Cause, Rejection
from frontier.model.tickets import Feature, State, Ticket
from frontier.schedule.graph import waits
from frontier.tickets.feature import read_feature
from frontier.workflows.assigning import for_ticket, lock_files


def reread(
    feature: Feature, config: Config, root: Path, old: Assignment, checkout: Path, tracked: Collection[str]
) -> Assignment:
    """`checkout` is the user's, which is `root`, or a lane. Raises a Rejection if the ticket cannot land now."""
    try:
        now = read_feature(checkout / feature.root.relative_to(root), config.statuses)
        ticket = next((ticket for ticket in now.tickets if ticket.id == old.id), None)
        problems = read_feature(ticket.path, config.statuses).problems if ticket else ()
    except Refusal as refusal:
        raise _must_wait("The feature was edited during the run, and cannot be read.", str(refusal)) from None
    if ticket is None:
        raise _must_wait("Its file was removed during the run.")
    if problems:
        raise _must_wait("It was edited during the run, and cannot be read.", "\n".join(map(str, problems)))
    if ticket.state is not State.READY:
        raise _must_wait(f"It was set to {ticket.state} during the run.")
    task = feature.task if any(task.id == feature.task for task in ticket.tasks) else ""
    if reason := waits(replace(now, scope=(ticket.id,), task=task)).get(ticket.id):
        raise _must_wait(f"It was edited during the run. {reason}")
    new = for_ticket(_moved(ticket, checkout, root), feature, config.subjects, tracked, lock_files(checkout, tracked))
    if new.sensitive and not old.sensitive:
        raise _must_wait("It was made Sensitive during the run. Run the same command to have it reviewed.")
    return new


def _must_wait(reason: str, detail: str = "") -> Rejection:
    return Rejection(Cause.WAIT, f"{reason} Its branch is kept.", detail)


def _moved(ticket: Ticket, checkout: Path, root: Path) -> Ticket:
    path = root / ticket.path.relative_to(checkout)
    return replace(ticket, path=path, tasks=tuple(_moved(task, checkout, root) for task in ticket.tasks))

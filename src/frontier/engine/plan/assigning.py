"""Making assignments. All that differs between a ticket, a goal, fixes and a relay is settled here, as data."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from frontier.config import Subjects
from frontier.git.objects import Commit
from frontier.git.repo import Repo
from frontier.model.assignments import (
    FIXES_TRAILER,
    RELAY_TRAILER,
    TASK_TRAILER,
    TICKET_TRAILER,
    TITLE_TRAILER,
    UNDO_TRAILER,
    Assignment,
    file_trailer,
    fill_subject,
    short_title,
    slug,
)
from frontier.model.facts import RevisionPlanned
from frontier.model.feedback import FeedbackItem, FeedbackKind
from frontier.model.footprint import EVERYWHERE, Footprint
from frontier.model.ids import GOAL_ID, TicketId
from frontier.model.instructions import TicketPlanned
from frontier.model.reports import Finding, Role
from frontier.model.tickets import Feature, Ticket, TicketStatus
from frontier.steps.project import Project
from frontier.text import one_line, pluralize
from frontier.tickets.footprint import resolve_boundary, resolve_footprint
from frontier.tickets.lock_files import LockFiles


def read_lock_files(repo: Repo, accepted: str, tracked: Collection[str]) -> LockFiles:
    """Read the lock files' workspaces from an accepted commit, so that no worker can widen its own footprint."""
    return LockFiles(tracked, lambda name: repo.objects.read_file(accepted, name) or b"")


def for_ticket(
    ticket: Ticket, file: str, feature: Feature, subjects: Subjects, tracked: Collection[str], locks: LockFiles
) -> Assignment:
    """Return the assignment to build a ticket. `file` is the ticket's path from the repository's root."""
    live = tuple(task for task in ticket.tasks if task.state is not TicketStatus.DROPPED)
    to_do = tuple(task for task in live if task.state.is_open)
    parts = (ticket, *live)
    trailers = [
        f"{TICKET_TRAILER}: {one_line(f'{feature.name}/{ticket.id}')}",
        file_trailer(file),
        f"{TITLE_TRAILER}: {short_title(ticket.title)}",
    ]
    bounded = ticket
    chosen = tuple(task for task in to_do if task.id == feature.task)
    if chosen and len(to_do) > 1 and ticket.id in feature.scope:  # one task, and the ticket stays open
        parts = to_do = chosen
        trailers.append(f"{TASK_TRAILER}: {one_line(feature.task)}")
        if chosen[0].boundary:
            bounded = replace(ticket, tasks=chosen)
    elif ticket.closes:
        trailers.insert(0, f"Closes {ticket.closes}\n")
    return Assignment(
        id=TicketId(ticket.id),
        title=ticket.title,
        brief=ticket.text,
        footprint=resolve_footprint(bounded, tracked, locks),
        name=slug(Path(ticket.file).stem),
        group=slug(feature.name),
        subject=fill_subject(subjects.merge, ticket.id, ticket.title),
        trailers=tuple(trailers),
        ticket=ticket,
        tasks=to_do,
        parts=parts,
    )


def for_fixes(
    run_name: str, footprint: Footprint, subjects: Subjects, planned: TicketPlanned, findings: list[Finding]
) -> Assignment:
    """Return the assignment for a round of review fixes."""
    return Assignment(
        id=planned.ticket,
        title=planned.title,
        brief="\n".join(f"{n}. {finding}" for n, finding in enumerate(findings, 1)),
        footprint=footprint,
        role=planned.role,
        name=planned.ticket,
        group=slug(run_name),
        subject=fill_subject(subjects.fixes, planned.ticket, planned.title),
        subject_setting="fixes",
        trailers=(f"{FIXES_TRAILER}: {slug(run_name)}/{planned.fix_round}",),
        has_own_criteria=False,
    )


def for_goal(name: str, goal: str, subjects: Subjects) -> Assignment:
    """Return the assignment for a job that has no ticket file."""
    title = one_line(goal.splitlines()[0], 72)
    return Assignment(
        id=GOAL_ID,
        title=title,
        brief=goal,
        footprint=EVERYWHERE,
        name=name,
        group="goals",
        subject=fill_subject(subjects.merge, GOAL_ID, title),
        trailers=(f"{TICKET_TRAILER}: {name}/{GOAL_ID}", f"{TITLE_TRAILER}: {short_title(title)}"),
    )


def for_revision(name: str, planned: RevisionPlanned, project: Project) -> Assignment:
    """Return the assignment that acts on a batch of feedback, or that merges other people's commits."""
    id, subjects = planned.ticket, project.config.subjects
    common = Assignment(id, "", "", EVERYWHERE, Role.FIXER, name=id, group=slug(name))
    if planned.incoming:
        title = f"{planned.source} into {project.branch}"
        return replace(
            common,
            title=title,
            brief=f"Merge {title}. That is other people's work, up to {planned.incoming[:12]}.",
            subject=fill_subject(subjects.update, id, title),
            subject_setting="update",
            has_own_criteria=False,
            incoming=planned.incoming,
        )
    title = f"Act on {pluralize(len(planned.items), 'item')} of feedback"
    return replace(
        common,
        title=title,
        brief="\n\n".join(_describe_item(n, item) for n, item in enumerate(planned.items, 1)),
        subject=fill_subject(subjects.merge, id, title),
        trailers=(f"{TICKET_TRAILER}: {one_line(f'{name}/{id}')}",),
        feedback=planned.items,
    )


def _describe_item(n: int, item: FeedbackItem) -> str:
    """Return one item of feedback under its number. Its lines are marked, so that none passes for another item."""
    heading = f"Item {n}"
    if item.kind is FeedbackKind.CHECK:
        heading += ", a check that has failed on the forge"
    elif item.author:
        heading += f", from {one_line(item.author)}"
    if item.path:
        heading += f", on {one_line(item.path)}" + (f":{item.line}" if item.line else "")
    if item.is_outdated:
        heading += ", which has changed since"
    text = f"{item.hunk}\n\n{item.text}".strip()
    return "\n".join([f"{heading}:", *(f"> {line}" for line in text.splitlines())])


def for_relay(name: str, charter: Ticket, subjects: Subjects, tracked: Collection[str], locks: LockFiles) -> Assignment:
    """Return the assignment for all the legs of a relay."""
    return Assignment(
        id=TicketId(name),
        title=charter.title,
        brief=charter.text,
        footprint=resolve_boundary(charter.boundary, tracked, locks),
        role=Role.RELAY,
        name=f"relay-{name}",
        group="relays",
        subject=fill_subject(subjects.relay, name, charter.title),
        subject_setting="relay",
        trailers=(f"{RELAY_TRAILER}: {name}",),
        parts=(charter,),
        keeps_session=False,
    )


def for_undoing(built: Assignment, subjects: Subjects, merge: Commit | None) -> Assignment:
    """Return the assignment that reverts one merge of a ticket. `built` is the assignment that built the ticket."""
    brief = (
        f"Undo ticket {built.id}: take out all that it brought, and keep all other work, also where that came later "
        f"and changed the same lines. The ticket was:\n\n{built.brief}"
    )
    return Assignment(
        id=built.id,
        title=built.title,
        brief=brief,
        footprint=Footprint.union([EVERYWHERE, built.footprint]),  # which may name frontier's settings
        name=slug(f"undo-{built.name}"),
        group=built.group,
        subject=fill_subject(subjects.undo, built.id, built.title),
        subject_setting="undo",
        trailers=(f"{UNDO_TRAILER}: {merge.id}",) if merge else (),
        ticket=built.ticket,
        undoes=True,
    )

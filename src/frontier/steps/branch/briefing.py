"""What a worker's step is given, and what its worker is told of that."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from frontier.errors import Refusal
from frontier.model.assignments import Assignment, Decision, MergedWork, digest
from frontier.model.events import CHECKPOINTS, Candidate, Cause, Rejection, Setback
from frontier.model.facts import CatchingUp
from frontier.model.ids import TicketId
from frontier.model.instructions import Work
from frontier.model.tickets import Ticket, TicketStatus
from frontier.steps.branch.replay import Lineage
from frontier.steps.effects import JobContext, Question
from frontier.steps.project import Project
from frontier.steps.review.material import LONGEST_SPEC, asked_for
from frontier.text import join_items, mentions_path, one_line
from frontier.tickets.feature import read_ticket
from frontier.workspace.worktree import Worktree

LONGEST_SUMMARY = 2000  # characters, of what a blocker's worker has said


@dataclass(frozen=True)
class WorkRequest:
    order: Work
    assignment: Assignment
    blockers: tuple[MergedWork, ...] = ()
    said: Mapping[TicketId, str] = field(default_factory=dict)  # by their workers
    others: Sequence[Assignment] = ()  # the feature's tickets that are still to be built, and are not its job
    accepted: Sequence[MergedWork] = ()
    worktree: Worktree | None = None  # from an earlier visit
    catching_up: CatchingUp | None = None  # a merge that an earlier visit left unfinished there
    lineage: Lineage = field(default_factory=Lineage)
    ahead: tuple[Candidate, ...] = ()  # the order's unlanded candidates
    speculative_base: str = ""  # the commit with unaccepted work on which an eager branch stands
    replaced_base: str = ""  # that its branch still stands on, though the integration branch has lost it
    left_out: tuple[str, ...] = ()  # the files that frontier did not commit for its earlier agents
    visited: bool = False  # this is not the first step in its worktree
    set_up_at: str = ""  # the commit on which `setup` ran, if that is an earlier one
    interrupted: bool = False  # its last agent was cut off
    reported: bool = False  # its worker's report has been paid for and still stands, or it needs no worker
    decisions: tuple[Decision, ...] = ()  # the user's, on it and on what it builds on
    deviations: tuple[str, ...] = ()  # that its workers have declared
    briefing: str = ""  # what a leg of a relay is told of the legs before
    troubles: tuple[Rejection, ...] = ()  # in getting the worktree ready, of which the worker is told

    @property
    def cause(self) -> Cause | None:
        return self.order.after.cause if self.order.after else None

    def site_in(self, worktree: Worktree) -> JobContext:
        base = self.speculative_base or self.replaced_base or self.order.base
        ticket, made = self.assignment.ticket, tuple(worktree.generated_files)
        return JobContext(worktree.path, self.order.slot, ticket, worktree.branch, base, worktree.excludes, made)


def work_key(assignment: Assignment, decisions: Sequence[Decision]) -> str:
    """Names the question that its worker answers. A decision on a blocker changes that too."""
    inherited = [decision.text for decision in decisions if decision.ticket != assignment.id]
    return f"work:{digest(assignment.digest, *inherited) if inherited else assignment.digest}"


def question_for(request: WorkRequest, project: Project, worktree: Worktree, head: str) -> Question:
    assignment = request.assignment
    order = request.order
    after = None if request.cause is Cause.CONFLICT else request.order.after
    follow_up = ""
    is_followed_up = after is not None and after.cause not in (*CHECKPOINTS, Cause.FATAL)
    if assignment.keeps_session and (is_followed_up or order.resumes):
        follow_up = project.prompts.render(
            "follow_up",
            after=None if order.resumes else after,
            notes=assignment.decisions[-order.notes :] if order.notes else (),
            troubles=_troubles(request, project),
            left_out=_still_left_out(request, project, worktree, head),
        )
    prompt = _prompt(request, project, worktree, head, after)
    if follow_up and order.reworded and not order.resumes:  # its session has only the old wording
        follow_up = prompt
    return Question(assignment.role, work_key(assignment, request.decisions), prompt, follow_up, head=head)


def _prompt(request: WorkRequest, project: Project, worktree: Worktree, head: str, after: Setback | None) -> str:
    assignment = request.assignment
    relative = project.files.relative
    return project.prompts.render(
        assignment.role,
        assignment=assignment,
        file=relative(assignment.ticket.path) if assignment.ticket else "",
        tasks=[(relative(task.path), task) for task in assignment.tasks if _still_open(project, worktree, task)],
        done_word=project.feature.done_word if project.feature else "",
        **project.quoted_documents(),
        blockers=[_about(blocker, request) for blocker in request.blockers],
        others=request.others,
        held_to=[] if assignment.has_own_criteria else _held_to(request, project),
        site=request.site_in(worktree),
        convention=project.convention,
        signs_off=bool(project.repo.sign_off),
        verify=project.commands(assignment),
        setup=project.setup_in(worktree.path).script,
        copies=project.files.copies,
        from_setup=[
            path
            for path in worktree.generated_files
            if not project.files.is_copy(path) and worktree.is_unchanged_since_setup(path)
        ],
        put_back=worktree.setup.put_back if worktree.setup else (),
        left_out=_still_left_out(request, project, worktree, head),
        speculative_base=request.speculative_base[:12],
        after=_said_once(after, assignment) if after else None,
        troubles=_troubles(request, project),
        decisions=request.decisions,
        begun=request.visited,
        reworded=request.order.reworded,
        set_up_at=request.set_up_at[:12],
        unaccepted=[candidate.ticket for candidate in request.ahead],
        status=request.briefing,
    )


def _still_left_out(request: WorkRequest, project: Project, worktree: Worktree, head: str) -> list[str]:
    there = (path for path in request.left_out if os.path.lexists(worktree.path / path))
    return [path for path in there if not project.repo.objects.entry(head, path)]


def _troubles(request: WorkRequest, project: Project) -> list[str]:
    return [project.secrets.hide(f"{trouble.reason}\n{trouble.detail}") for trouble in request.troubles]


def _still_open(project: Project, worktree: Worktree, task: Ticket) -> bool:
    """A worker marks its own copy of each task done, for its successor."""
    try:
        copy = read_ticket(worktree.path / project.files.relative(task.path), project.config.statuses)
    except (Refusal, OSError):
        return True
    return copy.state is not TicketStatus.DONE


def _about(blocker: MergedWork, request: WorkRequest) -> tuple[Assignment, str, str]:
    said = request.said.get(blocker.assignment.id, "")
    return blocker.assignment, join_items(sorted(blocker.files), 30), said[:LONGEST_SUMMARY]


def _held_to(request: WorkRequest, project: Project) -> list[tuple[Assignment, str, str]]:
    """For a fix worker: each ticket, its file, and its text if a finding is in one of its files."""
    room = LONGEST_SPEC
    found = []
    for merged in request.accepted:
        other = merged.assignment
        if other.ticket:
            is_concerned = any(mentions_path(request.assignment.brief, path) for path in merged.files)
            text = asked_for(other) if is_concerned and len(other.brief) < room else ""
            room -= len(text)
            found.append((other, project.files.relative(other.ticket.path), text))
    return found


def _said_once(after: Setback, assignment: Assignment) -> Setback:
    """A reason may quote the beginning of its evidence, and a git-ignored ticket may have all that as a comment."""
    opening = one_line(after.detail, 10_000)[:40]
    if len(opening) < 8 or opening not in after.reason:
        return after
    reason = after.reason[: after.reason.index(opening)].rstrip(": ") + "."
    is_in_ticket = all(one_line(line, 10_000) in assignment.brief for line in after.detail.splitlines())
    return structs.replace(after, reason=reason, detail="" if is_in_ticket else after.detail)

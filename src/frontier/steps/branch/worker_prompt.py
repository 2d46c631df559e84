"""The prompt for a worker, a fix worker or a leg of a relay."""

import os

from msgspec import structs

from frontier.errors import Refusal
from frontier.model.assignments import Assignment, MergedWork
from frontier.model.events import CHECKPOINTS, Cause, Setback
from frontier.model.reports import Role
from frontier.model.tickets import Ticket, TicketStatus
from frontier.steps.branch.work_request import WorkRequest, work_key
from frontier.steps.effects import AgentQuery
from frontier.steps.project import Project
from frontier.steps.review.reviewers import MAX_SPEC_LENGTH, unbuilt_brief
from frontier.text import join_items, mentions_path, one_line
from frontier.tickets.feature import read_ticket
from frontier.workspace.worktree import Worktree

MAX_SUMMARY_LENGTH = 2000  # characters, of the summary of a blocker's worker


def build_worker_query(request: WorkRequest, project: Project, worktree: Worktree, head: str) -> AgentQuery:
    """Return the query for a worker: a whole prompt, and a shorter follow-up if its session can be resumed."""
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
            failures=_describe_failures(request, project),
            left_out=_still_left_out(request, project, worktree, head),
        )
    prompt = _render_prompt(request, project, worktree, head, after)
    if follow_up and order.reworded and not order.resumes:  # the session has only the old wording
        follow_up = prompt
    return AgentQuery(assignment.role, work_key(assignment, request.decisions), prompt, follow_up, head=head)


def _render_prompt(request: WorkRequest, project: Project, worktree: Worktree, head: str, after: Setback | None) -> str:
    assignment = request.assignment
    relative = project.files.relative
    return project.prompts.render(
        assignment.role,
        assignment=assignment,
        file=relative(assignment.ticket.path) if assignment.ticket else "",
        tasks=[(relative(task.path), task) for task in assignment.tasks if _is_task_open(project, worktree, task)],
        done_word=project.feature.done_word if project.feature else "",
        **project.document_prompt_values(),
        blockers=[_describe_blocker(blocker, request) for blocker in request.blockers],
        others=request.others,
        held_to=_describe_accepted_tickets(request, project) if assignment.role is Role.FIXER else [],
        worktree=worktree,
        convention=project.convention,
        signs_off=bool(project.repo.sign_off),
        **project.results_prompt_values(request.assignment),
        verify=project.checks_for(assignment),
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
        after=_without_repetition(after, assignment) if after else None,
        failures=_describe_failures(request, project),
        decisions=request.all_decisions,
        is_revisit=request.is_revisit,
        reworded=request.order.reworded,
        set_up_at=request.set_up_at[:12],
        unaccepted=[candidate.ticket for candidate in request.ahead],
        status=request.relay_briefing,
    )


def _still_left_out(request: WorkRequest, project: Project, worktree: Worktree, head: str) -> list[str]:
    """Return the files that frontier did not commit earlier, and that are still uncommitted in the worktree."""
    existing = (path for path in request.left_out if os.path.lexists(worktree.path / path))
    return [path for path in existing if not project.repo.objects.entry(head, path)]


def _describe_failures(request: WorkRequest, project: Project) -> list[str]:
    return [project.secrets.hide(f"{failure.reason}\n{failure.detail}") for failure in request.failures]


def _is_task_open(project: Project, worktree: Worktree, task: Ticket) -> bool:
    """Return whether a task is still to do. A worker marks its own copy of a task done, for its successor."""
    try:
        copy = read_ticket(worktree.path / project.files.relative(task.path), project.config.statuses)
    except (Refusal, OSError):
        return True
    return copy.state is not TicketStatus.DONE


def _describe_blocker(blocker: MergedWork, request: WorkRequest) -> tuple[Assignment, str, str]:
    """Return a blocker, the files that it changed, and its worker's summary."""
    summary = request.blocker_summaries.get(blocker.assignment.id, "")
    return blocker.assignment, join_items(sorted(blocker.files), 30), summary[:MAX_SUMMARY_LENGTH]


def _describe_accepted_tickets(request: WorkRequest, project: Project) -> list[tuple[Assignment, str, str]]:
    """Return, for a fix worker, each accepted ticket, its file, and its text if a finding is in its files."""
    room = MAX_SPEC_LENGTH
    tickets = []
    for merged in request.accepted:
        other = merged.assignment
        if other.ticket:
            is_concerned = any(mentions_path(request.assignment.brief, path) for path in merged.files)
            text = unbuilt_brief(other) if is_concerned and len(other.brief) < room else ""
            room -= len(text)
            tickets.append((other, project.files.relative(other.ticket.path), text))
    return tickets


def _without_repetition(after: Setback, assignment: Assignment) -> Setback:
    """Return a setback without the text that the prompt would otherwise show twice.

    A reason may quote the beginning of its evidence, and a git-ignored ticket may have all that as a comment.
    """
    opening = one_line(after.detail, 10_000)[:40]
    if len(opening) < 8 or opening not in after.reason:
        return after
    reason = after.reason[: after.reason.index(opening)].rstrip(": ") + "."
    is_in_ticket = all(one_line(line, 10_000) in assignment.brief for line in after.detail.splitlines())
    return structs.replace(after, reason=reason, detail="" if is_in_ticket else after.detail)

"""A worker's step, for a ticket, the review's fixes or a leg of a relay: from a slot to a branch that may be merged."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from frontier.errors import Refusal
from frontier.model.assignments import Assignment, Merged
from frontier.model.events import Cause, Conflicted, Rejection, Setback, Worked
from frontier.model.facts import CatchingUp, Committed
from frontier.model.instructions import Work
from frontier.model.reports import Ending, Report, Status
from frontier.model.tickets import State, Ticket
from frontier.steps.branch.amend import amend
from frontier.steps.branch.catch_up import CatchUpRequest, catch_up
from frontier.steps.branch.leftovers import commit_leftovers
from frontier.steps.branch.rewrite import Lineage, dropped_base
from frontier.steps.branch.vetting import fork_of, vet
from frontier.steps.effects import Effects, Question, Site, run_setup
from frontier.steps.project import Project
from frontier.text import listed, one_line
from frontier.tickets.feature import read_ticket
from frontier.workspace.worktree import Worktree, WorktreeMaker, set_up

LONGEST_DOCUMENT = 12_000  # characters; a longer one is named, not quoted
_CHECKPOINTS = (Cause.CHECKPOINT, Cause.STALLED)


@dataclass(frozen=True)
class WorkRequest:
    order: Work
    assignment: Assignment
    blockers: tuple[Merged, ...] = ()
    accepted: Sequence[Merged] = ()
    worktree: Worktree | None = None  # from an earlier visit
    catching_up: CatchingUp | None = None  # a merge that an earlier visit left unfinished there
    lineage: Lineage = field(default_factory=Lineage)
    visited: bool = False  # this is not its first step
    reported: bool = False  # its worker's report has been paid for, and still stands
    deviations: tuple[str, ...] = ()  # that its workers have declared
    briefing: str = ""  # what a leg of a relay is told of the legs before

    @property
    def cause(self) -> Cause | None:
        return self.order.after.cause if self.order.after else None


async def work(request: WorkRequest, project: Project, maker: WorktreeMaker, effects: Effects) -> Worked | Conflicted:
    order = request.order
    worktree = request.worktree
    is_new = worktree is None
    if worktree is None or not worktree.opened or not worktree.exists_in(project.repo):
        worktree = await maker.make(request.assignment, worktree, order.base, effects.record)
        request = replace(request, catching_up=None)
    worktree = await _set_up(request, project, worktree, effects)
    if is_new and worktree.place.start == order.base:
        head = order.base
    else:
        if await _catch_up(request, project, worktree, effects):
            return Conflicted(order.order, order.ticket)
        head = await project.repo.resolve("HEAD", worktree.path)
    head, report = await _call_worker(request, project, worktree, effects, head)  # which may be paid for already
    declared = "\n".join((*request.deviations, *report.deviations))
    if await dropped_base(project, worktree, request.lineage, order.base, head):
        if await catch_up(_merge_request(replace(request, catching_up=None), worktree), project, effects.record):
            return Conflicted(order.order, order.ticket)
        head = await project.repo.resolve("HEAD", worktree.path)
    fork = await fork_of(project, order.base, head)
    head = await amend(project, request.assignment, worktree, fork, head, effects.record)
    await vet(project, request.assignment, fork, head, declared)
    return Worked(order.order, order.ticket, head, fork)


def _site(request: WorkRequest, worktree: Worktree) -> Site:
    return Site(worktree.path, request.order.slot, request.assignment.ticket, worktree.branch)


async def _set_up(request: WorkRequest, project: Project, worktree: Worktree, effects: Effects) -> Worktree:
    feature_files = project.feature_files(request.assignment, *(blocker.assignment for blocker in request.blockers))
    setup = None
    if project.config.setup:
        setup = partial(run_setup, project, effects, _site(request, worktree), Cause.FATAL)
    return await set_up(worktree, project.files, feature_files, setup, effects.record)


async def _catch_up(request: WorkRequest, project: Project, worktree: Worktree, effects: Effects) -> CatchingUp | None:
    """Returns a merge that needs the resolver."""
    must = request.cause is Cause.CONFLICT
    is_mid_work = request.reported or request.cause in _CHECKPOINTS
    if is_mid_work and not must and not request.catching_up:
        return None
    try:
        return await catch_up(_merge_request(request, worktree), project, effects.record)
    except Rejection as rejection:
        if must or rejection.cause is not Cause.REFUSED:
            raise
        return None  # the worker is about to be called, and can put that right


def _merge_request(request: WorkRequest, worktree: Worktree) -> CatchUpRequest:
    return CatchUpRequest(
        assignment=request.assignment,
        worktree=worktree,
        base=request.order.base,
        accepted=request.accepted,
        unfinished=request.catching_up,
        lineage=request.lineage,
    )


async def _call_worker(
    request: WorkRequest, project: Project, worktree: Worktree, effects: Effects, head: str
) -> tuple[str, Report]:
    """Returns the branch's head, and a report that says "done"."""
    assignment = request.assignment
    answer = await effects.ask(_site(request, worktree), _question(request, project, worktree, head))
    replied = answer.replied
    report = replied.report
    try:
        head = await commit_leftovers(project, assignment, worktree, effects.record, report)
    except Rejection:
        if report and report.status is Status.DONE:
            raise
        head = await project.repo.resolve("HEAD", worktree.path)  # the rest stays in the worktree for the next agent
    effects.record(Committed(assignment.id, head))
    if replied.ending is Ending.OVERFLOW or (report and report.status is Status.CHECKPOINT):
        cause = Cause.CHECKPOINT if project.repo.objects.changes(answer.head, head) else Cause.STALLED
        note = report.summary if report else "The last agent ran out of context and left no note."
        raise Rejection(cause, "Its agent stopped at a checkpoint.", note)
    if not report:
        raise Rejection(Cause.VOID, f"The {assignment.role} gave no usable report. {replied.why}", replied.said)
    if report.status is Status.TRIAGE:
        reason = f"It needs triage: {one_line(report.summary, 300) or 'the worker did not say why.'}"
        raise Rejection(Cause.TRIAGE, reason, "\n".join([report.summary, *report.uncertain]))
    return head, report


def _question(request: WorkRequest, project: Project, worktree: Worktree, head: str) -> Question:
    assignment = request.assignment
    after = None if request.cause is Cause.CONFLICT else request.order.after
    follow_up = ""
    if after and assignment.keeps_session and after.cause not in (*_CHECKPOINTS, Cause.FATAL):
        follow_up = project.prompts.render("follow_up", after=after)
    begun = request.visited or head != request.order.base
    prompt = _prompt(request, project, worktree, after, begun)
    return Question(assignment.role, assignment.work_key, prompt, follow_up, head=head)


def _prompt(request: WorkRequest, project: Project, worktree: Worktree, after: Setback | None, begun: bool) -> str:
    assignment = request.assignment
    relative = project.files.relative
    return project.prompts.render(
        assignment.role,
        assignment=assignment,
        file=relative(assignment.ticket.path) if assignment.ticket else "",
        tasks=[(relative(task.path), task) for task in assignment.tasks if _still_open(project, worktree, task)],
        done_word=project.feature.done_word if project.feature else "",
        documents=[(relative(path), text[: LONGEST_DOCUMENT + 1]) for path, text in project.documents.items()],
        longest_document=LONGEST_DOCUMENT,
        blockers=[(blocker.assignment, listed(sorted(blocker.files), 30)) for blocker in request.blockers],
        site=_site(request, worktree),
        convention=project.convention,
        verify=project.commands(assignment),
        setup=project.config.setup,
        copies=project.files.copies,
        after=after,
        begun=begun,
        status=request.briefing,
    )


def _still_open(project: Project, worktree: Worktree, task: Ticket) -> bool:
    """A worker marks its own copy of each task done, for its successor."""
    try:
        copy = read_ticket(worktree.path / project.files.relative(task.path), project.config.statuses)
    except (Refusal, OSError):
        return True
    return copy.state is not State.DONE

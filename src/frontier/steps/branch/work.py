"""A worker's step, for a ticket, the review's fixes or a leg of a relay: from a slot to a branch that may be merged."""

from dataclasses import replace

from frontier.errors import GitError, Halt
from frontier.model.assignments import Assignment
from frontier.model.events import CHECKPOINTS, Abort, AbortReason, Cause, Conflicted, Rejection, Worked
from frontier.model.facts import CatchingUp, Committed, QuestionAsked, SpeculativeBase
from frontier.model.instructions import Notice, PrepareWorktree
from frontier.model.project_files import is_changelog
from frontier.model.reports import CallEnding, Report, WorkerStatus
from frontier.steps.branch.amend import amend
from frontier.steps.branch.briefing import WorkRequest, question_for
from frontier.steps.branch.catch_up import CatchUpRequest, catch_up, restage_unchecked_work
from frontier.steps.branch.installer import Installer
from frontier.steps.branch.leftovers import commit_leftovers
from frontier.steps.branch.replay import make_speculative_base, refuse_if_base_is_lost, replaced_base
from frontier.steps.branch.vetting import fork_of, vet
from frontier.steps.effects import Effects, JobContext
from frontier.steps.project import Project
from frontier.text import one_line
from frontier.workspace import imported_snapshots
from frontier.workspace.worktree import Worktree, WorktreeMaker


async def work(request: WorkRequest, project: Project, maker: WorktreeMaker, effects: Effects) -> Worked | Conflicted:
    order = request.order
    request, installer, head = await _open(request, project, maker, effects)
    if not head:
        return Conflicted(order.order, order.ticket)
    worktree = installer.worktree
    if not request.reported or not worktree.setup:
        request = await _install(request, installer, head)
    if not request.speculative_base:  # the job must not see the new base, or a rebase would copy what was dropped
        request = replace(request, replaced_base=await replaced_base(project, request.lineage, order.base, head))
    head, report = await _call_worker(request, project, installer.worktree, effects, head)  # perhaps paid for already
    await refuse_if_base_is_lost(project, request.speculative_base, head)
    if not order.ahead and await replaced_base(project, request.lineage, order.base, head):
        if await catch_up(
            _merge_request(replace(request, catching_up=None), installer, effects), project, effects.record
        ):
            return Conflicted(order.order, order.ticket)
        head = await project.repo.resolve("HEAD", worktree.path)
    fork = request.speculative_base if order.ahead else await fork_of(project, order.base, head)
    head = await amend(project, request.assignment, installer.worktree, fork, head, effects.record)
    changed = await vet(
        project, request.assignment, installer.worktree, fork, head, (*request.deviations, *report.deviations)
    )
    return Worked(order.order, order.ticket, head, fork, tuple(path for path in changed if not is_changelog(path)))


async def prepare(
    order: PrepareWorktree, assignment: Assignment, slot: int, project: Project, maker: WorktreeMaker, effects: Effects
) -> None:
    """A `setup` that fails here is simply run again when the ticket is dispatched."""
    if worktree := await maker.make_ahead(assignment, order.base, effects.record):
        tree = project.repo.objects.tree_id(order.base)
        site = JobContext(worktree.path, slot, assignment.ticket, worktree.branch, order.base, tree=tree)
        await Installer(project, effects, site, worktree, project.feature_files(assignment)).install()


async def _open(
    request: WorkRequest, project: Project, maker: WorktreeMaker, effects: Effects
) -> tuple[WorkRequest, Installer, str]:
    """Its worktree, new or brought up to date, and its head; or no head, if a merge needs the resolver."""
    order = request.order
    start = request.assignment.start or order.base
    if order.ahead:
        start = make_speculative_base(project, order.base, request.ahead)
    worktree = request.worktree
    is_new = worktree is None or worktree.planned.ahead
    if worktree and worktree.planned.ahead and not await worktree.is_untouched(project.files):
        worktree = worktree.assign_to_ticket(effects.record)
        is_new = False
    elif worktree and worktree.planned.ahead:
        changed = project.repo.objects.changed_paths(worktree.planned.start, start)
        is_outdated = project.changes_dependencies(start, changed)
        request = replace(request, set_up_at="" if is_outdated or not changed else worktree.planned.start)
        worktree = await maker.adopt_made_ahead(worktree, start, is_outdated, effects.record)
    elif worktree is None or not worktree.setup or not worktree.exists_in(project.repo):
        try:
            worktree = await maker.make(request.assignment, worktree, start, effects.record)
        except GitError as error:  # no ticket's fault
            raise Halt(f"A worktree cannot be made. Mend that, then run the same command.\n{error}") from None
        request = replace(request, catching_up=None)
    is_fresh = is_new and worktree.planned.start == start and not request.assignment.start
    if order.ahead and not is_fresh:
        raise Abort(AbortReason.NEEDS_ACCEPTED_BASE, "Its branch does not have its blockers' work.")
    if order.ahead:
        effects.record(SpeculativeBase(order.ticket, start))
        request = replace(request, speculative_base=start)
    elif worktree.planned.start not in ("", request.speculative_base):  # the branch has been made afresh
        request = replace(request, speculative_base="")
    site = replace(request.site_in(worktree), tree=project.repo.objects.tree_id(start) if is_fresh else "")
    feature_files = project.feature_files(request.assignment, *(blocker.assignment for blocker in request.blockers))
    installer = Installer(project, effects, site, worktree, feature_files)
    if is_fresh:
        return request, installer, start
    if await imported_snapshots.has_pending_snapshot(project.repo, worktree):
        await installer.install()
        await imported_snapshots.apply_snapshot(project.repo, worktree)
    try:
        await refuse_if_base_is_lost(project, request.speculative_base, await project.repo.branch_tip(worktree.branch))
        if await _catch_up(request, project, installer, effects):
            return request, installer, ""
        request = replace(request, speculative_base="")
    except Rejection as rejection:
        request = _left_to_worker(request, rejection)
    return replace(request, visited=True), installer, await project.repo.resolve("HEAD", worktree.path)


async def _install(request: WorkRequest, installer: Installer, head: str) -> WorkRequest:
    """A failure is the worker's to mend, unless the worktree holds nothing but accepted work."""
    await installer.install()
    failure = installer.failure
    if failure is None:
        return request
    if head == request.order.base and request.cause in (None, Cause.FATAL) and not request.order.may_be_red:
        reason = f"`setup` fails on the accepted commit, {head[:7]}: {failure.reason}"
        raise Rejection(Cause.OUTAGE, reason, failure.detail, job=failure.job)
    return replace(request, troubles=(*request.troubles, failure))


async def _catch_up(
    request: WorkRequest, project: Project, installer: Installer, effects: Effects
) -> CatchingUp | None:
    """Returns a merge that needs the resolver."""
    if not installer.worktree.setup:  # it has been made again, and hooks may need what `setup` installs
        await installer.install()
    is_mid_work = request.reported or request.interrupted or request.cause in CHECKPOINTS
    if is_mid_work and request.cause is not Cause.CONFLICT and not request.catching_up:
        head = await project.repo.branch_tip(installer.worktree.branch)
        if not head or not await replaced_base(project, request.lineage, request.order.base, head):
            await restage_unchecked_work(project.repo, installer.worktree, request.order.base)
            return None
    return await catch_up(_merge_request(request, installer, effects), project, effects.record)


def _left_to_worker(request: WorkRequest, rejection: Rejection) -> WorkRequest:
    """What has stopped a catch-up is no setback if the worker is about to be called, and can put it right."""
    if request.cause is Cause.CONFLICT or rejection.cause not in (Cause.REFUSED, Cause.RACED):
        raise rejection
    if rejection.cause is Cause.RACED and request.reported:
        raise rejection
    return replace(request, troubles=(rejection,))


def _merge_request(request: WorkRequest, installer: Installer, effects: Effects) -> CatchUpRequest:
    return CatchUpRequest(
        assignment=request.assignment,
        installer=installer,
        base=request.order.base,
        accepted=request.accepted,
        set_aside_folder=effects.set_aside_folder,
        unfinished=request.catching_up,
        lineage=request.lineage,
        as_is=request.order.as_is and not request.assignment.undoes,
    )


async def _call_worker(
    request: WorkRequest, project: Project, worktree: Worktree, effects: Effects, head: str
) -> tuple[str, Report]:
    """Returns the branch's head, and a report that says "done"."""
    assignment = request.assignment
    if request.order.as_is:
        head = await commit_leftovers(project, assignment, worktree, effects.record, everything=True)
        effects.record(Committed(assignment.id, head))
        return head, Report(WorkerStatus.DONE)
    try:
        answer = await effects.ask(request.site_in(worktree), question_for(request, project, worktree, head))
    except Halt:
        await _commit_unfinished(project, assignment, worktree, effects)
        raise
    replied = answer.replied
    report = replied.report
    try:
        head = await commit_leftovers(project, assignment, worktree, effects.record, report)
    except Rejection:
        if report and report.status is WorkerStatus.DONE:
            raise
        head = await project.repo.resolve("HEAD", worktree.path)  # the rest stays in the worktree for the next agent
    effects.record(Committed(assignment.id, head))
    if replied.ending is CallEnding.OVERFLOW or (report and report.status is WorkerStatus.CHECKPOINT):
        cause = Cause.CHECKPOINT if project.repo.objects.changes(answer.head, head) else Cause.STALLED
        note = report.summary if report else "The last agent ran out of context and left no note."
        raise Rejection(cause, "Its agent stopped at a checkpoint.", note)
    if not report:
        raise Rejection(Cause.VOID, f"The {assignment.role} gave no usable report. {replied.why}", replied.said)
    if report.status is WorkerStatus.QUESTION:
        effects.record(QuestionAsked(assignment.id, project.secrets.hide(assignment.text)))
        raise Rejection(Cause.QUESTION, f"It asks: {one_line(report.summary, 300)}", report.summary)
    if report.status is WorkerStatus.TRIAGE:
        reason = f"It needs triage: {one_line(report.summary, 300) or 'the worker did not say why.'}"
        raise Rejection(Cause.TRIAGE, reason, "\n".join([report.summary, *report.uncertain]))
    return head, report


async def _commit_unfinished(project: Project, assignment: Assignment, worktree: Worktree, effects: Effects) -> None:
    """The run may carry on in another clone, which gets only commits."""
    try:
        effects.record(Committed(assignment.id, await commit_leftovers(project, assignment, worktree, effects.record)))
    except (Rejection, GitError) as error:
        why = one_line(project.secrets.hide(str(error)), 300)
        effects.record(
            Notice(
                f"Unfinished work on {assignment.id} is only in {worktree.path}. {why}",
                code="unfinished-work-uncommitted",
            )
        )

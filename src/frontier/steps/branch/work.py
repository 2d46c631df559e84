"""A worker's step, for a ticket or any other assignment: from a slot to a branch that may be merged."""

from dataclasses import replace

from frontier.errors import GitError, Halt
from frontier.model.assignments import Assignment
from frontier.model.events import CHECKPOINTS, Abort, AbortReason, Cause, Conflicted, Rejection, Worked
from frontier.model.facts import CatchingUp, Committed, QuestionAsked, SpeculativeBase
from frontier.model.instructions import Notice, PrepareWorktree
from frontier.model.project_files import is_changelog
from frontier.model.reports import CallEnding, Report, WorkerStatus
from frontier.steps.branch.catch_up import CatchUpRequest, catch_up, restage_unchecked_work
from frontier.steps.branch.incoming import vet_merge
from frontier.steps.branch.installer import Installer
from frontier.steps.branch.leftovers import commit_leftovers
from frontier.steps.branch.new_tickets import commit_ticket_corrections
from frontier.steps.branch.replay import find_replaced_base, make_speculative_base, refuse_if_base_is_lost
from frontier.steps.branch.vetting import find_fork, vet
from frontier.steps.branch.work_request import WorkRequest
from frontier.steps.branch.worker_prompt import build_worker_query
from frontier.steps.effects import Effects, JobContext
from frontier.steps.project import Project
from frontier.text import one_line
from frontier.workspace import imported_snapshots
from frontier.workspace.settings_files import learn_secrets
from frontier.workspace.worktree import Worktree, WorktreeMaker


async def work(request: WorkRequest, project: Project, maker: WorktreeMaker, effects: Effects) -> Worked | Conflicted:
    """Take an assignment from a free slot to a vetted branch, or to a merge that needs the resolver.

    A stage that learns something which later stages or the worker's prompt need returns an updated request.
    """
    order = request.order

    # 1. Get a worktree. A fresh one stands on `start`, with no work on its branch yet.
    start = _choose_start(request, project)
    request, worktree, is_fresh = await _get_worktree(request, project, maker, effects, start)
    request = _update_speculative_base(request, effects, worktree, start, is_fresh)
    installer = _make_installer(request, project, effects, worktree, start, is_fresh)

    # 2. Bring an older branch up to date.
    head = start
    if not is_fresh:
        await _apply_imported_snapshot(project, installer)
        try:
            if await _catch_up_before_worker(request, project, installer, effects):
                return Conflicted(order.order, order.ticket)
            request = replace(request, speculative_base="")
        except Rejection as rejection:
            if not _can_worker_mend(request, rejection):
                raise
            request = replace(request, failures=(rejection,))
        request = replace(request, is_revisit=True)
        head = await _read_head(project, worktree)

    # 2a. An assignment that takes in other people's commits merges them now, and needs no worker unless that fails.
    if request.assignment.incoming:
        if not request.failures and await _merge_incoming(request, project, installer, effects):
            return Conflicted(order.order, order.ticket)
        head = await _read_head(project, worktree)
        if not request.failures and not order.notes and request.cause in (None, Cause.CONFLICT, Cause.FATAL):
            return await _vet_branch(request, project, installer.worktree, effects, head, Report(WorkerStatus.DONE))

    # 3. Run `setup`, unless it has been run and no worker is to be called.
    if not request.reported or not installer.worktree.setup:
        request = await _run_setup(request, installer, head)

    # 4. Call the worker. Its job must not see a new base, or a rebase would copy what was dropped from the old one.
    if not request.speculative_base:
        request = replace(request, replaced_base=await find_replaced_base(project, request.lineage, order.base, head))
    head, report = await _call_worker(request, project, installer.worktree, effects, head)
    await refuse_if_base_is_lost(project, request.speculative_base, head)

    # 5. If the branch still stands on a base that has been replaced, move its commits to the new one.
    if not order.ahead and await find_replaced_base(project, request.lineage, order.base, head):
        if await _run_catch_up(replace(request, catching_up=None), project, installer, effects):
            return Conflicted(order.order, order.ticket)
        head = await _read_head(project, worktree)

    # 6. Vet the branch.
    return await _vet_branch(request, project, installer.worktree, effects, head, report)


async def prepare_worktree(
    order: PrepareWorktree, assignment: Assignment, slot: int, project: Project, maker: WorktreeMaker, effects: Effects
) -> None:
    """Make a ticket's worktree ahead of time, and run `setup`. A failure is retried when the ticket starts."""
    if worktree := await maker.make_ahead(assignment, order.base, effects.record):
        tree = project.repo.objects.tree_id(order.base)
        context = JobContext(worktree.path, slot, assignment.ticket, worktree.branch, order.base, tree=tree)
        await Installer(project, effects, context, worktree, project.feature_files(assignment)).install()


def _choose_start(request: WorkRequest, project: Project) -> str:
    """Return the commit on which a new branch would start. For an eager ticket, make that commit."""
    if request.order.ahead:
        return make_speculative_base(project, request.order.base, request.ahead)
    return request.assignment.start or request.order.base


async def _get_worktree(
    request: WorkRequest, project: Project, maker: WorktreeMaker, effects: Effects, start: str
) -> tuple[WorkRequest, Worktree, bool]:
    """Make, adopt or reuse the assignment's worktree. Return the request, the worktree, and whether that is fresh."""
    worktree = request.worktree
    is_new = worktree is None
    if worktree and worktree.planned.ahead:  # it was prepared before the ticket could start
        is_new = await worktree.is_untouched(project.files)
        if is_new:
            changed = project.repo.objects.changed_paths(worktree.planned.start, start)
            is_outdated = project.changes_dependencies(start, changed)
            request = replace(request, set_up_at="" if is_outdated or not changed else worktree.planned.start)
            worktree = await maker.adopt_made_ahead(worktree, start, is_outdated, effects.record)
        else:
            worktree = worktree.assign_to_ticket(effects.record)
    elif worktree is None or not worktree.setup or not worktree.exists_in(project.repo):
        try:
            worktree = await maker.make(request.assignment, worktree, start, effects.record)
        except GitError as error:  # no ticket's fault
            raise Halt(f"A worktree cannot be made. Mend that, then run the same command.\n{error}") from None
        request = replace(request, catching_up=None)
    is_fresh = is_new and worktree.planned.start == start and not request.assignment.start
    return request, worktree, is_fresh


def _update_speculative_base(
    request: WorkRequest, effects: Effects, worktree: Worktree, start: str, is_fresh: bool
) -> WorkRequest:
    """Record an eager ticket's speculative base, or forget an old one if the branch has been made afresh."""
    if request.order.ahead:
        if not is_fresh:
            raise Abort(AbortReason.NEEDS_ACCEPTED_BASE, "Its branch does not have its blockers' work.")
        effects.record(SpeculativeBase(request.order.ticket, start))
        return replace(request, speculative_base=start)
    if worktree.planned.start not in ("", request.speculative_base):
        return replace(request, speculative_base="")
    return request


def _make_installer(
    request: WorkRequest, project: Project, effects: Effects, worktree: Worktree, start: str, is_fresh: bool
) -> Installer:
    tree = project.repo.objects.tree_id(start) if is_fresh else ""
    context = replace(request.job_context(worktree), tree=tree)
    feature_files = project.feature_files(request.assignment, *(blocker.assignment for blocker in request.blockers))
    return Installer(project, effects, context, worktree, feature_files)


async def _apply_imported_snapshot(project: Project, installer: Installer) -> None:
    """Restore any uncommitted work that has been brought from another clone, after running `setup`."""
    worktree = installer.worktree
    if await imported_snapshots.has_pending_snapshot(project.repo, worktree):
        await installer.install()
        await imported_snapshots.apply_snapshot(project.repo, worktree)


async def _catch_up_before_worker(
    request: WorkRequest, project: Project, installer: Installer, effects: Effects
) -> CatchingUp | None:
    """Merge accepted work into the branch, unless that can wait. Return the merge if it needs the resolver."""
    branch = installer.worktree.branch
    await refuse_if_base_is_lost(project, request.speculative_base, await project.repo.branch_tip(branch))
    if not installer.worktree.setup:  # the worktree has been made again, and hooks may need what `setup` installs
        await installer.install()
    if await _can_catch_up_wait(request, project, branch):
        await restage_unchecked_work(project.repo, installer.worktree, request.order.base)
        return None
    return await _run_catch_up(request, project, installer, effects)


async def _can_catch_up_wait(request: WorkRequest, project: Project, branch: str) -> bool:
    """Return whether the worker is in the middle of its work, with no conflict, open merge or replaced base."""
    is_mid_work = request.reported or request.interrupted or request.cause in CHECKPOINTS
    if not is_mid_work or request.cause is Cause.CONFLICT or request.catching_up:
        return False
    head = await project.repo.branch_tip(branch)
    return not head or not await find_replaced_base(project, request.lineage, request.order.base, head)


async def _run_catch_up(
    request: WorkRequest, project: Project, installer: Installer, effects: Effects
) -> CatchingUp | None:
    """Merge accepted work into the branch, and return the merge if it needs the resolver."""
    catch_up_request = CatchUpRequest(
        assignment=request.assignment,
        installer=installer,
        base=request.order.base,
        accepted=request.accepted,
        set_aside_folder=effects.set_aside_folder,
        unfinished=request.catching_up,
        lineage=request.lineage,
        as_is=request.order.as_is and not request.assignment.undoes,
    )
    return await catch_up(catch_up_request, project, effects.record)


async def _merge_incoming(
    request: WorkRequest, project: Project, installer: Installer, effects: Effects
) -> CatchingUp | None:
    """Merge the incoming commit into the branch, unless it is there. Return the merge if it needs the resolver."""
    if not installer.worktree.setup:
        await installer.install()
    assignment = request.assignment
    merging = CatchUpRequest(assignment, installer, assignment.incoming, request.accepted, effects.set_aside_folder)
    return await catch_up(merging, project, effects.record)


def _can_worker_mend(request: WorkRequest, rejection: Rejection) -> bool:
    """Return whether what has stopped a catch-up can be left to the worker, and so is no setback."""
    if request.cause is Cause.CONFLICT:
        return False
    if rejection.cause is Cause.RACED:
        return not request.reported
    return rejection.cause is Cause.REFUSED


async def _run_setup(request: WorkRequest, installer: Installer, head: str) -> WorkRequest:
    """Run `setup`, and add a failure to the request for the worker to mend. On accepted work alone it is an outage."""
    await installer.install()
    failure = installer.failure
    if failure is None:
        return request
    if head == request.order.base and request.cause in (None, Cause.FATAL) and not request.order.may_be_red:
        reason = f"`setup` fails on the accepted commit, {head[:7]}: {failure.reason}"
        raise Rejection(Cause.OUTAGE, reason, failure.detail, job=failure.job)
    return replace(request, failures=(*request.failures, failure))


async def _call_worker(
    request: WorkRequest, project: Project, worktree: Worktree, effects: Effects, head: str
) -> tuple[str, Report]:
    """Get the worker's answer and commit what it left. Return the branch's head, and a report that says "done".

    An answer that has been paid for is used again. Raises a Rejection for any other report.
    """
    assignment = request.assignment
    if request.order.as_is:
        head = await commit_leftovers(project, assignment, worktree, effects.record, everything=True)
        effects.record(Committed(assignment.id, head))
        return head, Report(WorkerStatus.DONE)
    try:
        answer = await effects.ask(request.job_context(worktree), build_worker_query(request, project, worktree, head))
    except Halt:
        await _commit_unfinished(project, assignment, worktree, effects)
        raise
    reply = answer.replied
    report = reply.report
    try:
        head = await commit_leftovers(project, assignment, worktree, effects.record, report, status=answer.status)
    except Rejection:
        if report and report.status is WorkerStatus.DONE:
            raise
        head = await _read_head(project, worktree)  # the rest stays in the worktree for the next agent
    effects.record(Committed(assignment.id, head))
    if reply.ending is CallEnding.OVERFLOW or (report and report.status is WorkerStatus.CHECKPOINT):
        cause = Cause.CHECKPOINT if project.repo.objects.changes(answer.head, head) else Cause.STALLED
        note = report.summary if report else "The last agent ran out of context and left no note."
        raise Rejection(cause, "Its agent stopped at a checkpoint.", note)
    if not report:
        raise Rejection(Cause.VOID, f"The {assignment.role} gave no usable report. {reply.why}", reply.said)
    if report.status is WorkerStatus.QUESTION:
        effects.record(QuestionAsked(assignment.id, project.secrets.hide(assignment.text)))
        raise Rejection(Cause.QUESTION, f"It asks: {one_line(report.summary, 300)}", report.summary)
    if report.status is WorkerStatus.TRIAGE:
        reason = f"It needs triage: {one_line(report.summary, 300) or 'the worker did not say why.'}"
        raise Rejection(Cause.TRIAGE, reason, "\n".join([report.summary, *report.uncertain]))
    return head, report


async def _read_head(project: Project, worktree: Worktree) -> str:
    """Return the worktree's HEAD, or its branch's tip if an agent has left it on an orphan branch."""
    head = await project.repo.resolve("HEAD", worktree.path) or await project.repo.branch_tip(worktree.branch)
    if not head:
        raise Rejection(Cause.FATAL, f"Its branch {worktree.branch} has been deleted.")
    return head


async def _commit_unfinished(project: Project, assignment: Assignment, worktree: Worktree, effects: Effects) -> None:
    """Commit a halted worker's files, since the run may carry on in another clone, which gets only commits."""
    try:
        effects.record(Committed(assignment.id, await commit_leftovers(project, assignment, worktree, effects.record)))
    except (Rejection, GitError) as error:
        why = one_line(project.secrets.hide(str(error)), 300)
        text = f"Unfinished work on {assignment.id} is only in {worktree.path}. {why}"
        effects.record(Notice(text, code="unfinished-work-uncommitted"))


async def _vet_branch(
    request: WorkRequest, project: Project, worktree: Worktree, effects: Effects, head: str, report: Report
) -> Worked:
    """Hold any tickets that the worker has written, check the branch, and return the step's event."""
    order, assignment = request.order, request.assignment
    fork = request.speculative_base if order.ahead else await find_fork(project, order.base, head)
    deviations = (*request.deviations, *report.deviations)
    if request.is_revisit:  # it may have run no job here, as in a resumed run or with a branch that is taken as it is
        await learn_secrets(project.secrets, project.files, worktree.path, worktree.generated_files)
    if assignment.incoming:
        await vet_merge(project, assignment, worktree, fork, head, deviations)
        return Worked(order.order, order.ticket, head, fork, ())
    head = await commit_ticket_corrections(project, assignment, worktree, fork, head, effects.record)
    changed = await vet(project, assignment, worktree, fork, head, deviations)
    return Worked(order.order, order.ticket, head, fork, tuple(path for path in changed if not is_changelog(path)))

"""Landing a candidate. Its commits are made again on the branch's tip, with exactly the tree that was tested."""

from msgspec import structs

from frontier.errors import GitError
from frontier.git import merge, signing
from frontier.model.events import Passed
from frontier.model.facts import DisposableFiles, Landing, TicketEdit
from frontier.model.instructions import Notice
from frontier.model.reports import CriterionResult
from frontier.steps.branch import replay
from frontier.steps.effects import Effects
from frontier.steps.lane import commit_messages, integration, tracker
from frontier.steps.lane.commit_messages import LandRequest
from frontier.steps.lane.common import reset_for_commit
from frontier.steps.project import Project
from frontier.text import one_line
from frontier.workspace import set_aside
from frontier.workspace.lanes import Lane


async def land(request: LandRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    order = request.order
    old = await _tip_as_tested(request, project)
    head = await _head_to_merge(request, project, old)
    await _note_disposable(request, project, lane, effects)
    merged = await _merge_on(request, project, lane, effects, old, head)
    merge_commit = merged if merged != old else ""
    body = commit_messages.closing_body(request, project)
    new = await _tracker_commit(
        request, project, lane, effects, merged, tracker.subject(project, request.assignment), body
    )
    edits = _close_ignored(request, project, merge_commit)
    landing = Landing(order.ticket, old, new, "", edits, request.candidate.id, merge_commit, order.dissent)
    await integration.move(project, landing, effects)
    if setup := project.changed_setup(old, new):
        script = one_line(project.secrets.hide(setup.script), 500)
        inputs = one_line(project.secrets.hide(", ".join(setup.inputs)), 500)
        now = f"`{script}`, with the inputs {inputs}" if inputs else f"`{script}`"
        effects.record(
            Notice(f"{order.ticket} changed how the project is installed. `setup` is now {now}.", code="setup-changed")
        )
    return Passed(order.order, order.ticket, order.step, new)


async def hold(request: LandRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """Land only the status that says that a ticket needs triage."""
    order = request.order
    old = await _tip_as_tested(request, project)
    body = commit_messages.holding_body(request)
    new = await _tracker_commit(request, project, lane, effects, old, project.config.subjects.hold, body)
    comment = f"Held by frontier. {commit_messages.triage(request)}"
    edits = [
        structs.replace(edit, comment=comment, quoted=order.triage)
        for edit in tracker.holding(project, request.assignment)
        if project.files.is_ignored(edit.file)
    ]
    await integration.move(project, Landing(order.ticket, old, new, "", tuple(edits)), effects)
    return Passed(order.order, order.ticket, order.step, new)


async def _tip_as_tested(request: LandRequest, project: Project) -> str:
    """The branch's tip, if that is what the candidate was made from."""
    objects = project.repo.objects
    tip = await integration.tip_since(project, request.order.base)
    # Commits that leave the tree as it was count too: one may revert another that the branch has taken in.
    if tip != request.order.base or objects.tree_id(tip) != objects.tree_id(request.candidate.parent):
        raise integration.moved(project, tip)
    return tip


async def _head_to_merge(request: LandRequest, project: Project, tip: str) -> str:
    """Return the last of the ticket's own commits. An eager ticket's are replayed on its blockers as they landed."""
    candidate = request.candidate
    if await project.repo.contains(tip, candidate.fork):
        return candidate.head
    fork = await replay.find_same_tree(project, candidate.fork, tip) if request.order.speculative else ""
    if not fork:  # the branch took in a commit that the user has dropped since
        raise integration.rewritten(project)
    return await replay.replay(project, request.assignment, candidate.head, candidate.fork, fork)


async def _note_disposable(request: LandRequest, project: Project, lane: Lane, effects: Effects) -> None:
    """Record which of the worktree's ignored files the lane has made too, so that they need not be set aside."""
    worktree = request.worktree
    if not worktree or not worktree.exists_in(project.repo):
        return
    try:
        paths = await set_aside.find_disposable(project.repo, worktree, lane.path, project.config.caches)
    except (GitError, OSError):  # a damaged worktree is kept whole, and its commits can land all the same
        return
    own = (project.files.relative(part.path) for part in request.assignment.parts)  # whose notes are passed on
    if paths := (*paths, *filter(project.files.is_ignored, own)):
        effects.record(DisposableFiles(request.order.ticket, paths))


async def _merge_on(request: LandRequest, project: Project, lane: Lane, effects: Effects, tip: str, head: str) -> str:
    """The merge, less the ticket's edit. Hooks have seen its code and its message."""
    objects = project.repo.objects
    candidate = request.candidate
    if candidate.commit == candidate.start:  # there was nothing to merge
        return tip
    message = objects.commit(candidate.commit).message
    if request.assignment.decisions:
        longer = commit_messages.with_decisions(message, request.assignment)
        try:
            if project.repo.has_hooks:
                await merge.run_message_hooks(project.repo, lane.path, longer, merging=candidate.head)
            message = longer
        except GitError as error:
            effects.record(_left_out(project, f"your decisions from the merge of {request.assignment.id}", error))
    elif candidate.start == tip and head == candidate.head:
        return candidate.commit
    tree = objects.write_amended_tree(candidate.commit, objects.changes(candidate.start, candidate.parent))
    return await signing.commit_tree(project.repo, tree, (tip, head), message)


async def _tracker_commit(
    request: LandRequest, project: Project, lane: Lane, effects: Effects, parent: str, subject: str, body: str
) -> str:
    """Returns `parent` if the candidate edits no tracked ticket."""
    repo = project.repo
    assignment = request.assignment
    candidate = request.candidate
    if candidate.start == candidate.parent:
        return parent
    message = f"{assignment.subject_from(subject)}\n\n{body}"
    if repo.has_hooks:
        await reset_for_commit(project, lane, effects, assignment, candidate.commit)
        try:
            message = await _as_hooks_take_it(project, lane, message)
        except GitError as error:  # they have taken the subject alone
            message = repo.objects.commit(candidate.start).message
            effects.record(_left_out(project, f"the evidence from the commit that updates {assignment.id}", error))
    return await signing.commit_tree(repo, candidate.tree, [parent], message)


async def _as_hooks_take_it(project: Project, lane: Lane, message: str) -> str:
    try:
        return await merge.run_message_hooks(project.repo, lane.path, message, merging="")
    except GitError:
        narrow = commit_messages.with_long_words_broken(message)
        if narrow == message:
            raise
    return await merge.run_message_hooks(project.repo, lane.path, narrow, merging="")


def _left_out(project: Project, what: str, error: GitError) -> Notice:
    said = one_line(project.secrets.hide(error.output)[-300:], 300)
    return Notice(
        f"A hook made frontier leave out {what}. The run's report still has that. The hook said: {said}",
        code="hook-shortened-message",
    )


def _close_ignored(request: LandRequest, project: Project, merge_commit: str) -> tuple[TicketEdit, ...]:
    if request.assignment.undoes:
        comment = f"Undone by frontier, in {(merge_commit or request.order.base)[:12]}."
        ignored = (
            edit for edit in tracker.closing(project, request.assignment, ()) if project.files.is_ignored(edit.file)
        )
        return tuple(structs.replace(edit, comment=comment, stamp=comment) for edit in ignored)
    parts = request.assignment.parts
    unticked = [ruling.n for ruling in request.rulings if ruling.verdict is not CriterionResult.MET]
    stamp = (merge_commit or request.order.base)[:12]
    how = f"merged as {stamp}" if merge_commit else f"it needed no change at {stamp}"
    found = []
    for part, edit in zip(parts, tracker.closing(project, request.assignment, unticked), strict=False):
        if not project.files.is_ignored(edit.file):
            continue
        notes = [commit_messages.added_by_worker(request, project, part)]
        comment = f"{tracker.ACCEPTED} at {stamp}." if notes[0] else ""
        if part is parts[0]:
            comment = f"{tracker.ACCEPTED}: {how}. {commit_messages.verdict(request)}"
            notes = [
                commit_messages.decided(request.assignment),
                one_line(request.summary, 500),
                *notes,
                commit_messages.dissent(request),
            ]
        quoted = "\n\n".join(filter(None, notes))
        found.append(structs.replace(edit, comment=comment, quoted=quoted, stamp=stamp))
    return tuple(found)

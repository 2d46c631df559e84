"""Landing a candidate. Its commits are made again on the branch's tip, with exactly the tree that was tested."""

from dataclasses import dataclass

from msgspec import structs

from frontier.errors import GitError
from frontier.git import merge, signing
from frontier.model.assignments import Assignment
from frontier.model.events import Abort, AbortReason, Candidate, Passed
from frontier.model.facts import DisposableFiles, Landing, StatusEdit
from frontier.model.instructions import Advance, Notice
from frontier.model.reports import CriterionResult, Ruling
from frontier.model.tickets import Ticket
from frontier.steps.branch import replay
from frontier.steps.effects import Effects
from frontier.steps.lane import commit_messages, integration_branch, ticket_edits
from frontier.steps.lane_jobs import reset_for_commit
from frontier.steps.project import Project
from frontier.text import one_line
from frontier.tickets.edit import find_added_prose
from frontier.workspace import set_aside
from frontier.workspace.lanes import Lane
from frontier.workspace.worktree import Worktree


@dataclass(frozen=True)
class LandRequest:
    """A candidate that has passed, and the evidence that goes in its closing commit."""

    order: Advance
    assignment: Assignment
    candidate: Candidate
    rulings: tuple[Ruling, ...] = ()  # the rulings on this candidate; empty if no judge ran
    summary: str = ""  # the last worker's summary
    worktree: Worktree | None = None
    branch: str = ""
    flaky: tuple[str, ...] = ()  # the commands that were red on this tree before they were green


async def land(request: LandRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """Make the final merge and closing commits, and move the integration branch to them."""
    order = request.order
    old = await _require_tested_tip(request, project)
    head = await _find_head_to_merge(request, project, old)
    await _record_disposable_files(request, project, lane, effects)
    merged = await _commit_merge(request, project, lane, effects, old, head)
    merge_commit = "" if merged == old or request.assignment.incoming else merged
    body = _build_closing_body(request, project)
    subject = ticket_edits.closing_subject(project, request.assignment)
    new = await _commit_ticket_edit(request, project, lane, effects, merged, subject, body)
    edits = _build_ignored_edits(request, project, merge_commit)
    landing = Landing(order.ticket, old, new, "", edits, request.candidate.id, merge_commit, order.dissent)
    await integration_branch.advance(project, landing, effects)
    project.test_results.accept(request.candidate.tree, request.assignment.incoming)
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
    old = await _require_tested_tip(request, project)
    triage = commit_messages.describe_triage(request.branch)
    body = commit_messages.format_body(triage, [("It said:", order.triage)])
    new = await _commit_ticket_edit(request, project, lane, effects, old, project.config.subjects.hold, body)
    comment = f"Held by frontier. {triage}"
    edits = [
        structs.replace(edit, comment=comment, quoted=order.triage)
        for edit in ticket_edits.holding_edits(project, request.assignment)
        if project.files.is_ignored(edit.file)
    ]
    await integration_branch.advance(project, Landing(order.ticket, old, new, "", tuple(edits)), effects)
    return Passed(order.order, order.ticket, order.step, new)


async def _require_tested_tip(request: LandRequest, project: Project) -> str:
    """Return the branch's tip. Raises Abort unless the candidate was made from that tip."""
    objects = project.repo.objects
    tip = await integration_branch.read_tip(project, request.order.base)
    # Commits that leave the tree as it was count too: one may revert another that the branch has taken in.
    if tip != request.order.base or objects.tree_id(tip) != objects.tree_id(request.candidate.parent):
        raise integration_branch.moved_error(project, tip)
    return tip


async def _find_head_to_merge(request: LandRequest, project: Project, tip: str) -> str:
    """Return the last of the ticket's own commits. An eager ticket's are replayed on its blockers as they landed."""
    candidate = request.candidate
    if await project.repo.contains(tip, candidate.fork):
        return candidate.head
    if not request.order.speculative:  # the branch took in a commit that the user has dropped since
        raise integration_branch.rewritten_error(project)
    fork = await replay.find_same_tree(project, candidate.fork, tip)
    if not fork:
        raise Abort(AbortReason.NEEDS_ACCEPTED_BASE, "The candidate that it was built on has been replaced.")
    return await replay.replay(project, request.assignment, candidate.head, candidate.fork, fork)


async def _record_disposable_files(request: LandRequest, project: Project, lane: Lane, effects: Effects) -> None:
    """Record which of the worktree's ignored files the lane has made too, so that they need not be set aside."""
    worktree = request.worktree
    if not worktree or not worktree.exists_in(project.repo):
        return
    try:
        paths = await set_aside.find_disposable(project.repo, worktree, lane.path, project.config.caches)
    except (GitError, OSError):  # a damaged worktree is kept whole, and its commits can land all the same
        return
    own = (project.files.relative(part.path) for part in request.assignment.parts)  # their notes are passed on
    if paths := (*paths, *filter(project.files.is_ignored, own)):
        effects.record(DisposableFiles(request.order.ticket, paths))


async def _commit_merge(
    request: LandRequest, project: Project, lane: Lane, effects: Effects, tip: str, head: str
) -> str:
    """Return the merge of `head` into `tip`, without the ticket's edit. Hooks have seen its code and message."""
    objects = project.repo.objects
    candidate = request.candidate
    if candidate.commit == candidate.start:  # there was nothing to merge
        return tip
    if request.assignment.incoming and objects.tree_id(head) == candidate.tree and await _continues(project, tip, head):
        return await _without_needless_merge(project, request.assignment.incoming, tip, head)
    message = objects.commit(candidate.commit).message
    if request.assignment.decisions:
        longer = commit_messages.with_decisions(message, request.assignment)
        try:
            if project.repo.has_hooks:
                await merge.run_message_hooks(project.repo, lane.path, longer, merging=candidate.head)
            message = longer
        except GitError as error:
            effects.record(
                _shortened_notice(project, f"your decisions from the merge of {request.assignment.id}", error)
            )
    elif candidate.start == tip and head == candidate.head:
        return candidate.commit
    tree = objects.write_amended_tree(candidate.commit, objects.changes(candidate.start, candidate.parent))
    return await signing.commit_tree(project.repo, tree, (tip, head), message)


async def _continues(project: Project, tip: str, head: str) -> bool:
    """Return whether `tip` is among the first parents of `head`, so that moving to `head` keeps the branch's line."""
    line = (await project.repo.run_text("rev-list", "--first-parent", head, f"^{tip}", "--")).split()
    return bool(line) and project.repo.objects.commit(line[-1]).parents[:1] == (tip,)


async def _without_needless_merge(project: Project, incoming: str, tip: str, head: str) -> str:
    """Return the incoming commit itself if the branch can simply move up to it, or else the branch's own merge."""
    objects = project.repo.objects
    is_plain = objects.commit(head).parents == (tip, incoming) and objects.tree_id(head) == objects.tree_id(incoming)
    return incoming if is_plain and await project.repo.contains(incoming, tip) else head


async def _commit_ticket_edit(
    request: LandRequest, project: Project, lane: Lane, effects: Effects, parent: str, subject: str, body: str
) -> str:
    """Return a commit on `parent` with the candidate's tree, or `parent` if no tracked ticket is edited."""
    repo = project.repo
    assignment = request.assignment
    candidate = request.candidate
    if candidate.start == candidate.parent:
        return parent
    message = f"{assignment.subject_from(subject)}\n\n{body}"
    if repo.has_hooks:
        await reset_for_commit(project, lane, effects, assignment, candidate.commit)
        try:
            message = await _fit_message_to_hooks(project, lane, message)
        except GitError as error:  # the hooks have already accepted the subject alone
            message = repo.objects.commit(candidate.start).message
            effects.record(
                _shortened_notice(project, f"the evidence from the commit that updates {assignment.id}", error)
            )
    return await signing.commit_tree(repo, candidate.tree, [parent], message)


async def _fit_message_to_hooks(project: Project, lane: Lane, message: str) -> str:
    """Return a message as the hooks accept it, with long words broken if need be. Raises GitError."""
    try:
        return await merge.run_message_hooks(project.repo, lane.path, message, merging="")
    except GitError:
        narrow = commit_messages.with_long_words_broken(message)
        if narrow == message:
            raise
    return await merge.run_message_hooks(project.repo, lane.path, narrow, merging="")


def _shortened_notice(project: Project, what: str, error: GitError) -> Notice:
    """Return the notice that a hook has made frontier leave something out of a commit message."""
    output = one_line(project.secrets.hide(error.output)[-300:], 300)
    return Notice(
        f"A hook made frontier leave out {what}. The run's report still has that. The hook said: {output}",
        code="hook-shortened-message",
    )


def _build_closing_body(request: LandRequest, project: Project) -> str:
    """Return the body of the closing commit's message, which holds the evidence."""
    if request.assignment.undoes:
        return commit_messages.format_body("The user has had its work reverted. The checks passed without it.", [])
    sections = commit_messages.decision_sections(request.assignment)
    sections.append(("The worker's summary:", one_line(request.summary, 2000)))
    for part in request.assignment.parts:
        sections.append(("The worker's notes:", _read_worker_notes(request, project, part)))
    for ruling in request.rulings:
        evidence = f"{one_line(ruling.text, 500)}\n{one_line(ruling.evidence, 1000)}"
        sections.append((f"Criterion {ruling.n}, {ruling.verdict}:", evidence))
    sections.append((commit_messages.DISSENT_HEADING, request.order.dissent))
    sections = [(heading, project.repo.strip_worktree_paths(text)) for heading, text in sections]
    return commit_messages.format_body(commit_messages.describe_evidence(request.rulings, request.flaky), sections)


def _build_ignored_edits(request: LandRequest, project: Project, merge_commit: str) -> tuple[StatusEdit, ...]:
    """Return the edits that close an assignment's git-ignored files, with the evidence as a comment."""
    if request.assignment.undoes:
        comment = f"Undone by frontier, in {(merge_commit or request.order.base)[:12]}."
        ignored = (
            edit
            for edit in ticket_edits.closing_edits(project, request.assignment, ())
            if project.files.is_ignored(edit.file)
        )
        return tuple(structs.replace(edit, comment=comment, stamp=comment) for edit in ignored)
    parts = request.assignment.parts
    unticked = [ruling.n for ruling in request.rulings if ruling.verdict is not CriterionResult.MET]
    stamp = (merge_commit or request.order.base)[:12]
    how = f"merged as {stamp}" if merge_commit else f"it needed no change at {stamp}"
    edits = []
    for part, edit in zip(parts, ticket_edits.closing_edits(project, request.assignment, unticked), strict=False):
        if not project.files.is_ignored(edit.file):
            continue
        notes = [_read_worker_notes(request, project, part)]
        comment = f"{ticket_edits.ACCEPTED} at {stamp}." if notes[0] else ""
        if part is parts[0]:
            comment = (
                f"{ticket_edits.ACCEPTED}: {how}. {commit_messages.describe_evidence(request.rulings, request.flaky)}"
            )
            notes = [
                commit_messages.describe_decisions(request.assignment),
                one_line(request.summary, 500),
                *notes,
                commit_messages.describe_dissent(request.order.dissent),
            ]
        quoted = "\n\n".join(filter(None, notes))
        edits.append(structs.replace(edit, comment=comment, quoted=quoted, stamp=stamp))
    return tuple(edits)


def _read_worker_notes(request: LandRequest, project: Project, part: Ticket) -> str:
    """Return the notes that the worker has added to its own copy of a ticket or a task."""
    objects = project.repo.objects
    order = request.order
    file = project.files.relative(part.path)
    if project.files.is_ignored(file):
        copy = request.worktree.path / file if request.worktree else part.path
        before = part.text.encode()
        after = copy.read_bytes() if copy.is_file() else None
    elif objects.entry(order.head, file) == objects.entry(order.base, file):
        return ""
    else:
        before = objects.read_file(order.fork, file) or b""
        after = objects.read_file(order.head, file)
    if not after or after == before:
        return ""
    notes = find_added_prose(before.decode(errors="replace"), after.decode(errors="replace"))
    return project.secrets.hide(notes)[: commit_messages.MAX_NOTE_LENGTH].strip()

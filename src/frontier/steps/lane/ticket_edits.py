"""What frontier writes in ticket files.

A file that git tracks gets only its status and its ticks, and gets them before the candidate is tested: whatever else
there is to say goes in the commit's message. A git-ignored file has no commit, so it gets that as a comment.
"""

import itertools
from collections.abc import Collection
from functools import cache, partial
from pathlib import Path

from frontier.disk import write_atomically
from frontier.errors import GitError, Halt
from frontier.git import merge, with_hooks, worktrees
from frontier.git.objects import entry_id
from frontier.git.repo import literal_pathspec
from frontier.model.assignments import Assignment, digest
from frontier.model.events import Cause, Rejection
from frontier.model.facts import StatusEdit
from frontier.model.tickets import TicketStatus
from frontier.steps.effects import Effects
from frontier.steps.lane_jobs import context_on_commit, reset_for_commit, set_up_lane
from frontier.steps.project import Project
from frontier.tickets.edit import add_comment, set_status, tick_criteria, untick_all
from frontier.workspace.lanes import Lane

ACCEPTED = "Accepted by frontier"


def closing_edits(project: Project, assignment: Assignment, unticked: Collection[int]) -> list[StatusEdit]:
    """Return an edit for the ticket and each task, which sets it to done and ticks all boxes but the `unticked`."""
    if not assignment.ticket or not project.feature:
        return []
    if assignment.undoes:
        ticket = assignment.ticket
        file = project.files.relative(ticket.path)
        return [StatusEdit(file, project.feature.triage_word, wording=digest(ticket.text), unticks=True)]
    numbers = itertools.count(1)
    edits = []
    for part in assignment.parts:
        ticks = tuple((criterion.text, next(numbers) not in unticked) for criterion in part.criteria)
        status = "" if part.state is TicketStatus.DONE else project.feature.done_word
        file = project.files.relative(part.path)
        edits.append(StatusEdit(file, status, ticks if project.config.judge else (), wording=digest(part.text)))
    return edits


def closing_subject(project: Project, assignment: Assignment) -> str:
    """Return the subject template for the commit that makes the `closing_edits`."""
    return project.config.subjects.hold if assignment.undoes else project.config.subjects.close


def holding_edits(project: Project, assignment: Assignment) -> list[StatusEdit]:
    """Return the edit that sets a ticket to need triage."""
    if not assignment.parts or not project.feature:
        return []
    part = assignment.parts[0]
    return [StatusEdit(project.files.relative(part.path), project.feature.triage_word, wording=digest(part.text))]


def _only_tracked(project: Project, edits: list[StatusEdit]) -> list[StatusEdit]:
    return [edit for edit in edits if not project.files.is_ignored(edit.file)]


@cache  # the baseline and each of a ticket's candidates make the same edit
def _edit_text(text: str, edit: StatusEdit) -> str:
    """Return a ticket's text with an edit made. A comment that the text has already is not added again."""
    is_made = bool(edit.comment) and edit.stamp in text
    if edit.status:
        text = set_status(text, edit.status)
    if not is_made:
        text = untick_all(text) if edit.unticks else tick_criteria(text, edit.ticks)
        if edit.comment:
            text = add_comment(text, edit.comment, edit.quoted)
    return text


def apply_edit(root: Path, edit: StatusEdit) -> bool:
    """Edit a ticket's file, and return whether it changed. A file that the user has changed since is left alone."""
    path = root / edit.file
    if not path.exists():
        return False
    before = path.read_bytes().decode(errors="surrogateescape")
    if edit.wording and edit.wording != digest(before):
        return False
    after = _edit_text(before, edit)
    if after != before:
        write_atomically(path, after)
    return after != before


def preview_edits(project: Project, assignment: Assignment, edits: list[StatusEdit]) -> dict[str, tuple[bytes, bytes]]:
    """Return the contents before and after, for each tracked file that these edits change."""
    texts = {project.files.relative(part.path): part.text for part in (*assignment.files, *assignment.parts)}
    changed = {}
    for edit in _only_tracked(project, edits):
        after = _edit_text(texts[edit.file], edit)
        if after != texts[edit.file]:
            changed[edit.file] = (texts[edit.file].encode(), after.encode())
    return changed


def _write_scratch_commit(project: Project, parent: str, files: dict[str, tuple[bytes, bytes]]) -> str:
    """Return a commit with these edited files. It is only ever tested, so no hook need see it."""
    objects = project.repo.objects
    changes = [objects.rewrite_file(parent, file, after) for file, (_, after) in files.items()]
    return objects.write_scratch_commit(objects.write_amended_tree(parent, changes), parent)


async def check_out_edited(
    project: Project,
    lane: Lane,
    effects: Effects,
    assignment: Assignment,
    parent: str,
    edits: list[StatusEdit],
    message: str,
) -> str:
    """Reset the lane to a commit that makes these edits to `parent`, and return it, or `parent` if none is tracked."""
    files = preview_edits(project, assignment, edits)
    is_filtered = any([await _is_filtered(project, parent, file, before) for file, (before, _) in files.items()])
    if files and (project.repo.has_hooks or is_filtered):
        await reset_for_commit(project, lane, effects, assignment, parent)
        try:
            return await _commit_in_lane(project, lane.path, parent, files, message)
        except Rejection:
            if not project.setup_in(lane.path).script:
                raise
        await lane.reset(parent)  # what is installed may be for another commit
        await set_up_lane(project, lane, effects, context_on_commit(project, lane, parent, assignment), [])
        return await _commit_in_lane(project, lane.path, parent, files, message)
    commit = _write_scratch_commit(project, parent, files) if files else parent
    await reset_for_commit(project, lane, effects, assignment, commit)
    return commit


async def _is_filtered(project: Project, commit: str, file: str, read: bytes) -> bool:
    """Return whether git stores other bytes than were read. Raises a Rejection if the user has edited the file."""
    repo = project.repo
    if repo.objects.read_file(commit, file) == read:
        return False
    if await repo.run_text("hash-object", "--stdin", f"--path={file}", stdin=read) != entry_id(
        repo.objects.entry(commit, file)
    ):
        raise Rejection(Cause.WAIT, f"{file} was edited meanwhile. The same command carries on with it as it is now.")
    return True


async def _commit_in_lane(
    project: Project, cwd: Path, parent: str, files: dict[str, tuple[bytes, bytes]], message: str
) -> str:
    """Commit the edited files in the lane, so that what a hook or a filter makes of them is what gets tested."""
    repo = project.repo
    for file, (_, after) in files.items():
        (cwd / file).write_bytes(after)
    try:
        await merge.commit_with_retry(
            partial(with_hooks.commit, repo, cwd, message, "--only", "--", *map(literal_pathspec, files))
        )
    except GitError as error:
        # The commit holds none of the ticket's work, so the ticket is not at fault.
        raise Rejection(Cause.OUTAGE, "The commit that updates the ticket was rejected.", error.output) from None
    commit = await worktrees.read_head(repo, cwd)
    if extra := [file for file in repo.objects.changed_paths(parent, commit) if file not in files]:
        await merge.restore_paths(repo, cwd, parent, extra)  # a hook changed these, and they are no part of the ticket
        await with_hooks.commit(
            repo, cwd, repo.objects.commit(commit).message, "--amend", "--no-verify", "--allow-empty"
        )
        commit = await worktrees.read_head(repo, cwd)
    if repo.objects.commit(commit).parents != (parent,) or not project.files.has_same_code(parent, commit):
        raise Halt("A hook keeps adding other changes to frontier's commits. Mend it, then run the same command.")
    await worktrees.switch(repo, cwd, commit)  # a hook may have left changes that it did not commit
    return commit


def commit_all_closed(project: Project, assignments: Collection[Assignment], parent: str) -> str:
    """Return a commit with the edits that landing all these assignments would make, for the baseline to try."""
    files = {}
    for assignment in assignments:
        for file, (before, after) in preview_edits(project, assignment, closing_edits(project, assignment, ())).items():
            if project.repo.objects.read_file(parent, file) == before:  # otherwise a git filter changes the file
                files[file] = (before, after)
    return _write_scratch_commit(project, parent, files) if files else parent

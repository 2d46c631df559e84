"""What frontier writes in ticket files.

A file that git tracks gets only its status and its ticks, and gets them before the candidate is tested: whatever else
there is to say goes in the commit's message. A git-ignored file has no commit, so it gets that as a comment.
"""

import itertools
from collections.abc import Collection
from functools import partial
from pathlib import Path

from frontier.disk import write_atomically
from frontier.errors import GitError, Halt
from frontier.git import merge, with_hooks, worktrees
from frontier.git.objects import entry_id
from frontier.git.repo import literal_pathspec
from frontier.model.assignments import Assignment, digest
from frontier.model.events import Cause, Rejection
from frontier.model.facts import TicketEdit
from frontier.model.tickets import TicketStatus
from frontier.steps import commands
from frontier.steps.effects import Effects
from frontier.steps.lane.common import reset_for_commit
from frontier.steps.project import Project
from frontier.tickets import edit as edits
from frontier.workspace.lanes import Lane

ACCEPTED = "Accepted by frontier"


def closing(project: Project, assignment: Assignment, unticked: Collection[int]) -> list[TicketEdit]:
    """Set the ticket and its tasks to done, and tick each box but those with these numbers. One edit a part."""
    if not assignment.ticket or not project.feature:
        return []
    if assignment.undoes:
        ticket = assignment.ticket
        file = project.files.relative(ticket.path)
        return [TicketEdit(file, project.feature.triage_word, wording=digest(ticket.text), unticks=True)]
    numbers = itertools.count(1)
    found = []
    for part in assignment.parts:
        ticks = tuple((criterion.text, next(numbers) not in unticked) for criterion in part.criteria)
        status = "" if part.state is TicketStatus.DONE else project.feature.done_word
        file = project.files.relative(part.path)
        found.append(TicketEdit(file, status, ticks if project.config.judge else (), wording=digest(part.text)))
    return found


def subject(project: Project, assignment: Assignment) -> str:
    """Of the commit that makes its `closing` edits."""
    return project.config.subjects.hold if assignment.undoes else project.config.subjects.close


def holding(project: Project, assignment: Assignment) -> list[TicketEdit]:
    if not assignment.parts or not project.feature:
        return []
    part = assignment.parts[0]
    return [TicketEdit(project.files.relative(part.path), project.feature.triage_word, wording=digest(part.text))]


def tracked(project: Project, all_edits: list[TicketEdit]) -> list[TicketEdit]:
    return [edit for edit in all_edits if not project.files.is_ignored(edit.file)]


def edited(text: str, edit: TicketEdit) -> str:
    is_made = bool(edit.comment) and edit.stamp in text
    if edit.status:
        text = edits.set_status(text, edit.status)
    if not is_made:
        text = edits.untick_all(text) if edit.unticks else edits.tick_criteria(text, edit.ticks)
        if edit.comment:
            text = edits.add_comment(text, edit.comment, edit.quoted)
    return text


def apply(root: Path, edit: TicketEdit) -> bool:
    """Returns whether the file changed. One that the user has edited, moved or deleted since is left to them."""
    path = root / edit.file
    if not path.exists():
        return False
    before = path.read_bytes().decode(errors="surrogateescape")
    if edit.wording and edit.wording != digest(before):
        return False
    after = edited(before, edit)
    if after != before:
        write_atomically(path, after)
    return after != before


def results(project: Project, assignment: Assignment, all_edits: list[TicketEdit]) -> dict[str, tuple[bytes, bytes]]:
    """Each tracked file that these edits change: as it was read, and as it is to be."""
    texts = {project.files.relative(part.path): part.text for part in (*assignment.files, *assignment.parts)}
    found = {}
    for edit in tracked(project, all_edits):
        after = edited(texts[edit.file], edit)
        if after != texts[edit.file]:
            found[edit.file] = (texts[edit.file].encode(), after.encode())
    return found


def draft_commit(project: Project, parent: str, files: dict[str, tuple[bytes, bytes]]) -> str:
    """A commit of these `results` that is only ever tested, so no hook need see it."""
    objects = project.repo.objects
    changes = [objects.rewrite_file(parent, file, after) for file, (_, after) in files.items()]
    return objects.write_scratch_commit(objects.write_amended_tree(parent, changes), parent)


async def check_out_edited(
    project: Project,
    lane: Lane,
    effects: Effects,
    assignment: Assignment,
    parent: str,
    all_edits: list[TicketEdit],
    message: str,
) -> str:
    """Reset the lane to a commit that makes these edits to `parent`, and return it; `parent` if none is tracked."""
    files = results(project, assignment, all_edits)
    is_filtered = any([await _is_filtered(project, parent, file, before) for file, (before, _) in files.items()])
    if files and (project.repo.has_hooks or is_filtered):
        await reset_for_commit(project, lane, effects, assignment, parent)
        try:
            return await _commit_in_lane(project, lane.path, parent, files, message)
        except Rejection:
            if not project.setup_in(lane.path).script:
                raise
        await lane.reset(parent)  # what is installed may be for another commit
        await commands.set_up(project, lane, effects, commands.site_on(project, lane, parent, assignment), [])
        return await _commit_in_lane(project, lane.path, parent, files, message)
    commit = draft_commit(project, parent, files) if files else parent
    await reset_for_commit(project, lane, effects, assignment, commit)
    return commit


async def _is_filtered(project: Project, commit: str, file: str, read: bytes) -> bool:
    """Whether git stores other bytes than were read. Raises a Rejection if that is because the user has edited it."""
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
    """So that what a hook or a filter makes of the edit is what gets tested."""
    repo = project.repo
    for file, (_, after) in files.items():
        (cwd / file).write_bytes(after)
    try:
        await merge.commit_with_retry(
            partial(with_hooks.commit, repo, cwd, message, "--only", "--", *map(literal_pathspec, files))
        )
    except GitError as error:
        # It holds none of the ticket's work.
        raise Rejection(Cause.OUTAGE, "The commit that updates the ticket was rejected.", error.output) from None
    commit = await worktrees.read_head(repo, cwd)
    if extra := [file for file in repo.objects.changed_paths(parent, commit) if file not in files]:
        await merge.restore_paths(repo, cwd, parent, extra)  # a hook's, and no part of the ticket
        await with_hooks.commit(
            repo, cwd, repo.objects.commit(commit).message, "--amend", "--no-verify", "--allow-empty"
        )
        commit = await worktrees.read_head(repo, cwd)
    if repo.objects.commit(commit).parents != (parent,) or not project.files.has_same_code(parent, commit):
        raise Halt("A hook keeps adding other changes to frontier's commits. Mend it, then run the same command.")
    await worktrees.switch(repo, cwd, commit)  # a hook may have left changes that it did not commit
    return commit


def all_closed(project: Project, assignments: Collection[Assignment], parent: str) -> str:
    """A commit with the edits that landing all of these would make, for the baseline to try."""
    files = {}
    for assignment in assignments:
        for file, (before, after) in results(project, assignment, closing(project, assignment, ())).items():
            if project.repo.objects.read_file(parent, file) == before:  # else a filter has a say
                files[file] = (before, after)
    return draft_commit(project, parent, files) if files else parent

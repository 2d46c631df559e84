"""What frontier writes into ticket files."""

from dataclasses import dataclass
from pathlib import Path

from frontier.model.assignments import Assignment
from frontier.model.events import Candidate
from frontier.model.facts import Edit
from frontier.model.instructions import Advance
from frontier.model.reports import Mark, Ruling
from frontier.model.tickets import State, Ticket
from frontier.steps.project import Project
from frontier.text import one_line
from frontier.tickets import edit as edits

ACCEPTED = "Accepted by frontier"


@dataclass(frozen=True)
class LandRequest:
    order: Advance
    assignment: Assignment
    candidate: Candidate
    rulings: tuple[Ruling, ...] = ()  # on this candidate; none if no judge ran
    summary: str = ""  # its last worker's
    worktree: Path | None = None


@dataclass(frozen=True)
class HoldRequest:
    order: Advance
    assignment: Assignment
    branch: str  # that has its work
    call: str  # names the worker's call, in the run and among runs


def closing(request: LandRequest, project: Project, merge: str) -> list[Edit]:
    """Tick the evidenced boxes, set the ticket and its tasks to done, and say how it landed."""
    assignment = request.assignment
    if not assignment.ticket or not project.feature:
        return []
    rulings = iter(request.rulings)
    stamp = (merge or request.order.base)[:12]
    found = []
    for part in assignment.parts:
        judged = zip(part.criteria, rulings, strict=False)
        ticks = tuple((criterion.text, ruling.verdict is Mark.MET) for criterion, ruling in judged)
        notes = [_added_by_worker(request, project, part)]
        comment = f"{ACCEPTED} at {stamp}." if notes[0] else ""
        if part is assignment.parts[0]:
            comment = _comment(request, merge, stamp)
            notes.insert(0, one_line(request.summary, 500))
            if request.order.dissent:
                notes.append(f"The reviewer's objection, which the worker did not accept:\n{request.order.dissent}")
        status = "" if part.state is State.DONE else project.feature.done_word
        quoted = project.secrets.hide("\n\n".join(filter(None, notes)))
        found.append(Edit(project.files.relative(part.path), status, ticks, comment, quoted, stamp))
    return found


def holding(request: HoldRequest, project: Project) -> list[Edit]:
    if not request.assignment.parts or not project.feature:
        return []
    stamp = f"(call {request.call})"
    comment = f"Held by frontier {stamp}: the worker asked for triage. Its work is on {request.branch}."
    file = project.files.relative(request.assignment.parts[0].path)
    return [Edit(file, project.feature.triage_word, (), comment, request.order.triage, stamp)]


def edited(content: bytes, edit: Edit) -> bytes:
    """The edit is made to the file as it is now, which may not be as the run first read it."""
    text = content.decode(errors="surrogateescape")
    is_made = bool(edit.comment) and edit.stamp in text
    if edit.status:
        text = edits.set_status(text, edit.status)
    if not is_made:
        text = edits.tick(text, edit.ticks)
        if edit.comment:
            text = edits.add_comment(text, edit.comment, edit.quoted)
    return text.encode(errors="surrogateescape")


def apply(root: Path, edit: Edit) -> bool:
    """Returns whether the file changed."""
    path = root / edit.file
    if not path.exists():  # the user has moved or deleted it
        return False
    before = path.read_bytes()
    after = edited(before, edit)
    if after != before:
        edits.write_atomically(path, after.decode(errors="surrogateescape"))
    return after != before


def _comment(request: LandRequest, merge: str, stamp: str) -> str:
    how = f"merged as {stamp}" if merge else f"it needed no change at {stamp}"
    if not request.rulings:
        return f"{ACCEPTED}: {how}. The checks passed. No judge ran, so no box was ticked."
    total = len(request.rulings)
    human = len([ruling for ruling in request.rulings if ruling.verdict is Mark.HUMAN])
    left = f", and left {human} for a person to check" if human else ""
    return f"{ACCEPTED}: {how}. The checks passed. The judge found {total - human} of {total} criteria met{left}."


def _added_by_worker(request: LandRequest, project: Project, part: Ticket) -> str:
    objects = project.repo.objects
    order = request.order
    file = project.files.relative(part.path)
    if file in project.files.ignored:
        copy = request.worktree / file if request.worktree else part.path
        before = part.text.encode()
        after = copy.read_bytes() if copy.is_file() else None
    elif objects.entry(order.head, file) == objects.entry(order.base, file):
        return ""
    else:
        before = objects.read(order.fork, file) or b""
        after = objects.read(order.head, file)
    if not after or after == before:
        return ""
    return edits.added_prose(before.decode(errors="replace"), after.decode(errors="replace"))[:20_000].strip()

"""What frontier writes into ticket files."""

from pathlib import Path

from frontier.ledger.records import Edit
from frontier.model.reports import Mark, Role
from frontier.model.tickets import State, Ticket
from frontier.run.context import Run
from frontier.schedule.messages import Advance
from frontier.text import one_line
from frontier.tickets import edit as edits

ACCEPTED = "Accepted by frontier"


async def closing(run: Run, step: Advance, merge: str) -> list[Edit]:
    """Tick the evidenced boxes, set the ticket and its tasks to done, and say how it landed."""
    assignment, history = run.assignments[step.ticket], run.history.tickets[step.ticket]
    if not assignment.ticket or not run.feature:
        return []
    rulings = iter(history.criteria if run.config.judge else ())
    stamp = (merge or step.base)[:12]
    found = []
    for part in assignment.parts:
        ticks = tuple((c.text, ruling.verdict is Mark.MET) for c, ruling in zip(part.criteria, rulings, strict=False))
        notes = [await _added_by_worker(run, step, part)]
        comment = f"{ACCEPTED} at {stamp}." if notes[0] else ""
        if part is assignment.parts[0]:
            comment = _comment(run, step, merge, stamp)
            summaries = [report.summary for report in history.reports(Role.WORKER)]
            dissent = (
                f"The reviewer's objection, which the worker did not accept:\n{step.after.detail}" if step.after else ""
            )
            notes = [one_line(summaries[-1], 500) if summaries else "", *notes, dissent]
        status = "" if part.state is State.DONE else run.feature.done_word
        quoted = run.secrets.hide("\n\n".join(filter(None, notes)))
        found.append(Edit(run.files.relative(part.path), status, ticks, comment, quoted, stamp))
    return found


def holding(run: Run, step: Advance) -> list[Edit]:
    assignment = run.assignments[step.ticket]
    if not assignment.parts or not run.feature or not step.after:
        return []
    history = run.history.tickets[step.ticket]
    stamp = f"{run.history.directory.name}.{history.jobs[-1].start.n}"
    comment = f"Held by frontier (call {stamp}): the worker asked for triage. Its work is on {history.branch}."
    file = run.files.relative(assignment.parts[0].path)
    return [Edit(file, run.feature.triage_word, (), comment, step.after.detail, f"(call {stamp})")]


def edited(content: bytes, edit: Edit) -> bytes:
    """The edit is made to the file as it is now, which may not be as the run first read it."""
    before = text = content.decode(errors="surrogateescape")
    if edit.status:
        text = edits.set_status(text, edit.status)
    if not edit.comment or edit.stamp not in before:
        text = edits.tick(text, edit.ticks)
        text = edits.add_comment(text, edit.comment, edit.quoted) if edit.comment else text
    return text.encode(errors="surrogateescape")


def apply(root: Path, edit: Edit) -> bool:
    """Returns whether the file changed."""
    path = root / edit.file
    if not path.exists():  # the user has moved or deleted it
        return False
    if changed := (after := edited(before := path.read_bytes(), edit)) != before:
        edits.write_atomically(path, after.decode(errors="surrogateescape"))
    return changed


def _comment(run: Run, step: Advance, merge: str, stamp: str) -> str:
    history = run.history.tickets[step.ticket]
    how = f"merged as {stamp}" if merge else f"it needed no change at {stamp}"
    if not run.config.judge:
        return f"{ACCEPTED}: {how}. The checks passed. No judge ran, so no box was ticked."
    met, human = len(history.criteria) - len(history.for_a_person), len(history.for_a_person)
    left = f", and left {human} for a person to check" if human else ""
    return f"{ACCEPTED}: {how}. The checks passed. The judge found {met} of {met + human} criteria met{left}."


async def _added_by_worker(run: Run, step: Advance, part: Ticket) -> str:
    file, place = run.files.relative(part.path), run.history.tickets[step.ticket].place
    if file in run.files.ignored:
        copy = Path(place.worktree, file) if place else part.path
        before, after = part.text.encode(), copy.read_bytes() if copy.is_file() else None
    elif run.repo.objects.entry(step.head, file) == run.repo.objects.entry(step.base, file):
        return ""
    else:
        fork = await run.fork(step.base, step.head)
        before, after = run.repo.objects.read(fork, file) or b"", run.repo.objects.read(step.head, file)
    if not after or after == before:
        return ""
    return edits.added_prose(before.decode(errors="replace"), after.decode(errors="replace"))[:20_000].strip()

"""What is said of a landing: in the tracker commit's message or, for a git-ignored ticket, in a comment."""

import re
import textwrap
from dataclasses import dataclass

from frontier.model.assignments import Assignment, Decision
from frontier.model.events import Candidate
from frontier.model.ids import TicketId
from frontier.model.instructions import Advance
from frontier.model.reports import CriterionResult, Ruling
from frontier.model.tickets import Ticket
from frontier.steps.project import Project
from frontier.text import escape_for_forge, join_items, one_line, unescape_from_forge
from frontier.tickets.edit import find_added_prose
from frontier.workspace.worktree import Worktree

WIDTH = 72  # of a commit message
LONGEST_NOTE = 20_000
_QUOTING = textwrap.TextWrapper(WIDTH, "> ", "> ", break_long_words=False, break_on_hyphens=False)
_ASKED = "The worker asked:"
_DECIDED = "The user decided:"
_DECISION = re.compile(rf"^(?:{_ASKED}\n(?P<question>(?:>.*\n)+)\n)?{_DECIDED}\n(?P<text>(?:>.*\n)+)", re.MULTILINE)


@dataclass(frozen=True)
class LandRequest:
    order: Advance
    assignment: Assignment
    candidate: Candidate
    rulings: tuple[Ruling, ...] = ()  # on this candidate; none if no judge ran
    summary: str = ""  # its last worker's
    worktree: Worktree | None = None
    branch: str = ""
    flaky: tuple[str, ...] = ()  # the commands that were red on its tree before they were green


def verdict(request: LandRequest) -> str:
    passed = "The checks passed."
    if request.flaky:
        failed = join_items([f"`{one_line(command, 80)}`" for command in request.flaky])
        passed = f"The checks passed, but {failed} had failed on this same tree before."
    if not request.rulings:
        return f"{passed} No judge ran, so no box was ticked."
    total = len(request.rulings)
    human = len([ruling for ruling in request.rulings if ruling.verdict is CriterionResult.HUMAN])
    left = f", and left {human} for a person to check" if human else ""
    return f"{passed} The judge found {total - human} of {total} criteria met{left}."


def triage(request: LandRequest) -> str:
    return f"The worker asked for triage. Its work is on {request.branch}."


def dissent(request: LandRequest) -> str:
    if not request.order.dissent:
        return ""
    return f"The reviewer's objection, which the worker did not accept:\n{request.order.dissent}"


def closing_body(request: LandRequest, project: Project) -> str:
    if request.assignment.undoes:
        return _body("The user has had its work reverted. The checks passed without it.", [])
    sections = [*_decided(request.assignment), ("The worker's summary:", one_line(request.summary, 2000))]
    for part in request.assignment.parts:
        sections.append(("The worker's notes:", added_by_worker(request, project, part)))
    for ruling in request.rulings:
        evidence = f"{one_line(ruling.text, 500)}\n{one_line(ruling.evidence, 1000)}"
        sections.append((f"Criterion {ruling.n}, {ruling.verdict}:", evidence))
    sections.append(("The reviewer's objection, which the worker did not accept:", request.order.dissent))
    in_a_worktree = re.compile(rf"{re.escape(str(project.repo.worktrees_dir))}/[\w-]+/")  # which will be gone
    return _body(verdict(request), [(heading, in_a_worktree.sub("", text)) for heading, text in sections])


def with_decisions(merge_message: str, assignment: Assignment) -> str:
    """So that git keeps them for any later run, also where it does not track the ticket."""
    subject, _, rest = merge_message.partition("\n\n")
    return "\n\n".join([subject, *_paragraphs(_decided(assignment)), rest])


def decisions_in(merge_message: str, ticket: TicketId) -> tuple[Decision, ...]:
    def unquoted(block: str | None) -> str:
        return unescape_from_forge("\n".join(line[2:] for line in (block or "").splitlines()))

    matches = _DECISION.finditer(merge_message)
    return tuple(Decision(ticket, unquoted(match["text"]), unquoted(match["question"])) for match in matches)


def decided(assignment: Assignment) -> str:
    return "\n".join(f"{heading} {text}" for heading, text in _decided(assignment) if text)


def _decided(assignment: Assignment) -> list[tuple[str, str]]:
    return [part for one in assignment.decisions for part in ((_ASKED, one.question), (_DECIDED, one.text))]


def holding_body(request: LandRequest) -> str:
    return _body(triage(request), [("It said:", request.order.triage)])


def _body(opening: str, sections: list[tuple[str, str]]) -> str:
    return "\n\n".join([textwrap.fill(escape_for_forge(opening), WIDTH), *_paragraphs(sections)])


def _paragraphs(sections: list[tuple[str, str]]) -> list[str]:
    return [f"{heading}\n{_quoted(text[:LONGEST_NOTE])}" for heading, text in sections if text.strip()]


def _quoted(text: str) -> str:
    """No line of it can be a trailer, close an issue or turn CI off."""
    lines = []
    for line in escape_for_forge(text).strip().split("\n"):
        lines += _QUOTING.wrap(line) or [">"]
    return "\n".join(lines)


def with_long_words_broken(message: str) -> str:
    """Return the message with no quoted line over the width, for a hook that will not have even a long URL."""
    lines = []
    for line in message.split("\n"):
        if line.startswith("> ") and len(line) > WIDTH:
            # Defused again, as a piece may begin with "@".
            lines += [
                f"> {escape_for_forge(piece)}" for piece in textwrap.wrap(line[2:], WIDTH - 2, break_on_hyphens=False)
            ]
        else:
            lines.append(line)
    return "\n".join(lines)


def added_by_worker(request: LandRequest, project: Project, part: Ticket) -> str:
    """The notes that it wrote in its own copy of this file."""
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
    return project.secrets.hide(notes)[:LONGEST_NOTE].strip()

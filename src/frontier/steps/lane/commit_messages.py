"""The text that describes a landing: in a commit's message or, for a git-ignored ticket, in a comment."""

import re
import textwrap
from collections.abc import Sequence

from frontier.model.assignments import Assignment, Decision
from frontier.model.ids import TicketId
from frontier.model.reports import CriterionResult, Ruling
from frontier.text import escape_for_forge, join_items, one_line, unescape_from_forge

WIDTH = 72  # of a commit message
MAX_NOTE_LENGTH = 20_000
DISSENT_HEADING = "The reviewer's objection, which the worker did not accept:"
_QUOTING = textwrap.TextWrapper(WIDTH, "> ", "> ", break_long_words=False, break_on_hyphens=False)
_ASKED = "The worker asked:"
_DECIDED = "The user decided:"
_DECISION = re.compile(rf"^(?:{_ASKED}\n(?P<question>(?:>.*\n)+)\n)?{_DECIDED}\n(?P<text>(?:>.*\n)+)", re.MULTILINE)


def describe_evidence(rulings: Sequence[Ruling], flaky: Sequence[str]) -> str:
    """Return what the checks and the judge have shown. `flaky` are the commands that were red before they passed."""
    passed = "The checks passed."
    if flaky:
        failed = join_items([f"`{one_line(command, 80)}`" for command in flaky])
        passed = f"The checks passed, but {failed} had failed on this same tree before."
    if not rulings:
        return f"{passed} No judge ran, so no box was ticked."
    total = len(rulings)
    human = len([ruling for ruling in rulings if ruling.verdict is CriterionResult.HUMAN])
    left = f", and left {human} for a person to check" if human else ""
    return f"{passed} The judge found {total - human} of {total} criteria met{left}."


def describe_triage(branch: str) -> str:
    return f"The worker asked for triage. Its work is on {branch}."


def describe_dissent(dissent: str) -> str:
    return f"{DISSENT_HEADING}\n{dissent}" if dissent else ""


def with_decisions(merge_message: str, assignment: Assignment) -> str:
    """Return a merge's message with the user's decisions, so that git keeps them even for an untracked ticket."""
    subject, _, rest = merge_message.partition("\n\n")
    return "\n\n".join([subject, *_format_sections(decision_sections(assignment)), rest])


def parse_decisions(merge_message: str, ticket: TicketId) -> tuple[Decision, ...]:
    """Return the decisions that `with_decisions` has put in a merge's message."""

    def unquoted(block: str | None) -> str:
        return unescape_from_forge("\n".join(line[2:] for line in (block or "").splitlines()))

    matches = _DECISION.finditer(merge_message)
    return tuple(Decision(ticket, unquoted(match["text"]), unquoted(match["question"])) for match in matches)


def describe_decisions(assignment: Assignment) -> str:
    """Return the user's decisions as plain lines, for a comment."""
    return "\n".join(f"{heading} {text}" for heading, text in decision_sections(assignment) if text)


def decision_sections(assignment: Assignment) -> list[tuple[str, str]]:
    """Return a heading and a text for each of the worker's questions and the user's decisions."""
    return [
        part for decision in assignment.decisions for part in ((_ASKED, decision.question), (_DECIDED, decision.text))
    ]


def format_body(opening: str, sections: list[tuple[str, str]]) -> str:
    """Return a commit message's body: an opening paragraph, then each text that is not empty, under its heading."""
    return "\n\n".join([textwrap.fill(escape_for_forge(opening), WIDTH), *_format_sections(sections)])


def _format_sections(sections: list[tuple[str, str]]) -> list[str]:
    return [f"{heading}\n{_quote(text[:MAX_NOTE_LENGTH])}" for heading, text in sections if text.strip()]


def _quote(text: str) -> str:
    """Return text as a wrapped quotation, in which no line can be a trailer, close an issue or turn CI off."""
    lines = []
    for line in escape_for_forge(text).strip().split("\n"):
        lines += _QUOTING.wrap(line) or [">"]
    return "\n".join(lines)


def with_long_words_broken(message: str) -> str:
    """Return the message with no quoted line over the width, for a hook that will not have even a long URL."""
    lines = []
    for line in message.split("\n"):
        if line.startswith("> ") and len(line) > WIDTH:
            # Escaped again, as a piece may begin with "@".
            lines += [
                f"> {escape_for_forge(piece)}" for piece in textwrap.wrap(line[2:], WIDTH - 2, break_on_hyphens=False)
            ]
        else:
            lines.append(line)
    return "\n".join(lines)

"""A drafted ticket's file. The status and the blockers are frontier's, and the planner's text stays text."""

import re
from collections.abc import Sequence
from pathlib import Path

from frontier.importers import quoting
from frontier.importers.drafts.target import DraftTarget
from frontier.importers.ticket import file_name
from frontier.model.reports import ProposedTicket
from frontier.model.tickets import TicketStatus
from frontier.text import one_line
from frontier.tickets.draft import read_draft

LONGEST_CRITERION = 2000  # characters; a worker and a judge are shown no more


def title_of(proposed: ProposedTicket) -> str:
    return quoting.title(proposed.title).replace("HITL", "hitl")


def path_of(proposed: ProposedTicket, number: str, target: DraftTarget) -> Path:
    return target.folder / file_name(number, title_of(proposed))


def text_of(proposed: ProposedTicket, number: str, blockers: Sequence[str], target: DraftTarget) -> str:
    files = "\n".join(f"- `{one_line(file, 300).replace('`', '')}`" for file in dict.fromkeys(proposed.files))
    parts = [
        f"# {number}: {title_of(proposed)}",
        f"**Status:** {target.ready_word}\n**Blocked by:** {', '.join(blockers) or 'None'}",
        _quoted(proposed.description),
        _quoted(f"## Files likely to change\n\n{files}") if files else "",
        "## Acceptance criteria",
        "\n".join(f"- [ ] {criterion}" for criterion in criteria_of(proposed)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def criteria_of(proposed: ProposedTicket) -> list[str]:
    """Each is one line, without a box of its own, and opens no comment that would hide the rest."""
    lines = (re.sub(r"^(?:[-*] )?\[[ xX]\](?: |$)", "", one_line(text, 100_000)) for text in proposed.criteria)
    return [line.replace("<!--", r"<\!--") for line in lines if line]


def reads_as_meant(proposed: ProposedTicket, path: Path, text: str, target: DraftTarget) -> bool:
    """The reader has the last word on whether something in the text has become a field."""
    draft = read_draft(text, path, path.name, "", target.vocabulary)
    ticket = draft.ticket
    granted = (ticket.validation, ticket.boundary, ticket.exclusive, ticket.sensitive, ticket.closes, draft.problems)
    return (
        ticket.state is TicketStatus.READY and len(ticket.criteria) == len(criteria_of(proposed)) and not any(granted)
    )


def _quoted(text: str) -> str:
    return quoting.body(quoting.parse(text), [])

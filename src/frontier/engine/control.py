"""What the user has said to a run: the requests in its inbox, and the edits that answer a question."""

import difflib
from collections.abc import Iterator

from msgspec import structs

from frontier.engine.board import Board
from frontier.engine.journal import Journal
from frontier.jobs.secrets import Secrets
from frontier.ledger import inbox
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.instructions import CLOSED, Notice
from frontier.model.requests import Declined, Request, Retried, Retry, Told
from frontier.tickets.edit import set_status


class Control:
    def __init__(self, journal: Journal, board: Board, secrets: Secrets) -> None:
        self._journal = journal
        self._history = journal.history
        self._board = board
        self._secrets = secrets

    def requests(self) -> Iterator[Request]:
        """Each must be recorded before the next is asked for."""
        put_off = set()
        for request in inbox.waiting(self._history.directory):
            ticket = self._history.tickets.get(request.ticket)
            if request.id in self._history.requests:
                continue
            if request.ticket in put_off or (ticket and ticket.stopped and ticket.stage):  # its agent is still ending
                put_off.add(request.ticket)
            elif why := _why_too_late(request, ticket):
                self._journal.record(Declined(request.id))
                self._journal.record(Notice(f"What you asked of {request.ticket} came too late: {why}."))
            else:
                yield self._prepared(request)
        yield from self._answers()

    async def tidy(self) -> None:
        """Remove from the inbox what the ledger has."""
        directory = self._history.directory
        taken = [request for request in inbox.waiting(directory) if request.id in self._history.requests]
        if taken:
            await self._journal.sync()
        for request in taken:
            inbox.remove(directory, request)

    def _prepared(self, request: Request) -> Request:
        if isinstance(request, Told):
            return structs.replace(request, text=self._secrets.hide(request.text))
        place = self._history.tickets[request.ticket].place
        if isinstance(request, Retried) and request.how is Retry.FRESH and place and not place.ahead:
            kept = f"Its earlier work is kept on {place.branch}, in {place.worktree}."
            self._journal.record(Notice(f"{request.ticket} starts afresh. {kept}"))
        return request

    def _answers(self) -> Iterator[Told]:
        for id, ticket in list(self._history.tickets.items()):
            if ticket.question and ticket.asked and id in self._board.assignments:
                assignment = self._board.assignments[id]
                is_readable = not assignment.ticket or not assignment.ticket.problems
                change = _change(ticket.asked.wording, self._secrets.hide(assignment.text))
                if change and is_readable and assignment.parts:
                    yield Told(inbox.new_id(), id, change)


def _why_too_late(request: Request, ticket: TicketHistory | None) -> str:
    if ticket is None:
        return "this run no longer has that ticket"
    if ticket.outcome in CLOSED:
        return f"it is {ticket.outcome} already"
    if isinstance(request, Retried) and ticket.stage:
        return "it is under way already"
    return ""


def _change(before: str, after: str) -> str:
    """What an edit has done to a ticket, its status and blank lines aside."""
    if before == after:
        return ""
    old, new = (
        [line.rstrip() for line in set_status(text, "open").splitlines() if line.strip()] for text in (before, after)
    )
    added: list[str] = []
    removed: list[str] = []
    for how, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if how != "equal":
            removed += old[old_start:old_end]
            added += new[new_start:new_end]
    sections = (("The ticket now says:", added), ("It no longer says:", removed))
    return "\n".join(line for heading, lines in sections if lines for line in (heading, *lines))

"""What the user has said to a run: the requests in its inbox, and the edits that answer a question."""

import difflib
from collections.abc import Iterator

from msgspec import structs

from frontier.engine.plan.plan import Plan
from frontier.ledger import inbox
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.instructions import CLOSED, Notice
from frontier.model.requests import Declined, Request, Retried, Retry, Told
from frontier.tickets.edit import set_status


class RequestReader:
    """Reads the requests of `tell`, `stop` and `retry`, and turns an edit to an asking ticket into an answer."""

    def __init__(self, plan: Plan) -> None:
        self._journal = plan.journal
        self._history = plan.history
        self._plan = plan
        self._secrets = plan.project.secrets

    def new_requests(self) -> Iterator[Request]:
        """Yield the requests that the ledger lacks. Each must be recorded before the next is asked for."""
        put_off = set()
        for request in inbox.read_requests(self._history.directory):
            ticket = self._history.tickets.get(request.ticket)
            if request.id in self._history.requests:
                continue
            if request.ticket in put_off or (ticket and ticket.stopped and ticket.stage):  # its agent is still ending
                put_off.add(request.ticket)
            elif why := _why_too_late(request, ticket):
                self._journal.record(Declined(request.id))
                self._journal.record(
                    Notice(f"What you asked of {request.ticket} came too late: {why}.", code="too-late")
                )
            else:
                yield self._make_recordable(request)
        yield from self._answers_in_edits()

    async def remove_recorded(self) -> None:
        """Remove from the inbox the requests that the ledger has."""
        directory = self._history.directory
        taken = [request for request in inbox.read_requests(directory) if request.id in self._history.requests]
        if taken:
            await self._journal.sync()
        for request in taken:
            inbox.remove(directory, request)

    def _make_recordable(self, request: Request) -> Request:
        """Return a request with its secrets hidden. For a fresh start, first say where the old work stays."""
        if isinstance(request, Told):
            return structs.replace(request, text=self._secrets.hide(request.text))
        planned = self._history.tickets[request.ticket].worktree
        if isinstance(request, Retried) and request.how is Retry.FRESH and planned and not planned.ahead:
            kept = f"Its earlier work is kept on {planned.branch}, in {planned.worktree}."
            self._journal.record(Notice(f"{request.ticket} starts afresh. {kept}", code="starts-afresh"))
        return request

    def _answers_in_edits(self) -> Iterator[Told]:
        """Yield an answer for each ticket whose file the user has edited since its worker asked."""
        for id, ticket in list(self._history.tickets.items()):
            if ticket.question and ticket.asked and id in self._plan.assignments:
                assignment = self._plan.assignments[id]
                is_readable = not assignment.ticket or not assignment.ticket.problems
                change = _describe_edit(ticket.asked.wording, self._secrets.hide(assignment.text))
                if change and is_readable and assignment.parts:
                    yield Told(inbox.new_id(), id, change)


def _why_too_late(request: Request, ticket: TicketHistory | None) -> str:
    """Return why a request no longer fits its ticket, or "" if it does."""
    if ticket is None:
        return "this run no longer has that ticket"
    if ticket.outcome in CLOSED:
        return f"it is {ticket.outcome} already"
    if isinstance(request, Retried) and ticket.stage:
        return "it is under way already"
    return ""


def _describe_edit(before: str, after: str) -> str:
    """Return the lines that an edit has added to a ticket and removed from it, its status and blank lines aside."""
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

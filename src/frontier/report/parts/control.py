"""What the user may say to a run, what it asks of them, and what they have said that it has yet to take."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from frontier.ledger import inbox, storage
from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.facts import RunKind
from frontier.model.instructions import FinishReason, Outcome
from frontier.model.requests import Request, Retried, Stopped, Told
from frontier.report import stored_runs
from frontier.report.view import CommandView, QuestionView
from frontier.text import one_line


class Controls:
    def __init__(self, history: History, run_flag: str) -> None:
        self._history = history
        self._run_flag = run_flag
        self._directory = way_back(history)
        waiting = (request for request in inbox.waiting(history.directory) if request.id not in history.requests)
        self._stored: Mapping[str, Request] = {request.ticket: request for request in waiting}  # each one's latest

    def questions(self) -> tuple[QuestionView, ...]:
        """Also of tickets that the latest invocation left out: the run is not complete without them."""
        if self._history.ended and self._history.ended.complete:
            return ()
        asking = (ticket for ticket in self._history.tickets.values() if ticket.question and not ticket.abandoned)
        return tuple(
            QuestionView(
                ticket=ticket.plan.ticket,
                name=one_line(f"{ticket.plan.ticket} {ticket.plan.title}", 160),
                text=ticket.question,
                answer=self.command("To answer", "tell", ticket, text="YOUR ANSWER"),
                stored=self.stored(ticket),
            )
            for ticket in asking
        )

    def stored(self, ticket: TicketHistory) -> str:
        """A sentence, or "". It never quotes a request: secrets are hidden only when the run takes one."""
        match self._stored.get(ticket.plan.ticket):
            case Told():
                what = "answer" if ticket.question else "note"
            case Retried():
                what = "request to retry it"
            case Stopped():
                what = "request to stop it"
            case None:
                return ""
        if self._history.ended:
            return f"Your {what} is stored for the next run."
        return f"Your {what} is stored, and the run is about to take it."

    def commands(self, ticket: TicketHistory) -> tuple[CommandView, ...]:
        """Those that set a failed or stopped ticket going again."""
        if not self._can_be_retried(ticket):
            return ()
        found = [self.command("Retry", "retry", ticket), self.command("Hint", "tell", ticket, text="YOUR HINT")]
        if ticket.place:
            found.append(self.command("As it is", "retry --as-is", ticket))
            found.append(self.command("Afresh", "retry --fresh", ticket))
        return tuple(found)

    def _can_be_retried(self, ticket: TicketHistory) -> bool:
        history = self._history
        if history.started.kind is RunKind.UNDO or (history.ended and history.ended.complete):
            return False
        if isinstance(self._stored.get(ticket.plan.ticket), Told | Retried) or ticket.question or not ticket.settled:
            return False
        held_for_triage = ticket.settled.why is FinishReason.HELD and ticket.triaged
        return ticket.outcome is Outcome.FAILED or ticket.settled.why is FinishReason.STOPPED or held_for_triage

    def command(self, advice: str, verb: str, ticket: TicketHistory, text: str = "") -> CommandView:
        id = ticket.plan.ticket
        arguments = ["--"] if id.startswith("-") else []
        arguments += [id, text] if text else [id]
        return CommandView(advice, f"frontier {verb}{self._run_flag} {shlex.join(arguments)}", self._directory)


def questions_beside_undo(history: History) -> tuple[QuestionView, ...]:
    """An undo becomes the last run, and must not hide what its feature's run still asks."""
    if history.started.kind is RunKind.UNDO:
        for directory, first in storage.runs(history.directory.parents[1]):
            if first.kind is RunKind.RUN and first.name == history.started.name:
                return Controls(stored_runs.load(directory), stored_runs.run_flag(directory)).questions()
    return ()


def way_back(history: History) -> str:
    """The checkout, if the user is still where they started the run, and that is outside it. Otherwise ""."""
    started = history.started
    if started.cwd and is_current_directory(started.cwd) and not Path(started.cwd).is_relative_to(started.root):
        return started.root
    return ""


def is_current_directory(path: str) -> bool:
    try:
        return path == os.getcwd()
    except OSError:  # it has been deleted, which must not cost the user every report
        return False

"""The views for steering a run: its questions, the commands that fit a ticket, and requests not yet taken."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from frontier.ledger import inbox
from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.facts import RunKind
from frontier.model.instructions import FinishReason, Outcome
from frontier.model.requests import Request, Retried, Stopped, Told
from frontier.report import stored_runs
from frontier.report.view import CommandView, QuestionView
from frontier.text import one_line


class SteeringAdvice:
    """Works out what the user can tell a run's tickets, given the requests that are already in the inbox."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._run_flag = stored_runs.run_flag(history.directory)
        self._directory = directory_for_commands(history)
        waiting = (request for request in inbox.read_requests(history.directory) if request.id not in history.requests)
        self._stored: Mapping[str, Request] = {request.ticket: request for request in waiting}  # each ticket's latest

    def open_questions(self) -> tuple[QuestionView, ...]:
        """Return the run's questions, also of tickets that the latest invocation left out: the run needs those too."""
        if self._history.ended and self._history.ended.complete:
            return ()
        asking = (ticket for ticket in self._history.tickets.values() if ticket.question and not ticket.abandoned)
        return tuple(
            QuestionView(
                ticket=ticket.planned.ticket,
                name=one_line(f"{ticket.planned.ticket} {ticket.planned.title}", 160),
                text=ticket.question,
                answer=self.build_command("To answer", "tell", ticket, text="YOUR ANSWER"),
                stored_request=self.describe_stored_request(ticket),
            )
            for ticket in asking
        )

    def describe_stored_request(self, ticket: TicketHistory) -> str:
        """Return a sentence about the ticket's request in the inbox, or "" if there is none.

        The request is never quoted: secrets are hidden only when the run takes a request.
        """
        match self._stored.get(ticket.planned.ticket):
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

    def retry_commands(self, ticket: TicketHistory) -> tuple[CommandView, ...]:
        """Return the commands that set a failed or stopped ticket going again."""
        if not self._can_be_retried(ticket):
            return ()
        commands = [
            self.build_command("Retry", "retry", ticket),
            self.build_command("Hint", "tell", ticket, text="YOUR HINT"),
        ]
        if ticket.worktree:
            commands.append(self.build_command("As it is", "retry --as-is", ticket))
            commands.append(self.build_command("Afresh", "retry --fresh", ticket))
        return tuple(commands)

    def _can_be_retried(self, ticket: TicketHistory) -> bool:
        history = self._history
        if history.started.kind is RunKind.UNDO or (history.ended and history.ended.complete):
            return False
        if (
            isinstance(self._stored.get(ticket.planned.ticket), Told | Retried)
            or ticket.question
            or not ticket.finished
        ):
            return False
        held_for_triage = ticket.finished.why is FinishReason.HELD and ticket.triaged
        return ticket.outcome is Outcome.FAILED or ticket.finished.why is FinishReason.STOPPED or held_for_triage

    def build_command(self, advice: str, verb: str, ticket: TicketHistory, text: str = "") -> CommandView:
        """Return the command `frontier VERB` for a ticket, with `advice` as its label."""
        id = ticket.planned.ticket
        arguments = ["--"] if id.startswith("-") or (text.startswith("-") and text != "-") else []
        arguments += [id, text] if text else [id]
        return CommandView(advice, f"frontier {verb}{self._run_flag} {shlex.join(arguments)}", self._directory)


def questions_behind_undo(history: History) -> tuple[QuestionView, ...]:
    """For an undo, return the open questions of its feature's run, which the undo hides by becoming the last run."""
    if history.started.kind is RunKind.UNDO:
        wanted = (RunKind.RUN, history.started.name, history.started.branch)
        for run in stored_runs.list_runs(history.directory.parents[1]):
            if (run.started.kind, run.started.name, run.started.branch) == wanted:
                return SteeringAdvice(stored_runs.load(run.directory)).open_questions()
    return ()


def directory_for_commands(history: History) -> str:
    """Return the directory to enter before typing a suggested command, or "" if the current one will do.

    That is the checkout, if the user started the run outside the checkout and is still there.
    """
    started = history.started
    if started.cwd and is_current_directory(started.cwd) and not Path(started.cwd).is_relative_to(started.root):
        return started.root
    return ""


def is_current_directory(path: str) -> bool:
    try:
        return path == os.getcwd()
    except OSError:  # the directory has been deleted, which must not cost the user every report
        return False

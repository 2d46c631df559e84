"""The moments of a run that are worth calling the user for: with the bell, and with their `notify` command."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from frontier.ledger.history import History
from frontier.ledger.records import Record
from frontier.model import facts
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishReason, FinishTicket, Outcome
from frontier.model.requests import Request
from frontier.report import activity, words
from frontier.report.parts import overview
from frontier.text import one_line, plain

LONGEST_QUESTION = 4000  # characters


class Alert(Struct, frozen=True):
    """Its fields are the keys of the JSON that `notify` gets."""

    event: Literal["question", "failed", "paused", "ended"]
    ticket: TicketId | None
    text: str


class Alerts:
    def __init__(self, history: History, send: Callable[[Alert], None]) -> None:
        self._history = history
        self._send = send
        self._asking = self._with_questions()  # an earlier invocation has sent these
        self._paused_until: dict[str, float] = {}

    def hear(self, at: float, record: Record) -> None:
        """The history has had the record applied."""
        match record:
            case FinishTicket(why=FinishReason.QUESTION) if record.ticket not in self._asking:
                self._asking.add(record.ticket)
                question = plain(record.detail).strip()[:LONGEST_QUESTION]
                command = activity.answering(self._history, record.ticket)
                self._about("question", record.ticket, f"asks: {question}\nAnswer with: {command}")
            case FinishTicket(outcome=Outcome.FAILED):
                self._about("failed", record.ticket, f"failed: {one_line(record.reason, 1000)}")
            case facts.AgentPaused():
                if at >= self._paused_until.get(record.agent, 0):  # each of its calls may meet the same limit
                    text = f"{record.agent} is paused until {words.clock(record.until)}. {record.why}"
                    self._send(Alert("paused", None, one_line(text, 1000)))
                self._paused_until[record.agent] = record.until
            case facts.Ended():
                text = f"{overview.heading(self._history)}: {record.outcome}. {record.reason}"
                self._send(Alert("ended", None, one_line(text, 1000)))
        if isinstance(record, Request | facts.TicketsRenamed):
            self._asking = self._with_questions()

    def _about(self, event: Literal["question", "failed"], id: TicketId, what: str) -> None:
        self._send(Alert(event, id, f"{id} ({one_line(self._history.tickets[id].plan.title)}) {what}"))

    def _with_questions(self) -> set[TicketId]:
        return {id for id, ticket in self._history.tickets.items() if ticket.question}

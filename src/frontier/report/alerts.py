"""The moments of a run that are worth calling the user for: with the bell, and with their `notify` command."""

from typing import Literal

from msgspec import Struct

from frontier.ledger.history import History
from frontier.ledger.records import Record
from frontier.model import facts
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishReason, FinishTicket, Outcome
from frontier.model.requests import Retried, Told
from frontier.report import display
from frontier.report.run import activity, overview
from frontier.text import one_line, printable

MAX_QUESTION_LENGTH = 4000  # characters


class Alert(Struct, frozen=True):
    """An event to call the user for. The fields are the keys of the JSON that `notify` gets."""

    event: Literal["question", "failed", "paused", "ended"]
    ticket: TicketId | None
    text: str


class AlertDetector:
    """Finds the alerts among a run's records. A question or a pause raises an alert only once."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._asking = self._tickets_with_questions()  # an earlier invocation has sent their alerts
        self._paused_until: dict[str, float] = {}

    def detect(self, at: float, record: Record) -> Alert | None:
        """Return the alert that a record raises, if any. The history must already have applied the record."""
        alert = None
        match record:
            case FinishTicket(why=FinishReason.QUESTION) if record.ticket not in self._asking:
                self._asking.add(record.ticket)
                question = printable(record.detail).strip()[:MAX_QUESTION_LENGTH]
                command = activity.answer_command(self._history, record.ticket)
                alert = self._ticket_alert("question", record.ticket, f"asks: {question}\nAnswer with: {command}")
            case FinishTicket(outcome=Outcome.FAILED):
                alert = self._ticket_alert("failed", record.ticket, f"failed: {one_line(record.reason, 1000)}")
            case facts.AgentPaused():
                if at >= self._paused_until.get(record.agent, 0):  # several calls may meet the same limit
                    text = f"{record.agent} is paused until {display.local_time(record.until)}. {record.why}"
                    alert = Alert("paused", None, one_line(text, 1000))
                self._paused_until[record.agent] = record.until
            case facts.Ended():
                text = f"{overview.run_heading(self._history)}: {record.outcome}. {record.reason}"
                alert = Alert("ended", None, one_line(text, 1000))
            case Told() | Retried():
                self._asking.discard(record.ticket)
            case facts.TicketsRenamed():
                self._asking = self._tickets_with_questions()
        return alert

    def _ticket_alert(self, event: Literal["question", "failed"], id: TicketId, what: str) -> Alert:
        return Alert(event, id, f"{id} ({one_line(self._history.tickets[id].planned.title)}) {what}")

    def _tickets_with_questions(self) -> set[TicketId]:
        return {id for id, ticket in self._history.tickets.items() if ticket.question}

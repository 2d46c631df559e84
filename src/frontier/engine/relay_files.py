"""A relay's files: the user's charter, and the status, log and decisions that are written from the ledger."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from frontier.disk import write_atomically
from frontier.engine.journal import Journal
from frontier.errors import Problem, Refusal
from frontier.ledger.history import History
from frontier.ledger.records import Record
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.events import Cause, Step
from frontier.model.facts import AgentCalled, AgentReplied, ApprovalAnswered, ApprovalChoice, Committed
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishTicket, Notice, Outcome, Work
from frontier.model.reports import Report, Role
from frontier.text import one_line, printable

RELAYS = ".frontier/relays"
_CHARTER = """\
# {title}

## Outcome

{goal}

## Finish line

- [ ] The outcome above is reached, and tests show it.

## Scope

What the outcome needs, and nothing else.
"""
_QUESTIONS = {
    Cause.STALLED: "Two legs in a row changed nothing. What should the next one do?",
    Cause.CHECKPOINT: "The legs are used up. Should it go on as it is, or with a narrower charter?",
    Cause.OBJECTION: "Three reviews have failed. Should the findings be fixed, or the charter changed?",
}


@dataclass(frozen=True)
class RelayFiles:
    """The four Markdown files of one relay, in the user's checkout."""

    root: Path  # the checkout
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w-]{0,63}", self.name):
            raise Refusal(
                Problem(
                    f"{self.name!r} cannot name a relay.",
                    "Use up to 64 letters, digits and dashes.",
                    code="bad-relay-name",
                )
            )

    def file(self, name: str) -> Path:
        return self.root / RELAYS / self.name / f"{name}.md"

    @property
    def paths(self) -> frozenset[str]:
        return frozenset(f"{RELAYS}/{self.name}/{name}.md" for name in ("charter", "status", "log", "decisions"))

    def draft(self, goal: str) -> None:
        """Write a new relay's charter, status and log."""
        charter = self.file("charter")
        if not printable(goal).strip():
            raise Refusal(
                Problem("The goal is empty.", "Say what should be true at the end.", "--goal", code="empty-goal")
            )
        if charter.exists():
            raise Refusal(
                Problem(
                    "This relay exists already.",
                    "Edit its charter, or use another name.",
                    str(charter),
                    code="relay-exists",
                )
            )
        charter.parent.mkdir(parents=True, exist_ok=True)
        (self.root / RELAYS / ".gitignore").write_text("*\n")
        self._write(
            "status", f"# Status of {self.name}\n\n- State: Draft\n- Last leg: none\n- Next leg: 1, once approved\n"
        )
        self._write("log", f"# Log of {self.name}\n")
        self._write("charter", _CHARTER.format(title=one_line(goal, 60), goal=_quote(goal)))

    def briefing(self) -> str:
        """Return what a leg is told besides the charter: the status and the decisions so far."""
        return "\n".join(self._read(name) for name in ("status", "decisions"))

    def save(self, history: History) -> None:
        """Bring the status, the log and the decisions up to date with the ledger."""
        relay = history.tickets[TicketId(self.name)]
        self._write("status", _render_status(self.name, history, relay))
        self._append_entries("log", "Log", _log_entries(history, relay))
        self._append_entries("decisions", "Decisions", _decision_entries(history, relay))

    def _append_entries(self, name: str, title: str, entries: Iterator[tuple[str, str]]) -> None:
        """Append the entries that the file lacks, so that what the user wrote there stays."""
        text = self._read(name)
        if new := [f"\n## {heading}\n\n{body}\n" for heading, body in entries if f"## {heading}" not in text]:
            self._write(name, (text or f"# {title} of {self.name}\n") + "".join(new))

    def _read(self, name: str) -> str:
        return self.file(name).read_bytes().decode(errors="surrogateescape") if self.file(name).exists() else ""

    def _write(self, name: str, text: str) -> None:
        self.file(name).touch()
        write_atomically(self.file(name), text)


def keep_up_to_date(files: RelayFiles, charter: str, journal: Journal, fenced: bool) -> None:
    """From now on, write a relay's files as its ledger grows. `charter` is the text that the user has approved."""

    def on_record(at: float, record: Record) -> None:
        if isinstance(record, AgentReplied) and not fenced:
            _restore_charter(files, charter, journal, record)
        if isinstance(record, Work | Committed | ApprovalAnswered | FinishTicket):
            files.save(journal.history)

    journal.listen(on_record)


def _restore_charter(files: RelayFiles, approved: str, journal: Journal, replied: AgentReplied) -> None:
    """Put back a charter that changed during a leg, which with no fence may be the agent's doing, and keep the edit."""
    path = files.file("charter")
    if path.exists() and path.read_bytes() == approved.encode():
        return
    aside = files.file(f"charter.changed-{replied.n}")
    kept = ""
    if path.exists():
        path.rename(aside)
        kept = f" The changed one is {aside}."
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    write_atomically(path, approved)
    journal.record(Notice(f"The charter was changed during a leg, and is put back.{kept}", code="charter-restored"))


def question_for_user(relay: TicketHistory) -> str:
    """Return the smallest thing to ask the user if the relay needs help, or ""."""
    settled = relay.finished
    if not (settled and settled.used_up and settled.setback):
        return ""
    if settled.setback.cause is Cause.TRIAGE:
        return one_line(_leg_reports(relay)[-1].summary, 1000) or "What should the next leg do?"
    return _QUESTIONS.get(settled.setback.cause, f"{settled.reason} How should it go on?")


def _legs(relay: TicketHistory) -> list[tuple[AgentReplied, float]]:
    """Return each leg's reply, with the time at which the leg began."""
    calls = (job for job in relay.jobs if isinstance(job.start, AgentCalled) and job.start.role is relay.planned.role)
    return [(job.reply, job.began) for job in calls if job.reply]


def _leg_reports(relay: TicketHistory) -> list[Report]:
    return relay.reports(relay.planned.role)


def _state_word(history: History, relay: TicketHistory) -> str:
    if relay.landed:
        return "Needs help" if relay.outcome is Outcome.WAITING else "Complete"
    if question_for_user(relay):
        return "Needs help"
    if any(answer.answer is ApprovalChoice.APPROVE for answer in history.answers):
        return "Active"
    return "Draft"


def _describe_checks(relay: TicketHistory) -> str:
    tests = [span for span in relay.spans if span.stage is Step.TEST and span.ended]
    if not tests:
        return ""
    return f"{'Red' if tests[-1].setback else 'Green'} on the merged tree, when last run."


def _render_status(name: str, history: History, relay: TicketHistory) -> str:
    legs = len(_legs(relay))
    asked = question_for_user(relay)
    last = next(reversed(_leg_reports(relay)), None)
    reviews = relay.reports(Role.REVIEWER)
    fields = {
        "State": _state_word(history, relay),
        "Last leg": legs or "none",
        "Next leg": "none" if relay.landed else legs + 1,
        "Branch": relay.branch or "none yet",
        "Starting commit": history.started.base,
    }
    sections = {
        "Progress": last.summary if last else "",
        "Gaps": "\n".join(last.uncertain) if last else "",
        "Checks": _describe_checks(relay),
        "Review": f"Attempt {len(reviews)}: {reviews[-1].verdict}" if reviews else "",
        "Blockers": "\n\n".join(filter(None, [asked, relay.detail])) if asked else relay.reason,
    }
    lines = [f"# Status of {name}", "", *(f"- {key}: {value}" for key, value in fields.items())]
    return "\n".join([*lines, *(f"\n## {key}\n\n{_quote(text or 'None yet.')}" for key, text in sections.items()), ""])


def _log_entries(history: History, relay: TicketHistory) -> Iterator[tuple[str, str]]:
    run = history.directory.name
    for n, answer in enumerate(history.answers, 1):
        if answer.answer is ApprovalChoice.APPROVE:
            yield f"Approval {n} (run {run})", f"The user approved the charter {answer.wording}."
    for n, (replied, began) in enumerate(_legs(relay), 1):
        report = replied.report
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(began))
        how = report.status if report else replied.ending
        yield f"Leg {n} (run {run})", f"{when}, {how}:\n\n{_quote(report.summary if report else replied.why)}"
    for n, review in enumerate(relay.reports(Role.REVIEWER), 1):
        yield f"Review {n} (run {run})", _quote("\n".join([str(review.verdict), *(f.text for f in review.findings)]))
    if relay.landed:
        yield f"Landed as {relay.landed.new[:12]}", f"On {history.started.branch}."


def _decision_entries(history: History, relay: TicketHistory) -> Iterator[tuple[str, str]]:
    for n, (replied, _) in enumerate(_legs(relay), 1):
        if replied.report and replied.report.deviations:
            yield f"By leg {n} (run {history.directory.name})", _quote("\n\n".join(replied.report.deviations))


def _quote(text: str) -> str:
    """Return text as an indented block in a quote, where nothing can be a heading, a box or a command."""
    return "\n".join(f">     {line}".rstrip() for line in printable(text).strip().split("\n"))

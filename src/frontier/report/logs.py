"""`frontier logs`: each job's prompt, activity and output, a piece at a time, however long they are."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.ledger.ticket_history import JobHistory
from frontier.model.facts import AgentCalled
from frontier.model.ids import TicketId
from frontier.report import stored_runs, words
from frontier.report.parts import overview
from frontier.report.parts.jobs import job_view
from frontier.report.parts.names import short_id
from frontier.text import inert, listed, one_line, plain

PIECE = 1 << 20  # bytes
BACKLOG = 1 << 18  # bytes of each log that was there before following began
SCROLLBACK = 2000  # lines of a ticket's logs that the live view can show
LINE = 400  # bytes that are read for each of them
POLL = 0.2  # seconds

Wanted = Callable[[JobHistory], bool]


def select(history: History, name: str | None) -> Wanted:
    """The jobs of a ticket, of "review" or of "baseline"; with no name, all of them."""
    if name is None:
        return lambda job: True
    if id := _find_ticket(history, name):
        return lambda job: job.start.ticket == id
    if name == "review":
        return lambda job: not job.start.ticket and isinstance(job.start, AgentCalled)
    if name == "baseline":
        return lambda job: not job.start.ticket and not isinstance(job.start, AgentCalled)
    choices = listed(["baseline", "review", *history.tickets], 24)
    what = f"Run {stored_runs.number(history.directory)} ({overview.heading(history)}) has no ticket {name}."
    raise Refusal(Problem(what, f"Name one of {choices}, or another run with --run."))


def _find_ticket(history: History, name: str) -> str | None:
    """By its id; or, if only one fits, by its short id or without leading zeros."""
    if name in history.tickets:
        return name
    bare = name.lstrip("0")
    alike = [id for id, ticket in history.tickets.items() if bare in (id.lstrip("0"), short_id(ticket))]
    return alike[0] if len(alike) == 1 else None


def logs(directory: Path, wanted: Wanted, prompts: bool, follow: bool) -> Iterator[str]:
    """Pieces of text, each of whole lines."""
    history = History(directory)
    reader = storage.Reader(directory)
    jobs_seen = 0
    cursors: list[_Cursor] = []
    speaking: _Cursor | None = None
    first_pass = True
    while True:
        reader.replay(history.apply)
        live = storage.is_live(history)
        if not live:
            reader.replay(history.apply)  # what it wrote in its last moment
        for job in list(history.jobs.values())[jobs_seen:]:
            if wanted(job):
                cursor = _Cursor(history, job, prompts)
                if follow and first_pass:
                    cursor.skip_to_last(BACKLOG)
                cursors.append(cursor)
        jobs_seen = len(history.jobs)
        first_pass = False
        for cursor in cursors:
            for piece in cursor.pieces(live, hold_partial=follow):
                if cursor is not speaking:
                    gap = "\n" if speaking else ""
                    yield gap + cursor.title()
                    speaking = cursor
                yield piece
        cursors = [cursor for cursor in cursors if not cursor.finished]
        if not (follow and live):
            break
        time.sleep(POLL)
    if follow:
        ended = history.ended or stored_runs.DEAD
        yield inert(f"\nThe run is over: {ended.outcome}. {one_line(ended.reason, 500)}".rstrip() + "\n")


def tail(history: History, ticket: TicketId, most: int) -> list[str]:
    """The last lines of what its jobs have printed."""
    lines: list[str] = []
    for job in reversed(history.tickets[ticket].jobs):
        cursor = _Cursor(history, job, prompt_due=False)
        cursor.skip_to_last(max(most * LINE, 1 << 14))
        text = cursor.title() + "".join(cursor.pieces(live=True, hold_partial=False))
        lines[:0] = text.removesuffix("\n").split("\n")
        if len(lines) >= most:
            break
    return lines[-most:]


@dataclass
class _Cursor:
    """How much of one job has been shown."""

    history: History
    job: JobHistory
    prompt_due: bool
    offset: int = 0
    introduced: bool = False
    finished: bool = False

    def skip_to_last(self, size: int) -> None:
        if (path := self.history.log(self.job.start.n)).exists():
            self.offset = max(path.stat().st_size - size, 0)

    def title(self) -> str:
        job = job_view(self.history, self.job)
        who = f"{job.ticket} {job.name}"
        if job.command is None:
            who += f", by {job.agent}"
        return inert(f"── {one_line(who)} ── {words.clock(job.began)} ── {job.log.name}\n")

    def pieces(self, live: bool, hold_partial: bool) -> Iterator[str]:
        start, path = self.job.start, self.history.log(self.job.start.n)
        over = self.job.ended is not None or not live
        if not self.introduced:
            if not (over or path.exists()):  # its prompt is whole once its log exists
                return
            self.introduced = True
            if not isinstance(start, AgentCalled):
                yield _marked("$ ", start.command.strip())
            elif self.prompt_due:
                yield from (_marked("> ", text) for text, _ in _read(self.history.log(start.n, "prompt"), 0, True))
            yield f"({self.offset:,} bytes skipped; without -f they are shown)\n" if self.offset else ""
        for text, offset in _read(path, self.offset, over or not hold_partial):
            self.offset = offset
            yield _marked("| ", text)
        if over:
            self.finished = True
            yield self._last_line()

    def _last_line(self) -> str:
        job = job_view(self.history, self.job)
        ending = job.ending if self.job.end else "cut off"
        seconds = (self.job.ended or self.history.last) - job.began  # a dead run's clock stopped with its ledger
        return inert(f"= {one_line(ending, 500)} ({words.spent(seconds, job.cost, unknown='')})\n")


def _read(path: Path, offset: int, to_the_end: bool) -> Iterator[tuple[str, int]]:
    """What the file holds now, in pieces that end with a line, each with the offset after it."""
    if not path.exists():
        return
    with path.open("rb") as file:
        size = path.stat().st_size  # a log that grows faster than it is shown must not keep the others waiting
        while offset < size:
            file.seek(offset)
            data = file.read(PIECE)
            end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            if not end and (to_the_end or len(data) == PIECE):  # the last line, or one longer than a piece
                end = len(data)
            if not end:
                return
            offset += end
            yield data[:end].decode(errors="replace"), offset


def _marked(mark: str, text: str) -> str:
    marked = mark + plain(text).removesuffix("\n").replace("\n", f"\n{mark}") + "\n"
    return inert(marked) if "##" in marked else marked  # no marked line opens with "::"

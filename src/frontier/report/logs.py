"""`frontier logs`: each job's prompt, activity and output, a piece at a time, however long they are."""

import itertools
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
from frontier.report import display, results_text, stored_runs
from frontier.report.run import overview
from frontier.report.run.jobs import build_job_view
from frontier.report.run.overview import short_id
from frontier.text import escape_ci_commands, join_items, one_line, printable

CHUNK_SIZE = 1 << 20  # bytes
BACKLOG = 1 << 18  # bytes of each log that was there before following began
SCROLLBACK = 2000  # lines of a ticket's logs that the live view can show
BYTES_PER_LINE = 400  # how much of a log is read for each line that is wanted
POLL = 0.2  # seconds
_CROSS_CHECK_NOTE = "(This runs only to compare results. Tests may well fail here, and that makes nothing red.)\n"

JobFilter = Callable[[JobHistory], bool]


def select_jobs(history: History, name: str | None) -> JobFilter:
    """Return a filter for the jobs of a ticket, of "review" or of "baseline". With no name, every job passes."""
    if name is None:
        return lambda job: True
    if id := _find_ticket(history, name):
        return lambda job: job.start.ticket == id
    if name == "review":
        return lambda job: not job.start.ticket and isinstance(job.start, AgentCalled)
    if name == "baseline":
        return lambda job: not job.start.ticket and not isinstance(job.start, AgentCalled)
    choices = join_items(["baseline", "review", *history.tickets], 24)
    what = f"Run {stored_runs.run_number(history.directory)} ({overview.run_heading(history)}) has no ticket {name}."
    raise Refusal(Problem(what, f"Name one of {choices}, or another run with --run.", code="unknown-ticket"))


def find_run_with_jobs(history: History, name: str) -> History:
    """Return this run or, if it has no job for the ticket, the latest of its feature's runs on its branch that has."""
    others = map(stored_runs.load, stored_runs.list_same_feature(history.directory))
    for run in itertools.chain([history], others):
        if (id := _find_ticket(run, name)) and any(job.start.ticket == id for job in run.jobs.values()):
            return run
    return history


def _find_ticket(history: History, name: str) -> str | None:
    """Return the ticket with this id, or else the only one that matches by short id or without leading zeros."""
    if name in history.tickets:
        return name
    bare = name.lstrip("0")
    matches = [id for id, ticket in history.tickets.items() if bare in (id.lstrip("0"), short_id(ticket))]
    return matches[0] if len(matches) == 1 else None


def stream_logs(directory: Path, wanted: JobFilter, prompts: bool, follow: bool) -> Iterator[str]:
    """Yield the logs of the wanted jobs in pieces of whole lines. With `follow`, go on until the run ends."""
    history = History(directory)
    reader = storage.Reader(directory)
    jobs_seen = 0
    cursors: list[_Cursor] = []
    current: _Cursor | None = None
    first_pass = True
    while True:
        reader.replay(history.apply)
        live = storage.is_live(history)
        if not live:
            reader.replay(history.apply)  # what the run wrote in its last moment
        for job in list(history.jobs.values())[jobs_seen:]:
            if wanted(job):
                cursor = _Cursor(history, job, prompts)
                if follow and first_pass:
                    cursor.skip_to_last(BACKLOG)
                cursors.append(cursor)
        jobs_seen = len(history.jobs)
        first_pass = False
        for cursor in cursors:
            for piece in cursor.read_new(live, hold_partial=follow):
                if cursor is not current:
                    gap = "\n" if current else ""
                    yield gap + cursor.title()
                    current = cursor
                yield piece
        cursors = [cursor for cursor in cursors if not cursor.finished]
        if not (follow and live):
            break
        time.sleep(POLL)
    if follow:
        ended = history.ended or stored_runs.DEAD
        yield escape_ci_commands(f"\nThe run is over: {ended.outcome}. {one_line(ended.reason, 500)}".rstrip() + "\n")


def tail(history: History, ticket: TicketId, limit: int) -> list[str]:
    """Return the last `limit` lines that a ticket's jobs have printed."""
    lines: list[str] = []
    for job in reversed(history.tickets[ticket].jobs):
        cursor = _Cursor(history, job, prompt_due=False)
        cursor.skip_to_last(max(limit * BYTES_PER_LINE, 1 << 14))
        text = cursor.title() + "".join(cursor.read_new(live=True, hold_partial=False))
        lines[:0] = text.removesuffix("\n").split("\n")
        if len(lines) >= limit:
            break
    return lines[-limit:]


@dataclass
class _Cursor:
    """The position up to which one job's log has been shown."""

    history: History
    job: JobHistory
    prompt_due: bool
    offset: int = 0
    introduced: bool = False
    finished: bool = False

    def skip_to_last(self, size: int) -> None:
        """Skip all but the last `size` bytes of the log."""
        if (path := self.history.log_path(self.job.start.n)).exists():
            self.offset = max(path.stat().st_size - size, 0)

    def title(self) -> str:
        job = build_job_view(self.history, self.job)
        who = f"{job.ticket} {job.name}"
        if job.command is None:
            who += f", by {job.agent}"
        return escape_ci_commands(f"── {one_line(who)} ── {display.local_time(job.began)} ── {job.log.name}\n")

    def read_new(self, live: bool, hold_partial: bool) -> Iterator[str]:
        """Yield what has not been shown yet: the prompt or command, new output, and how the job ended.

        With `hold_partial`, an unfinished last line waits until the job is over.
        """
        start, path = self.job.start, self.history.log_path(self.job.start.n)
        over = self.job.ended is not None or not live
        if not self.introduced:
            if not (over or path.exists()):  # a job's prompt is whole once its log exists
                return
            self.introduced = True
            if not isinstance(start, AgentCalled):
                if self.job.is_cross_check:
                    yield _CROSS_CHECK_NOTE
                yield _prefix_lines("$ ", start.command.strip())
            elif self.prompt_due:
                yield from (
                    _prefix_lines("> ", text)
                    for text, _ in _read_chunks(self.history.log_path(start.n, "prompt"), 0, True)
                )
            yield f"({self.offset:,} bytes skipped; without -f they are shown)\n" if self.offset else ""
        for text, offset in _read_chunks(path, self.offset, over or not hold_partial):
            self.offset = offset
            yield _prefix_lines("| ", text)
        if over:
            self.finished = True
            yield self._ending_lines()

    def _ending_lines(self) -> str:
        """Return how the job ended, and then each test that has made it red."""
        job = build_job_view(self.history, self.job)
        ending = job.ending if self.job.end else "cut off"
        seconds = (self.job.ended or self.history.last_active) - job.began  # a dead run's clock stopped with its ledger
        lines = [f"= {one_line(ending, 500)} ({display.time_and_cost(seconds, job.cost, unknown='')})"]
        lines += [f"=   {line}" for line in results_text.failure_lines(job.failures)]
        return escape_ci_commands("\n".join(lines) + "\n")


def _read_chunks(path: Path, offset: int, to_the_end: bool) -> Iterator[tuple[str, int]]:
    """Yield the file's text from `offset` in chunks that end with a line, each with the offset after it."""
    if not path.exists():
        return
    with path.open("rb") as file:
        size = path.stat().st_size  # a log that grows faster than it is shown must not keep the others waiting
        while offset < size:
            file.seek(offset)
            data = file.read(CHUNK_SIZE)
            end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            if not end and (to_the_end or len(data) == CHUNK_SIZE):  # the last line, or one longer than a piece
                end = len(data)
            if not end:
                return
            offset += end
            yield data[:end].decode(errors="replace"), offset


def _prefix_lines(prefix: str, text: str) -> str:
    prefixed = prefix + printable(text).removesuffix("\n").replace("\n", f"\n{prefix}") + "\n"
    return escape_ci_commands(prefixed) if "##" in prefixed else prefixed  # no prefixed line opens with "::"

"""`frontier logs`: each job's prompt, activity and output, a piece at a time, however long they are."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.ledger import storage
from frontier.ledger.history import History, JobHistory
from frontier.ledger.records import Called
from frontier.report import saved, words
from frontier.text import inert, listed, one_line, plain

PIECE = 1 << 20  # bytes
BACKLOG = 1 << 18  # bytes of each log that was there before following began
POLL = 0.2  # seconds

Wanted = Callable[[JobHistory], bool]


def select(history: History, name: str | None) -> Wanted:
    """The jobs of a ticket, of "review" or of "baseline"; with no name, all of them."""
    if name is None:
        return lambda job: True
    alike = [id for id, t in history.tickets.items() if name.lstrip("0") in (id.lstrip("0"), words.short_id(t))]
    if name in history.tickets or len(alike) == 1:
        id = name if name in history.tickets else alike[0]
        return lambda job: job.start.ticket == id
    if name in ("review", "baseline"):
        return lambda job: not job.start.ticket and isinstance(job.start, Called) == (name == "review")
    choices = listed(["baseline", "review", *history.tickets], 24)
    what = f"Run {saved.number(history)} ({words.heading(history)}) has no ticket {name}."
    raise Refusal(Problem(what, f"Name one of {choices}, or another run with --run."))


def logs(directory: Path, wanted: Wanted, prompts: bool, follow: bool) -> Iterator[str]:
    """Pieces of text, each of whole lines."""
    history, read, heard = History(directory), 0, 0
    cursors: list[_Cursor] = []
    speaking, backlog = None, follow

    def catch_up() -> None:
        nonlocal read
        for at, record in storage.records(directory, read):
            history.apply(at, record)
            read += 1

    while True:
        catch_up()
        if not (live := storage.is_live(history)):
            catch_up()  # what it wrote in its last moment
        new = [_Cursor(history, job, prompts) for job in list(history.jobs.values())[heard:] if wanted(job)]
        for cursor in new if backlog else ():
            cursor.skip_to_last(BACKLOG)
        cursors, heard, backlog = cursors + new, len(history.jobs), False
        for cursor in cursors:
            for piece in cursor.pieces(live, hold_partial=follow):
                if cursor is not speaking:
                    yield ("\n" if speaking else "") + cursor.title()
                    speaking = cursor
                yield piece
        cursors = [cursor for cursor in cursors if not cursor.finished]
        if not (follow and live):
            break
        time.sleep(POLL)
    if follow:
        ended = history.ended or saved.DEAD
        yield inert(f"\nThe run is over: {ended.outcome}. {one_line(ended.reason, 500)}".rstrip() + "\n")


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
        start = self.job.start
        who = words.job_name(start) + (f", by {start.agent}" if isinstance(start, Called) else "")
        when = words.clock(self.job.began)
        return inert(f"── {one_line(f'{start.ticket} {who}')} ── {when} ── {self.history.log(start.n).name}\n")

    def pieces(self, live: bool, hold_partial: bool) -> Iterator[str]:
        start, path = self.job.start, self.history.log(self.job.start.n)
        over = self.job.ended is not None or not live
        if not self.introduced:
            if not (over or path.exists()):  # its prompt is whole once its log exists
                return
            self.introduced = True
            if not isinstance(start, Called):
                yield _marked("$ ", start.command.strip())
            elif self.prompt_due:
                yield from (_marked("> ", text) for text, _ in _read(self.history.log(start.n, "prompt"), 0, True))
            yield f"({self.offset:,} bytes skipped; without -f they are shown)\n" if self.offset else ""
        for text, offset in _read(path, self.offset, over or not hold_partial):
            self.offset = offset
            yield _marked("| ", text)
        if over:
            self.finished = True
            took = words.duration((self.job.ended or self.history.last) - self.job.began)
            figures = ", ".join(figure for figure in (took, words.money([self.job])) if figure not in ("", "unknown"))
            ending = words.job_ending(self.job) if self.job.end else "cut off"
            yield inert(f"= {one_line(ending, 500)} ({figures})\n")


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
            if not (end := end or (len(data) if to_the_end or len(data) == PIECE else 0)):
                return
            offset += end
            yield data[:end].decode(errors="replace"), offset


def _marked(mark: str, text: str) -> str:
    marked = mark + plain(text).removesuffix("\n").replace("\n", f"\n{mark}") + "\n"
    return inert(marked) if "##" in marked else marked  # no marked line opens with "::"

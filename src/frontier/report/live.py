"""The live view: a few lines that are redrawn in place, under the lines that stay."""

import time
from collections import Counter, defaultdict
from typing import IO, Any, cast

from rich.cells import cell_len
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from frontier.ledger.history import History, TicketHistory
from frontier.report import activity, words
from frontier.report.activity import Row
from frontier.report.terminal import Line
from frontier.text import inert

SPARE = 6  # lines of the terminal left for the latest news
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MARKS = {"accepted": "✓", "done": "✓", "failed": "✗", "pending": "·", "dropped": "×"}
_SETTLED = ("accepted", "done", "dropped")
_URGENCY = ("running", "failed", "queued", "pending", "waiting", "blocked")


class LiveScreen:
    def __init__(self, file: Any) -> None:
        self._console = Console(
            file=cast(IO[str], file), force_terminal=True, markup=False, highlight=False, emoji=False
        )
        self._live: Live | None = None

    def show(self, lines: list[Line], history: History) -> None:
        if not history.starts:
            return
        with self._console:  # one write, so that nothing flickers
            if not self._live:
                self._live = Live(
                    console=self._console,
                    auto_refresh=False,
                    transient=True,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._live.start()
                self._console.show_cursor()  # or a kill or a Ctrl-Z would leave the shell without one
            self._live.update(Group(*frame(history, *self._console.size)), refresh=True)
            if lines:
                self._console.print(Group(*(self._news(text, tone) for text, tone in lines)))

    def clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _news(self, text: str, tone: str) -> Text:
        stamp, _, rest = inert(text).partition(" ")
        wrapped = Text(rest, tone).wrap(self._console, max(self._console.width - len(stamp) - 1, 20))
        return Text.assemble((stamp, "dim"), " ", Text("\n" + " " * (len(stamp) + 1)).join(wrapped))


def frame(history: History, width: int, height: int) -> list[Text]:
    lines = [Text(), *_header(history, width)]
    lines += [Text(activity.pause_text(history, pause), "bold yellow") for pause in activity.pauses(history)]
    room = max(height - SPARE - len(lines), 2)
    own = activity.run_rows(history)[: room - 1]
    chosen, left_out = _choose(history, room - len(own))
    lines += _rows([*(activity.row(history, ticket) for ticket in chosen), *own], width)
    if left_out:
        lines.append(Text("  and " + ", ".join(f"{left_out[s]} {s}" for s in words.TONES if left_out[s]), "dim"))
    for line in lines:
        line.truncate(width - 1, overflow="ellipsis")
    return lines[: max(height - 1, 1)]


def _header(history: History, width: int) -> list[Text]:
    tally, total = words.tally(history), len(history.scope)
    settled = sum(tally.get(standing, 0) for standing in _SETTLED)
    figures = Text.assemble((f"{settled}/{total}  " if total else "", "bold"), words.spent(history))
    name = Text(words.heading(history), "bold")
    name.truncate(max(width - len(figures) - 18, 8), overflow="ellipsis")
    size, bar, before = max(min(width - name.cell_len - len(figures) - 5, 50), 0), Text(), 0
    for standing, number in tally.items():
        cells = round((before + number) * size / total) - round(before * size / total)
        bar.append(
            ("━" if standing in _SETTLED else "╍" if standing == "running" else "─") * cells, words.TONES[standing]
        )
        before += number
    return [Text("  ").join(part for part in (name, bar, figures) if part)]


def _choose(history: History, room: int) -> tuple[list[TicketHistory], Counter[str]]:
    """The tickets that get a row, and the standings of the rest. If not all can have one, the busiest come first."""
    tickets = words.shown(history)
    if len(tickets) <= room:
        return tickets, Counter()
    groups: dict[str, list[TicketHistory]] = defaultdict(list)
    for ticket in tickets:
        groups["queued" if ticket.stage == "queued" else words.standing(history, ticket)].append(ticket)
    chosen = [ticket for group in _URGENCY for ticket in groups[group]][: room - 1]
    return chosen, Counter(words.standing(history, t) for t in tickets) - Counter(
        words.standing(history, t) for t in chosen
    )


def _rows(rows: list[Row], width: int) -> list[Text]:
    id_width = min(max((cell_len(row.id) for row in rows), default=0), 12)
    title_width = min(max((cell_len(row.title) for row in rows), default=0), max((width - id_width - 26) * 9 // 20, 6))
    spinner = _SPINNER[int(time.monotonic() * 5) % len(_SPINNER)]
    lines = []
    for row in rows:
        tone, running = words.TONES[row.standing], row.standing == "running"
        parts = [
            _cell(spinner if running else _MARKS.get(row.standing, "!"), 1, tone),
            _cell(row.id, id_width, "bold" if running else ""),
            _cell(row.title, title_width, "dim" if tone == "dim" else ""),
            _cell(f" {row.stage}", 11, tone),
            _cell(row.time.rjust(6), 6, ""),
            _cell(f"#{row.attempt}" if row.attempt > 1 else "", 3, "yellow"),
            Text(inert(row.action), "" if running or tone == "red" else "dim"),
        ]
        lines.append(Text(" ").join(parts))
    return lines


def _cell(text: str, width: int, style: str) -> Text:
    cell = Text(inert(text), style)
    cell.truncate(width, overflow="ellipsis", pad=True)
    return cell

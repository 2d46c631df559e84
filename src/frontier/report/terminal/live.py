"""The live view: a few lines that are redrawn in place, under the lines that stay."""

import textwrap
import time
from collections.abc import Mapping, Sequence
from typing import IO, Any, cast

from rich.cells import cell_len, chop_cells
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from frontier.report import words
from frontier.report.terminal.layout import Line
from frontier.report.terminal.screen import LiveViewSource
from frontier.report.view import ActivityView, KeysView, LiveView
from frontier.text import count, inert

SPARE = 6  # lines of the terminal left for the latest news
_TOP = 2  # a blank line and the header
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MARKS = {"accepted": "✓", "done": "✓", "failed": "✗", "pending": "·", "dropped": "×", "question": "?"}
_SETTLED = ("accepted", "done", "dropped")


class LiveScreen:
    def __init__(self, file: Any) -> None:
        self._console = Console(
            file=cast(IO[str], file), force_terminal=True, markup=False, highlight=False, emoji=False
        )
        self._live: Live | None = None

    def show(self, lines: list[Line], get_view: LiveViewSource) -> None:
        width, height = self._console.size
        view = get_view(room(height))
        if view is None:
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
            self._live.update(Group(*frame(view, width, height)), refresh=True)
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


def room(height: int) -> int:
    """How many lines a terminal of this height has for questions, pauses, rows and keys."""
    return height - SPARE - _TOP


def frame(view: LiveView, width: int, height: int) -> list[Text]:
    lines = [Text(), *_questions(view, width), _header(view, width)]
    if view.keys and view.keys.log:
        lines = [Text(), _header(view, width), *(Text(inert(line).expandtabs()) for line in view.keys.log)]
    else:
        lines += [Text(words.paused(pause), "bold yellow") for pause in view.pauses]
        lines += _rows(view.rows, width)
        if view.left_out:
            lines.append(Text(f"  and {words.tally(view.left_out)}", "dim"))
    foot = _foot(view.keys, width) if view.keys else []
    most = max(height - 1, 1)
    lines = [*lines[: max(most - len(foot), 0)], *foot][:most]
    for line in lines:
        line.truncate(width - 1, overflow="ellipsis")
    return lines


def _questions(view: LiveView, width: int) -> list[Text]:
    lines = []
    for question in view.questions:
        lines += _wrapped(f"? {question.id} asks: {question.text}", width, 2, "bold yellow")
        lines += [Text(inert(part), "yellow") for part in chop_cells(f"  {question.command}", max(width - 1, 2))]
    if view.more_questions:
        lines.append(Text(f"  and {count(view.more_questions, 'more question')}", "yellow"))
    return lines


def _foot(keys: KeysView, width: int) -> list[Text]:
    lines = _wrapped(keys.complaint, width, 3, "yellow")
    if keys.prompt:
        room = max(width - cell_len(keys.prompt) - 3, 1)
        typed = inert(keys.typed[-room - 1 :]).replace("\n", "↵").replace("\t", " ")
        if cell_len(typed) > room:  # its end is where the user is
            while cell_len(typed) >= room:
                typed = typed[1:]
            typed = f"…{typed}"
        lines.append(Text(f"{inert(keys.prompt)}{typed}▏", "bold"))
    return [*lines, Text(inert(keys.keys), "dim")]


def _wrapped(text: str, width: int, most: int, style: str) -> list[Text]:
    """The last line holds all that is left, for `frame` to cut short."""
    lines = textwrap.wrap(text, max(width - 1, 10), subsequent_indent="  ", break_on_hyphens=False)
    if len(lines) > most:
        lines[most - 1 :] = ["  " + " ".join(line.strip() for line in lines[most - 1 :])]
    return [Text(inert(line), style) for line in lines]


def _header(view: LiveView, width: int) -> Text:
    total = sum(view.tally.values())
    settled = sum(view.tally.get(standing, 0) for standing in _SETTLED)
    fraction = f"{settled}/{total}  " if total else ""
    figures = Text.assemble((fraction, "bold"), words.spent(view.seconds, view.cost))
    name = Text(view.heading, "bold")
    name.truncate(max(width - len(figures) - 18, 8), overflow="ellipsis")
    bar_width = max(min(width - name.cell_len - len(figures) - 5, 50), 0)
    return Text("  ").join(part for part in (name, _bar(view.tally, bar_width), figures) if part)


def _bar(tally: Mapping[str, int], width: int) -> Text:
    total = sum(tally.values())
    bar = Text()
    counted = 0
    for standing, number in tally.items():
        if standing in _SETTLED:
            stroke = "━"
        elif standing == "running":
            stroke = "╍"
        else:
            stroke = "─"
        counted += number
        end = round(counted * width / total)  # rounding the ends, not the lengths, keeps the whole at `width`
        bar.append(stroke * (end - len(bar)), words.TONES[standing])
    return bar


def _rows(rows: Sequence[ActivityView], width: int) -> list[Text]:
    longest_id = max((cell_len(row.id) for row in rows), default=0)
    longest_title = max((cell_len(row.title) for row in rows), default=0)
    id_width = min(longest_id, 12)
    title_room = max((width - id_width - 26) * 9 // 20, 6)
    title_width = min(longest_title, title_room)
    spinner = _SPINNER[int(time.monotonic() * 5) % len(_SPINNER)]
    lines = []
    for row in rows:
        tone = words.TONES[row.standing]
        running = row.standing == "running"
        mark = spinner if running else _MARKS.get(row.stage, _MARKS.get(row.standing, "!"))
        name = Text(" ").join(
            [
                _cell(row.id, id_width, "bold" if running else ""),
                _cell(row.title, title_width, "dim" if tone == "dim" else ""),
            ]
        )
        if row.chosen:
            mark = ">"
            name.stylize("reverse not dim")
        parts = [
            _cell(mark, 1, tone),
            name,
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

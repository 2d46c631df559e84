"""The live view: a few lines that are redrawn in place, under the lines that stay."""

import textwrap
import time
from collections.abc import Mapping, Sequence
from typing import IO, Any, cast

from rich.cells import cell_len, chop_cells
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from frontier.report import display
from frontier.report.terminal.layout import Line
from frontier.report.view import ActivityView, KeysView, LiveView
from frontier.text import escape_ci_commands, pluralize

NEWS_LINES = 6  # lines of the terminal left for the latest news
_HEADER_LINES = 2  # a blank line and the header
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MARKS = {"accepted": "✓", "done": "✓", "failed": "✗", "pending": "·", "dropped": "×", "question": "?"}
_FINISHED_STATES = ("accepted", "done", "dropped")


class LiveScreen:
    """Draws the live view on a terminal."""

    def __init__(self, file: Any) -> None:
        self._console = Console(
            file=cast(IO[str], file), force_terminal=True, markup=False, highlight=False, emoji=False
        )
        self._live: Live | None = None

    @property
    def view_height(self) -> int:
        """The number of lines that the terminal now has for questions, pauses, rows and keys."""
        return usable_height(self._console.height)

    def show(self, lines: list[Line], view: LiveView) -> None:
        """Redraw the view, and print above it the lines that are to stay."""
        width, height = self._console.size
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
            self._live.update(Group(*render_frame(view, width, height)), refresh=True)
            if lines:
                self._console.print(Group(*(self._format_news(text, style) for text, style in lines)))

    def clear(self) -> None:
        """Erase the live view, and keep the lines above."""
        if self._live:
            self._live.stop()
            self._live = None

    def _format_news(self, text: str, style: str) -> Text:
        """Return a line of progress, wrapped so that it hangs beside its time stamp."""
        stamp, _, rest = escape_ci_commands(text).partition(" ")
        wrapped = Text(rest, style).wrap(self._console, max(self._console.width - len(stamp) - 1, 20))
        return Text.assemble((stamp, "dim"), " ", Text("\n" + " " * (len(stamp) + 1)).join(wrapped))


def usable_height(height: int) -> int:
    """Return how many lines a terminal of this height has for questions, pauses, rows and keys."""
    return height - NEWS_LINES - _HEADER_LINES


def render_frame(view: LiveView, width: int, height: int) -> list[Text]:
    """Return the lines of the live view, cut to fit the terminal."""
    lines = [Text(), *_render_questions(view, width), _render_header(view, width)]
    if view.keys and view.keys.log:
        lines = [
            Text(),
            _render_header(view, width),
            *(Text(escape_ci_commands(line).expandtabs()) for line in view.keys.log),
        ]
    else:
        lines += [Text(display.pause_text(pause), "bold yellow") for pause in view.pauses]
        lines += _render_rows(view.rows, width)
        if view.left_out:
            lines.append(Text(f"  and {display.state_counts(view.left_out)}", "dim"))
    foot = _render_footer(view.keys, width) if view.keys else []
    max_lines = max(height - 1, 1)
    lines = [*lines[: max(max_lines - len(foot), 0)], *foot][:max_lines]
    for line in lines:
        line.truncate(width - 1, overflow="ellipsis")
    return lines


def _render_questions(view: LiveView, width: int) -> list[Text]:
    lines = []
    for question in view.questions:
        lines += _wrap_to_lines(f"? {question.id} asks: {question.text}", width, 2, "bold yellow")
        lines += [
            Text(escape_ci_commands(part), "yellow") for part in chop_cells(f"  {question.command}", max(width - 1, 2))
        ]
    if view.more_questions:
        lines.append(Text(f"  and {pluralize(view.more_questions, 'more question')}", "yellow"))
    return lines


def _render_footer(keys: KeysView, width: int) -> list[Text]:
    lines = _wrap_to_lines(keys.error, width, 3, "yellow")
    if keys.prompt:
        available = max(width - cell_len(keys.prompt) - 3, 1)
        typed = escape_ci_commands(keys.typed[-available - 1 :]).replace("\n", "↵").replace("\t", " ")
        if cell_len(typed) > available:  # keep the end, where the user is typing
            while cell_len(typed) >= available:
                typed = typed[1:]
            typed = f"…{typed}"
        lines.append(Text(f"{escape_ci_commands(keys.prompt)}{typed}▏", "bold"))
    return [*lines, Text(escape_ci_commands(keys.keys), "dim")]


def _wrap_to_lines(text: str, width: int, limit: int, style: str) -> list[Text]:
    """Wrap text to at most `limit` lines. The last line holds all the rest, for `render_frame` to cut short."""
    lines = textwrap.wrap(text, max(width - 1, 10), subsequent_indent="  ", break_on_hyphens=False)
    if len(lines) > limit:
        lines[limit - 1 :] = ["  " + " ".join(line.strip() for line in lines[limit - 1 :])]
    return [Text(escape_ci_commands(line), style) for line in lines]


def _render_header(view: LiveView, width: int) -> Text:
    total = sum(view.tally.values())
    finished = sum(view.tally.get(state, 0) for state in _FINISHED_STATES)
    fraction = f"{finished}/{total}  " if total else ""
    figures = Text.assemble((fraction, "bold"), display.time_and_cost(view.seconds, view.cost))
    name = Text(view.heading, "bold")
    name.truncate(max(width - len(figures) - 18, 8), overflow="ellipsis")
    bar_width = max(min(width - name.cell_len - len(figures) - 5, 50), 0)
    return Text("  ").join(part for part in (name, _render_progress_bar(view.tally, bar_width), figures) if part)


def _render_progress_bar(tally: Mapping[str, int], width: int) -> Text:
    total = sum(tally.values())
    bar = Text()
    counted = 0
    for state, number in tally.items():
        if state in _FINISHED_STATES:
            stroke = "━"
        elif state == "running":
            stroke = "╍"
        else:
            stroke = "─"
        counted += number
        end = round(counted * width / total)  # rounding the ends, not the lengths, keeps the whole at `width`
        bar.append(stroke * (end - len(bar)), display.STATE_STYLES[state])
    return bar


def _render_rows(rows: Sequence[ActivityView], width: int) -> list[Text]:
    longest_id = max((cell_len(row.id) for row in rows), default=0)
    longest_title = max((cell_len(row.title) for row in rows), default=0)
    id_width = min(longest_id, 12)
    title_room = max((width - id_width - 26) * 9 // 20, 6)
    title_width = min(longest_title, title_room)
    spinner = _SPINNER[int(time.monotonic() * 5) % len(_SPINNER)]
    lines = []
    for row in rows:
        style = display.STATE_STYLES[row.state]
        running = row.state == "running"
        mark = spinner if running else _MARKS.get(row.stage, _MARKS.get(row.state, "!"))
        name = Text(" ").join(
            [
                _fixed_width_cell(row.id, id_width, "bold" if running else ""),
                _fixed_width_cell(row.title, title_width, "dim" if style == "dim" else ""),
            ]
        )
        if row.chosen:
            mark = ">"
            name.stylize("reverse not dim")
        parts = [
            _fixed_width_cell(mark, 1, style),
            name,
            _fixed_width_cell(f" {row.stage}", 11, style),
            _fixed_width_cell(row.time.rjust(6), 6, ""),
            _fixed_width_cell(f"#{row.attempt}" if row.attempt > 1 else "", 3, "yellow"),
            Text(escape_ci_commands(row.action), "" if running or style == "red" else "dim"),
        ]
        lines.append(Text(" ").join(parts))
    return lines


def _fixed_width_cell(text: str, width: int, style: str) -> Text:
    cell = Text(escape_ci_commands(text), style)
    cell.truncate(width, overflow="ellipsis", pad=True)
    return cell

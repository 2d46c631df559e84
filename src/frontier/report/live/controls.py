"""What each key does in the live view. Nothing is done to a ticket until its row is chosen and the act confirmed."""

import re
from collections.abc import Callable, Sequence
from enum import Enum, auto

from frontier.errors import Refusal
from frontier.ledger import inbox, storage
from frontier.ledger.history import History
from frontier.model.ids import TicketId
from frontier.model.requests import Request, Retried, Retry, Stopped, Told
from frontier.report import logs
from frontier.report.live.keystrokes import Key, Keystroke, Pasted
from frontier.report.view import KeysView
from frontier.text import one_line

# Stores a request, or raises a Refusal. The history is a copy, which it may change.
Submit = Callable[[History, Request], None]

PAGE = 10  # rows or lines
_MOVES: dict[Keystroke, int] = {Key.UP: -1, Key.DOWN: 1, Key.PAGE_UP: -PAGE, Key.PAGE_DOWN: PAGE}
_RETRIES: dict[Keystroke, Retry] = {"y": Retry.AGAIN, "a": Retry.AS_IS, "f": Retry.FRESH}


class Mode(Enum):
    CHOOSING = auto()
    TELLING = auto()
    STOPPING = auto()
    RETRYING = auto()
    READING = auto()


_COMMANDS: dict[Keystroke, Mode] = {"t": Mode.TELLING, "s": Mode.STOPPING, "r": Mode.RETRYING, "l": Mode.READING}


class KeyControls:
    def __init__(self, history: History, submit: Submit) -> None:
        self.mode = Mode.CHOOSING
        self.chosen: TicketId | None = None
        self.order: Sequence[TicketId] = ()  # of the rows, as they were last shown
        self.note = ""
        self._history = history
        self._submit = submit
        self._complaint = ""
        self._scrolled: list[str] = []  # the log as it was when the user scrolled back, so that it keeps still
        self._below = 0  # lines of that, under the last that is shown
        self._room = PAGE

    @property
    def is_asking(self) -> bool:
        return self.mode in (Mode.TELLING, Mode.STOPPING, Mode.RETRYING)

    def press(self, key: Keystroke) -> None:
        self._complaint = ""
        if self.mode is Mode.CHOOSING or self.chosen is None:
            self._choose(key)
        elif self.mode is Mode.TELLING:
            self._type(self.chosen, key)
        elif self.mode is Mode.READING:
            self._scroll(self.chosen, key)
        else:
            self._confirm(self.chosen, key)

    def view(self, room: int) -> KeysView:
        """`room` is the number of lines for a log."""
        self._room = room
        id = self.chosen
        if id is None:
            return KeysView("↑↓ choose a ticket, then: t tell  s stop  r retry  l log", self._complaint)
        match self.mode:
            case Mode.CHOOSING:
                return KeysView(f"↑↓ choose  t {self._telling(id)} {id}  s stop  r retry  l log", self._complaint)
            case Mode.TELLING:
                prompt = f"{self._telling(id).capitalize()} {id}: "
                return KeysView("Enter send  Esc cancel", self._complaint, prompt, self.note)
            case Mode.STOPPING:
                return KeysView("y yes  any other key: no", prompt=f"Stop {id}, and leave its worktree to you? ")
            case Mode.RETRYING:
                keys = "y yes  a as it is, with no worker  f afresh  any other key: no"
                return KeysView(keys, prompt=f"Retry {id}? ")
            case Mode.READING:
                lines = self._scrolled[: -self._below] if self._below else logs.tail(self._history, id, room)
                keys = f"Log of {id}  ↑↓ PgUp PgDn scroll  Esc back"
                return KeysView(keys, log=tuple(lines[-room:]) or ("Nothing has run for it yet.",))

    def _telling(self, id: TicketId) -> str:
        return "answer" if self._history.tickets[id].question else "tell"

    def _choose(self, key: Keystroke) -> None:
        if key in _MOVES and self.order:
            self.chosen = self._row_at(_MOVES[key])
        elif key in _COMMANDS and self.chosen:
            self.mode = _COMMANDS[key]
        elif key in _COMMANDS:
            self._complaint = "First choose a ticket, with ↑ or ↓."
        else:  # it may be the start of something that was meant for another window
            self.chosen = None

    def _row_at(self, distance: int) -> TicketId:
        if self.chosen not in self.order:
            return next((id for id in self.order if self._history.tickets[id].question), self.order[0])
        place = self.order.index(self.chosen) + distance
        return self.order[min(max(place, 0), len(self.order) - 1)]

    def _type(self, id: TicketId, key: Keystroke) -> None:
        match key:
            case str(text) | Pasted(text):
                self.note += text
            case Key.BACKSPACE:
                self.note = self.note[:-1]
            case Key.ERASE_WORD:
                self.note = re.sub(r"^\s*\S+", "", self.note[::-1])[::-1]
            case Key.ERASE_LINE:
                self.note = ""
            case Key.ENTER if self.note.strip():
                if self._send(Told(inbox.new_id(), id, self.note.strip())):  # else it stays, to be copied or mended
                    self._go_back()
            case Key.ENTER | Key.ESCAPE:
                self._go_back()

    def _confirm(self, id: TicketId, key: Keystroke) -> None:
        if self.mode is Mode.STOPPING and key == "y":
            self._send(Stopped(inbox.new_id(), id))
        elif self.mode is Mode.RETRYING and key in _RETRIES:
            self._send(Retried(inbox.new_id(), id, _RETRIES[key]))
        else:
            self.chosen = None
        self._go_back()

    def _scroll(self, id: TicketId, key: Keystroke) -> None:
        if key in _MOVES:
            if not self._below:
                self._scrolled = logs.tail(self._history, id, logs.SCROLLBACK)
            self._below = max(min(self._below - _MOVES[key], len(self._scrolled) - self._room), 0)
        elif key in (Key.ESCAPE, "q", "l"):
            self._go_back()

    def _go_back(self) -> None:
        self.mode = Mode.CHOOSING
        self.note = ""
        self._below = 0

    def _send(self, request: Request) -> bool:
        try:
            self._submit(storage.read(self._history.directory), request)
        except Refusal as refusal:
            self._complaint = one_line(str(refusal), 600)
        except OSError as error:
            self._complaint = one_line(f"That could not be stored: {error}", 600)
        return not self._complaint

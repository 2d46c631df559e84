"""What each key does in the live view. Nothing is done to a ticket until its row is chosen and the act confirmed."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from frontier.cli.live.keystrokes import Key, Keystroke, Pasted
from frontier.commands import steering
from frontier.errors import Refusal
from frontier.ledger import inbox, storage
from frontier.ledger.history import History
from frontier.model.ids import TicketId
from frontier.model.requests import Request, Retried, Retry, Stopped, Told
from frontier.report import logs
from frontier.report.view import KeysView
from frontier.text import one_line

PAGE = 10  # rows or lines
_MOVES: dict[Keystroke, int] = {Key.UP: -1, Key.DOWN: 1, Key.PAGE_UP: -PAGE, Key.PAGE_DOWN: PAGE}
_RETRIES: dict[Keystroke, Retry] = {"y": Retry.AGAIN, "a": Retry.AS_IS, "f": Retry.FRESH}


class Mode(Enum):
    """What the next key means: moving between rows, typing a note, confirming, or scrolling a log."""

    CHOOSING = auto()
    TELLING = auto()
    STOPPING = auto()
    RETRYING = auto()
    READING = auto()


_COMMANDS: dict[Keystroke, Mode] = {"t": Mode.TELLING, "s": Mode.STOPPING, "r": Mode.RETRYING, "l": Mode.READING}


class KeyControls:
    """The state of the live view's keys: the chosen ticket, the mode, and the note being typed."""

    def __init__(self, history: History) -> None:
        self.mode = Mode.CHOOSING
        self.chosen: TicketId | None = None
        self.order: Sequence[TicketId] = ()  # the rows' tickets, as last shown
        self.note = ""
        self._history = history
        self._error = ""
        self._frozen_log: list[str] = []  # the log as it was when the user scrolled back, so that it keeps still
        self._lines_below = 0  # lines of the frozen log under the last line shown
        self._log_height = PAGE

    @property
    def is_prompting(self) -> bool:
        """Whether a note or a confirmation is being asked for."""
        return self.mode in (Mode.TELLING, Mode.STOPPING, Mode.RETRYING)

    def press(self, key: Keystroke) -> None:
        """Act on one keystroke, according to the mode."""
        self._error = ""
        if self.mode is Mode.CHOOSING or self.chosen is None:
            self._handle_choosing(key)
        elif self.mode is Mode.TELLING:
            self._handle_typing(self.chosen, key)
        elif self.mode is Mode.READING:
            self._handle_scrolling(self.chosen, key)
        else:
            self._handle_confirming(self.chosen, key)

    def build_view(self, height: int) -> KeysView:
        """Return the foot of the live view. `height` is the number of lines for a log."""
        self._log_height = height
        id = self.chosen
        if id is None:
            return KeysView("↑↓ choose a ticket, then: t tell  s stop  r retry  l log", self._error)
        match self.mode:
            case Mode.CHOOSING:
                return KeysView(f"↑↓ choose  t {self._tell_verb(id)} {id}  s stop  r retry  l log", self._error)
            case Mode.TELLING:
                prompt = f"{self._tell_verb(id).capitalize()} {id}: "
                return KeysView("Enter send  Esc cancel", self._error, prompt, self.note)
            case Mode.STOPPING:
                return KeysView("y yes  any other key: no", prompt=f"Stop {id}, and leave its worktree to you? ")
            case Mode.RETRYING:
                keys = "y yes  a as it is, with no worker  f afresh  any other key: no"
                return KeysView(keys, prompt=f"Retry {id}? ")
            case Mode.READING:
                if self._lines_below:
                    lines = self._frozen_log[: -self._lines_below]
                else:
                    lines = logs.tail(self._history, id, height)
                keys = f"Log of {id}  ↑↓ PgUp PgDn scroll  Esc back"
                return KeysView(keys, log=tuple(lines[-height:]) or ("Nothing has run for it yet.",))

    def _tell_verb(self, id: TicketId) -> str:
        return "answer" if self._history.tickets[id].question else "tell"

    def _handle_choosing(self, key: Keystroke) -> None:
        if key in _MOVES and self.order:
            self.chosen = self._ticket_after_move(_MOVES[key])
        elif key in _COMMANDS and self.chosen:
            self.mode = _COMMANDS[key]
        elif key in _COMMANDS:
            self._error = "First choose a ticket, with ↑ or ↓."
        else:  # the key may be the start of something that was meant for another window
            self.chosen = None

    def _ticket_after_move(self, distance: int) -> TicketId:
        """Return the ticket `distance` rows from the chosen one. With none chosen, prefer a ticket with a question."""
        if self.chosen not in self.order:
            return next((id for id in self.order if self._history.tickets[id].question), self.order[0])
        index = self.order.index(self.chosen) + distance
        return self.order[min(max(index, 0), len(self.order) - 1)]

    def _handle_typing(self, id: TicketId, key: Keystroke) -> None:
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
                if self._submit(Told(inbox.new_id(), id, self.note.strip())):  # else the note stays, to be mended
                    self._return_to_choosing()
            case Key.ENTER | Key.ESCAPE:
                self._return_to_choosing()

    def _handle_confirming(self, id: TicketId, key: Keystroke) -> None:
        if self.mode is Mode.STOPPING and key == "y":
            self._submit(Stopped(inbox.new_id(), id))
        elif self.mode is Mode.RETRYING and key in _RETRIES:
            self._submit(Retried(inbox.new_id(), id, _RETRIES[key]))
        else:
            self.chosen = None
        self._return_to_choosing()

    def _handle_scrolling(self, id: TicketId, key: Keystroke) -> None:
        if key in _MOVES:
            if not self._lines_below:
                self._frozen_log = logs.tail(self._history, id, logs.SCROLLBACK)
            self._lines_below = max(min(self._lines_below - _MOVES[key], len(self._frozen_log) - self._log_height), 0)
        elif key in (Key.ESCAPE, "q", "l"):
            self._return_to_choosing()

    def _return_to_choosing(self) -> None:
        self.mode = Mode.CHOOSING
        self.note = ""
        self._lines_below = 0

    def _submit(self, request: Request) -> bool:
        """Store a request for the run, and return whether that worked. If not, keep the error to show."""
        try:
            steering.submit(storage.read(self._history.directory), request)  # a copy, which `submit` may change
        except Refusal as refusal:
            self._error = one_line(str(refusal), 600)
        except OSError as error:
            self._error = one_line(f"That could not be stored: {error}", 600)
        return not self._error

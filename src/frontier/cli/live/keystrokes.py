"""Decoding the terminal's input. A person presses one key at a time, so a longer burst is a paste."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from frontier.text import printable


class Key(Enum):
    """A key that is not a printable character."""

    UP = auto()
    DOWN = auto()
    PAGE_UP = auto()
    PAGE_DOWN = auto()
    ENTER = auto()
    ESCAPE = auto()
    BACKSPACE = auto()
    ERASE_WORD = auto()
    ERASE_LINE = auto()


@dataclass(frozen=True)
class Pasted:
    """Pasted text, which can be part of a note and is never a command."""

    text: str


Keystroke = Key | Pasted | str  # a str is one character

_KEYS = {
    "\x1b[A": Key.UP,
    "\x1bOA": Key.UP,
    "\x1b[B": Key.DOWN,
    "\x1bOB": Key.DOWN,
    "\x1b[5~": Key.PAGE_UP,
    "\x1b[6~": Key.PAGE_DOWN,
    "\r": Key.ENTER,
    "\n": Key.ENTER,
    "\x1b": Key.ESCAPE,
    "\x7f": Key.BACKSPACE,
    "\b": Key.BACKSPACE,
    "\x17": Key.ERASE_WORD,
    "\x15": Key.ERASE_LINE,
}
_REPEATING = (Key.UP, Key.DOWN, Key.PAGE_UP, Key.PAGE_DOWN, Key.BACKSPACE)  # when held down, these come in bursts
_TOKEN = re.compile(
    r"\x1b\[M..."  # an old-style mouse report
    r"|\x1b\[[0-?]*[ -/]*[@-~]?"  # a function key, a paste's bracket, or a report
    r"|\x1b[\]P_^][^\x07\x1b]*(?:\x07|\x1b\\)?"  # the terminal's answer to some program's query
    r"|\x1bO.|\x1b[^\x1b]?"  # a keypad's key, Alt with a key, or Escape
    r"|.",
    re.DOTALL,
)


def decode(burst: str) -> list[Keystroke]:
    """Return the keystrokes in a burst of input, leaving out escape sequences that are not known keys."""
    tokens = _TOKEN.findall(burst)
    if all(_KEYS.get(token) in _REPEATING for token in tokens):
        return [_KEYS[token] for token in tokens]
    if burst in _KEYS:
        return [_KEYS[burst]]
    if len(burst) == 1 and burst.isprintable():
        return [burst]
    text = printable("".join(token for token in tokens if not token.startswith("\x1b")))
    return [Pasted(text)] if text else []

"""Puts the terminal back if frontier is killed. It runs as a script, so it imports nothing of frontier's.

Its stdin is a pipe that only frontier holds, and its stdout is the terminal. The last line in the pipe says what is to
be put back, and the pipe ends when frontier does.
"""

import contextlib
import termios
from typing import Any

Modes = list[Any]  # as termios has them
LOCAL_MODES, CONTROL_CHARACTERS = 3, 6
_PASSING = termios.PENDIN | termios.FLUSHO  # macOS sets and clears these by itself


def has_modes(terminal: int, modes: Modes) -> bool:
    now = termios.tcgetattr(terminal)
    now[LOCAL_MODES] = now[LOCAL_MODES] & ~_PASSING | modes[LOCAL_MODES] & _PASSING
    return now == modes


def restore(terminal: int, ours: Modes, theirs: Modes, in_foreground: bool = False) -> None:
    """Unless a shell has taken it and set modes of its own. Half a note is not left for it to read as a command."""
    with contextlib.suppress(termios.error):  # it has hung up
        if in_foreground or has_modes(terminal, ours):
            termios.tcflush(terminal, termios.TCIFLUSH)
            termios.tcsetattr(terminal, termios.TCSANOW, theirs)


if __name__ == "__main__":
    import ast
    import sys

    held = None
    for line in sys.stdin:
        held = ast.literal_eval(line)
    if held:
        restore(1, *held)

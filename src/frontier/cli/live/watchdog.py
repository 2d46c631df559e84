"""A script that restores the terminal if frontier is killed. It runs by itself, so it imports nothing of frontier's.

Its stdin is a pipe that only frontier holds, and its stdout is the terminal. The last line in the pipe says what is to
be put back, and the pipe ends when frontier does.
"""

import contextlib
import termios
from typing import Any

Modes = list[Any]  # as termios has them
LOCAL_MODES, CONTROL_CHARACTERS = 3, 6
_TRANSIENT_FLAGS = termios.PENDIN | termios.FLUSHO  # macOS sets and clears these by itself


def has_modes(terminal: int, modes: Modes) -> bool:
    """Return whether the terminal has these modes, apart from flags that the system changes by itself."""
    now = termios.tcgetattr(terminal)
    now[LOCAL_MODES] = now[LOCAL_MODES] & ~_TRANSIENT_FLAGS | modes[LOCAL_MODES] & _TRANSIENT_FLAGS
    return now == modes


def restore(terminal: int, ours: Modes, theirs: Modes, in_foreground: bool = False) -> None:
    """Set the modes `theirs` again, unless a shell has taken the terminal and set its own.

    Unread input is discarded, so that the shell does not read half a note as a command.
    """
    with contextlib.suppress(termios.error):  # the terminal has hung up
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

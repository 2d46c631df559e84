"""Puts the terminal back if frontier is killed. It runs as a script, so it imports nothing of frontier's.

Its stdin is a pipe that only frontier holds, and its stdout is the terminal. The last line in the pipe says what is to
be put back, and the pipe ends when frontier does.
"""

import contextlib
import termios
from typing import Any

Modes = list[Any]  # as termios has them


def restore(terminal: int, ours: Modes, theirs: Modes) -> None:
    """Unless a shell has set modes of its own since. Half a note is not left for it to read as a command."""
    with contextlib.suppress(termios.error):  # it has hung up
        if termios.tcgetattr(terminal) == ours:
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

"""Writing to stderr, which may be slow, closed or gone."""

import os
import select
import sys

from frontier.text import escape_ci_commands, one_line


class Stderr:
    """An unbuffered stderr. Bytes left in `sys.stderr` by a broken pipe would change the process's exit code."""

    encoding = getattr(sys.__stderr__, "encoding", "utf-8")

    def write(self, text: str) -> int:
        """Write all of the text, waiting while stderr is full, or drop it if stderr was closed at the start."""
        data = text.encode(self.encoding, "replace") if sys.__stderr__ else b""  # if closed, 2 is some other file
        while data:
            try:
                data = data[os.write(2, data) :]
            except BlockingIOError:
                select.select([], [2], [])
        return len(text)

    def flush(self) -> None:
        pass


def format_error(text: str) -> str:
    """Return a message as one safe line that starts with "frontier: "."""
    return escape_ci_commands(f"frontier: {one_line(text, 2000)}")

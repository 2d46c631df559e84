"""Reads a ticket's file safely, and splits and displays file names."""

import io
import os
import re
from pathlib import Path

from frontier.errors import Problem, Refusal

MAX_FILE_BYTES = 1_000_000
NUMBER = r"\d{1,9}(?:\.\d{1,4}){0,3}[a-zA-Z]?"
_BACKLOG_NUMBER = re.compile(rf"([A-Za-z]{{1,20}}-{NUMBER}) - ")  # Backlog.md, with any prefix
_FILE_NUMBER = re.compile(
    rf"(?!\d{{4}}-\d\d-\d\d)((?:[A-Z]{{1,12}}-?|(?:issue|ticket|task)[-_]?)?{NUMBER})(?:[-_.\s–—]+|$|(?=[^\x00-\x7f]))"
)


def display_path(path: Path) -> str:
    """Return the path as text for a message: relative if it is under the current directory."""
    return str(path).removeprefix(os.path.join(os.getcwd(), ""))


def split_number_and_slug(stem: str) -> tuple[str, str]:
    """Split a file's stem into its ticket number, which may be empty, and its slug."""
    match = _FILE_NUMBER.match(stem) or _BACKLOG_NUMBER.match(stem)
    return (match[1], stem[match.end() :]) if match else ("", stem)


def read_text(path: Path) -> str:
    """Return a file's text. Raise Refusal if the file is unreadable, over 1 MB or not UTF-8 text."""
    try:
        with path.open("rb") as file:
            data = file.read(io.DEFAULT_BUFFER_SIZE)  # reading the maximum at once would allocate 1 MB per file
            if len(data) == io.DEFAULT_BUFFER_SIZE:
                data += file.read(MAX_FILE_BYTES)
        if len(data) > MAX_FILE_BYTES:
            raise Refusal(
                Problem(
                    "The file is over 1 MB.",
                    "Move logs and data to another file.",
                    display_path(path),
                    code="file-too-large",
                )
            )
        text = data.decode("utf-8")
    except OSError as error:
        raise Refusal(
            Problem(
                f"The file cannot be read: {error.strerror}.",
                "Mend or remove it.",
                display_path(path),
                code="unreadable-file",
            )
        ) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal(
            Problem("The file is not UTF-8.", "Save it as UTF-8.", f"{display_path(path)}:{line}", code="not-utf8")
        ) from None
    if "\0" in text:
        raise Refusal(
            Problem(
                "The file is not UTF-8 text: it holds NUL bytes.",
                "Save it as UTF-8.",
                display_path(path),
                code="not-utf8",
            )
        )
    return text

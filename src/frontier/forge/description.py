"""A pull request's description, of which frontier owns only the part between two markers."""

import re

from frontier.forge.text import JOINER

START = "<!-- frontier:start. What is between these markers is replaced; write above or below them. -->"
END = "<!-- frontier:end -->"
MAX_BYTES = 65_400  # GitHub refuses more than 65,536 characters, and GitLab allows more
_TRUNCATION_NOTE = "*The rest is left out for length.*\n"
_MARKER = re.compile(f"{re.escape(START)}|{re.escape(END)}")
_OUR_PART = re.compile(f"{re.escape(START)}(?:(?!{_MARKER.pattern}).)*{re.escape(END)}", re.DOTALL)
_FENCE = re.compile(r"(`{3,}(?!.*`)|~{3,})(.*)")


def merge(existing: str, ours: str) -> str:
    """Return the description with `ours` as frontier's part, cut if the whole would be too long.

    Without a pair of markers, all of `existing` is a person's, and frontier's part goes below it. If only line ends
    and trailing spaces would change, or if a person's text leaves no room at all, `existing` itself is returned.
    """
    if parts := list(_OUR_PART.finditer(existing)):
        before, after = existing[: parts[-1].start()], existing[parts[-1].end() :]
    elif existing.strip():
        before, after = existing.rstrip() + "\n\n", ""
    else:
        before, after = "", ""
    room = MAX_BYTES - _size_however_stored(before + after) - len(_enclose(""))
    if room < 0:
        return existing
    ours = _MARKER.sub(lambda marker: marker[0].replace("<", f"<{JOINER}"), _normalize(ours))
    merged = before + _enclose(truncate(ours, room).rstrip()) + after
    return existing if _normalize(merged) == _normalize(existing) else merged


def truncate(markdown: str, max_bytes: int, note: str = _TRUNCATION_NOTE) -> str:
    """Shorten Markdown to `max_bytes`, cutting between lines and never inside a code block or a `<details>`."""
    if len(markdown.encode()) <= max_bytes:
        return markdown
    room = max_bytes - len(note.encode()) - 2
    if room < 0:
        return ""
    lines = markdown.encode()[:room].decode(errors="ignore").split("\n")[:-1]
    safe_lines, open_details, open_fence = 0, 0, ""
    for number, line in enumerate(lines, 1):
        fence = _FENCE.match(line)
        if open_fence:
            if fence and fence[1].startswith(open_fence) and not fence[2].strip():
                open_fence = ""
        elif fence:
            open_fence = fence[1]
        else:
            open_details += line.startswith("<details>") - line.startswith("</details>")
        if not open_fence and not open_details:
            safe_lines = number
    return "\n".join([*lines[:safe_lines], "", note])


def _enclose(ours: str) -> str:
    return f"{START}\n\n{ours}\n\n{END}"


def _normalize(text: str) -> str:
    """Return the text without what a forge may change when it stores it: line ends and trailing spaces."""
    return "\n".join(line.rstrip() for line in text.split("\n")).strip("\n")


def _size_however_stored(text: str) -> int:
    """Return the text's size in bytes with CRLF line ends, so that a change of line ends does not move the cut."""
    return len(text.strip().replace("\r\n", "\n").replace("\n", "\r\n").encode())

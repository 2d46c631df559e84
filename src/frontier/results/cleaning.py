"""Ids that are the same in every worktree and on every run, and messages that are short."""

import re
import zlib
from collections.abc import Callable
from pathlib import Path

from frontier.text import printable

MAX_ID = 400
MAX_MESSAGE = 1000
_CUT = "\n…\n"
# What changes from run to run: the address in an object's description, Java's hash of an object, a final duration.
_ADDRESS = re.compile(r"0x0*[1-9a-f][0-9a-f]{8,11}(?![0-9a-f])")
_JAVA_HASH = re.compile(r"@(?<=[A-Za-z0-9;…]@)[0-9a-f]{6,8}\b(?!\.\w)")
_DURATION = re.compile(r" ?\(\d+(\.\d+)? ?m?s\)$")
# A line of a stack trace that is inside the runner or the language's own library.
_FOREIGN_FRAME = re.compile(
    r"\s*(at|❯) (.*(node_modules/|node:|<anonymous>\)$)|(java|jdk|sun|org\.(junit|gradle|apache\.maven))\.)"
)


class Cleaner:
    """Takes one worktree's path, and whatever else is of one run only, out of the text of reports."""

    def __init__(self, root: Path, hide: Callable[[str], str]) -> None:
        self._hide = hide
        spellings = {spelling for path in (root.absolute(), root.resolve()) for spelling in _spell(path)}
        self._spellings = sorted(spellings, key=len, reverse=True)  # one may be the end of another
        self._root = re.compile(f"(?:{'|'.join(map(re.escape, self._spellings))})(/|(?!\\w))")

    def is_in_worktree(self, path: str) -> bool:
        """Return whether this is an absolute path inside the worktree."""
        return bool(self._root.match(path))

    def find_path(self, text: str) -> str:
        """Return the first file of the worktree that the text names by its absolute path, or ""."""
        for match in self._root.finditer(text):
            path = re.split(r"[\s:'\")]", text[match.end() : match.end() + MAX_ID], maxsplit=1)[0]
            if path and "node_modules/" not in path:
                return path
        return ""

    def clean_id(self, id: str) -> str:
        """Return an id as one line of limited length."""
        id = self._remove_root(id)
        if not id.isprintable():
            id = " ".join(printable(id).split())
        if "0x" in id:
            id = _ADDRESS.sub("0x…", id)
        if "@" in id:
            id = _JAVA_HASH.sub("@…", id)
        if id.endswith("s)"):
            id = _DURATION.sub("", id)
        if len(id) > MAX_ID:  # the checksum keeps apart ids that differ only in what is cut
            id = f"{id[: MAX_ID - 10]}… {zlib.crc32(id.encode()):08x}"
        return id

    def clean_message(self, message: str) -> str:
        """Return a message without foreign stack frames. Of a long one, the start and the end are kept."""
        message = self._remove_root(printable(cut_middle(self._hide(message), 20 * MAX_MESSAGE)))
        lines = [line.rstrip() for line in message.split("\n") if not _FOREIGN_FRAME.match(line)]
        return cut_middle("\n".join(lines).strip(), MAX_MESSAGE)

    def _remove_root(self, text: str) -> str:
        if "/" not in text:
            return text
        return self._root.sub(lambda match: "" if match[1] else ".", text)


def cut_middle(text: str, length: int) -> str:
    """Return the text, cut to this length by leaving out its middle."""
    if len(text) <= length:
        return text
    end = length // 4
    return text[: length - end - len(_CUT)] + _CUT + text[-end:]


def _spell(path: Path) -> set[str]:
    """Return a path as it is, as a URL, as pytest escapes it in a parameter, and as Go writes it in a subtest."""
    text = str(path)
    return {text, path.as_uri(), f"file://{text}", text.encode("unicode_escape").decode(), text.replace(" ", "_")}

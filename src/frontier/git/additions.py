"""Merging a file to which both sides have only added lines.

git's own union merge drops the lines at the end of one addition if the other ends with the same.
"""

import itertools

import pygit2

from frontier.git.objects import Change, Objects

_PLAIN_FILE = "100644 "


def of_both(objects: Objects, before: str, ours: str, theirs: str) -> str:
    """The entry of a file with the additions of both, or "" if one did more. `before` is "" if both made the file."""
    entries = (before, ours, theirs) if before else (ours, theirs)
    if not all(entry.startswith(_PLAIN_FILE) and objects.content(entry) is not None for entry in entries):
        return ""
    original = _content(objects, before)
    first = _additions(original, _content(objects, ours))
    second = _additions(original, _content(objects, theirs))
    if first is None or second is None:
        return ""
    pieces = []
    for place, line in enumerate([b"", *(line + b"\n" for line in original.split(b"\n")[:-1])]):
        pieces += [line, *_joined(first.get(place, []), second.get(place, []))]
    return objects.with_content(Change("", "", ours), b"".join(pieces)).new


def _content(objects: Objects, entry: str) -> bytes:
    """With an end to its last line, or adding a line after that would count as changing it."""
    content = objects.content(entry) or b""
    if not content or content.endswith(b"\n"):
        return content
    return content + (b"\r\n" if b"\r\n" in content else b"\n")


def _additions(before: bytes, after: bytes) -> dict[int, list[bytes]] | None:
    """By the number of the line that they follow. None if it is binary, or a line is gone."""
    patch = pygit2.Patch.create_from(before, after, context_lines=0)
    if patch.delta.is_binary or any(hunk.old_lines for hunk in patch.hunks):
        return None
    return {hunk.old_start: [line.raw_content for line in hunk.lines] for hunk in patch.hunks}


def _joined(first: list[bytes], second: list[bytes]) -> list[bytes]:
    """What both begin with, such as a heading, is kept once."""
    shared = list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))
    return first + second[len(shared) :]

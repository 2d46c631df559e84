"""Merging a file to which both sides have only added lines.

git's own union merge drops the lines at the end of one addition if the other ends with the same.
"""

import itertools
import re
from dataclasses import dataclass

import pygit2

from frontier.git.objects import Change, Objects

_PLAIN_FILE = "100644 "
_UNDERLINES = b"=-~^"
_UNDERLINE = re.compile(rb"([=~^-])\1{2,}\s*")


@dataclass
class _Section:
    """One heading of a changelog, with the lines under it."""

    headings: tuple[tuple[int, bytes], ...]  # the level and text of each enclosing heading, and then of its own
    lines: list[bytes]


def merge_additions(objects: Objects, before: str, ours: str, theirs: str) -> str:
    """Return the entry of a file with both sides' additions, or "" if either side did more than add lines.

    The arguments are tree entries. `before` is "" if both sides created the file.
    """
    entries = (before, ours, theirs) if before else (ours, theirs)
    if not all(entry.startswith(_PLAIN_FILE) and objects.content(entry) is not None for entry in entries):
        return ""
    original = _read_with_final_newline(objects, before)
    first = _find_additions(original, _read_with_final_newline(objects, ours))
    second = _find_additions(original, _read_with_final_newline(objects, theirs))
    if first is None or second is None:
        return ""
    pieces = []
    for number, line in enumerate([b"", *(line + b"\n" for line in original.split(b"\n")[:-1])]):
        pieces += [line, *_join_additions(first.get(number, []), second.get(number, []))]
    return objects.with_content(Change("", "", ours), b"".join(pieces)).new


def _read_with_final_newline(objects: Objects, entry: str) -> bytes:
    """Return a file's content with its last line ended, or adding a line after that would count as changing it."""
    content = objects.content(entry) or b""
    if not content or content.endswith(b"\n"):
        return content
    return content + (b"\r\n" if b"\r\n" in content else b"\n")


def _find_additions(before: bytes, after: bytes) -> dict[int, list[bytes]] | None:
    """Return the added lines by the number of the line that they follow. None means binary, or a line is gone."""
    patch = pygit2.Patch.create_from(before, after, context_lines=0)
    if patch.delta.is_binary or any(hunk.old_lines for hunk in patch.hunks):
        return None
    return {hunk.old_start: [line.raw_content for line in hunk.lines] for hunk in patch.hunks}


def _join_additions(first: list[bytes], second: list[bytes]) -> list[bytes]:
    """Join two additions at the same line. A heading that both have is kept once, with the lines of both under it."""
    if first == second:
        return first
    sections = _split_sections(first)
    for new in _split_sections(second):
        same = next((old for old in sections if old.headings == new.headings), None)
        if same:
            shared = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(same.lines, new.lines, strict=False))
            same.lines += new.lines[len(list(shared)) :]
        else:
            above = new.headings[:-1]
            last = max(n for n, old in enumerate(sections) if old.headings[: len(above)] == above)
            sections.insert(last + 1, new)
    return [line for section in sections for line in section.lines]


def _split_sections(lines: list[bytes]) -> list[_Section]:
    """Split lines at Markdown or underlined headings. The first section has what comes before any heading."""
    sections = [_Section((), [])]
    for line, following in zip(lines, [*lines[1:], b""], strict=False):
        level = len(line) - len(line.lstrip(b"#"))
        if not level and line.strip() and _UNDERLINE.fullmatch(following):
            level = _UNDERLINES.index(following[:1]) + 1
        if level:
            above = tuple(heading for heading in sections[-1].headings if heading[0] < level)
            sections.append(_Section((*above, (level, line.strip())), []))
        sections[-1].lines.append(line)
    return sections

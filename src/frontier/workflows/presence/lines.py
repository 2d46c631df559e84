"""What a merge did to the lines of one file, and whether another version of the file shows that."""

import difflib
import functools
import re
from collections import Counter
from collections.abc import Set

from frontier.git.objects import Change, Objects

_LARGEST_READ = 1 << 20
_WORD = re.compile(rb"[\w\x80-\xff]")
_TOKEN = re.compile(rb"[\w\x80-\xff]+|\S")
_LARGEST_COMPARED = 4096  # bytes. Comparing is slow, and a longer file keeps most of its lines through a renaming
_ALIKE = 0.7
_SPACES = b" \t\r\f\v"


class Texts:
    """The lines of tree entries, without whitespace. A line with no word in it, such as `}`, is nobody's."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self.lines = functools.lru_cache(maxsize=2048)(self._lines)
        self.counts = functools.lru_cache(maxsize=2048)(self._counts)

    def _lines(self, entry: str) -> list[bytes]:
        if not entry:
            return []
        content = self._objects.content(entry, _LARGEST_READ)
        if content is None or b"\0" in content:  # then the whole file is as one line
            return [entry.split()[1].encode()]
        return list(filter(_WORD.search, content.translate(None, _SPACES).split(b"\n")))

    def _counts(self, entry: str) -> Counter[bytes]:
        return Counter(self.lines(entry))

    def likeness(self, one: str, other: str) -> float:
        """Of two small files, word by word, from 0 to 1. Below `_ALIKE` it may be given as 0."""
        matcher = difflib.SequenceMatcher(None, self._tokens(one), self._tokens(other), autojunk=False)
        return matcher.ratio() if self._tokens(one) and matcher.quick_ratio() >= _ALIKE else 0

    def _tokens(self, entry: str) -> list[bytes]:
        content = self._objects.content(entry, _LARGEST_COMPARED) if entry else None
        return _TOKEN.findall(content) if content and b"\0" not in content else []


class FileWork:
    """One path of one merge. Its methods take versions of that path, as tree entries."""

    def __init__(self, texts: Texts, change: Change) -> None:
        self.change = change
        self._texts = texts
        self._old = texts.counts(change.old)
        self._new = texts.counts(change.new)
        differing = {line for line, _ in self._old.items() ^ self._new.items()}
        self.added = {line for line in differing if self._new[line] > self._old[line]}
        self._deleted = differing - self.added
        self.size = len(self.added) or min(len(self._deleted), 1)  # deleting is little work, however much goes

    def shows_in(self, version: str) -> bool:
        """Most of its lines must be there, since any other change may have a few of the same."""
        if version in (self.change.old, self.change.new):
            return version == self.change.new
        if self.added:
            return 2 * len(self._remaining(version)) > len(self.added)
        return bool(self.change.new and self._deleted) and not self._are_back(self._deleted, version)

    def is_brought_by(self, step: Change) -> bool:
        if self.shows_in(step.new) and not self.shows_in(step.old):
            return True
        # It may come without the work under it, which had some of the same lines.
        before, after = self._texts.counts(step.old), self._texts.counts(step.new)
        return bool(self.added) and all(after[line] > before[line] for line in self.added)

    def is_undone_by(self, step: Change, at_base: str) -> bool:
        """Whether the step takes the work out and puts nothing new in its place.

        It may take out the work under this one too, so it may go back as far as `at_base`, where the run began.
        """
        if step.new == self.change.old:
            return True
        if not self.added:
            return self.shows_in(step.old) and self._are_back(self._deleted, step.new)
        base = self._texts.counts(at_base)
        if not self._are_back({line for line in self._deleted if line in base}, step.new):
            return False
        if not self._is_taken_out_by(step):
            return False
        return not self._is_replaced_by(step, self._old.keys() | base.keys())

    def is_done_over_by(self, step: Change) -> bool:
        """Whether the step does the same in other words: it makes the same file, or replaces the same lines."""
        if not self.change.old:
            return not step.old
        before, after = self._texts.counts(step.old), self._texts.counts(step.new)
        return bool(self._deleted) and all(after[line] < before[line] for line in self._deleted)

    def is_reworded_in(self, version: str, other: str) -> bool:
        """Whether another file is much like this version, and more so than like the file without the work."""
        likeness = self._texts.likeness(version, other)
        return likeness >= _ALIKE and likeness > self._texts.likeness(self.change.old, other)

    def _remaining(self, version: str) -> list[bytes]:
        counts = self._texts.counts(version)
        return [line for line in self.added if counts[line] > self._old[line]]

    def _are_back(self, lines: Set[bytes], version: str) -> bool:
        counts = self._texts.counts(version)
        return all(counts[line] > self._new[line] for line in lines)

    def _is_taken_out_by(self, step: Change) -> bool:
        if not step.new:
            return True
        before, after = self._texts.counts(step.old), self._texts.counts(step.new)
        if all(after[line] < before[line] for line in self.added):  # though later work may have the same lines
            return True
        return self.shows_in(step.old) and not self._remaining(step.new)

    def _is_replaced_by(self, step: Change, earlier: Set[bytes]) -> bool:
        before, after = self._texts.lines(step.old), self._texts.lines(step.new)
        fresh = set(after) - set(before) - earlier
        if not fresh:
            return False
        for _, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
            if not self.added.isdisjoint(before[start:end]) and not fresh.isdisjoint(after[new_start:new_end]):
                return True
        return False

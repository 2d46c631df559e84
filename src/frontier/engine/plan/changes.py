"""Noticing that the user has changed a feature: by a commit or, where git ignores it, by saving a file."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from frontier.engine.engine import Engine
from frontier.engine.plan.snapshot import parts_of
from frontier.git.spelling import precompose
from frontier.ledger.records import Record
from frontier.model.assignments import Assignment
from frontier.model.facts import Landed, Landing
from frontier.model.tickets import Feature

Stamps = dict[Path, tuple[int, int]]


class Changes:
    def __init__(self, engine: Engine, feature: Feature) -> None:
        self.landings = 0  # frontier's own, so far
        self._engine = engine
        self._root = feature.root
        self._commit = engine.history.started.tip  # whose tickets are known
        self._landing: Landing | None = None
        self._stamps = self.stamps()
        for part in parts_of(feature):  # one may have been saved since it was read
            if part.path in self._stamps and part.path.read_bytes() != part.text.encode():
                self._stamps[part.path] = (0, 0)
        self._unsettled = self._stamps
        engine.listen(self._hear)

    @property
    def is_ignored(self) -> bool:
        files = self._engine.project.files
        return files.tickets <= files.ignored

    def stamps(self) -> Stamps:
        """Of the feature's files outside git."""
        files = self._engine.project.files
        return _stamps(
            _markdown_in(self._root) if self.is_ignored else (files.repo.root / path for path in files.ignored)
        )

    def note_reading(self, commit: str, stamps: Stamps) -> None:
        self._commit = commit
        self._stamps = stamps

    def in_files(self, assignment: Assignment | None) -> bool:
        """Of all, once they have stayed the same from one look to the next: an editor may be half-way through."""
        if not self._stamps:
            return False
        if assignment and assignment.ticket:
            path = assignment.ticket.path
            tasks = _markdown_in(path.with_suffix("")) if self.is_ignored else ()
            own = {*tasks, *(file.path for file in assignment.files if self.is_ignored or file.path in self._stamps)}
            return _stamps(own) != {path: self._stamps[path] for path in own if path in self._stamps}
        before = self._unsettled
        self._unsettled = self.stamps()
        return self._unsettled != self._stamps and self._unsettled == before

    async def in_commits(self, tip: str) -> bool:
        project = self._engine.project
        if self.is_ignored or tip == self._commit or self._engine.history.landings:
            return False
        known = self._commit
        is_forward = await project.repo.contains(tip, known)
        if not is_forward and not await project.repo.contains(tip, self._engine.accepted_commit):
            return False  # accepted work was rewritten, which stops the run
        paths = project.repo.objects.paths(known, tip)
        if any(path in project.files.tickets or self._is_in_feature(path) for path in paths):
            return True
        if self._commit == known:
            self._commit = tip
        return False

    def _is_in_feature(self, path: str) -> bool:
        return path.endswith(".md") and (self._engine.project.repo.root / path).is_relative_to(self._root)

    def _hear(self, at: float, record: Record) -> None:
        """Closing a ticket calls for no new reading. Holding one does, since the user may then release it."""
        if isinstance(record, Landing):
            self._landing = record
        elif isinstance(record, Landed) and (landing := self._landing):
            self.landings += 1
            if landing.candidate is not None:
                self._stamps |= _stamps(self._engine.project.repo.root / edit.file for edit in landing.edits)
                if landing.old == self._commit:
                    self._commit = landing.new


def _markdown_in(directory: Path) -> Iterable[Path]:
    return map(precompose, directory.rglob("*.md"))


def _stamps(paths: Iterable[Path]) -> Stamps:
    found = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = path.stat()
            found[path] = status.st_mtime_ns, status.st_size
    return found

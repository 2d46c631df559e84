"""Noticing that the user has changed a feature: by a commit or, where git ignores it, by saving a file."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from frontier.engine.journal import Journal
from frontier.engine.plan.reading import FeatureReading, tickets_and_tasks
from frontier.git.spelling import precompose
from frontier.ledger.records import Record
from frontier.model.assignments import Assignment
from frontier.model.facts import Landed, Landing
from frontier.model.ids import TicketId
from frontier.steps.project import Project
from frontier.workspace.path_policy import PathPolicy

FileStamps = dict[Path, tuple[int, int]]  # each file's time and size


class FeatureWatcher:
    """Remembers the last reading of a feature, and tells cheaply whether that is out of date. It changes no plan."""

    def __init__(
        self, journal: Journal, files: PathPolicy, reading: FeatureReading, path: Path, can_review: bool
    ) -> None:
        self.reading = reading
        self.path = path  # what the user asked to have run
        self.can_review = can_review  # this invocation has a reviewer, for a ticket that is made Sensitive
        self._history = journal.history
        self._root = reading.feature.root
        self._checkout = files.repo.root
        self._commit = journal.history.started.tip  # the commit whose tickets are known
        self._landing: Landing | None = None
        self._stamps = self.stamp_files(files)
        for part in tickets_and_tasks(reading.feature):  # one may have been saved since it was read
            if part.path in self._stamps and part.path.read_bytes() != part.text.encode():
                self._stamps[part.path] = (0, 0)
        self._stamps_at_last_look = self._stamps
        self._releases = self._current_releases()
        journal.listen(self._follow_landings)

    def stamp_files(self, files: PathPolicy) -> FileStamps:
        """Return the time and size of each of the feature's files that is outside git."""
        if is_wholly_ignored(files):
            known = (part.path for part in tickets_and_tasks(self.reading.feature))  # one may be behind a link
            return _stamp([*_markdown_in(self._root), *known])
        return _stamp(self._checkout / path for path in files.ignored)

    def mark_read(self, commit: str, stamps: FileStamps) -> None:
        """Note that the feature has been read again, at this commit and with its files as stamped."""
        self._commit = commit
        self._stamps = stamps
        self._releases = self._current_releases()

    async def is_ticket_outdated(self, project: Project, assignment: Assignment, accepted: str) -> bool:
        """Return whether the user may have changed this ticket since the feature was last read."""
        tip = await project.repo.branch_tip(project.branch)
        if not tip:
            return False
        return await self.has_new_commit(project, tip, accepted) or self.has_saved_ticket(project.files, assignment)

    async def has_new_commit(self, project: Project, tip: str, accepted: str) -> bool:
        """Return whether the user has committed a change to the feature. `accepted` is the last accepted commit."""
        if is_wholly_ignored(project.files) or tip == self._commit or self._history.state.open_landings:
            return False
        known = self._commit
        is_forward = await project.repo.contains(tip, known)
        if not is_forward and not await project.repo.contains(tip, accepted):
            return False  # accepted work was rewritten, which stops the run
        paths = project.repo.objects.changed_paths(known, tip)
        if any(path in project.files.tickets or self._is_in_feature(path) for path in paths):
            return True
        if self._commit == known:
            self._commit = tip
        return False

    def has_saved_ticket(self, files: PathPolicy, assignment: Assignment) -> bool:
        """Return whether the user has saved one of this ticket's files outside git."""
        if not self._stamps or not assignment.ticket:
            return False
        if is_wholly_ignored(files):
            own = {*_markdown_in(assignment.ticket.path.with_suffix("")), *(file.path for file in assignment.files)}
        else:
            own = {file.path for file in assignment.files if file.path in self._stamps}
        return _stamp(own) != {path: self._stamps[path] for path in own if path in self._stamps}

    def has_saved_files(self, files: PathPolicy) -> bool:
        """Return whether files outside git have changed, and then stayed the same from the last call to this one.

        An editor may be half-way through saving them.
        """
        if not self._stamps:
            return False
        before = self._stamps_at_last_look
        self._stamps_at_last_look = now = self.stamp_files(files)
        return now != self._stamps and now == before

    def has_new_release(self) -> bool:
        """Return whether the user has told or retried a ticket that frontier had held for triage."""
        return not self._current_releases() <= self._releases

    def _current_releases(self) -> set[tuple[TicketId, int]]:
        """Return the released tickets, each with the number of requests, as one may be released more than once."""
        requests = len(self._history.requests)
        if not requests:
            return set()
        return {(id, requests) for id, ticket in self._history.tickets.items() if ticket.triage_lifted}

    def _is_in_feature(self, path: str) -> bool:
        return path.endswith(".md") and (self._checkout / path).is_relative_to(self._root)

    def _follow_landings(self, at: float, record: Record) -> None:
        """Count frontier's own closing of a ticket as read. Holding one is not, since the user may then release it."""
        if isinstance(record, Landing):
            self._landing = record
        elif isinstance(record, Landed) and (landing := self._landing) and landing.candidate is not None:
            self._stamps |= _stamp(self._checkout / edit.file for edit in landing.edits)
            if landing.old == self._commit:
                self._commit = landing.new


def is_wholly_ignored(files: PathPolicy) -> bool:
    """Return whether git tracks none of the feature's tickets."""
    return files.tickets <= files.ignored


def _markdown_in(directory: Path) -> Iterable[Path]:
    return map(precompose, directory.rglob("*.md"))


def _stamp(paths: Iterable[Path]) -> FileStamps:
    """Return the time and size of each of these files that exists."""
    stamps = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = path.stat()
            stamps[path] = status.st_mtime_ns, status.st_size
    return stamps

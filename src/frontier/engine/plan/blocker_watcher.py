"""Noticing during a run that a ticket's work has left the branch, so that its dependents neither start nor land."""

import asyncio

from frontier.engine.journal import Journal
from frontier.git.repo import Repo
from frontier.ledger.records import Record
from frontier.model.facts import Landed, Landing
from frontier.model.ids import TicketId
from frontier.presence import survey


class BlockerWatcher:
    """Knows whose work is missing from the branch, and asks git again only when the user has moved the branch."""

    def __init__(self, journal: Journal, repo: Repo) -> None:
        self._history = journal.history
        self._repo = repo
        # The run began by holding back the dependents of whatever was missing then.
        self._missing: set[TicketId] = set()
        self._known = journal.history.started.tip  # the commit of which `_missing` is true
        self._landing: Landing | None = None  # under way
        self._lock = asyncio.Lock()
        journal.listen(self._follow_landings)

    async def missing_tickets(self) -> set[TicketId]:
        """Return the tickets that have landed, and whose work the branch no longer has."""
        async with self._lock:
            tip = await self._repo.branch_tip(self._history.started.branch)
            if tip and not self._is_known(tip):
                self._missing = set((await survey.survey_run(self._repo, self._history, tip)).missing)
                self._known = tip
        return self._missing

    def _follow_landings(self, at: float, record: Record) -> None:
        """Move the known commit along with frontier's own landings, which take nothing away."""
        if isinstance(record, Landing):
            self._landing = record
        elif isinstance(record, Landed) and self._landing:
            if record.ticket in self._missing:  # it has been built again
                self._known = ""
            elif self._landing.old == self._known:
                self._known = self._landing.new
            self._landing = None

    def _is_known(self, tip: str) -> bool:
        """Return whether the branch is at the known commit, or where a landing under way takes it from there."""
        if self._landing and (self._landing.old, self._landing.new) == (self._known, tip):
            return True
        return tip == self._known

"""During a run: a ticket neither starts nor lands once the work of one of its blockers has left the branch."""

import asyncio

from frontier.engine.engine import Engine
from frontier.ledger.records import Record
from frontier.model.assignments import Assignment
from frontier.model.events import Cause, Rejection
from frontier.model.facts import Landed, Landing
from frontier.model.ids import TicketId
from frontier.model.tickets import TicketStatus
from frontier.presence import survey
from frontier.text import listed


class BlockerWatch:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # The run began by holding back the dependents of whatever was missing then.
        self._missing: set[TicketId] = set()
        self._known = engine.history.started.tip  # the commit of which that is true
        self._landing: Landing | None = None  # under way
        self._lock = asyncio.Lock()
        engine.listen(self._hear)

    async def check(self, assignment: Assignment) -> None:
        """Raises a Rejection if it must wait."""
        if not assignment.blocked_by:
            return
        async with self._lock:
            await self._catch_up()
        gone: list[str] = [id for id in assignment.blocked_by if id in self._missing and not self._is_dropped(id)]
        if gone:
            what = f"The work of its blocker {listed(gone)} is not on the branch."
            raise Rejection(Cause.WAIT, f"{what} Bring that back, or set the blocker to ready-for-agent.")

    def _hear(self, at: float, record: Record) -> None:
        """frontier's own landings take nothing away, so they call for no new look."""
        if isinstance(record, Landing):
            self._landing = record
        elif isinstance(record, Landed) and self._landing:
            if record.ticket in self._missing:  # it has been built again
                self._known = ""
            elif self._landing.old == self._known:
                self._known = self._landing.new
            self._landing = None

    async def _catch_up(self) -> None:
        repo, started = self._engine.project.repo, self._engine.history.started
        tip = await repo.tip(started.branch)
        if tip and not self._is_known(tip):
            found = await survey.of_run(repo, self._engine.history, tip)
            self._missing, self._known = set(found.missing), tip

    def _is_known(self, tip: str) -> bool:
        if self._landing and (self._landing.old, self._landing.new) == (self._known, tip):
            return True
        return tip == self._known

    def _is_dropped(self, id: TicketId) -> bool:
        blocker = self._engine.board.assignments[id].ticket
        return blocker is not None and blocker.state is TicketStatus.DROPPED

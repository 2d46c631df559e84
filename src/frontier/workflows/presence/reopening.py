"""At the end of a run: which of the tickets that it counts as done the user has opened again meanwhile."""

import tempfile
from pathlib import Path

from frontier.engine.engine import Engine
from frontier.errors import Refusal
from frontier.ledger.history import TicketHistory
from frontier.ledger.records import Record
from frontier.model.facts import Landed
from frontier.model.ids import TicketId
from frontier.model.instructions import Outcome, Settle, Why
from frontier.model.tickets import Feature, State, Ticket
from frontier.tickets.feature import read_feature
from frontier.workflows.presence.ledgers import REOPENED


class Reopenings:
    def __init__(self, engine: Engine, feature: Feature) -> None:
        self._engine = engine
        self._project = engine.project
        self._feature = feature
        # Each file in the user's checkout, as frontier last read or left it.
        parts = (part for ticket in feature.tickets for part in (ticket, *ticket.tasks))
        self._left: dict[Path, bytes | None] = {part.path: part.text.encode() for part in parts}
        engine.listen(self._hear)

    async def withdrawals(self) -> list[Settle]:
        """The feature is read again only if one of those tickets has been edited."""
        tip = await self._project.repo.tip(self._project.branch)
        done = (ticket for ticket in self._engine.history.scope if ticket.outcome in (Outcome.ACCEPTED, Outcome.DONE))
        edited = [ticket for ticket in done if tip and self._is_edited(ticket, tip)]
        if not edited:
            return []
        try:
            now = {ticket.id: ticket for ticket in (await self._read(tip)).tickets}
        except Refusal:  # such as when the finished feature has been put away
            return []
        settles = []
        for ticket in edited:
            id = ticket.plan.ticket
            if id in now and self._is_open_again(ticket, now[id]):
                remedy = now[id].why or "Run the same command to have it built."
                settles.append(Settle(id, Outcome.WAITING, Why.HELD, text=f"{REOPENED} {remedy}"))
        return settles

    def _hear(self, at: float, record: Record) -> None:
        if isinstance(record, Landed):
            self._left.update((path, _content(path)) for path in self._paths(record.ticket))

    def _paths(self, id: TicketId) -> list[Path]:
        return [file.path for file in self._engine.board.assignments[id].files]

    def _is_edited(self, ticket: TicketHistory, tip: str) -> bool:
        objects = self._project.repo.objects
        closed_at = self._engine.history.started.tip
        if ticket.outcome is Outcome.ACCEPTED and ticket.landed:
            closed_at = ticket.landed.new
        for path in self._paths(ticket.plan.ticket):
            name = self._project.files.relative(path)
            if _content(path) != self._left.get(path) or objects.entry(tip, name) != objects.entry(closed_at, name):
                return True
        return False

    def _is_open_again(self, ticket: TicketHistory, now: Ticket) -> bool:
        """A run that closed only some of a ticket's tasks has left the ticket itself open."""
        assignment = self._engine.board.assignments[ticket.plan.ticket]
        before = assignment.ticket
        if before is None or not now.state.open:
            return False
        if ticket.outcome is Outcome.ACCEPTED:
            closed = list(assignment.parts)
        else:
            chosen = (task for task in before.tasks if task.id == self._feature.task)
            closed = [part for part in (before, *chosen) if part.state is State.DONE]
        if any(part.path == before.path for part in closed):
            return True
        return any(task.state.open and task.id == part.id for task in now.tasks for part in closed)

    async def _read(self, tip: str) -> Feature:
        """From the user's checkout, unless that has left the branch which tracks the tickets."""
        repo, files, statuses = self._project.repo, self._project.files, self._project.config.statuses
        branch, _ = await repo.checked_out()
        if branch == self._project.branch or files.tickets <= files.ignored:
            return read_feature(self._feature.root, statuses)
        root = self._feature.root.relative_to(repo.root)
        with tempfile.TemporaryDirectory() as directory:
            for name in await repo.tracked(tip):
                if name.endswith(".md") and Path(name).is_relative_to(root):
                    copy = Path(directory, name)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(repo.objects.read(tip, files.relative(repo.root / name)) or b"")
            return read_feature(Path(directory, root), {**statuses, self._feature.done_word: State.DONE.value})


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None

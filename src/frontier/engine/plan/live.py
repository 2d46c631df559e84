"""Tickets are live: what the user changes in them is taken up while the run goes on."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from frontier.engine.engine import Engine
from frontier.engine.plan import identity, snapshot, standings
from frontier.engine.plan.changes import Changes
from frontier.engine.plan.snapshot import Snapshot
from frontier.errors import Refusal
from frontier.model.assignments import Assignment
from frontier.model.facts import TicketEdited
from frontier.model.ids import TicketId
from frontier.model.instructions import CLOSED, FinishReason, FinishTicket, Outcome
from frontier.model.reports import Role
from frontier.model.tickets import Ticket, TicketStatus
from frontier.presence import survey
from frontier.schedule.nodes import Replan
from frontier.steps.project import read_document
from frontier.text import one_line
from frontier.tickets.feature import read_feature


class LiveFeature:
    def __init__(self, engine: Engine, first: Snapshot, path: Path, agents: Collection[str]) -> None:
        """`path` is what the user asked to have run. `agents` are those that this invocation can call."""
        self.reading = first
        self._engine = engine
        self._path = path
        self._can_review = engine.project.config.agent_for(Role.REVIEWER) in agents
        self._changes = Changes(engine, first.feature)
        self._released = self._now_released()
        self._lock = asyncio.Lock()

    async def look_again(self, assignment: Assignment | None) -> None:
        async with self._lock:
            if plan := await self._changed_plan(assignment):
                self._engine.replan(plan)

    async def _changed_plan(self, assignment: Assignment | None) -> Replan | None:
        project = self._engine.project
        changes = self._changes
        while True:
            landings = changes.landings
            tip = await project.repo.tip(project.branch)
            is_committed = bool(tip) and await changes.in_commits(tip)
            is_released = assignment is None and not self._now_released() <= self._released
            if not tip or not (is_committed or is_released or changes.in_files(assignment)):
                return None
            stamps = changes.stamps()
            try:
                now: Snapshot | Refusal = await self._read(tip)
            except Refusal as refusal:
                now = refusal
            if changes.landings == landings:  # else it may show a ticket as open that has just been closed
                break
        changes.note_reading(tip, stamps)
        self._released = self._now_released()
        plan = self._take_up(now) if isinstance(now, Snapshot) else self._hold_all(now)
        return replace(plan, base=tip) if is_committed else plan

    def _now_released(self) -> set[tuple[TicketId, int]]:
        """With the number of requests, as a ticket may be released more than once."""
        history = self._engine.history
        if not history.requests:
            return set()
        return {(id, len(history.requests)) for id, ticket in history.tickets.items() if ticket.released}

    async def _read(self, tip: str) -> Snapshot:
        """A tracked feature is read from a lane, as the user's checkout may hold what is not committed."""
        project = self._engine.project
        repo = project.repo
        found = await survey.of_feature(repo, self.reading.feature, tip)
        tracked = frozenset(await repo.tracked(tip))
        checkout = repo.root
        if not self._changes.is_ignored:
            lane = self._engine.spare_lane()
            await lane.reset(tip)
            await lane.bring(repo.root / path for path in project.files.ignored)
            checkout = lane.path
        feature = read_feature(checkout / self._path.relative_to(repo.root), project.config.statuses, lenient=True)
        documents = {repo.root / path.relative_to(checkout): read_document(path) for path in feature.documents}
        feature = replace(
            feature,
            name=self.reading.feature.name,
            root=self.reading.feature.root,
            tickets=tuple(_moved(ticket, checkout, repo.root) for ticket in feature.tickets),
            documents=tuple(documents),
        )
        now = snapshot.files_of(repo, feature, tip)
        # A ticket that has gone is still no worker's to write.
        files = replace(
            project.files,
            tickets=now.tickets | project.files.tickets,
            ignored=now.ignored | project.files.ignored,
            ticket_dirs=now.ticket_dirs,
        )
        self._engine.project = replace(project, files=files, documents=documents)
        return snapshot.take(repo, feature, found, project.config, project.branch, checkout, tracked)

    def _take_up(self, now: Snapshot) -> Replan:
        engine = self._engine
        history = engine.history
        feature = now.feature
        scope = tuple(id for id in feature.scope if not self._is_a_workers_idea(now.assignments[TicketId(id)]))
        moved = self._renumbered(now)
        feature = replace(
            feature, scope=scope, tickets=tuple(self._held_if_need_be(t, now, moved) for t in feature.tickets)
        )
        for id in map(TicketId, scope):
            self._note(now.assignments[id])
        engine.board.assign(other for other in now.assignments.values() if not self._is_another(other))
        self.reading = now
        to_do, withheld = standings.sort_out(feature, history)
        gone = (id for id in self._open() if id not in scope)
        withheld += (self._held(id, "Its file was removed during the run.") for id in gone)
        return Replan(tuple(standings.node(engine, now, id) for id in to_do), tuple(map(self._with_work, withheld)))

    def _note(self, assignment: Assignment) -> None:
        engine = self._engine
        plan = standings.planned(engine, assignment)
        known = engine.history.tickets.get(assignment.id)
        if known is None or not known.in_scope:
            engine.record(plan)
            return
        is_edited = plan != known.plan or assignment.text != engine.board.assignments[assignment.id].text
        if is_edited and known.outcome is not Outcome.ACCEPTED and not self._is_another(assignment):
            engine.record(TicketEdited(plan))

    def _held_if_need_be(self, ticket: Ticket, now: Snapshot, renumbered: set[str]) -> Ticket:
        assignment = now.assignments[TicketId(ticket.id)]
        if not ticket.state.open:
            return ticket
        if ticket.problems:
            why = f"It was edited during the run, and cannot be run. {ticket.problems[0]}"
        elif self._is_another(assignment) or assignment.title in renumbered:
            why = "Tickets were renumbered or replaced during the run. Run the same command to carry on."
        elif assignment.sensitive and not self._can_review:
            why = "It was made Sensitive during the run. Run the same command to have it reviewed."
        else:
            return ticket
        return replace(ticket, state=TicketStatus.HELD, why=why)

    def _is_another(self, assignment: Assignment) -> bool:
        """Whether the work that is retained under its id was for some other ticket."""
        known = self._engine.history.tickets.get(assignment.id)
        return bool(known and known.has_work and not known.landed and not identity.is_same(known.plan, assignment))

    def _renumbered(self, now: Snapshot) -> set[str]:
        """The titles of the tickets whose work is retained under an id that is no longer theirs."""
        known = self._engine.history.tickets.values()
        retained = (ticket.plan for ticket in known if ticket.has_work and not ticket.landed and not ticket.abandoned)
        return {plan.title for plan in retained if not identity.is_same(plan, now.assignments.get(plan.ticket))}

    def _is_a_workers_idea(self, assignment: Assignment) -> bool:
        """A ticket that a worker wrote is no part of this run while it is held."""
        assert assignment.ticket
        if assignment.id in self._engine.history.tickets or assignment.ticket.state is TicketStatus.READY:
            return False
        file = self._engine.project.files.relative(assignment.ticket.path)
        return any(file in merged.files for merged in self._engine.board.accepted.values())

    def _hold_all(self, refusal: Refusal) -> Replan:
        why = f"The feature was edited during the run, and cannot be read. {one_line(str(refusal), 600)}"
        return Replan((), tuple(self._held(id, why) for id in self._open()))

    def _open(self) -> list[TicketId]:
        return [ticket.plan.ticket for ticket in self._engine.history.scope if ticket.outcome not in CLOSED]

    def _held(self, id: TicketId, why: str) -> FinishTicket:
        return FinishTicket(id, Outcome.WAITING, FinishReason.HELD, text=why)

    def _with_work(self, settle: FinishTicket) -> FinishTicket:
        """Nothing of a ticket's is called done, or dropped, in silence while it has work that has not landed."""
        ticket = self._engine.history.tickets[settle.ticket]
        if settle.why or ticket.landed or ticket.outcome is Outcome.FAILED or not (ticket.has_work or ticket.stage):
            return settle
        if ticket.outcome is settle.outcome:  # it was so when the run began
            return settle
        return self._held(settle.ticket, f"It was set to {settle.outcome} during the run. Its branch is kept.")


def _moved(ticket: Ticket, checkout: Path, root: Path) -> Ticket:
    """As if it had been read from the user's checkout."""
    return replace(
        ticket,
        path=root / ticket.path.relative_to(checkout),
        tasks=tuple(_moved(task, checkout, root) for task in ticket.tasks),
        problems=tuple(replace(p, where=p.where.replace(f"{checkout}/", "")) for p in ticket.problems),
    )

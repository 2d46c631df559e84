"""The plan of one invocation: its assignments, and which of them are on the integration branch."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from frontier.engine.journal import Journal
from frontier.engine.plan import assigning
from frontier.engine.plan.blocker_watcher import BlockerWatcher
from frontier.engine.plan.feature_watcher import FeatureWatcher
from frontier.engine.relay_files import RelayFiles
from frontier.ledger.history import History
from frontier.model.assignments import Assignment, Decision, MergedWork, join_decisions
from frontier.model.events import Candidate, Step
from frontier.model.facts import ApprovalAnswered, RevisionPlanned, Started, TicketEdited, TicketsRenamed
from frontier.model.footprint import EVERYWHERE, Footprint
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishTicket, Notice, TicketPlanned
from frontier.schedule.review import findings_to_fix
from frontier.schedule.state import RunState
from frontier.steps.project import Project
from frontier.steps.review.scope import ReviewScope


@dataclass
class Plan:
    """What the scheduler's ticket ids stand for. A command fills it in, and each step's request is made from it."""

    journal: Journal
    project: Project  # replaced when the user edits the feature; a step that is under way keeps the one that it has
    needs_approval: bool = False  # nothing lands until the user has agreed
    assignments: dict[TicketId, Assignment] = field(default_factory=dict)
    accepted: dict[TicketId, MergedWork] = field(default_factory=dict)  # since the review base
    last_merge_files: dict[TicketId, frozenset[str]] = field(default_factory=dict)
    stored_decisions: dict[TicketId, tuple[Decision, ...]] = field(default_factory=dict)  # in the branch's merges
    review_scope: ReviewScope | None = None  # None: all that has changed since the review base
    fixes_may_go_anywhere: bool = False  # and not only inside the footprints of the tickets under review
    feature_watcher: FeatureWatcher | None = None  # for `frontier run`
    blocker_watcher: BlockerWatcher | None = None  # for `frontier run`
    relay_files: RelayFiles | None = None  # for `frontier relay run`

    @property
    def history(self) -> History:
        return self.journal.history

    @property
    def state(self) -> RunState:
        return self.journal.state

    def record(
        self,
        record: Started
        | RevisionPlanned
        | TicketPlanned
        | TicketEdited
        | TicketsRenamed
        | FinishTicket
        | ApprovalAnswered
        | Notice,
    ) -> None:
        """Record what no step knows: which tickets there are, which need no work, and what the user has said."""
        self.journal.record(record)

    def lane_steps(self, reviewed: bool = False) -> tuple[Step, ...]:
        """Return the steps that a candidate takes in its lane, with or without a reviewer of its own."""
        steps = [Step.MERGE, Step.TEST]
        if self.project.config.results:
            steps.append(Step.INSPECT)
        if self.project.config.judge:
            steps.append(Step.JUDGE)
        if reviewed:
            steps.append(Step.REVIEW)
        if self.needs_approval:
            steps.append(Step.APPROVE)
        return (*steps, Step.LAND)

    # Assignments

    def assign(self, assignments: Iterable[Assignment]) -> None:
        """Add or replace assignments, each with the user's decisions on it."""
        for assignment in assignments:
            decisions = self._decisions_on(assignment.id)
            if decisions != assignment.decisions:
                assignment = replace(assignment, decisions=decisions)
            self.assignments[assignment.id] = assignment

    def assign_fixes(self, round: TicketPlanned) -> None:
        """Add the assignment for a round of fixes, with the findings that are open now."""
        name, subjects = self.history.started.name, self.project.config.subjects
        self.assign([assigning.for_fixes(name, self.fix_footprint, subjects, round, findings_to_fix(self.state))])

    def blockers_of(self, assignment: Assignment, unlanded: Iterable[Candidate]) -> tuple[MergedWork, ...]:
        """Return an assignment's blockers, each with the files that its last merge, or its candidate, changed."""
        pending = {candidate.ticket: frozenset(candidate.changed) for candidate in unlanded}
        return tuple(
            MergedWork(self.assignments[id], pending.get(id, self.last_merge_files.get(id, frozenset())))
            for id in assignment.blocked_by
        )

    def still_to_build(self, assignment: Assignment) -> list[Assignment]:
        """Return the open tickets other than this assignment and its blockers."""
        known = {assignment.id, *assignment.blocked_by}
        others = (other for id, other in self.assignments.items() if id not in self.accepted and id not in known)
        return [other for other in others if other.ticket and other.ticket.state.is_open]

    # The user's decisions

    def refresh_decisions(self, id: TicketId) -> None:
        """Give a ticket's assignment the decisions that the user has now made on it."""
        if id in self.assignments:
            self.assign([self.assignments[id]])

    def all_decisions(self) -> tuple[Decision, ...]:
        """Return the user's decisions on the whole feature, which every agent is shown."""
        told = (id for id, ticket in self.history.tickets.items() if ticket.decisions)
        return tuple(each for id in dict.fromkeys([*self.stored_decisions, *told]) for each in self._decisions_on(id))

    def decisions_for(self, assignment: Assignment) -> tuple[Decision, ...]:
        """Return the decisions on an assignment and on all that it builds on. A new one voids its worker's report."""
        ids = [assignment.id]
        if not assignment.has_own_criteria:  # fixes build on everything
            ids += self.accepted
        if not self.stored_decisions and not self.history.requests:
            return ()
        visited = dict.fromkeys(ids)
        while ids:
            id = ids.pop()
            blockers = self.assignments[id].blocked_by if id in self.assignments else []
            ids += (blocker for blocker in blockers if blocker not in visited)
            visited |= dict.fromkeys(blockers)
        return tuple(decision for id in reversed(visited) for decision in self._decisions_on(id))

    def _decisions_on(self, id: TicketId) -> tuple[Decision, ...]:
        """Return the decisions on one ticket, from its earlier landings and from this run's ledger."""
        ticket = self.history.tickets.get(id)
        return join_decisions(self.stored_decisions.get(id, ()), ticket.decisions if ticket else ())

    # Accepted work

    def add_accepted(self, assignment: Assignment, files: frozenset[str], merge: str = "") -> None:
        """Note that an assignment's work is on the branch. A ticket may land more than once, a task at a time."""
        merges: tuple[str, ...] = (merge,) if merge else ()
        if before := self.accepted.get(assignment.id):
            assignment = replace(assignment, parts=tuple(dict.fromkeys(assignment.parts + before.assignment.parts)))
            files |= before.files
            merges = before.merges + merges
        self.accepted[assignment.id] = MergedWork(assignment, files, merges)

    def accepted_assignments(self, ids: Iterable[TicketId]) -> tuple[Assignment, ...]:
        """Return the assignments of those ids whose work has been accepted."""
        return tuple(self.accepted[id].assignment for id in ids if id in self.accepted)

    def landed_tickets(self) -> list[TicketId]:
        """Return the ids of the tickets that this run has landed, in any of its invocations."""
        return [id for id, ticket in self.history.tickets.items() if ticket.landed]

    def as_if_landed(self, candidates: Iterable[Candidate]) -> "Plan":
        """Return a copy of the plan in which these candidates count as accepted, for a review that begins early."""
        plan = replace(self, accepted=dict(self.accepted))
        for candidate in candidates:
            plan.add_accepted(self.assignments[candidate.ticket], frozenset(candidate.changed))
        return plan

    @property
    def tickets_under_review(self) -> tuple[Assignment, ...]:
        """Return the accepted tickets, or the goal, to which a review holds the change."""
        return tuple(merged.assignment for merged in self.accepted.values() if merged.assignment.has_own_criteria)

    @property
    def fix_footprint(self) -> Footprint:
        """Return where a fix worker may write."""
        if self.fixes_may_go_anywhere:
            return EVERYWHERE
        return Footprint.union(assignment.footprint for assignment in self.tickets_under_review)

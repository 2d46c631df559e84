"""What the scheduler must remember from one invocation to the next, and the one reducer that changes it.

A live run applies each event, instruction and fact as it happens. Resuming applies the same ones from the ledger.
Instructions are replayed and not decided again, so a ledger means the same to a release that would decide otherwise.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from msgspec import structs

from frontier.model import facts
from frontier.model.events import CHECKPOINTS, Cause, Event, Passed, Proved, Setback, Step, Worked
from frontier.model.ids import WHOLE_RUN, CandidateId, JobId, OrderId, TicketId
from frontier.model.instructions import (
    Advance,
    FinishReason,
    FinishTicket,
    Instruction,
    Order,
    Reviewed,
    SendBack,
    TicketPlanned,
    Work,
)
from frontier.model.requests import Declined, Request, Retried, Retry, Stopped, Told


@dataclass(frozen=True)
class Paid:
    """A report that nothing has overtaken. Its question is not asked again."""

    called: facts.AgentCalled
    replied: facts.AgentReplied
    by_worker: bool


@dataclass
class Attempt:
    """Where a ticket's current try stands. A landing or a failure ends a try."""

    after: Setback | None = None  # what its worker has to answer
    counted: Counter[Cause] = field(default_factory=Counter)  # the setbacks that sent it back
    paid: dict[str, Paid] = field(default_factory=dict)  # by key
    catching_up: bool = False
    resolver_setbacks: list[Setback] = field(default_factory=list)  # in that catch-up
    built: Worked | None = None  # the branch as its worker last left it, before any catch-up
    changed: tuple[str, ...] = ()  # by the branch as it is now
    collision: Setback | None = None  # the conflict or lost race that it is catching up from
    has_turn: bool = False  # and that has begun
    has_hung: bool = False  # its own work has made a command time out
    raced_at: str = ""  # the accepted commit at its last lost race
    rests_on: set[TicketId] = field(default_factory=set)  # the blockers whose unaccepted work its worker was given
    ground_mended: bool = False  # and one of them has had its worker again since
    question: Setback | None = None  # that the user has yet to answer
    stopped: bool = False  # by the user
    as_is: bool = False  # the user has finished the work
    notes: int = 0  # from the user, that no worker has heard
    in_session: bool = False  # its latest worker has been told all but those
    reworded: bool = False  # by the user, since its latest worker was called

    def is_excused(self, cause: Cause) -> bool:
        """Whether its work is being held to a wording that its worker has not seen."""
        return self.reworded and cause in (Cause.REFUSED, Cause.RED, Cause.UNMET)

    @property
    def begun(self) -> bool:
        return self.in_session or self.as_is or bool(self.counted) or any(paid.by_worker for paid in self.paid.values())


@dataclass
class RunState:
    tries: defaultdict[TicketId, Attempt] = field(default_factory=lambda: defaultdict(Attempt))
    running: dict[OrderId, Order] = field(default_factory=dict)
    last_order: int = 0
    reviews: list[Reviewed] = field(default_factory=list)
    fixes: dict[TicketId, facts.Landing | None] = field(default_factory=dict)  # each round, and how it landed
    fix_rounds_used: int = 0  # since the last ticket landed, and since an invocation last ran to its end
    proven: set[str] = field(default_factory=set)  # the commits of the integration branch that have passed cold
    last_proven: str = ""
    disproven: set[str] = field(default_factory=set)  # and those that have failed so
    red_proof: Proved | None = None  # of the branch's tip, in this invocation
    hang: Setback | None = None  # a control that has timed out, in this invocation
    red_commits: set[str] = field(default_factory=set)  # whose proofs failed, until those commands have passed cold
    previous_queue_order: list[TicketId] = field(
        default_factory=list
    )  # the last invocation's candidates, until merged again
    _line: dict[TicketId, None] = field(default_factory=dict)  # those that have a candidate, in the order of merging
    _red_proofs: dict[tuple[str, str], Proved] = field(default_factory=dict)  # by commit and sentence
    _passed_cold: dict[CandidateId | None, bool] = field(default_factory=dict)  # and whether held to every Validation
    _has_landed_warm: bool = False  # since the last proof
    _calls: dict[JobId, facts.AgentCalled] = field(default_factory=dict)  # with no reply yet
    _landings: dict[TicketId, facts.Landing] = field(default_factory=dict)  # not closed yet

    @property
    def next_order(self) -> OrderId:
        return OrderId(self.last_order + 1)

    @property
    def review(self) -> Reviewed | None:
        return self.reviews[-1] if self.reviews else None

    def paid(self, ticket: TicketId, key: str) -> Paid | None:
        return self.tries[ticket].paid.get(key)

    def apply(self, message: Event | Instruction | facts.Fact | Request | Declined) -> None:
        if isinstance(message, Event):
            self._apply_event(message)
        elif isinstance(message, Instruction):
            self._apply_instruction(message)
        elif isinstance(message, Request):
            self._apply_request(message)
        elif not isinstance(message, Declined):
            self._apply_fact(message)

    def _apply_request(self, request: Request) -> None:
        current = self.tries[request.ticket]
        current.stopped = isinstance(request, Stopped)
        match request:
            case Told():
                current.notes += 1
                current.question = None
                current.as_is = False
                current.paid.clear()
            case Retried(how=Retry.AS_IS):
                self.tries[request.ticket] = Attempt(
                    as_is=True,
                    catching_up=current.catching_up,
                    # A race that it has lost meanwhile is still no fault of its own.
                    built=current.built,
                    rests_on=current.rests_on,
                    ground_mended=current.ground_mended,
                )
                self._note_mending(request.ticket)
            case Retried(how=Retry.FRESH):
                self.tries[request.ticket] = Attempt()

    def _apply_event(self, event: Event) -> None:
        order = self.running.pop(event.order)
        match event:
            case Passed(cold=True) if isinstance(order, Advance):
                self._passed_cold[order.candidate] = order.cold
            case Proved(red=""):
                self._prove(event.commit)
                self.red_commits.clear()
            case Proved():
                # Output differs from one time to the next, and the fix worker's paid report is for the first.
                self.red_proof = self._red_proofs.setdefault((event.commit, event.red), event)
                self.disproven.add(event.commit)
                self.red_commits.add(event.commit)
            case Worked():
                current = self.tries[event.ticket]
                current.after = None
                current.built = current.built or event
                current.changed = event.changed
            case Setback(step=Step.CONTROL, cause=Cause.OUTAGE) if isinstance(order, Advance):
                self.disproven.add(order.base)
                if event.timed_out:
                    self.hang = event
            case Setback(step=Step.RESOLVE, cause=Cause.UNRESOLVED | Cause.ONE_SIDED):
                self.tries[event.ticket].resolver_setbacks.append(event)

    def _apply_instruction(self, instruction: Instruction) -> None:
        if isinstance(instruction, Order):
            self.running[instruction.order] = instruction
            self.last_order = instruction.order
        match instruction:
            case Work():
                current = self.tries[instruction.ticket]
                current.has_turn = current.collision is not None
                current.rests_on.update(offer.ticket for offer in instruction.rests_on)
            case Advance(step=Step.MERGE):
                self._leave_line(instruction.ticket)
                self._line[instruction.ticket] = None
            case SendBack():
                self._send_back(instruction.setback)
            case FinishTicket(why=FinishReason.QUESTION):
                self.tries[instruction.ticket].question = instruction.setback
            case FinishTicket(used_up=True):
                self._end_try(instruction)
            case TicketPlanned() if instruction.fix_round:
                self.fixes[instruction.ticket] = None
            case Reviewed():
                self.reviews.append(instruction)
                if not instruction.void:
                    self.tries[WHOLE_RUN].paid.clear()

    def _send_back(self, setback: Setback) -> None:
        current = self.tries[setback.ticket]
        current.after = setback
        current.counted[Cause.STALE if current.is_excused(setback.cause) else setback.cause] += 1
        self._leave_line(setback.ticket)
        current.collision = setback if setback.cause in (Cause.CONFLICT, Cause.RACED) else None
        current.has_turn = False
        if setback.cause is Cause.RED and setback.timed_out:
            current.has_hung = True
        if setback.cause is Cause.RACED:
            current.raced_at = setback.tip
        if setback.cause is not Cause.CONFLICT:  # which is for the resolver, and leaves the work as it is
            current.paid.clear()
            current.as_is = False
            current.in_session = False
        if setback.cause not in (Cause.CONFLICT, *CHECKPOINTS):
            current.rests_on.clear()
            current.ground_mended = False

    def _end_try(self, settle: FinishTicket) -> None:
        assert settle.setback
        ended = self.tries[settle.ticket]
        fresh = Attempt(catching_up=ended.catching_up)
        fresh.after = structs.replace(settle.setback, cause=Cause.FATAL, reason=settle.reason)
        if settle.work_stands:
            fresh.as_is = ended.as_is
            fresh.paid = {key: paid for key, paid in ended.paid.items() if paid.by_worker}
        self.tries[settle.ticket] = fresh

    def _apply_fact(self, fact: facts.Fact) -> None:
        match fact:
            case facts.Started():  # whatever was under way has been cut off
                self.running.clear()
                self._calls.clear()
                self.previous_queue_order = list(self._line)
                self.hang = None
                self.red_proof = None
            case facts.Baselined() if not self._has_landed_warm:  # it runs no landed ticket's Validation
                self._prove(fact.commit)
            case facts.Baselined():
                self.last_proven = fact.commit
            case facts.Ended(outcome=facts.RunOutcome.DONE | facts.RunOutcome.FAILED):
                self.fix_rounds_used = 0
            case facts.AgentCalled():
                self._calls[fact.n] = fact
                if self._work_behind(fact):
                    self.tries[fact.ticket].in_session = True
                    self.tries[fact.ticket].reworded = False
                    self._leave_line(fact.ticket)
            case facts.TicketEdited():
                self.tries[fact.plan.ticket].reworded = True
            case facts.JobCutOff():
                self._calls.pop(fact.n, None)
            case facts.AgentReplied():
                called = self._calls.pop(fact.n)
                if fact.report:
                    self._pay(called, fact)
            case facts.CatchingUp():
                self.tries[fact.ticket].catching_up = True
            case facts.CaughtUp() | facts.WorktreePlanned():
                self.tries[fact.ticket].catching_up = False
                self.tries[fact.ticket].resolver_setbacks = []
            case facts.TicketsRenamed():
                self.tries.update({new: self.tries.pop(old, Attempt()) for old, new in fact.ids})
            case facts.Landing():
                self._landings[fact.ticket] = fact
            case facts.Undone():
                del self._landings[fact.ticket]
            case facts.Landed():
                self._land(self._landings.pop(fact.ticket))

    def _prove(self, commit: str) -> None:
        self.proven.add(commit)
        self.last_proven = commit
        self._has_landed_warm = False
        self.red_proof = None

    def _work_behind(self, called: facts.AgentCalled) -> Work | None:
        order = None if called.order is None else self.running.get(called.order)
        return order if isinstance(order, Work) else None

    def _pay(self, called: facts.AgentCalled, replied: facts.AgentReplied) -> None:
        current = self.tries[called.ticket]
        work = self._work_behind(called)
        current.paid[called.key] = Paid(called, replied, by_worker=work is not None)
        if work:
            current.built = None
            current.notes = max(current.notes - work.notes, 0)
            self._note_mending(called.ticket)

    def _note_mending(self, id: TicketId) -> None:
        for other in self.tries.values():
            if id in other.rests_on:
                other.ground_mended = True

    def _leave_line(self, id: TicketId) -> None:
        self._line.pop(id, None)
        if id in self.previous_queue_order:
            self.previous_queue_order.remove(id)

    def _land(self, landing: facts.Landing) -> None:
        self.tries[landing.ticket] = Attempt()
        self._leave_line(landing.ticket)
        if landing.candidate is None:
            return
        if landing.ticket in self.fixes and self.red_proof:  # the fixes were held to all that was red
            self.red_commits.clear()
        if landing.candidate not in self._passed_cold:
            self._has_landed_warm = True
        elif self._passed_cold[landing.candidate] or not self._has_landed_warm:
            self._prove(landing.new)
        if landing.ticket in self.fixes:
            self.fixes[landing.ticket] = landing
            self.fix_rounds_used += 1
        else:
            self.fix_rounds_used = 0

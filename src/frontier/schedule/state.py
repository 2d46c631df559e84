"""What the scheduler must remember from one invocation to the next, and the one reducer that changes it.

A live run applies each event, instruction and fact as it happens. Resuming applies the same ones from the ledger.
Instructions are replayed and not decided again, so a ledger means the same to a release that would decide otherwise.
Any fact that a decision depends on is kept here alone: `History`, which views read, looks it up.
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
    Outcome,
    Reviewed,
    SendBack,
    TicketPlanned,
    Work,
)
from frontier.model.requests import Declined, Request, Retried, Retry, Stopped, Told


@dataclass(frozen=True)
class PaidAnswer:
    """An agent's report that still stands, so that the same question is not asked again."""

    called: facts.AgentCalled
    replied: facts.AgentReplied
    by_worker: bool


@dataclass
class Attempt:
    """What a ticket has used and been told, from its first worker until it lands or fails."""

    begun: bool = False  # a worker has been called, or the user has done the work
    setback_to_answer: Setback | None = None  # for the next worker
    charged: Counter[Cause] = field(default_factory=Counter)  # how often each cause has sent the ticket back
    paid: dict[str, PaidAnswer] = field(default_factory=dict)  # by the key of the question
    has_hung: bool = False  # the ticket's own work has made a command time out

    # The branch
    as_built: Worked | None = None  # the branch as its worker last left it, before any catch-up
    changed: tuple[str, ...] = ()  # the paths that the branch now changes
    base_candidate: CandidateId | None = None  # the candidate that an eager worker started on, until that one lands
    last_seen: str = ""  # the accepted commit whose work the worker is known to have been shown

    # A collision with accepted work
    collision: Setback | None = None  # the conflict or lost race from which the ticket has to catch up
    has_conflict_lock: bool = False  # that catch-up has been dispatched; see `conflict_locks.py`
    catching_up: facts.CatchingUp | None = None  # the merge that is unfinished in the worktree
    resolver_setbacks: list[Setback] = field(default_factory=list)  # in that merge

    # The user
    question: Setback | None = None  # the worker's question, until the user answers
    stopped: bool = False  # by the user
    as_is: bool = False  # the user has finished the work
    notes: int = 0  # how many of the user's notes no worker has been told
    can_resume: bool = False  # the worker's session can be resumed with only the new notes
    reworded: bool = False  # the user has edited the ticket since its latest worker was called

    def is_excused(self, cause: Cause) -> bool:
        """Return whether a setback is free, because the work was held to a wording that its worker has not seen."""
        return self.reworded and cause in (Cause.REFUSED, Cause.RED, Cause.UNMET)

    def restart_as(self, fresh: "Attempt") -> None:
        """Take on all the values of a fresh attempt. The object stays, as the scheduler and the history hold it."""
        vars(self).update(vars(fresh))


@dataclass
class RunState:
    """The fold of a run's ledger that the scheduler decides by."""

    attempts: defaultdict[TicketId, Attempt] = field(default_factory=lambda: defaultdict(Attempt))
    running: dict[OrderId, Order] = field(default_factory=dict)
    last_order: int = 0
    previous_queue_order: list[TicketId] = field(default_factory=list)  # the last invocation's, until merged again
    open_landings: dict[TicketId, facts.Landing] = field(default_factory=dict)  # neither completed nor undone
    landings: list[facts.Landing] = field(default_factory=list)  # of accepted work, oldest first

    # The review
    reviews: list[Reviewed] = field(default_factory=list)
    fixes: dict[TicketId, facts.Landing | None] = field(default_factory=dict)  # each round, and how it landed
    fix_rounds_used: int = 0  # since the last ticket landed, and since an invocation last ran to its end

    # What is known of the integration branch's commits
    proven: set[str] = field(default_factory=set)  # the commits that have passed in a cold lane
    last_proven: str = ""
    disproven: set[str] = field(default_factory=set)  # the commits that have failed in a cold lane
    red_commits: set[str] = field(default_factory=set)  # those whose final check failed, until its commands pass cold
    red_proof: Proved | None = None  # the failed final check of the branch's tip, in this invocation
    timed_out_control: Setback | None = None  # in this invocation

    _queue_order: dict[TicketId, None] = field(default_factory=dict)  # the tickets with a candidate, as merged
    _built_on: dict[CandidateId, list[Attempt]] = field(default_factory=dict)  # the eager work on each candidate
    _first_red_proofs: dict[tuple[str, str], Proved] = field(default_factory=dict)  # by commit and sentence
    _passed_cold: dict[CandidateId | None, bool] = field(default_factory=dict)  # True if held to every Validation
    _has_landed_warm: bool = False  # since the last proof
    _open_calls: dict[JobId, facts.AgentCalled] = field(default_factory=dict)

    @property
    def next_order(self) -> OrderId:
        return OrderId(self.last_order + 1)

    @property
    def review(self) -> Reviewed | None:
        """Return the latest review's verdict, if there is one."""
        return self.reviews[-1] if self.reviews else None

    def paid_answer(self, ticket: TicketId, key: str) -> PaidAnswer | None:
        """Return the answer that a ticket has already paid for under this key, if it still stands."""
        return self.attempts[ticket].paid.get(key)

    def apply(self, record: Event | Instruction | facts.Fact | Request | Declined) -> None:
        """Change the state by one line of the ledger."""
        if isinstance(record, Event):
            self._apply_event(record)
        elif isinstance(record, Instruction):
            self._apply_instruction(record)
        elif isinstance(record, Request):
            self._apply_request(record)
        elif not isinstance(record, Declined):
            self._apply_fact(record)

    def _apply_request(self, request: Request) -> None:
        """Update a ticket's attempt for what the user has asked: to stop, to be told something, or to retry."""
        attempt = self.attempts[request.ticket]
        attempt.stopped = isinstance(request, Stopped)
        match request:
            case Told():
                attempt.notes += 1
                attempt.question = None
                attempt.as_is = False
                attempt.paid.clear()
            case Retried(how=Retry.AS_IS):
                attempt.restart_as(
                    Attempt(
                        begun=True,
                        as_is=True,
                        catching_up=attempt.catching_up,
                        # A race that it has lost meanwhile is still no fault of its own.
                        as_built=attempt.as_built,
                        base_candidate=attempt.base_candidate,
                    )
                )
            case Retried(how=Retry.FRESH):
                attempt.restart_as(Attempt())

    def _apply_event(self, event: Event) -> None:
        """Close the order that an event ends, and remember what the event has shown."""
        order = self.running.pop(event.order)
        match event:
            case Passed(cold=True) if isinstance(order, Advance):
                self._passed_cold[order.candidate] = order.cold
            case Proved(red=""):
                self._mark_proven(event.commit)
                self.red_commits.clear()
            case Proved():
                # Output differs from one time to the next, and the fix worker's paid report is for the first.
                self.red_proof = self._first_red_proofs.setdefault((event.commit, event.red), event)
                self.disproven.add(event.commit)
                self.red_commits.add(event.commit)
            case Worked():
                attempt = self.attempts[event.ticket]
                attempt.setback_to_answer = None
                attempt.as_built = attempt.as_built or event
                attempt.changed = event.changed
            case Setback(step=Step.CONTROL, cause=Cause.OUTAGE) if isinstance(order, Advance):
                self.disproven.add(order.base)
                if event.timed_out:
                    self.timed_out_control = event
            case Setback(step=Step.RESOLVE, cause=Cause.UNRESOLVED | Cause.ONE_SIDED):
                self.attempts[event.ticket].resolver_setbacks.append(event)

    def _apply_instruction(self, instruction: Instruction) -> None:
        """Remember an order as running, and what an instruction changes for its ticket."""
        if isinstance(instruction, Order):
            self.running[instruction.order] = instruction
            self.last_order = instruction.order
        match instruction:
            case Work():
                attempt = self.attempts[instruction.ticket]
                attempt.has_conflict_lock = attempt.collision is not None
            case Advance(step=Step.MERGE):
                self._forget_queue_position(instruction.ticket)
                self._queue_order[instruction.ticket] = None
            case SendBack():
                self._send_back(instruction.setback)
            case FinishTicket(why=FinishReason.QUESTION):
                self.attempts[instruction.ticket].question = instruction.setback
            case FinishTicket(outcome=Outcome.DONE | Outcome.DROPPED):
                self.attempts[instruction.ticket].question = None
            case FinishTicket(used_up=True):
                self._end_attempt(instruction)
            case TicketPlanned() if instruction.fix_round:
                self.fixes[instruction.ticket] = None
            case Reviewed():
                self.reviews.append(instruction)
                if not instruction.void:
                    self.attempts[WHOLE_RUN].paid.clear()

    def _send_back(self, setback: Setback) -> None:
        """Charge a ticket with a setback, and forget what that setback has made void."""
        attempt = self.attempts[setback.ticket]
        attempt.begun = True
        attempt.setback_to_answer = setback
        if not attempt.is_excused(setback.cause):
            attempt.charged[setback.cause] += 1
        self._forget_queue_position(setback.ticket)
        attempt.collision = setback if setback.cause in (Cause.CONFLICT, Cause.RACED) else None
        attempt.has_conflict_lock = False
        if setback.cause is Cause.RED and setback.timed_out:
            attempt.has_hung = True
        if setback.cause is Cause.RACED:
            attempt.last_seen = setback.tip
        if setback.cause is not Cause.CONFLICT:  # a conflict is for the resolver, and leaves the work as it is
            attempt.paid.clear()
            attempt.as_is = False
            attempt.can_resume = False
        if setback.cause not in (Cause.CONFLICT, *CHECKPOINTS):
            attempt.base_candidate = None

    def _end_attempt(self, finish: FinishTicket) -> None:
        """Give a ticket full allowances for its next attempt, whose worker is told why this one ended."""
        assert finish.setback
        ended = self.attempts[finish.ticket]
        fresh = Attempt(catching_up=ended.catching_up)
        fresh.setback_to_answer = structs.replace(finish.setback, cause=Cause.FATAL, reason=finish.reason)
        if finish.work_stands:
            fresh.as_is = ended.as_is
            fresh.paid = {key: paid for key, paid in ended.paid.items() if paid.by_worker}
            fresh.begun = fresh.as_is or bool(fresh.paid)
        ended.restart_as(fresh)

    def _apply_fact(self, fact: facts.Fact) -> None:
        """Remember what later decisions need of a fact that a step has reported."""
        match fact:
            case facts.Started():  # whatever was under way has been cut off
                self.running.clear()
                self._open_calls.clear()
                self.previous_queue_order = list(self._queue_order)
                self.timed_out_control = None
                self.red_proof = None
            case facts.Baselined() if not self._has_landed_warm:  # a baseline runs no landed ticket's Validation
                self._mark_proven(fact.commit)
            case facts.Baselined():
                self.last_proven = fact.commit
            case facts.Ended(outcome=facts.RunOutcome.DONE | facts.RunOutcome.FAILED):
                self.fix_rounds_used = 0
            case facts.AgentCalled():
                self._open_calls[fact.n] = fact
                if work := self._work_order_of(fact):
                    self._note_worker_called(work)
            case facts.TicketEdited():
                self.attempts[fact.plan.ticket].reworded = True
            case facts.JobCutOff():
                self._open_calls.pop(fact.n, None)
            case facts.AgentReplied():
                called = self._open_calls.pop(fact.n)
                if fact.report:
                    self._keep_answer(called, fact)
            case facts.CatchingUp():
                self.attempts[fact.ticket].catching_up = fact
            case facts.CaughtUp() | facts.WorktreePlanned():
                self.attempts[fact.ticket].catching_up = None
                self.attempts[fact.ticket].resolver_setbacks = []
            case facts.TicketsRenamed():
                self._rename_attempts(fact)
            case facts.Landing():
                self.open_landings[fact.ticket] = fact
            case facts.Undone():
                del self.open_landings[fact.ticket]
            case facts.Landed():
                self._complete_landing(self.open_landings.pop(fact.ticket))

    def _mark_proven(self, commit: str) -> None:
        """Note that a commit has passed in a cold lane, which settles any red final check and any warm landing."""
        self.proven.add(commit)
        self.last_proven = commit
        self._has_landed_warm = False
        self.red_proof = None

    def _work_order_of(self, called: facts.AgentCalled) -> Work | None:
        """Return the Work order for which an agent was called, or None if the agent is no worker."""
        order = None if called.order is None else self.running.get(called.order)
        return order if isinstance(order, Work) else None

    def _note_worker_called(self, work: Work) -> None:
        """Mark an attempt as begun and resumable, record the candidate under it, and drop its place in the queue."""
        attempt = self.attempts[work.ticket]
        attempt.begun = True
        attempt.can_resume = True
        attempt.reworded = False
        self._forget_queue_position(work.ticket)
        if not work.ahead:
            return
        if landing := next((landing for landing in self.landings if landing.candidate == work.ahead[-1]), None):
            attempt.last_seen = landing.new  # it landed while the worktree was set up
        else:
            attempt.base_candidate = work.ahead[-1]
            self._built_on.setdefault(attempt.base_candidate, []).append(attempt)

    def _keep_answer(self, called: facts.AgentCalled, replied: facts.AgentReplied) -> None:
        """Keep a report under its question's key, so that it is not paid for twice."""
        attempt = self.attempts[called.ticket]
        work = self._work_order_of(called)
        attempt.paid[called.key] = PaidAnswer(called, replied, by_worker=work is not None)
        if work:
            attempt.as_built = None
            attempt.notes = max(attempt.notes - work.notes, 0)

    def _rename_attempts(self, renamed: facts.TicketsRenamed) -> None:
        """File the attempts of renumbered tickets under their new ids."""
        moved = {new: self.attempts.pop(old, Attempt()) for old, new in renamed.ids}
        for id, attempt in moved.items():
            if attempt.catching_up:
                attempt.catching_up = structs.replace(attempt.catching_up, ticket=id)
        self.attempts.update(moved)

    def _forget_queue_position(self, id: TicketId) -> None:
        """Forget a ticket's place in the order of merging, so that it does not claim that place after a kill."""
        self._queue_order.pop(id, None)
        if id in self.previous_queue_order:
            self.previous_queue_order.remove(id)

    def _complete_landing(self, landing: facts.Landing) -> None:
        """End the attempt of a ticket that has landed, and note what the landing proves of the branch."""
        self.attempts[landing.ticket].restart_as(Attempt())
        self._forget_queue_position(landing.ticket)
        if landing.candidate is None:  # only its status has landed
            return
        self.landings.append(landing)
        for attempt in self._built_on.pop(landing.candidate, ()):
            if attempt.base_candidate == landing.candidate:
                attempt.base_candidate = None
                attempt.last_seen = landing.new
        if landing.ticket in self.fixes and self.red_proof:  # the fixes were held to all that was red
            self.red_commits.clear()
        if landing.candidate not in self._passed_cold:
            self._has_landed_warm = True
        elif self._passed_cold[landing.candidate] or not self._has_landed_warm:
            self._mark_proven(landing.new)
        if landing.ticket in self.fixes:
            self.fixes[landing.ticket] = landing
            self.fix_rounds_used += 1
        else:
            self.fix_rounds_used = 0

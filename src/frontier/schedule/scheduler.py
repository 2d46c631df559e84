"""The scheduler: it takes an event and returns instructions, and nothing else changes its state.

    blocked -> frontier -> a worker's slot -> the queue -> accepted
                  ^              |                |
                  +-- setback ---+----------------+----> failed, or waiting

Each `Work` and `Advance` is a job that ends in exactly one event. The run is over when no job is running.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from frontier.schedule.messages import (
    Cause,
    Event,
    Instruction,
    Outcome,
    Passed,
    Setback,
    Settle,
    Step,
    Work,
    Worked,
)
from frontier.schedule.queue import Entry, Queue

MOST_CHECKPOINTS = 10
OBJECTION_ROUNDS = 2
_FOLLOWED_UP = {Cause.VOID, Cause.REFUSED, Cause.RED, Cause.UNMET}
_STUCK = {Cause.TRIAGE, Cause.CHECKPOINT, Cause.STALLED}


@dataclass(frozen=True)
class Node:
    """What the scheduler knows of a ticket, a round of review fixes or a relay."""

    id: str
    blocked_by: tuple[str, ...] = ()  # other nodes
    steps: tuple[Step, ...] = (Step.MERGE, Step.TEST, Step.JUDGE, Step.LAND)
    exclusive: frozenset[str] = frozenset()
    sensitive: bool = False  # works alone, and does not land over its reviewer's objection
    checkpoints: int = MOST_CHECKPOINTS
    asks_for_help: bool = False  # a relay: where a ticket would be stuck and fail, it waits for the user
    built: bool = False  # goes straight to acceptance
    resumed: bool = False  # an earlier invocation was cut off in the middle of it
    after: Setback | None = None  # what that one had sent it back for
    had: tuple[Cause, ...] = ()  # and the setbacks that it had counted


@dataclass(frozen=True)
class Limits:
    jobs: int = 4
    lanes: int = 4
    follow_ups: int = 2
    keep_going: bool = False


@dataclass
class _Ticket:
    node: Node
    rank: int
    blockers: set[str]
    started: bool
    after: Setback | None
    had: Counter[Cause] = field(default_factory=Counter)


class Scheduler:
    def __init__(self, nodes: Sequence[Node], base: str, limits: Limits) -> None:
        """`nodes` come lowest number first."""
        self.limits = limits
        self.queue = Queue(base, limits.lanes)
        self.open = {
            node.id: _Ticket(node, rank, set(node.blocked_by), node.resumed, node.after, Counter(node.had))
            for rank, node in enumerate(nodes)
        }
        self.dependents: dict[str, list[str]] = defaultdict(list)
        for node in nodes:
            for blocker in node.blocked_by:
                self.dependents[blocker].append(node.id)
        self.frontier: list[tuple[bool, int, str]] = []  # a heap: started tickets, then by number
        self.working: dict[str, int] = {}  # ticket -> slot
        self.failing = ""  # why no new ticket starts
        self.halted = ""  # why no worker starts at all

    @property
    def busy(self) -> bool:
        return bool(self.working or self.queue.running)

    def start(self) -> list[Instruction]:
        for ticket in self.open.values():
            if not ticket.blockers:
                self._release(ticket)
        return list(self._proceed())

    def handle(self, event: Event) -> list[Instruction]:
        if isinstance(event, Setback) and event.cause is Cause.HALT:
            self.halted = self.halted or event.reason
        from_lane = not isinstance(event, Worked) and event.lane
        return [*(self._from_lane(event) if from_lane else self._from_worker(event)), *self._proceed()]

    def _from_worker(self, event: Event) -> Iterator[Instruction]:
        del self.working[event.ticket]
        if isinstance(event, Setback):
            yield from self._send_back(event)
        elif isinstance(event, Worked):
            self._enqueue(self.open[event.ticket].node, event.head)

    def _from_lane(self, event: Event) -> Iterator[Instruction]:
        assert not isinstance(event, Worked)
        if not (candidate := self.queue.current(event.lane)):
            return
        if isinstance(event, Setback) and self._worker_prevails(event):
            candidate.after, event = event, Passed(event.ticket, event.lane, Step.REVIEW)
        if isinstance(event, Setback):
            yield from self.queue.set_back(candidate, event)
        else:
            yield from self.queue.passed(candidate, event)
            if event.step is Step.LAND:
                yield from self._accept(event.ticket)
            elif event.step is Step.HOLD and candidate.after:
                yield from self._fail(candidate.after)
        for setback in self.queue.thrown_out():
            yield from self._send_back(setback)

    def _worker_prevails(self, setback: Setback) -> bool:
        ticket = self.open[setback.ticket]
        deadlock = setback.cause is Cause.OBJECTION and ticket.had[Cause.OBJECTION] >= OBJECTION_ROUNDS
        return deadlock and (not ticket.node.sensitive or Step.APPROVE in ticket.node.steps)

    def _send_back(self, setback: Setback) -> Iterator[Instruction]:
        """A setback counts: the ticket goes to a worker again if its allowance lasts."""
        ticket, cause = self.open[setback.ticket], setback.cause
        stalled_twice = cause is Cause.STALLED and ticket.after is not None and ticket.after.cause is Cause.STALLED
        ticket.had[cause] += 1
        ticket.after = setback
        if cause is Cause.TRIAGE:
            self._stop_starting(setback.ticket)
            self.queue.line.append(Entry(setback.ticket, "", (Step.HOLD,), after=setback))
        elif cause in (Cause.WAIT, Cause.HALT):
            yield self._settle(setback.ticket, Outcome.WAITING, setback.reason, setback.detail)
        elif cause is Cause.OBJECTION and ticket.had[cause] > OBJECTION_ROUNDS:
            relay = ticket.node.asks_for_help
            reason = f"{setback.reason} That is its third review{'' if relay else '; decide with --approve'}."
            yield self._settle(setback.ticket, Outcome.WAITING, reason, setback.detail, used_up=relay)
        elif stalled_twice:
            yield from self._fail(setback, "Two checkpoints in a row changed nothing.")
        elif ticket.had[Cause.CHECKPOINT] + ticket.had[Cause.STALLED] > ticket.node.checkpoints:
            yield from self._fail(setback, f"It was still unfinished after {ticket.node.checkpoints + 1} agents.")
        elif cause is Cause.FATAL or sum(ticket.had[c] for c in _FOLLOWED_UP) > self.limits.follow_ups:
            yield from self._fail(setback)
        else:
            self._release(ticket)

    def _accept(self, id: str) -> Iterator[Instruction]:
        yield self._settle(id, Outcome.ACCEPTED)
        for ticket in (self.open[dependent] for dependent in self.dependents[id] if dependent in self.open):
            ticket.blockers.discard(id)
            if not ticket.blockers:
                self._release(ticket)

    def _fail(self, setback: Setback, reason: str = "") -> Iterator[Instruction]:
        self._stop_starting(setback.ticket)
        stuck = self.open[setback.ticket].node.asks_for_help and setback.cause in _STUCK
        outcome = Outcome.WAITING if stuck else Outcome.FAILED
        yield self._settle(setback.ticket, outcome, reason or setback.reason, setback.detail, used_up=True)
        behind = list(self.dependents[setback.ticket])
        while behind:
            if (id := behind.pop()) in self.open:
                yield self._settle(id, Outcome.BLOCKED, f"It needs {setback.ticket}, which failed.")
                behind += self.dependents[id]

    def _stop_starting(self, failed: str) -> None:
        if not self.limits.keep_going and not self.failing:
            self.failing = f"It was not started, because {failed} failed (--keep-going starts such tickets)."

    def _settle(self, id: str, outcome: Outcome, reason: str = "", detail: str = "", used_up: bool = False) -> Settle:
        del self.open[id]
        return Settle(id, outcome, reason, detail, used_up)

    def _release(self, ticket: _Ticket) -> None:
        if not ticket.node.built or ticket.after:
            heapq.heappush(self.frontier, (not ticket.started, ticket.rank, ticket.node.id))
        elif not (self.failing or self.halted):
            ticket.started = True
            self._enqueue(ticket.node, self.queue.base)

    def _enqueue(self, node: Node, head: str) -> None:
        self.queue.line.append(Entry(node.id, head, node.steps, node.exclusive))

    def _proceed(self) -> Iterator[Instruction]:
        yield from self.queue.advance(name for id in self.working for name in self.open[id].node.exclusive)
        yield from self._dispatch()
        if not self.busy:
            for id, ticket in list(self.open.items()):
                waits = f"It waits for {', '.join(sorted(ticket.blockers))}." if ticket.blockers else ""
                reason = waits or self.halted or self.failing
                assert reason, f"{id} can neither start nor say why"
                yield self._settle(id, Outcome.WAITING, reason)

    def _dispatch(self) -> Iterator[Instruction]:
        passed_over = []
        while self.frontier and len(self.working) < self.limits.jobs and not self.halted:
            ticket = self.open[self.frontier[0][2]]
            if self.failing and not ticket.started:
                break
            entry = heapq.heappop(self.frontier)
            if self._clashes(ticket.node):
                passed_over.append(entry)
                continue
            ticket.started = True
            slot = min(set(range(1, len(self.working) + 2)) - set(self.working.values()))
            self.working[ticket.node.id] = slot
            yield Work(ticket.node.id, slot, self.queue.base, ticket.after)
        for entry in passed_over:
            heapq.heappush(self.frontier, entry)

    def _clashes(self, node: Node) -> bool:
        others = [self.open[id].node for id in self.working]
        if any(node.sensitive or other.sensitive or node.exclusive & other.exclusive for other in others):
            return True
        return bool(node.exclusive and node.exclusive & self.queue.reserved())

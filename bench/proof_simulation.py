"""The real scheduler in simulated time, with `setup` (and `setup_inputs`), the check, the judge and the review.

git takes no time here. A lane or a worktree is a place that is free from some time on, and is set up or not.
"""

import heapq
import itertools
import random
from collections import defaultdict

from bench.graphs import JOBS, Costs, Graph
from frontier.model import facts
from frontier.model.events import (
    Aborted,
    AbortReason,
    Candidate,
    Cause,
    Compared,
    Diff,
    Passed,
    Prefetched,
    Proved,
    ReviewDone,
    Setback,
    Step,
    Worked,
)
from frontier.model.instructions import (
    Advance,
    Cancel,
    Compare,
    JudgeEarly,
    PrefetchOrder,
    PrepareWorktree,
    Prove,
    ReviewEarly,
    RunReview,
    WarmUpLane,
    Work,
)
from frontier.model.reports import Report, Verdict
from frontier.schedule.limits import Limits, ReviewPolicy
from frontier.schedule.scheduler import Scheduler
from frontier.schedule.state import RunState
from frontier.schedule.ticket import TicketSpec

LENSES = 4


class Run:
    def __init__(self, graph: Graph, costs: Costs, seed: int, eager: bool, red: float = 0) -> None:
        """`red` is the share of tickets whose first branch fails the check. Mending one takes half as long."""
        self.graph = graph
        self.now = 0.0
        self.calls = 0
        self._costs = costs
        self._agent = {ticket.id: ticket.agent for ticket in graph}
        rng = random.Random(seed)
        self._broken = {ticket.id for ticket in graph if rng.random() < red}
        limits = Limits(JOBS, JOBS, eager=eager, prepares_worktrees=True, warms_lanes=True, review_follows=True)
        self._scheduler = Scheduler(RunState(), "base", limits)
        self._events: list = []  # a heap
        self._numbers = itertools.count()
        self._ready: dict[object, float] = {}  # the places that are set up, each since when
        self._built: set[str] = set()
        self._holds: dict[str, set[str]] = defaultdict(set)  # each commit's tickets
        self._early_calls: dict[tuple[str, int], int] = {}  # by kind and candidate, until their answers are used
        self._cut_off: set[tuple[str, int]] = set()  # those that were cancelled before they had answered
        self._last_landed = 0
        self._merged_onto: dict[str, str] = {}

    def play(self) -> "Run":
        scheduler = self._scheduler
        scheduler.awaits_baseline = True
        self._at(self._set_up(("lane", 1)) + self._costs.check, None)
        self._drive(scheduler.add(TicketSpec(ticket.id, ticket.blocked_by) for ticket in self.graph))
        assert not scheduler.cut_short
        self._drive([*scheduler.start_proof(), *scheduler.start_review(ReviewPolicy("base", 1))])
        return self

    @property
    def wasted(self) -> int:
        """Return the number of calls whose answer was about something that never landed."""
        return sum(self._early_calls.values())

    def _drive(self, instructions: list) -> None:
        while True:
            for instruction in instructions:
                self._obey(instruction)
            if not self._events:
                return
            self.now, _, event = heapq.heappop(self._events)
            if isinstance(event, Passed) and event.step is Step.LAND:
                self._note_landing(event)
            instructions = self._scheduler.handle(event) if event else self._scheduler.end_baseline()

    def _at(self, time: float, event: object) -> None:
        heapq.heappush(self._events, (time, next(self._numbers), event))

    def _set_up(self, place: object, afresh: bool = False) -> float:
        if afresh or place not in self._ready:
            self._ready[place] = self.now + self._costs.setup
        return max(self.now, self._ready[place])

    def _obey(self, instruction: object) -> None:
        costs = self._costs
        match instruction:
            case PrepareWorktree():
                self._at(self._set_up(instruction.ticket), Prefetched(instruction.order))
            case WarmUpLane():
                place = ("twin" if instruction.for_judge else "lane", instruction.lane)
                self._at(self._set_up(place), Prefetched(instruction.order))
            case Work():
                self._work(instruction)
            case Advance():
                self._advance(instruction)
            case JudgeEarly(test=test):
                self._ask_early("judge", test.candidate, 1)
                self._at(self._set_up(("twin", test.lane)) + costs.judge, Prefetched(instruction.order))
            case ReviewEarly():
                self._ask_early("review", instruction.candidates[-1], LENSES)
                self._at(self.now + costs.reviewer, Prefetched(instruction.order))
            case Cancel():
                self._cancel(instruction)
            case Prove():
                self._at(self.now + costs.setup + costs.check, Proved(instruction.order, instruction.commit))
            case Compare():
                self._at(self.now, Compared(instruction.order, Diff("base", instruction.head, "hash")))
            case RunReview():
                end = self._answer("review", self._last_landed, costs.reviewer, LENSES)
                self._at(end, ReviewDone(instruction.order, Report(verdict=Verdict.SHIP)))

    def _ask_early(self, kind: str, candidate: int, calls: int) -> None:
        self.calls += calls
        self._early_calls[kind, candidate] = calls

    def _answer(self, kind: str, candidate: int, seconds: float, calls: int) -> float:
        if (kind, candidate) in self._early_calls and (kind, candidate) not in self._cut_off:
            del self._early_calls[kind, candidate]
            return self.now
        self.calls += calls
        return self.now + seconds

    def _work(self, order: Work) -> None:
        id = order.ticket
        seconds = 0.0
        if id not in self._built:
            seconds = self._agent[id]
        elif order.after:
            seconds = self._agent[id] / 2
            self._broken.discard(id)
        self.calls += seconds > 0
        self._built.add(id)
        fork = f"commit {order.ahead[-1]}" if order.ahead else order.base
        self._at(self._set_up(id) + seconds, Worked(order.order, id, f"work on {id}", fork))

    def _advance(self, order: Advance) -> None:
        id, step, lane = order.ticket, order.step, ("lane", order.lane)
        commit = f"commit {order.candidate or order.order}"
        end = self.now
        event = Passed(order.order, id, step, commit)
        if step is Step.MERGE and order.speculative and not self._is_under(order.fork, order.onto):
            event = Aborted(order.order, id, step, AbortReason.NEEDS_ACCEPTED_BASE)
        elif step is Step.MERGE:
            self._merged_onto[commit] = order.onto
            self._holds[commit] = self._holds[order.onto] | {id}
            event = Passed(order.order, id, step, commit, Candidate(order.order, id, order.onto, order.head, commit))
        elif step in (Step.TEST, Step.CONTROL, Step.AS_BUILT):
            is_cold = order.cold or order.red_at is not None
            end = self._set_up(lane, afresh=is_cold) + self._costs.check
            event = Passed(order.order, id, step, cold=is_cold)
            if step is not Step.CONTROL and self._holds[commit] & self._broken:
                event = Setback(order.order, id, step, Cause.RED)
        elif step is Step.JUDGE:
            end = self._answer("judge", order.candidate, self._costs.judge, 1)
        self._at(end, event)
        if isinstance(event, Setback):
            del self._ready[lane]  # it is cold after a candidate that does not land

    def _is_under(self, commit: str, tip: str) -> bool:
        while tip and tip != commit:
            tip = self._merged_onto.get(tip, "")
        return tip == commit

    def _cancel(self, cancel: Cancel) -> None:
        order = self._scheduler.state.running[cancel.order]
        self._events = [item for item in self._events if getattr(item[2], "order", None) != cancel.order]
        heapq.heapify(self._events)
        if isinstance(order, JudgeEarly):
            self._cut_off.add(("judge", order.test.candidate))
        elif isinstance(order, ReviewEarly):
            self._cut_off.add(("review", order.candidates[-1]))
        if isinstance(order, PrefetchOrder):
            self._at(self.now, Prefetched(order.order))
        else:
            self._ready.pop(("lane", order.lane), None)
            self._at(self.now, Aborted(order.order, order.ticket, order.step, AbortReason.CANCELLED))

    def _note_landing(self, event: Passed) -> None:
        state = self._scheduler.state
        self._last_landed = state.running[event.order].candidate
        state.apply(facts.Landing(event.ticket, "", event.commit, "", candidate=self._last_landed))
        state.apply(facts.Landed(event.ticket))

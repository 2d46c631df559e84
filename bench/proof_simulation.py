"""The real scheduler in simulated time, with `setup` (and `setup_inputs`), the check, the judge and the review.

git takes no time here. A lane or a worktree is a place that is free from some time on, and is set up or not.
"""

import heapq
import itertools
import random
from collections import defaultdict

from bench.graphs import JOBS, Costs, Graph
from frontier.model import facts
from frontier.model.events import Candidate, Cause, Compared, Diff, Passed, Proved, ReviewDone, Setback, Step, Worked
from frontier.model.instructions import (
    Advance,
    CallOff,
    Cancel,
    Compare,
    JudgeEarly,
    Prepare,
    Prove,
    ReviewEarly,
    RunReview,
    WarmUp,
    Work,
)
from frontier.model.reports import Report, Verdict
from frontier.schedule.nodes import Limits, ReviewPolicy, TicketSpec
from frontier.schedule.scheduler import Scheduler
from frontier.schedule.state import RunState

LENSES = 4


class Run:
    def __init__(self, graph: Graph, costs: Costs, seed: int, eager: bool, red: float = 0) -> None:
        """`red` is the share of tickets whose first branch fails the check. Mending one takes half as long."""
        self.graph = graph
        self.now = 0.0
        self.calls = 0
        self.wasted = 0  # calls whose answer was about something that never landed
        self._costs = costs
        self._agent = {ticket.id: ticket.agent for ticket in graph}
        rng = random.Random(seed)
        self._broken = {ticket.id for ticket in graph if rng.random() < red}
        limits = Limits(JOBS, JOBS, eager=eager, prepares=True, warms=True, reviews=True)
        self._scheduler = Scheduler(RunState(), "base", limits)
        self._events: list = []  # a heap
        self._numbers = itertools.count()
        self._ready: dict[object, float] = {}  # the places that are set up, each since when
        self._built: set[str] = set()
        self._holds: dict[str, set[str]] = defaultdict(set)  # each commit's tickets
        self._answers: dict[tuple[str, int], float] = {}  # asked early: by kind and candidate, when they come
        self._last_landed = 0

    def play(self) -> "Run":
        scheduler = self._scheduler
        scheduler.awaits_baseline = True
        self._at(self._set_up(("lane", 1)) + self._costs.check, None)
        self._drive(scheduler.add(TicketSpec(ticket.id, ticket.blocked_by) for ticket in self.graph))
        assert not scheduler.cut_short
        self._drive([*scheduler.prove(), *scheduler.open_gate(ReviewPolicy("base", 1))])
        return self

    def _drive(self, instructions: list) -> None:
        while True:
            for instruction in instructions:
                self._obey(instruction)
            if not self._events:
                return
            self.now, _, event = heapq.heappop(self._events)
            if isinstance(event, Passed) and event.step is Step.LAND:
                self._note_landing(event)
            instructions = self._scheduler.handle(event) if event else self._scheduler.baseline_passed()

    def _at(self, time: float, event: object) -> None:
        heapq.heappush(self._events, (time, next(self._numbers), event))

    def _set_up(self, place: object, afresh: bool = False) -> float:
        if afresh or place not in self._ready:
            self._ready[place] = self.now + self._costs.setup
        return max(self.now, self._ready[place])

    def _obey(self, instruction: object) -> None:
        costs = self._costs
        match instruction:
            case Prepare():
                self._set_up(instruction.ticket)
            case WarmUp():
                self._set_up(("twin" if instruction.for_judge else "lane", instruction.lane))
            case Work():
                self._work(instruction)
            case Advance():
                self._advance(instruction)
            case JudgeEarly(beside=order):
                self.calls += 1
                self._answers["judge", order.candidate] = self._set_up(("twin", order.lane)) + costs.judge
            case ReviewEarly():
                self.calls += LENSES
                self._answers["review", instruction.candidates[-1]] = self.now + costs.reviewer
            case CallOff():
                self.wasted += self._answers.pop(("judge", instruction.candidate), None) is not None
                self.wasted += LENSES * (self._answers.pop(("review", instruction.candidate), None) is not None)
            case Cancel():
                self._cancel(instruction)
            case Prove():
                self._at(self.now + costs.setup + costs.check, Proved(instruction.order, instruction.commit))
            case Compare():
                self._at(self.now, Compared(instruction.order, Diff("base", instruction.head, "hash")))
            case RunReview():
                end = self._answer("review", self._last_landed, costs.reviewer, LENSES)
                self._at(end, ReviewDone(instruction.order, Report(verdict=Verdict.SHIP)))

    def _answer(self, kind: str, candidate: int, seconds: float, calls: int) -> float:
        if (kind, candidate) in self._answers:
            return max(self.now, self._answers.pop((kind, candidate)))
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
        self._at(self._set_up(id) + seconds, Worked(order.order, id, f"work on {id}", order.base))

    def _advance(self, order: Advance) -> None:
        id, step, lane = order.ticket, order.step, ("lane", order.lane)
        commit = f"commit {order.candidate or order.order}"
        end = self.now
        event = Passed(order.order, id, step, commit)
        if step is Step.MERGE:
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

    def _cancel(self, cancel: Cancel) -> None:
        order = self._scheduler.state.running[cancel.order]
        self._events = [item for item in self._events if getattr(item[2], "order", None) != cancel.order]
        heapq.heapify(self._events)
        self._ready.pop(("lane", order.lane), None)
        self._at(self.now, Setback(order.order, order.ticket, order.step, Cause.CANCELLED))

    def _note_landing(self, event: Passed) -> None:
        state = self._scheduler.state
        self._last_landed = state.running[event.order].candidate
        state.apply(facts.Landing(event.ticket, "", event.commit, "", candidate=self._last_landed))
        state.apply(facts.Landed(event.ticket))

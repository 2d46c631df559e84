"""The scheduler against a simulated world: seeded graphs, finishing orders and faults."""

import itertools
import random
from collections import Counter

import pytest

from frontier.schedule.messages import (
    Advance,
    Cancel,
    Cause,
    Notice,
    Outcome,
    Passed,
    Setback,
    Settle,
    Step,
    Work,
    Worked,
)
from frontier.schedule.scheduler import Limits, Node, Scheduler

STEPS = (Step.MERGE, Step.TEST, Step.JUDGE, Step.LAND)
RUNS_CODE = (Step.TEST, Step.JUDGE)


class World:
    """Carries out instructions in a random order and asserts the promises as it goes.

    A commit is the set of branch heads that it holds. A head is (ticket, n), new at each visit of a worker.
    """

    def __init__(self, seed, faults=True, fixed_port=False):
        self.random = rng = random.Random(seed)
        ids = [f"{n:02}" for n in range(rng.randint(1, 14))]
        order = rng.sample(ids, len(ids))  # numbers are not a topological order
        self.nodes = {
            id: Node(
                id,
                blocked_by=tuple(other for other in order[: order.index(id)] if rng.random() < 0.2),
                steps=STEPS if rng.random() < 0.8 else (*STEPS[:3], Step.REVIEW, Step.LAND),
                exclusive=frozenset(name for name in "ab" if rng.random() < 0.1),
                sensitive=rng.random() < 0.05,
            )
            for id in ids
        }
        self.limits = Limits(rng.randint(1, 5), rng.randint(1, 5), rng.randint(0, 2), rng.random() < 0.5)
        self.faults, self.fixed_port = faults, fixed_port
        self.guilty = {id for id in ids if faults and rng.random() < 0.4}  # only these ever have a fault of their own
        self.commits, self.numbers = {"base": frozenset()}, itertools.count()
        self.tip, self.broken, self.green, self.judged = "base", set(), set(), set()
        self.jobs, self.cancelled, self.collided, self.settled = [], set(), set(), {}
        self.visits, self.heads, self.started, self.notices = Counter(), {}, set(), []
        self.stopping = self.halted = False
        self.scheduler = Scheduler(list(self.nodes.values()), "base", self.limits)

    def play(self):
        self.obey(self.scheduler.start())
        for _ in range(20_000):
            assert self.scheduler.busy == bool(self.jobs)
            if not self.jobs:
                break
            job = self.jobs.pop(self.random.randrange(len(self.jobs)))
            self.obey(self.scheduler.handle(self.work(job) if isinstance(job, Work) else self.advance(job)))
        assert not self.jobs, "it never ends"
        assert set(self.settled) == set(self.nodes)
        landed = {head for head in self.commits[self.tip] if head[0] != "user"}
        assert landed == {self.heads[id] for id in self.accepted}, "only accepted work lands, and all of it"
        return self

    @property
    def accepted(self):
        return {id for id, outcome in self.settled.items() if outcome is Outcome.ACCEPTED}

    @property
    def workers(self):
        return [job for job in self.jobs if isinstance(job, Work)]

    def commit(self, content):
        self.commits[name := f"c{next(self.numbers)}"] = frozenset(content)
        return name

    def obey(self, instructions):
        for order in instructions:
            match order:
                case Work():
                    self.check_dispatch(order)
                    self.jobs.append(order)
                    self.started.add(order.ticket)
                case Advance():
                    self.check_advance(order)
                    self.jobs.append(order)
                case Cancel():
                    (job,) = (job for job in self.jobs if isinstance(job, Advance) and job.lane == order.lane)
                    assert job.step is not Step.LAND
                    self.cancelled.add(job)
                case Settle():
                    assert order.ticket not in self.settled
                    assert order.reason or order.outcome is Outcome.ACCEPTED
                    self.settled[order.ticket] = order.outcome
                    self.stopping |= order.outcome is Outcome.FAILED and not self.limits.keep_going
                case Notice():
                    self.notices.append(order.text)
        self.check_no_idle_slot()

    def check_dispatch(self, order):
        node = self.nodes[order.ticket]
        assert set(node.blocked_by) <= self.accepted
        assert {self.heads[id] for id in self.accepted} <= self.commits[order.base] <= self.commits[self.tip]
        assert order.ticket not in self.settled
        assert all(job.ticket != order.ticket or job in self.cancelled for job in self.jobs), "twice at once"
        assert len(self.workers) < self.limits.jobs
        assert order.slot not in {job.slot for job in self.workers}
        assert not self.halted and (order.ticket in self.started or not self.stopping)
        assert not any(node.sensitive or self.nodes[job.ticket].sensitive for job in self.workers)
        self.check_exclusive(order)

    def check_advance(self, order):
        lanes = [job for job in self.jobs if isinstance(job, Advance)]
        assert 1 <= order.lane <= self.limits.lanes and order.lane not in {job.lane for job in lanes}
        if order.step in RUNS_CODE:
            self.check_exclusive(order)
            rivals = [job for job in lanes if job.step in RUNS_CODE]
            self.collided.update([order, *rivals] if rivals else [])
        if order.step is Step.JUDGE:
            assert self.commits[order.commit] in self.green
            assert not order.ahead or self.commits[order.onto] in self.green, "a judge was paid on untested code"

    def check_exclusive(self, order):
        for job in self.jobs:
            if isinstance(job, Work) or job.step in RUNS_CODE:
                assert not self.nodes[job.ticket].exclusive & self.nodes[order.ticket].exclusive

    def check_no_idle_slot(self):
        if len(self.workers) == self.limits.jobs or self.stopping or self.halted:
            return
        alone = any(self.nodes[job.ticket].sensitive for job in self.workers)
        under_way = [self.nodes[id] for id in self.started if id not in self.settled]
        for id, node in self.nodes.items():
            if id not in self.started and id not in self.settled and set(node.blocked_by) <= self.accepted:
                held = any(node.exclusive & self.nodes[job.ticket].exclusive for job in self.jobs)
                held |= any(node.exclusive & other.exclusive for other in under_way)
                assert alone or held or (node.sensitive and self.workers), f"a slot idles while {id} is ready"

    def fault(self, order, chance):
        return order.ticket in self.guilty and self.random.random() < chance

    def work(self, order):
        self.visits[order.ticket] += 1
        if self.fault(order, 0.3):
            causes = [Cause.CHECKPOINT, Cause.STALLED, Cause.VOID, Cause.REFUSED, Cause.TRIAGE, Cause.FATAL]
            cause = Cause.HALT if self.random.random() < 0.05 else self.random.choice(causes)
            self.halted |= cause is Cause.HALT
            self.stopping |= cause is Cause.TRIAGE and not self.limits.keep_going
            return Setback(order.ticket, 0, cause, "why")
        head = self.heads[order.ticket] = (order.ticket, self.visits[order.ticket])
        if self.fault(order, 0.5):
            self.broken.add(head)
        return Worked(order.ticket, self.commit([head]))

    def advance(self, order):
        def setback(cause, detail=""):
            return Setback(order.ticket, order.lane, cause, "why", detail)

        cancelled, collided = order in self.cancelled, order in self.collided
        self.cancelled.discard(order)
        self.collided.discard(order)
        if cancelled and self.random.random() < 0.7:  # else it had ended before it heard
            return setback(Cause.CANCELLED)
        if order.step is Step.MERGE:
            if self.fault(order, 0.15):
                return setback(Cause.CONFLICT)
            merged = self.commit(self.commits[order.onto] | self.commits[order.head])
            return Passed(order.ticket, order.lane, order.step, merged)
        if order.step is Step.HOLD:
            return Passed(order.ticket, order.lane, order.step, order.base)
        content = self.commits[order.commit]
        if order.step is Step.TEST:
            if content & self.broken or (self.fixed_port and collided):
                return setback(Cause.RED)
            self.green.add(content)
        elif order.step is Step.JUDGE:
            if self.fault(order, 0.2):
                return setback(Cause.UNMET)
            self.judged.add(content)
        elif order.step is Step.REVIEW and self.fault(order, 0.7):
            return setback(Cause.OBJECTION)
        elif order.step is Step.LAND:
            if self.faults and self.random.random() < 0.05:
                self.tip = self.commit(self.commits[self.tip] | {("user", next(self.numbers))})
                return setback(Cause.MOVED, self.tip)
            assert self.commits[order.onto] == self.commits[order.base] == self.commits[self.tip]
            assert content == self.commits[self.tip] | self.commits[order.head], "another's code would land with it"
            assert content in self.green and content in self.judged, "this very tree was not tested"
            self.tip = self.commit(content)
            return Passed(order.ticket, order.lane, order.step, self.tip)
        return Passed(order.ticket, order.lane, order.step)


@pytest.mark.parametrize("fixed_port", [False, True])
def test_the_promises_hold_whatever_fails_and_in_whatever_order(fixed_port):
    seen = Counter()
    for seed in range(1000):
        world = World(seed, fixed_port=fixed_port).play()
        seen.update(world.settled.values())
        for id in world.started - world.guilty:
            assert world.visits[id] == 1, f"seed {seed}: {id} paid for another's fault"
            assert world.settled[id] is Outcome.ACCEPTED, f"seed {seed}"
        for id, outcome in world.settled.items():
            blockers = {world.settled[blocker] for blocker in world.nodes[id].blocked_by}
            assert (outcome is Outcome.BLOCKED) == bool(blockers & {Outcome.FAILED, Outcome.BLOCKED}), f"seed {seed}"
    assert min(seen[outcome] for outcome in (Outcome.ACCEPTED, Outcome.FAILED, Outcome.BLOCKED, Outcome.WAITING)) > 100


def test_without_faults_everything_lands_even_if_lanes_share_a_port():
    worlds = [World(seed, faults=False, fixed_port=True).play() for seed in range(300)]
    assert all(world.accepted == set(world.nodes) and set(world.visits.values()) == {1} for world in worlds)
    assert any("one lane" in notice for world in worlds for notice in world.notices)


def test_lanes_are_given_up_only_for_a_command_that_is_green_alone():
    assert not any("one lane" in notice for seed in range(300) for notice in World(seed).play().notices)


def test_the_lowest_number_goes_first_and_a_follow_up_goes_before_that():
    scheduler = Scheduler([Node("1", blocked_by=("3",)), Node("2"), Node("3"), Node("4")], "base", Limits(jobs=1))
    assert [order.ticket for order in scheduler.start()] == ["2"]
    assert [order.ticket for order in scheduler.handle(Setback("2", 0, Cause.VOID, "why"))] == ["2"]
    assert [order.ticket for order in scheduler.handle(Worked("2", "h")) if isinstance(order, Work)] == ["3"]


@pytest.mark.parametrize(
    ("causes", "fails"),
    [
        ([Cause.CHECKPOINT] * 10, False),
        ([Cause.CHECKPOINT] * 11, True),
        ([Cause.STALLED, Cause.CHECKPOINT, Cause.STALLED], False),
        ([Cause.CHECKPOINT, Cause.STALLED, Cause.STALLED], True),
        ([Cause.VOID, Cause.CHECKPOINT, Cause.REFUSED], False),
        ([Cause.VOID, Cause.REFUSED, Cause.VOID], True),
    ],
)
def test_allowances(causes, fails):
    scheduler = Scheduler([Node("1")], "base", Limits())
    scheduler.start()
    answers = [scheduler.handle(Setback("1", 0, cause, "why")) for cause in causes]
    assert [type(order) for (order,) in answers] == [Work] * (len(causes) - 1) + [Settle if fails else Work]


def test_a_chain_of_ten_thousand_needs_no_recursion():
    nodes = [Node(str(n), blocked_by=(str(n - 1),) if n else ()) for n in range(10_000)]
    scheduler = Scheduler(nodes, "base", Limits())
    scheduler.start()
    outcomes = Counter(order.outcome for order in scheduler.handle(Setback("0", 0, Cause.FATAL, "why")))
    assert outcomes == {Outcome.FAILED: 1, Outcome.BLOCKED: 9_999}

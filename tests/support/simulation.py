"""The real scheduler in a simulated world, which asserts the promises after every event.

The world plays the engine and the steps: it finishes orders in a random order, with random faults, and keeps a
ledger. It can be killed at any line of that ledger, and then carries on from a replay, as `frontier run` does.

A commit is the set of branch heads that it holds. A head is (ticket, n), new each time that a worker is paid.
"""

import itertools
import json
import random
from collections import Counter
from dataclasses import replace

from frontier.ledger.records import FORMAT, decode, encode
from frontier.model import facts
from frontier.model.events import (
    Aborted,
    AbortReason,
    Candidate,
    Cause,
    Compared,
    Conflicted,
    Diff,
    Halted,
    Passed,
    Prefetched,
    Proved,
    Resolved,
    ReviewDone,
    Setback,
    Step,
    Worked,
)
from frontier.model.instructions import (
    Advance,
    Cancel,
    Compare,
    DiscardWorktree,
    FinishReason,
    FinishTicket,
    JudgeEarly,
    Notice,
    Order,
    Outcome,
    PrefetchOrder,
    PrepareWorktree,
    Prove,
    Reopen,
    Resolve,
    ReviewEarly,
    Reviewed,
    RunReview,
    SendBack,
    TicketPlanned,
    WarmUpLane,
    Work,
    step_of,
)
from frontier.model.reports import CallEnding, Finding, FixRuling, Report, Role, Severity, Verdict, WorkerStatus
from frontier.schedule.allowances import CHECKPOINTS, FOLLOWED_UP, OBJECTION_ROUNDS
from frontier.schedule.limits import Limits, ReviewPolicy
from frontier.schedule.scheduler import Scheduler
from frontier.schedule.state import Attempt, RunState
from frontier.schedule.ticket import MOST_CHECKPOINTS, TicketSpec, TicketState

RUNS_CODE = (Step.TEST, Step.CONTROL, Step.AS_BUILT, Step.JUDGE)
WORKERS_FAULTS = [Cause.CHECKPOINT, Cause.STALLED, Cause.VOID, Cause.REFUSED, Cause.TRIAGE, Cause.FATAL]
PrefetchInWorktree = PrepareWorktree | DiscardWorktree
RESOLVERS_FAULTS = [Cause.UNRESOLVED, Cause.ONE_SIDED, Cause.ONE_SIDED, Cause.FATAL]


class Killed(Exception):
    pass


def random_nodes(rng, asks_user):
    def steps(reviewed):
        optional = {Step.REVIEW: reviewed, Step.APPROVE: asks_user}
        return (Step.MERGE, Step.TEST, Step.JUDGE, *(step for step in optional if optional[step]), Step.LAND)

    if rng.random() < 0.1:
        return [
            TicketSpec("relay", steps=steps(True), sensitive=True, checkpoints=rng.randint(0, 4), asks_for_help=True)
        ]
    ids = [f"{n:02}" for n in range(rng.randint(1, 14))]
    order = rng.sample(ids, len(ids))  # numbers are not a topological order
    return [
        TicketSpec(
            id,
            blocked_by=tuple(other for other in order[: order.index(id)] if rng.random() < 0.2),
            steps=steps(rng.random() < 0.2),
            exclusive=frozenset(name for name in "ab" if rng.random() < 0.1),
            sensitive=rng.random() < 0.05,
        )
        for id in ids
    ]


def remembered(state):
    """Looking a ticket up gives it an empty attempt, which means nothing."""
    return vars(state) | {"attempts": {id: current for id, current in state.attempts.items() if current != Attempt()}}


class World:
    def __init__(self, seed, faults=True, fixed_port=False, kills=(), through_bytes=False, weather=()):
        """`kills` are the numbers of the ledger lines that are never written. `weather` has what is nobody's fault:
        "flakes", "outages", "races" and "collisions". With "eager" in it, the run is.
        """
        self.random = rng = random.Random(seed)
        self.nodes = {node.id: node for node in random_nodes(rng, asks_user=rng.random() < 0.2)}
        self.tickets = set(self.nodes)  # the rounds of fixes join `nodes` later
        self.limits = Limits(rng.randint(1, 5), rng.randint(1, 5), rng.randint(0, 2), rng.random() < 0.5)
        self.limits = replace(self.limits, lanes_keep_files=seed % 3 > 0)
        if "eager" in weather:
            self.limits = replace(
                self.limits, eager=True, prepares_worktrees=True, warms_lanes=True, review_follows=True
            )
        self.gate = (
            None if "relay" in self.nodes else ReviewPolicy("base", rng.randint(0, 3), fix_minor=rng.random() < 0.5)
        )
        self.faults, self.fixed_port, self.kills, self.through_bytes = faults, fixed_port, set(kills), through_bytes
        share = rng.choice([0.05, 0.4, 0.4]) if faults else 0  # with few faults, a run gets as far as its review
        self.faulty = {id for id in self.nodes if rng.random() < share}
        self.disputed = {id for id in self.nodes if rng.random() < share / 2}  # a reviewer always objects to these
        self.weather = set(weather)
        # Two racers are red together, and two colliders conflict, unless one has seen the other.
        self.racers = {id for id in self.nodes if "races" in weather and rng.random() < 0.7}
        self.colliders = {id for id in self.nodes if "collisions" in weather and rng.random() < 0.7}

        # What a kill does not take away.
        self.ledger, self.numbers, self.seen = [], itertools.count(1), Counter()
        self.commits, self.tip, self.landed, self.landing = {"base": frozenset()}, "base", set(), None
        self.heads, self.paid_workers, self.ever_started = {}, Counter(), set()
        self.broken, self.green, self.judged, self.approved = set(), set(), set(), set()
        self.tested_cold, self.green_cold, self.touch_sensitive, self.reviewed = set(), set(), set(), set()
        self.held_to_all, self.has_landed_warm = set(), False
        self.conflicting, self.catching_up = set(), set()
        self.reports = {}  # of each worker whose report stands: the fault that it leads to, or None
        self.counted = {}  # by ticket: the setbacks that this try has been charged with
        self.resolvers = {}  # and its resolvers' setbacks over one conflict
        self.fix_rounds = 0
        self.forks, self.worker_saw = {}, {}  # by ticket, and by head
        self.down_for = 0  # commands
        self.failures = {}
        self.trees_under = {}  # by commit: its content, and that of each first parent
        self.speculative = set()  # the tickets whose branch stands on unaccepted work

    def play(self):
        while True:
            try:
                self.invoke()
                if not self.seen.pop("halted by an outage", 0):
                    break
                self.down_for = 0  # the user mends it, and runs the same command
            except Killed:
                self.seen["kills"] += 1
        assert set(self.settled) >= self.tickets - self.landed_before
        on_branch = {head for head in self.commits[self.tip] if head[0] != "user"}
        assert on_branch == {self.heads[id] for id in self.landed}, "only accepted work lands, and all of it"
        return self

    # The engine

    def invoke(self):
        self.state, self.replayed = RunState(), RunState()
        for record in self.ledger:
            self.state.apply(record)
            self.replayed.apply(record)
        self.orders, self.cancelled, self.collided, self.settled, self.notices = [], set(), set(), {}, []
        self.stopping = self.halted = False
        self.ahead = set()  # the tickets with a worktree made ahead
        self.landed_before = set(self.landed)
        if self.landing:
            self.conclude_landing()
        self.record(facts.Started(FORMAT, facts.RunKind.RUN, *[""] * 7, 0, 0, 0, self.limits.jobs, "", True))
        self.started = {id for id in self.nodes if self.state.attempts[id].begun}
        self.scheduler = Scheduler(self.state, self.tip, self.limits)
        to_do = [self.without_landed(node) for id, node in self.nodes.items() if id in self.tickets - self.landed]
        self.drive(self.begin(to_do))
        if self.gate and self.landed and not self.scheduler.cut_short:
            self.drive([*self.scheduler.start_proof(), *self.scheduler.start_review(self.gate)])
            while self.scheduler.has_new_work and not self.scheduler.cut_short:
                self.drive([*self.scheduler.start_proof(), *self.scheduler.start_review(self.gate)])
            if not self.scheduler.has_new_work:
                self.check_review_is_over()

    def begin(self, to_do):
        return self.scheduler.add(to_do)

    def without_landed(self, node):
        return TicketSpec(**vars(node) | {"blocked_by": tuple(id for id in node.blocked_by if id not in self.landed)})

    def write(self, record):
        if len(self.ledger) in self.kills:
            self.kills.remove(len(self.ledger))
            raise Killed
        if self.through_bytes:
            record = decode(json.loads(encode(0, record)))
        self.ledger.append(record)
        self.replayed.apply(record)
        self.seen[type(record).__name__] += 1

    def record(self, fact):
        self.write(fact)
        self.state.apply(fact)

    def drive(self, instructions):
        for _ in range(20_000):
            for instruction in instructions:
                self.write(instruction)
                self.obey(instruction)
            self.check_invariants()
            if (instructions := self.interject()) is not None:
                continue
            if not self.orders:
                return
            event = self.carry_out(self.orders.pop(self.random.randrange(len(self.orders))))
            self.write(event)
            self.hear(event)
            instructions = self.scheduler.handle(event)
        raise AssertionError("it never ends")

    def interject(self):
        """The instructions that follow from anything that happens between two events."""

    def obey(self, instruction):
        match instruction:
            case Work() | Resolve():
                self.check_dispatch(instruction)
                self.started.add(instruction.ticket)
                self.ahead.discard(instruction.ticket)
                self.ever_started.add(instruction.ticket)
            case Advance():
                self.check_advance(instruction)
            case Compare() | RunReview() | Prove():
                self.check_review_order(instruction)
            case Cancel():
                (order,) = (order for order in self.orders if order.order == instruction.order)
                assert getattr(order, "step", None) is not Step.LAND
                self.cancelled.add(order)
            case TicketPlanned():
                self.check_fixes(instruction)
            case SendBack():
                self.charge(instruction.setback)
            case Reopen():
                self.settled.pop(instruction.ticket, None)
            case FinishTicket():
                self.settle(instruction)
            case Reviewed():
                has_blocker = any(finding.severity == "blocker" for finding in instruction.open_findings)
                assert instruction.verdict is not Verdict.SHIP or not (has_blocker or instruction.void)
            case PrepareWorktree():
                assert instruction.ticket not in self.ahead and len(self.ahead) < self.limits.jobs
                self.check_worktree_is_free(instruction.ticket)
                self.ahead.add(instruction.ticket)
            case DiscardWorktree():
                self.check_worktree_is_free(instruction.ticket)
                self.ahead.remove(instruction.ticket)
            case WarmUpLane():
                assert instruction.for_judge or instruction.lane not in {order.lane for order in self.in_lanes}
            case JudgeEarly(test=test):
                assert test in self.in_lanes and not self.nodes[test.ticket].exclusive
                assert test.lane not in {order.test.lane for order in self.running(JudgeEarly)}
                assert test.lane not in {order.lane for order in self.running(WarmUpLane) if order.for_judge}
            case ReviewEarly():
                assert not self.running(ReviewEarly | RunReview)
            case Notice():
                self.notices.append(instruction.text)
        if isinstance(instruction, Order):
            self.orders.append(instruction)

    def hear(self, event):
        if isinstance(event, Proved) and not event.red:
            self.green_cold.add(self.commits[event.commit])
            self.has_landed_warm = False
        if isinstance(event, Setback) and event.cause is Cause.OUTAGE:
            self.seen["outages"] += 1
        if isinstance(event, Halted) or (isinstance(event, Setback) and event.cause is Cause.HALT):
            self.halted = True
        elif isinstance(event, Setback) and event.cause is Cause.TRIAGE:
            is_early = getattr(self.state.running[event.order], "ahead", ())  # then it counts only later
            self.stopping |= not (self.limits.keep_going or is_early)
        elif isinstance(event, Setback) and event.cause in (Cause.UNRESOLVED, Cause.ONE_SIDED):
            self.resolvers.setdefault(event.ticket, Counter())[event.cause] += 1

    # The promises

    @property
    def guilty(self):
        """Only these have faults of their own."""
        return self.faulty | {id for id in self.disputed if Step.REVIEW in self.nodes[id].steps}

    @property
    def accepted(self):
        return {id for id, outcome in self.settled.items() if outcome is Outcome.ACCEPTED}

    def running(self, kind):
        return [order for order in self.orders if isinstance(order, kind)]

    @property
    def workers(self):
        return [order for order in self.orders if isinstance(order, Work | Resolve)]

    @property
    def in_lanes(self):
        return [order for order in self.orders if isinstance(order, Advance)]

    def check_invariants(self):
        assert remembered(self.replayed) == remembered(self.state), "a replay would not give the live state"
        assert list(self.state.running.values()) == self.orders
        table, queue = self.scheduler.table, self.scheduler.queue
        places = {
            TicketState.WORKING: [order.ticket for order in self.workers],
            TicketState.READY: [ticket.id for ticket in table.ready],
            TicketState.QUEUED: [item.ticket.id for item in (*queue.line, *queue.in_lanes)],
            TicketState.FINISHED: self.settled,
        }
        for state, ids in places.items():
            assert sorted(ids) == sorted(ticket.id for ticket in table.in_state(state)), f"who is {state}?"
        for ticket in table.in_state(TicketState.READY, TicketState.QUEUED):
            assert ticket.recalled or queue.are_queued_to_land(ticket.blockers), "it counts on a lost candidate"
        is_prepared = {order.ticket for order in self.running(PrepareWorktree)}
        assert not (self.ahead - is_prepared) & set(self.settled), "a worktree that nobody needs is kept"
        self.check_no_idle_slot()

    def check_worktree_is_free(self, id):
        assert id not in {order.ticket for order in self.running(PrefetchInWorktree | Work | Resolve)}

    def check_dispatch(self, order):
        node = self.nodes[order.ticket]
        ahead = getattr(order, "ahead", ())
        unlanded = self.unlanded_under(order.ticket)
        assert bool(ahead) == bool(unlanded) and (self.limits.eager or not ahead)
        if ahead:
            assert {self.heads[id] for id in unlanded} <= self.commits[f"merge {ahead[-1]}"], "a stale candidate"
        self.check_worktree_is_free(order.ticket)
        assert order.ticket not in self.settled and order.ticket not in self.landed
        assert all(other.ticket != order.ticket or other in self.cancelled for other in self.in_lanes), "twice at once"
        assert 1 <= order.slot <= self.limits.jobs and order.slot not in {other.slot for other in self.workers}
        assert not any(node.sensitive or self.nodes[other.ticket].sensitive for other in self.workers)
        self.check_exclusive(order)
        if isinstance(order, Resolve):
            used = self.resolvers.get(order.ticket, Counter())
            assert order.ticket in self.catching_up and order.attempt == used.total()
            assert used[Cause.ONE_SIDED] <= self.limits.follow_ups and used[Cause.UNRESOLVED] <= MOST_CHECKPOINTS
        elif not order.continues:
            assert {self.heads[id] for id in self.accepted} <= self.commits[order.base] <= self.commits[self.tip]
            assert not self.halted and (order.ticket in self.started or not self.stopping)

    def unlanded_under(self, id):
        blockers = set(self.nodes[id].blocked_by) - self.landed
        return blockers.union(*map(self.unlanded_under, blockers))

    def check_advance(self, order):
        unlanded = self.unlanded_under(order.ticket)
        assert not unlanded or (order.speculative and order.step is not Step.LAND), "before its blockers"
        assert {self.heads[id] for id in unlanded} <= self.commits[order.onto], "it is not behind its blockers"
        assert order.lane not in {other.lane for other in self.running(WarmUpLane) if not other.for_judge}
        if order.step is Step.JUDGE:
            assert order.candidate not in {other.test.candidate for other in self.running(JudgeEarly)}, "asked twice"
        assert 1 <= order.lane <= self.limits.lanes and order.lane not in {other.lane for other in self.in_lanes}
        if order.step in RUNS_CODE:
            self.check_exclusive(order)
            rivals = [other for other in self.in_lanes if other.step in RUNS_CODE]
            self.collided.update([order, *rivals] if rivals else [])
        if order.step is Step.JUDGE:
            assert self.commits[f"merge {order.candidate}"] in self.green
            assert not order.ahead or self.commits[order.onto] in self.green, "a judge was paid on untested code"
        if order.red_at:
            assert not order.ahead and not self.in_lanes and not self.running(JudgeEarly), (
                "a red is looked into in a crowd"
            )
        if order.step is Step.APPROVE:
            assert not order.ahead, "the user was asked about what may never land"
        sensitive = self.nodes[order.ticket].sensitive or order.candidate in self.touch_sensitive
        if order.dissent and order.step is Step.LAND and sensitive:
            assert order.candidate in self.approved, "sensitive work lands over an objection, and nobody was asked"

    def check_exclusive(self, order):
        for other in self.workers + [other for other in self.in_lanes if other.step in RUNS_CODE]:
            assert not self.nodes[other.ticket].exclusive & self.nodes[order.ticket].exclusive

    def check_no_idle_slot(self):
        preparing = self.scheduler.table.in_state(TicketState.PREPARING)
        assert all(ticket.id in {order.ticket for order in self.running(PrefetchInWorktree)} for ticket in preparing)
        if len(self.workers) + len(preparing) == self.limits.jobs or self.stopping or self.halted:
            return
        if len(self.scheduler.queue.line) >= max(self.limits.jobs, self.scheduler.queue.lanes):
            return  # the lanes set the pace
        if self.scheduler.blame.holds_workers:
            assert self.seen["outages"]
            return
        alone = any(self.nodes[order.ticket].sensitive for order in self.workers)
        under_way = [self.nodes[id] for id in self.started if id not in self.settled]
        for id in self.tickets - self.started - self.landed - set(self.settled) - {ticket.id for ticket in preparing}:
            node = self.nodes[id]
            if set(node.blocked_by) <= self.landed:
                rivals = [*under_way, *(self.nodes[order.ticket] for order in self.in_lanes)]
                held = any(node.exclusive & rival.exclusive for rival in rivals)
                assert alone or held or (node.sensitive and (self.workers or preparing)), (
                    f"a slot idles while {id} is ready"
                )

    def charge(self, setback):
        id = setback.ticket
        counted = self.counted.setdefault(id, Counter())
        counted[setback.cause] += 1
        self.seen[setback.cause] += 1
        assert sum(counted[cause] for cause in FOLLOWED_UP) <= self.limits.follow_ups, "a kill renewed the follow-ups"
        assert sum(counted[cause] for cause in CHECKPOINTS) <= self.nodes[id].checkpoints
        assert counted[Cause.OBJECTION] <= OBJECTION_ROUNDS
        if setback.cause is not Cause.CONFLICT:
            self.reports.pop(id, None)

    def settle(self, settle):
        id = settle.ticket
        assert id not in self.settled
        assert settle.reason or settle.outcome is Outcome.ACCEPTED
        self.settled[id] = settle.outcome
        self.seen[settle.why] += 1
        if settle.why is FinishReason.OUTAGE:
            assert settle.outcome is Outcome.WAITING and not settle.used_up
            self.halted = True
            self.seen["halted by an outage"] = 1
        if settle == self.failures.get(id) and settle.used_up:  # it has been looked at again, and stands
            return
        self.failures[id] = settle
        self.stopping |= settle.outcome is Outcome.FAILED and not self.limits.keep_going
        if settle.why is FinishReason.SETBACK and settle.setback.cause in FOLLOWED_UP:
            used = sum(self.counted.get(id, Counter())[cause] for cause in FOLLOWED_UP)
            assert used == self.limits.follow_ups, "it failed with follow-ups to spare"
        if settle.setback and settle.setback.cause in (Cause.TRIAGE, *CHECKPOINTS):
            assert (settle.outcome is Outcome.WAITING) == self.nodes[id].asks_for_help
        if settle.used_up:
            self.counted.pop(id, None)
            self.resolvers.pop(id, None)
            if id not in self.catching_up:
                self.reports.pop(id, None)

    def check_review_order(self, order):
        assert not self.workers and not self.in_lanes and Outcome.FAILED not in self.settled.values()
        if isinstance(order, Prove):
            assert self.commits[order.commit] not in self.green_cold, "it has passed cold already"
        if isinstance(order, RunReview):
            assert not self.running(WarmUpLane | ReviewEarly), "the reviewers' lanes are in use"
            verdicts = [record for record in self.ledger if isinstance(record, Reviewed)]
            assert not verdicts or verdicts[-1].void or verdicts[-1].hash != order.diff.hash, "reviewed twice"

    def check_fixes(self, planned):
        last = self.state.review
        assert self.orders == self.running(PrefetchOrder) and last.verdict is not Verdict.RETHINK
        assert self.state.red_proof or (last.findings_to_fix and last.verdict)
        assert self.fix_rounds < self.gate.fix_rounds and planned.ticket not in self.landed
        self.nodes[planned.ticket] = TicketSpec(planned.ticket)
        if self.faults and self.random.random() < 0.3:
            self.faulty.add(planned.ticket)

    def check_review_is_over(self):
        if self.halted:
            return
        last = self.state.review
        assert last.hash == self.diff(self.tip).hash or self.user_moved_it, "the last change has no review"
        assert self.state.red_proof or self.commits[self.tip] in self.green_cold or self.user_moved_it, "not proven"
        wants_fixes = last.verdict is Verdict.NEEDS_WORK or (last.verdict is Verdict.SHIP and self.gate.fix_minor)
        fixes_stopped = any(self.settled[id] is not Outcome.ACCEPTED for id in set(self.settled) - self.tickets)
        if wants_fixes and last.findings_to_fix:
            assert fixes_stopped or self.fix_rounds >= self.gate.fix_rounds, "it stopped with rounds to spare"

    @property
    def user_moved_it(self):
        """After the last review, so that a round of fixes found new commits and then did not land."""
        return any(head[0] == "user" for head in self.commits[self.tip] - self.commits[self.state.review.head])

    # The steps

    def commit(self, content, name="", parent=""):
        name = name or f"commit {next(self.numbers)}"
        self.commits[name] = frozenset(content)
        self.trees_under[name] = {self.commits[name], *self.trees_under.get(parent, ())}
        return name

    def fault(self, order, chance):
        return order.ticket in self.faulty and self.random.random() < chance

    def setback(self, order, cause, **more):
        return Setback(order.order, order.ticket, step_of(order), cause, "Why.", "Evidence.", **more)

    def abort(self, order, why, **more):
        self.seen[why] += 1
        return Aborted(order.order, order.ticket, step_of(order), why, **more)

    def carry_out(self, order):
        if isinstance(order, PrefetchOrder):
            self.cancelled.discard(order)
            return Prefetched(order.order)
        match order:
            case Work():
                return self.work(order)
            case Resolve():
                return self.resolve(order)
            case Advance():
                return self.advance(order)
            case Compare():
                return Compared(order.order, self.diff(order.head))
            case Prove() if self.faults and self.random.random() < 0.2:
                return Proved(order.order, order.commit, "It is red.")
            case Prove():
                return Proved(order.order, order.commit)
        return self.review(order)

    def work(self, order):
        id = order.ticket
        if order.ahead and (id in self.forks or self.random.random() < 0.05):  # it has a branch already
            return self.abort(order, AbortReason.NEEDS_ACCEPTED_BASE)
        if id not in self.forks and not order.ahead and self.is_down():
            return self.setback(order, Cause.OUTAGE)  # of `setup`
        is_conflict = order.after and order.after.cause is Cause.CONFLICT
        catches_up = id not in self.reports or is_conflict or id in self.speculative
        if order.ahead:
            self.forks[id] = self.commit(self.commits[f"merge {order.ahead[-1]}"])
            self.speculative.add(id)
        elif id in self.forks and catches_up and self.collides(id, order.base):
            self.conflicting.add(id)
        elif catches_up:
            self.forks[id] = order.base
            self.speculative.discard(id)
        if id in self.conflicting and id not in self.catching_up:
            self.record(facts.CatchingUp(id, "head", order.base, ("file",)))
            self.catching_up.add(id)
        if id in self.catching_up:
            return Conflicted(order.order, id)
        if self.fault(order, 0.015):
            return self.setback(order, Cause.HALT)
        assert bool(self.state.paid_answer(id, self.key(order))) == (id in self.reports), (
            "a report is lost, or outlives its setback"
        )
        fault = self.reports[id] if id in self.reports else self.pay_worker(order)
        if fault:
            return self.setback(order, fault)
        changed = (
            f"{id}/own",
            *(["shared"] if id in self.colliders else []),
            *([f"db/{id}"] if id in self.racers else []),
        )
        return Worked(order.order, id, self.commit([self.heads[id]]), self.forks[id], changed)

    def collides(self, id, commit):
        unseen = self.commits[commit] - self.commits[self.forks[id]]
        return id in self.colliders and any(head[0] in self.colliders for head in unseen)

    def is_red(self, content):
        racing = [head for head in content if head[0] in self.racers]
        pairs = itertools.combinations(racing, 2)
        return content & self.broken or any(
            a not in self.worker_saw[b] and b not in self.worker_saw[a] for a, b in pairs
        )

    def is_down(self):
        """An outage lasts for some commands. None begins while a red is looked into: two faults can frame anybody."""
        is_calm = not any(item.red for item in self.scheduler.queue.in_lanes)
        if "outages" in self.weather and is_calm and not self.down_for and self.random.random() < 0.08:
            self.down_for = self.random.choice([1, 2, 3, 5, 1000]) + 1
        self.down_for = max(self.down_for - 1, 0)
        return self.down_for > 0

    def flakes(self, order):
        return (
            "flakes" in self.weather
            and order.step is not Step.AS_BUILT
            and not order.red_at
            and self.random.random() < 0.3
        )

    def key(self, order):
        return "work"

    def pay_worker(self, order):
        id, n = order.ticket, next(self.numbers)
        fault = self.random.choice(WORKERS_FAULTS) if self.fault(order, 0.3) else None
        if id == "relay" and self.fault(order, 0.5):
            fault = Cause.CHECKPOINT
        self.record(facts.AgentCalled(n, order.order, id, Role.WORKER, "agent", order.slot, self.key(order)))
        self.record(
            facts.AgentReplied(n, CallEnding.FINISHED, None if fault is Cause.VOID else Report(WorkerStatus.DONE))
        )
        self.paid_workers[id] += 1
        self.heads[id] = (id, self.paid_workers[id])
        self.worker_saw[self.heads[id]] = self.commits[self.forks[id]]
        if self.fault(order, 0.5):
            self.broken.add(self.heads[id])
        if fault is not Cause.VOID:
            self.reports[id] = fault
        return fault

    def resolve(self, order):
        if self.fault(order, 0.6):
            return self.setback(order, self.random.choice(RESOLVERS_FAULTS))
        self.record(facts.CaughtUp(order.ticket))
        self.forks[order.ticket] = order.base
        self.speculative.discard(order.ticket)
        self.conflicting.discard(order.ticket)
        self.catching_up.remove(order.ticket)
        self.resolvers.pop(order.ticket, None)
        return Resolved(order.order, order.ticket)

    def advance(self, order):
        cancelled, collided = order in self.cancelled, order in self.collided
        self.cancelled.discard(order)
        self.collided.discard(order)
        if cancelled and self.random.random() < 0.7:  # else it had ended before it heard
            return self.abort(order, AbortReason.CANCELLED)
        if order.step is Step.MERGE:
            return self.merge(order)
        if order.step in (Step.LAND, Step.HOLD):
            return self.land(order)
        content = self.commits.get(f"merge {order.candidate}")
        if order.step is Step.CONTROL:
            assert not self.is_red(self.commits[order.base])
            return (
                self.setback(order, Cause.OUTAGE) if self.is_down() else Passed(order.order, order.ticket, order.step)
            )
        if order.step is Step.AS_BUILT and self.is_red(self.commits[order.head] | self.commits[order.fork]):
            return self.setback(order, Cause.RED)
        if order.step is Step.TEST:
            if self.is_down() or self.is_red(content) or (self.fixed_port and collided) or self.flakes(order):
                return self.setback(order, Cause.RED)
            self.green.add(content)
            return Passed(order.order, order.ticket, order.step, cold=self.is_cold(order))
        if order.step is Step.REVIEW:
            self.reviewed.add(order.candidate)
        if order.step is Step.JUDGE:
            if self.faults and self.random.random() < 0.03:
                return self.abort(order, AbortReason.TICKET_CHANGED)
            if self.fault(order, 0.2):
                return self.setback(order, Cause.UNMET)
            self.judged.add(content)
            self.seen["judges"] += 1
        elif order.step is Step.REVIEW and (order.ticket in self.disputed or self.fault(order, 0.7)):
            return self.setback(order, Cause.OBJECTION)
        elif order.step is Step.APPROVE:
            if self.fault(order, 0.5):
                return self.setback(order, self.random.choice([Cause.NOTE, Cause.NOTE, Cause.WAIT]))
            self.approved.add(order.candidate)
        return Passed(order.order, order.ticket, order.step)

    def is_cold(self, order):
        by_chance = self.random.random() < 0.3
        if order.cold:
            self.held_to_all.add(order.candidate)
        if order.cold or by_chance or not self.limits.lanes_keep_files:
            self.tested_cold.add(order.candidate)
        return order.candidate in self.tested_cold

    def merge(self, order):
        if order.speculative and self.commits[order.fork] not in self.trees_under.get(order.onto, ()):
            return self.abort(order, AbortReason.NEEDS_ACCEPTED_BASE)
        self.seen["merged behind a blocker"] += bool(self.unlanded_under(order.ticket))
        if not order.holds and self.collides(order.ticket, order.onto):
            return self.setback(order, Cause.CONFLICT, paths=("shared",))
        if not order.holds and self.fault(order, 0.2):
            self.conflicting.add(order.ticket)
            return self.setback(order, Cause.CONFLICT)
        commit = self.commit(
            self.commits[order.onto] | self.commits.get(order.head, set()), f"merge {order.order}", order.onto
        )
        candidate = Candidate(order.order, order.ticket, order.onto, order.head, commit)
        sensitive = not order.holds and self.fault(order, 0.2)
        if sensitive:
            self.touch_sensitive.add(candidate.id)
        return Passed(order.order, order.ticket, order.step, commit, candidate, sensitive=sensitive)

    def land(self, order):
        new = order.base
        if order.step is Step.LAND:
            if self.faults and self.random.random() < 0.05:
                self.tip = self.commit(self.commits[self.tip] | {("user", next(self.numbers))}, parent=self.tip)
                return self.abort(order, AbortReason.BRANCH_MOVED, tip=self.tip)
            content = self.commits[f"merge {order.candidate}"]
            assert self.commits[order.onto] == self.commits[order.base] == self.commits[self.tip]
            assert content == self.commits[self.tip] | self.commits[order.head], "another's code would land with it"
            assert content in self.green and content in self.judged, "this very tree was not tested"
            assert Step.APPROVE not in self.nodes[order.ticket].steps or order.candidate in self.approved
            assert order.candidate in self.reviewed or order.candidate not in self.touch_sensitive
            new = self.commit(content, parent=self.tip)
        else:
            assert self.commits[f"merge {order.candidate}"] in self.green, "a ticket's status lands untested"
        landing = facts.Landing(order.ticket, self.tip, new, "", candidate=None if order.holds else order.candidate)
        self.record(landing)
        self.landing, self.tip = landing, new
        if order.step is Step.LAND:
            self.landed.add(order.ticket)
            # What landed from a warm lane is proven only by a run that is held to its Validation too.
            if order.candidate not in self.tested_cold:
                self.has_landed_warm = True
            elif order.candidate in self.held_to_all or not self.has_landed_warm:
                self.has_landed_warm = False
                self.green_cold.add(self.commits[new])
        self.conclude_landing()
        return Passed(order.order, order.ticket, order.step, new)

    def conclude_landing(self):
        id = self.landing.ticket
        self.record(facts.Landed(id))
        self.reports.pop(id, None)
        self.counted.pop(id, None)
        if self.landing.candidate:
            self.fix_rounds = 0 if id in self.tickets else self.fix_rounds + 1
        self.landing = None

    def diff(self, head):
        return Diff("base", head, str(sorted(self.commits[head])))

    def review(self, order):
        rng = self.random
        if self.faults and rng.random() < 0.1:
            return rng.choice(
                [Halted(order.order, "Why."), ReviewDone(order.order, None, ("Void.",), order.open_findings)]
            )
        findings = []
        while self.faults and rng.random() < 0.55:
            belongs = "Elsewhere." if rng.random() < 0.2 else ""
            findings.append(Finding(rng.choice("abc"), 1, rng.choice(list(Severity)), "Wrong.", belongs=belongs))
        verdict = Verdict.SHIP
        if any(finding.severity == "blocker" for finding in findings):
            verdict = Verdict.RETHINK if rng.random() < 0.1 else Verdict.NEEDS_WORK
        rulings = [FixRuling(n, rng.random() < 0.8, "Seen.") for n in range(1, 6) if rng.random() < 0.8]
        report = Report(verdict=verdict, findings=tuple(findings), rulings=tuple(rulings))
        return ReviewDone(order.order, report, (), order.open_findings, after_fixes=order.may_confirm)

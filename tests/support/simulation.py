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
    CrossCheckEarly,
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

RUNS_CODE = (Step.TEST, Step.CONTROL, Step.AS_BUILT, Step.INSPECT, Step.JUDGE)
WORKERS_FAULTS = [Cause.CHECKPOINT, Cause.STALLED, Cause.VOID, Cause.REFUSED, Cause.TRIAGE, Cause.FATAL]
PrefetchInWorktree = PrepareWorktree | DiscardWorktree
RESOLVERS_FAULTS = [Cause.UNRESOLVED, Cause.ONE_SIDED, Cause.ONE_SIDED, Cause.FATAL]


class Killed(Exception):
    pass


def random_specs(rng, asks_user, has_results):
    """Return a random graph of tickets or, now and then, one relay."""

    def steps(reviewed):
        optional = {Step.REVIEW: reviewed, Step.APPROVE: asks_user}
        tests = (Step.TEST, Step.INSPECT) if has_results else (Step.TEST,)
        return (Step.MERGE, *tests, Step.JUDGE, *(step for step in optional if optional[step]), Step.LAND)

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


class World:
    """One seeded run: a random graph of tickets, random limits, and the faults that they meet."""

    def __init__(self, seed, faults=True, fixed_port=False, kills=(), encodes_ledger=False, hazards=(), eager=False):
        """Make the world for a seed.

        `faults` lets tickets be at fault. `hazards` are nobody's fault: "flakes", "outages", "races" and "collisions".
        With `fixed_port`, two checks at once are both red. `kills` are the numbers of the ledger lines that are never
        written. With `encodes_ledger`, each record is replayed from its bytes.
        """
        self.random = rng = random.Random(seed)
        has_results = seed % 5 < 2
        self.specs = {spec.id: spec for spec in random_specs(rng, rng.random() < 0.2, has_results)}
        self.tickets = set(self.specs)  # the rounds of fixes join `specs` later
        self.limits = Limits(rng.randint(1, 5), rng.randint(1, 5), rng.randint(0, 2), rng.random() < 0.5)
        self.limits = replace(self.limits, lanes_keep_files=seed % 3 > 0)
        self.limits = replace(self.limits, cross_checks_early=has_results and self.limits.lanes > 1)
        if eager:
            self.limits = replace(
                self.limits, eager=True, prepares_worktrees=True, warms_lanes=True, review_follows=True
            )
        self.review_policy = (
            None if "relay" in self.specs else ReviewPolicy("base", rng.randint(0, 3), fix_minor=rng.random() < 0.5)
        )
        self.has_faults, self.has_fixed_port, self.kills, self.encodes_ledger = (
            faults,
            fixed_port,
            set(kills),
            encodes_ledger,
        )
        share = rng.choice([0.05, 0.4, 0.4]) if faults else 0  # with few faults, a run gets as far as its review
        self.faulty = {id for id in self.specs if rng.random() < share}
        self.disputed = {id for id in self.specs if rng.random() < share / 2}  # a reviewer always objects to these
        self.hazards = set(hazards)
        # Two racers are red together, and two colliders conflict, unless one has seen the other.
        self.racers = {id for id in self.specs if "races" in hazards and rng.random() < 0.7}
        self.colliders = {id for id in self.specs if "collisions" in hazards and rng.random() < 0.7}

        # All that follows outlives a kill.
        self.ledger = []
        self.replayed = RunState()  # has each line of the ledger applied, and nothing else
        self.numbers = itertools.count(1)
        self.counts = Counter()  # of records by type, causes, reasons and tickets' moves, for the tests to assert on

        # Git
        self.commits = {"base": frozenset()}
        self.trees_under = {}  # by commit: its content, and that of each first parent
        self.tip = "base"
        self.landed = set()
        self.landing = None  # the landing that is recorded and not yet completed
        self.heads = {}  # by ticket
        self.forks = {}  # by ticket
        self.worker_saw = {}  # by head: the content on which its worker built
        self.broken = set()  # the heads that make any tree red
        self.speculative = set()  # the tickets whose branch stands on unaccepted work
        self.conflicting = set()  # the tickets whose next catch-up will conflict
        self.catching_up = set()  # the tickets with an unfinished merge in their worktree

        # What has been shown of trees
        self.green, self.green_cold, self.judged = set(), set(), set()
        self.has_landed_warm = False

        # What has been shown of candidates
        self.tested_cold, self.tested_with_every_validation = set(), set()
        self.touch_sensitive, self.reviewed, self.approved = set(), set(), set()

        # What each ticket has cost
        self.ever_started = set()
        self.paid_workers = Counter()
        self.standing_reports = {}  # the fault that the worker's report leads to, or None
        self.charged = {}  # the setbacks that count against this attempt
        self.resolver_setbacks = {}  # in the present conflict
        self.last_finish = {}

        self.fix_rounds = 0
        self.outage_commands_left = 0

    def run(self):
        """Invoke frontier until an invocation ends by itself, and return the world."""
        while True:
            try:
                self.run_invocation()
                if not self.counts.pop("halted by an outage", 0):
                    break
                self.outage_commands_left = 0  # the user mends it, and runs the same command
            except Killed:
                self.counts["kills"] += 1
        assert set(self.outcomes) >= self.tickets - self.landed_before
        on_branch = {head for head in self.commits[self.tip] if head[0] != "user"}
        assert on_branch == {self.heads[id] for id in self.landed}, "only accepted work lands, and all of it"
        return self

    # The engine

    def run_invocation(self):
        """Replay the ledger, build the open tickets, and then review them."""
        self.state = RunState()
        for record in self.ledger:
            self.state.apply(record)
        self.orders, self.cancelled, self.shared_a_port, self.outcomes, self.notices = [], set(), set(), {}, []
        self.stops_new_tickets = self.halted = False
        self.prepared = set()  # the tickets with a worktree made ahead
        self.landed_before = set(self.landed)
        if self.landing:
            self.complete_landing()
        self.record_fact(facts.Started(FORMAT, facts.RunKind.RUN, *[""] * 7, 0, 0, 0, self.limits.jobs, "", True))
        self.started = {id for id in self.specs if self.state.attempts[id].begun}
        self.scheduler = Scheduler(self.state, self.tip, self.limits)
        self.count_moves(self.scheduler.table)
        to_do = [
            self.without_landed_blockers(spec) for id, spec in self.specs.items() if id in self.tickets - self.landed
        ]
        self.run_until_idle(self.add_tickets(to_do))
        if self.review_policy and self.landed and not self.scheduler.cut_short:
            self.run_until_idle([*self.scheduler.start_proof(), *self.scheduler.start_review(self.review_policy)])
            while self.scheduler.has_new_work and not self.scheduler.cut_short:
                self.run_until_idle([*self.scheduler.start_proof(), *self.scheduler.start_review(self.review_policy)])
            if not self.scheduler.has_new_work:
                self.check_review_is_over()

    def count_moves(self, table):
        """Have the table count each move that a ticket makes, as a pair of states."""
        move = table.move

        def count_and_move(ticket, state):
            self.counts[ticket.state, state] += 1
            move(ticket, state)

        table.move = count_and_move

    def add_tickets(self, to_do):
        return self.scheduler.add(to_do)

    def without_landed_blockers(self, spec):
        return TicketSpec(**vars(spec) | {"blocked_by": tuple(id for id in spec.blocked_by if id not in self.landed)})

    def append_to_ledger(self, record):
        """Write a record, or raise Killed if this is a line at which the run is killed."""
        if len(self.ledger) in self.kills:
            self.kills.remove(len(self.ledger))
            raise Killed
        if self.encodes_ledger:
            record = decode(json.loads(encode(0, record)))
        self.ledger.append(record)
        self.replayed.apply(record)
        self.counts[type(record).__name__] += 1

    def record_fact(self, fact):
        self.append_to_ledger(fact)
        self.state.apply(fact)

    def run_until_idle(self, instructions):
        """Follow these instructions, and end running orders at random until none is left."""
        for _ in range(20_000):
            for instruction in instructions:
                self.append_to_ledger(instruction)
                self.observe_instruction(instruction)
            self.check_invariants()
            if (instructions := self.let_user_act()) is not None:
                continue
            if not self.orders:
                return
            event = self.simulate_step(self.orders.pop(self.random.randrange(len(self.orders))))
            self.append_to_ledger(event)
            self.observe_event(event)
            instructions = self.scheduler.handle(event)
        raise AssertionError("it never ends")

    def let_user_act(self):
        """Return the instructions that follow from something that the user does between two events, or None."""

    def observe_instruction(self, instruction):
        """Check an instruction against the promises, and note its effect on the world."""
        match instruction:
            case Work() | Resolve():
                self.check_dispatch(instruction)
                self.started.add(instruction.ticket)
                self.prepared.discard(instruction.ticket)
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
                self.check_send_back(instruction.setback)
            case Reopen():
                self.outcomes.pop(instruction.ticket, None)
            case FinishTicket():
                self.check_finish(instruction)
            case Reviewed():
                has_blocker = any(finding.severity == "blocker" for finding in instruction.open_findings)
                assert instruction.verdict is not Verdict.SHIP or not (has_blocker or instruction.void)
            case PrepareWorktree():
                assert instruction.ticket not in self.prepared and len(self.prepared) < self.limits.jobs
                self.check_worktree_is_free(instruction.ticket)
                self.prepared.add(instruction.ticket)
            case DiscardWorktree():
                self.check_worktree_is_free(instruction.ticket)
                self.prepared.remove(instruction.ticket)
            case WarmUpLane():
                assert instruction.for_judge or instruction.lane not in {order.lane for order in self.lane_orders}
            case JudgeEarly(test=test):
                assert test in self.lane_orders and not self.specs[test.ticket].exclusive
                assert test.lane not in {order.test.lane for order in self.running(JudgeEarly)}
                assert test.lane not in {order.lane for order in self.running(WarmUpLane) if order.for_judge}
            case CrossCheckEarly(test=test):
                assert test in self.lane_orders and not self.specs[test.ticket].exclusive
                assert test.lane not in {order.test.lane for order in self.running(CrossCheckEarly)}
            case ReviewEarly():
                assert not self.running(ReviewEarly | RunReview)
            case Notice():
                self.notices.append(instruction.code)
        if isinstance(instruction, Order):
            self.orders.append(instruction)

    def observe_event(self, event):
        """Note what an event means for the checks that follow."""
        if isinstance(event, Proved) and not event.red:
            self.green_cold.add(self.commits[event.commit])
            self.has_landed_warm = False
        if isinstance(event, Setback) and event.cause is Cause.OUTAGE:
            self.counts["outages"] += 1
        if isinstance(event, Halted) or (isinstance(event, Setback) and event.cause is Cause.HALT):
            self.halted = True
        elif isinstance(event, Setback) and event.cause is Cause.TRIAGE:
            is_early = getattr(self.state.running[event.order], "ahead", ())  # then it counts only later
            self.stops_new_tickets |= not (self.limits.keep_going or is_early)
        elif isinstance(event, Setback) and event.cause in (Cause.UNRESOLVED, Cause.ONE_SIDED):
            self.resolver_setbacks.setdefault(event.ticket, Counter())[event.cause] += 1

    # The promises

    @property
    def faulty_or_disputed(self):
        """Return the only tickets that have faults of their own."""
        return self.faulty | {id for id in self.disputed if Step.REVIEW in self.specs[id].steps}

    @property
    def accepted(self):
        return {id for id, outcome in self.outcomes.items() if outcome is Outcome.ACCEPTED}

    def running(self, kind):
        return [order for order in self.orders if isinstance(order, kind)]

    @property
    def slot_orders(self):
        return [order for order in self.orders if isinstance(order, Work | Resolve)]

    @property
    def lane_orders(self):
        return [order for order in self.orders if isinstance(order, Advance)]

    def check_invariants(self):
        self.check_replay()
        assert list(self.state.running.values()) == self.orders
        table, queue = self.scheduler.table, self.scheduler.queue
        places = {
            TicketState.WORKING: [order.ticket for order in self.slot_orders],
            TicketState.READY: [ticket.id for ticket in table.ready],
            TicketState.QUEUED: [item.ticket.id for item in (*queue.line, *queue.in_lanes)],
            TicketState.FINISHED: self.outcomes,
        }
        for state, ids in places.items():
            assert sorted(ids) == sorted(ticket.id for ticket in table.in_state(state)), f"who is {state}?"
        for ticket in table.in_state(TicketState.READY, TicketState.QUEUED):
            assert ticket.recalled or queue.are_queued_to_land(ticket.blockers), "it counts on a lost candidate"
        is_prepared = {order.ticket for order in self.running(PrepareWorktree)}
        assert not (self.prepared - is_prepared) & set(self.outcomes), "a worktree that nobody needs is kept"
        self.check_no_idle_slot()

    def check_replay(self):
        live, replayed = self.state.attempts, self.replayed.attempts
        for id in live.keys() ^ replayed.keys():  # looking a ticket up gives it an empty attempt, which means nothing
            live.setdefault(id, Attempt())
            replayed.setdefault(id, Attempt())
        assert self.replayed == self.state, "a replay would not give the live state"

    def check_worktree_is_free(self, id):
        assert id not in {order.ticket for order in self.running(PrefetchInWorktree | Work | Resolve)}

    def check_dispatch(self, order):
        spec = self.specs[order.ticket]
        ahead = getattr(order, "ahead", ())
        unlanded = self.unlanded_blockers(order.ticket)
        assert bool(ahead) == bool(unlanded) and (self.limits.eager or not ahead)
        if ahead:
            assert {self.heads[id] for id in unlanded} <= self.commits[f"merge {ahead[-1]}"], "a stale candidate"
        self.check_worktree_is_free(order.ticket)
        assert order.ticket not in self.outcomes and order.ticket not in self.landed
        assert all(other.ticket != order.ticket or other in self.cancelled for other in self.lane_orders), (
            "twice at once"
        )
        assert 1 <= order.slot <= self.limits.jobs and order.slot not in {other.slot for other in self.slot_orders}
        assert not any(spec.sensitive or self.specs[other.ticket].sensitive for other in self.slot_orders)
        self.check_exclusive(order)
        if isinstance(order, Resolve):
            used = self.resolver_setbacks.get(order.ticket, Counter())
            assert order.ticket in self.catching_up and order.attempt == used.total()
            assert used[Cause.ONE_SIDED] <= self.limits.follow_ups and used[Cause.UNRESOLVED] <= MOST_CHECKPOINTS
        elif not order.continues:
            assert {self.heads[id] for id in self.accepted} <= self.commits[order.base] <= self.commits[self.tip]
            assert not self.halted and (order.ticket in self.started or not self.stops_new_tickets)

    def unlanded_blockers(self, id):
        """Return a ticket's blockers that have not landed, and theirs."""
        blockers = set(self.specs[id].blocked_by) - self.landed
        return blockers.union(*map(self.unlanded_blockers, blockers))

    def check_advance(self, order):
        unlanded = self.unlanded_blockers(order.ticket)
        assert not unlanded or (order.speculative and order.step is not Step.LAND), "before its blockers"
        assert {self.heads[id] for id in unlanded} <= self.commits[order.onto], "it is not behind its blockers"
        assert order.lane not in {other.lane for other in self.running(WarmUpLane) if not other.for_judge}
        if order.step is Step.INSPECT:
            assert order.lane not in {other.test.lane for other in self.running(CrossCheckEarly)}, "its lanes are busy"
            assert not order.ahead or self.commits[order.onto] in self.green, "its parent has no results yet"
        if order.step is Step.JUDGE:
            assert order.candidate not in {other.test.candidate for other in self.running(JudgeEarly)}, "asked twice"
        assert 1 <= order.lane <= self.limits.lanes and order.lane not in {other.lane for other in self.lane_orders}
        if order.step in RUNS_CODE:
            self.check_exclusive(order)
            rivals = [other for other in self.lane_orders if other.step in RUNS_CODE]
            self.shared_a_port.update([order, *rivals] if rivals else [])
        if order.step is Step.JUDGE:
            assert self.commits[f"merge {order.candidate}"] in self.green
            assert not order.ahead or self.commits[order.onto] in self.green, "a judge was paid on untested code"
        if order.red_at:
            assert not order.ahead and not self.lane_orders and not self.running(JudgeEarly | CrossCheckEarly), (
                "a red is looked into in a crowd"
            )
        if order.step is Step.APPROVE:
            assert not order.ahead, "the user was asked about what may never land"
        sensitive = self.specs[order.ticket].sensitive or order.candidate in self.touch_sensitive
        if order.dissent and order.step is Step.LAND and sensitive:
            assert order.candidate in self.approved, "sensitive work lands over an objection, and nobody was asked"

    def check_exclusive(self, order):
        for other in self.slot_orders + [other for other in self.lane_orders if other.step in RUNS_CODE]:
            assert not self.specs[other.ticket].exclusive & self.specs[order.ticket].exclusive

    def check_no_idle_slot(self):
        preparing = self.scheduler.table.in_state(TicketState.PREPARING)
        assert all(ticket.id in {order.ticket for order in self.running(PrefetchInWorktree)} for ticket in preparing)
        if len(self.slot_orders) + len(preparing) == self.limits.jobs or self.stops_new_tickets or self.halted:
            return
        if len(self.scheduler.queue.line) >= max(self.limits.jobs, self.scheduler.queue.lanes):
            return  # the lanes set the pace
        if self.scheduler.blame.stops_workers:
            assert self.counts["outages"]
            return
        alone = any(self.specs[order.ticket].sensitive for order in self.slot_orders)
        under_way = [self.specs[id] for id in self.started if id not in self.outcomes]
        for id in self.tickets - self.started - self.landed - set(self.outcomes) - {ticket.id for ticket in preparing}:
            spec = self.specs[id]
            if set(spec.blocked_by) <= self.landed:
                rivals = [*under_way, *(self.specs[order.ticket] for order in self.lane_orders)]
                held = any(spec.exclusive & rival.exclusive for rival in rivals)
                assert alone or held or (spec.sensitive and (self.slot_orders or preparing)), (
                    f"a slot idles while {id} is ready"
                )

    def check_send_back(self, setback):
        id = setback.ticket
        charged = self.charged.setdefault(id, Counter())
        charged[setback.cause] += 1
        self.counts[setback.cause] += 1
        assert sum(charged[cause] for cause in FOLLOWED_UP) <= self.limits.follow_ups, "a kill renewed the follow-ups"
        assert sum(charged[cause] for cause in CHECKPOINTS) <= self.specs[id].checkpoints
        assert charged[Cause.OBJECTION] <= OBJECTION_ROUNDS
        if setback.cause is not Cause.CONFLICT:
            self.standing_reports.pop(id, None)

    def check_finish(self, finish):
        id = finish.ticket
        assert id not in self.outcomes
        assert finish.reason or finish.outcome is Outcome.ACCEPTED
        self.outcomes[id] = finish.outcome
        self.counts[finish.why] += 1
        if finish.why is FinishReason.OUTAGE:
            assert finish.outcome is Outcome.WAITING and not finish.used_up
            self.halted = True
            self.counts["halted by an outage"] = 1
        if finish == self.last_finish.get(id) and finish.used_up:  # it has been looked at again, and stands
            return
        self.last_finish[id] = finish
        self.stops_new_tickets |= finish.outcome is Outcome.FAILED and not self.limits.keep_going
        if finish.why is FinishReason.SETBACK and finish.setback.cause in FOLLOWED_UP:
            used = sum(self.charged.get(id, Counter())[cause] for cause in FOLLOWED_UP)
            assert used == self.limits.follow_ups, "it failed with follow-ups to spare"
        if finish.setback and finish.setback.cause in (Cause.TRIAGE, *CHECKPOINTS):
            assert (finish.outcome is Outcome.WAITING) == self.specs[id].asks_for_help
        if finish.used_up:
            self.charged.pop(id, None)
            self.resolver_setbacks.pop(id, None)
            if id not in self.catching_up:
                self.standing_reports.pop(id, None)

    def check_review_order(self, order):
        assert not self.slot_orders and not self.lane_orders and Outcome.FAILED not in self.outcomes.values()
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
        assert self.fix_rounds < self.review_policy.fix_rounds and planned.ticket not in self.landed
        self.specs[planned.ticket] = TicketSpec(planned.ticket)
        if self.has_faults and self.random.random() < 0.3:
            self.faulty.add(planned.ticket)

    def check_review_is_over(self):
        if self.halted:
            return
        last = self.state.review
        assert last.hash == self.diff(self.tip).hash or self.user_committed_after_review, (
            "the last change has no review"
        )
        assert self.state.red_proof or self.commits[self.tip] in self.green_cold or self.user_committed_after_review, (
            "not proven"
        )
        wants_fixes = last.verdict is Verdict.NEEDS_WORK or (
            last.verdict is Verdict.SHIP and self.review_policy.fix_minor
        )
        fixes_stopped = any(self.outcomes[id] is not Outcome.ACCEPTED for id in set(self.outcomes) - self.tickets)
        if wants_fixes and last.findings_to_fix:
            assert fixes_stopped or self.fix_rounds >= self.review_policy.fix_rounds, "it stopped with rounds to spare"

    @property
    def user_committed_after_review(self):
        """Return whether the user has committed since the last review. Fixes that then fail leave that unreviewed."""
        return any(head[0] == "user" for head in self.commits[self.tip] - self.commits[self.state.review.head])

    # The steps

    def make_commit(self, content, name="", parent=""):
        name = name or f"commit {next(self.numbers)}"
        self.commits[name] = frozenset(content)
        self.trees_under[name] = {self.commits[name], *self.trees_under.get(parent, ())}
        return name

    def has_fault(self, order, chance):
        return order.ticket in self.faulty and self.random.random() < chance

    def setback(self, order, cause, **more):
        return Setback(order.order, order.ticket, step_of(order), cause, "Why.", "Evidence.", **more)

    def abort(self, order, why, **more):
        self.counts[why] += 1
        return Aborted(order.order, order.ticket, step_of(order), why, **more)

    def simulate_step(self, order):
        """Return the event in which an order's step ends."""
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
            case Prove() if self.has_faults and self.random.random() < 0.2:
                return Proved(order.order, order.commit, "It is red.")
            case Prove():
                return Proved(order.order, order.commit)
        return self.review(order)

    def work(self, order):
        id = order.ticket
        if order.ahead and (id in self.forks or self.random.random() < 0.05):  # it has a branch already
            return self.abort(order, AbortReason.NEEDS_ACCEPTED_BASE)
        if id not in self.forks and not order.ahead and self.next_command_meets_outage():
            return self.setback(order, Cause.OUTAGE)  # of `setup`
        is_conflict = order.after and order.after.cause is Cause.CONFLICT
        catches_up = id not in self.standing_reports or is_conflict or id in self.speculative
        if order.ahead:
            self.forks[id] = self.make_commit(self.commits[f"merge {order.ahead[-1]}"])
            self.speculative.add(id)
        elif id in self.forks and catches_up and self.collides(id, order.base):
            self.conflicting.add(id)
        elif catches_up:
            self.forks[id] = order.base
            self.speculative.discard(id)
        if id in self.conflicting and id not in self.catching_up:
            self.record_fact(facts.CatchingUp(id, "head", order.base, ("file",)))
            self.catching_up.add(id)
        if id in self.catching_up:
            return Conflicted(order.order, id)
        if self.has_fault(order, 0.015):
            return self.setback(order, Cause.HALT)
        assert bool(self.state.paid_answer(id, self.question_key(order))) == (id in self.standing_reports), (
            "a report is lost, or outlives its setback"
        )
        fault = self.standing_reports[id] if id in self.standing_reports else self.pay_worker(order)
        if fault:
            return self.setback(order, fault)
        changed = (
            f"{id}/own",
            *(["shared"] if id in self.colliders else []),
            *([f"db/{id}"] if id in self.racers else []),
        )
        return Worked(order.order, id, self.make_commit([self.heads[id]]), self.forks[id], changed)

    def collides(self, id, commit):
        """Return whether a commit has work that conflicts with the ticket's branch."""
        unseen = self.commits[commit] - self.commits[self.forks[id]]
        return id in self.colliders and any(head[0] in self.colliders for head in unseen)

    def is_red(self, content):
        racing = [head for head in content if head[0] in self.racers]
        pairs = itertools.combinations(racing, 2)
        return content & self.broken or any(
            a not in self.worker_saw[b] and b not in self.worker_saw[a] for a, b in pairs
        )

    def next_command_meets_outage(self):
        """Count one command against the outage. None begins during an investigation: two faults can frame anybody."""
        is_calm = not any(item.red for item in self.scheduler.queue.in_lanes)
        if "outages" in self.hazards and is_calm and not self.outage_commands_left and self.random.random() < 0.08:
            self.outage_commands_left = self.random.choice([1, 2, 3, 5, 1000]) + 1
        self.outage_commands_left = max(self.outage_commands_left - 1, 0)
        return self.outage_commands_left > 0

    def is_flaky(self, order):
        return (
            "flakes" in self.hazards
            and order.step is not Step.AS_BUILT
            and not order.red_at
            and self.random.random() < 0.3
        )

    def question_key(self, order):
        return "work"

    def pay_worker(self, order):
        """Call a worker, give its ticket a new head, and return the fault that its report leads to, or None."""
        id, n = order.ticket, next(self.numbers)
        fault = self.random.choice(WORKERS_FAULTS) if self.has_fault(order, 0.3) else None
        if id == "relay" and self.has_fault(order, 0.5):
            fault = Cause.CHECKPOINT
        self.record_fact(
            facts.AgentCalled(n, order.order, id, Role.WORKER, "agent", order.slot, self.question_key(order))
        )
        self.record_fact(
            facts.AgentReplied(n, CallEnding.FINISHED, None if fault is Cause.VOID else Report(WorkerStatus.DONE))
        )
        self.paid_workers[id] += 1
        self.heads[id] = (id, self.paid_workers[id])
        self.worker_saw[self.heads[id]] = self.commits[self.forks[id]]
        if self.has_fault(order, 0.5):
            self.broken.add(self.heads[id])
        if fault is not Cause.VOID:
            self.standing_reports[id] = fault
        return fault

    def resolve(self, order):
        if self.has_fault(order, 0.6):
            return self.setback(order, self.random.choice(RESOLVERS_FAULTS))
        self.record_fact(facts.CaughtUp(order.ticket))
        self.forks[order.ticket] = order.base
        self.speculative.discard(order.ticket)
        self.conflicting.discard(order.ticket)
        self.catching_up.remove(order.ticket)
        self.resolver_setbacks.pop(order.ticket, None)
        return Resolved(order.order, order.ticket)

    def advance(self, order):
        cancelled, collided = order in self.cancelled, order in self.shared_a_port
        self.cancelled.discard(order)
        self.shared_a_port.discard(order)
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
                self.setback(order, Cause.OUTAGE)
                if self.next_command_meets_outage()
                else Passed(order.order, order.ticket, order.step)
            )
        if order.step is Step.AS_BUILT and self.is_red(self.commits[order.head] | self.commits[order.fork]):
            return self.setback(order, Cause.RED)
        if order.step is Step.TEST:
            if (
                self.next_command_meets_outage()
                or self.is_red(content)
                or (self.has_fixed_port and collided)
                or self.is_flaky(order)
            ):
                return self.setback(order, Cause.RED)
            self.green.add(content)
            return Passed(order.order, order.ticket, order.step, cold=self.is_cold(order))
        if order.step is Step.INSPECT and self.has_faults and self.random.random() < 0.03:
            return self.abort(order, AbortReason.NO_LONGER_EXCUSED)
        if order.step is Step.REVIEW:
            self.reviewed.add(order.candidate)
        if order.step is Step.JUDGE:
            if self.has_faults and self.random.random() < 0.03:
                return self.abort(order, AbortReason.TICKET_CHANGED)
            if self.has_fault(order, 0.2):
                return self.setback(order, Cause.UNMET)
            self.judged.add(content)
            self.counts["judges"] += 1
        elif order.step is Step.REVIEW and (order.ticket in self.disputed or self.has_fault(order, 0.7)):
            return self.setback(order, Cause.OBJECTION)
        elif order.step is Step.APPROVE:
            if self.has_fault(order, 0.5):
                return self.setback(order, self.random.choice([Cause.NOTE, Cause.NOTE, Cause.WAIT]))
            self.approved.add(order.candidate)
        return Passed(order.order, order.ticket, order.step)

    def is_cold(self, order):
        """Decide whether a TEST runs in a cold lane, note that, and return it."""
        by_chance = self.random.random() < 0.3
        if order.cold:
            self.tested_with_every_validation.add(order.candidate)
        if order.cold or by_chance or not self.limits.lanes_keep_files:
            self.tested_cold.add(order.candidate)
        return order.candidate in self.tested_cold

    def merge(self, order):
        if order.speculative and self.commits[order.fork] not in self.trees_under.get(order.onto, ()):
            return self.abort(order, AbortReason.NEEDS_ACCEPTED_BASE)
        self.counts["merged behind a blocker"] += bool(self.unlanded_blockers(order.ticket))
        if not order.holds and self.collides(order.ticket, order.onto):
            return self.setback(order, Cause.CONFLICT, paths=("shared",))
        if not order.holds and self.has_fault(order, 0.2):
            self.conflicting.add(order.ticket)
            return self.setback(order, Cause.CONFLICT)
        commit = self.make_commit(
            self.commits[order.onto] | self.commits.get(order.head, set()), f"merge {order.order}", order.onto
        )
        candidate = Candidate(order.order, order.ticket, order.onto, order.head, commit)
        sensitive = not order.holds and self.has_fault(order, 0.2)
        if sensitive:
            self.touch_sensitive.add(candidate.id)
        return Passed(order.order, order.ticket, order.step, commit, candidate, sensitive=sensitive)

    def land(self, order):
        new = order.base
        if order.step is Step.LAND:
            if self.has_faults and self.random.random() < 0.05:
                self.tip = self.make_commit(self.commits[self.tip] | {("user", next(self.numbers))}, parent=self.tip)
                return self.abort(order, AbortReason.BRANCH_MOVED, tip=self.tip)
            content = self.commits[f"merge {order.candidate}"]
            assert self.commits[order.onto] == self.commits[order.base] == self.commits[self.tip]
            assert content == self.commits[self.tip] | self.commits[order.head], "another's code would land with it"
            assert content in self.green and content in self.judged, "this very tree was not tested"
            assert Step.APPROVE not in self.specs[order.ticket].steps or order.candidate in self.approved
            assert order.candidate in self.reviewed or order.candidate not in self.touch_sensitive
            new = self.make_commit(content, parent=self.tip)
        else:
            assert self.commits[f"merge {order.candidate}"] in self.green, "a ticket's status lands untested"
        landing = facts.Landing(order.ticket, self.tip, new, "", candidate=None if order.holds else order.candidate)
        self.record_fact(landing)
        self.landing, self.tip = landing, new
        if order.step is Step.LAND:
            self.landed.add(order.ticket)
            # What landed from a warm lane is proven only by a run that is held to its Validation too.
            if order.candidate not in self.tested_cold:
                self.has_landed_warm = True
            elif order.candidate in self.tested_with_every_validation or not self.has_landed_warm:
                self.has_landed_warm = False
                self.green_cold.add(self.commits[new])
        self.complete_landing()
        return Passed(order.order, order.ticket, order.step, new)

    def complete_landing(self):
        id = self.landing.ticket
        self.record_fact(facts.Landed(id))
        self.standing_reports.pop(id, None)
        self.charged.pop(id, None)
        if self.landing.candidate:
            self.fix_rounds = 0 if id in self.tickets else self.fix_rounds + 1
        self.landing = None

    def diff(self, head):
        return Diff("base", head, str(sorted(self.commits[head])))

    def review(self, order):
        rng = self.random
        if self.has_faults and rng.random() < 0.1:
            return rng.choice(
                [Halted(order.order, "Why."), ReviewDone(order.order, None, ("Void.",), order.open_findings)]
            )
        findings = []
        while self.has_faults and rng.random() < 0.55:
            belongs = "Elsewhere." if rng.random() < 0.2 else ""
            findings.append(Finding(rng.choice("abc"), 1, rng.choice(list(Severity)), "Wrong.", belongs=belongs))
        verdict = Verdict.SHIP
        if any(finding.severity == "blocker" for finding in findings):
            verdict = Verdict.RETHINK if rng.random() < 0.1 else Verdict.NEEDS_WORK
        rulings = [FixRuling(n, rng.random() < 0.8, "Seen.") for n in range(1, 6) if rng.random() < 0.8]
        report = Report(verdict=verdict, findings=tuple(findings), rulings=tuple(rulings))
        return ReviewDone(order.order, report, (), order.open_findings, after_fixes=order.may_confirm)

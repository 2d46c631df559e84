"""Ledgers written without running anything: the real scheduler, with made-up jobs on a made-up clock."""

import heapq
import itertools
import os
import random
import time

import psutil
import pytest

from frontier.engine.journal import Journal
from frontier.ledger import storage
from frontier.ledger.records import FORMAT
from frontier.model import facts
from frontier.model.events import Candidate, Cause, Diff, Passed, ReviewDone, Setback, Step, Worked
from frontier.model.instructions import Advance, Reviewed, RunReview, TicketPlanned, Work
from frontier.model.reports import (
    CallEnding,
    CriterionResult,
    Finding,
    Report,
    Role,
    Ruling,
    Severity,
    Usage,
    Verdict,
    WorkerStatus,
)
from frontier.model.results import FailedTest, NewTests, SuiteSummary
from frontier.report import stored_runs
from frontier.schedule.limits import Limits
from frontier.schedule.scheduler import Scheduler
from frontier.schedule.ticket import TicketSpec


class FakeRun:
    """Writes the ledger of a made-up run. Most methods return the run, so that calls can be chained."""

    EVIDENCE = "$ make test\nFAIL test_totals\nexpected 12, got 13"

    def __init__(self, store):
        self.journal, self.at, self.random = (
            Journal(storage.next_run_directory(store)),
            time.time() - 7200,
            random.Random(1),
        )
        self.numbers, self.cost, self.text = itertools.count(1), 0.25, ""
        self.declares = {}  # by ticket: more of its worker's report
        self.inspections = {}  # by ticket: more of its TestsInspected. With any, the check gives results

    @property
    def history(self):
        """The history as another process would read it."""
        return stored_runs.load(self.journal.history.directory)

    def add(self, *records):
        for record in records:
            self.journal.record(record, self.at)
        return self

    def sha(self):
        return self.random.randbytes(20).hex()

    def start(
        self,
        kind="run",
        name="cart",
        jobs=4,
        judge=True,
        pid=None,
        command="frontier run features/cart",
        branch="main",
        base_branch="",
        root="/repo",
    ):
        self.judge = judge
        self.jobs, base, process = jobs, self.sha(), (pid or os.getpid(), psutil.Process(pid).create_time())
        return self.add(
            facts.Started(
                FORMAT,
                facts.RunKind(kind),
                name,
                name,
                root,
                branch,
                base,
                base,
                command,
                0,
                *process,
                jobs,
                "Fenced.",
                judge,
                base_branch=base_branch,
            )
        )

    def end(self, outcome, reason=""):
        return self.add(
            facts.Ended(facts.RunOutcome(outcome), facts.EXIT_CODES.get(outcome, 130), reason, outcome == "done")
        )

    def call(self, ticket, role, slot=1, label="", log="Edit src/cart.py\n", order=None):
        self.add(facts.AgentCalled(n := next(self.numbers), order, ticket, role, "claude", slot, f"key{n}", label))
        self.journal.history.log_path(n, "prompt").write_text(f"You are the {role}.\nDo {ticket}.\n")
        self.journal.history.log_path(n).write_text(log)
        return n

    def reply(self, n, **report):
        return self.add(
            facts.AgentReplied(n, CallEnding.FINISHED, Report(**report), usage=Usage(41_000, 1_200, self.cost))
        )

    def command(self, ticket, code, tests=None, purpose=facts.CommandPurpose.CHECK, tree=""):
        self.add(facts.CommandStarted(n := next(self.numbers), None, ticket, "make test", 1, purpose, tree))
        self.journal.history.log_path(n).write_text("collected 31 items\n")
        return self.add(facts.CommandExited(n, code, tests=tests))

    def review(self, verdict, *findings, void=()):
        """Each finding is the arguments of a Finding."""
        order = self.journal.state.next_order
        self.add(RunReview(order, Diff("b" * 40, "e" * 40, "c0ffee")))
        calls = [self.call("", Role.REVIEWER, self.jobs + n, lens) for n, lens in enumerate(("bugs", "spec"), 1)]
        for n in calls:
            self.at += 70
            self.reply(n, verdict=Verdict(verdict))
        round = len(self.journal.history.reviews) + 1
        found = tuple(Finding(file, line, Severity(severity), *rest) for file, line, severity, *rest in findings)
        self.add(ReviewDone(order, None))
        return self.add(Reviewed(Verdict(verdict), round, "c0ffee", "main", "b" * 40, "e" * 40, (), found, void))

    def play(
        self, tickets, titles=None, setbacks=None, role=Role.WORKER, human=(), dissent=(), events=None, keep_going=True
    ):
        """Schedule the tickets until all are finished or, with `events`, until that many events have happened.

        `tickets` maps each id to its blockers, as in "01 02". `setbacks` gives the causes that each meets in turn.
        """
        self.role, self.human, self.dissent = role, human, dissent
        self.setbacks = {id: list(causes) for id, causes in (setbacks or {}).items()}
        steps = (Step.MERGE, Step.TEST, Step.JUDGE, Step.LAND)
        if self.inspections:
            steps = (Step.MERGE, Step.TEST, Step.INSPECT, *([Step.JUDGE] if self.judge else []), Step.LAND)
        nodes = [TicketSpec(id, tuple(blockers.split()), steps) for id, blockers in tickets.items()]
        fix_round = 1 if role is Role.FIXER else 0
        for node in nodes:
            title = (titles or {}).get(node.id, f"Part {node.id}")
            self.add(
                TicketPlanned(node.id, title, node.blocked_by, f"features/cart/{node.id}-part.md", role, fix_round)
            )
        scheduler = Scheduler(self.journal.state, self.sha(), Limits(self.jobs, self.jobs, 2, keep_going))
        instructions, running, order = scheduler.add(nodes), [], itertools.count()
        for _ in itertools.count() if events is None else range(events + 1):
            for instruction in instructions:
                self.journal.record_scheduled(instruction, self.at)
                if isinstance(instruction, Work | Advance):
                    job = self._work(instruction) if isinstance(instruction, Work) else self._advance(instruction)
                    heapq.heappush(running, (self.at + next(job), next(order), job))
            if not running or events == 0:
                break
            self.at, _, job = heapq.heappop(running)
            self.journal.record_scheduled(event := next(job), self.at)
            instructions, events = scheduler.handle(event), events and events - 1
        return self

    def _meets(self, id, *causes):
        return self.setbacks[id].pop(0) if self.setbacks.get(id) and self.setbacks[id][0] in causes else None

    def _work(self, work):
        id = work.ticket
        if not work.after:
            self.add(
                facts.WorktreePlanned(id, f"/repo.worktrees/{id}-part", f"frontier/cart/{id}-part"),
                facts.WorktreeSetUp(id),
            )
        n = self.call(id, self.role, work.slot, order=work.order)
        yield self.random.uniform(120, 420)
        self.reply(n, status=WorkerStatus.DONE, summary=self.text or f"Built {id}.", **self.declares.get(id, {}))
        cause = self._meets(id, Cause.CHECKPOINT, Cause.FATAL, Cause.WAIT, Cause.QUESTION)
        if cause:
            yield Setback(work.order, id, Step.WORK, cause, self.text or "Its agent stopped.", self.text)
        yield Worked(work.order, id, self.sha())

    def _summary(self, red):
        if not self.inspections:
            return None
        failure = FailedTest(self.text or "test_cart.py::test_totals", self.text or "expected 12, got 13")
        return SuiteSummary(30, 1, 0, (failure,), 1) if red else SuiteSummary(31, 0, 0)

    def _inspection(self, step):
        given = self.inspections.get(step.ticket, {})
        return facts.TestsInspected(step.candidate, **{"findings": (), "new_tests": NewTests()} | given)

    def _advance(self, step):
        id, slot, commit = step.ticket, self.jobs + step.lane, self.sha()
        if step.step in (Step.TEST, Step.AS_BUILT):
            self.add(
                facts.ChangeMeasured(
                    step.candidate,
                    (facts.FileStat(self.text or "src/cart.py", 40, 3), facts.FileStat("tests/test_cart.py", 25, 0)),
                )
            )
            self.add(facts.CommandStarted(n := next(self.numbers), step.order, id, "make test", slot))
            self.journal.history.log_path(n).write_text("collected 31 items\n")
            yield 35
            red = Cause.RED if step.red_at else self._meets(id, Cause.RED)
            self.add(facts.CommandExited(n, 2 if red else 0, tests=self._summary(red)))
            if red:
                reason = self.text or "`make test` exited 2."
                yield Setback(step.order, id, step.step, red, reason, self.text or self.EVIDENCE, job=n)
        elif step.step is Step.INSPECT:
            purpose = facts.CommandPurpose.CROSS_CHECK
            self.add(facts.CommandStarted(n := next(self.numbers), step.order, id, "make test", slot, purpose))
            self.journal.history.log_path(n).write_text("collected 7 items\n")
            yield 10
            tests = SuiteSummary(6, 1, 0, (FailedTest("test_cart.py::test_new", "no such name"),), 1)
            self.add(facts.CommandExited(n, 1, tests=tests), self._inspection(step))
        elif step.step is Step.JUDGE:
            n = self.call(id, Role.JUDGE, slot, log="Run make test\n", order=step.order)
            yield 50
            mark = CriterionResult.HUMAN if id in self.human else CriterionResult.MET
            ruling = Ruling(1, mark, self.text or "test_totals passes.", self.text or "Totals include tax")
            on_tests = tuple(
                Ruling(number, CriterionResult.MET, self.text or f"The ticket asks for the {finding.kind} ones.")
                for number, finding in enumerate(self._inspection(step).findings, 2)
            )
            self.reply(n).add(facts.Judged(step.candidate, (ruling,), on_tests))
        else:
            yield 1
            if step.step is Step.LAND:
                dissent = "[blocker] src/cart.py: It rounds twice." * (id in self.dissent)
                self.add(
                    facts.Landing(
                        id, step.onto, commit, "", candidate=step.candidate, merge=self.sha(), dissent=dissent
                    ),
                    facts.Landed(id),
                    facts.WorktreeRemoved(id),
                )
        candidate = Candidate(step.order, id, step.onto, step.head, commit) if step.step is Step.MERGE else None
        yield Passed(step.order, id, step.step, commit, candidate)


@pytest.fixture
def fake_run(project):
    """Return a function that starts a FakeRun in the project's repository."""
    fakes = []

    def fake_run(**start):
        fakes.append(FakeRun(project.root / ".git/frontier"))
        return fakes[-1].start(**start)

    yield fake_run
    for fake in fakes:
        fake.journal.close()


@pytest.fixture
def failed(fake_run):
    """01 lands after a checkpoint, 02 is red three times, and 03 and 04 are behind it."""
    tickets = {"01": "", "02": "", "03": "02", "04": "01 03"}
    fake = fake_run().play(tickets, setbacks={"01": [Cause.CHECKPOINT], "02": [Cause.RED] * 3})
    return fake.end("failed", "Ticket 02 failed.")

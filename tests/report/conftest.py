"""Ledgers written without running anything: the real scheduler, with made-up jobs on a made-up clock."""

import heapq
import itertools
import os
import random
import time

import psutil
import pytest

from frontier.ledger import records as r
from frontier.ledger.storage import Ledger
from frontier.model.reports import Ending, Finding, Mark, Report, Role, Ruling, Status, Usage, Verdict
from frontier.report import stored_runs as saved
from frontier.run.session import CODES
from frontier.schedule.messages import Advance, Cause, Passed, Setback, Step, Work, Worked
from frontier.schedule.scheduler import Limits, Node, Scheduler


class Story:
    """`tickets` maps each id to its blockers, as in "01 02". `setbacks` gives the causes that each meets in turn."""

    EVIDENCE = "$ make test\nFAIL test_totals\nexpected 12, got 13"

    def __init__(self, store):
        self.ledger, self.at, self.random = Ledger.new(store), time.time() - 7200, random.Random(1)
        self.numbers, self.cost, self.said = itertools.count(1), 0.25, ""

    @property
    def history(self):
        """As another process would read it."""
        return saved.load(self.ledger.history.directory)

    def add(self, *records):
        for record in records:
            self.ledger.append(record, self.at)
        return self

    def sha(self):
        return self.random.randbytes(20).hex()

    def start(self, kind="run", name="cart", jobs=4, judge=True, pid=None, command="frontier run features/cart"):
        self.jobs, base, process = jobs, self.sha(), (pid or os.getpid(), psutil.Process(pid).create_time())
        return self.add(
            r.Started(1, kind, name, name, "/repo", "main", base, base, command, 0, *process, jobs, "Fenced.", judge)
        )

    def end(self, outcome, reason=""):
        return self.add(r.Ended(outcome, CODES.get(outcome, 130), reason, outcome == "done"))

    def call(self, ticket, role, slot=1, label="", log="Edit src/cart.py\n"):
        self.add(r.Called(n := next(self.numbers), ticket, role, "claude", slot, f"key{n}", label))
        self.ledger.history.log(n, "prompt").write_text(f"You are the {role}.\nDo {ticket}.\n")
        self.ledger.history.log(n).write_text(log)
        return n

    def reply(self, n, **report):
        return self.add(r.Replied(n, Ending.FINISHED, Report(**report), usage=Usage(41_000, 1_200, self.cost)))

    def review(self, verdict, *findings, void=()):
        """Each finding is the arguments of a Finding."""
        self.add(r.Reviewing("c0ffee"))
        calls = [self.call("", Role.REVIEWER, self.jobs + n, lens) for n, lens in enumerate(("bugs", "spec"), 1)]
        for n in calls:
            self.at += 70
            self.reply(n, verdict=Verdict(verdict))
        round, found = len(self.ledger.history.reviews) + 1, tuple(Finding(*finding) for finding in findings)
        return self.add(r.Reviewed(Verdict(verdict), round, "c0ffee", "main", "b" * 40, "e" * 40, (), found, void))

    def play(
        self, tickets, titles=None, setbacks=None, role=Role.WORKER, human=(), dissent=(), events=None, keep_going=True
    ):
        """With `events`, it stops after that many, with jobs under way."""
        self.role, self.human, self.dissent = role, human, dissent
        self.setbacks = {id: list(causes) for id, causes in (setbacks or {}).items()}
        nodes = [Node(id, tuple(blockers.split())) for id, blockers in tickets.items()]
        for node in nodes:
            title = (titles or {}).get(node.id, f"Part {node.id}")
            self.add(r.Planned(node.id, title, node.blocked_by, f"features/cart/{node.id}-part.md", role))
        scheduler = Scheduler(nodes, self.sha(), Limits(self.jobs, self.jobs, 2, keep_going))
        instructions, running, order = scheduler.start(), [], itertools.count()
        for _ in itertools.count() if events is None else range(events + 1):
            for instruction in instructions:
                self.add(instruction)
                if isinstance(instruction, Work | Advance):
                    job = self._work(instruction) if isinstance(instruction, Work) else self._advance(instruction)
                    heapq.heappush(running, (self.at + next(job), next(order), job))
            if not running or events == 0:
                break
            self.at, _, job = heapq.heappop(running)
            self.add(event := next(job))
            instructions, events = scheduler.handle(event), events and events - 1
        return self

    def _meets(self, id, *causes):
        return self.setbacks[id].pop(0) if self.setbacks.get(id) and self.setbacks[id][0] in causes else None

    def _work(self, work):
        id = work.ticket
        if not work.after:
            self.add(r.Opening(id, f"/repo.worktrees/{id}-part", f"frontier/cart/{id}-part"), r.Opened(id))
        n = self.call(id, self.role, work.slot)
        yield self.random.uniform(120, 420)
        self.reply(n, status=Status.DONE, summary=self.said or f"Built {id}.")
        cause = self._meets(id, Cause.CHECKPOINT, Cause.FATAL, Cause.WAIT)
        yield Setback(id, 0, cause, self.said or "Its agent stopped.", self.said) if cause else Worked(id, self.sha())

    def _advance(self, step):
        id, slot, commit = step.ticket, self.jobs + step.lane, self.sha()
        if step.step is Step.TEST:
            self.add(
                r.Measured(id, (r.FileStat(self.said or "src/cart.py", 40, 3), r.FileStat("tests/test_cart.py", 25, 0)))
            )
            self.add(r.Ran(n := next(self.numbers), id, "make test", slot))
            self.ledger.history.log(n).write_text("collected 31 items\n")
            yield 35
            red = self._meets(id, Cause.RED)
            self.add(r.Exited(n, 2 if red else 0))
            if red:
                yield Setback(id, step.lane, red, self.said or "`make test` exited 2.", self.said or self.EVIDENCE)
        elif step.step is Step.JUDGE:
            n = self.call(id, Role.JUDGE, slot, log="Run make test\n")
            yield 50
            mark = Mark.HUMAN if id in self.human else Mark.MET
            ruling = Ruling(1, mark, self.said or "test_totals passes.", self.said or "Totals include tax")
            self.reply(n).add(r.Judged(id, (ruling,)))
        else:
            yield 1
            if step.step is Step.LAND:
                dissent = "[blocker] src/cart.py: It rounds twice." * (id in self.dissent)
                self.add(
                    r.Landing(id, step.onto, commit, "", merge=self.sha(), dissent=dissent), r.Landed(id), r.Removed(id)
                )
        yield Passed(id, step.lane, step.step, commit)


@pytest.fixture
def tell(project):
    """Starts a Story in the project's repository."""
    stories = []

    def tell(**start):
        stories.append(Story(project.root / ".git/frontier"))
        return stories[-1].start(**start)

    yield tell
    for story in stories:
        story.ledger.close()


@pytest.fixture
def failed(tell):
    """01 lands after a checkpoint, 02 is red three times, and 03 and 04 are behind it."""
    tickets = {"01": "", "02": "", "03": "02", "04": "01 03"}
    story = tell().play(tickets, setbacks={"01": [Cause.CHECKPOINT], "02": [Cause.RED] * 3})
    return story.end("failed", "Ticket 02 failed.")

"""One invocation's steps, run one at a time in the test's own process. The test takes the scheduler's place.

The agents, commands and ledger are real, so a test is written with the same scripts as an end-to-end one.
"""

import asyncio

from frontier import config
from frontier.commands.invocation import assembly
from frontier.commands.invocation.state import Invocation, Options
from frontier.commands.run import FeatureRun
from frontier.engine.baseline import Baseline
from frontier.engine.journal import Journal
from frontier.engine.orders import run_order
from frontier.engine.plan import identity, runnable
from frontier.git.branches import find_target
from frontier.git.repo import Repo
from frontier.model.events import Cause, Passed, Setback, Step, Worked
from frontier.model.instructions import Advance, Resolve, SendBack, Work
from frontier.model.requests import Told
from frontier.workspace import worktree_roots


class Steps:
    """Begins an invocation on the repository as it stands. A second one carries on the first one's ledger."""

    def __init__(self, project, path="feature", **flags):
        self.project = project
        self.journal = Journal(project.root / ".git/frontier/runs/0001")
        self._loop = asyncio.Runner()
        self._engine = self._loop.run(self._assemble(project.root / path, flags))

    async def _assemble(self, path, flags):
        settings = config.load(self.project.root).with_flags(**flags)
        repo = await Repo.find(self.project.root).with_git_config(60)
        repo = await worktree_roots.prepare(repo, settings.worktrees)
        invocation = Invocation(repo, settings, Options("frontier run"), terminal=None)
        await assembly.set_up_fence(invocation)
        feature_run = FeatureRun(invocation, path)
        spec = await feature_run.prepare(await find_target(repo))
        engine, started = await assembly.build_engine(invocation, spec, spec.target.tip, self.journal, None)
        self.journal.record(started)
        assignments = feature_run._reading.assignments
        identity.follow_renumbering(engine.plan, assignments)
        engine.plan.assign(assignments.values())
        for assignment in assignments.values():
            self.journal.record(runnable.planned_record(engine.plan, assignment))
        return engine

    def close(self):
        self._loop.close()
        self.journal.close()

    def run(self, order):
        """Run an order's step, and return its event."""
        self.journal.record(order)
        event = self._loop.run(run_order(order, self._engine.runner))
        self.journal.record(event)
        return event

    def baseline(self):
        """Run the baseline. Raises a Refusal."""
        self._loop.run(self._engine.run_baseline(Baseline(list(self._engine.plan.assignments.values()))))

    # In the ticket's worktree

    def work(self, id="01", **fields):
        """Run a worker's step on the tip of main."""
        return self.run(Work(self.journal.state.next_order, id, 1, self._tip(), **fields))

    def send_back(self, setback):
        """Count a setback against its ticket, and run the worker's step that answers it."""
        assert isinstance(setback, Setback), setback
        self.journal.record(SendBack(setback))
        return self.work(setback.ticket, after=setback)

    def send_back_as_red(self, id="01"):
        """Run the worker's step that answers a red check, without running that check."""
        return self.send_back(Setback(0, id, Step.TEST, Cause.RED, "The check failed."))

    def tell(self, text, id="01"):
        """Give a ticket the user's note, and run the worker's step that follows."""
        self.journal.record(Told(f"note-{self.journal.state.next_order}", id, text))
        self._engine.plan.refresh_decisions(id)
        return self.work(id, notes=1)

    def resolve(self, id="01", **fields):
        """Run one resolver's turn at the ticket's conflict with the tip of main."""
        return self.run(Resolve(self.journal.state.next_order, id, 1, self._tip(), **fields))

    # In a lane

    def advance(self, worked, *steps, base=""):
        """Merge a finished branch onto main and take these steps. Return the first event that fails, or the last."""
        assert isinstance(worked, Worked), worked
        tip = base or self._tip()
        candidate = None
        for step in (Step.MERGE, *steps):
            order = self.journal.state.next_order
            event = self.run(
                Advance(order, worked.ticket, 1, step, tip, tip, worked.head, worked.fork, False, candidate)
            )
            if not isinstance(event, Passed):
                break
            if step is Step.MERGE:
                candidate = event.candidate.id
        return event

    def judge(self, worked):
        """Merge, test and judge a finished branch."""
        return self.advance(worked, Step.TEST, Step.JUDGE)

    def land(self, worked):
        """Merge, test, judge and land a finished branch, and assert that it has landed."""
        event = self.advance(worked, Step.TEST, Step.JUDGE, Step.LAND)
        assert isinstance(event, Passed), event

    def _tip(self):
        return self.project.git("rev-parse", "main")

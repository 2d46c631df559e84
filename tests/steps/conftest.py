"""One step at a time, on a real repository, with no scheduler. `bench` fakes the jobs, and `invoke` runs them."""

import asyncio
import json
from pathlib import Path

import pytest
from msgspec import structs

from frontier import config
from frontier.agents.prompt import Prompts
from frontier.agents.registry import make_agent
from frontier.engine.job_runner import JobRunner, OrderEffects
from frontier.engine.journal import Journal
from frontier.engine.plan.assigning import for_ticket, read_lock_files
from frontier.engine.plan.plan import Plan
from frontier.git.repo import Repo
from frontier.jobs.job import JobResult, OutputChunk
from frontier.jobs.secrets import Secrets
from frontier.model.events import Step
from frontier.model.instructions import Advance, TicketPlanned, Work
from frontier.process import Exit
from frontier.steps import error_handling
from frontier.steps.branch.work import work
from frontier.steps.branch.work_request import WorkRequest
from frontier.steps.lane.candidate_request import CandidateRequest
from frontier.steps.lane.merge import MergeRequest, merge
from frontier.steps.project import Project
from frontier.tickets.feature import read_feature
from frontier.workspace.lanes import Lane
from frontier.workspace.names import NameClaims
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.worktree import WorktreeMaker
from support.steps import Steps


class FakeExecutor:
    """Each job gets the next of the replies that a test has lined up."""

    def __init__(self):
        self.jobs, self.replies = [], []

    def will(self, files=None, code=0, say="", **report):
        self.replies.append((files or {}, code, say or json.dumps(report)))

    async def run(self, job, emit):
        self.jobs.append(job)
        files, code, text = self.replies.pop(0)
        for name, content in files.items():
            Path(job.worktree, name).write_text(content)
        emit(OutputChunk(text.encode()))
        return JobResult(job.id, Exit(code, tail=text))

    def cancel(self, job_id):
        raise AssertionError("no step here cancels a job")


class Bench:
    """The feature's ticket 01, and what its steps need. `facts` are the intents that they have recorded."""

    def __init__(self, repository):
        self.base = repository.commit()
        repo, settings = Repo.find(repository.root), config.load(repository.root)
        feature = read_feature(repository.root / "feature")
        files = PathPolicy.for_feature(repo, frozenset(f"feature/{ticket.file}" for ticket in feature.tickets))
        self.project = Project(repo, settings, files, Secrets([]), Prompts(repo.root), "main", self.base, feature)
        self.assignments = [
            for_ticket(
                ticket, f"feature/{ticket.file}", feature, settings.subjects, (), read_lock_files(repo, "HEAD", ())
            )
            for ticket in feature.tickets
        ]
        self.assignment = self.assignments[0]
        self.executor, self.facts = FakeExecutor(), []
        self.journal = Journal(repository.stage / "run")
        self.journal.record(TicketPlanned("01", "Part 01"))
        agents = {"scripted": make_agent("scripted", settings, repo.root)}
        claims = NameClaims(repo.state_dir, self.journal.history.directory)
        self.maker = WorktreeMaker(repo, claims, [], [], {})
        runner = JobRunner(Plan(self.journal, self.project), self.maker, self.executor, agents, None, False)
        jobs = OrderEffects(runner, None, "01")
        self.run, self.ask, self.scratch, self.sync = jobs.run, jobs.ask, jobs.scratch, jobs.sync
        self.set_aside_folder = jobs.set_aside_folder
        self.lanes = [Lane(n, files, settings, claims, self.record) for n in range(1, 5)]
        self.lane = self.lanes[0]

    def record(self, fact):
        self.facts.append(fact)

    def recorded(self, kind):
        return [fact for fact in self.facts if isinstance(fact, kind)]

    def do(self, step, request, tool=None):
        """The step's event. `tool` is what it works with, if that is not the lane."""
        tools = [self.lane] if tool is None else tool
        return asyncio.run(
            error_handling.catch_ticket_errors(self.project, request.order, step(request, self.project, *tools, self))
        )

    def work(self, order=None, **known):
        request = WorkRequest(order or Work(1, "01", 1, self.base), self.assignment, **known)
        return self.do(work, request, [self.maker])

    def merged(self, files):
        """Has a worker write these, and returns the request for the next step on the candidate."""
        self.executor.will(files, status="done")
        worked = self.work()
        order = Advance(2, "01", 1, Step.MERGE, self.base, self.base, worked.head, worked.fork)
        candidate = self.do(merge, MergeRequest(order, self.assignment)).candidate
        return CandidateRequest(structs.replace(order, order=3, step=Step.TEST), self.assignment, candidate)


@pytest.fixture
def bench(project):
    """Call it once the repository is as the test wants it."""
    benches = []

    def bench():
        benches.append(Bench(project))
        return benches[-1]

    project.ticket("01", validation="test -f a.txt")
    yield bench
    for made in benches:
        made.journal.close()


@pytest.fixture
def invoke(project):
    """Return a function that commits the repository as it stands, and begins an invocation with real jobs."""
    invocations = []

    def invoke(path="feature", **flags):
        if invocations:
            invocations.pop().close()
        if project.git("status", "--porcelain"):
            project.commit()
        invocations.append(Steps(project, path, **flags))
        return invocations[0]

    yield invoke
    for steps in invocations:
        steps.close()


@pytest.fixture(params=[True, False], ids=["fence", "no fence"])
def either_fence(project, request):
    """Run the test with the fence and without."""
    project.configure(fence=request.param)

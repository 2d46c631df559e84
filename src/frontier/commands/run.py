"""`frontier run`: preflight, baseline, the tickets, the review."""

import asyncio
import itertools
import shlex
from pathlib import Path

from frontier.agents.protocol import Agent
from frontier.commands.invocation import finishing, preflight
from frontier.commands.invocation.command_run import CommandRun, RunSpec
from frontier.commands.invocation.endings import make_ended
from frontier.commands.invocation.feature_source import find_unread_edits, read_feature_on
from frontier.commands.invocation.state import Invocation
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.engine.plan import identity, landed, runnable
from frontier.engine.plan.blocker_watcher import BlockerWatcher
from frontier.engine.plan.feature_watcher import FeatureWatcher
from frontier.engine.plan.reading import FeatureReading, make_reading, tickets_and_tasks
from frontier.engine.plan.review_scope import find_review_scope
from frontier.errors import Refusal
from frontier.git.branches import Target
from frontier.ledger.history import History
from frontier.model.assignments import Assignment
from frontier.model.facts import ApprovalAnswered, ApprovalChoice, Ended, RunKind, RunOutcome
from frontier.model.ids import WHOLE_RUN, TicketId
from frontier.model.instructions import Notice
from frontier.model.reports import Role
from frontier.model.tickets import TicketStatus
from frontier.presence import elsewhere, survey
from frontier.text import join_items
from frontier.tickets import layout


class FeatureRun(CommandRun):
    """The run of `frontier run`."""

    _reading: FeatureReading  # the feature as it was at the start
    _unread_edits: list[str]  # in the checkout, when the feature is read from another branch
    _agents: dict[str, Agent]

    def __init__(self, invocation: Invocation, path: Path, asks_before_start: bool = False) -> None:
        """`path` is a feature, a ticket or a task."""
        super().__init__(invocation)
        self._path = path
        self._asks_before_start = asks_before_start

    async def prepare(self, target: Target) -> RunSpec:
        """Read the feature, check that it can be run on the branch, and return what the run needs."""
        repo, config, options = self.invocation.repo, self.invocation.config, self.invocation.options
        source = await read_feature_on(repo, target, self._path, config)
        feature = source.feature
        parts = tickets_and_tasks(feature)
        reviews = options.review or config.review.each_ticket or any(part.sensitive for part in parts)
        self._agents = self.invocation.make_agents(self.invocation.building_roles(reviews))
        problems = await asyncio.gather(
            source.find_problems(),
            preflight.landing_problems(repo, config, target),
            preflight.agent_problems(config, self._agents, options.budget),
        )
        if feature.problems or any(problems):
            raise Refusal(*feature.problems, *itertools.chain(*problems))
        landed_survey = await survey.survey_feature(repo, feature, target.tip)
        tracked = frozenset(await repo.list_files(target.tip) if any(part.boundary for part in parts) else ())
        self._reading = make_reading(repo, feature, landed_survey, config, target.branch, tracked)
        feature = self._reading.feature
        if not options.branch and (
            found := await elsewhere.find_work_elsewhere(repo, feature, landed_survey, target.branch)
        ):
            raise Refusal(*elsewhere.explain(found, target.branch, shlex.split(options.command)))
        self._unread_edits = await find_unread_edits(repo, target, source)
        subject = source.files.relative(feature.root)
        return RunSpec(
            RunKind.RUN,
            subject,
            feature.name,
            target,
            source.files,
            self._agents,
            feature,
            landed_survey,
            source.documents,
        )

    async def review_base(self, run_spec: RunSpec, history: History) -> str:
        return await landed.find_review_base(self.invocation.repo, history, self._reading.survey)

    async def run(self, engine: Engine) -> Ended:
        """Find what has landed already, build the open tickets, and review the whole change."""
        plan, reading = engine.plan, self._reading
        identity.follow_renumbering(plan, reading.assignments)
        plan.assign(reading.assignments.values())
        can_review = plan.project.config.agent_for(Role.REVIEWER) in self._agents
        watcher = FeatureWatcher(
            plan.journal, plan.project.files, reading, layout.absolute_path(self._path), can_review
        )
        plan.feature_watcher = watcher
        plan.blocker_watcher = BlockerWatcher(plan.journal, plan.project.repo)
        landed.assign_revisions(plan)
        await landed.load_landed_work(plan, reading.survey)
        if self._unread_edits:
            text = f"The tickets are read from {plan.project.branch}, which lacks your checkout's edits to"
            plan.record(Notice(f"{text} {join_items(self._unread_edits)}. Merge those in.", code="unread-edits"))
        to_do = self._plan_tickets(engine)
        if to_do and not await self._get_approval(engine):
            return make_ended(RunOutcome.WAITING, "You did not approve the plan. Nothing was started.")
        reviews = self.invocation.options.review
        if reviews:
            plan.review_scope = await find_review_scope(plan, reading.survey)
        await self._build(engine, to_do)
        await finishing.review_and_prove(engine, reading.survey, reviews)
        return finishing.decide_ending(engine, reviews, not finishing.has_retained_work(plan))

    def _plan_tickets(self, engine: Engine) -> list[TicketId]:
        """Record the tickets in scope, and finish those that need no work or cannot have any. Return the others."""
        for id in self._reading.feature.scope:
            engine.plan.record(runnable.planned_record(engine.plan, self._reading.assignments[TicketId(id)]))
        to_do, finished = runnable.split_runnable(self._reading.feature, engine.history)
        for finish in finished:
            engine.plan.record(finish)
        return to_do

    async def _get_approval(self, engine: Engine) -> bool:
        """Ask the user whether to start, if that is wanted, and return the answer."""
        if not self._asks_before_start:
            return True
        is_approved = await self.invocation.terminal.approve_plan(self._reading.feature, self.invocation.config)
        engine.plan.record(ApprovalAnswered(WHOLE_RUN, ApprovalChoice.GO if is_approved else ApprovalChoice.STOP))
        return is_approved

    async def _build(self, engine: Engine, to_do: list[TicketId]) -> None:
        """Build the tickets, once the baseline has passed."""
        options = self.invocation.options
        assignments = [self._reading.assignments[id] for id in to_do]
        baseline = finishing.baseline_for_nothing(engine.plan, options)
        if to_do:
            unproven = self._unproven_blockers(engine.history, assignments)
            baseline = Baseline(assignments, unproven, options.skip_baseline, options.review)
        await engine.build([runnable.ticket_spec(engine.plan, self._reading, id) for id in to_do], baseline)

    def _unproven_blockers(self, history: History, to_do: list[Assignment]) -> list[Assignment]:
        """Return the blockers that are marked done, and that frontier has no record of accepting."""
        reading = self._reading
        proven = {*reading.merges, *(id for id, ticket in history.tickets.items() if ticket.landed)}
        done = {
            id for assignment in to_do for id in assignment.blocked_by if reading.status_of(id) is TicketStatus.DONE
        }
        return [reading.assignments[id] for id in sorted(done - proven)]

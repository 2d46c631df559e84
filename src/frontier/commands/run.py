"""`frontier run`: preflight, baseline, the tickets, the review."""

import asyncio
import itertools
from pathlib import Path

from frontier.agents.protocol import Agent
from frontier.commands.invocation import preflight
from frontier.commands.invocation.command_run import CommandRun, RunSpec
from frontier.commands.invocation.endings import make_ended, why_review_fails, why_review_waits
from frontier.commands.invocation.state import Invocation
from frontier.engine.baseline import Baseline, switch_checkout
from frontier.engine.loop import Engine
from frontier.engine.plan import identity, landed, runnable
from frontier.engine.plan.blocker_watcher import BlockerWatcher
from frontier.engine.plan.feature_watcher import FeatureWatcher
from frontier.engine.plan.reading import FeatureReading, make_reading, path_policy_for, tickets_and_tasks
from frontier.errors import Problem, Refusal
from frontier.ledger.history import History
from frontier.model.assignments import Assignment
from frontier.model.facts import ApprovalAnswered, ApprovalChoice, Ended, RunKind, RunOutcome
from frontier.model.ids import WHOLE_RUN, TicketId
from frontier.model.instructions import Outcome
from frontier.model.reports import Role
from frontier.model.tickets import Ticket, TicketStatus
from frontier.presence import survey
from frontier.schedule.limits import ReviewPolicy
from frontier.text import join_items
from frontier.tickets import layout
from frontier.tickets.feature import read_feature


class FeatureRun(CommandRun):
    """The run of `frontier run`."""

    _reading: FeatureReading  # the feature as it was at the start
    _checked_out: str  # the branch that was checked out at the start
    _agents: dict[str, Agent]

    def __init__(self, invocation: Invocation, path: Path, asks_before_start: bool = False) -> None:
        """`path` is a feature, a ticket or a task."""
        super().__init__(invocation)
        self._path = path
        self._asks_before_start = asks_before_start

    async def prepare(self) -> RunSpec:
        """Read the feature, check that it can be run here, and return what the run needs."""
        repo, config, options = self.invocation.repo, self.invocation.config, self.invocation.options
        feature = read_feature(self._path, config.statuses)
        parts = tickets_and_tasks(feature)
        for path in (*(part.path for part in parts), *feature.documents):
            if not path.is_relative_to(repo.root):
                remedy = "Move the feature into it; it may be git-ignored there."
                raise Refusal(
                    Problem(
                        f"This is outside the repository {repo.root}.", remedy, str(path), code="outside-repository"
                    )
                )
        self._checked_out, tip = await repo.read_head()
        files = path_policy_for(repo, feature, tip)
        paths = [*files.tickets, *map(files.relative, feature.documents)]
        self._agents = self.invocation.make_agents(self._needed_roles(parts))
        problems = await asyncio.gather(
            preflight.feature_problems(files, paths),
            preflight.landing_problems(repo, config, self._checked_out, tip, options.branch),
            preflight.agent_problems(config, self._agents, options.budget),
        )
        if feature.problems or any(problems):
            raise Refusal(*feature.problems, *itertools.chain(*problems))
        landed_survey = await survey.survey_feature(repo, feature, tip)
        tracked = frozenset(await repo.list_files(tip) if any(part.boundary for part in parts) else ())
        self._reading = make_reading(repo, feature, landed_survey, config, self._checked_out, repo.root, tracked)
        branch = options.branch or self._checked_out
        subject = files.relative(feature.root)
        return RunSpec(
            RunKind.RUN, subject, feature.name, branch, tip, files, self._agents, self._reading.feature, landed_survey
        )

    def _needed_roles(self, parts: list[Ticket]) -> list[Role]:
        config = self.invocation.config
        roles = [Role.WORKER, Role.RESOLVER]
        if config.judge:
            roles.append(Role.JUDGE)
        if self.invocation.options.review or config.review.each_ticket or any(part.sensitive for part in parts):
            roles += [Role.REVIEWER, Role.LEAD, Role.FIXER]
        return roles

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
        await landed.load_landed_work(plan, reading.survey)
        to_do = self._plan_tickets(engine)
        if to_do and not await self._get_approval(engine):
            return make_ended(RunOutcome.WAITING, "You did not approve the plan. Nothing was started.")
        await self._build(engine, to_do)
        await self._review_and_prove(engine)
        return self._decide_ending(engine, watcher.reading)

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
        """Build the tickets. With --branch, the user's checkout is switched only once the baseline has passed."""
        options = self.invocation.options
        branch = engine.plan.project.branch
        switch_to = branch if branch != self._checked_out else ""
        assignments = [self._reading.assignments[id] for id in to_do]
        baseline = None
        if to_do:
            unproven = self._unproven_blockers(engine.history, assignments)
            baseline = Baseline(assignments, unproven, options.skip_baseline, options.review, switch_to)
        elif self.invocation.config.known_failures:  # the final check and the review's fixes need them too
            baseline = Baseline(skip_commands=True, reviews=options.review, switch_to=switch_to)
        elif switch_to:
            await switch_checkout(self.invocation.repo, switch_to)
        await engine.build([runnable.ticket_spec(engine.plan, self._reading, id) for id in to_do], baseline)

    def _unproven_blockers(self, history: History, to_do: list[Assignment]) -> list[Assignment]:
        """Return the blockers that are marked done, and that frontier has no record of accepting."""
        reading = self._reading
        proven = {*reading.merges, *(id for id, ticket in history.tickets.items() if ticket.landed)}
        done = {
            id for assignment in to_do for id in assignment.blocked_by if reading.status_of(id) is TicketStatus.DONE
        }
        return [reading.assignments[id] for id in sorted(done - proven)]

    async def _review_and_prove(self, engine: Engine) -> None:
        """Run the review and the proof, and repeat them if the user has set a ticket going meanwhile."""
        while not engine.cut_short:
            if self.invocation.options.review and landed.has_something_to_review(engine.plan):
                await self._review(engine)
            elif await landed.has_something_to_prove(engine.plan, self._reading.survey):
                await engine.prove()
            else:
                return
            if not engine.has_new_work:
                return

    async def _review(self, engine: Engine) -> None:
        policy = ReviewPolicy(
            engine.plan.project.review_base, self.invocation.config.review.fix_rounds, engine.plan.lane_steps()
        )
        await engine.review(policy, prove=True)

    def _decide_ending(self, engine: Engine, reading: FeatureReading) -> Ended:
        """Return how the run has ended: the worst of what its tickets, its proof and its review say."""
        reviewed = self.invocation.options.review
        history = engine.history
        if failed := _join_ids(history, Outcome.FAILED):
            return make_ended(RunOutcome.FAILED, f"Ticket {failed} failed.")
        if engine.halted:
            return make_ended(RunOutcome.WAITING, engine.halted)
        if proof := history.state.red_proof:
            what = f"{engine.plan.project.branch} is red in a fresh worktree: {proof.red}"
            return make_ended(
                RunOutcome.FAILED, f"{what} Mend that and commit, then run the same command.\n{proof.detail}"
            )
        if reviewed and (reason := why_review_waits(history)):
            return make_ended(RunOutcome.WAITING, reason)
        if reviewed and (reason := why_review_fails(history)):
            return make_ended(RunOutcome.FAILED, reason)
        if asking := [ticket.planned.ticket for ticket in history.scope if ticket.question]:
            return make_ended(RunOutcome.WAITING, f"Ticket {join_items(asking)} has a question for you.")
        if waiting := _join_ids(history, Outcome.WAITING, Outcome.BLOCKED):
            return make_ended(RunOutcome.WAITING, f"Ticket {waiting} must wait.")
        # A ticket outside this scope may have a retained branch, which only this run's ledger knows of.
        retained = (
            reading.status_of(id)
            for id, ticket in history.tickets.items()
            if ticket.has_own_worktree and not ticket.landed
        )
        complete = not any(state and state.is_open for state in retained)
        unchecked: list[str] = [
            ticket.planned.ticket for ticket in history.scope if ticket.landed and ticket.criteria_for_a_person
        ]
        if unchecked:
            reason = f"Ticket {join_items(unchecked)} landed with criteria that a person must check."
            return make_ended(RunOutcome.WAITING, reason, complete)
        return make_ended(RunOutcome.DONE, complete=complete)


def _join_ids(history: History, *outcomes: Outcome) -> str:
    """Return the ids of the tickets in scope that have one of these outcomes, as text."""
    return join_items([ticket.planned.ticket for ticket in history.scope if ticket.outcome in outcomes])

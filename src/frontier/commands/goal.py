"""`frontier run --goal`: one small job with no ticket file. It is one assignment, and has one reviewer."""

import shlex
from dataclasses import replace

from frontier.commands.invocation import finishing, preflight
from frontier.commands.invocation.command_run import CommandRun, RunSpec
from frontier.commands.invocation.state import Invocation
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.engine.plan import assigning, landed
from frontier.engine.plan.review_scope import find_review_scope
from frontier.errors import Problem, Refusal
from frontier.git.branches import Target
from frontier.ledger.history import History
from frontier.model.assignments import digest, slug
from frontier.model.facts import GOAL_SUBJECT, Ended, RunKind
from frontier.model.instructions import FinishTicket, Outcome, TicketPlanned
from frontier.presence import elsewhere, ledgers, survey
from frontier.schedule.ticket import TicketSpec
from frontier.workspace.path_policy import PathPolicy

MAX_GOAL_LENGTH = 20_000  # characters


class GoalRun(CommandRun):
    """The run of `frontier run --goal`. The same words name the same job."""

    _survey: survey.Survey

    def __init__(self, invocation: Invocation, goal: str) -> None:
        super().__init__(invocation)
        words = goal.split()
        if not words:
            remedy = 'Say what you want done, as in --goal "Show the total in the cart".'
            raise Refusal(Problem("The goal is empty.", remedy, "--goal", code="empty-goal"))
        if len(goal) > MAX_GOAL_LENGTH:
            what = f"The goal is over {MAX_GOAL_LENGTH:,} characters."
            raise Refusal(Problem(what, "Have `frontier draft` make tickets of it.", "--goal", code="goal-too-long"))
        self._subject = GOAL_SUBJECT + digest(*words)
        self._name = f"{slug(' '.join(words[:4])[:30].lower())}-{digest(*words)[:6]}"
        self._assignment = assigning.for_goal(self._name, goal.strip(), invocation.config.subjects)

    async def prepare(self, target: Target) -> RunSpec:
        """Check that the job can be done on the branch, and return what the run needs."""
        repo, config, options = self.invocation.repo, self.invocation.config, self.invocation.options
        agents = self.invocation.make_agents(self.invocation.building_roles(options.review))
        problems = await preflight.landing_problems(repo, config, target)
        problems += await preflight.agent_problems(config, agents, options.budget)
        if problems:
            raise Refusal(*problems)
        runs = ledgers.read_runs(repo.state_dir, RunKind.RUN, self._subject)
        self._survey = await survey.survey_landings(repo, RunKind.RUN, self._name, runs, target.tip)
        has_begun_here = self._survey.present or any(run.started.branch == target.branch for run in runs)
        if not options.branch and not has_begun_here:
            merges = await elsewhere.list_merges_elsewhere(repo, self._name, target.tip)
            if found := {other: [str(self._assignment.id)] for _, other in merges}:
                raise Refusal(*elsewhere.explain(found, target.branch, shlex.split(options.command)))
        return RunSpec(RunKind.RUN, self._subject, self._name, target, PathPolicy(repo), agents, survey=self._survey)

    async def review_base(self, run_spec: RunSpec, history: History) -> str:
        return await landed.find_review_base(self.invocation.repo, history, self._survey)

    async def run(self, engine: Engine) -> Ended:
        """Build the goal, unless its work is on the branch already, and have that reviewed."""
        plan, options, assignment = engine.plan, self.invocation.options, self._assignment
        plan.assign([assignment])
        await landed.load_landed_work(plan, self._survey)
        plan.review_scope = replace(await find_review_scope(plan, self._survey), has_one_reviewer=True)
        plan.record(TicketPlanned(assignment.id, assignment.title))
        if self._is_done(engine.history):
            plan.record(FinishTicket(assignment.id, Outcome.DONE))
            await engine.build([], finishing.baseline_for_nothing(plan, options))
        else:
            baseline = Baseline([assignment], skip_commands=options.skip_baseline, reviews=options.review)
            await engine.build([TicketSpec(assignment.id, steps=plan.lane_steps())], baseline)
        await finishing.review_and_prove(engine, self._survey, options.review)
        return finishing.decide_ending(engine, options.review)

    def _is_done(self, history: History) -> bool:
        """Return whether the goal's merge is on the branch, or this run has found that it needs none."""
        landing = history.tickets[self._assignment.id].landed
        merged = (delivery.ticket for delivery in self._survey.present if delivery.merge)
        return self._assignment.id in merged or (landing is not None and not landing.merge)

"""`frontier revise`: take in what others have pushed and what the base branch has gained, and act on feedback."""

from dataclasses import replace
from pathlib import Path

from msgspec import structs

from frontier.commands.invocation import finishing, preflight
from frontier.commands.invocation.command_run import CommandRun, NothingToDo, RunSpec
from frontier.commands.invocation.endings import make_ended
from frontier.commands.invocation.feature_source import FeatureSource, read_feature_on
from frontier.commands.invocation.state import Invocation
from frontier.commands.revision_plan import News, RevisionPlan, describe_nothing_new, plan_revisions
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.engine.plan import assigning, landed
from frontier.engine.plan.plan import Plan
from frontier.engine.plan.reading import make_reading
from frontier.engine.plan.review_scope import find_review_scope
from frontier.errors import Refusal
from frontier.git.branches import Target
from frontier.ledger.history import History
from frontier.model.assignments import Assignment, slug
from frontier.model.facts import REVISION_SUBJECT, Ended, RevisionPlanned, RunKind, RunOutcome
from frontier.model.feedback import FeedbackKind
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishTicket, Outcome, TicketPlanned
from frontier.presence import ledgers, survey
from frontier.schedule.ticket import TicketSpec
from frontier.workspace.path_policy import PathPolicy


class ReviseRun(CommandRun):
    """The run of `frontier revise`. It belongs to the feature's record, if the branch has a feature."""

    _source: FeatureSource | None = None
    _survey: survey.Survey
    _revisions: RevisionPlan

    def __init__(self, invocation: Invocation, path: Path | None, news: News) -> None:
        """`path` is the feature or one of its tickets."""
        super().__init__(invocation)
        self._path = path
        self._news = news

    async def prepare(self, target: Target) -> RunSpec:
        """Find what is new, and return what the run needs. Raises NothingToDo if nothing is."""
        repo, config = self.invocation.repo, self.invocation.config
        if self._path:
            self._source = await read_feature_on(repo, target, self._path, config, whole=True)
            feature, files = self._source.feature, self._source.files
            subject, name = files.relative(feature.root), feature.name
            self._survey = await survey.survey_feature(repo, feature, target.tip)
        else:
            feature, files = None, PathPolicy(repo)
            subject, name = REVISION_SUBJECT + target.branch, slug(target.branch)
            runs = ledgers.read_runs(repo.state_dir, RunKind.RUN, subject)
            self._survey = await survey.survey_landings(repo, RunKind.RUN, name, runs, target.tip)
        revisions = self._revisions = await plan_revisions(repo, target, self._survey, self._news)
        if not (revisions.to_do or revisions.obsolete or revisions.was_cut_off):
            failures = [_describe_failure(each.planned.ticket, each.directory) for each in revisions.failed]
            outcome = RunOutcome.FAILED if failures else RunOutcome.DONE
            raise NothingToDo(" ".join([describe_nothing_new(target.branch), *failures]), outcome)
        agents = self.invocation.make_agents(self.invocation.building_roles(reviews=True))
        problems = await preflight.landing_problems(repo, config, target)
        problems += await preflight.agent_problems(config, agents, self.invocation.options.budget)
        if self._source:
            problems += await self._source.find_problems()
        if problems:
            raise Refusal(*problems)
        documents = self._source.documents if self._source else {}
        return RunSpec(RunKind.RUN, subject, name, target, files, agents, feature, self._survey, documents)

    async def review_base(self, run_spec: RunSpec, history: History) -> str:
        return await landed.find_review_base(self.invocation.repo, history, self._survey)

    async def run(self, engine: Engine) -> Ended:
        """Land each merge and each revision in turn, and have one reviewer read what is new."""
        plan = engine.plan
        plan.fixes_may_go_anywhere = True
        await self._load_feature(plan)
        plan.review_scope = replace(await find_review_scope(plan, self._survey), has_one_reviewer=True)
        for each in self._revisions.obsolete:
            plan.record(FinishTicket(self._assign(plan, each.planned).id, Outcome.DROPPED))
        for each in self._revisions.failed:
            assert each.failure
            self._assign(plan, each.planned)
            plan.record(structs.replace(each.failure, used_up=False))  # its attempt has been ended once
        assignments = [self._assign(plan, planned) for planned in self._revisions.to_do]
        # A check that has failed on the forge may well fail here too, and the revision is its cure.
        may_be_red = any(item.kind is FeedbackKind.CHECK for planned in self._revisions.to_do for item in planned.items)
        baseline: Baseline | None = Baseline(
            assignments,
            skip_commands=self.invocation.options.skip_baseline or may_be_red or not assignments,
            reviews=True,
        )
        if not assignments:
            await engine.build([], baseline)
        for assignment in assignments:
            if not engine.halted:
                spec = TicketSpec(assignment.id, steps=plan.lane_steps(), takes_in=bool(assignment.incoming))
                await engine.build([spec], baseline)
                baseline = None
        await finishing.review_and_prove(engine, self._survey, reviews=True)
        if failed := [each.planned.ticket for each in plan.history.scope if each.outcome is Outcome.FAILED]:
            failures = (_describe_failure(id, plan.history.directory) for id in failed)
            return make_ended(RunOutcome.FAILED, " ".join(failures))
        return finishing.decide_ending(engine, reviewed=True, complete=not finishing.has_retained_work(plan))

    async def _load_feature(self, plan: Plan) -> None:
        """Put the feature's tickets and decisions in the plan. New work is held to those that have landed."""
        repo, config = self.invocation.repo, self.invocation.config
        if self._source:
            tracked = frozenset(await repo.list_files(self._survey.ancestry.tip))
            reading = make_reading(repo, self._source.feature, self._survey, config, plan.project.branch, tracked)
            plan.assign(reading.assignments.values())
        landed.assign_revisions(plan)
        await landed.load_landed_work(plan, self._survey)
        for id, files in plan.last_merge_files.items():
            if id not in plan.accepted:
                plan.add_accepted(landed.landed_part(plan.assignments[id]), files)

    def _assign(self, plan: Plan, planned: RevisionPlanned) -> Assignment:
        """Record a merge or a batch of feedback as a part of this invocation, and return its assignment."""
        hide = plan.project.secrets.hide
        items = tuple(structs.replace(item, text=hide(item.text), hunk=hide(item.hunk)) for item in planned.items)
        planned = structs.replace(planned, items=items)
        assignment = assigning.for_revision(plan.history.started.name, planned, plan.project)
        plan.record(planned)
        plan.record(TicketPlanned(assignment.id, assignment.title, role=assignment.role))
        plan.assign([assignment])
        return assignment


def _describe_failure(id: TicketId, run_directory: Path) -> str:
    run = run_directory.name.lstrip("0")
    return f"{id} has failed, and is not paid for again until you say so: frontier retry --run {run} {id}"

"""`frontier revise`: take in what others have pushed and what the base branch has gained, and act on feedback."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from frontier.commands.gathering import Incoming
from frontier.commands.invocation import finishing, preflight
from frontier.commands.invocation.command_run import CommandRun, NothingToDo, RunSpec
from frontier.commands.invocation.feature_source import FeatureSource, read_feature_on
from frontier.commands.invocation.state import Invocation
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.engine.plan import assigning, landed
from frontier.engine.plan.plan import Plan
from frontier.engine.plan.reading import make_reading
from frontier.engine.plan.review_scope import find_review_scope
from frontier.errors import Refusal
from frontier.git.branches import Target
from frontier.ledger.history import History
from frontier.model.assignments import Assignment, feedback_key, slug
from frontier.model.events import Step
from frontier.model.facts import REVISION_SUBJECT, Ended, RevisionPlanned, RunKind, RunOutcome
from frontier.model.feedback import FeedbackItem, FeedbackKind
from frontier.model.ids import merge_id, revision_id
from frontier.model.instructions import Notice, TicketPlanned
from frontier.presence import ledgers, survey, verdicts
from frontier.presence.revisions import Revision, read_revisions
from frontier.schedule.ticket import TicketSpec
from frontier.workspace.path_policy import PathPolicy

MAX_CHARACTERS_FOR_ONE_WORKER = 300_000  # of feedback; the rest goes to the next
_MERGE_STEPS = (Step.MERGE, Step.TEST, Step.LAND)


class ReviseRun(CommandRun):
    """The run of `frontier revise`. It belongs to the feature's record, if the branch has a feature."""

    _source: FeatureSource | None = None
    _survey: survey.Survey
    _to_do: list[RevisionPlanned]
    _failed: list[Revision]

    def __init__(
        self,
        invocation: Invocation,
        path: Path | None,
        incoming: Sequence[Incoming],
        items: Sequence[FeedbackItem],
        pull: int,
    ) -> None:
        """`path` is the feature or one of its tickets. `items` may include some that have been dealt with.

        `pull` is the number of the pull request that they come from, or 0.
        """
        super().__init__(invocation)
        self._path = path
        self._incoming = incoming
        self._items = items
        self._pull = pull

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
        await self._plan_revisions(target)
        agents = self.invocation.make_agents(self.invocation.building_roles(reviews=True))
        problems = await preflight.landing_problems(repo, config, target)
        problems += await preflight.agent_problems(config, agents, self.invocation.options.budget)
        if self._source:
            problems += await self._source.find_problems()
        if problems:
            raise Refusal(*problems)
        documents = self._source.documents if self._source else {}
        return RunSpec(RunKind.RUN, subject, name, target, files, agents, feature, self._survey, documents)

    async def _plan_revisions(self, target: Target) -> None:
        """Choose what to do: first what an earlier invocation has paid for and left, then the merges, then feedback."""
        repo = self.invocation.repo
        run = await verdicts.find_run_to_continue(repo, self._survey.runs, target.branch, target.tip, self._survey)
        known = read_revisions(repo.state_dir, target.branch, [run.directory] if run else [])
        in_run = [each for each in known if run and each.directory == run.directory]
        unlanded = [
            each for each in in_run if not each.landing and not await self._is_taken_in(each.planned, target.tip)
        ]
        self._failed = [each for each in unlanded if each.has_failed]
        left = [each.planned for each in unlanded if not each.has_failed and each.has_called_agent]
        # Feedback that an earlier invocation has read may come from a file that is not given again.
        waiting = [each.planned for each in unlanded if each.planned.items and not each.has_failed]
        waiting = [planned for planned in waiting if planned not in left]
        merges = [
            RevisionPlanned(merge_id(each.commit), incoming=each.commit, source=each.name) for each in self._incoming
        ]
        begun = {planned.ticket for planned in (*left, *(each.planned for each in self._failed))}
        merges = [each for each in merges if each.ticket not in begun and not await self._is_taken_in(each, target.tip)]
        paid = [each for each in known if each.landing or each in in_run]
        self._to_do = [*left, *merges, *waiting, *self._batch_new_items(paid, known)]
        was_cut_off = bool(run and in_run and run.outcome not in (RunOutcome.DONE, RunOutcome.FAILED))
        if not self._to_do and not was_cut_off:
            raise NothingToDo(" ".join([f"Nothing is new on {target.branch}.", *map(_describe_failure, self._failed)]))

    async def _is_taken_in(self, planned: RevisionPlanned, tip: str) -> bool:
        return bool(planned.incoming) and await self.invocation.repo.contains(tip, planned.incoming)

    def _batch_new_items(self, paid: list[Revision], known: list[Revision]) -> list[RevisionPlanned]:
        """Return revisions for the items that no earlier one has had in their present wording."""
        seen = {key for each in paid for key in each.planned.keys}
        used = {*(each.planned.ticket for each in known), *(delivery.ticket for delivery in self._survey.present)}
        ids = (id for id in map(revision_id, itertools.count(1)) if id not in used)
        batches: list[list[FeedbackItem]] = []
        for item in (item for item in self._items if feedback_key(item) not in seen):
            if not batches or sum(len(each.text) for each in (*batches[-1], item)) > MAX_CHARACTERS_FOR_ONE_WORKER:
                batches.append([])
            batches[-1].append(item)
        return [
            RevisionPlanned(next(ids), tuple(batch), tuple(map(feedback_key, batch)), self._pull) for batch in batches
        ]

    async def review_base(self, run_spec: RunSpec, history: History) -> str:
        return await landed.find_review_base(self.invocation.repo, history, self._survey)

    async def run(self, engine: Engine) -> Ended:
        """Land each merge and each revision in turn, and have one reviewer read what is new."""
        plan = engine.plan
        plan.fixes_may_go_anywhere = True
        await self._load_feature(plan)
        plan.review_scope = replace(await find_review_scope(plan, self._survey), has_one_reviewer=True)
        for failed in self._failed:
            plan.record(Notice(_describe_failure(failed), code="revision-failed-earlier"))
        assignments = [self._assign(plan, planned) for planned in self._to_do]
        # A check that has failed on the forge may well fail here too, and the revision is its cure.
        may_be_red = any(item.kind is FeedbackKind.CHECK for planned in self._to_do for item in planned.items)
        baseline: Baseline | None = Baseline(
            assignments,
            skip_commands=self.invocation.options.skip_baseline or may_be_red or not assignments,
            reviews=True,
        )
        if not assignments:
            await engine.build([], baseline)
        for assignment in assignments:
            if not engine.halted:
                steps = _MERGE_STEPS if assignment.incoming else plan.lane_steps()
                await engine.build([TicketSpec(assignment.id, steps=steps)], baseline)
                baseline = None
        await finishing.review_and_prove(engine, self._survey, reviews=True)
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


def _describe_failure(revision: Revision) -> str:
    id, run = revision.planned.ticket, revision.directory.name.lstrip("0")
    return f"{id} has failed, and is not paid for again until you say so: frontier retry --run {run} {id}"

"""`frontier undo`: each merge of the named tickets is reverted by an assignment that has no worker, newest first."""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from frontier.commands import steering
from frontier.commands.invocation import preflight
from frontier.commands.invocation.command_run import CommandRun, RunSpec
from frontier.commands.invocation.endings import make_ended
from frontier.commands.invocation.feature_source import read_feature_on
from frontier.commands.invocation.state import Invocation
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.engine.plan import assigning
from frontier.engine.plan.reading import FeatureReading, make_reading
from frontier.errors import Problem, Refusal
from frontier.git import signing
from frontier.git.branches import Target
from frontier.git.objects import Commit
from frontier.model.assignments import Assignment
from frontier.model.events import Step
from frontier.model.facts import Ended, RunKind, RunOutcome
from frontier.model.ids import TicketId
from frontier.model.instructions import Outcome, TicketPlanned
from frontier.model.reports import Role
from frontier.model.tickets import TicketStatus
from frontier.presence import survey
from frontier.schedule.ticket import TicketSpec
from frontier.text import join_items, one_line

_STEPS = (Step.MERGE, Step.TEST, Step.LAND)


class UndoRun(CommandRun):
    """The run of `frontier undo`."""

    _reading: FeatureReading
    _to_undo: list[tuple[TicketId, Commit | None]]  # newest first; None for a ticket that needed no merge

    def __init__(self, invocation: Invocation, path: Path, names: Sequence[str]) -> None:
        """`path` is the feature, or any of its tickets."""
        super().__init__(invocation)
        self._path = path
        self._names = names

    async def prepare(self, target: Target) -> RunSpec:
        """Check that the tickets can be undone on this branch, and return what the run needs."""
        repo, config = self.invocation.repo, self.invocation.config
        tip = target.tip
        agents = self.invocation.make_agents([Role.RESOLVER])
        if problems := await preflight.landing_problems(repo, config, target):
            raise Refusal(*problems)
        source = await read_feature_on(repo, target, self._path, config, whole=True)
        feature, files = source.feature, source.files
        problem_lists = await asyncio.gather(
            source.find_problems(),
            preflight.agent_problems(config, agents, self.invocation.options.budget),
        )
        if any(problem_lists):
            raise Refusal(*itertools.chain(*problem_lists))
        landed = await survey.survey_feature(repo, feature, tip)
        tracked = frozenset(await repo.list_files(tip))
        self._reading = make_reading(repo, feature, landed, config, target.branch, tracked)
        plans = [TicketPlanned(TicketId(t.id), t.title, file=files.relative(t.path)) for t in feature.tickets]
        ids = list(dict.fromkeys(steering.match_ticket(plans, name, feature.name) for name in self._names))
        self._to_undo = self._find_merges(ids)
        _, oldest = self._to_undo[-1]
        subject = f"{files.relative(feature.root)} {oldest.id if oldest else tip}"  # the same until all are undone
        return RunSpec(RunKind.UNDO, subject, feature.name, target, files, agents, feature, documents=source.documents)

    def _find_merges(self, ids: list[TicketId]) -> list[tuple[TicketId, Commit | None]]:
        """Return the tickets' merges, newest first. Raises a Refusal if one cannot be undone, or not by itself."""
        reading = self._reading
        present = [delivery for delivery in reading.survey.present if delivery.ticket in reading.assignments]
        landed = {
            delivery.ticket
            for delivery in present
            if delivery.merge or reading.status_of(delivery.ticket) is TicketStatus.DONE
        }
        for id in ids:
            if id not in landed:
                what = f"{id} has no work on this branch that frontier landed."
                raise Refusal(
                    Problem(
                        what,
                        "To keep it from being built, change its status or use `frontier stop`.",
                        code="nothing-to-undo",
                    )
                )
            if id not in reading.merges and any(delivery.merge for delivery in present if delivery.ticket == id):
                what = f"The merge of {id} is no longer on this branch: it was squashed or rebased."
                raise Refusal(
                    Problem(what, "Revert the commit that has its work with `git revert`.", code="merge-rewritten")
                )
        if missing := [id for id in self._find_dependents(ids) if id in landed]:
            remedy = f"Undo them together: add {' '.join(missing)} to the command."
            raise Refusal(
                Problem(
                    f"Ticket {join_items(missing, 20)} has landed on top of that.", remedy, code="dependents-landed"
                )
            )
        newest_first = {commit: n for n, commit in enumerate(reading.survey.ancestry.commits)}
        merges = sorted(
            ((id, m) for id in ids for m in reading.merges.get(id, ())), key=lambda pair: newest_first[pair[1].id]
        )
        return [*((id, None) for id in ids if id not in reading.merges), *merges]

    def _find_dependents(self, ids: list[TicketId]) -> list[TicketId]:
        """Return the other tickets that depend on these, directly or not."""
        reached = list(ids)
        for id in reached:
            others = self._reading.assignments.values()
            reached += [other.id for other in others if id in other.blocked_by and other.id not in reached]
        return sorted(reached[len(ids) :])

    async def run(self, engine: Engine) -> Ended:
        self._accept_other_tickets(engine)
        specs: list[TicketSpec] = []
        for position, (id, merge) in enumerate(self._to_undo):
            is_last = all(id != other for other, _ in self._to_undo[position + 1 :])
            assignment = await self._make_assignment(id, merge, is_last)
            before = (specs[-1].id,) if specs else ()
            engine.plan.assign([assignment])
            engine.plan.record(TicketPlanned(assignment.id, assignment.title, before))
            specs.append(
                TicketSpec(assignment.id, before, _STEPS, skips_worker=merge is None, cold=True, has_worker=False)
            )
        undoing = [engine.plan.assignments[spec.id] for spec in specs]
        # The branch may well be red, and the revert may be the cure.
        await engine.build(specs, Baseline(undoing, skip_commands=True))
        return self._decide_ending(engine)

    def _accept_other_tickets(self, engine: Engine) -> None:
        """Count the tickets that stay as accepted, so that a revert must pass the Validation of those it touches."""
        reading = self._reading
        undone = {id for id, _ in self._to_undo}
        for id, merges in reading.merges.items():
            if id not in undone and reading.status_of(id) is TicketStatus.DONE:
                for merge in reversed(merges):
                    paths = frozenset(change.path for change in reading.survey.checker.changes.get(merge.id, ()))
                    engine.plan.add_accepted(reading.assignments[id], paths, merge.id)

    async def _make_assignment(self, id: TicketId, merge: Commit | None, holds: bool) -> Assignment:
        """Return the assignment that reverts one merge. With `holds`, it also holds the ticket.

        Its branch is one commit on the merge, with the tree from before the merge. Merging that commit is the revert.
        """
        repo = self.invocation.repo
        undoing = assigning.for_undoing(self._reading.assignments[id], self.invocation.config.subjects, merge)
        if merge:
            tree = repo.objects.tree_id(merge.parents[0])
            start = await signing.commit_tree(
                repo, tree, [merge.id], f"{undoing.subject}\n\nThis reverts merge {merge.id}."
            )
            undoing = replace(undoing, start=start)
        if merge and not holds:  # the ticket has older merges, of single tasks
            undoing = replace(undoing, id=TicketId(f"{id}-{merge.id[:7]}"), ticket=None)
        return undoing

    def _decide_ending(self, engine: Engine) -> Ended:
        for ticket in engine.history.scope:
            if ticket.outcome is Outcome.FAILED:
                what = f"Ticket {ticket.planned.ticket} was not undone: {one_line(ticket.reason, 300)}"
                remedy = "Name more tickets, or mend that in the worktree below, and run the command again."
                return make_ended(RunOutcome.FAILED, f"{what} {remedy}")
            if ticket.outcome is not Outcome.ACCEPTED:
                return make_ended(RunOutcome.WAITING, engine.halted or ticket.reason)
        ids = join_items(sorted({id for id, _ in self._to_undo}), 20)
        held = f"Undone, and held: {ids}. To have a ticket built again, set its status to ready-for-agent."
        return make_ended(RunOutcome.DONE, held, complete=True)

"""`frontier undo`: each merge of the named tickets is reverted by an assignment that has no worker, newest first."""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from frontier.commands import steering
from frontier.commands.lifecycle import preflight
from frontier.commands.lifecycle.assembly import Start
from frontier.commands.lifecycle.session import Session
from frontier.commands.lifecycle.workflow import Workflow, ending
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.engine.plan import assigning
from frontier.engine.plan.reading import FeatureReading, make_reading, path_policy_for
from frontier.errors import Problem, Refusal
from frontier.git import signing
from frontier.git.objects import Commit
from frontier.model.assignments import Assignment
from frontier.model.events import Step
from frontier.model.facts import Ended, RunKind, RunOutcome
from frontier.model.ids import TicketId
from frontier.model.instructions import Outcome, TicketPlanned
from frontier.model.reports import Role
from frontier.model.tickets import Feature, TicketStatus
from frontier.presence import survey
from frontier.schedule.ticket import TicketSpec
from frontier.text import join_items, one_line
from frontier.tickets.feature import read_feature

_STEPS = (Step.MERGE, Step.TEST, Step.LAND)


class UndoRun(Workflow):
    _reading: FeatureReading
    _to_undo: list[tuple[TicketId, Commit | None]]  # newest first; None for a ticket that needed no merge

    def __init__(self, session: Session, path: Path, names: Sequence[str]) -> None:
        """`path` is the feature, or any of its tickets."""
        super().__init__(session)
        self._path = path
        self._names = names

    async def prepare(self) -> Start:
        repo, config = self.session.repo, self.session.config
        branch, tip = await repo.read_head()
        agents = self.session.agents([Role.RESOLVER])
        if problems := await preflight.for_landing(repo, config, branch, tip):
            raise Refusal(*problems)
        feature = self._read_whole()
        files = path_policy_for(repo, feature, tip)
        found = await asyncio.gather(
            preflight.feature_problems(files, sorted(files.tickets)),
            preflight.agent_problems(config, agents, self.session.options.budget),
        )
        if any(found):
            raise Refusal(*itertools.chain(*found))
        landed = await survey.survey_feature(repo, feature, tip)
        tracked = frozenset(await repo.list_files(tip))
        self._reading = make_reading(repo, feature, landed, config, branch, repo.root, tracked)
        plans = [TicketPlanned(TicketId(t.id), t.title, file=files.relative(t.path)) for t in feature.tickets]
        ids = list(dict.fromkeys(steering.find_among(plans, name, feature.name) for name in self._names))
        self._to_undo = self._merges_of(ids)
        _, oldest = self._to_undo[-1]
        subject = f"{files.relative(feature.root)} {oldest.id if oldest else tip}"  # the same until all are undone
        return Start(RunKind.UNDO, subject, feature.name, branch, tip, files, agents, feature)

    def _read_whole(self) -> Feature:
        statuses = self.session.config.statuses
        feature = read_feature(self._path, statuses)
        if not feature.root.is_relative_to(self.session.repo.root):
            raise Refusal(
                Problem(
                    "This is outside the repository.",
                    "Run frontier where it is.",
                    str(self._path),
                    code="outside-repository",
                )
            )
        return read_feature(feature.root, statuses) if self._path.is_file() else feature

    def _merges_of(self, ids: list[TicketId]) -> list[tuple[TicketId, Commit | None]]:
        now = self._reading
        present = [delivery for delivery in now.survey.present if delivery.ticket in now.assignments]
        landed = {
            delivery.ticket
            for delivery in present
            if delivery.merge or now.status_of(delivery.ticket) is TicketStatus.DONE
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
            if id not in now.merges and any(delivery.merge for delivery in present if delivery.ticket == id):
                what = f"The merge of {id} is no longer on this branch: it was squashed or rebased."
                raise Refusal(
                    Problem(what, "Revert the commit that has its work with `git revert`.", code="merge-rewritten")
                )
        if missing := [id for id in self._dependents(ids) if id in landed]:
            remedy = f"Undo them together: frontier undo {' '.join([*ids, *missing])}"
            raise Refusal(
                Problem(
                    f"Ticket {join_items(missing, 20)} has landed on top of that.", remedy, code="dependents-landed"
                )
            )
        newest_first = {commit: n for n, commit in enumerate(now.survey.ancestry.commits)}
        merges = sorted(
            ((id, m) for id in ids for m in now.merges.get(id, ())), key=lambda pair: newest_first[pair[1].id]
        )
        return [*((id, None) for id in ids if id not in now.merges), *merges]

    def _dependents(self, ids: list[TicketId]) -> list[TicketId]:
        """Direct or not, less those that are named."""
        found = list(ids)
        for id in found:
            others = self._reading.assignments.values()
            found += [other.id for other in others if id in other.blocked_by and other.id not in found]
        return sorted(found[len(ids) :])

    async def run(self, engine: Engine) -> Ended:
        self._accept_the_others(engine)
        nodes: list[TicketSpec] = []
        for position, (id, merge) in enumerate(self._to_undo):
            is_last = all(id != other for other, _ in self._to_undo[position + 1 :])
            assignment = await self._assignment(id, merge, is_last)
            before = (nodes[-1].id,) if nodes else ()
            engine.plan.assign([assignment])
            engine.plan.record(TicketPlanned(assignment.id, assignment.title, before))
            nodes.append(TicketSpec(assignment.id, before, _STEPS, built=merge is None, cold=True, has_worker=False))
        undoing = [engine.plan.assignments[node.id] for node in nodes]
        # The branch may well be red, and this its cure.
        await engine.build(nodes, Baseline(undoing, skip_commands=True))
        return self._ending(engine)

    def _accept_the_others(self, engine: Engine) -> None:
        """So that the Validation of those whose files a revert touches has to pass too."""
        now = self._reading
        undone = {id for id, _ in self._to_undo}
        for id, merges in now.merges.items():
            if id not in undone and now.status_of(id) is TicketStatus.DONE:
                for merge in reversed(merges):
                    paths = frozenset(change.path for change in now.survey.checker.changes.get(merge.id, ()))
                    engine.plan.add_accepted(now.assignments[id], paths, merge.id)

    async def _assignment(self, id: TicketId, merge: Commit | None, holds: bool) -> Assignment:
        """Its branch is one commit on the merge, with the tree from before that. Merging that is the revert."""
        repo = self.session.repo
        undoing = assigning.for_undoing(self._reading.assignments[id], self.session.config.subjects, merge)
        if merge:
            tree = repo.objects.tree_id(merge.parents[0])
            start = await signing.commit_tree(
                repo, tree, [merge.id], f"{undoing.subject}\n\nThis reverts merge {merge.id}."
            )
            undoing = replace(undoing, start=start)
        if merge and not holds:  # the ticket has older merges, of single tasks
            undoing = replace(undoing, id=TicketId(f"{id}-{merge.id[:7]}"), ticket=None)
        return undoing

    def _ending(self, engine: Engine) -> Ended:
        for ticket in engine.history.scope:
            if ticket.outcome is Outcome.FAILED:
                what = f"Ticket {ticket.planned.ticket} was not undone: {one_line(ticket.reason, 300)}"
                remedy = "Name more tickets, or mend that in the worktree below, and run the command again."
                return ending(RunOutcome.FAILED, f"{what} {remedy}")
            if ticket.outcome is not Outcome.ACCEPTED:
                return ending(RunOutcome.WAITING, engine.halted or ticket.reason)
        ids = join_items(sorted({id for id, _ in self._to_undo}), 20)
        held = f"Undone, and held: {ids}. To have a ticket built again, set its status to ready-for-agent."
        return ending(RunOutcome.DONE, held, complete=True)

"""`frontier run`: preflight, baseline, the tickets, the review."""

import asyncio
import functools
import itertools
from collections.abc import Awaitable, Callable
from pathlib import Path

from frontier.agents.protocol import Agent
from frontier.commands.lifecycle import preflight, verdict
from frontier.commands.lifecycle.assembly import Start
from frontier.commands.lifecycle.session import Session
from frontier.commands.lifecycle.workflow import Workflow, ending
from frontier.engine.board import Board, Scope
from frontier.engine.engine import Engine
from frontier.engine.plan import assigning, identity, landed, snapshot, standings
from frontier.engine.plan.live import LiveFeature
from frontier.engine.plan.snapshot import Snapshot
from frontier.errors import GitError, Problem, Refusal
from frontier.ledger.history import History
from frontier.model.assignments import Assignment
from frontier.model.facts import ApprovalAnswered, Choice, Ended, RunKind, RunOutcome
from frontier.model.footprint import Footprint
from frontier.model.ids import WHOLE_RUN, TicketId
from frontier.model.instructions import Outcome
from frontier.model.reports import Role
from frontier.model.tickets import Feature, Ticket, TicketStatus
from frontier.presence import survey
from frontier.schedule.nodes import ReviewPolicy
from frontier.text import listed
from frontier.tickets import layout
from frontier.tickets.feature import read_feature

Go = Callable[[Feature], Awaitable[bool]]


class FeatureRun(Workflow):
    _reading: Snapshot  # at the start
    _checked_out: str  # the branch, at the start
    _agents: dict[str, Agent]

    def __init__(self, session: Session, path: Path, go: Go | None = None) -> None:
        """`path` is a feature, a ticket or a task. `go` asks the user whether to start."""
        super().__init__(session)
        self._path = path
        self._go = go

    async def prepare(self) -> Start:
        repo, config, options = self.session.repo, self.session.config, self.session.options
        feature = read_feature(self._path, config.statuses)
        parts = snapshot.parts_of(feature)
        for path in (*(part.path for part in parts), *feature.documents):
            if not path.is_relative_to(repo.root):
                remedy = "Move the feature into it; it may be git-ignored there."
                raise Refusal(Problem(f"This is outside the repository {repo.root}.", remedy, str(path)))
        self._checked_out, tip = await repo.checked_out()
        files = snapshot.files_of(repo, feature, tip)
        paths = [*files.tickets, *map(files.relative, feature.documents)]
        self._agents = self.session.agents(self._roles(parts))
        problems = await asyncio.gather(
            preflight.feature_problems(files, paths),
            preflight.for_landing(repo, config, self._checked_out, tip, options.branch),
            preflight.agent_problems(config, self._agents, options.budget),
        )
        if feature.problems or any(problems):
            raise Refusal(*feature.problems, *itertools.chain(*problems))
        found = await survey.of_feature(repo, feature, tip)
        tracked = frozenset(await repo.tracked(tip) if any(part.boundary for part in parts) else ())
        self._reading = snapshot.take(repo, feature, found, config, self._checked_out, repo.root, tracked)
        branch = options.branch or self._checked_out
        subject = files.relative(feature.root)
        return Start(RunKind.RUN, subject, feature.name, branch, tip, files, self._agents, self._reading.feature, found)

    def _roles(self, parts: list[Ticket]) -> list[Role]:
        config = self.session.config
        roles = [Role.WORKER, Role.RESOLVER]
        if config.judge:
            roles.append(Role.JUDGE)
        if self.session.options.review or config.review.each_ticket or any(part.sensitive for part in parts):
            roles += [Role.REVIEWER, Role.LEAD, Role.FIXER]
        return roles

    async def review_base(self, start: Start, history: History) -> str:
        return await landed.review_base(self.session.repo, history, self._reading.found)

    async def run(self, engine: Engine) -> Ended:
        first = self._reading
        identity.follow(engine, first.assignments)
        engine.board.assign(first.assignments.values())
        live = LiveFeature(engine, first, layout.absolute(self._path), self._agents)
        await landed.recall(engine, first.found)
        to_do = self._plan(engine)
        if to_do and not await self._may_start(engine):
            return ending(RunOutcome.WAITING, "You did not approve the plan. Nothing was started.")
        engine.board.look_again = live.look_again
        engine.board.scope_of = self._scope
        nodes = [standings.node(engine, first, id) for id in to_do]
        await engine.build(nodes, self._beginning(engine, [first.assignments[id] for id in to_do]))
        await self._finish(engine)
        return self._ending(engine, live.reading)

    def _plan(self, engine: Engine) -> list[TicketId]:
        """Record the tickets in scope, and settle those that need no work or cannot have any. Returns the others."""
        for id in self._reading.feature.scope:
            engine.record(standings.planned(engine, self._reading.assignments[TicketId(id)]))
        to_do, settles = standings.sort_out(self._reading.feature, engine.history)
        for settle in settles:
            engine.record(settle)
        return to_do

    async def _may_start(self, engine: Engine) -> bool:
        if self._go is None:
            return True
        go = await self._go(self._reading.feature)
        engine.record(ApprovalAnswered(WHOLE_RUN, Choice.GO if go else Choice.STOP))
        return go

    def _beginning(self, engine: Engine, to_do: list[Assignment]) -> Callable[[], Awaitable[None]]:
        """The baseline, and only then the user's checkout is switched."""
        options = self.session.options
        unproven = self._unproven_blockers(engine.history, to_do)
        baseline = (
            engine.baseline(to_do, unproven, skip=options.skip_baseline, reviews=options.review) if to_do else None
        )

        async def begin() -> None:
            if baseline:
                await baseline()
            await self._switch_to(engine.project.branch)

        return begin

    def _unproven_blockers(self, history: History, to_do: list[Assignment]) -> list[Assignment]:
        """Those that are done, and that frontier has no record of accepting."""
        first = self._reading
        proven = {*first.merges, *(id for id, ticket in history.tickets.items() if ticket.landed)}
        done = {id for assignment in to_do for id in assignment.blocked_by if first.state(id) is TicketStatus.DONE}
        return [first.assignments[id] for id in sorted(done - proven)]

    async def _finish(self, engine: Engine) -> None:
        """The review and the proof, and those again if the user has set a ticket going meanwhile."""
        while not engine.cut_short:
            if self.session.options.review and landed.has_something_to_review(engine):
                await self._review(engine)
            elif await landed.has_something_to_prove(engine, self._reading.found):
                await engine.prove()
            else:
                return
            if not engine.has_new_work:
                return

    async def _switch_to(self, branch: str) -> None:
        repo = self.session.repo
        if branch == self._checked_out:
            return
        how = () if await repo.tip(branch) else ("--no-track", "--create")
        try:
            await repo.run("switch", "--quiet", *how, branch)
        except GitError as error:
            raise Refusal(Problem(f"{error}\n", "Choose another name.", "--branch")) from None

    async def _review(self, engine: Engine) -> None:
        gate = ReviewPolicy(engine.project.review_base, self.session.config.review.fix_rounds, engine.steps())
        await engine.review(gate, self._scope(engine.board), prove=True)

    def _scope(self, board: Board) -> Scope:
        merged = tuple(accepted.assignment for accepted in board.accepted.values() if accepted.assignment.ticket)
        footprint = Footprint.union(assignment.footprint for assignment in merged)
        subjects = self.session.config.subjects
        return Scope(
            merged, footprint, functools.partial(assigning.for_fixes, self._reading.feature.name, footprint, subjects)
        )

    def _ending(self, engine: Engine, now: Snapshot) -> Ended:
        reviewed = self.session.options.review
        history = engine.history
        if failed := _ids(history, Outcome.FAILED):
            return ending(RunOutcome.FAILED, f"Ticket {failed} failed.")
        if engine.halted:
            return ending(RunOutcome.WAITING, engine.halted)
        if proof := engine.red_proof:
            what = f"{engine.project.branch} is red in a fresh worktree: {proof.red}"
            return ending(RunOutcome.FAILED, f"{what} Mend that and commit, then run the same command.\n{proof.detail}")
        if reviewed and (reason := verdict.why_it_waits(history)):
            return ending(RunOutcome.WAITING, reason)
        if reviewed and (reason := verdict.why_it_fails(history)):
            return ending(RunOutcome.FAILED, reason)
        if asking := [ticket.plan.ticket for ticket in history.scope if ticket.question]:
            return ending(RunOutcome.WAITING, f"Ticket {listed(asking)} has a question for you.")
        if waiting := _ids(history, Outcome.WAITING, Outcome.BLOCKED):
            return ending(RunOutcome.WAITING, f"Ticket {waiting} must wait.")
        # A ticket outside this scope may have a retained branch, which only this run's ledger knows of.
        retained = (now.state(id) for id, ticket in history.tickets.items() if ticket.has_work and not ticket.landed)
        complete = not any(state and state.open for state in retained)
        unchecked: list[str] = [ticket.plan.ticket for ticket in history.scope if ticket.landed and ticket.for_a_person]
        if unchecked:
            reason = f"Ticket {listed(unchecked)} landed with criteria that a person must check."
            return ending(RunOutcome.WAITING, reason, complete)
        return ending(RunOutcome.DONE, complete=complete)


def _ids(history: History, *outcomes: Outcome) -> str:
    return listed([ticket.plan.ticket for ticket in history.scope if ticket.outcome in outcomes])

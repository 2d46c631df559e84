"""`frontier run`: preflight, baseline, the tickets, the review."""

import asyncio
import functools
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import replace

from frontier.engine.board import Scope
from frontier.engine.engine import Engine
from frontier.errors import GitError, Problem, Refusal
from frontier.git.objects import Commit
from frontier.ledger.history import History
from frontier.model.assignments import TASK_TRAILER, Assignment
from frontier.model.facts import Answered, Choice, Ended, Kind, RunOutcome
from frontier.model.footprint import Footprint
from frontier.model.ids import WHOLE_RUN, TicketId
from frontier.model.instructions import Outcome, Planned, Settle, Why
from frontier.model.reports import Role
from frontier.model.tickets import Feature, State, Ticket
from frontier.schedule.graph import waits
from frontier.schedule.nodes import Gate, Node
from frontier.steps.lane import tracker
from frontier.text import listed
from frontier.workflows import assigning, identity, landed, preflight, verdict
from frontier.workflows.lifecycle import Start, Workflow, ending
from frontier.workflows.presence import holding, ledgers, survey
from frontier.workflows.rereading import reread
from frontier.workflows.session import Session
from frontier.workspace.files import Files, place_in

Go = Callable[[Feature], Awaitable[bool]]


class FeatureRun(Workflow):
    _feature: Feature
    _checked_out: str  # the branch, at the start
    _assignments: dict[TicketId, Assignment]
    _found: survey.Survey
    _merges: dict[TicketId, list[Commit]]  # on the branch, with their work

    def __init__(self, session: Session, read: Callable[[], Feature], go: Go | None = None) -> None:
        """`read` is called once the last run has been put in order. `go` asks the user whether to start."""
        super().__init__(session)
        self._read = read
        self._go = go

    async def prepare(self) -> Start:
        repo, config, options = self.session.repo, self.session.config, self.session.options
        self._feature = feature = self._read()
        parts = [part for ticket in feature.tickets for part in (ticket, *ticket.tasks)]
        for path in (*(part.path for part in parts), *feature.documents):
            if not path.is_relative_to(repo.root):
                remedy = "Move the feature into it; it may be git-ignored there."
                raise Refusal(Problem(f"This is outside the repository {repo.root}.", remedy, str(path)))
        files = Files.of_feature(repo, frozenset(place_in(repo, part.path) for part in parts))
        paths = [*files.tickets, *map(files.relative, feature.documents)]
        self._checked_out, tip = await repo.checked_out()
        agents = self.session.agents(self._roles(parts))
        found = await asyncio.gather(
            preflight.feature_problems(files, paths),
            preflight.for_landing(repo, config, self._checked_out, tip, options.branch),
            preflight.agent_problems(config, agents, options.budget),
        )
        if problems := [*feature.problems, *itertools.chain(*found)]:
            raise Refusal(*problems)
        subject = files.relative(feature.root)
        runs = ledgers.runs_of(repo.store, Kind.RUN, subject)
        self._found = await survey.take(repo, Kind.RUN, feature.name, runs, tip)
        self._feature = feature = holding.corrected(feature, self._found, self._checked_out)
        tracked = frozenset(await repo.tracked(tip) if any(part.boundary for part in parts) else ())
        locks = assigning.lock_files(repo.root, tracked)
        assignments = (
            assigning.for_ticket(ticket, feature, config.subjects, tracked, locks) for ticket in feature.tickets
        )
        self._assignments = {assignment.id: assignment for assignment in assignments}
        self._merges = self._found.merges_on_branch()
        files = replace(files, ignored=frozenset(path for path in paths if not repo.objects.entry(tip, path)))
        branch = options.branch or self._checked_out
        return Start(Kind.RUN, subject, feature.name, branch, tip, files, agents, feature, self._found)

    def _roles(self, parts: list[Ticket]) -> list[Role]:
        config = self.session.config
        roles = [Role.WORKER, Role.RESOLVER]
        if config.judge:
            roles.append(Role.JUDGE)
        if self.session.options.review or config.review.each_ticket or any(part.sensitive for part in parts):
            roles += [Role.REVIEWER, Role.LEAD, Role.FIXER]
        return roles

    async def review_base(self, start: Start, history: History) -> str:
        return await landed.review_base(self.session.repo, history, self._found)

    async def run(self, engine: Engine) -> Ended:
        options = self.session.options
        engine.board.assign(self._assignments.values())
        engine.board.reread = functools.partial(reread, self._feature, self.session.config, self.session.repo.root)
        identity.follow(engine, self._assignments)
        await landed.recall(engine, self._found)
        to_do = self._plan(engine)
        if to_do:
            if not await self._may_start(engine):
                return ending(RunOutcome.WAITING, "You did not approve the plan. Nothing was started.")
            unproven = self._unproven_blockers(engine.history, to_do)
            await engine.baseline(to_do, unproven, skip=options.skip_baseline, reviews=options.review)
        await self._switch_to(engine.project.branch)
        await engine.build([self._node(engine, assignment) for assignment in to_do])
        reviewed = options.review and not engine.cut_short
        if reviewed and landed.has_something_to_review(engine):
            await self._review(engine)
        elif not engine.cut_short and await landed.has_something_to_prove(engine, self._found):
            await engine.prove()
        return self._ending(engine, reviewed)

    def _plan(self, engine: Engine) -> list[Assignment]:
        """Record the tickets in scope, and settle those that need no work or cannot have any. Returns the others."""
        scope = [self._assignments[TicketId(id)] for id in self._feature.scope]
        for assignment in scope:
            assert assignment.ticket
            file = engine.project.files.relative(assignment.ticket.path)
            engine.record(Planned(assignment.id, assignment.title, tuple(assignment.blocked_by), file))
        reasons = waits(self._feature)
        to_do = []
        for assignment in scope:
            assert assignment.ticket
            if outcome := _closed_as(assignment.ticket, self._feature.task):
                engine.record(Settle(assignment.id, outcome))
            elif assignment.id in reasons:
                engine.record(Settle(assignment.id, Outcome.WAITING, Why.HELD, text=reasons[assignment.id]))
            else:
                to_do.append(assignment)
        return to_do

    async def _may_start(self, engine: Engine) -> bool:
        if self._go is None:
            return True
        go = await self._go(self._feature)
        engine.record(Answered(WHOLE_RUN, Choice.GO if go else Choice.STOP))
        return go

    def _state(self, id: TicketId) -> State | None:
        ticket = self._assignments[id].ticket if id in self._assignments else None
        return ticket.state if ticket else None

    def _unproven_blockers(self, history: History, to_do: list[Assignment]) -> list[Assignment]:
        """Those that are done, and that frontier has no record of accepting."""
        proven = {*self._merges, *(id for id, ticket in history.tickets.items() if ticket.landed)}
        done = {id for assignment in to_do for id in assignment.blocked_by if self._state(id) is State.DONE}
        return [self._assignments[id] for id in sorted(done - proven)]

    async def _switch_to(self, branch: str) -> None:
        repo = self.session.repo
        if branch == self._checked_out:
            return
        how = () if await repo.tip(branch) else ("--no-track", "--create")
        try:
            await repo.run("switch", "--quiet", *how, branch)
        except GitError as error:
            raise Refusal(Problem(f"{error}\n", "Choose another name.", "--branch")) from None

    def _node(self, engine: Engine, assignment: Assignment) -> Node:
        has_worktree = engine.history.tickets[assignment.id].place is not None
        return Node(
            id=assignment.id,
            blocked_by=tuple(id for id in assignment.blocked_by if self._state(id) is not State.DONE),
            steps=engine.steps(reviewed=assignment.sensitive or self.session.config.review.each_ticket),
            exclusive=assignment.exclusive,
            sensitive=assignment.sensitive,
            built=self._is_built(engine, assignment) and not has_worktree,
        )

    def _is_built(self, engine: Engine, assignment: Assignment) -> bool:
        """If so it is judged as it stands, and not built a second time."""
        if len(assignment.parts) > 1 and not assignment.tasks:  # all its tasks are done
            return True
        if not landed.may_not_have_heard(engine, self._found, assignment.id):
            return False
        merges = self._merges.get(assignment.id, [])
        whole = any(m.message.startswith(assignment.subject) and not m.trailer(TASK_TRAILER) for m in merges)
        return whole and tracker.ACCEPTED not in assignment.brief

    async def _review(self, engine: Engine) -> None:
        config = self.session.config
        merged = tuple(accepted.assignment for accepted in engine.board.accepted.values())
        footprint = Footprint.union(assignment.footprint for assignment in merged)
        assign_fixes = functools.partial(assigning.for_fixes, self._feature.name, footprint, config.subjects)
        gate = Gate(engine.project.review_base, config.review.fix_rounds, engine.steps())
        await engine.review(gate, Scope(merged, footprint, assign_fixes), prove=True)

    def _ending(self, engine: Engine, reviewed: bool) -> Ended:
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
        if waiting := _ids(history, Outcome.WAITING, Outcome.BLOCKED):
            return ending(RunOutcome.WAITING, f"Ticket {waiting} must wait.")
        # A ticket outside this scope may have a retained branch, which only this run's ledger knows of.
        retained = (self._state(id) for id, ticket in history.tickets.items() if ticket.place and not ticket.landed)
        complete = not any(state and state.open for state in retained)
        unchecked: list[str] = [ticket.plan.ticket for ticket in history.scope if ticket.landed and ticket.for_a_person]
        if unchecked:
            reason = f"Ticket {listed(unchecked)} landed with criteria that a person must check."
            return ending(RunOutcome.WAITING, reason, complete)
        return ending(RunOutcome.DONE, complete=complete)


def _closed_as(ticket: Ticket, chosen_task: str) -> Outcome | None:
    """Whether the ticket, or the one task of it that was asked for, needs no work."""
    task = next((task for task in ticket.tasks if task.id == chosen_task), ticket)
    if State.DROPPED in (ticket.state, task.state):
        return Outcome.DROPPED
    others_open = any(other.state.open for other in ticket.tasks)
    if ticket.state is State.DONE or (task.state is State.DONE and others_open):
        return Outcome.DONE
    return None


def _ids(history: History, *outcomes: Outcome) -> str:
    return listed([ticket.plan.ticket for ticket in history.scope if ticket.outcome in outcomes])

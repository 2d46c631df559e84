"""What a workflow can have done: the baseline, building some assignments, and the review."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from frontier.engine import passed_checks
from frontier.engine.board import Board, Scope
from frontier.engine.dispatch import Dispatcher
from frontier.engine.driver import Chore, Driver
from frontier.engine.job_runner import JobRunner, OrderEffects
from frontier.errors import Refusal
from frontier.ledger.records import Record
from frontier.ledger.storage import Listener
from frontier.model.assignments import Assignment
from frontier.model.events import Cause, Proved, Setback, Step
from frontier.model.facts import ApprovalAnswered, Baselined, Started, TicketEdited, TicketsRenamed
from frontier.model.ids import WHOLE_RUN
from frontier.model.instructions import FinishTicket, Notice, TicketPlanned
from frontier.model.reports import Role
from frontier.schedule.nodes import Limits, Replan, ReviewPolicy, TicketSpec
from frontier.schedule.scheduler import Scheduler
from frontier.steps.baseline import BaselineRequest, baseline
from frontier.steps.effects import Effects
from frontier.steps.lane.approve import AskUser
from frontier.steps.project import Project
from frontier.workspace.checkout_copy import CheckoutCopy
from frontier.workspace.lanes import Lane
from frontier.workspace.worktree import WorktreeMaker

Result = TypeVar("Result")


class Engine:
    def __init__(
        self, runner: JobRunner, maker: WorktreeMaker, tip: str, ask_user: AskUser | None, reviews: bool
    ) -> None:
        """With `ask_user`, nothing lands without the user's approval. `reviews`: a review follows the tickets."""
        config = runner.project.config
        limits = Limits(
            jobs=config.jobs,
            lanes=config.most_lanes,
            follow_ups=config.follow_ups,
            keep_going=config.keep_going,
            eager=config.eager,
            capped=runner.throttle.max_calls is not None,
            prepares=bool(config.setup) and "FRONTIER_SLOT" not in config.setup,  # the slot is not known until then
            lanes_keep_files=config.keeps_files,
            warms=bool(config.setup and config.setup_inputs),
            reviews=reviews,
        )
        self.history = runner.journal.history
        self.fenced = runner.fenced
        self._runner = runner
        self._journal = runner.journal
        self._tip = tip
        self._asks_user = ask_user is not None
        self._scheduler = Scheduler(self._journal.state, tip, limits)
        self.board = Board(self.history, self._scheduler.standings.recalled)
        self._dispatcher = Dispatcher(runner, self.board, maker, ask_user)
        self._driver = Driver(runner, self._scheduler, self.board, self._dispatcher)
        self._journal.listen(self._hear)

    @property
    def project(self) -> Project:
        return self._runner.project

    @project.setter
    def project(self, project: Project) -> None:
        """Once the feature has changed. A step that is under way keeps the one that it has."""
        self._runner.project = project

    @property
    def accepted_commit(self) -> str:
        return self._scheduler.queue.base

    @property
    def halted(self) -> str:
        """Why the run stopped short, to wait for a person; or ""."""
        return self._scheduler.halted

    @property
    def cut_short(self) -> bool:
        return self._scheduler.cut_short

    @property
    def has_new_work(self) -> bool:
        """Whether the user has set a ticket going since the last review or proof began."""
        return self._scheduler.has_new_work

    @property
    def red_proof(self) -> Proved | None:
        return self._journal.state.red_proof

    def record(
        self, record: Started | TicketPlanned | TicketEdited | TicketsRenamed | FinishTicket | ApprovalAnswered | Notice
    ) -> None:
        """What a workflow knows and no step does: the plan, what needs no work, and what the user has said."""
        self._journal.record(record)

    @property
    def checkout_copy(self) -> CheckoutCopy | None:
        return self._runner.checkout_copy

    def listen(self, listener: Listener) -> None:
        self._journal.listen(listener)

    def steps(self, reviewed: bool = False) -> tuple[Step, ...]:
        """A candidate's way through its lane, with or without a reviewer of its own."""
        steps = [Step.MERGE, Step.TEST]
        if self.project.config.judge:
            steps.append(Step.JUDGE)
        if reviewed:
            steps.append(Step.REVIEW)
        if self._asks_user:
            steps.append(Step.APPROVE)
        return (*steps, Step.LAND)

    def baseline(
        self, to_do: Sequence[Assignment] = (), unproven: Sequence[Assignment] = (), *, skip: bool, reviews: bool
    ) -> Chore:
        """To be awaited, or given to `build`. It raises a Refusal.

        `unproven` are done blockers that frontier has no record of accepting.
        """
        commands = tuple(self.project.commands(*unproven))
        self._scheduler.queue.was_green = not skip or self._tip in self._landed()
        if skip or self._is_known_green(commands):
            commands = ()
        elif to_do and passed_checks.can_be_reused(self.project, self.fenced, self._tip, commands):
            self._journal.record(Baselined(self._tip, commands, reused=True))
            commands = ()
        passed_before = bool(commands) and passed_checks.have_ever_passed(
            self.project, self.fenced, self._tip, commands
        )
        request = BaselineRequest(
            self._tip, commands, tuple(to_do), tuple(unproven), skip, reviews, self.fenced, passed_before
        )
        return lambda: self._run_baseline(request)

    async def _run_baseline(self, request: BaselineRequest) -> None:
        roles = {Role.JUDGE, Role.REVIEWER, *(assignment.role for assignment in request.to_do)}
        preloading = asyncio.get_running_loop().run_in_executor(None, self.project.prompts.preload, *roles)
        try:
            await self.alone(functools.partial(baseline, request))
        except Refusal:
            passed_checks.note_red(self.project, self.fenced, self._tip, request.commands)
            raise
        await preloading
        if request.commands:
            self._journal.record(Baselined(self._tip, request.commands))
            self._note_pass(self._tip, request.commands, is_reusable=True)

    async def alone(self, step: Callable[[Project, Lane, Effects], Awaitable[Result]]) -> Result:
        """A step that needs no scheduling, in a lane."""
        return await step(self.project, self._dispatcher.lane(1), OrderEffects(self._runner, None, WHOLE_RUN))

    async def build(self, nodes: Iterable[TicketSpec], baseline: Chore | None = None) -> None:
        """Until each of them has landed, failed or must wait. Their assignments are on the board.

        Nothing lands until the `baseline` has passed.
        """
        await self._driver.take_requests()
        await self._driver.drive(lambda: self._scheduler.add(nodes), baseline)

    def replan(self, plan: Replan) -> None:
        """While it builds or reviews."""
        self._driver.replan(plan)

    async def take_requests(self) -> None:
        """Those that were made while no run was live."""
        await self._driver.take_requests()

    def spare_lane(self) -> Lane:
        """One that no step uses."""
        return self._dispatcher.lane(0)

    async def prove(self) -> None:
        """Check the latest accepted commit in a cold lane, unless it has passed in one."""
        await self._driver.drive(self._scheduler.prove)

    async def review(self, gate: ReviewPolicy, scope: Scope, *, prove: bool) -> None:
        """With `prove`, that is done beside it."""
        self.board.scope = scope
        scheduler = self._scheduler
        await self._driver.drive(lambda: [*(scheduler.prove() if prove else ()), *scheduler.open_gate(gate)])

    async def close(self) -> None:
        """End what was begun ahead, and keep what has been proven for the next baseline."""
        await self._dispatcher.background.end()
        state, last = self._journal.state, self._scheduler.queue.base
        is_cold = last in state.proven
        if last != self._tip and last not in state.red_commits and (is_cold or last in self._landed()):
            self._note_pass(last, [self.project.config.check], is_cold and last not in state.disproven)

    def _hear(self, at: float, record: Record) -> None:
        if isinstance(record, Proved) and record.red:
            passed_checks.note_red(self.project, self.fenced, record.commit, [self.project.config.check])
        elif isinstance(record, Setback) and record.cause is Cause.OUTAGE:
            passed_checks.note_red(self.project, self.fenced, self._scheduler.queue.base, [self.project.config.check])

    def _note_pass(self, commit: str, commands: Sequence[str], is_reusable: bool) -> None:
        """A command that has been flaky is run again next time, so that it is not called plainly green."""
        is_flaky = any(flake.red.command in commands for flake in self.history.flakes)
        passed_checks.note_pass(self.project, self.fenced, commit, commands, is_reusable and not is_flaky)

    def _is_known_green(self, commands: tuple[str, ...]) -> bool:
        """Whether an earlier invocation of this run has seen these commands pass on this commit."""
        before = self.history.baseline
        if not before or not set(commands) <= set(before.commands) or self._tip in self._journal.state.disproven:
            return False
        return self._tip == before.commit or self._tip in self._landed()

    def _landed(self) -> list[str]:
        """The commits to which this run has moved the branch."""
        return [ticket.landed.new for ticket in self.history.tickets.values() if ticket.landed]

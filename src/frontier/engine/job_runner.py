"""The jobs that steps ask for: each is numbered, recorded and handed to the executor, and none is paid for twice."""

import asyncio
import contextlib
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from frontier.agents import conversation
from frontier.agents.accepted import AcceptedFiles
from frontier.agents.portable import PortableCall
from frontier.agents.protocol import Agent, Call, Reply
from frontier.agents.schemas import schema_for
from frontier.engine.deadline import Deadline
from frontier.engine.lane_pool import LanePool
from frontier.engine.plan.plan import Plan
from frontier.engine.shared_resources import ExclusiveNames, SlotNumbers
from frontier.engine.throttle import Throttle
from frontier.errors import Halt
from frontier.git import git_dirs, snapshots
from frontier.git.status import WorktreeStatus
from frontier.jobs.job import Executor, Job, JobLost
from frontier.jobs.logs import run_logged
from frontier.ledger.ticket_history import JobHistory
from frontier.model.events import Abort, AbortReason
from frontier.model.facts import (
    AgentCalled,
    AgentReplied,
    AnswerReused,
    CommandPurpose,
    CommandStarted,
    Fact,
    JobCutOff,
    Snapshotted,
)
from frontier.model.ids import JobId, OrderId, TicketId
from frontier.model.instructions import Cancel, Notice
from frontier.model.reports import CallEnding, Usage
from frontier.steps.command_results import CommandResult, assess
from frontier.steps.effects import AgentAnswer, AgentQuery, JobContext
from frontier.steps.lane.approve import AskUser
from frontier.steps.project import Project
from frontier.text import join_items
from frontier.workspace import patterns
from frontier.workspace.checkout_backup import CheckoutBackup
from frontier.workspace.settings_files import learn_secrets
from frontier.workspace.worktree import WorktreeMaker

T = TypeVar("T")

NAME_INTERVAL = 0.05  # seconds between two tries at an Exclusive name that another run has


class JobRunner:
    """Runs an invocation's commands and agent calls, and holds the lanes and the worktrees' names for them."""

    def __init__(
        self,
        plan: Plan,
        worktree_maker: WorktreeMaker,
        executor: Executor,
        agents: Mapping[str, Agent],
        budget: float | None,
        fenced: bool,
        max_calls: int | None = None,
        deadline: Deadline | None = None,
        ask_user: AskUser | None = None,
    ) -> None:
        project, journal = plan.project, plan.journal
        self.plan = plan
        self.journal = journal
        self.worktree_maker = worktree_maker
        self.lanes = LanePool(plan)
        self.ask_user = ask_user  # for approval before each landing
        self.executor = executor
        self.agents = agents  # by name
        self.fenced = fenced
        self.deadline = deadline or Deadline()
        self.throttle = Throttle(journal, project.config.max_wait, budget, max_calls, self.deadline)
        self.checkout_backup = None if fenced else CheckoutBackup(project.repo, journal.history.directory.name)
        self.slot_numbers = SlotNumbers(project.repo)
        self._exclusive_names = ExclusiveNames(project.repo)
        self._numbers = itertools.count(max(journal.history.jobs, default=0) + 1)
        self._interrupted: dict[OrderId | None, Cancel] = {}
        self._awaited: dict[OrderId | None, tuple[asyncio.Future[Any], bool]] = {}  # True for a command

    @property
    def project(self) -> Project:
        return self.plan.project

    def record(self, fact: Fact | Notice) -> None:
        """Record a fact that belongs to no order, such as the machine on which an executor has placed a job."""
        self.journal.record(fact)

    def interrupt(self, cancel: Cancel) -> None:
        """End a cancelled order's running job, and let the order start no other."""
        self._interrupted[cancel.order] = cancel
        if cancel.order in self._awaited:
            job, is_command = self._awaited[cancel.order]
            if self._is_cancelled(cancel.order, is_command):
                job.cancel()

    async def run_interruptibly(self, order: OrderId | None, start: Callable[[], Awaitable[T]], is_command: bool) -> T:
        """Run one job of an order. Raises Abort if the order is cancelled, and Halt at the deadline."""
        if not self._is_cancelled(order, is_command):
            try:
                async with self.deadline.for_work():
                    job = asyncio.ensure_future(start())
                    self._awaited[order] = job, is_command
                    return await job
            except asyncio.CancelledError:
                step = asyncio.current_task()
                if step is None or step.cancelling():  # the whole step is to end, as at Ctrl-C
                    raise
            finally:
                self._awaited.pop(order, None)
        raise Abort(AbortReason.CANCELLED, "You interrupted it.")

    @contextlib.asynccontextmanager
    async def hold_exclusive(self, order: OrderId | None, names: Collection[str]) -> AsyncIterator[None]:
        """Hold Exclusive names against other runs, waiting for them if need be."""
        if not self._exclusive_names.try_take(names):
            text = f"Work has had to wait for another run, which was using {join_items(sorted(names))}."
            self.record(Notice(text, code="exclusive-in-use"))
            while not self._exclusive_names.try_take(names):
                await self.run_interruptibly(order, lambda: asyncio.sleep(NAME_INTERVAL), is_command=False)
        try:
            yield
        finally:
            self._exclusive_names.release(names)

    def _is_cancelled(self, order: OrderId | None, is_command: bool) -> bool:
        """Return whether an order has been cancelled in a way that covers this kind of job."""
        cancel = self._interrupted.get(order)
        return cancel is not None and not (is_command and cancel.spares_commands)

    def new_job(self, context: JobContext, stdin: str = "") -> Job:
        """Return a newly numbered job for a worktree, with frontier's variables and no program yet."""
        ticket = context.ticket
        env = {
            "FRONTIER_SLOT": str(self.slot_numbers.get(context.path, 1 if context.branch else context.slot)),
            "FRONTIER_TICKET": ticket.id if ticket else "",
            "FRONTIER_TICKET_FILE": str(context.path / self.project.files.relative(ticket.path)) if ticket else "",
            "FRONTIER_TEST_FILES": " ".join(context.test_files),
        }
        id = JobId(next(self._numbers))
        pinned = {self.project.branch: context.base} if context.base else {}
        return Job(
            id=id,
            argv=(),
            worktree=str(context.path),
            timeout=self.project.config.timeout,
            env=env,
            stdin=stdin,
            branch=context.branch,
            pinned=pinned,
            excludes=(*context.excludes, *patterns.from_root(self.project.config.results)),
            report_patterns=self.project.config.results,
        )


@dataclass(frozen=True)
class OrderEffects:
    """Runs the commands and agent calls of one order, as the `Effects` that its step is given."""

    runner: JobRunner
    order: OrderId | None  # the baseline has none
    ticket: TicketId  # whose time and money it spends
    early: bool = False  # its answers are for a step that may never come

    def record(self, fact: Fact | Notice) -> None:
        self.runner.journal.record(fact)

    async def sync(self) -> None:
        await self.runner.journal.sync()

    def scratch(self, slot: int) -> Path:
        path = self.runner.journal.history.directory / "scratch" / str(slot)
        path.mkdir(parents=True, exist_ok=True)
        return path

    @property
    def set_aside_folder(self) -> Path:
        return self.runner.journal.history.set_aside_folder

    async def _look_over(self, context: JobContext) -> WorktreeStatus | None:
        """Learn the secrets in a worktree's private files, and return its status. A lane has none."""
        project = self.runner.project
        if not context.branch:
            await learn_secrets(project.secrets, project.files, context.path, is_lane=True)
            return None
        status = None
        try:
            status = await project.repo.status(context.path, lists_ignored=True)
        finally:  # even a worktree that git cannot read may hold a secret that is about to be quoted
            ignored = status.ignored if status else None
            await learn_secrets(project.secrets, project.files, context.path, context.generated_files, ignored=ignored)
        return status

    async def _snapshot(self, context: JobContext, status: WorktreeStatus | None, job: Job, when: str) -> None:
        """Record what a ticket's worktree with this status holds, and keep what is uncommitted."""
        if not status or not status.head:  # a lane, or an orphan branch, for which the work is refused
            return
        repo, files = self.runner.project.repo, self.runner.project.files
        new = (path for path in status.untracked if not files.is_copy_or_dependency(context.path, status.head, path))
        snapshot = await snapshots.create(repo, context.path, status, (*status.changed, *status.unmerged, *new))
        commit = await snapshots.save_to_reflog(repo, context.path, snapshot, f"{when} job {job.id}")
        self.record(Snapshotted(self.ticket, job.id, context.base, snapshot.head, commit))

    async def run(self, context: JobContext, script: str, purpose: CommandPurpose) -> CommandResult:
        return await self.runner.run_interruptibly(
            self.order, lambda: self._run(context, script, purpose), is_command=True
        )

    async def _run(self, context: JobContext, script: str, purpose: CommandPurpose) -> CommandResult:
        """Run and record one command. A command that a cluster has lost is run again."""
        runner = self.runner
        secrets = runner.project.secrets
        is_setup = purpose is CommandPurpose.SETUP
        job = replace(
            runner.new_job(context),
            script=script,
            hide_checkouts=not is_setup and not context.sees_checkouts,
            is_setup=is_setup,
            reports_tests=not is_setup and script in runner.project.config.check,
        )
        tree = "" if context.sees_checkouts else context.tree
        await self._snapshot(context, await self._look_over(context), job, "Before")
        self.record(
            CommandStarted(
                job.id, self.order, self.ticket, secrets.hide(script), context.slot, purpose, tree, self.early
            )
        )
        try:
            result = await run_logged(runner.executor, job, runner.journal.history.log_path(job.id), secrets=secrets)
        except asyncio.CancelledError:
            self.record(JobCutOff(job.id))
            raise
        except JobLost:
            self.record(JobCutOff(job.id))
            return await self._run(context, script, purpose)
        is_quoted = not result.exit.ok or bool(result.reports)
        status = await self._look_over(context) if is_quoted or context.branch else None
        assessed = assess(runner.project, script, job.worktree, result, context.known_failures)
        if assessed.summary:
            runner.project.test_results.reporting_commands.add(script)
        self.record(assessed.record)
        await self._snapshot(context, status, job, "After")
        return assessed

    async def hides_checkout(self, context: JobContext) -> bool:
        return await self.runner.executor.hides_checkout(str(context.path))

    async def ask(self, context: JobContext, query: AgentQuery) -> AgentAnswer:
        if paid := self.runner.journal.state.paid_answer(self.ticket, query.key):
            if paid.called.early and not self.early:
                self.record(AnswerReused(paid.called.n))
            return AgentAnswer(paid.replied, paid.called.head)
        return await self.runner.run_interruptibly(self.order, lambda: self._ask(context, query), is_command=False)

    async def _ask(self, context: JobContext, query: AgentQuery) -> AgentAnswer:
        """Call agents until one replies, waiting out limits and falling back to other agents."""
        runner = self.runner
        choices = runner.project.config.with_fallbacks(runner.project.config.agent_for(query.role))
        name = session = prompt = ""
        limits: Counter[str] = Counter()
        errors: Counter[str] = Counter()
        while True:
            admitted = await runner.throttle.wait_for_agent(choices)
            resumes = runner.agents[admitted].can_resume
            if admitted != name:
                name = admitted
                session = _last_session(self._jobs, query, name) if resumes and query.follow_up else ""
                prompt = query.follow_up if session else query.prompt
                if limits and not session:
                    prompt += "\n" + runner.project.prompts.render("taking_over")
            try:
                async with context.around_agent_call():
                    reply, replied, status = await self._call(context, query, name, prompt, session)
            except JobLost:
                session, prompt = "", query.prompt
                continue
            if reply.ending is CallEnding.LOCKED_OUT:
                raise Halt(f"{name}: {replied.why}")
            if reply.ending in (CallEnding.CRASHED, CallEnding.NOT_STARTED) and session and not reply.session:
                session = ""  # the agent has lost it, which is not the work's fault
                prompt = query.prompt
            elif reply.ending is CallEnding.LIMITED:
                runner.throttle.pause(name, choices, reply.retry_at, limits[name], replied.why)
                limits[name] += 1
                if resumes and reply.session:
                    session = reply.session
            elif reply.ending is CallEnding.NOT_STARTED:
                runner.throttle.pause_after_error(name, choices, errors[name], replied.why, self.ticket)
                if not errors[name]:  # an ACP agent that needed no tool may only have forgotten its report
                    prompt += "\n" + runner.project.prompts.render("again", why=replied.why)
                errors[name] += 1
            else:
                return AgentAnswer(replied, query.head, status)

    @property
    def _jobs(self) -> list[JobHistory]:
        """Return the jobs so far of the ticket that this order is for."""
        return self.runner.journal.history.ticket_or_run(self.ticket).jobs

    async def _call(
        self, context: JobContext, query: AgentQuery, name: str, prompt: str, session: str
    ) -> tuple[Reply, AgentReplied, WorktreeStatus | None]:
        """Make and record one call to one agent. Return its reply, the record of that, and the worktree's status."""
        runner = self.runner
        role = query.role
        secrets = runner.project.secrets
        call = Call(
            access=conversation.ACCESS_BY_ROLE[role],
            cwd=context.path,
            git_dir=git_dirs.git_dir(context.path),
            common_dir=runner.project.repo.common_dir,
            scratch=self.scratch(context.slot),
            fenced=runner.fenced,
            session=session,
            spent=_session_usage(self._jobs, session),
            timeout=runner.project.config.timeout,
            schema=schema_for(role),
            accepted=AcceptedFiles(runner.project.repo, await runner.project.repo.branch_tip(runner.project.branch)),
        )
        job = runner.new_job(context, stdin=prompt)
        job = replace(job, env={**job.env, "FRONTIER_ROLE": role.value})
        if runner.project.config.cluster:
            job = replace(job, launcher=PortableCall(name, runner.project.config, call))
        if runner.checkout_backup:
            await runner.checkout_backup.refresh()
        await self._snapshot(context, await self._look_over(context), job, "Before")
        log = runner.journal.history.log_path
        transcript = conversation.Transcript(log(job.id, "prompt"), log(job.id), log(job.id, "raw"))
        self.record(
            AgentCalled(
                job.id,
                self.order,
                self.ticket,
                role,
                name,
                context.slot,
                query.key,
                query.label,
                query.head,
                self.early,
            )
        )
        agent = runner.agents[name]
        try:
            reply, result = await conversation.run_call(runner.executor, agent, call, job, transcript, secrets)
        except conversation.Interrupted as interrupted:
            self.record(JobCutOff(job.id, interrupted.session or session))
            raise asyncio.CancelledError from None
        except JobLost:
            self.record(JobCutOff(job.id))
            raise
        try:
            status = await self._look_over(context)  # its report may quote a secret that has appeared meanwhile
        finally:  # the reply is paid for, even if the run is interrupted just now
            replied = conversation.build_reply_record(job.id, role, reply, result.exit, secrets)
            self.record(replied)
        if reply.refused:
            who = f"The {role} of {context.ticket.id}" if context.ticket else f"The {role}"
            text = f"{who} was refused by {name}'s permissions: {join_items(list(reply.refused))}."
            self.record(Notice(text, code="permission-refused"))
        await self._snapshot(context, status, job, "After")
        return reply, replied, status


def _last_session(jobs: Sequence[JobHistory], query: AgentQuery, agent: str) -> str:
    """Return the session in which this agent last had the query's role, or "" if there is none to resume."""
    for job in reversed(jobs):
        called = job.start
        if isinstance(called, AgentCalled) and called.role == query.role and called.label == query.label:
            if called.agent != agent:
                break
            if job.session or job.cut_off:
                return job.session
    return ""


def _session_usage(jobs: Sequence[JobHistory], session: str) -> Usage:
    """Return what a session has used in its earlier calls."""
    if not session:
        return Usage()
    used = [job.reply.usage for job in jobs if job.reply and job.reply.session == session]
    costs = [usage.cost_usd for usage in used if usage.cost_usd is not None]
    return Usage(
        input_tokens=sum(usage.input_tokens for usage in used),
        output_tokens=sum(usage.output_tokens for usage in used),
        cost_usd=sum(costs) if costs else None,
    )

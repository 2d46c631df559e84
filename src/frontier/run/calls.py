"""Calling an agent, in any role: budget, rate limits, sessions, and the report."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from frontier.agents import reports
from frontier.agents.protocol import Access, Call, Reply
from frontier.agents.reports import Void
from frontier.errors import Halt
from frontier.git import worktrees
from frontier.ledger import records
from frontier.ledger.history import JobHistory, cost
from frontier.model.reports import Ending, Report, Role, Usage
from frontier.process import open_private
from frontier.run.context import Rejection, Run
from frontier.run.jobs import Site, run_in
from frontier.schedule.messages import Cause
from frontier.text import last_lines, one_line, plain

FIRST_PAUSE, LONGEST_PAUSE = 2.0, 900.0  # seconds, when the agent does not say how long a limit lasts
_ACCESS = {Role.JUDGE: Access.RUN, Role.REVIEWER: Access.READ, Role.LEAD: Access.READ}

Around = contextlib.AbstractAsyncContextManager[None]


@dataclass(frozen=True)
class Question:
    role: Role
    key: str
    prompt: str  # all that a fresh agent needs
    follow_up: str = ""  # all that this role's last session needs; "" to start a fresh one
    label: str = ""
    head: str = ""


async def ask(run: Run, site: Site, question: Question) -> tuple[records.Called, records.Replied]:
    """Get one reply, waiting out rate limits. A report that was already paid for is used instead."""
    if (paid := run.history.of(site.ticket).unspent.get(question.key)) and paid.reply:
        assert isinstance(paid.start, records.Called)
        return paid.start, paid.reply
    name = run.config.agent_for(question.role)
    session = _last_session(run, site, question, name) if question.follow_up else ""
    prompt = question.follow_up if session else question.prompt
    limits = 0
    while True:
        await _wait_for(run, name)
        called = records.Called(
            next(run.numbers), site.ticket, question.role, name, site.slot, question.key, question.label, question.head
        )
        reply = await _call(run, site, called, prompt, session)
        replied = _read(run, called, reply)
        run.ledger.append(replied)
        if reply.ending is Ending.LOCKED_OUT:
            raise Halt(f"{name}: {replied.why}")
        if reply.ending is Ending.LIMITED:
            _pause(run, name, reply.retry_at, min(FIRST_PAUSE * 3**limits, LONGEST_PAUSE), replied.why)
            limits = min(limits + 1, 10)
            session = reply.session if run.agents[name].resumes and reply.session else session
        elif reply.ending is Ending.CRASHED and session and not reply.session:
            session, prompt = "", question.prompt  # the agent has lost the session, which is not the work's fault
        else:
            return called, replied


async def insist(
    run: Run, site: Site, question: Question, around: Callable[[], Around] = contextlib.nullcontext
) -> Report:
    """Ask until there is a report, within the role's allowance. Raises a Rejection if there never is one."""
    asked = question
    for _ in range(run.config.follow_ups + 1):
        async with around():
            _, replied = await ask(run, site, asked)
        if replied.report:
            return replied.report
        again = run.prompts.render("again", why=replied.why)
        resume = "" if replied.ending is Ending.OVERFLOW else again
        asked = replace(question, prompt=f"{question.prompt}\n{again}", follow_up=resume)
    who = f"{question.role} ({question.label})" if question.label else question.role
    raise Rejection(Cause.FATAL, f"The {who} gave no usable report. {replied.why}", replied.said)


async def _call(run: Run, site: Site, called: records.Called, prompt: str, session: str) -> Reply:
    agent = run.agents[called.agent]
    call = Call(
        access=_ACCESS.get(called.role, Access.WRITE),
        cwd=site.path,
        git_dir=worktrees.git_dir(site.path),
        common_dir=run.repo.common_dir,
        scratch=run.scratch(site.slot),
        fenced=run.fence is not None,
        session=session,
        spent=_spent(run.history.of(site.ticket).jobs, session),
    )
    launch, stream = agent.launch(call), agent.stream(call)
    run.ledger.append(called)
    with open_private(run.history.log(called.n, "prompt")) as file:
        file.write(prompt.encode(errors="replace"))
    with open_private(run.history.log(called.n)) as log:

        def note(line: str) -> None:
            if activity := stream.feed(line):
                log.write(activity.encode(errors="replace") + b"\n")

        env = {**launch.env, "FRONTIER_ROLE": called.role}
        exit = await run_in(run, site, launch.argv, run.history.log(called.n, "raw"), env, prompt, note)
        reply = stream.reply(exit)
        if reply.ending is not Ending.FINISHED:
            log.write(f"{reply.why}\n".encode(errors="replace"))
    return replace(reply, text=reply.text or exit.tail * (reply.ending is Ending.CRASHED))


def _read(run: Run, called: records.Called, reply: Reply) -> records.Replied:
    text, report, why = run.secrets.hide(reply.text), None, one_line(run.secrets.hide(reply.why), 500)
    if reply.ending is Ending.FINISHED:
        try:
            report = reports.parse(called.role, text)
        except Void as void:
            why = f"Its report is void: {void}."
    said = "" if report else last_lines(plain(text[-4000:]), 20)
    return records.Replied(called.n, reply.ending, report, why, said, reply.session, reply.usage)


def _last_session(run: Run, site: Site, question: Question, agent: str) -> str:
    for job in reversed(run.history.of(site.ticket).jobs):
        called = job.start
        if isinstance(called, records.Called) and (called.role, called.label) == (question.role, question.label):
            if called.agent != agent or not run.agents[agent].resumes:
                break
            if job.reply and job.reply.session:
                return job.reply.session
    return ""


def _spent(jobs: list[JobHistory], session: str) -> Usage:
    used = [job.reply.usage for job in jobs if session and job.reply and job.reply.session == session]
    costs = [usage.cost_usd for usage in used if usage.cost_usd is not None]
    return Usage(sum(u.input_tokens for u in used), sum(u.output_tokens for u in used), sum(costs) if costs else None)


def _pause(run: Run, agent: str, stated: float | None, back_off: float, why: str) -> None:
    now = time.time()
    until = stated if stated and stated > now else now + back_off
    already = max(now, run.history.pauses[agent].until if agent in run.history.pauses else 0)
    if until > already:
        if run.waited + until - already > run.config.max_wait:
            when = time.strftime("%a %H:%M", time.localtime(until))
            raise Halt(f"{agent} is limited until {when} or later, and max_wait is used up. {why}")
        run.waited += until - already
        run.ledger.append(records.Paused(agent, until, why))


async def _wait_for(run: Run, agent: str) -> None:
    while (pause := run.history.pauses.get(agent)) and pause.until > time.time():
        await asyncio.sleep(min(pause.until - time.time(), 60))  # the loop's clock stops while a laptop sleeps
    if (budget := run.options.budget) is not None and (spent := cost(run.history.jobs.values())[0]) >= budget:
        raise Halt(f"The run has cost ${spent:.2f}, and its budget is ${budget:.2f}. Raise --budget to carry on.")

"""One call to one agent: from a prompt to a reply, and from the reply to a report."""

import asyncio
import contextlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

from frontier.agents import reports
from frontier.agents.prompt import render
from frontier.agents.protocol import Access, Agent, Call, Reply
from frontier.agents.restore import restore_agent_files
from frontier.disk import open_private
from frontier.jobs.capped_log import CappedLog
from frontier.jobs.job import Executor, Job, JobResult
from frontier.jobs.logs import run_logged
from frontier.jobs.secrets import Secrets
from frontier.model.facts import AgentReplied
from frontier.model.ids import JobId
from frontier.model.reports import CallEnding, Role
from frontier.process import Exit
from frontier.text import last_lines, one_line, printable

EXIT_TIMEOUT = 4.0  # seconds for an agent to exit, after its final result

ACCESS_BY_ROLE = {
    Role.WORKER: Access.WRITE,
    Role.RESOLVER: Access.WRITE,
    Role.FIXER: Access.WRITE,
    Role.RELAY: Access.WRITE,
    Role.JUDGE: Access.RUN,
    Role.REVIEWER: Access.READ,
    Role.LEAD: Access.READ,
    Role.PLANNER: Access.READ,
}


@dataclass(frozen=True)
class Transcript:
    """The files that keep a call."""

    prompt: Path
    activity: Path  # for people
    raw: Path  # what the program printed; no view shows it


class Interrupted(asyncio.CancelledError):
    """A call has been cancelled. If the agent had named its session, that session can be resumed."""

    def __init__(self, session: str) -> None:
        self.session = session


class _ExitWatchdog:
    """Ends an agent that has given its final result and does not exit, as one with a server running may not."""

    def __init__(self, executor: Executor, job: JobId) -> None:
        self.was_ended = False
        self._executor = executor
        self._job = job
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, concluded: bool) -> None:
        """Start the countdown when the agent has concluded, and stop it if the agent goes back to work."""
        if not concluded:
            self.close()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(EXIT_TIMEOUT, self._end)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _end(self) -> None:
        self.was_ended = True
        self._executor.cancel(self._job)


async def run_call(
    executor: Executor, agent: Agent, call: Call, job: Job, transcript: Transcript, secrets: Secrets
) -> tuple[Reply, JobResult]:
    """Run one call to an agent, write its transcript, and return its reply with the job's result.

    `job` says where to run, and has the prompt as its stdin. The agent supplies the command line.
    """
    try:
        paths = await restore_agent_files(call, agent.reads_worktree_settings)
    except asyncio.CancelledError:
        raise Interrupted(call.session) from None
    if paths:
        job = replace(job, stdin=f"{job.stdin}\n{render('put_back', paths=paths)}")
    if job.launcher is None:
        launch = agent.launch(call)
        job = replace(job, argv=tuple(launch.argv), env={**job.env, **launch.env})
    stream = agent.stream(call)
    with open_private(transcript.prompt) as file:
        file.write(secrets.hide(job.stdin).encode(errors="replace"))
    with (
        contextlib.closing(CappedLog(transcript.activity)) as log,
        contextlib.closing(_ExitWatchdog(executor, job.id)) as watchdog,
    ):

        def on_line(line: str) -> None:
            if activity := stream.feed(_hide_secrets(line, secrets)):
                # An adapter may have joined pieces into a secret.
                log.write(secrets.hide(activity).encode(errors="replace") + b"\n")
            watchdog.watch(stream.concluded)

        try:
            result = await run_logged(executor, job, transcript.raw, on_line, secrets)
        except asyncio.CancelledError:
            raise Interrupted(stream.session) from None
        if watchdog.was_ended or (stream.concluded and result.exit.timed_out):
            result = replace(result, exit=Exit(0, tail=result.exit.tail))
        reply = stream.reply(result.exit)
        reply = replace(reply, text=secrets.hide(reply.text), why=secrets.hide(reply.why))
        if reply.ending is not CallEnding.FINISHED:
            log.write(f"{reply.why}\n".encode(errors="replace"))
    return reply, result


def _hide_secrets(line: str, secrets: Secrets) -> str:
    """Hide the secrets in a line, before an adapter shortens it. JSON can escape anything, so it is decoded first."""
    if secrets.knows_any and line.startswith("{") and "\\" in line:
        with contextlib.suppress(ValueError, RecursionError):
            event = json.loads(line)
            hidden = secrets.hide_in_json(event)
            if hidden != event:
                return json.dumps(hidden)
    return secrets.hide(line)


def build_reply_record(job: JobId, role: Role, reply: Reply, exit: Exit, secrets: Secrets) -> AgentReplied:
    """Return the ledger's record of a reply: its report or, if it has none, the reason and the end of its output."""
    text = reply.text
    if reply.ending in (CallEnding.CRASHED, CallEnding.NOT_STARTED) and not text:
        text = exit.tail
    why = one_line(reply.why, 500)
    if reply.ending is CallEnding.FINISHED:
        try:
            report = reports.parse(role, text, secrets.hide_in_json)
            return AgentReplied(job, reply.ending, report, why, "", reply.session, reply.usage)
        except reports.VoidReport as void:
            why = f"Its report is void: {void}."
    last_output = last_lines(printable(secrets.hide(text)[-4000:]), 20)
    return AgentReplied(job, reply.ending, None, why, last_output, reply.session, reply.usage)

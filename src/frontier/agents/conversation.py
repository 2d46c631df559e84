"""One call to one agent: from a prompt to a reply, and from the reply to a report."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from frontier.agents import reports
from frontier.agents.protocol import Access, Agent, Call, Reply
from frontier.execute.job import Executor, Job, JobResult
from frontier.execute.logs import run_logged
from frontier.model.facts import Replied
from frontier.model.ids import JobId
from frontier.model.reports import Ending, Role
from frontier.process import Exit, open_private
from frontier.text import last_lines, one_line, plain

ACCESS = {
    Role.WORKER: Access.WRITE,
    Role.RESOLVER: Access.WRITE,
    Role.FIXER: Access.WRITE,
    Role.RELAY: Access.WRITE,
    Role.JUDGE: Access.RUN,
    Role.REVIEWER: Access.READ,
    Role.LEAD: Access.READ,
}

Hide = Callable[[str], str]  # takes secrets out of a text


@dataclass(frozen=True)
class Transcript:
    """The files that keep a call."""

    prompt: Path
    activity: Path  # for people
    raw: Path


async def converse(
    executor: Executor, agent: Agent, call: Call, job: Job, transcript: Transcript, hide: Hide
) -> tuple[Reply, JobResult]:
    """`job` says where to run, and has the prompt as its stdin. The agent supplies the command line."""
    launch = agent.launch(call)
    stream = agent.stream(call)
    job = replace(job, argv=tuple(launch.argv), env={**job.env, **launch.env})
    with open_private(transcript.prompt) as file:
        file.write(job.stdin.encode(errors="replace"))
    with open_private(transcript.activity) as log:

        def note(line: str) -> None:
            if activity := stream.feed(line):
                log.write(activity.encode(errors="replace") + b"\n")

        result = await run_logged(executor, job, transcript.raw, note)
        exit = replace(result.exit, tail=hide(result.exit.tail))
        reply = stream.reply(exit)
        if reply.ending is not Ending.FINISHED:
            log.write(f"{reply.why}\n".encode(errors="replace"))
    return reply, replace(result, exit=exit)


def read_reply(job: JobId, role: Role, reply: Reply, exit: Exit, hide: Hide) -> Replied:
    text = hide(reply.text)
    if reply.ending is Ending.CRASHED and not text:
        text = exit.tail
    why = one_line(hide(reply.why), 500)
    if reply.ending is Ending.FINISHED:
        try:
            return Replied(job, reply.ending, reports.parse(role, text), why, "", reply.session, reply.usage)
        except reports.Void as void:
            why = f"Its report is void: {void}."
    return Replied(job, reply.ending, None, why, last_lines(plain(text[-4000:]), 20), reply.session, reply.usage)

"""Any program as an agent: the prompt is its stdin, the reply its stdout, the outcome its exit code."""

import os
from collections import deque
from dataclasses import dataclass

from frontier.agents.program import Program
from frontier.agents.protocol import Call, Launch, Reply
from frontier.errors import Problem
from frontier.model.reports import CallEnding
from frontier.process import Exit
from frontier.text import last_lines, one_line

LONGEST_REPLY = 4 << 20  # characters; the report is at the end, so the end is kept


@dataclass(frozen=True)
class CommandAgent:
    program: Program
    args: tuple[str, ...] = ()
    reports_cost = False
    can_resume = False
    reads_worktree_settings = False  # a script may well look for a criterion in such a file, and would read no note

    def launch(self, call: Call) -> Launch:
        return Launch([*self.program.argv, *self.args])

    def stream(self, call: Call) -> "CommandStream":
        return CommandStream()

    async def find_problem(self) -> Problem | None:
        return self.program.find_problem("Install it, or correct its command in frontier.toml.")

    async def version(self) -> str:
        return ""  # an unknown program might take --version for work to do


class CommandStream:
    """Keeps the end of a command's stdout as its reply."""

    concluded = False  # only the command's exit tells
    session = ""

    def __init__(self) -> None:
        self.lines: deque[str] = deque()
        self.size = 0

    def feed(self, line: str) -> str:
        self.lines.append(line)
        self.size += len(line) + 1
        while self.size - len(self.lines[0]) > LONGEST_REPLY:
            self.size -= len(self.lines.popleft()) + 1
        return line

    def reply(self, exit: Exit) -> Reply:
        if exit.ok:
            return Reply(CallEnding.FINISHED, "\n".join(self.lines)[-LONGEST_REPLY:])
        if exit.timed_out:
            return Reply(CallEnding.TIMED_OUT, why="The agent timed out.")
        if exit.code == os.EX_TEMPFAIL:
            return Reply(CallEnding.LIMITED, why="The agent is rate-limited (it exited 75).")
        last_output = one_line(last_lines(exit.tail, 3), 400)
        return Reply(CallEnding.CRASHED, why=f"The agent {exit}" + (f": {last_output}" if last_output else "."))

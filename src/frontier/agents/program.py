"""An agent's executable: finding it, and asking it short questions."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from frontier import process
from frontier.errors import Problem
from frontier.marks import Marks
from frontier.process import ChildSpec, Exit

ANSWER_TIMEOUT = 60.0  # seconds for an answer; some of these programs start slowly on a busy machine


@dataclass(frozen=True)
class Program:
    argv: tuple[str, ...]
    root: Path  # the user's checkout

    @classmethod
    def resolve(cls, argv: tuple[str, ...], root: Path) -> "Program":
        """Return the program for a command.

        A relative path means the copy in the user's checkout, so that a worker cannot swap its own judge.
        """
        first = str(root.absolute() / os.path.expanduser(argv[0])) if "/" in argv[0] else argv[0]
        return cls((first, *argv[1:]), root)

    @property
    def absolute_argv(self) -> tuple[str, ...]:
        """The command with its program found on the user's PATH, for a script to start.

        A job's PATH leads into its worktree, so the search cannot be left to the script.
        """
        found = shutil.which(self.argv[0])
        return (os.path.abspath(found), *self.argv[1:]) if found else self.argv

    def find_problem(self, remedy: str) -> Problem | None:
        """Return a problem if the program is missing or not executable."""
        name = self.argv[0]
        if shutil.which(name):
            return None
        if "/" not in name:
            return Problem(f"The agent program {name!r} is not on PATH.", remedy, code="agent-not-on-path")
        if os.path.isfile(name):
            return Problem(
                f"The agent program {name} is not executable.", "Make it so with chmod +x.", code="agent-not-executable"
            )
        return Problem(f"There is no agent program at {name}.", remedy, code="agent-program-missing")

    async def run(self, *args: str) -> Exit:
        """Run the program with these arguments. The result's `tail` is its stdout or, if that is empty, its stderr."""
        spec = ChildSpec(
            [*self.argv, *args], self.root, process.child_environment(), ANSWER_TIMEOUT, next(Marks().unused_job_marks)
        )
        try:
            exit, out = await process.capture(spec)
        except OSError as error:
            return Exit(127, tail=str(error))
        return Exit(exit.code, exit.timed_out, (out.decode(errors="replace") or exit.tail).strip())

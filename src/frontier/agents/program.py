"""An agent's executable: finding it, and asking it short questions."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from frontier import process
from frontier.errors import Problem
from frontier.marks import Marks
from frontier.process import ChildSpec, Exit

PATIENCE = 60.0  # seconds for an answer; some of these programs start slowly on a busy machine


@dataclass(frozen=True)
class Program:
    argv: tuple[str, ...]
    root: Path  # the user's checkout

    @classmethod
    def at(cls, argv: tuple[str, ...], root: Path) -> "Program":
        """A relative path means the copy in the user's checkout, so that a worker cannot swap its own judge."""
        first = str(root.absolute() / os.path.expanduser(argv[0])) if "/" in argv[0] else argv[0]
        return cls((first, *argv[1:]), root)

    @property
    def located(self) -> tuple[str, ...]:
        """For one that a script starts. A job's PATH leads into its worktree, so the user's is searched now."""
        found = shutil.which(self.argv[0])
        return (os.path.abspath(found), *self.argv[1:]) if found else self.argv

    def missing(self, remedy: str) -> Problem | None:
        name = self.argv[0]
        if shutil.which(name):
            return None
        if "/" not in name:
            return Problem(f"The agent program {name!r} is not on PATH.", remedy)
        if os.path.isfile(name):
            return Problem(f"The agent program {name} is not executable.", "Make it so with chmod +x.")
        return Problem(f"There is no agent program at {name}.", remedy)

    async def ask(self, *args: str) -> Exit:
        """Run it with these arguments. The result's `tail` is its stdout or, if that is empty, its stderr."""
        job = ChildSpec([*self.argv, *args], self.root, process.child_environment(), PATIENCE, next(Marks().for_jobs))
        try:
            exit, out = await process.capture(job)
        except OSError as error:
            return Exit(127, tail=str(error))
        return Exit(exit.code, exit.timed_out, (out.decode(errors="replace") or exit.tail).strip())

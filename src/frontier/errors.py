"""Expected failures. Each says what happened, where, and what to do next."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong, where it is, and what to do about it."""

    what: str
    remedy: str
    where: str = ""  # "file" or "file:line"
    code: str = field(kw_only=True)  # names the kind of problem, and stays the same when its words change

    def __str__(self) -> str:
        return f"{self.where + ': ' if self.where else ''}{self.what} {self.remedy}"


class Refusal(Exception):
    """The user's input or set-up is wrong, and nothing was changed."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


class Halt(Exception):
    """Nothing failed, but the run cannot go on until a person acts. The same command then carries on."""


class GitError(Exception):
    """A git command has failed."""

    def __init__(self, command: str, cwd: Path, output: str, timed_out: bool = False) -> None:
        super().__init__(f"`git {command}` failed in {cwd}:\n{output}")
        self.output = output
        self.timed_out = timed_out


def halt_message(error: Halt | GitError | OSError) -> str:
    """Return what stopped a command, and what to do next."""
    if isinstance(error, Halt):
        return str(error)
    return f"{error}. Mend that, then run the same command again."

"""What one step of a job leaves for the next, and where."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

import click
import msgspec

from frontier.ci.remote import variable
from frontier.cli.shared.reporting import complaint
from frontier.errors import Problem, Refusal

JOB = "report/job.json"
LEDGERS = "report/ledgers.json"
SUMMARY = "report/summary.md"
BUNDLE = "report/work.bundle"  # the branches that are to be pushed
LFS = "report/lfs/objects"  # that their new commits point at
UNCOMMITTED = "report/uncommitted.bundle"


@dataclass
class Handover:
    feature: str
    branch: str
    base: str  # that the pull request is for
    continues: bool  # from a pushed branch
    last_owner: int = 0  # tells the last job's invocation from this one's
    # Those from which the next job goes on, each with the commit that the remote had before this job, or "".
    branches: dict[str, str] = field(default_factory=dict)
    landed: list[str] = field(default_factory=list)  # the pushed branches of tickets that have landed

    @property
    def key(self) -> str:
        """Stands for the branch in the cache, which takes only some characters."""
        return hashlib.sha256(os.fsencode(self.branch)).hexdigest()[:16]

    def save(self) -> None:
        place(JOB).write_bytes(msgspec.json.encode(self))

    @classmethod
    def load(cls) -> "Handover":
        if not place(JOB).exists():
            raise Refusal(Problem("The job did not start, so there is nothing to hand on.", "See its first error."))
        return msgspec.json.decode(place(JOB).read_bytes(), type=cls)


def place(name: str) -> Path:
    path = Path(variable("FRONTIER_CI_DIR"), name)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def warn(text: str) -> None:
    click.echo(complaint(text), err=True)

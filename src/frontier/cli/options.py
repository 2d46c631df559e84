"""Flags and kinds of argument that several commands have."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frontier.git.spelling import to_git_spelling

if TYPE_CHECKING:
    from frontier.engine.deadline import Deadline


class GitSpelledPath(click.Path):
    """A path that is passed on as git spells it, in whichever letter case or Unicode form it was typed."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return to_git_spelling(Path(os.fsdecode(super().convert(value, param, ctx))))


def parse_ticket_name(typed: str) -> str:
    """Return a ticket's id as it was typed, or its file as git spells that."""
    return str(to_git_spelling(Path(typed))) if os.path.isfile(typed) else typed


def _reject_nan(context: click.Context, parameter: click.Parameter, amount: float | None) -> float | None:
    if amount is not None and math.isnan(amount):
        raise click.BadParameter("Give an amount in US dollars, such as 20.")
    return amount


def _parse_deadline(context: click.Context, option: click.Parameter, typed: str | None) -> "Deadline":
    """Return the deadline for `--deadline`, whose time counts from when the command line is read."""
    from frontier.config import parse_duration
    from frontier.engine.deadline import Deadline

    try:
        return Deadline() if typed is None else Deadline.after(parse_duration(typed))
    except ValueError as error:
        raise click.BadParameter(f"Give {error}.") from None


agent_option = click.option(
    "--agent", metavar="NAME", help="claude, codex, pi, opencode, gemini, or a name under [agents]."
)
budget_option = click.option(
    "--budget",
    metavar="USD",
    type=click.FloatRange(0, 1e9),
    help="Start no agent call past this cost.",
    callback=_reject_nan,
)
deadline_option = click.option(
    "--deadline", metavar="TIME", callback=_parse_deadline, help="Stop, resumably, within this time, such as 5h."
)
run_option = click.option("--run", metavar="RUN", help="A feature's name, a branch's name, or one run's number.")

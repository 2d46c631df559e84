"""Flags and kinds of argument that several commands have."""

import math
import os
from pathlib import Path
from typing import Any

import click

from frontier.git.spelling import respell


class RespeltPath(click.Path):
    """A path that is passed on as git spells it, in whichever letter case or Unicode form it was typed."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return respell(Path(os.fsdecode(super().convert(value, param, ctx))))


def ticket_name(typed: str) -> str:
    """Return a ticket's id as it was typed, or its file as git spells that."""
    return str(respell(Path(typed))) if os.path.isfile(typed) else typed


def _a_number(context: click.Context, parameter: click.Parameter, amount: float | None) -> float | None:
    if amount is not None and math.isnan(amount):
        raise click.BadParameter("Give an amount in US dollars, such as 20.")
    return amount


agent_option = click.option(
    "--agent", metavar="NAME", help="claude, codex, pi, opencode, gemini, or a name under [agents]."
)
budget_option = click.option(
    "--budget",
    metavar="USD",
    type=click.FloatRange(0, 1e9),
    help="Start no agent call past this cost.",
    callback=_a_number,
)

"""Flags that several commands have."""

import math

import click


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

"""The flag `--deadline`. Its time counts from when the command line is read."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from frontier.engine.deadline import Deadline


def _start_the_clock(context: click.Context, option: click.Parameter, typed: str | None) -> "Deadline":
    from frontier.config import duration
    from frontier.engine.deadline import Deadline

    try:
        return Deadline() if typed is None else Deadline.after(duration(typed))
    except ValueError as error:
        raise click.BadParameter(f"Give {error}.") from None


deadline_option = click.option(
    "--deadline", metavar="TIME", callback=_start_the_clock, help="Stop, resumably, within this time, such as 5h."
)

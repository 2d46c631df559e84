"""Notices about commands that failed and then passed on the same commit."""

from collections import defaultdict

from frontier.ledger.history import Flake, History
from frontier.report.run.results import build_failures
from frontier.report.view import FlakeView
from frontier.text import join_items, one_line


def build_flakes(history: History) -> tuple[FlakeView, ...]:
    """Return one notice for each flaky command."""
    by_command: dict[str, list[Flake]] = defaultdict(list)
    for flake in history.flakes:
        by_command[flake.red.command].append(flake)
    return tuple(build_flake(history, *flakes) for flakes in by_command.values())


def build_flake(history: History, *flakes: Flake) -> FlakeView:
    """Return the notice for one or more flakes of the same command."""
    first = flakes[0].red
    where = join_items(list(dict.fromkeys(map(_describe_origin, flakes))))
    text = (
        f"`{one_line(first.command, 80)}` failed and then passed on the same commit ({where}). It is flaky, or "
        f"something that it needs was down or busy. The failure is in {history.log_path(first.n)}"
    )
    return FlakeView(text, build_failures(history.jobs[first.n]))


def _describe_origin(flake: Flake) -> str:
    """Return where a flake happened: in a ticket, the baseline or the final check."""
    if flake.red.ticket:
        return f"ticket {flake.red.ticket}"
    return "the baseline" if flake.red.order is None else "the final check"

"""What is said of commands that failed, and then passed on the same commit."""

from collections import defaultdict

from frontier.ledger.history import Flake, History
from frontier.text import listed, one_line


def notices(history: History) -> list[str]:
    """One a command."""
    by_command: dict[str, list[Flake]] = defaultdict(list)
    for flake in history.flakes:
        by_command[flake.red.command].append(flake)
    return [notice(history, *flakes) for flakes in by_command.values()]


def notice(history: History, *flakes: Flake) -> str:
    first = flakes[0].red
    where = listed(list(dict.fromkeys(map(_where, flakes))))
    return (
        f"`{one_line(first.command, 80)}` failed and then passed on the same commit ({where}). It is flaky, or "
        f"something that it needs was down or busy. The failure is in {history.log(first.n)}"
    )


def _where(flake: Flake) -> str:
    if flake.red.ticket:
        return f"ticket {flake.red.ticket}"
    return "the baseline" if flake.red.order is None else "the final check"

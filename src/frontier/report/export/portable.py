"""A run's view with no path of this machine in it, for a report that is read on another."""

import dataclasses
import re
from collections.abc import Callable
from enum import Enum
from typing import Any

from msgspec import Struct, structs

from frontier.report.view import CommandView, RunView, TimelineView


def hide_local_paths(run: RunView) -> RunView:
    """Return the view with this machine's paths replaced.

    Agents, commands and notices all name paths, so every text is searched, before it is cut or escaped.
    """
    aliases = run.path_aliases
    if not aliases:
        return run
    longest_first = "|".join(map(re.escape, sorted(aliases, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.-])({longest_first})(?:(?<=/)|(?![\w-]|\.\w))")

    without_timeline = structs.replace(run, timeline=TimelineView((), ()))  # the timeline is large, and has no path
    hidden: RunView = _map_strings(
        without_timeline, lambda text: pattern.sub(lambda m: aliases[m[1]], text) if "/" in text else text
    )
    return structs.replace(hidden, timeline=run.timeline)


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of a nested value with `change` applied to every string."""
    if isinstance(value, str) and not isinstance(value, Enum):
        return change(value)
    if isinstance(value, tuple):
        return tuple(_map_strings(item, change) for item in value)
    if isinstance(value, CommandView):  # drop the directory, which is this machine's
        return CommandView(value.advice, change(value.command))
    if isinstance(value, Struct):
        return type(value)(*_map_strings(structs.astuple(value), change))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **{name: _map_strings(item, change) for name, item in vars(value).items()})
    return value

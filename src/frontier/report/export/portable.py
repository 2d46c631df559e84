"""A run's view with no path or secret of this machine in it, for a report that is read on another."""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

from msgspec import Struct, structs

from frontier.report.view import CommandView, RunView, TimelineView


def hide_local_paths(run: RunView) -> RunView:
    """Return the view with this machine's paths replaced. Agents, commands and notices all name paths."""
    return change_texts(run, make_path_hider(run.path_aliases))


def make_path_hider(aliases: Mapping[str, str]) -> Callable[[str], str]:
    """Return the function that replaces each of these directories, in a text, with its alias."""
    if not aliases:
        return str
    longest_first = "|".join(map(re.escape, sorted(aliases, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.-])({longest_first})(?:(?<=/)|(?![\w-]|\.\w))")
    return lambda text: pattern.sub(lambda match: aliases[match[1]], text) if "/" in text else text


def change_texts(run: RunView, change: Callable[[str], str]) -> RunView:
    """Return the view with every text changed. What is to be hidden must be found before a text is cut or escaped."""
    without_timeline = structs.replace(run, timeline=TimelineView((), ()))  # it is large, and quotes nobody
    changed: RunView = _map_strings(without_timeline, functools.cache(change))
    return structs.replace(changed, timeline=run.timeline)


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

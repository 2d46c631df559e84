"""A run's view with no path of this machine in it, for a report that is read on another."""

import dataclasses
import re
from collections.abc import Callable
from enum import Enum
from typing import Any

from msgspec import Struct, structs

from frontier.report.view import CommandView, RunView, TimelineView


def portable(run: RunView) -> RunView:
    """Agents, commands and notices all name paths, so every text is looked at, and before it is cut or escaped."""
    places = run.local_places
    if not places:
        return run
    longest_first = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.-])({longest_first})(?:(?<=/)|(?![\w-]|\.\w))")

    lighter = structs.replace(run, timeline=TimelineView((), ()))  # it is large, and has no path
    found: RunView = _mapped(lighter, lambda text: pattern.sub(lambda m: places[m[1]], text) if "/" in text else text)
    return structs.replace(found, timeline=run.timeline)


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str) and not isinstance(value, Enum):
        return change(value)
    if isinstance(value, tuple):
        return tuple(_mapped(item, change) for item in value)
    if isinstance(value, CommandView):  # the way to its directory is this machine's
        return CommandView(value.advice, change(value.command))
    if isinstance(value, Struct):
        return type(value)(*_mapped(structs.astuple(value), change))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **{name: _mapped(item, change) for name, item in vars(value).items()})
    return value

"""Helpers that the finders of inputs share across languages."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from frontier.errors import Refusal
from frontier.init.tree import get_table


class UnknownInputs(Exception):
    """The install may build, copy or run something of the project's own."""


def collect_inputs(find: Callable[[], Iterable[str]]) -> tuple[str, ...]:
    """Return the patterns that `find` yields, each once, or none if the inputs cannot be known."""
    try:
        return tuple(dict.fromkeys(find()))
    except (UnknownInputs, Refusal, RecursionError):  # an unreadable manifest must not fail `init`
        return ()


def to_pattern(path: str) -> str:
    """Return the pattern that matches a file.

    Raise UnknownInputs if it would need escapes, which the setting cannot hold.
    """
    if not re.fullmatch(r"[\w.*][\w./+@*-]*", path) or ".." in path.split("/"):
        raise UnknownInputs
    return path


def nested_strings(value: Any) -> Iterator[str]:
    """Yield the strings at any depth of a manifest's value."""
    if isinstance(value, str):
        yield value
    for item in value if isinstance(value, list) else get_table(value).values():
        yield from nested_strings(item)

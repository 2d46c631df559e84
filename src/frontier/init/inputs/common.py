"""What the languages share."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from frontier.errors import Refusal
from frontier.init.tree import inside


class Doubt(Exception):
    """The install may build, copy or run something of the project's own."""


def unless_in_doubt(find: Callable[[], Iterable[str]]) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(find()))
    except (Doubt, Refusal, RecursionError):  # a manifest that cannot be read is no reason for `init` to fail
        return ()


def pattern(path: str) -> str:
    """The pattern that matches this file. One that would need escapes cannot be written in the setting."""
    if not re.fullmatch(r"[\w.*][\w./+@*-]*", path) or ".." in path.split("/"):
        raise Doubt
    return path


def texts_in(value: Any) -> Iterator[str]:
    """The text at any depth of a manifest's value."""
    if isinstance(value, str):
        yield value
    for item in value if isinstance(value, list) else inside(value).values():
        yield from texts_in(item)

"""A parser for each kind of value that a setting may have."""

import re
from collections.abc import Callable
from typing import Any

WORKTREES_EXAMPLE = "~/worktrees/app"

Parser = Callable[[Any], Any]  # raises ValueError with what the value must be


def parse_text(value: Any) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("text in quotes")
    return value


def parse_flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false, without quotes")
    return value


def parse_texts(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) and "\0" not in item for item in value):
        raise ValueError('a list of texts, such as ["a", "b"]')
    return tuple(value)


def parse_commands(value: Any) -> tuple[str, ...]:
    """Return the commands in a setting that is one command or a list of them, without any that are blank."""
    try:
        commands = parse_texts([value] if isinstance(value, str) else value)
    except ValueError:
        raise ValueError('a command in quotes, or a list such as ["pytest", "mypy src"]') from None
    return tuple(dict.fromkeys(command for command in commands if command.strip()))


def parse_paths(value: Any) -> tuple[str, ...]:
    paths = tuple(path.replace("\\", "/").removeprefix("./") for path in parse_texts(value))
    if any(path in ("", ".") or path.startswith(("/", "~")) or ".." in path.split("/") for path in paths):
        raise ValueError("a list of paths inside the repository, relative to its root")
    return paths


def parse_directory(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or re.search(r"[\0-\x1f$]", value):
        raise ValueError(f'the path of a directory, such as "{WORKTREES_EXAMPLE}", with no $VARIABLE in it')
    return value


def integer_parser(least: int, most: int) -> Parser:
    def parse(value: Any) -> int:
        if type(value) is not int or not least <= value <= most:
            raise ValueError(f"a whole number from {least} to {most}, without quotes")
        return value

    return parse


def parse_duration(value: Any) -> float:
    """Return the seconds in a time such as "90s" or "2h". Raises ValueError with what the value must be."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smh])", value.strip().lower()) if isinstance(value, str) else None
    if not match or not float(match[1]):
        raise ValueError('a time with its unit, such as "90s", "60m" or "2h"')
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]


def choice_parser(choices: tuple[str, ...]) -> Parser:
    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError("one of " + ", ".join(f'"{choice}"' for choice in choices))
        return str(value)

    return parse


def parse_subject(value: Any) -> str:
    if not parse_text(value).strip() or "\n" in value or set(re.findall(r"\{.*?\}", value)) - {"{id}", "{title}"}:
        raise ValueError("one line, in which only {id} and {title} are filled in")
    return str(value)

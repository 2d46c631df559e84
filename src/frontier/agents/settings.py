"""Agents' files of settings. They are the user's or a worker's, so any value may have any shape."""

import json
import os
import re
from pathlib import Path
from typing import Any

_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")

Table = dict[str, Any]


def read_file(path: Path) -> bytes:
    return path.read_bytes() if os.path.isfile(path) and os.access(path, os.R_OK) else b""


def parse_settings(content: bytes) -> Table:
    """JSON, with comments and trailing commas. Empty for what the agent could not read either."""
    text = content.decode("utf-8-sig", errors="replace")
    for extra in _COMMENT, _LAST_COMMA:
        text = extra.sub(r"\1", text)
    try:
        return as_table(json.loads(text))
    except (ValueError, RecursionError):
        return {}


def as_table(value: object) -> Table:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def merged(under: Table, over: Table) -> Table:
    """Tables merge and lists join, as they do between an agent's own files of settings."""
    result = dict(under)
    for key, value in over.items():
        before = result.get(key)
        if isinstance(before, dict) and isinstance(value, dict):
            result[key] = merged(before, value)
        elif isinstance(before, list) and isinstance(value, list):
            result[key] = before + [item for item in value if item not in before]
        else:
            result[key] = value
    return result


def write_settings(path: Path, settings: Table) -> None:
    """For the user's eyes only, since settings can hold keys."""
    path.touch(mode=0o600)
    path.write_text(json.dumps(settings))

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
    """Return a file's content, or b"" if it is missing or cannot be read."""
    return path.read_bytes() if os.path.isfile(path) and os.access(path, os.R_OK) else b""


def parse_settings(content: bytes) -> Table:
    """Parse JSON that may have comments and trailing commas. Return {} for what the agent could not read either."""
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


def merge_settings(under: Table, over: Table) -> Table:
    """Return `over` laid on `under`. Tables merge and lists join, as between an agent's own files of settings."""
    result = dict(under)
    for key, value in over.items():
        before = result.get(key)
        if isinstance(before, dict) and isinstance(value, dict):
            result[key] = merge_settings(before, value)
        elif isinstance(before, list) and isinstance(value, list):
            result[key] = before + [item for item in value if item not in before]
        else:
            result[key] = value
    return result


def write_settings(path: Path, settings: Table) -> None:
    """Write settings that only the user can read, since they can hold keys."""
    path.touch(mode=0o600)
    path.write_text(json.dumps(settings))

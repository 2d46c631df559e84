"""A ledger's lines: each is one event, instruction, request or fact of `model`, with its class's name and its time.

Ledgers outlive releases. A new record, a new member of an enum or a new field with a default needs no migration.
Any other change needs a new FORMAT, and a migration from the last.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, get_args

import msgspec

from frontier.model.events import Event
from frontier.model.facts import Fact
from frontier.model.instructions import Instruction
from frontier.model.requests import Declined, Request

FORMAT = 4

Record = Event | Instruction | Fact | Request | Declined
Line = dict[str, Any]

_TYPES = {kind.__name__: kind for kind in get_args(Record)}


@dataclass(frozen=True)
class Upgraded:
    """The lines after this one have a newer format than those before it. Only the reader sees it."""

    format: int


def encode(at: float, record: Record | Upgraded) -> bytes:
    """Return a record as one line of the ledger."""
    # Not msgspec's JSON, which refuses a path that is not UTF-8.
    return json.dumps({"type": type(record).__name__, "at": at, **msgspec.to_builtins(record)}).encode() + b"\n"


def parse(text: bytes) -> Any:
    """Return the JSON value in one line of a ledger."""
    try:
        return msgspec.json.decode(text)  # several times as fast
    except (ValueError, msgspec.DecodeError):  # it may be a path that is not UTF-8
        return json.loads(text)


def line_prefixes(without: Collection[type]) -> frozenset[bytes]:
    """Return what `encode` writes before the first comma, for each type of record but these."""
    return frozenset(json.dumps({"type": name})[:-1].encode() for name, kind in _TYPES.items() if kind not in without)


def decode(line: Line) -> Record:
    """Return the record for a parsed line of the current format."""
    record: Record = msgspec.convert(line, _TYPES[line["type"]])
    return record

"""Requests on their way to a run: a file each, in the run's own directory, which the fence makes read-only to jobs.

A file is whole before it has its name, and goes only once the ledger has its request.
"""

import contextlib
import json
import os
import secrets
import time
from pathlib import Path

import msgspec

from frontier.disk import open_private
from frontier.ledger.records import decode, encode
from frontier.model.requests import Request

_NAME = "inbox"


def new_id() -> str:
    """Return an id for a request. Ids sort in the order in which they were made."""
    return f"{time.time_ns():020}-{secrets.token_hex(4)}"


def put(run: Path, request: Request) -> None:
    """Store a request for a run, so that it would survive a power cut."""
    directory = run / _NAME
    directory.mkdir(exist_ok=True)
    draft = directory / f"{request.id}.draft"
    with open_private(draft) as file:
        data = encode(time.time(), request)
        while data:
            data = data[file.write(data) :]
        os.fsync(file.fileno())
    draft.rename(draft.with_suffix(".json"))
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_requests(run: Path) -> list[Request]:
    """Return the requests in a run's inbox, oldest first."""
    found = []
    for path in sorted(run.glob(f"{_NAME}/*.json")):
        # The run may take it this moment. One that is damaged is nobody's request.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, msgspec.ValidationError):
            record = decode(json.loads(path.read_bytes()))
            if isinstance(record, Request) and record.id == path.stem:
                found.append(record)
    return found


def remove(run: Path, request: Request) -> None:
    """Delete a request from a run's inbox."""
    (run / _NAME / f"{request.id}.json").unlink(missing_ok=True)

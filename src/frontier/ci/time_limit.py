"""How long the run may take, so that the job still has time to hand its work on."""

import os
import time
from datetime import datetime

from frontier import config
from frontier.errors import Problem, Refusal

DEFAULT = "5h"  # GitHub ends a job after six hours, and does not tell it its limit
LONGEST_RESERVE = 600  # seconds, for the reports, the cache and the upload


def deadline() -> str:
    """For `--deadline`: what was asked for, but no more than GitLab allows."""
    asked = os.environ.get("FRONTIER_CI_DEADLINE", "").strip()
    allowed = _allowed_by_gitlab()
    try:
        seconds = config.duration(asked or DEFAULT)
    except ValueError as error:
        raise Refusal(Problem(f"{asked!r} is no time.", f"Give {error}.", "deadline")) from None
    if allowed is None or (asked and seconds <= allowed):
        return asked or DEFAULT
    return f"{max(allowed, 1) / 60:.2f}m"


def _allowed_by_gitlab() -> float | None:
    """The limit counts from the job's start, before the image was pulled and anything was installed."""
    if not (limit := os.environ.get("CI_JOB_TIMEOUT", "")).isdecimal():
        return None
    try:
        used = max(time.time() - datetime.fromisoformat(os.environ.get("CI_JOB_STARTED_AT", "")).timestamp(), 0)
    except ValueError:
        used = 0
    return int(limit) - used - min(int(limit) / 5, LONGEST_RESERVE)

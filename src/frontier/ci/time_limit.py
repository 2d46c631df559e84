"""How long the run may take, so that the job still has time to hand its work on."""

import os
import time
from datetime import datetime

from frontier import config
from frontier.errors import Problem, Refusal

DEFAULT_DEADLINE = "5h"  # GitHub ends a job after six hours, and does not tell the job its limit
MAX_RESERVE = 600  # seconds, for the reports, the cache and the upload


def deadline() -> str:
    """Return the value for `--deadline`: the time that the user asked for, but no more than GitLab allows."""
    asked = os.environ.get("FRONTIER_CI_DEADLINE", "").strip()
    allowed = _seconds_left_on_gitlab()
    try:
        seconds = config.parse_duration(asked or DEFAULT_DEADLINE)
    except ValueError as error:
        raise Refusal(Problem(f"{asked!r} is no time.", f"Give {error}.", "deadline", code="ci-bad-deadline")) from None
    if allowed is None or (asked and seconds <= allowed):
        return asked or DEFAULT_DEADLINE
    return f"{max(allowed, 1) / 60:.2f}m"


def _seconds_left_on_gitlab() -> float | None:
    """Return the seconds that the run may take, or None if the job has no known limit.

    GitLab's limit counts from the job's start, before the image was pulled and anything was installed.
    """
    if not (limit := os.environ.get("CI_JOB_TIMEOUT", "")).isdecimal():
        return None
    try:
        used = max(time.time() - datetime.fromisoformat(os.environ.get("CI_JOB_STARTED_AT", "")).timestamp(), 0)
    except ValueError:
        used = 0
    return int(limit) - used - min(int(limit) / 5, MAX_RESERVE)

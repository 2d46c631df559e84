"""The fixed pauses, in seconds. A test shortens one by setting its variable, such as FRONTIER_PAUSE_OUTAGE=0.1."""

import os


def _seconds(name: str, default: float) -> float:
    return float(os.environ.get(f"FRONTIER_PAUSE_{name}", default))


GRACE = _seconds("GRACE", 5)  # between SIGTERM and SIGKILL
SETUP_RETRY = _seconds("SETUP_RETRY", 1)  # before a failed `setup` is run again; the next pause is three times as long
OUTAGE = _seconds("OUTAGE", 3)  # before the last try on a red accepted commit
AGENT_RETRY = _seconds("AGENT_RETRY", 2)  # the first one, when an agent does not say how long its limit lasts

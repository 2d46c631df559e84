"""The fixed pauses, in seconds. A test shortens one by setting its variable, such as FRONTIER_PAUSE_OUTAGE=0.1."""

import os


def _read_pause(name: str, default: float) -> float:
    return float(os.environ.get(f"FRONTIER_PAUSE_{name}", default))


GRACE = _read_pause("GRACE", 5)  # between SIGTERM and SIGKILL
# Before a failed `setup` is run again. The next pause is three times as long.
SETUP_RETRY = _read_pause("SETUP_RETRY", 1)
OUTAGE = _read_pause("OUTAGE", 3)  # before the last try on a red accepted commit
AGENT_RETRY = _read_pause("AGENT_RETRY", 2)  # the first one, when an agent does not say how long its limit lasts

# On a cluster
CONNECT = _read_pause("CONNECT", 10)  # for the scheduler to accept a connection
PING = _read_pause("PING", 2)  # between the requests that renew a machine's lease
LEASE = _read_pause("LEASE", 45)  # without a request, after which a machine ends its jobs
NO_MACHINE = _read_pause("NO_MACHINE", 60)  # that jobs wait when every machine has gone

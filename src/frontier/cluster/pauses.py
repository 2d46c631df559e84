"""The cluster's fixed pauses, in seconds. A test shortens one as it does those of `frontier.pauses`."""

from frontier.pauses import _seconds

CONNECT = _seconds("CONNECT", 10)  # for the scheduler to accept a connection
PING = _seconds("PING", 2)  # between the requests that renew a machine's lease
LEASE = _seconds("LEASE", 45)  # without a request, after which a machine ends its jobs
NO_MACHINE = _seconds("NO_MACHINE", 60)  # that jobs wait when every machine has gone

"""Which addresses may be sent the repository and its copied files."""

import ipaddress
from urllib.parse import urlsplit

from frontier.errors import Problem


def find_problem(address: str, location: str) -> Problem | None:
    """Return a problem if the address is malformed, or is neither encrypted nor on loopback."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        is_well_formed = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port
    except ValueError:
        is_well_formed = False
    if not is_well_formed:
        return Problem(
            f"{address!r} is not the address of a Dask scheduler.",
            "Write it as tls://HOST:PORT.",
            location,
            code="bad-cluster-address",
        )
    if parts.scheme != "tls" and not _is_loopback(parts.hostname or ""):
        what = f"{address} is not encrypted, and your repository and copied files would be sent there."
        return Problem(
            what,
            "Start the cluster with TLS, as docs/cluster.md shows, and use tls://.",
            location,
            code="unencrypted-cluster",
        )
    return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

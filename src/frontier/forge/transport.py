"""How one request reaches a forge. A transport knows nothing of what is asked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

TIMEOUT = 120  # seconds for one request


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]  # by name, in lower case
    body: bytes


class Transport(Protocol):
    @property
    def login_remedy(self) -> str:
        """What to do when the forge does not accept the credentials."""

    def send(self, method: str, path: str, body: bytes | None = None) -> Response:
        """Send JSON to a path below the API's root, and return the answer. Raise a Refusal if none comes."""

    def download(self, path: str) -> Response:
        """Fetch plain text, which may hold colour codes and may be behind a redirect."""

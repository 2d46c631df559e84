"""Reaching a forge with a token and no client, as a CI job does."""

import http.client
import urllib.error
import urllib.request

from frontier.forge import refusals
from frontier.forge.transport import TIMEOUT, Response


class TokenTransport:
    login_remedy = "Check that the token is right, and has not expired."

    def __init__(self, api_url: str, token: str) -> None:
        self._api_url = api_url.rstrip("/")
        self._token = token

    def send(self, method: str, path: str, body: bytes | None = None) -> Response:
        try:
            return self._exchange(method, path, body)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise refusals.unreachable(self._api_url, str(error)) from None

    def download(self, path: str) -> Response:
        return self.send("GET", path)

    def _exchange(self, method: str, path: str, body: bytes | None) -> Response:
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self._api_url}/{path}", body, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")  # it must not follow a redirect
        try:
            answer = urllib.request.urlopen(request, timeout=TIMEOUT)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            headers = {name.lower(): value for name, value in answer.headers.items()}
            return Response(answer.status, headers, answer.read())

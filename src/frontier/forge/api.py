"""Typed requests to a forge over any transport. An answer that is no success becomes a Refusal."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec

from frontier.errors import Refusal
from frontier.forge import refusals
from frontier.forge.transport import Response, Transport
from frontier.text import one_line

T = TypeVar("T")

_NEXT_LINK = re.compile(r'<([^>]*)>; rel="next"')


class _GraphQLError(msgspec.Struct):
    message: str = ""
    type: str = ""


class _GraphQLAnswer(msgspec.Struct):
    data: Any = None
    errors: list[_GraphQLError] = []


class Api:
    def __init__(self, name: str, transport: Transport) -> None:
        """Talk through `transport` to the forge that messages call `name`."""
        self._name = name
        self._transport = transport

    def get(self, path: str, kind: type[T], query: Mapping[str, str] | None = None) -> T:
        """Fetch one object, or the first page of a list."""
        response = self._send("GET", f"{path}?{urlencode(query)}" if query else path)
        return self._decode(response, kind)

    def get_all(self, path: str, kind: type[list[T]], query: Mapping[str, str] | None = None) -> list[T]:
        """Fetch every page of a list."""
        found: list[T] = []
        page = {"page": "1"}
        while page:
            response = self._send("GET", f"{path}?{urlencode({**(query or {}), 'per_page': 100, **page})}")
            found += self._decode(response, kind)
            page = _find_next_page(response.headers)
        return found

    def get_log(self, path: str) -> str:
        """Fetch a job's log. Return "" if it has expired, or if this login may not read it."""
        try:
            return self._check(self._transport.download(path), f"GET {path}").body.decode(errors="replace")
        except (refusals.NotFound, refusals.Forbidden):
            return ""

    def create(self, path: str, fields: Mapping[str, object], kind: type[T]) -> T:
        """Post fields to the forge, and return the object that it has made."""
        return self._decode(self._send("POST", path, fields), kind)

    def change(self, method: str, path: str, fields: Mapping[str, object]) -> None:
        """Send fields to the forge, and ignore the object that it answers with."""
        self._send(method, path, fields)

    def graphql(self, query: str, variables: Mapping[str, object], keys: tuple[str, ...], kind: type[T]) -> T:
        """Run one of GitHub's queries or mutations, and return the part of its data that `keys` lead to."""
        response = self._send("POST", "graphql", {"query": query, "variables": variables})
        answer = self._decode(response, _GraphQLAnswer)
        if answer.errors:
            raise self._graphql_refusal(answer.errors[0], response)
        data = answer.data
        for key in keys:
            data = data.get(key) if isinstance(data, dict) else None
        try:
            return msgspec.convert(data, kind)
        except msgspec.ValidationError as error:
            raise self._bad_answer(error) from None

    def _send(self, method: str, path: str, fields: Mapping[str, object] | None = None) -> Response:
        body = None if fields is None else msgspec.json.encode(fields)
        return self._check(self._transport.send(method, path, body), f"{method} {path.partition('?')[0]}")

    def _check(self, response: Response, request: str) -> Response:
        """Return the response if it is a success, and otherwise refuse."""
        status = response.status
        if 200 <= status < 300 or status == 304:  # GitLab may answer "not modified" to a write that changes nothing
            return response
        said = response.body.decode(errors="replace")
        what = f"{self._name} answered `{request}` with HTTP {status}: {one_line(said, 400) or 'no reason'}."
        # GitHub's secondary limits differ from a lack of permission only in their words.
        if status == 429 or (status == 403 and "rate limit" in said.lower()):
            raise refusals.rate_limited(what, response.headers)
        if status == 401:
            raise refusals.logged_out(what, self._transport.login_remedy)
        if status == 403:
            raise refusals.forbidden(what)
        if status in (404, 410):
            raise refusals.not_found(what)
        if status >= 500:
            raise refusals.server_error(what)
        raise refusals.rejected(what)

    def _graphql_refusal(self, error: _GraphQLError, response: Response) -> Refusal:
        what = f'{self._name} says "{one_line(error.message, 400)}".'
        if error.type in ("RATE_LIMIT", "RATE_LIMITED"):
            return refusals.rate_limited(what, response.headers)
        if error.type in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
            return refusals.forbidden(what)
        if error.type == "NOT_FOUND":
            return refusals.not_found(what)
        return refusals.rejected(what)

    def _decode(self, response: Response, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(response.body, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._bad_answer(error) from None

    def _bad_answer(self, error: Exception) -> Refusal:
        return refusals.bad_answer(f"The answer is not what {self._name}'s API gives: {error}.")


def _find_next_page(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the parameters that ask for a list's next page, as GitLab or GitHub gives them. The last page has none."""
    if number := headers.get("x-next-page"):
        return {"page": number}
    link = _NEXT_LINK.search(headers.get("link", ""))
    return dict(parse_qsl(urlsplit(link[1]).query)) if link else {}

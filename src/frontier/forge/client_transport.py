"""Reaching a forge through `gh api` or `glab api`. Their other commands differ from version to version."""

import functools
import re
from pathlib import Path

from frontier.forge import refusals
from frontier.forge.clients import Client
from frontier.forge.transport import Response

_HEAD = re.compile(rb"HTTP/\S+ (\d{3})[^\n]*\n((?:[^\r\n]+\r?\n)*)\r?\n")
_GH_NEEDS_LOGIN = 4  # an exit code
_GLAB_NEEDS_LOGIN = "Unauthenticated"  # glab has no exit code for it
_ALLOW_ESCAPES = "--allow-escape-sequences"


class ClientTransport:
    def __init__(self, client: Client, root: Path, host: str) -> None:
        """With no `host`, the client chooses its default one."""
        self._client = client
        self._root = root
        self._host = host
        self._host_name = host or "its default host"

    @property
    def login_remedy(self) -> str:
        login = f"{self._client.program} auth login" + (f" --hostname {self._host}" if self._host else "")
        return f"Run `{login}`, or correct {self._client.token_variable} if it is set."

    def send(self, method: str, path: str, body: bytes | None = None) -> Response:
        if body is None:
            return self._call("--method", method, path)
        return self._call(
            "--method", method, "--header", "Content-Type: application/json", "--input", "-", path, stdin=body
        )

    def download(self, path: str) -> Response:
        return self._call(*self._download_flags, path)

    @functools.cached_property
    def _download_flags(self) -> list[str]:
        """The flag without which a newer gh refuses to print colour codes, if this client has it."""
        usage = self._client.run(self._root, self._host, "api", "--help").stdout
        return [_ALLOW_ESCAPES] if _ALLOW_ESCAPES.encode() in usage else []

    def _call(self, *args: str, stdin: bytes = b"") -> Response:
        # --hostname takes no port, so a host with one is named by the client's variable alone.
        host_flags = ["--hostname", self._host] if self._host and ":" not in self._host else []
        done = self._client.run(self._root, self._host, "api", "--include", *host_flags, *args, stdin=stdin)
        complaint = done.stderr.decode(errors="replace")
        if head := _HEAD.match(done.stdout):
            fields = (line.partition(":") for line in head[2].decode(errors="replace").splitlines())
            headers = {name.lower(): value.strip() for name, _, value in fields}
            response = Response(int(head[1]), headers, done.stdout[head.end() :])
            # gh also fails on a GraphQL error inside a success, but then it has printed the whole answer.
            if done.returncode and response.status < 300 and "graphql" not in args:
                raise refusals.unreachable(self._host_name, complaint)
            return response
        if done.returncode == _GH_NEEDS_LOGIN or _GLAB_NEEDS_LOGIN in complaint:
            what = f"{self._client.program} is not logged in to {self._host_name}."
            raise refusals.logged_out(what, self.login_remedy)
        raise refusals.unreachable(self._host_name, complaint)

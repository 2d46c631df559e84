"""Serving a mock forge over HTTP, and running a real client so that it can reach nothing else."""

import contextlib
import json
import marshal
import os
import select
import shlex
import socket
import socketserver
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from support.forges.mock import TOKEN
from support.real_agents import works

TOOLS = Path(__file__).resolve().parents[3] / ".tools/forge"
# PATH is never searched, since a copy there may be wrapped in something that logs it in.
CLIENTS = {"gh": TOOLS / "clients/bin/gh", "debian-gh": Path("/usr/bin/gh"), "glab": TOOLS / "clients/bin/glab"}
QUIET = {
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_TELEMETRY": "0",
    "DO_NOT_TRACK": "1",
    "CHECK_UPDATE": "false",
    "GLAB_CHECK_UPDATE": "false",
    "GLAB_SEND_TELEMETRY": "false",
}

# This is what frontier finds on PATH. In a new network namespace, it brings loopback up and hands the mock a listening
# socket. Then it becomes the client, with the environment that the mock gives it and nothing else.
_WRAPPER = """
import fcntl, marshal, os, socket, struct, sys
control_path, port, is_isolated, client = sys.argv[1:5]
control, listener = socket.socket(socket.AF_UNIX), socket.socket()
control.connect(control_path)
if is_isolated == "True":
    fcntl.ioctl(listener, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
    listener.bind(("127.0.0.1", int(port)))
    listener.listen(8)
socket.send_fds(control, [b"!"], [listener.fileno()] if is_isolated == "True" else [])
control.set_inheritable(True)
os.execve(client, sys.argv[4:], marshal.loads(control.recv(65536)))
"""


@dataclass
class Request:
    method: str
    path: str
    query: dict
    fields: dict


@dataclass
class Answer:
    value: object  # bytes are sent as plain text, and anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)


NOT_FOUND = Answer({"message": "Not Found"}, 404)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        forge, url = self.server.forge, urlsplit(self.path)
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), json.loads(self.read_body() or "{}"))
        forge.requests.append(f"{self.command} {url.path}")
        has_token = TOKEN in self.headers.get("Authorization", "") + self.headers.get("Private-Token", "")
        if url.path.startswith("/storage/"):
            answer = Answer({"message": "Unexpected token"}, 400) if has_token else forge.answer(request)
        elif not has_token:
            answer = Answer({"message": "Requires authentication"}, 401)
        elif forge.failure and len(forge.requests) > forge.failure[1]:
            status = forge.failure[0]
            answer = forge.answer_limited(request) if status == 429 else Answer({"message": "Not now"}, status)
        else:
            answer = forge.answer(request)
        is_text = isinstance(answer.value, bytes)
        data = answer.value if is_text else json.dumps(answer.value).encode()
        self.send_response(answer.status)
        self.send_header("Content-Type", "text/plain" if is_text else "application/json")
        for name, value in (answer.headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PATCH = do_PUT = do_GET

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *args):
        pass


class _ClientHandler(socketserver.BaseRequestHandler):
    """Gives one client its environment, and serves the socket in its namespace until it ends."""

    def handle(self):
        descriptors = socket.recv_fds(self.request, 1, 1)[1]
        self.request.sendall(marshal.dumps(self.server.client_env()))
        if not descriptors:
            return
        with socket.socket(fileno=descriptors[0]) as listener:
            while self.request not in select.select([self.request, listener], [], [])[0]:
                self.server.http.process_request(*listener.accept())


@contextlib.contextmanager
def serve(forge, client):
    """Serve the forge, and fill in its `port` and `env`. `client` is a key of CLIENTS."""
    program = CLIENTS[client]
    if not program.exists():
        pytest.skip(f"{client} is not installed: run .ci/run or scripts/install-forge-clients")
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # a socket's path must be short
        http = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        control = stack.enter_context(socketserver.ThreadingUnixStreamServer(f"{directory}/control", _ClientHandler))
        http.forge, forge.port = forge, http.server_port

        def client_env():
            token = {forge.token_variable: TOKEN} if forge.is_logged_in else {}
            return {"HOME": str(directory), "PATH": "/usr/bin:/bin"} | QUIET | forge.client_variables() | token

        control.http, control.client_env = http, client_env
        for server in (http, control):
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
        _write_wrapper(directory, program, forge.port)
        path = f"{directory}/bin{os.pathsep}{os.environ['PATH']}"
        forge.env = {"PATH": path, forge.host_variable: forge.host, forge.token_variable: TOKEN}
        yield forge


def _write_wrapper(directory, program, port):
    is_isolated = works("unshare", "-rn")
    command = ["unshare", "-rn"] if is_isolated else []
    command += [sys.executable, "-ISc", _WRAPPER, f"{directory}/control", str(port), str(is_isolated), str(program)]
    wrapper = directory / "bin" / program.name
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    wrapper.chmod(0o755)

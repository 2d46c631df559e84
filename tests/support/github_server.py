"""A small GitHub API on loopback, and frontier run with the real gh so that it can reach nothing else.

gh speaks plain HTTP to the host `github.localhost`, so naming the server as the proxy needs no DNS or certificate.
"""

import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from support.project import FRONTIER, Project
from support.real_agents import start

SITE = "http://github.localhost"
REPO = "acme/shop"


class GitHub:
    """The issues of one repository, served over HTTP, with a log of the requests."""

    def __init__(self):
        self.issues, self.links, self.children = {}, {}, {}
        self.failures = {}  # by a pattern for the path and query: a status and a message
        self.permissions = {"author": "write"}  # by login; anyone else may only read
        self.requests, self.servers = [], []
        self.modern = True  # the host has the APIs for dependencies and sub-issues
        self.port = self.listen().server_address[1]

    def listen(self, listener=None):
        """Start serving on a free loopback port, or on the given socket."""
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=listener is None)
        if listener:
            server.socket.close()
            server.socket = listener
        server.github = self
        self.servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def issue(self, number, body="", *, labels=("cart",), closed=None, links=(), parent=None, repo=REPO, **more):
        """Add an issue.

        `closed` is the reason. `links` has numbers, or what this returned for another repository's issue.
        """
        issue = {
            "number": number,
            "html_url": f"{SITE}/{repo}/issues/{number}",
            "title": f"Part {number}",
            "body": body or None,
            "state": "closed" if closed else "open",
            "state_reason": closed,
            "created_at": "2025-01-01T00:00:00Z",
            "labels": [{"name": name} for name in labels],
            "user": {"login": "author", "type": "User"},
            "author_association": "MEMBER",
            "assignees": [],
            "milestone": None,
        } | more
        if repo == REPO:
            self.issues[number], self.links[number] = issue, list(links)
        if parent:
            self.children.setdefault(parent, []).append(issue)
        return issue

    def blockers(self, number):
        return [self.issues[link] if isinstance(link, int) else link for link in self.links.get(number, ())]

    def with_summaries(self, issue):
        """Return the issue with the counts of blockers and sub-issues that a modern host adds."""
        if not self.modern or "pull_request" in issue:
            return issue
        blockers = self.blockers(issue["number"])
        counts = {"blocked_by": sum(b["state"] == "open" for b in blockers), "total_blocked_by": len(blockers)}
        children = {"total": len(self.children.get(issue["number"], ()))}
        return {"issue_dependencies_summary": counts, "sub_issues_summary": children} | issue

    def response_for(self, path, query):
        """Return the JSON value for an API path, or None for a 404."""
        if path == "/graphql":
            return {"data": {"repository": {"url": f"{SITE}/{REPO}", "name": "shop", "owner": {"login": "acme"}}}}
        if not path.lower().startswith(f"/repos/{REPO}"):
            return None
        path = path[len(f"/repos/{REPO}") :]
        if not path:
            return {"full_name": REPO, "html_url": f"{SITE}/{REPO}"}
        if match := re.fullmatch(r"/collaborators/(.+)/permission", path):
            return {"permission": self.permissions.get(match[1], "read")}
        if path == "/milestones":
            return [{"number": 1, "title": "v1"}, {"number": 2, "title": "Spring sale"}]
        if path == "/issues":
            labels = set(filter(None, query.get("labels", "").lower().split(",")))
            return [
                self.with_summaries(issue)
                for issue in self.issues.values()
                if labels <= {label["name"].lower() for label in issue["labels"]}
                and query.get("state", "open") in ("all", issue["state"])
                and query.get("milestone") in (None, str((issue["milestone"] or {}).get("number")))
            ]
        number, rest = re.fullmatch(r"/issues/(\d+)(.*)", path).groups()
        if int(number) not in self.issues or (rest and not self.modern):
            return None
        if rest == "/sub_issues":
            return [self.with_summaries(child) for child in self.children.get(int(number), ())]
        return (
            self.blockers(int(number))
            if rest == "/dependencies/blocked_by"
            else self.with_summaries(self.issues[int(number)])
        )

    def frontier(self, project, *args, **env):
        """Run frontier in the project, with gh directed at this server."""
        proxy = f"http://127.0.0.1:{self.port}"
        env = {
            **{name: os.environ[name] for name in ("HOME", "PATH", "LANG")},  # sealed by conftest.py
            "GH_HOST": "github.localhost",
            "GH_TOKEN": "dummy",
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
            **env,
        }
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return Project.finish(start(self, [*FRONTIER, *args], cwd=project.root, env=env, text=True, **pipes))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        github, url = self.server.github, urlsplit(self.path)
        query, headers = dict(parse_qsl(url.query)), {}
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        github.requests.append(f"{self.command} {url.path}?{url.query}{sent.decode()}")
        status, answer = 200, github.response_for(url.path, query)
        if isinstance(answer, list):
            size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
            if len(answer) > size * page:
                following = url._replace(query=urlencode(query | {"page": page + 1})).geturl()
                headers["Link"] = f'<{following}>; rel="next"'
            answer = answer[size * (page - 1) : size * page]
        failures = [failure for pattern, failure in github.failures.items() if re.search(pattern, self.path)]
        if "dummy" not in self.headers.get("Authorization", ""):
            failures = [(401, "Requires authentication")]
        if failures or answer is None:
            status, message = failures[0] if failures else (404, "Not Found")
            answer, headers = {"message": message}, {}
        data = json.dumps(answer).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json", "Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def log_message(self, *args):
        pass

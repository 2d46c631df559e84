"""Opening or updating a pull request on GitHub, or a merge request on GitLab."""

import json
import re
import urllib.error
import urllib.request
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from frontier.text import one_line

TIMEOUT = 60  # seconds for one request


class ForgeError(Exception):
    """The forge could not be reached, or refused a request."""


@dataclass(frozen=True)
class PullRequest:
    branch: str
    base: str
    title: str
    body: str


def write_to_github(pull: PullRequest, api_url: str, repository: str, token: str) -> str:
    """Open the pull request, or replace the body of the branch's open one. Return its web address."""
    url = f"{api_url}/repos/{repository}/pulls"
    owner = repository.partition("/")[0]
    query = urlencode({"head": f"{owner}:{pull.branch}", "state": "open"})
    if existing := _request("GET", f"{url}?{query}", token):
        written = _request("PATCH", f"{url}/{existing[0]['number']}", token, {"body": pull.body})
    else:
        fields = {"title": pull.title, "head": pull.branch, "base": pull.base, "body": pull.body}
        written = _request("POST", url, token, fields)
    return str(written["html_url"])


def write_to_gitlab(pull: PullRequest, api_url: str, project_id: str, token: str) -> str:
    """Open the merge request, or replace the description of the branch's open one. Return its web address."""
    url = f"{api_url}/projects/{project_id}/merge_requests"
    description = re.sub(r"(?m)^/", r"\\/", pull.body)  # a line such as /merge would be obeyed
    query = urlencode({"source_branch": pull.branch, "state": "opened"})
    if existing := _request("GET", f"{url}?{query}", token):
        written = _request("PUT", f"{url}/{existing[0]['iid']}", token, {"description": description})
    else:
        branches = {"source_branch": pull.branch, "target_branch": pull.base}
        written = _request("POST", url, token, {"title": pull.title, **branches, "description": description})
    return str(written["web_url"])


def _request(method: str, url: str, token: str, data: dict[str, str] | None = None) -> Any:
    """Send JSON to an API, and return the decoded answer. The token does not follow a redirect."""
    body = json.dumps(data).encode() if data else None
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"}, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        raise ForgeError(f"{error}: {one_line(error.read().decode(errors='replace'), 500)}") from None
    except (OSError, ValueError) as error:
        raise ForgeError(str(error)) from None

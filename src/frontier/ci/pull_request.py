"""Writing the pull request, or GitLab's merge request."""

import json
import os
import re
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

from frontier.ci.remote import RemoteError, variable
from frontier.text import one_line


def write(branch: str, base: str, title: str, body: str) -> str:
    """Open one, or give the open one this body. Returns its address."""
    if os.environ.get("GITLAB_CI"):
        url = f"{variable('CI_API_V4_URL')}/projects/{variable('CI_PROJECT_ID')}/merge_requests"
        text = {"description": re.sub(r"(?m)^/", r"\\/", body)}  # a line such as /merge would be obeyed
        ends = {"source_branch": branch, "target_branch": base}
        if found := _request("GET", f"{url}?{urllib.parse.urlencode({'source_branch': branch, 'state': 'opened'})}"):
            return str(_request("PUT", f"{url}/{found[0]['iid']}", text)["web_url"])
        return str(_request("POST", url, {"title": title, **ends, **text})["web_url"])
    repository = variable("GITHUB_REPOSITORY")
    url, head = f"{variable('GITHUB_API_URL')}/repos/{repository}/pulls", f"{repository.partition('/')[0]}:{branch}"
    if found := _request("GET", f"{url}?{urllib.parse.urlencode({'head': head, 'state': 'open'})}"):
        return str(_request("PATCH", f"{url}/{found[0]['number']}", {"body": body})["html_url"])
    return str(_request("POST", url, {"title": title, "head": branch, "base": base, "body": body})["html_url"])


def _request(method: str, url: str, data: dict[str, str] | None = None) -> Any:
    body = json.dumps(data).encode() if data else None
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"}, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {variable('FRONTIER_CI_TOKEN')}")
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        raise RemoteError(f"{error}: {one_line(error.read().decode(errors='replace'), 500)}") from None
    except (OSError, ValueError) as error:
        raise RemoteError(str(error)) from None

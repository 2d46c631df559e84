"""The remote and its pull requests. The token is used here alone, and is written nowhere."""

import json
import os
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from frontier.errors import Problem, Refusal
from frontier.git import hooks
from frontier.text import last_lines, one_line

# GitLab wants this name with a job's token. Any name will do with other tokens, and on GitHub.
_HELPER = '!f() { echo username=gitlab-ci-token; echo "password=$FRONTIER_CI_TOKEN"; }; f'
# git passes on the server's reason only as text.
_REMEDIES = {
    r"refusing to allow .* workflow": (
        "The branch changes a file under .github/workflows/, which github.token may never push. As `token`, give the "
        "action a personal access token with the scope `workflow`, or a fine-grained one that may write Workflows."
    ),
    r"\((fetch first|non-fast-forward)\)": "The pushed branch has commits that this lacks. Merge the two, and push.",
    r"Authentication failed|Access denied|error: 40[13]": (
        "The token has expired, or may not write here. A GitHub App's token lasts one hour: use a personal access "
        "token, or a shorter `deadline`. On GitLab it needs the scopes `api` and `write_repository`."
    ),
}


class RemoteError(Exception):
    """git or the server said no. The message is theirs."""


def explained(error: RemoteError) -> str:
    """Why a push has failed, in the server's words, and what to do."""
    remedy = next((remedy for sign, remedy in _REMEDIES.items() if re.search(sign, str(error))), "Mend that.")
    return f"{one_line(str(error), 1000)} {remedy} Then run the job again."


def variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise Refusal(Problem("This variable is empty.", "Set it as docs/ci.md describes.", name))
    return value


def git(*args: str, check: bool = True) -> str:
    done = subprocess.run(["git", *_without_hooks(), *args], capture_output=True)
    if check and done.returncode:
        raise RemoteError(last_lines(done.stderr.decode(errors="replace"), 20))
    return os.fsdecode(done.stdout).strip()


def _without_hooks() -> list[str]:
    """A hook may be an agent's work, and would see the token."""
    configured = hooks.parse(os.fsdecode(subprocess.run(["git", *hooks.QUERY], capture_output=True).stdout))
    settings = ["core.hooksPath=/dev/null", *(f"hook.{hook.name}.enabled=false" for hook in configured)]
    return [word for setting in settings for word in ("-c", setting)]


def with_token(*args: str) -> None:
    """No other helper may store the token, and no other host may ask for it."""
    url = urllib.parse.urlsplit(variable("FRONTIER_CI_REMOTE"))
    git("-c", "credential.helper=", "-c", f"credential.{url.scheme}://{url.netloc}.helper={_HELPER}", *args)


def fetch() -> None:
    """Every branch, with its history: merges need their bases, and a later job needs what an earlier one pushed."""
    deepen = ["--unshallow"] if git("rev-parse", "--is-shallow-repository") == "true" else []
    flags = ("--quiet", "--prune", "--no-tags", "--no-recurse-submodules", *deepen)
    with_token("fetch", *flags, variable("FRONTIER_CI_REMOTE"), "+refs/heads/*:refs/remotes/origin/*")


def pushed(branch: str) -> str:
    """Its commit on the remote at the last fetch, or ""."""
    return git("rev-parse", "--verify", "--quiet", f"refs/remotes/origin/{branch}", check=False)


def unbundle(file: Path) -> dict[str, str]:
    """Take in a bundle's commits. Returns that of each of its refs."""
    return {ref: id for id, ref in map(str.split, git("bundle", "unbundle", str(file)).splitlines())}


def push(commit: str, ref: str) -> None:
    url = variable("FRONTIER_CI_REMOTE")
    if os.path.isdir(git("rev-parse", "--git-path", "lfs/objects")):  # the job of a hook, and those are off
        with_token("lfs", "push", url, commit)
    with_token("push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", url, f"{commit}:{ref}")


def pull_request(branch: str, base: str, title: str, body: str) -> str:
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

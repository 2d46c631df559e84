"""git and the remote, with hooks off. The token is written nowhere."""

import functools
import os
import re
import subprocess
import urllib.parse
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.git import hooks
from frontier.text import last_lines, one_line

# GitLab wants this name with a job's token. Any name will do with other tokens, and on GitHub.
USER = "gitlab-ci-token"
_HELPER = f'!f() {{ echo username={USER}; echo "password=$FRONTIER_CI_TOKEN"; }}; f'
# git passes on the server's reason only as text.
_REMEDIES = {
    r"refusing to allow .* workflow": (
        "The branch changes a file under .github/workflows/, which github.token may never push. As `token`, give the "
        "action a personal access token with the scope `workflow`, or a fine-grained one that may write Workflows."
    ),
    r"\((fetch first|non-fast-forward)\)": "The pushed branch has commits that this lacks. Merge the two, and push.",
    r"'lfs' is not a git command": "The commits have Git LFS files. Install git-lfs in the job that pushes.",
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


def git(*args: str, check: bool = True, stdin: bytes = b"", index: str = "") -> str:
    env = os.environ | {"GIT_INDEX_FILE": index} if index else None
    done = subprocess.run(["git", *_without_hooks(), *args], input=stdin, env=env, capture_output=True)
    if check and done.returncode:
        raise RemoteError(last_lines(done.stderr.decode(errors="replace"), 20))
    return os.fsdecode(done.stdout).strip()


@functools.cache
def _without_hooks() -> list[str]:
    """A hook may be an agent's work, and would see the token."""
    configured = hooks.parse(os.fsdecode(subprocess.run(["git", *hooks.QUERY], capture_output=True).stdout))
    settings = ["core.hooksPath=/dev/null", *(f"hook.{hook.name}.enabled=false" for hook in configured)]
    return [word for setting in settings for word in ("-c", setting)]


def address() -> str:
    """Return the remote's URL with a user name in it, so that no `insteadOf` rule for the host adds another token."""
    url = variable("FRONTIER_CI_REMOTE")
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in ("http", "https") or parts.username:
        return url
    return parts._replace(netloc=f"{USER}@{parts.netloc}").geturl()


def with_token(*args: str) -> None:
    """No other helper may store the token, and no other host may ask for it."""
    url = urllib.parse.urlsplit(variable("FRONTIER_CI_REMOTE"))
    git("-c", "credential.helper=", "-c", f"credential.{url.scheme}://{url.netloc}.helper={_HELPER}", *args)


def fetch() -> None:
    """Every branch, with its history: merges need their bases, and a later job needs what an earlier one pushed."""
    deepen = ["--unshallow"] if git("rev-parse", "--is-shallow-repository") == "true" else []
    flags = ("--quiet", "--prune", "--no-tags", "--no-recurse-submodules", *deepen)
    with_token("fetch", *flags, address(), "+refs/heads/*:refs/remotes/origin/*")


def pushed(branch: str) -> str:
    """Its commit on the remote at the last fetch, or ""."""
    return git("rev-parse", "--verify", "--quiet", f"refs/remotes/origin/{branch}", check=False)


def unbundle(file: Path) -> dict[str, str]:
    """Take in a bundle's commits. Returns that of each of its refs."""
    return {ref: id for id, ref in map(str.split, git("bundle", "unbundle", str(file)).splitlines())}


def push(refspec: str, *flags: str) -> None:
    with_token("push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", *flags, address(), refspec)

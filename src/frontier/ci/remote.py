"""Running git against the remote, with hooks off and with the token written nowhere."""

import functools
import os
import re
import subprocess
import urllib.parse
from pathlib import Path

from frontier.ci.runner import require_variable
from frontier.git import configured_hooks
from frontier.text import last_lines, one_line

# GitLab wants this name with a job's token. Any name will do with other tokens, and on GitHub.
USER = "gitlab-ci-token"
_CREDENTIAL_HELPER = f'!f() {{ echo username={USER}; echo "password=$FRONTIER_CI_TOKEN"; }}; f'
_TOKEN_VARIABLES = ("FRONTIER_CI_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN")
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
    """A git command failed. The message is git's or the server's."""


def explain_push_error(error: RemoteError) -> str:
    """Return why a push failed, in the server's words, and what to do."""
    remedy = next((remedy for sign, remedy in _REMEDIES.items() if re.search(sign, str(error))), "Mend that.")
    return f"{one_line(str(error), 1000)} {remedy} Then run the job again."


def git(*args: str, check: bool = True) -> str:
    """Run git with hooks off, and return its output. With `check`, raise RemoteError if git fails."""
    done = subprocess.run(["git", *_no_hooks_flags(), *args], input=b"", capture_output=True)
    if check and done.returncode:
        raise RemoteError(last_lines(done.stderr.decode(errors="replace"), 20))
    return os.fsdecode(done.stdout).strip()


@functools.cache
def _no_hooks_flags() -> list[str]:
    """Return git flags that turn every hook off. A hook may be an agent's work, and would see the token."""
    configured = configured_hooks.parse(
        os.fsdecode(subprocess.run(["git", *configured_hooks.QUERY], capture_output=True).stdout)
    )
    settings = ["core.hooksPath=/dev/null", *(f"hook.{hook.name}.enabled=false" for hook in configured)]
    return [word for setting in settings for word in ("-c", setting)]


def address() -> str:
    """Return the remote's URL with a user name in it, so that no `insteadOf` rule for the host adds another token."""
    url = require_variable("FRONTIER_CI_REMOTE")
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in ("http", "https") or parts.username:
        return url
    return parts._replace(netloc=f"{USER}@{parts.netloc}").geturl()


def git_with_token(*args: str) -> None:
    """Run git with the token."""
    git(*(word for key, value in _credential_settings().items() for word in ("-c", f"{key}={value}")), *args)


def token_variables() -> dict[str, str]:
    """Return the variables with which git and gh use the token. `frontier revise` hands no job those that hold it."""
    variables = dict.fromkeys(_TOKEN_VARIABLES, require_variable("FRONTIER_CI_TOKEN"))
    for n, (key, value) in enumerate(_credential_settings().items(), int(os.environ.get("GIT_CONFIG_COUNT") or 0)):
        variables |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value, "GIT_CONFIG_COUNT": str(n + 1)}
    return variables


def _credential_settings() -> dict[str, str]:
    """Return git's settings for the token. No other credential helper may store it, and no other host may ask."""
    url = urllib.parse.urlsplit(require_variable("FRONTIER_CI_REMOTE"))
    return {"credential.helper": "", f"credential.{url.scheme}://{url.netloc}.helper": _CREDENTIAL_HELPER}


def fetch() -> None:
    """Fetch every branch with its history: merges need their bases, and a job needs what earlier jobs pushed."""
    deepen = ["--unshallow"] if git("rev-parse", "--is-shallow-repository") == "true" else []
    flags = ("--quiet", "--prune", "--no-tags", "--no-recurse-submodules", *deepen)
    git_with_token("fetch", *flags, address(), "+refs/heads/*:refs/remotes/origin/*")


def pushed_commit(branch: str) -> str:
    """Return the branch's commit on the remote at the last fetch, or ""."""
    return git("rev-parse", "--verify", "--quiet", f"refs/remotes/origin/{branch}", check=False)


def unbundle(file: Path) -> dict[str, str]:
    """Add a bundle's commits to the repository, and return the commit of each ref in the bundle."""
    return {ref: id for id, ref in map(str.split, git("bundle", "unbundle", str(file)).splitlines())}


def push(refspec: str, *flags: str) -> None:
    git_with_token("push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", *flags, address(), refspec)

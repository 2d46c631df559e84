"""Reading the host and the repository out of a git remote's address."""

import re
import subprocess
from dataclasses import dataclass

from frontier.errors import Problem, Refusal

_HOST = r"(?:[^/]*@)?(?P<host>\w[\w.-]*)"
_PATH = r"(?P<path>\w[\w.-]*(?:/(?!\.+(?:/|$))[\w.-]+?)+?)(?:\.git)?/*"
_URL = re.compile(rf"(?P<scheme>https?|ssh|git|git\+ssh)://{_HOST}(?P<port>:\d+)?/{_PATH}", re.ASCII)
_SCP_LIKE = re.compile(rf"{_HOST}:/?{_PATH}", re.ASCII)
_OTHER_NAMES = {"ssh.github.com": "github.com", "www.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


@dataclass(frozen=True)
class RemoteUrl:
    host: str  # with its port, if that is a web server's
    path: str  # OWNER/NAME; on GitLab, groups may be nested
    uses_ssh: bool


def parse_remote_url(url: str) -> RemoteUrl:
    """Parse an https, ssh or scp-like address. The refusal does not quote it, as it may hold a password."""
    if match := _URL.fullmatch(url.strip()):
        port = (match["port"] or "") if match["scheme"].startswith("http") else ""
        return RemoteUrl(_usual_name(match["host"]) + port, match["path"], "ssh" in match["scheme"])
    if match := _SCP_LIKE.fullmatch(url.strip()):
        return RemoteUrl(_usual_name(match["host"]), match["path"], uses_ssh=True)
    what = "The remote's address is not that of a repository on GitHub or GitLab."
    remedy = "See it with `git remote -v`. It should be like https://HOST/OWNER/NAME or git@HOST:OWNER/NAME."
    raise Refusal(Problem(what, remedy, code="forge-bad-remote"))


def resolve_ssh_alias(host: str) -> str:
    """Return the host that the user's ssh settings give for this name. No connection is made."""
    try:
        done = subprocess.run(
            ["ssh", "-G", host], input="", capture_output=True, text=True, errors="replace", timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return host
    match = re.search(r"^hostname (\w[\w.-]*)$", done.stdout, re.MULTILINE)
    return _usual_name(match[1]) if match else host


def _usual_name(host: str) -> str:
    return _OTHER_NAMES.get(host.lower(), host.lower())

"""Deciding which forge a remote is on, and connecting to it through the user's own client."""

import os
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.forge.client_transport import ClientTransport
from frontier.forge.clients import GH, GLAB
from frontier.forge.github import GitHub
from frontier.forge.gitlab import GitLab
from frontier.forge.protocol import Forge
from frontier.forge.remote_url import RemoteUrl, parse_remote_url, resolve_ssh_alias

_CLIENTS = {"github": GH, "gitlab": GLAB}
_PUBLIC_HOSTS = {"github": "github.com", "gitlab": "gitlab.com"}
_HOST_VARIABLES = {"github": ("GH_HOST", "GITHUB_SERVER_URL"), "gitlab": ("GITLAB_HOST", "CI_SERVER_URL")}


def connect(root: Path, remote_url: str, kind: str = "") -> Forge:
    """Return the forge that has the remote. `kind` is the setting `forge`.

    The repository is looked up at once, so that a missing or logged-out client is refused before anything is done.
    """
    remote = parse_remote_url(remote_url)
    kind, host = identify_forge(root, remote, kind)
    transport = ClientTransport(_CLIENTS[kind], root, host)
    if kind == "github":
        return GitHub.look_up(transport, remote.path)
    return GitLab.look_up(transport, remote.path)


def connect_with_fork(root: Path, remote_url: str, fork_url: str, kind: str = "") -> Forge | None:
    """Return the forge for pull requests from a fork into the remote, or None unless GitHub says that it is one."""
    remote, fork = parse_remote_url(remote_url), parse_remote_url(fork_url)
    kind, host = identify_forge(root, remote, kind)
    if (kind, host) != identify_forge(root, fork, kind):
        return None
    transport = ClientTransport(_CLIENTS[kind], root, host)
    if kind == "github":
        return GitHub.look_up_with_fork(transport, remote.path, fork.path)
    return GitLab.look_up(transport, remote.path) if remote.path == fork.path else None


def identify_forge(root: Path, remote: RemoteUrl, declared_kind: str) -> tuple[str, str]:
    """Return the kind of the remote's forge, and its host as the client knows it. A host's name is never a clue."""
    kinds = [declared_kind] if declared_kind else list(_CLIENTS)
    if found := _find_known_host(root, remote.host, kinds):
        return found
    real_host = resolve_ssh_alias(remote.host) if remote.uses_ssh else remote.host
    if real_host != remote.host and (found := _find_known_host(root, real_host, kinds)):
        return found
    if declared_kind:
        return declared_kind, remote.host
    what = f"frontier does not know whether {remote.host} runs GitHub or GitLab."
    raise Refusal(Problem(what, 'Set forge = "github" or forge = "gitlab" in frontier.toml.', code="forge-unknown"))


def _find_known_host(root: Path, host: str, kinds: list[str]) -> tuple[str, str] | None:
    """Return the kind and the host, if this is a public forge, or one that a variable or a client's login names."""
    for kind in kinds:
        if host == _PUBLIC_HOSTS[kind]:
            return kind, host
    for kind in kinds:
        for variable in _HOST_VARIABLES[kind]:
            named = os.environ.get(variable, "").lower().rpartition("://")[2].partition("/")[0]
            if host in (named, named.partition(":")[0]):  # an ssh address lacks the web server's port
                return kind, named
    for kind in kinds:
        if _CLIENTS[kind].is_logged_in(root, host):
            return kind, host
    return None

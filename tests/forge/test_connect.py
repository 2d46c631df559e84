"""Which forge a remote is on is known, or else asked for."""

import pytest

from frontier.errors import Refusal
from frontier.forge.connect import connect, identify_forge
from frontier.forge.remote_url import parse_remote_url


@pytest.fixture(autouse=True)
def stand_ins(install):
    """Clients that are each logged in to one host, and an ssh that knows one alias."""
    install("gh", 'test "$*" = "auth status --hostname hub.test"')
    install("glab", 'test "$*" = "auth status --hostname lab.test"')
    install("ssh", 'if [ "$2" = work ]; then echo hostname github.com; else echo "hostname $2"; fi')


def code_of(refusal):
    return refusal.value.problems[0].code


@pytest.mark.parametrize(
    ("url", "host", "path"),
    [
        ("https://github.com/acme/shop", "github.com", "acme/shop"),
        ("https://user:p@ss@GitHub.com/acme/.github.git/", "github.com", "acme/.github"),
        ("git@github.com:acme/shop.js.git", "github.com", "acme/shop.js"),
        ("ssh://git@ssh.github.com:443/acme/shop.git", "github.com", "acme/shop"),
        ("https://code.test:8443/group/team/shop.git", "code.test:8443", "group/team/shop"),
    ],
)
def test_addresses(url, host, path):
    remote = parse_remote_url(url)
    assert (remote.host, remote.path) == (host, path)


@pytest.mark.parametrize("url", ["", "../shop.git", "file:///srv/a/b", "https://u:secret@code.test/a/../b", "-x:a/b"])
def test_an_address_that_is_no_forges_is_refused_without_being_quoted(url):
    with pytest.raises(Refusal) as refusal:
        parse_remote_url(url)
    assert code_of(refusal) == "forge-bad-remote" and "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("host", "variables", "declared", "expected"),
    [
        ("gitlab.com", {}, "", ("gitlab", "gitlab.com")),
        ("work", {}, "", ("github", "github.com")),
        ("hub.test", {}, "", ("github", "hub.test")),
        ("lab.test", {}, "", ("gitlab", "lab.test")),
        ("code.test", {"GH_HOST": "code.test"}, "", ("github", "code.test")),
        ("code.test", {"CI_SERVER_URL": "https://code.test:8443"}, "", ("gitlab", "code.test:8443")),
        ("code.test", {"GH_HOST": "code.test"}, "gitlab", ("gitlab", "code.test")),
    ],
)
def test_known_hosts(tmp_path, monkeypatch, host, variables, declared, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert identify_forge(tmp_path, parse_remote_url(f"git@{host}:acme/shop"), declared) == expected


def test_a_hosts_name_is_no_clue(tmp_path):
    with pytest.raises(Refusal, match="Set forge") as refusal:
        connect(tmp_path, "https://gitlab.acme.test/acme/shop")
    assert code_of(refusal) == "forge-unknown"


@pytest.mark.parametrize("printed", ["", "HTTP/2.0 200 OK\n\n{"])
def test_a_client_that_gets_no_whole_answer_is_quoted(tmp_path, install, printed):
    install("gh", f"printf '{printed}'; echo connection reset >&2; exit 1")
    with pytest.raises(Refusal, match="connection reset") as refusal:
        connect(tmp_path, "https://code.test/acme/shop", "github")
    assert code_of(refusal) == "forge-unreachable"


def test_a_missing_client_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Refusal, match="glab auth login") as refusal:
        connect(tmp_path, "https://code.test/acme/shop", "gitlab")
    assert code_of(refusal) == "forge-client-missing"

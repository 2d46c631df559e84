"""Reading GitHub through the user's gh, which holds the token. Every request here only reads."""

import re
import subprocess
from collections.abc import Collection
from typing import TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from frontier.errors import Halt, Problem, Refusal
from frontier.forge.clients import client_environment
from frontier.forge.conversations import Account
from frontier.forge.github_trust import GitHubTrust, Permission
from frontier.text import one_line

T = TypeVar("T")

TIMEOUT = 600  # seconds for one request with all its pages
_REPO = re.compile(r"(?:\w+://)?(?:git@)?(?:(\w[\w.:-]*)[/:])?(\w[\w.-]*/(?!\.+$)[\w.-]+?)(?:\.git)?/?", re.A)


class NotReadable(Refusal):
    """A resource is missing, the host has no such API, or this login may not see it. GitHub does not say which."""


class Label(msgspec.Struct):
    name: str


class User(msgspec.Struct):
    login: str = ""
    type: str = ""


class Milestone(msgspec.Struct):
    number: int
    title: str


class Counts(msgspec.Struct):
    """GitHub's summary of an issue's sub-issues or of its dependencies."""

    total: int = 0  # sub-issues
    blocked_by: int = 0  # open blockers
    total_blocked_by: int = 0


class PullRequestLink(msgspec.Struct):
    """The part of an issue that is present only if the issue is a pull request."""

    merged_at: str | None = None


class Issue(msgspec.Struct):
    number: int
    html_url: str
    title: str
    state: str
    body: str | None = None
    state_reason: str | None = None
    created_at: str = ""
    user: User | None = None
    labels: list[Label] = []
    assignees: list[User] | None = None
    milestone: Milestone | None = None
    pull_request: PullRequestLink | None = None
    sub_issues_summary: Counts | None = None
    issue_dependencies_summary: Counts | None = None

    @property
    def repository(self) -> str:
        """The OWNER/NAME of the issue's repository."""
        return urlsplit(self.html_url).path.strip("/").rsplit("/", 2)[0]

    @property
    def has_sub_issues(self) -> bool:
        return bool(self.sub_issues_summary and self.sub_issues_summary.total)


class _RepositoryInfo(msgspec.Struct):
    full_name: str
    html_url: str


class GitHubRepository:
    """A GitHub repository, read through `gh api`."""

    def __init__(self, given: str | None) -> None:
        """Look up the repository named `given`, or else the one that gh finds in the current directory."""
        given = given or _run_gh("repo", "view", "--json", "url", "--jq", ".url", subject="this repository").strip()
        match = _REPO.fullmatch(given)
        if not match:
            what = f'"{one_line(given, 80)}" is not a repository.'
            raise Refusal(Problem(what, "Write it as OWNER/NAME.", code="bad-repository-name"))
        self._host = ["--hostname", match[1]] if match[1] else []
        self.name = match[2]
        info = self.get("", _RepositoryInfo)
        self.name = info.full_name  # GitHub's own spelling, which follows a rename
        self.url = info.html_url
        self.host_url = self.url.removesuffix(self.name).rstrip("/")
        self.unknown_permissions = 0  # how many people's permissions GitHub would not tell
        self._trust = GitHubTrust(self._fetch_permission)

    def has_trusted_author(self, issue: Issue, trusted_bots: Collection[str]) -> bool:
        """Return whether the issue's author is a person who may write to the repository, or one of the bots."""
        if issue.user is None:
            return False
        return self._trust.is_trusted(Account(issue.user.login, is_bot=issue.user.type != "User"), trusted_bots)

    def has_issue(self, issue: Issue) -> bool:
        """Return whether the issue belongs to this repository."""
        return issue.repository.casefold() == self.name.casefold()

    def get(self, path: str, kind: type[T]) -> T:
        """Fetch one object from an API path below the repository."""
        return self._get(path, "", kind, "--jq", ".")[0]

    def get_all(self, path: str, kind: type[T], **query: str) -> list[T]:
        """Fetch every page of a list from an API path below the repository."""
        parameters = urlencode({"per_page": 100} | {name: value for name, value in query.items() if value})
        return self._get(path, f"?{parameters}", kind, "--paginate", "--jq", ".[]")

    def _fetch_permission(self, path: str) -> Permission | None:
        try:
            return self.get(path, Permission)
        except NotReadable:
            self.unknown_permissions += 1
            return None

    def _get(self, path: str, query: str, kind: type[T], *flags: str) -> list[T]:
        subject = self.name + path
        output = _run_gh("api", *self._host, "--method", "GET", *flags, f"repos/{subject}{query}", subject=subject)
        try:
            return msgspec.json.Decoder(kind).decode_lines(output)
        except msgspec.DecodeError as error:
            what = f"The answer for {subject} is not what GitHub's API gives: {error}."
            raise Refusal(Problem(what, "Check the host with `gh auth status`.", code="gh-bad-answer")) from None


def _run_gh(*args: str, subject: str) -> str:
    """Run gh and return its output. `subject` names what is being read, for error messages."""
    try:
        done = subprocess.run(
            ["gh", *args],
            env=client_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT,
        )
    except FileNotFoundError:
        remedy = "Install it from https://cli.github.com, then run `gh auth login`."
        raise Refusal(
            Problem("Importing from GitHub needs gh, which is not on PATH.", remedy, code="gh-missing")
        ) from None
    except subprocess.TimeoutExpired:
        what = f"gh was still reading {subject} after {TIMEOUT // 60} minutes."
        raise Refusal(Problem(what, "Check the connection, or select fewer issues.", code="gh-timeout")) from None
    if done.returncode:
        raise _error_for(done.returncode, one_line(done.stderr.removeprefix("gh: "), 300), subject, args[0])
    return done.stdout


def _error_for(code: int, stderr: str, subject: str, command: str) -> Exception:
    """Return the exception, with its remedy, for a gh command that failed."""
    match = re.search(r"HTTP (\d{3})", stderr)
    status = int(match[1]) if match else 0
    what = f'Could not read {subject}, and nothing was written. gh says "{stderr}".'
    if status == 429 or "rate limit" in stderr.lower():
        return Halt(f"{what} Wait for the rate limit to lift (`gh api rate_limit` says when), then import again.")
    if status == 401 or code == 4:  # gh's code for "not logged in"
        return Refusal(Problem(what, "Run `gh auth login`, or correct GH_TOKEN if it is set.", code="gh-not-logged-in"))
    if status in (403, 404, 410):
        remedy = "Check the name, and that the login in `gh auth status` may see it."
        return NotReadable(Problem(what, remedy, code="gh-unreadable"))
    if command == "repo":
        return Refusal(Problem(what, "Name the repository with --repo OWNER/NAME.", code="gh-no-repository"))
    return Refusal(Problem(what, "Check the connection, then import again.", code="gh-failed"))

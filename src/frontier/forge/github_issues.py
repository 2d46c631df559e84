"""Reading a GitHub repository's issues through the user's gh. Every request here only reads."""

import contextlib
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec

from frontier.errors import Halt, Problem, Refusal
from frontier.forge.api import Api
from frontier.forge.client_transport import ClientTransport
from frontier.forge.clients import GH
from frontier.forge.conversations import Account
from frontier.forge.github_trust import GitHubTrust, Permission
from frontier.forge.refusals import Forbidden, NotFound, RateLimited
from frontier.text import one_line

T = TypeVar("T")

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
        given = given or _find_default_repository()
        match = _REPO.fullmatch(given)
        if not match:
            what = f'"{one_line(given, 80)}" is not a repository.'
            raise Refusal(Problem(what, "Write it as OWNER/NAME.", code="bad-repository-name"))
        self._api = Api("GitHub", ClientTransport(GH, Path.cwd(), match[1] or ""))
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
        with _reading(self.name + path):
            return self._api.get(f"repos/{self.name}{path}", kind)

    def get_all(self, path: str, kind: type[list[T]], **query: str) -> list[T]:
        """Fetch every page of a list from an API path below the repository."""
        given = {name: value for name, value in query.items() if value}
        with _reading(self.name + path):
            return self._api.get_all(f"repos/{self.name}{path}", kind, given)

    def _fetch_permission(self, path: str) -> Permission | None:
        try:
            return self.get(path, Permission)
        except NotReadable:
            self.unknown_permissions += 1
            return None


def _find_default_repository() -> str:
    """Return the address of the repository that gh finds in the current directory. Raises a Refusal."""
    done = GH.run(Path.cwd(), "", "repo", "view", "--json", "url", "--jq", ".url")
    if done.returncode:
        complaint = one_line(done.stderr.decode(errors="replace"), 300)
        what = f'Could not tell which repository is meant. gh says "{complaint}".'
        raise Refusal(Problem(what, "Mend that, or name it with --repo OWNER/NAME.", code="gh-no-repository"))
    return done.stdout.decode(errors="replace").strip()


@contextlib.contextmanager
def _reading(subject: str) -> Iterator[None]:
    """Say in any failure what was being read. A rate limit becomes a Halt, since waiting is all that it takes."""
    try:
        yield
    except Refusal as refusal:
        (cause,) = refusal.problems
        problem = replace(cause, what=f"Could not read {subject}, and nothing was written. {cause.what}")
        if isinstance(refusal, RateLimited):
            raise Halt(f"{problem.what} {problem.remedy}") from None
        if isinstance(refusal, NotFound | Forbidden):
            remedy = "Check the name, and that the login in `gh auth status` may see it."
            raise NotReadable(replace(problem, remedy=remedy)) from None
        raise Refusal(problem) from None

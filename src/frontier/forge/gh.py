"""Reading GitHub through the user's gh, which holds the token. Every request here only reads."""

import os
import re
import subprocess
from typing import TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from frontier.errors import Halt, Problem, Refusal
from frontier.text import one_line

T = TypeVar("T")

PATIENCE = 600  # seconds for one request with all its pages
_REPO = re.compile(r"(?:\w+://)?(?:git@)?(?:(\w[\w.:-]*)[/:])?(\w[\w.-]*/(?!\.+$)[\w.-]+?)(?:\.git)?/?", re.A)
_DECORATING = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")


class Unreadable(Refusal):
    """It does not exist, the host has no such API, or this login may not see it. GitHub does not say which."""


class Named(msgspec.Struct):
    name: str


class User(msgspec.Struct):
    type: str = ""


class Milestone(msgspec.Struct):
    number: int
    title: str


class Counts(msgspec.Struct):
    total: int = 0  # of sub-issues
    blocked_by: int = 0  # open blockers
    total_blocked_by: int = 0


class Pull(msgspec.Struct):
    merged_at: str | None = None


class Issue(msgspec.Struct):
    number: int
    html_url: str
    title: str
    state: str
    body: str | None = None
    state_reason: str | None = None
    created_at: str = ""
    author_association: str | None = None
    user: User | None = None
    labels: list[Named] = []
    assignees: list[User] | None = None
    milestone: Milestone | None = None
    pull_request: Pull | None = None
    sub_issues_summary: Counts | None = None
    issue_dependencies_summary: Counts | None = None

    @property
    def repository(self) -> str:
        return urlsplit(self.html_url).path.strip("/").rsplit("/", 2)[0]

    @property
    def has_sub_issues(self) -> bool:
        return bool(self.sub_issues_summary and self.sub_issues_summary.total)


class _Found(msgspec.Struct):
    full_name: str
    html_url: str


class Repository:
    def __init__(self, given: str | None) -> None:
        given = given or _gh("repo", "view", "--json", "url", "--jq", ".url", about="this repository").strip()
        match = _REPO.fullmatch(given)
        if not match:
            raise Refusal(Problem(f'"{one_line(given, 80)}" is not a repository.', "Write it as OWNER/NAME."))
        self._host = ["--hostname", match[1]] if match[1] else []
        self.name = match[2]
        found = self.one("", _Found)
        self.name = found.full_name  # as GitHub spells it, and after a rename
        self.url = found.html_url
        self.site = self.url.removesuffix(self.name).rstrip("/")

    def holds(self, issue: Issue) -> bool:
        return issue.repository.casefold() == self.name.casefold()

    def one(self, path: str, kind: type[T]) -> T:
        return self._get(path, "", kind, "--jq", ".")[0]

    def every(self, path: str, kind: type[T], **query: str) -> list[T]:
        parameters = urlencode({"per_page": 100} | {name: value for name, value in query.items() if value})
        return self._get(path, f"?{parameters}", kind, "--paginate", "--jq", ".[]")

    def _get(self, path: str, query: str, kind: type[T], *flags: str) -> list[T]:
        about = self.name + path
        output = _gh("api", *self._host, "--method", "GET", *flags, f"repos/{about}{query}", about=about)
        try:
            return msgspec.json.Decoder(kind).decode_lines(output)
        except msgspec.DecodeError as error:
            what = f"The answer for {about} is not what GitHub's API gives: {error}."
            raise Refusal(Problem(what, "Check the host with `gh auth status`.")) from None


def _gh(*args: str, about: str) -> str:
    env = {name: value for name, value in os.environ.items() if name not in _DECORATING}
    try:
        done = subprocess.run(
            ["gh", *args],
            env=env | {"GH_NO_UPDATE_NOTIFIER": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=PATIENCE,
        )
    except FileNotFoundError:
        remedy = "Install it from https://cli.github.com, then run `gh auth login`."
        raise Refusal(Problem("Importing from GitHub needs gh, which is not on PATH.", remedy)) from None
    except subprocess.TimeoutExpired:
        what = f"gh was still reading {about} after {PATIENCE // 60} minutes."
        raise Refusal(Problem(what, "Check the connection, or select fewer issues.")) from None
    if done.returncode:
        raise _failure(done.returncode, one_line(done.stderr.removeprefix("gh: "), 300), about, args[0])
    return done.stdout


def _failure(code: int, said: str, about: str, command: str) -> Exception:
    match = re.search(r"HTTP (\d{3})", said)
    status = int(match[1]) if match else 0
    what = f'Could not read {about}, and nothing was written. gh says "{said}".'
    if status == 429 or "rate limit" in said.lower():
        return Halt(f"{what} Wait for the rate limit to lift (`gh api rate_limit` says when), then import again.")
    if status == 401 or code == 4:  # gh's code for "not logged in"
        return Refusal(Problem(what, "Run `gh auth login`, or correct GH_TOKEN if it is set."))
    if status in (403, 404, 410):
        return Unreadable(Problem(what, "Check the name, and that the login in `gh auth status` may see it."))
    if command == "repo":
        return Refusal(Problem(what, "Name the repository with --repo OWNER/NAME."))
    return Refusal(Problem(what, "Check the connection, then import again."))

"""A repository's pull requests on GitHub."""

from collections.abc import Collection, Sequence
from typing import Self

from msgspec import Struct

from frontier.forge import github_graphql as graphql
from frontier.forge.api import Api
from frontier.forge.conversations import select_feedback
from frontier.forge.github_checks import read_failed_checks
from frontier.forge.github_comments import read_conversations
from frontier.forge.github_trust import GitHubTrust, Permission
from frontier.forge.protocol import Answer, Feedback, PullRequest
from frontier.forge.refusals import NotFound
from frontier.forge.replies import compose_reply
from frontier.forge.transport import Transport
from frontier.model.feedback import FeedbackItem, FeedbackKind


class _Repository(Struct):
    full_name: str
    html_url: str = ""
    parent: "_Repository | None" = None  # of a fork


class _Branch(Struct):
    ref: str
    sha: str
    repo: _Repository | None  # None if it was a fork that is now deleted


class _Pull(Struct):
    number: int
    html_url: str
    title: str
    body: str | None
    head: _Branch
    base: _Branch

    def to_pull_request(self) -> PullRequest:
        return PullRequest(self.number, self.html_url, self.title, self.body or "", self.base.ref, self.head.sha)


class GitHub:
    """The `Forge` for GitHub."""

    def __init__(self, transport: Transport, repository: str, fork: str = "", parent_url: str = "") -> None:
        """`repository` is OWNER/NAME as GitHub has it now. So is `fork`, if the branches are pushed to one."""
        self._api = Api("GitHub", transport)
        self._repository = repository
        self._head_repository = fork or repository
        self._head_owner = self._head_repository.partition("/")[0]
        self._path = f"repos/{repository}"
        self._trust = GitHubTrust(self._fetch_permission)
        self.parent_url = parent_url

    @classmethod
    def look_up(cls, transport: Transport, repository: str) -> Self:
        """Return the forge for a repository, which may have been renamed or moved since it had this name."""
        found = Api("GitHub", transport).get(f"repos/{repository}", _Repository)
        return cls(transport, found.full_name, parent_url=found.parent.html_url if found.parent else "")

    @classmethod
    def look_up_with_fork(cls, transport: Transport, repository: str, fork: str) -> Self | None:
        """Return the forge for pull requests from `fork` into `repository`, or None if it is no fork of that."""
        base, head = (Api("GitHub", transport).get(f"repos/{name}", _Repository) for name in (repository, fork))
        if base.full_name not in (head.full_name, head.parent and head.parent.full_name):
            return None
        return cls(transport, base.full_name, head.full_name)

    def find_pull_request(self, branch: str) -> PullRequest | None:
        query = {"head": f"{self._head_owner}:{branch}", "state": "open", "per_page": "100"}
        for pull in self._api.get(f"{self._path}/pulls", list[_Pull], query):
            if pull.head.repo and pull.head.repo.full_name.casefold() == self._head_repository.casefold():
                return pull.to_pull_request()
        return None

    def open_pull_request(self, branch: str, base: str, title: str, body: str, draft: bool) -> PullRequest:
        fields = {"title": title, "head": branch, "base": base, "body": body, "draft": draft}
        if self._head_repository != self._repository:
            fields |= {"head": f"{self._head_owner}:{branch}", "head_repo": self._head_repository}
        return self._api.create(f"{self._path}/pulls", fields, _Pull).to_pull_request()

    def update_description(self, pull: PullRequest, body: str) -> None:
        self._api.change("PATCH", f"{self._path}/pulls/{pull.number}", {"body": body})

    def read_feedback(self, pull: PullRequest, trusted_bots: Collection[str], with_checks: bool = True) -> Feedback:
        conversations = read_conversations(self._api, self._repository, pull.number)
        checks = read_failed_checks(self._api, self._repository, pull.head_commit) if with_checks else []
        return select_feedback(conversations, checks, self._trust, trusted_bots)

    def reply(self, pull: PullRequest, answers: Sequence[Answer]) -> None:
        item, body = answers[0].item, compose_reply(answers)
        if item.kind is FeedbackKind.THREAD:
            self._api.graphql(graphql.REPLY, {"thread": item.id, "body": body}, (), object)
        else:
            self._api.change("POST", f"{self._path}/issues/{pull.number}/comments", {"body": body})

    def resolve(self, pull: PullRequest, item: FeedbackItem) -> None:
        if item.kind is FeedbackKind.THREAD:
            self._api.graphql(graphql.RESOLVE, {"thread": item.id}, (), object)

    def _fetch_permission(self, path: str) -> Permission | None:
        try:
            return self._api.get(self._path + path, Permission)
        except NotFound:
            return None

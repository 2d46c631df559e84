"""A repository's pull requests on GitHub."""

from collections.abc import Collection
from typing import Self

from msgspec import Struct

from frontier.forge import github_graphql as graphql
from frontier.forge.api import Api
from frontier.forge.conversations import collect_marks, select_feedback
from frontier.forge.github_checks import read_failed_checks
from frontier.forge.github_comments import read_conversations
from frontier.forge.github_trust import GitHubTrust, Permission
from frontier.forge.protocol import Feedback, PullRequest
from frontier.forge.refusals import NotFound
from frontier.forge.replies import compose_reply
from frontier.forge.transport import Transport
from frontier.model.feedback import FeedbackItem, FeedbackKind


class _Repository(Struct):
    full_name: str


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

    def __init__(self, transport: Transport, repository: str) -> None:
        """`repository` is OWNER/NAME as GitHub has it now."""
        self._api = Api("GitHub", transport)
        self._repository = repository
        self._path = f"repos/{repository}"
        self._trust = GitHubTrust(self._fetch_permission)

    @classmethod
    def look_up(cls, transport: Transport, repository: str) -> Self:
        """Return the forge for a repository, which may have been renamed or moved since it had this name."""
        return cls(transport, Api("GitHub", transport).get(f"repos/{repository}", _Repository).full_name)

    def find_pull_request(self, branch: str) -> PullRequest | None:
        owner = self._repository.partition("/")[0]
        query = {"head": f"{owner}:{branch}", "state": "open", "per_page": "100"}
        for pull in self._api.get(f"{self._path}/pulls", list[_Pull], query):
            if pull.head.repo and pull.head.repo.full_name.casefold() == self._repository.casefold():
                return pull.to_pull_request()
        return None

    def open_pull_request(self, branch: str, base: str, title: str, body: str, draft: bool) -> PullRequest:
        fields = {"title": title, "head": branch, "base": base, "body": body, "draft": draft}
        return self._api.create(f"{self._path}/pulls", fields, _Pull).to_pull_request()

    def update_description(self, pull: PullRequest, body: str) -> None:
        self._api.change("PATCH", f"{self._path}/pulls/{pull.number}", {"body": body})

    def read_feedback(self, pull: PullRequest, trusted_bots: Collection[str]) -> Feedback:
        conversations = read_conversations(self._api, self._repository, pull.number)
        checks = read_failed_checks(self._api, self._repository, pull.head_commit)
        return select_feedback(conversations, checks, lambda account: self._trust.is_trusted(account, trusted_bots))

    def posted_marks(self, pull: PullRequest) -> set[str]:
        conversations = read_conversations(self._api, self._repository, pull.number)
        return collect_marks(conversations, lambda account: self._trust.is_trusted(account, ()))

    def reply(self, pull: PullRequest, item: FeedbackItem, markdown: str, mark: str) -> None:
        body = compose_reply(item, markdown, mark)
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

"""A project's merge requests on GitLab."""

from collections.abc import Collection, Sequence
from typing import Self
from urllib.parse import quote

from msgspec import Struct

from frontier.forge.api import Api
from frontier.forge.conversations import select_feedback
from frontier.forge.gitlab_checks import read_failed_checks
from frontier.forge.gitlab_comments import read_conversations
from frontier.forge.gitlab_trust import GitLabTrust
from frontier.forge.protocol import Answer, Feedback, PullRequest
from frontier.forge.replies import compose_reply
from frontier.forge.transport import Transport
from frontier.model.feedback import FeedbackItem, FeedbackKind


class _Project(Struct):
    id: int
    web_url: str = ""
    forked_from_project: "_Project | None" = None


class _MergeRequest(Struct):
    iid: int
    web_url: str
    title: str
    description: str | None
    target_branch: str
    sha: str | None
    source_project_id: int | None
    target_project_id: int

    def to_pull_request(self) -> PullRequest:
        return PullRequest(
            self.iid, self.web_url, self.title, self.description or "", self.target_branch, self.sha or ""
        )


class GitLab:
    """The `Forge` for GitLab."""

    def __init__(self, transport: Transport, project_id: str, parent_url: str = "") -> None:
        self._api = Api("GitLab", transport)
        self._path = f"projects/{project_id}"
        self._trust = GitLabTrust(self._api, self._path)
        self.parent_url = parent_url

    @classmethod
    def look_up(cls, transport: Transport, project: str) -> Self:
        """Return the forge for the project at this path, such as GROUP/NAME."""
        found = Api("GitLab", transport).get(f"projects/{quote(project, safe='')}", _Project)
        return cls(transport, str(found.id), found.forked_from_project.web_url if found.forked_from_project else "")

    def find_pull_request(self, branch: str) -> PullRequest | None:
        query = {"source_branch": branch, "state": "opened"}
        for request in self._api.get_all(f"{self._path}/merge_requests", list[_MergeRequest], query):
            if request.source_project_id == request.target_project_id:  # a fork may have a branch of this name too
                return request.to_pull_request()
        return None

    def open_pull_request(self, branch: str, base: str, title: str, body: str, draft: bool) -> PullRequest:
        title = f"Draft: {title}" if draft else title
        fields = {"title": title, "source_branch": branch, "target_branch": base, "description": body}
        return self._api.create(f"{self._path}/merge_requests", fields, _MergeRequest).to_pull_request()

    def update_description(self, pull: PullRequest, body: str) -> None:
        self._api.change("PUT", self._pull_path(pull), {"description": body})

    def read_feedback(self, pull: PullRequest, trusted_bots: Collection[str], with_checks: bool = True) -> Feedback:
        conversations = read_conversations(self._api, self._path, pull)
        checks = read_failed_checks(self._api, self._path, pull) if with_checks else []
        return select_feedback(conversations, checks, self._trust, trusted_bots)

    def reply(self, pull: PullRequest, answers: Sequence[Answer]) -> None:
        item = answers[0].item
        notes = f"discussions/{item.id}/notes" if item.kind is FeedbackKind.THREAD else "notes"
        fields = {"body": compose_reply(answers)}
        self._api.change("POST", f"{self._pull_path(pull)}/{notes}", fields)

    def resolve(self, pull: PullRequest, item: FeedbackItem) -> None:
        if item.kind is FeedbackKind.THREAD:
            self._api.change("PUT", f"{self._pull_path(pull)}/discussions/{item.id}", {"resolved": True})

    def _pull_path(self, pull: PullRequest) -> str:
        return f"{self._path}/merge_requests/{pull.number}"

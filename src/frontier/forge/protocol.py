"""What frontier asks of a forge. GitLab's merge requests are called pull requests here too."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from frontier.model.feedback import FeedbackItem, WithheldComment


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    title: str
    body: str
    base: str
    head_commit: str


@dataclass(frozen=True)
class Feedback:
    items: tuple[FeedbackItem, ...]
    withheld: tuple[WithheldComment, ...]


class Forge(Protocol):
    """One repository on a forge. Every failure is a `Refusal`."""

    def find_pull_request(self, branch: str) -> PullRequest | None:
        """Return the open pull request from this repository's branch, if there is one."""

    def open_pull_request(self, branch: str, base: str, title: str, body: str, draft: bool) -> PullRequest:
        """Open a pull request. The title and the body are posted as they are."""

    def update_description(self, pull: PullRequest, body: str) -> None:
        """Replace the pull request's whole description. The body is posted as it is."""

    def read_feedback(self, pull: PullRequest, trusted_bots: Collection[str]) -> Feedback:
        """Return the unresolved threads, the reviews, the plain comments and the head commit's failed checks."""

    def posted_marks(self, pull: PullRequest) -> set[str]:
        """Return the marks in the replies that were posted by this login, or by a person who may write."""

    def reply(self, pull: PullRequest, item: FeedbackItem, markdown: str, mark: str) -> None:
        """Post a defused reply that hides `mark`: in the item's thread, or else as a comment that links to the item."""

    def resolve(self, pull: PullRequest, item: FeedbackItem) -> None:
        """Resolve the item if it is a thread. Resolving it again does no harm."""

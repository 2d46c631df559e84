"""What frontier asks of a forge. GitLab's merge requests are called pull requests here too."""

from collections.abc import Collection, Sequence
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
    marks: frozenset[str]  # in the replies that were posted by this login, or by a person who may write


@dataclass(frozen=True)
class Answer:
    """What a reply says to one item."""

    item: FeedbackItem
    markdown: str
    mark: str  # is hidden in the reply, and shows later that the item has been answered


class Forge(Protocol):
    """One repository on a forge. Every failure is a `Refusal`."""

    parent_url: str  # the address of the repository that this is a fork of, or ""

    def find_pull_request(self, branch: str) -> PullRequest | None:
        """Return the open pull request from the branch, if there is one. Other people's forks do not count."""

    def open_pull_request(self, branch: str, base: str, title: str, body: str, draft: bool) -> PullRequest:
        """Open a pull request. The title and the body are posted as they are."""

    def update_description(self, pull: PullRequest, body: str) -> None:
        """Replace the pull request's whole description. The body is posted as it is."""

    def read_feedback(self, pull: PullRequest, trusted_bots: Collection[str], with_checks: bool = True) -> Feedback:
        """Return the unresolved threads, the reviews, the plain comments and the head commit's failed checks."""

    def reply(self, pull: PullRequest, answers: Sequence[Answer]) -> None:
        """Post one defused reply: in the thread that its one answer is for, or else as a plain comment."""

    def resolve(self, pull: PullRequest, item: FeedbackItem) -> None:
        """Resolve the item if it is a thread. Resolving it again does no harm."""

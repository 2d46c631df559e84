"""What people and checks have said about a branch, and what frontier has answered."""

from enum import StrEnum

from msgspec import Struct


class FeedbackKind(StrEnum):
    """Where an item of feedback comes from."""

    THREAD = "thread"  # an unresolved thread on the diff, the only kind that can be resolved
    REVIEW = "review"  # the body of a review
    COMMENT = "comment"  # a plain comment on the pull request
    CHECK = "check"  # a check that has failed on the pull request's head
    FILE = "file"  # an item of `revise --from`


class FeedbackItem(Struct, frozen=True):
    """One thing to act on or to answer. It has only the text of trusted authors, and none that was hidden."""

    id: str  # stays the same when the item is edited or replied to; unique among all kinds
    kind: FeedbackKind
    text: str  # a thread's comments in order, each after its author; or a check's name and the telling part of its log
    author: str = ""  # who began it, or the check's name
    url: str = ""
    path: str = ""
    line: int = 0  # in an outdated thread, the line as it was
    hunk: str = ""  # the lines of the diff that a thread is about
    is_outdated: bool = False


class WithheldComment(Struct, frozen=True):
    """A comment that reaches no agent, because its author may not write to the repository."""

    author: str
    url: str

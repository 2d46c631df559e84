"""What people and checks have said about a branch, and what frontier has answered."""

from enum import Enum, StrEnum, auto

from msgspec import Struct


class FeedbackKind(StrEnum):
    """Where an item of feedback comes from."""

    THREAD = "thread"  # an unresolved thread on the diff, the only kind that can be resolved
    REVIEW = "review"  # the body of a review
    COMMENT = "comment"  # a plain comment on the pull request
    CHECK = "check"  # a check that has failed on the pull request's head
    FILE = "file"  # an item of `revise --from`


class WorkState(Enum):
    """What has become of a landed revision's change, on the branch that is to be pushed."""

    NO_CHANGE = auto()  # it needed none
    AS_LANDED = auto()
    REBASED = auto()  # all of it is there, in other commits
    CHANGED_AGAIN = auto()  # so the judge's verdict is about other code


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

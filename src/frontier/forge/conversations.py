"""The rules, common to both forges, for which comments become feedback and which are withheld."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from frontier.forge import replies
from frontier.forge.protocol import Feedback
from frontier.forge.text import without_hidden_text, without_invisible_characters
from frontier.model.feedback import FeedbackItem, FeedbackKind, WithheldComment
from frontier.text import one_line

MAX_TEXT = 8_000  # characters in an item
_MAX_HUNK_LINES = 30
_CUT_NOTE = "\n\n[The middle of this text is left out for length.]\n\n"


@dataclass(frozen=True)
class Account:
    name: str
    id: int = 0  # on GitLab
    is_bot: bool = False  # on GitHub; GitLab must be asked


DELETED_ACCOUNT = Account("(a deleted account)")


@dataclass(frozen=True)
class Comment:
    body: str
    url: str
    author: Account
    editor: Account | None = None  # who last changed it, if the forge says
    is_by_viewer: bool = False
    is_shown: bool = True  # it is not a draft, minimised or dismissed


@dataclass(frozen=True)
class Conversation:
    """A thread with its comments, or one review or plain comment alone."""

    id: str
    kind: FeedbackKind
    comments: tuple[Comment, ...]
    is_resolved: bool = False
    path: str = ""
    line: int = 0
    hunk: str = ""
    is_outdated: bool = False


class Trust(Protocol):
    def is_trusted(self, account: Account, trusted_bots: Collection[str]) -> bool:
        """Return whether the account is a person who may write to the repository, or one of the bots."""


IsTrusted = Callable[[Account], bool]


def select_feedback(
    conversations: Sequence[Conversation], checks: list[FeedbackItem], trust: Trust, trusted_bots: Collection[str]
) -> Feedback:
    """Return an item for each open conversation in which a trusted account has said something, and then the checks."""

    def is_trusted(account: Account) -> bool:
        return trust.is_trusted(account, trusted_bots)

    items, withheld = [], []
    for conversation in conversations:
        if conversation.is_resolved:
            continue
        said = []
        for comment in conversation.comments:
            if not comment.is_shown or not comment.body.strip():
                continue
            if replies.is_reply(comment.body) and _may_hold_marks(comment, is_trusted):
                continue
            if stranger := _find_untrusted_writer(comment, is_trusted):
                withheld.append(WithheldComment(one_line(stranger.name), one_line(comment.url, 500)))
            elif text := without_hidden_text(comment.body):
                said.append((comment, text))
        if said:
            items.append(_make_item(conversation, said))
    marks = _collect_marks(conversations, lambda account: trust.is_trusted(account, ()))
    return Feedback((*items, *checks), tuple(withheld), frozenset(marks))


def _collect_marks(conversations: Iterable[Conversation], is_trusted: IsTrusted) -> set[str]:
    """Return the marks of frontier's replies, wherever they are, and none that a stranger wrote."""
    found = set()
    for conversation in conversations:
        for comment in conversation.comments:
            marks = replies.find_marks(comment.body)
            if marks and _may_hold_marks(comment, is_trusted):
                found.update(marks)
    return found


def limit_text(text: str) -> str:
    """Cut the middle out of a text that is too long. The end stays, as a thread's newest comment is there."""
    if len(text) <= MAX_TEXT:
        return text
    half = (MAX_TEXT - len(_CUT_NOTE)) // 2
    return text[:half] + _CUT_NOTE + text[-half:]


def _may_hold_marks(comment: Comment, is_trusted: IsTrusted) -> bool:
    return comment.is_by_viewer or is_trusted(comment.author)


def _find_untrusted_writer(comment: Comment, is_trusted: IsTrusted) -> Account | None:
    """Return the comment's author or its editor, whichever is not trusted. Either may have written any of it."""
    for account in (comment.author, comment.editor):
        if account and not is_trusted(account):
            return account
    return None


def _make_item(conversation: Conversation, said: list[tuple[Comment, str]]) -> FeedbackItem:
    """Return the item for a conversation's trusted comments, each given with its visible text."""
    first, text = said[0]
    if conversation.kind is FeedbackKind.THREAD:
        text = "\n\n".join(f"{comment.author.name} wrote:\n{words}" for comment, words in said)
    hunk_lines = without_invisible_characters(conversation.hunk).split("\n")
    return FeedbackItem(
        id=conversation.id,
        kind=conversation.kind,
        text=limit_text(text),
        author=first.author.name,
        url=first.url,
        path=conversation.path,
        line=conversation.line,
        hunk=limit_text("\n".join(hunk_lines[-_MAX_HUNK_LINES:])),  # a hunk ends at the line that is commented on
        is_outdated=conversation.is_outdated,
    )

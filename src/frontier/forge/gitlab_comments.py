"""Reading the discussions of a GitLab merge request."""

from msgspec import Struct

from frontier.forge.api import Api
from frontier.forge.conversations import Account, Comment, Conversation
from frontier.forge.protocol import PullRequest
from frontier.model.feedback import FeedbackKind


class _User(Struct):
    id: int
    username: str


class _Position(Struct):
    head_sha: str | None = None
    new_path: str | None = None
    old_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None


class _Note(Struct):
    id: int
    body: str
    author: _User
    system: bool = False
    internal: bool | None = None
    resolvable: bool = False
    resolved: bool | None = None
    position: _Position | None = None


class _Discussion(Struct):
    id: str
    individual_note: bool
    notes: list[_Note]


def read_conversations(api: Api, project_path: str, pull: PullRequest) -> list[Conversation]:
    """Return all that people said on a merge request. Each conversation's id is that of its discussion."""
    viewer = api.get("user", _User)
    discussions = api.get_all(f"{project_path}/merge_requests/{pull.number}/discussions", list[_Discussion])
    return [_to_conversation(discussion, pull, viewer) for discussion in discussions if discussion.notes]


def _to_conversation(discussion: _Discussion, pull: PullRequest, viewer: _User) -> Conversation:
    position = discussion.notes[0].position or _Position()
    resolvable = [note for note in discussion.notes if note.resolvable]
    return Conversation(
        id=discussion.id,
        kind=FeedbackKind.COMMENT if discussion.individual_note else FeedbackKind.THREAD,
        comments=tuple(_to_comment(note, pull, viewer) for note in discussion.notes if not note.system),
        is_resolved=bool(resolvable) and all(note.resolved for note in resolvable),
        path=position.new_path or position.old_path or "",
        line=position.new_line or position.old_line or 0,
        # GitLab moves a thread's position on to each new commit for as long as its lines are unchanged.
        is_outdated=position.head_sha not in (None, pull.head_commit),
    )


def _to_comment(note: _Note, pull: PullRequest, viewer: _User) -> Comment:
    return Comment(
        body=note.body,
        url=f"{pull.url}#note_{note.id}",
        author=Account(note.author.username, note.author.id),
        is_by_viewer=note.author.id == viewer.id,
        is_shown=not note.internal,  # a public answer, or a commit, could give an internal note away
    )

"""Reading a GitHub pull request's threads, reviews and plain comments."""

from collections.abc import Mapping
from typing import TypeVar

from frontier.forge import github_graphql as graphql
from frontier.forge.api import Api
from frontier.forge.conversations import DELETED_ACCOUNT, Account, Comment, Conversation
from frontier.forge.github_graphql import Actor, CommentNode, FirstPages, Page, ThreadNode
from frontier.model.feedback import FeedbackKind

T = TypeVar("T")


def read_conversations(api: Api, repository: str, number: int) -> list[Conversation]:
    """Return all that was said on a pull request. Each conversation's id is that of its GraphQL node."""
    owner, _, repository_name = repository.partition("/")
    variables = {"owner": owner, "name": repository_name, "number": number}
    keys = ("repository", "pullRequest")

    def read_list(name: str, first_page: Page[T], kind: type[Page[T]]) -> list[T]:
        return _read_on(api, first_page, graphql.lists_query(name), variables, (*keys, name), kind)

    first = api.graphql(graphql.FIRST_PAGES, {**variables, "after": None}, keys, FirstPages)
    threads = read_list("reviewThreads", first.review_threads, Page[ThreadNode])
    reviews = read_list("reviews", first.reviews, Page[CommentNode])
    comments = read_list("comments", first.comments, Page[CommentNode])
    return [
        *(_read_thread(api, thread) for thread in threads),
        *(Conversation(node.id, FeedbackKind.REVIEW, (_to_comment(node),)) for node in reviews),
        *(Conversation(node.id, FeedbackKind.COMMENT, (_to_comment(node),)) for node in comments),
    ]


def _read_on(
    api: Api, page: Page[T], query: str, variables: Mapping[str, object], keys: tuple[str, ...], kind: type[Page[T]]
) -> list[T]:
    """Return the nodes of a page and of all that follow. `gh api --paginate` would follow a nested list's cursor."""
    nodes = list(page.nodes)
    while page.page_info.has_next_page:
        page = api.graphql(query, {**variables, "after": page.page_info.end_cursor}, keys, kind)
        nodes += page.nodes
    return nodes


def _read_thread(api: Api, thread: ThreadNode) -> Conversation:
    keys = ("node", "comments")
    nodes = _read_on(api, thread.comments, graphql.THREAD_COMMENTS, {"thread": thread.id}, keys, Page[CommentNode])
    return Conversation(
        id=thread.id,
        kind=FeedbackKind.THREAD,
        comments=tuple(map(_to_comment, nodes)),
        is_resolved=thread.is_resolved,
        path=thread.path,
        line=thread.line or thread.original_line or 0,
        hunk=nodes[0].diff_hunk if nodes else "",
        is_outdated=thread.is_outdated,
    )


def _to_comment(node: CommentNode) -> Comment:
    return Comment(
        body=node.body,
        url=node.url,
        author=_to_account(node.author),
        editor=_to_account(node.editor) if node.last_edited_at else None,
        is_by_viewer=node.viewer_did_author,
        is_shown=not node.is_minimized and node.state not in ("PENDING", "DISMISSED"),
    )


def _to_account(actor: Actor | None) -> Account:
    if actor is None:
        return DELETED_ACCOUNT
    return Account(actor.login, is_bot=actor.type != "User")  # only a user has a permission to ask for

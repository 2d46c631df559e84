"""The GraphQL documents that frontier sends to GitHub, and the shapes of the answers."""

from typing import Generic, TypeVar

from msgspec import Struct, field

T = TypeVar("T")

_PAGE = "pageInfo { hasNextPage endCursor }"
_COMMENT = (
    "id body url isMinimized viewerDidAuthor lastEditedAt author { __typename login } editor { __typename login }"
)
_THREAD_COMMENTS = f"{_PAGE} nodes {{ {_COMMENT} state diffHunk }}"


_LIST_FIELDS = {
    "reviewThreads": f"id isResolved isOutdated path line originalLine comments(first: 50) {{ {_THREAD_COMMENTS} }}",
    "reviews": f"{_COMMENT} state",
    "comments": _COMMENT,
}


def lists_query(*names: str) -> str:
    """Return the query for one page of each of these lists of a pull request's."""
    lists = (f"{name}(first: 100, after: $after) {{ {_PAGE} nodes {{ {_LIST_FIELDS[name]} }} }}" for name in names)
    return f"""
    query($owner: String!, $name: String!, $number: Int!, $after: String) {{
      repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {" ".join(lists)} }} }}
    }}"""


FIRST_PAGES = lists_query(*_LIST_FIELDS)
THREAD_COMMENTS = f"""
    query($thread: ID!, $after: String) {{
      node(id: $thread) {{
        ... on PullRequestReviewThread {{ comments(first: 100, after: $after) {{ {_THREAD_COMMENTS} }} }}
      }}
    }}"""
CHECKS = f"""
    query($owner: String!, $name: String!, $commit: GitObjectID!, $after: String) {{
      repository(owner: $owner, name: $name) {{
        object(oid: $commit) {{
          ... on Commit {{
            statusCheckRollup {{
              contexts(first: 100, after: $after) {{
                {_PAGE}
                nodes {{
                  __typename
                  ... on StatusContext {{ context state description targetUrl }}
                  ... on CheckRun {{
                    databaseId name conclusion permalink title summary
                    checkSuite {{ workflowRun {{ event workflow {{ name }} }} }}
                  }}
                }}
              }}
            }}
          }}
        }}
      }}
    }}"""
REPLY = """
    mutation($thread: ID!, $body: String!) {
      addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $thread, body: $body}) { comment { id } }
    }"""
RESOLVE = """
    mutation($thread: ID!) {
      resolveReviewThread(input: {threadId: $thread}) { thread { id } }
    }"""


class PageInfo(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None


class Page(Struct, Generic[T], rename="camel"):
    page_info: PageInfo
    nodes: list[T]


class Actor(Struct):
    login: str
    type: str = field(name="__typename")


class CommentNode(Struct, rename="camel"):
    """A plain comment, a comment in a thread, or a review."""

    id: str
    body: str
    url: str
    is_minimized: bool
    viewer_did_author: bool
    last_edited_at: str | None
    author: Actor | None
    editor: Actor | None
    state: str = ""
    diff_hunk: str = ""


class ThreadNode(Struct, rename="camel"):
    id: str
    is_resolved: bool
    is_outdated: bool
    path: str
    line: int | None
    original_line: int | None
    comments: Page[CommentNode]


class FirstPages(Struct, rename="camel"):
    review_threads: Page[ThreadNode]
    reviews: Page[CommentNode]
    comments: Page[CommentNode]


class Workflow(Struct):
    name: str


class WorkflowRun(Struct):
    event: str
    workflow: Workflow


class CheckSuite(Struct, rename="camel"):
    workflow_run: WorkflowRun | None  # only GitHub Actions has one


class CheckRun(Struct, rename="camel", tag_field="__typename", tag=True):
    database_id: int
    name: str
    conclusion: str | None
    permalink: str
    title: str | None
    summary: str | None
    check_suite: CheckSuite


class StatusContext(Struct, rename="camel", tag_field="__typename", tag=True):
    context: str
    state: str
    description: str | None
    target_url: str | None


class Rollup(Struct):
    contexts: Page[CheckRun | StatusContext]


class Commit(Struct, rename="camel"):
    status_check_rollup: Rollup | None  # None if the commit has no checks

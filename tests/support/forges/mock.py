"""What a mock forge remembers, and how a test changes and reads it. Subclasses serve it as a real API."""

import itertools
import subprocess
from dataclasses import dataclass, field

REPO = "acme/shop"
FORK = "developer/shop"  # a fork of it, which has no pull requests of its own
TOKEN = "dummy"
VIEWER = "developer"  # whose token frontier has
LIMIT_ENDS = 1_900_000_000  # 2030-03-17 17:46:40 UTC


@dataclass
class Comment:
    id: int
    author: str | None  # None for a deleted account
    body: str
    editor: str | None = None
    state: str = ""  # a review's state, or PENDING for a draft
    is_hidden: bool = False  # minimised on GitHub, and a system note on GitLab


@dataclass
class Thread:
    id: int
    comments: list[Comment]
    path: str
    line: int
    is_outdated: bool
    is_resolved: bool = False


@dataclass
class Check:
    id: int
    name: str
    commit: str
    log: str | None  # None if it has expired
    outcome: str


@dataclass
class Pull:
    number: int
    branch: str
    base: str
    title: str
    body: str
    is_draft: bool = False
    is_open: bool = True
    is_from_fork: bool = False  # a stranger's
    head_repository: str = REPO
    threads: list[Thread] = field(default_factory=list)
    reviews: list[Comment] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)


class MockForge:
    """One repository. The `add_` methods act on the newest pull request, which is `pull`.

    To set up:
        kind, remote_url   "github" or "gitlab", and the address to configure as the remote
        env                what frontier needs in its environment; the fixture has set it already
        heads              a bare repository's path, or a function from a branch to its commit
        permissions        "admin", "write" or "read" by login; a login that is not there has none
        bots               the logins that are bots
    To read:
        pulls, pull        each has title, body, base, is_draft and threads; a thread has is_resolved
        replies()          what frontier has posted
        writes, requests   a line for each request that changed something, and for each request
    To break:
        rate_limit(), fail(), log_out()
    """

    kind = remote_url = ""

    def __init__(self):
        self.env = {}
        self.heads = lambda branch: "a" * 40
        self.permissions = {"owner": "admin", "maintainer": "write", VIEWER: "write", "reader": "read"}
        self.bots = set()
        self.pulls, self.checks = [], []
        self.requests, self.writes = [], []
        self.is_logged_in = True
        self.failure = None
        self._posted = []
        self._ids = itertools.count(101)

    @property
    def pull(self):
        return self.pulls[-1]

    def head_of(self, branch):
        if callable(self.heads):
            return self.heads(branch)
        command = ["git", "--git-dir", self.heads, "rev-parse", "--verify", "--quiet", f"refs/heads/{branch}"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def add_pull(self, branch, base="main", title="A change", body="", **more):
        self.pulls.append(Pull(len(self.pulls) + 1, branch, base, title, body, **more))
        return self.pull

    def add_thread(self, body, author="maintainer", path="app.py", line=3, outdated=False):
        thread = Thread(next(self._ids), [], path, line, outdated)
        self.pull.threads.append(thread)
        self.add_reply(thread, body, author)
        return thread

    def add_reply(self, thread, body, author="maintainer", **more):
        thread.comments.append(Comment(next(self._ids), author, body, **more))
        return thread.comments[-1]

    def add_comment(self, body, author="maintainer", **more):
        self.pull.comments.append(Comment(next(self._ids), author, body, **more))
        return self.pull.comments[-1]

    def add_review(self, body, author="maintainer", state="CHANGES_REQUESTED"):
        """Add a review's body. GitLab shows it as a plain comment."""
        self.pull.reviews.append(Comment(next(self._ids), author, body, state=state))
        return self.pull.reviews[-1]

    def add_check(self, name, log="", outcome="failed"):
        """Add a job on the present head commit. Its outcome is "failed", "passed" or "allowed-to-fail"."""
        self.checks.append(Check(next(self._ids), name, self.head_of(self.pull.branch), log, outcome))
        return self.checks[-1]

    def edit(self, comment, body, editor=None):
        """Change a comment, such as `thread.comments[0]`. By default its own author does so."""
        comment.body, comment.editor = body, editor or comment.author

    def replies(self, thread=None):
        """Return the bodies of the comments that came through the API: all of them, or those in one thread."""
        return [comment.body for comment in self._posted if thread is None or comment in thread.comments]

    def rate_limit(self, after=0):
        """Answer with a rate limit, after this many more requests and until `recover`."""
        self.fail(429, after)

    def fail(self, status, after=0):
        """Answer with this HTTP status, after this many more requests and until `recover`."""
        self.failure = (status, len(self.requests) + after)

    def log_out(self):
        """Take the client's token away, until `recover`."""
        self.is_logged_in = False

    def recover(self):
        self.failure, self.is_logged_in = None, True

    def post(self, pull, body, thread=None):
        """Store a comment that came through the API."""
        comment = Comment(next(self._ids), VIEWER, body)
        (thread.comments if thread else pull.comments).append(comment)
        self._posted.append(comment)
        self.writes.append("reply")
        return comment

    def resolve(self, thread):
        thread.is_resolved = True
        self.writes.append("resolve")

    def open(self, branch, base, title, body, is_draft):
        """Open a pull request for the API. Return None if the branch was not pushed, or has one already."""
        is_taken = any(pull.branch == branch and pull.is_open and not pull.is_from_fork for pull in self.pulls)
        if is_taken or not self.head_of(branch):
            return None
        self.writes.append("open")
        return self.add_pull(branch, base, title, body.rstrip(), is_draft=is_draft)

    def describe(self, pull, body):
        pull.body = body.rstrip()
        self.writes.append("describe")

    def checks_on(self, commit):
        return [check for check in self.checks if check.commit == commit]

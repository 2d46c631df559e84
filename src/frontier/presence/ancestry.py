"""The commits that a tip holds, and where the history of any other commit left them."""

import itertools

from frontier.git.objects import Commit, Objects
from frontier.model.assignments import FIXES_TRAILER, RELAY_TRAILER, TICKET_TRAILER

MAX_FIRST_PARENTS = 5000
MAX_COMMITS = 10_000


def is_landing(commit: Commit) -> bool:
    """Return whether a commit is one of frontier's merges, of any feature or relay."""
    return len(commit.parents) == 2 and any(map(commit.trailer, (TICKET_TRAILER, FIXES_TRAILER, RELAY_TRAILER)))


class Ancestry:
    """The recent history of a tip, without the commits of workers' branches."""

    def __init__(self, objects: Objects, tip: str) -> None:
        self.tip = tip
        self.commits: dict[str, Commit] = {}  # newest first: what a merge brought in comes straight after it
        self.landings: set[str] = set()
        self._objects = objects
        self._seen: set[str] = set()
        self._forks: dict[str, str] = {}
        pending = self._visit_first_parents(tip)
        while pending:
            commit = pending.pop()
            self.commits[commit.id] = commit
            if is_landing(commit):  # its second parent is only a worker's branch
                self.landings.add(commit.id)
                continue
            for parent in commit.parents[1:]:
                pending += self._visit_first_parents(parent)

    def _visit_first_parents(self, start: str) -> list[Commit]:
        """Mark as seen, and return oldest first, a commit's first parents, up to one that was seen or to a limit."""
        line = []
        for commit in itertools.islice(self._objects.first_parents(start), MAX_FIRST_PARENTS):
            if commit.id in self._seen or len(self._seen) >= MAX_COMMITS:
                break
            self._seen.add(commit.id)
            line.append(commit)
        return line[::-1]

    def fork(self, id: str) -> str:
        """Return a commit if the tip holds it, or else its nearest first parent that the tip holds, or ""."""
        passed = []
        fork_point = ""
        for commit in itertools.islice(self._objects.first_parents(id), MAX_FIRST_PARENTS):
            if commit.id in self.commits or commit.id in self._forks:
                fork_point = self._forks.get(commit.id, commit.id)
                break
            passed.append(commit.id)
        self._forks.update(dict.fromkeys(passed, fork_point))
        return fork_point

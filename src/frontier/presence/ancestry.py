"""The commits that a tip holds, and where the history of any other commit left them."""

import itertools

from frontier.git.objects import Commit, Objects
from frontier.model.assignments import FIXES_TRAILER, RELAY_TRAILER, TICKET_TRAILER

LONGEST_LINE = 5000  # of first parents
MOST_COMMITS = 10_000


def is_landing(commit: Commit) -> bool:
    """Whether it is one of frontier's merges, of any feature or relay."""
    return len(commit.parents) == 2 and any(map(commit.trailer, (TICKET_TRAILER, FIXES_TRAILER, RELAY_TRAILER)))


class Ancestry:
    def __init__(self, objects: Objects, tip: str) -> None:
        self.tip = tip
        self.commits: dict[str, Commit] = {}  # newest first: what a merge brought in comes straight after it
        self.landings: set[str] = set()
        self._objects = objects
        self._seen: set[str] = set()
        self._forks: dict[str, str] = {}
        pending = self._line(tip)
        while pending:
            commit = pending.pop()
            self.commits[commit.id] = commit
            if is_landing(commit):  # its second parent is only a worker's branch
                self.landings.add(commit.id)
                continue
            for parent in commit.parents[1:]:
                pending += self._line(parent)

    def _line(self, start: str) -> list[Commit]:
        """The first parents from `start` that no other line has, oldest first."""
        line = []
        for commit in itertools.islice(self._objects.first_parents(start), LONGEST_LINE):
            if commit.id in self._seen or len(self._seen) >= MOST_COMMITS:
                break
            self._seen.add(commit.id)
            line.append(commit)
        return line[::-1]

    def fork(self, id: str) -> str:
        """The commit itself if the tip holds it, or else the last before it that the tip does hold, or ""."""
        passed = []
        found = ""
        for commit in itertools.islice(self._objects.first_parents(id), LONGEST_LINE):
            if commit.id in self.commits or commit.id in self._forks:
                found = self._forks.get(commit.id, commit.id)
                break
            passed.append(commit.id)
        self._forks.update(dict.fromkeys(passed, found))
        return found

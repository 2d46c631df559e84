"""What the jobs of all a repository's live runs must share out: slot numbers, and Exclusive names."""

import contextlib
import fcntl
import itertools
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from frontier.file_locks import try_lock
from frontier.git.repo import Repo
from frontier.model.assignments import digest


class SlotNumbers:
    """Gives each worktree a value of $FRONTIER_SLOT that no other has, in any live run. Each is one locked byte."""

    def __init__(self, repo: Repo) -> None:
        self._file = repo.lock_file("slots").open("a")
        self._numbers: dict[Path, int] = {}

    def get(self, worktree: Path, lowest: int) -> int:
        """Return the number that all of a worktree's jobs get, since `setup` may have written it in a file."""
        if worktree not in self._numbers:
            self._numbers = {path: number for path, number in self._numbers.items() if path.exists()}
            unused = (number for number in itertools.count(lowest) if number not in self._numbers.values())
            self._numbers[worktree] = next(filter(self._try_take, unused))
        return self._numbers[worktree]

    def close(self) -> None:
        self._file.close()

    def _try_take(self, number: int) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, number)
        except (BlockingIOError, PermissionError):
            return False
        return True


class ExclusiveNames:
    """Holds Exclusive names against other runs. Within a run, the scheduler sees to them."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._locks: dict[str, contextlib.ExitStack] = {}
        self._users: Counter[str] = Counter()

    def try_take(self, names: Collection[str]) -> bool:
        """Take all of these names or none, so that two runs can never wait for each other. Return which."""
        taken: list[str] = []
        for name in names:
            if name not in self._locks and not self._try_lock(name):
                self.release(taken)
                return False
            self._users[name] += 1
            taken.append(name)
        return True

    def release(self, names: Collection[str]) -> None:
        """Let go of names that `try_take` has given."""
        for name in names:
            self._users[name] -= 1
            if not self._users[name]:
                self._locks.pop(name).close()

    def _try_lock(self, name: str) -> bool:
        with contextlib.ExitStack() as lock:
            if lock.enter_context(try_lock(self._repo.lock_file(f"exclusive-{digest(name)}"))):
                self._locks[name] = lock.pop_all()
        return name in self._locks

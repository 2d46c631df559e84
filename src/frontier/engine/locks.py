"""Who may do what, when several of frontier's commands work in one repository.

the start lock    for a moment, to recover runs, to open a ledger, or to change the directory of worktrees
a branch's lock   for the whole of an invocation that may move that branch
a run's lock      for as long as a ledger is open. Its file stays until the run has been left tidy
"""

import contextlib
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.file_locks import is_locked, try_lock, wait_for_lock
from frontier.git.repo import Repo
from frontier.model.assignments import digest
from frontier.workspace import worktree_roots

RUN_LOCK = "lock"  # in a run's directory


def hold_start(repo: Repo) -> contextlib.AbstractAsyncContextManager[None]:
    """Hold the start lock. Meanwhile, only a live run can hold a run's lock."""
    return wait_for_lock(repo.lock_file("start"))


@contextlib.contextmanager
def hold_branch(repo: Repo, branch: str) -> Iterator[None]:
    """Hold a branch's lock, or raise a Refusal if another frontier has it."""
    remedy = "Wait for it, which `frontier status` shows. Or give other work a branch of its own, with --branch."
    problem = Problem(f"Another frontier is running on the branch {branch}.", remedy, code="already-running")
    with repo.process_lock(f"branch-{digest(branch)}", problem):
        yield


@contextlib.asynccontextmanager
async def use_worktree_roots(repo: Repo) -> AsyncIterator[None]:
    """Keep the directories for worktrees while the block lasts. The last command to leave removes the empty ones."""
    users = repo.lock_file("start").parent.with_name("lock")
    with contextlib.ExitStack() as presence:
        async with hold_start(repo):
            if not presence.enter_context(try_lock(users, shared=True)):
                what = "An older release of frontier is running in this repository."
                raise Refusal(Problem(what, "Wait for it, or interrupt it.", str(repo.root), code="already-running"))
        try:
            yield
        finally:
            async with hold_start(repo):
                presence.close()
                if not is_locked(users):
                    worktree_roots.remove_empty(repo)


def is_open(run: Path) -> bool:
    """Return whether some frontier has a run's ledger open."""
    return is_locked(run / RUN_LOCK)

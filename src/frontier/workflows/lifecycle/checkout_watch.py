"""With no fence, this is how an agent that wrote in the user's checkout is noticed."""

import contextlib
import os
from collections.abc import AsyncIterator

from frontier.engine.engine import Engine
from frontier.git.repo import Repo
from frontier.model.instructions import Notice
from frontier.text import listed


@contextlib.asynccontextmanager
async def watching_checkout(engine: Engine) -> AsyncIterator[None]:
    if engine.fenced:
        yield
        return
    before = await _uncommitted(engine.project.repo)
    yield
    if changed := sorted({path for path, _ in await _uncommitted(engine.project.repo) - before}):
        what = f"Files changed in your checkout during the run: {listed(changed)}."
        engine.record(Notice(f"{what} If that was not you, an agent left its worktree."))


async def _uncommitted(repo: Repo) -> set[tuple[str, int]]:
    """Each with the time of its last change."""
    found = set()
    for name in (await repo.status(repo.root)).paths:
        path = repo.root / name
        found.add((name.removesuffix("/"), path.lstat().st_mtime_ns if os.path.lexists(path) else 0))
    return found

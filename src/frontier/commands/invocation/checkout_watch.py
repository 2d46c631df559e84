"""Noticing an agent that has written in the user's checkout, when there is no fence."""

import contextlib
from collections.abc import AsyncIterator

from frontier.engine.loop import Engine
from frontier.errors import Halt, Problem, Refusal
from frontier.model.instructions import Notice
from frontier.text import join_items
from frontier.workspace.checkout_backup import CheckoutChanges


@contextlib.asynccontextmanager
async def watching_checkout(engine: Engine) -> AsyncIterator[None]:
    """Back up the checkout's uncommitted files, and report any change to it during the block.

    After an interrupt or a kill the backup stays, and the next invocation compares it.
    """
    backup = engine.runner.checkout_backup
    if backup is None:
        yield
        return
    await backup.refresh()
    try:
        yield
    except Refusal as refusal:  # a refusal is printed in place of the notices
        changes = await backup.finish()
        lost = [Problem(_describe_changes(changes), "", code="checkout-changed")] if changes.saved else []
        raise Refusal(*refusal.problems, *lost) from None
    except Halt:
        _record_changes(engine, await backup.finish())
        raise
    _record_changes(engine, await backup.finish())


def _record_changes(engine: Engine, changes: CheckoutChanges) -> None:
    if changes.changed:
        engine.plan.record(Notice(_describe_changes(changes), code="checkout-changed"))


def _describe_changes(changes: CheckoutChanges) -> str:
    text = f"Files changed in your checkout during the run: {join_items(changes.changed)}."
    text += " If that was not you, an agent left its worktree."
    if changes.saved:
        text += f" Your earlier, uncommitted {join_items(changes.saved)} can be had back from {changes.folder}"
    return text

"""With no fence, this is how an agent that wrote in the user's checkout is noticed."""

import contextlib
from collections.abc import AsyncIterator

from frontier.engine.loop import Engine
from frontier.errors import Halt, Problem, Refusal
from frontier.model.instructions import Notice
from frontier.text import join_items
from frontier.workspace.checkout_backup import CheckoutChanges


@contextlib.asynccontextmanager
async def watching_checkout(engine: Engine) -> AsyncIterator[None]:
    """After an interrupt or a kill the copy stays, and the next invocation compares it."""
    copy = engine.runner.checkout_copy
    if copy is None:
        yield
        return
    await copy.refresh()
    try:
        yield
    except Refusal as refusal:  # it is printed in place of the notices
        changes = await copy.finish()
        lost = [Problem(_describe(changes), "", code="checkout-changed")] if changes.saved else []
        raise Refusal(*refusal.problems, *lost) from None
    except Halt:
        _report(engine, await copy.finish())
        raise
    _report(engine, await copy.finish())


def _report(engine: Engine, changes: CheckoutChanges) -> None:
    if changes.changed:
        engine.plan.record(Notice(_describe(changes), code="checkout-changed"))


def _describe(changes: CheckoutChanges) -> str:
    text = f"Files changed in your checkout during the run: {join_items(changes.changed)}."
    text += " If that was not you, an agent left its worktree."
    if changes.saved:
        text += f" Your earlier, uncommitted {join_items(changes.saved)} can be had back from {changes.folder}"
    return text

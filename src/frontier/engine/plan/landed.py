"""What has landed of a feature already. git is believed, so this works with the ledger gone."""

from dataclasses import replace

from frontier.engine.engine import Engine
from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.model.assignments import Assignment
from frontier.model.ids import TicketId
from frontier.model.tickets import TicketStatus
from frontier.presence import verdicts
from frontier.presence.survey import Survey
from frontier.steps.lane import commit_messages


async def review_base(repo: Repo, history: History, found: Survey) -> str:
    """Where the run began, once anything has landed; or where unreviewed work began; or else the tip."""
    tip = found.ancestry.tip
    base = _recorded_base(history)
    if not repo.objects.has(base):
        base = await verdicts.unreviewed_since(repo, found)
    if not repo.objects.has(base):
        return tip
    return await repo.merge_base(base, tip) or tip


def _recorded_base(history: History) -> str:
    if not history.starts:
        return ""
    started = history.started
    has_landed = started.base != started.tip or any(ticket.landed for ticket in history.tickets.values())
    return started.base if has_landed else ""


async def recall(engine: Engine, found: Survey) -> None:
    """Put on the board what landed before this invocation and is still there. The ledger adds what needed no merge."""
    board = engine.board
    for delivery in reversed(found.present):
        if delivery.merge and (decisions := commit_messages.decisions_in(delivery.merge.message, delivery.ticket)):
            board.decided[delivery.ticket] = decisions
            board.hear_of(delivery.ticket)
    since = await _merges_since(engine.project.repo, engine.project.review_base, found)
    for delivery in reversed(found.present):
        id, merge = delivery.ticket, delivery.merge
        if merge and merge.id in found.presence.changes and id in board.assignments:
            board.last_merge[id] = frozenset(change.path for change in found.presence.changes[merge.id])
            if merge.id in since:
                board.accept(_landed_part(board.assignments[id]), board.last_merge[id], merge.id)
    for id, ticket in engine.history.tickets.items():
        if ticket.landed and ticket.landed.merge not in found.gone and id in board.assignments:
            board.accept(_landed_part(board.assignments[id]), frozenset())


async def _merges_since(repo: Repo, base: str, found: Survey) -> set[str]:
    """Also those whose work a squash or a rebase has brought since."""
    if base == found.ancestry.tip:
        return set()
    since = set((await repo.text("rev-list", "--merges", found.ancestry.tip, f"^{base}", "--")).split())
    copied = (merge for merge in found.presence.changes if merge not in found.ancestry.commits)
    return since | {merge for merge in copied if found.presence.would_change(merge, base)}


def merged_but_not_closed(engine: Engine, found: Survey, id: TicketId) -> bool:
    """Of its own merge. Any other ticket that is open with its work on the branch was opened again by the user."""
    if engine.history.tickets[id].plan.file in engine.project.files.ignored:
        return True
    own = (landing for run in found.runs for landing in reversed(run.landings) if landing.ticket == id)
    last = next(own, None)
    return last is not None and last.new == last.merge  # no tracker commit followed: its file had been renamed


def has_something_to_review(engine: Engine) -> bool:
    """A verdict against work that has all gone since is looked at again too, or nothing could ever lift it."""
    last = engine.history.review
    return bool(engine.board.accepted) or (last is not None and not verdicts.passes(last))


async def has_something_to_prove(engine: Engine, found: Survey) -> bool:
    """A red proof stands until a green one follows it, even for a run that has landed nothing."""
    if any(ticket.landed for ticket in engine.history.tickets.values()):
        return True
    return await verdicts.was_last_red(engine.project.repo, found)


def _landed_part(assignment: Assignment) -> Assignment:
    """Nobody else's work is held to a task that has not been built yet."""
    if assignment.ticket and assignment.ticket.state.open:
        return replace(
            assignment, parts=tuple(task for task in assignment.ticket.tasks if task.state is TicketStatus.DONE)
        )
    return assignment

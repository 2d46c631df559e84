"""What has landed of a feature already. git is believed, so this works with the ledger gone."""

import itertools
from dataclasses import replace

from frontier.engine.engine import Engine
from frontier.git.objects import Commit
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.model.assignments import BASE_TRAILER, TICKET_TRAILER, Assignment
from frontier.model.ids import TicketId
from frontier.model.tickets import Feature, State
from frontier.workflows.assigning import ticket_name

REMEMBERED = 5000  # first-parent commits searched for frontier's trailers

Merges = dict[TicketId, list[Commit]]  # each ticket's merges on the branch, by their trailers, newest first


def merges_of(repo: Repo, feature: Feature, tip: str) -> Merges:
    ids = {ticket_name(feature, ticket): TicketId(ticket.id) for ticket in feature.tickets}
    found: Merges = {}
    for commit in itertools.islice(repo.objects.first_parents(tip), REMEMBERED):
        if len(commit.parents) == 2 and (id := ids.get(commit.trailer(TICKET_TRAILER))):
            found.setdefault(id, []).append(commit)
    return found


async def review_base(repo: Repo, history: History, feature: Feature, merges: Merges, tip: str) -> str:
    """Where the run began, once anything has landed; until then, the tip."""
    base = _recorded_base(history) if history.starts else _base_in_trailer(repo, feature, merges)
    if not base or base == tip or await repo.resolve(base) != base:
        return tip
    return await repo.merge_base(base, tip) or tip


def _recorded_base(history: History) -> str:
    started = history.started
    has_landed = started.base != started.tip or any(ticket.landed for ticket in history.tickets.values())
    return started.base if has_landed else ""


def _base_in_trailer(repo: Repo, feature: Feature, merges: Merges) -> str:
    """In a fresh clone, the merges of an unfinished feature say where its run began."""
    if not merges or any(first.name == feature.name for _, first in storage.runs(repo.store)):
        return ""
    latest = next(iter(merges))
    states = {ticket.id: ticket.state for ticket in feature.tickets}
    if states[latest] is State.DONE and any(state.open for state in states.values()):
        return merges[latest][0].trailer(BASE_TRAILER)
    return ""


def recall(engine: Engine, merges: Merges, tip: str) -> None:
    """Put on the board what landed before this invocation: git says so, and the ledger adds what needed no merge."""
    board = engine.board
    objects = engine.project.repo.objects
    base = engine.project.review_base
    since = {commit.id for commit in itertools.takewhile(lambda commit: commit.id != base, objects.first_parents(tip))}
    for id, own in reversed(merges.items()):
        for merge in reversed(own):
            if objects.has(merge.parents[0]):
                board.last_merge[id] = frozenset(objects.paths(merge.parents[0], merge.id))
                if merge.id in since:
                    board.accept(_landed_part(board.assignments[id]), board.last_merge[id])
    for id, ticket in engine.history.tickets.items():
        if ticket.landed and id in board.assignments:
            board.accept(_landed_part(board.assignments[id]), frozenset())


def _landed_part(assignment: Assignment) -> Assignment:
    """Nobody else's work is held to a task that has not been built yet."""
    if assignment.ticket and assignment.ticket.state.open:
        return replace(assignment, parts=tuple(task for task in assignment.ticket.tasks if task.state is State.DONE))
    return assignment

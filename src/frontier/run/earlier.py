"""What has landed of a feature already. git is believed, so this works with the ledger gone."""

import itertools
from dataclasses import replace

from frontier.git.objects import Commit
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.model.tickets import Feature, State
from frontier.run.assignment import BASE_TRAILER, TICKET_TRAILER, Assignment, ticket_name
from frontier.run.context import Run

REMEMBERED = 5000  # first-parent commits searched for frontier's trailers

Merges = dict[str, list[Commit]]  # each ticket's merges on the branch, by their trailers, newest first


def merges_of(repo: Repo, feature: Feature, tip: str) -> Merges:
    ids = {ticket_name(feature, ticket): ticket.id for ticket in feature.tickets}
    found: Merges = {}
    for commit in itertools.islice(repo.objects.first_parents(tip), REMEMBERED):
        if len(commit.parents) == 2 and (id := ids.get(commit.trailer(TICKET_TRAILER))):
            found.setdefault(id, []).append(commit)
    return found


async def review_base(repo: Repo, history: History, feature: Feature, merges: Merges, tip: str) -> str:
    """Where the run began, once anything has landed; until then, the tip."""
    base = tip
    if history.starts:
        if any(ticket.landed for ticket in history.tickets.values()) or history.started.base != history.started.tip:
            base = history.started.base
    elif merges and not any(first.name == feature.name for _, first in storage.runs(repo.store)):
        # A fresh clone. If the feature is unfinished, its merges say where the run began.
        unfinished = any(t.state.open for t in feature.tickets)
        latest = next(iter(merges))
        if unfinished and next(t for t in feature.tickets if t.id == latest).state is State.DONE:
            base = merges[latest][0].trailer(BASE_TRAILER)
    known = base == tip or await repo.resolve(base or tip) == base
    return (await repo.merge_base(base, tip) if known else "") or tip


def recall(run: Run, merges: Merges, base: str, tip: str) -> None:
    """What landed before this invocation: git says so, and the ledger adds what needed no merge."""
    objects = run.repo.objects
    since = {c.id for c in itertools.takewhile(lambda commit: commit.id != base, objects.first_parents(tip))}
    for id, own in reversed(merges.items()):
        for merge in (merge for merge in reversed(own) if objects.has(merge.parents[0])):
            run.changed[id] = frozenset(objects.paths(merge.parents[0], merge.id))
            if merge.id in since:
                run.accept(_landed_part(run.assignments[id]), run.changed[id])
    for id, ticket in run.history.tickets.items():
        if ticket.landed and id in run.assignments:
            run.accept(_landed_part(run.assignments[id]), frozenset())


def _landed_part(assignment: Assignment) -> Assignment:
    """Nobody else's work is held to a task that has not been built yet."""
    if assignment.ticket and assignment.ticket.state.open:
        return replace(assignment, parts=tuple(t for t in assignment.ticket.tasks if t.state is State.DONE))
    return assignment

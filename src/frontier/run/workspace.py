"""Opening a ticket's worktree and branch, under names that are nobody else's."""

import os
from pathlib import Path

from frontier.git import worktrees
from frontier.git.objects import blob_id
from frontier.git.repo import Repo
from frontier.ledger import records
from frontier.ledger.history import TicketHistory
from frontier.run import lanes
from frontier.run.assignment import Assignment
from frontier.run.context import Rejection, Run
from frontier.run.jobs import Site, command
from frontier.schedule.messages import Cause, Notice


async def open_worktree(run: Run, assignment: Assignment, slot: int, base: str) -> Site:
    """The ticket's retained worktree, or a new one on its retained branch, or a new one on a new branch."""
    ticket = run.history.tickets[assignment.id]
    place = ticket.place
    if not (place and ticket.opened and is_ours(run.repo, place) and worktrees.exists(Path(place.worktree))):
        place = await _create(run, assignment, ticket, base)
    site = Site(Path(place.worktree), slot, assignment.id, assignment, place.branch)
    blockers = [run.assignments[id] for id in assignment.ticket.blocked_by] if assignment.ticket else []
    wanted = run.feature_files(assignment, *blockers)
    await lanes.bring(run, site.path, wanted, refresh=False)
    if not (ticket.opened and ticket.opened.ready):
        copied = [*run.files.copies, *(path for path in map(run.files.relative, wanted) if path in run.files.ignored)]
        await _set_up(run, site, tuple(copied), ticket.opened)
    return site


async def _set_up(run: Run, site: Site, copied: tuple[str, ...], earlier: records.Opened | None) -> None:
    """After a failure the worktree is retained like any other, as the user may try things in it."""
    failure, made = None, dict(earlier.made if earlier else ())
    if run.config.setup:
        users = set((await run.repo.status(site.path)).untracked if earlier else ()) - set(made)
        try:
            await command(run, site, run.config.setup, Cause.FATAL)
        except Rejection as rejection:
            failure = rejection
        new = (path for path in (await run.repo.status(site.path)).untracked if path not in users)
        made = {path: blob_id(site.path / path) for path in new if not run.files.is_litter(site.path, path)}
    run.ledger.append(records.Opened(site.ticket, copied, tuple(made.items()), ready=not failure))
    if failure:
        raise failure


async def _create(run: Run, assignment: Assignment, ticket: TicketHistory, base: str) -> records.Opening:
    repo, old = run.repo, ticket.place
    if old and is_ours(repo, old) and not (ticket.opened and Path(old.worktree).exists()):
        await worktrees.remove(repo, Path(old.worktree))  # half made, or deleted by the user: no work is in it
    retained = old.branch if old and old.branch in run.taken_branches else ""
    start = retained or base
    if retained and (holder := next((p for p, b in (await repo.checkouts()).items() if b == retained), None)):
        # The user has it now, or the repository was moved or copied. That place is left alone.
        text = f"{retained} is checked out in {holder}. {assignment.id} goes on from its commits, on a new branch."
        run.ledger.append(Notice(text))
        retained, start = "", await repo.tip(retained)
    wanted = f"frontier/{assignment.group}/{assignment.name}"
    if {"frontier", f"frontier/{assignment.group}"} & run.taken_branches:  # git has no branch under another
        wanted = wanted.replace("/", "-", 1 if f"frontier/{assignment.group}" in run.taken_branches else 2)
    branch = retained or next(name for name in lanes.names(wanted) if name not in run.taken_branches)
    paths = (repo.worktrees_dir / name for name in lanes.names(assignment.name))
    path = next(p for p in paths if not os.path.lexists(p) and p not in run.taken_paths)
    if start == base and (pushed := run.remote_branches.get(branch)) and not await repo.contains(base, pushed):
        run.ledger.append(Notice(f"{assignment.id} continues from the pushed branch {branch}."))
        start = pushed
    place = records.Opening(assignment.id, str(path), branch)
    run.taken_branches.add(branch)
    run.taken_paths.add(path)
    run.ledger.append(place)
    await worktrees.add(repo, path, start, "" if retained else branch)
    return place


def is_ours(repo: Repo, place: records.Opening) -> bool:
    return Path(place.worktree).parent == repo.worktrees_dir

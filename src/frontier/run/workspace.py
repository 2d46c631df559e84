"""A ticket's worktree and branch: opening them, committing what a worker left, and removing them."""

import os
from pathlib import Path

from frontier.errors import GitError
from frontier.git import merge, worktrees
from frontier.git.objects import blob_id
from frontier.git.repo import Repo, Status
from frontier.ledger import records
from frontier.ledger.history import TicketHistory
from frontier.ledger.storage import Ledger
from frontier.run import lanes
from frontier.run.assignment import Assignment, subject
from frontier.run.context import Rejection, Run
from frontier.run.files import Files, within
from frontier.run.jobs import Site, command
from frontier.schedule.messages import Cause, Notice
from frontier.text import listed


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
    if not ticket.opened:
        brought = [*run.files.copies, *(path for path in map(run.files.relative, wanted) if path in run.files.ignored)]
        if run.config.setup:
            await command(run, site, run.config.setup, Cause.FATAL)
            untracked = (await run.repo.status(site.path)).untracked
            brought += [path for path in untracked if not run.files.is_litter(site.path, path)]
        run.ledger.append(records.Opened(assignment.id, tuple(brought)))
    return site


async def _create(run: Run, assignment: Assignment, ticket: TicketHistory, base: str) -> records.Opening:
    repo, old = run.repo, ticket.place
    if old and is_ours(repo, old) and not (ticket.opened and Path(old.worktree).exists()):
        await worktrees.remove(repo, Path(old.worktree))  # half made, or deleted by the user: no work is in it
    retained = old.branch if old and old.branch in run.taken_branches else ""
    wanted = f"frontier/{assignment.group}/{assignment.name}"
    if {"frontier", f"frontier/{assignment.group}"} & run.taken_branches:  # git has no branch under another
        wanted = wanted.replace("/", "-", 1 if f"frontier/{assignment.group}" in run.taken_branches else 2)
    branch = retained or next(name for name in lanes.names(wanted) if name not in run.taken_branches)
    paths = (repo.worktrees_dir / name for name in lanes.names(assignment.name))
    path = next(p for p in paths if not os.path.lexists(p) and p not in run.taken_paths)
    start = retained or base
    if not retained and (pushed := run.remote_branches.get(branch)) and not await repo.contains(base, pushed):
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


async def commit_leftovers(run: Run, site: Site, also: tuple[str, ...] = ()) -> str:
    """Commit what is uncommitted inside the footprint, and `also`. Returns the branch's head."""
    assert site.about
    assignment, repo = site.about, run.repo
    status = await repo.status(site.path)
    await _return_to_branch(repo, site, status)
    merging = merge.in_progress(site.path)
    if stuck := [path for path in status.unmerged if path not in also]:
        raise Rejection(Cause.REFUSED, f"A merge is unfinished in the worktree: {listed(stuck)}. Finish or abort it.")
    left = _left(run.files, run.history.tickets[site.ticket], site.path, status)
    inside = [path for path in left if path in also or _may_commit(run, assignment, path)]
    if renamed := _renamed_out(repo, site, status, inside, [path for path in left if path not in inside]):
        raise outside_footprint(assignment, renamed)
    if not inside and not merging:
        return status.head
    staged = [path for path, letters in status.changed.items() if letters[0] != "." and path not in inside]
    message = subject(
        run.config.subjects.catch_up if merging else run.config.subjects.work, site.ticket, assignment.title
    )
    if not merging:
        await repo.on_paths("restore", "--staged", paths=staged, cwd=site.path)
    for last_try in (False, True):  # a hook that reformats fails once, and passes on its own output
        await repo.run(
            "update-index", "--add", "--remove", "--replace", "-z", "--stdin", cwd=site.path, stdin=_nul(inside)
        )
        try:
            await repo.commit(site.path, message, "--allow-empty")
            break
        except GitError as error:
            if last_try:
                raise Rejection(Cause.REFUSED, "The uncommitted work could not be committed.", error.output) from None
    return await _keep_reformatting(run, site, inside)


async def _keep_reformatting(run: Run, site: Site, paths: list[str]) -> str:
    """A hook may also reformat and pass, leaving its output uncommitted."""
    status = await run.repo.status(site.path)
    if run.repo.has_hooks and (reformatted := [path for path in status.changed if path in paths]):
        await run.repo.run("update-index", "--remove", "-z", "--stdin", cwd=site.path, stdin=_nul(reformatted))
        await run.repo.run("commit", "--quiet", "--amend", "--no-edit", "--no-verify", "--allow-empty", cwd=site.path)
        return await run.repo.resolve("HEAD", site.path)
    return status.head


def outside_footprint(assignment: Assignment, paths: list[str]) -> Rejection:
    detail = "\n".join(["Changed:", *paths[:100], "", "The footprint:", *assignment.footprint.entries])
    return Rejection(Cause.REFUSED, f"It changed files outside its footprint: {listed(paths, 4)}.", detail)


def _nul(paths: list[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _left(files: Files, ticket: TicketHistory, worktree: Path, status: Status) -> list[str]:
    """The uncommitted paths that are somebody's work."""
    brought = ticket.opened.brought if ticket.opened else ()
    new = {*status.untracked, *(path for path, letters in status.changed.items() if letters[0] == "A")}
    return [p for p in status.paths if p not in new or not (files.is_litter(worktree, p) or within(p, brought))]


def _may_commit(run: Run, assignment: Assignment, path: str) -> bool:
    is_repository = path.endswith("/")  # git would commit a link to it, and none of its files
    return not is_repository and (
        assignment.footprint.allows(path) or run.files.is_protected(path, assignment.footprint)
    )


def _renamed_out(repo: Repo, site: Site, status: Status, inside: list[str], outside: list[str]) -> list[str]:
    """Paths outside the footprint that are one half of an uncommitted rename. Half a rename would lose the file."""

    def halves(paths: list[str]) -> tuple[dict[str, str], dict[str, str]]:
        before = {path: repo.objects.entry(status.head, path)[-40:] for path in paths}
        gone = {path: blob for path, blob in before.items() if blob and not os.path.lexists(site.path / path)}
        return gone, {p: blob_id(site.path / p) for p in paths if not before[p] and (site.path / p).is_file()}

    if not (inside and outside):
        return []
    (gone_in, new_in), (gone_out, new_out) = halves(inside), halves(outside)
    pairs = ((gone_out, new_in), (new_out, gone_in))
    return [
        path
        for outer, inner in pairs
        for path, blob in outer.items()
        if blob in inner.values() or Path(path).name in {Path(other).name for other in inner}
    ]


async def _return_to_branch(repo: Repo, site: Site, status: Status) -> None:
    if status.branch == site.branch:
        return
    if (worktrees.git_dir(site.path) / "rebase-merge").exists() or not status.head:
        raise Rejection(Cause.REFUSED, f"The worktree is not on {site.branch}. Finish any rebase, and check that out.")
    if not await repo.contains(status.head, await repo.tip(site.branch)):
        raise Rejection(Cause.REFUSED, f"The worktree left {site.branch}. Check that out, and bring the work onto it.")
    await repo.run("checkout", "--quiet", "-B", site.branch, cwd=site.path)


async def why_kept(repo: Repo, ticket: TicketHistory, tip: str) -> tuple[str, str]:
    """Why a ticket's worktree and branch must stay, or "" if they may go; and the branch's head."""
    assert ticket.place
    path, branch = Path(ticket.place.worktree), ticket.place.branch
    status = await repo.status(path) if is_ours(repo, ticket.place) and worktrees.exists(path) else None
    head = status.head if status and status.branch == branch else await repo.tip(branch)
    if status and ticket.opened:
        if status.branch != branch:
            return f"its worktree is no longer on {branch}", head
        if left := _left(Files(repo), ticket, path, status):
            return f"it has uncommitted files: {listed(left, 4)}", head
    elif ticket.opened and is_ours(repo, ticket.place) and path.exists():
        return "git no longer knows its worktree", head
    # An accepted branch that changed only ticket files has no merge commit. Its notes are in the ticket.
    accepted = ticket.landed and head == ticket.head and await repo.contains(tip, ticket.landed.new)
    if head and not accepted and not await repo.contains(tip, head):
        return "it has commits that are not merged", head
    called = any(isinstance(job.start, records.Called) for job in ticket.jobs)
    if status and called and not ticket.landed and not await _merged_by_hand(repo, branch):
        return "its ticket was not accepted", head
    if not status and any(name == branch and other != path for other, name in (await repo.checkouts()).items()):
        return "its branch is checked out elsewhere", head
    return "", head


async def _merged_by_hand(repo: Repo, branch: str) -> bool:
    """For a branch that the integration branch contains: whether it ever had a commit of its own."""
    return len((await repo.ask("reflog", "show", "--format=%H", f"refs/heads/{branch}", "--")).split()) > 1


async def remove(repo: Repo, ledger: Ledger, ticket: TicketHistory, head: str) -> None:
    assert ticket.place
    id, place = ticket.plan.ticket, ticket.place
    if not ticket.removing:
        ledger.append(records.Removing(id, head))
    if is_ours(repo, place):
        await worktrees.remove(repo, Path(place.worktree))
    try:
        if head:
            await worktrees.delete_branch(repo, place.branch, head)
    except GitError:
        if await repo.tip(place.branch):
            return ledger.append(records.Kept(id, "its branch could not be deleted"))
    return ledger.append(records.Removed(id))


async def tidy(repo: Repo, ledger: Ledger, ticket: TicketHistory, tip: str) -> None:
    """After a ticket has landed."""
    if ticket.place:
        why, head = await why_kept(repo, ticket, tip)
        if why:
            ledger.append(records.Kept(ticket.plan.ticket, why))
        else:
            await remove(repo, ledger, ticket, head)

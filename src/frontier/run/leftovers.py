"""Committing what an agent left uncommitted. Some agents cannot commit at all."""

import os
from collections.abc import Iterable
from pathlib import Path

from frontier.errors import GitError
from frontier.git import merge, worktrees
from frontier.git.objects import blob_id
from frontier.git.repo import Repo, WorktreeStatus
from frontier.ledger.history import TicketHistory
from frontier.run.assignment import Assignment, subject
from frontier.run.context import Rejection, Run
from frontier.run.files import Files, within
from frontier.run.jobs import Site
from frontier.run.vetting import outside_footprint, own_repository
from frontier.schedule.messages import Cause
from frontier.text import listed


async def commit_leftovers(run: Run, site: Site, also: tuple[str, ...] = ()) -> str:
    """Commit what is uncommitted inside the footprint, and `also`. Returns the branch's head."""
    assert site.about
    assignment, repo = site.about, run.repo
    worktrees.unlock(repo, site.path, site.branch)
    status = await repo.status(site.path)
    await _return_to_branch(repo, site, status)
    merging = merge.in_progress(site.path)
    if stuck := [path for path in status.unmerged if path not in also]:
        raise Rejection(Cause.REFUSED, f"A merge is unfinished in the worktree: {listed(stuck)}. Finish or abort it.")
    left = uncommitted_work(run.files, run.history.tickets[site.ticket], site.path, status)
    inside = [path for path in left if path in also or _may_commit(run, assignment, path)]
    if nested := [path for path in inside if path.endswith("/")]:
        raise own_repository(nested)
    if edited := [path for path in status.edited_submodules if path in inside]:
        detail = "frontier lands changes to this repository only. Undo that, or report needs-triage."
        raise Rejection(Cause.REFUSED, f"It changed files inside the submodule {listed(edited)}.", detail)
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
    gone = {path for path in inside if status.changed.get(path, "..")[1] == "D"}
    await _stage(repo, site, "--force-remove", gone)  # first: a link or a file may stand where its directory was
    for last_try in (False, True):  # a hook that reformats fails once, and passes on its own output
        await _stage(repo, site, "--remove", set(inside) - gone)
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
        await _stage(run.repo, site, "--remove", reformatted)
        await run.repo.run("commit", "--quiet", "--amend", "--no-edit", "--no-verify", "--allow-empty", cwd=site.path)
        return await run.repo.resolve("HEAD", site.path)
    return status.head


async def _stage(repo: Repo, site: Site, how: str, paths: Iterable[str]) -> None:
    """Plumbing: `git add` refuses ignored paths, and those outside a sparse checkout."""
    if listing := b"".join(os.fsencode(path) + b"\0" for path in sorted(paths)):
        await repo.run("update-index", "--add", "--replace", how, "-z", "--stdin", cwd=site.path, stdin=listing)


def uncommitted_work(files: Files, ticket: TicketHistory, worktree: Path, status: WorktreeStatus) -> list[str]:
    """The uncommitted paths that are somebody's work."""
    brought, made = (ticket.opened.brought, dict(ticket.opened.made)) if ticket.opened else ((), {})
    new = {*status.untracked, *(path for path, letters in status.changed.items() if letters[0] == "A")}

    def is_nobodys(path: str) -> bool:
        as_made = path in made and made[path] == blob_id(worktree / path)
        return as_made or files.is_litter(worktree, path) or within(path, brought)

    return [path for path in status.paths if path not in new or not is_nobodys(path)]


def _may_commit(run: Run, assignment: Assignment, path: str) -> bool:
    return assignment.footprint.allows(path) or run.files.is_protected(path, assignment.footprint)


def _renamed_out(repo: Repo, site: Site, status: WorktreeStatus, inside: list[str], outside: list[str]) -> list[str]:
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


async def _return_to_branch(repo: Repo, site: Site, status: WorktreeStatus) -> None:
    if status.branch == site.branch:
        return
    if (worktrees.git_dir(site.path) / "rebase-merge").exists() or not status.head:
        raise Rejection(Cause.REFUSED, f"The worktree is not on {site.branch}. Finish any rebase, and check that out.")
    if not await repo.contains(status.head, await repo.tip(site.branch)):
        raise Rejection(Cause.REFUSED, f"The worktree left {site.branch}. Check that out, and bring the work onto it.")
    await repo.run("checkout", "--quiet", "-B", site.branch, cwd=site.path)

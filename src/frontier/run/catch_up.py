"""Merging the latest accepted commit into a ticket's branch, with a resolver agent for the conflicts."""

import os
from dataclasses import replace

from frontier.errors import GitError
from frontier.git import merge, worktrees
from frontier.ledger import records
from frontier.model.reports import Report, Role, Status
from frontier.run import calls
from frontier.run.assignment import subject
from frontier.run.context import Rejection, Run
from frontier.run.jobs import Site
from frontier.run.leftovers import commit_leftovers
from frontier.run.vetting import MARKER, outside_footprint
from frontier.schedule.messages import Cause
from frontier.schedule.scheduler import MOST_CHECKPOINTS
from frontier.text import listed, one_line

_MERGE_WRITES = 60  # seconds within which git has written a merge's files


async def catch_up(run: Run, site: Site, base: str) -> str:
    """Returns the branch's head. A REFUSED rejection means that the worker must put its worktree in order first."""
    if unfinished := run.history.tickets[site.ticket].catching_up:
        await _finish(run, site, unfinished)
    head = await commit_leftovers(run, site)
    if await run.repo.contains(head, base):
        return head
    assert site.about
    repo, assignment = run.repo, site.about
    fork = await repo.merge_base(base, head)
    incoming, dirty = repo.objects.paths(fork, base), await repo.status(site.path)
    if clash := sorted(set(incoming) & set(dirty.paths)):
        reason = f"Uncommitted files outside its footprint are in the way of accepted work: {listed(clash)}."
        raise Rejection(Cause.REFUSED, reason, "Undo them, or report needs-triage if the work needs them.")
    await repo.on_paths("restore", "--staged", paths=dirty.changed, cwd=site.path)
    intent = records.CatchingUp(site.ticket, head, base)
    run.ledger.append(intent)
    on_both = set(incoming) & set(repo.objects.paths(fork, head))
    fixed = [path for path in on_both if run.files.is_protected(path, assignment.footprint)]
    try:
        message = subject(run.config.subjects.catch_up, site.ticket, assignment.title)
        conflicts = await merge.merge(repo, site.path, base, message, fixed, base)
    except GitError as error:
        await _finish(run, site, intent)
        raise Rejection(Cause.FATAL, "git or a hook refused to merge accepted work into it.", error.output) from None
    if conflicts:
        since = (id for id, other in run.accepted.items() if not other.files.isdisjoint(conflicts))
        intent = replace(intent, conflicts=tuple(conflicts), others=tuple(since))
        run.ledger.append(intent)
        await _resolve(run, site, intent)
    run.ledger.append(records.CaughtUp(site.ticket))
    await worktrees.fill_submodules(repo, site.path, repo.root)
    return await repo.resolve("HEAD", site.path)


async def _finish(run: Run, site: Site, intent: records.CatchingUp) -> None:
    """Complete or undo the merge that an earlier try was in the middle of."""
    worktrees.unlock(run.repo, site.path, site.branch)
    repo, head = run.repo, await run.repo.resolve("HEAD", site.path)
    if intent.conflicts and (merge.in_progress(site.path) or await repo.contains(head, intent.base)):
        await _resolve(run, site, intent)
    elif head == intent.head and not intent.conflicts:  # with conflicts, the user or the resolver has aborted it
        await repo.run("merge", "--quit", cwd=site.path)
        incoming = repo.objects.paths(await repo.merge_base(intent.base, head), intent.base)
        written_by = run.history.tickets[site.ticket].catching_up_since + _MERGE_WRITES
        users = {
            p for p in incoming if os.path.lexists(site.path / p) and (site.path / p).lstat().st_mtime > written_by
        }
        await merge.take(repo, site.path, head, set(incoming) - users)
    run.ledger.append(records.CaughtUp(site.ticket))


async def _resolve(run: Run, site: Site, intent: records.CatchingUp) -> None:
    assert site.about
    assignment = site.about
    if stray := [path for path in intent.conflicts if not assignment.footprint.allows(path)]:
        await run.repo.run("merge", "--abort", cwd=site.path)
        run.ledger.append(records.CaughtUp(site.ticket))
        refusal = outside_footprint(assignment, stray)
        fork = await run.repo.merge_base(intent.base, intent.head)
        if set(stray) <= set(run.repo.objects.paths(fork, intent.head)):
            raise refusal  # its own edits, which it can take back
        raise Rejection(Cause.FATAL, f"Its conflict is outside its footprint: {listed(stray)}.", refusal.detail)
    others = [run.accepted[id].assignment for id in intent.others if id in run.accepted]
    dropped: list[str] = []
    note, tries, checkpoints = "", 0, 0
    while tries <= run.config.follow_ups and checkpoints <= MOST_CHECKPOINTS:
        prompt = run.prompts.render(
            Role.RESOLVER,
            assignment=assignment,
            others=others,
            conflicts=intent.conflicts,
            dropped=dropped,
            note=note,
            verify=run.commands(assignment, *others),
        )
        question = calls.Question(Role.RESOLVER, f"resolve:{intent.base}:{tries + checkpoints}", prompt)
        report = await calls.insist(run, site, question)
        if report.status is Status.TRIAGE:
            reason = f"The resolver could not settle its conflict: {one_line(report.summary, 300)}"
            raise Rejection(Cause.FATAL, reason, report.summary)
        if report.status is Status.CHECKPOINT:
            note, checkpoints = report.summary, checkpoints + 1
        elif dropped := await _conclude(run, site, intent, report):
            tries += 1
        else:
            return
    why = f"dropped one side of {listed(dropped)}" if dropped else "did not finish"
    raise Rejection(Cause.FATAL, f"The resolver {why}.", report.summary)


async def _conclude(run: Run, site: Site, intent: records.CatchingUp, report: Report) -> list[str]:
    """Commit the resolution, if the resolver has not. Returns the files in which it only picked a side."""
    if marked := [path for path in intent.conflicts if _has_markers(run, site, intent, path)]:
        raise Rejection(Cause.FATAL, f"The resolver left conflict markers in {listed(marked)}.")
    try:
        head = await commit_leftovers(run, site, also=intent.conflicts)
    except Rejection as rejection:
        raise Rejection(Cause.FATAL, f"The resolution was refused. {rejection.reason}", rejection.detail) from None
    if not (await run.repo.contains(head, intent.base) and await run.repo.contains(head, intent.head)):
        raise Rejection(Cause.FATAL, "The resolver abandoned the merge, or one side of it.", report.summary)
    assert site.about
    fork = await run.repo.merge_base(intent.base, intent.head)
    kept, _ = run.files.sort(intent.base, head, site.about.footprint)
    workers = set(run.repo.objects.paths(fork, intent.head))  # its own strays go back to the worker
    if stray := [c.path for c in kept if c.path not in workers and not site.about.footprint.allows(c.path)]:
        raise Rejection(Cause.FATAL, f"The resolver left the footprint: {listed(stray)}.")
    declared = "\n".join(report.deviations)
    return [p for p in intent.conflicts if p not in declared and _picks_a_side(run, intent, fork, head, p)]


def _has_markers(run: Run, site: Site, intent: records.CatchingUp, path: str) -> bool:
    file = site.path / path
    found = len(MARKER.findall(file.read_bytes())) if file.is_file() else 0
    # A file may show markers on purpose, as a manual for git does.
    return found > max(len(MARKER.findall(run.repo.objects.read(c, path) or b"")) for c in (intent.head, intent.base))


def _picks_a_side(run: Run, intent: records.CatchingUp, fork: str, head: str, path: str) -> bool:
    before, result, ours, theirs = (
        set((run.repo.objects.read(commit, path) or b"").splitlines())
        for commit in (fork, head, intent.head, intent.base)
    )

    def lost(side: set[bytes]) -> bool:
        return not (side - before) <= result if side - before else bool((before - side) & result)

    return (result == ours and lost(theirs)) or (result == theirs and lost(ours))

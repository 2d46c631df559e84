"""The one path by which the integration branch moves: the tracker commit, then a fast-forward."""

from pathlib import Path

from frontier.errors import GitError, Halt
from frontier.git import forward, merge, worktrees
from frontier.git.repo import Repo, literal
from frontier.ledger import records
from frontier.ledger.storage import Ledger
from frontier.run import lanes, tracker
from frontier.run.assignment import subject
from frontier.run.context import Rejection, Run
from frontier.schedule.messages import Advance, Cause, Passed, Step


async def land_step(run: Run, step: Advance) -> Passed:
    """Land an accepted candidate or, for HOLD, only the note that its ticket needs triage."""
    assignment, accepted = run.assignments[step.ticket], step.step is Step.LAND
    old, _ = await forward.locate(run.repo, run.branch)
    await _refuse_if_moved(run, step.base, old, needs_same_code=accepted)
    if accepted:
        run.lanes[step.lane].trusted = True
        merged = await _on_top_of(run, step, old)
        edits = await tracker.closing(run, step, merged if merged != old else "")
    else:
        merged, edits = old, tracker.holding(run, step)
    template = run.config.subjects.close if accepted else run.config.subjects.hold
    tracked = [edit for edit in edits if edit.file not in run.files.ignored]
    new = await _tracker_commit(run, step, merged, tracked, subject(template, step.ticket, assignment.title))
    tip, checkout = await forward.locate(run.repo, run.branch)  # again: hooks may have taken minutes
    if tip != old:
        await _refuse_if_moved(run, old, tip, needs_same_code=False)
        raise Rejection(Cause.MOVED, f"{run.branch} has new commits.", tip)
    landing = records.Landing(
        ticket=step.ticket,
        old=old,
        new=new,
        checkout=str(checkout or ""),
        edits=tuple(edit for edit in edits if edit not in tracked),
        accepted=accepted,
        merge=merged if merged != old else "",
        dissent=step.after.detail if accepted and step.after else "",
    )
    await _move_branch(run, landing, checkout)
    if accepted:
        run.accept(assignment, run.changed[step.ticket])
    elif not run.files.same_code(step.base, old):
        new = step.base  # the candidates behind must still find out that the user has committed
    return Passed(step.ticket, step.lane, step.step, new)


async def _refuse_if_moved(run: Run, expected: str, tip: str, needs_same_code: bool) -> None:
    if tip != expected and not await run.repo.contains(tip, expected):
        raise Halt(f"{run.branch} was reset or rewritten during the run. Run the same command to carry on from there.")
    if needs_same_code and not run.files.same_code(expected, tip):
        raise Rejection(Cause.MOVED, f"{run.branch} has new commits.", tip)


async def _on_top_of(run: Run, step: Advance, tip: str) -> str:
    """The tested merge, made again if tracker commits have come under it. Hooks have seen its code and message."""
    objects = run.repo.objects
    if step.commit == step.onto:  # there was nothing to merge
        return tip
    if step.onto == tip:
        return step.commit
    since = objects.changes(step.onto, tip)
    assert all(run.files.is_ticket(change.path) for change in since), "only what was tested may land"
    tree = objects.amended_tree(step.commit, since)
    return await run.repo.commit_tree(tree, (tip, step.head), objects.commit(step.commit).message)


async def _tracker_commit(run: Run, step: Advance, parent: str, edits: list[records.Edit], message: str) -> str:
    """It changes ticket files and nothing else."""
    repo, objects = run.repo, run.repo.objects
    as_read = {run.files.relative(part.path): part.text.encode() for part in run.assignments[step.ticket].parts}
    if (edits and repo.has_hooks) or any(objects.read(parent, edit.file) != as_read[edit.file] for edit in edits):
        return await _commit_in_lane(run, step, parent, edits, message)
    # No hook or filter has a say, so no worktree is needed. In a large repository that is a third of the landing.
    changes = [objects.rewritten(parent, edit.file, tracker.edited(as_read[edit.file], edit)) for edit in edits]
    changes = [change for change in changes if change.old != change.new]
    return await repo.commit_tree(objects.amended_tree(parent, changes), [parent], message) if changes else parent


async def _commit_in_lane(run: Run, step: Advance, parent: str, edits: list[records.Edit], message: str) -> str:
    repo, path = run.repo, (await lanes.reset_for_hooks(run, step, parent)).path
    if not (files := [edit.file for edit in edits if tracker.apply(path, edit)]):
        return parent
    for last_try in (False, True):  # a hook that reformats fails once, and passes on its own output
        try:
            await repo.commit(path, message, "--only", "--", *map(literal, files))
            break
        except GitError as error:
            if last_try:
                what = "The commit that updates the ticket was rejected"
                raise Halt(f"{what}. Mend that, then run the same command again:\n{error.output}") from None
    commit = await worktrees.head(repo, path)
    if extra := [file for file in repo.objects.paths(parent, commit) if not run.files.is_ticket(file)]:
        await merge.take(repo, path, parent, extra)  # a hook's, and never tested
        await repo.commit(path, repo.objects.commit(commit).message, "--amend", "--no-verify", "--allow-empty")
        commit = await worktrees.head(repo, path)
    if repo.objects.commit(commit).parents != (parent,) or not run.files.same_code(parent, commit):
        raise Halt("A hook keeps adding untested changes to frontier's commits. Mend it, then run the same command.")
    return commit


async def _move_branch(run: Run, landing: records.Landing, checkout: Path | None) -> None:
    repo, failure = run.repo, None
    if checkout:
        await forward.refuse_deletions(repo, checkout, landing.old, landing.new)
    run.ledger.append(landing)
    await run.ledger.sync()
    try:
        if landing.new != landing.old:
            await forward.fast_forward(repo, run.branch, checkout, landing.old, landing.new)
    except GitError as error:
        failure = error
    tip = await repo.tip(run.branch)
    refused = failure is not None and forward.was_refused(failure)
    if not await conclude(repo, run.ledger, landing.ticket, tip, untouched=refused):
        await _refuse_if_moved(run, landing.old, tip, needs_same_code=False)
        if tip != landing.old or not failure:  # the user committed, or switched branch, at that very moment
            raise Rejection(Cause.MOVED, f"{run.branch} has new commits.", tip)
        raise forward.in_the_way(failure, checkout)


async def conclude(repo: Repo, ledger: Ledger, ticket: str, tip: str, untouched: bool = False) -> bool:
    """Complete a landing if git says that the branch has moved, else undo it. Also after a kill."""
    landing, began = ledger.history.landings[ticket]
    if await repo.contains(tip, landing.new):
        root = Path(ledger.history.started.root)
        if root != repo.root and root not in await repo.checkouts():  # the repository has been moved or copied
            root = repo.root
        for edit in landing.edits:
            tracker.apply(root, edit)
        ledger.append(records.Landed(ticket))
        return True
    checkout = Path(landing.checkout)
    maybe_written = not untouched and repo.objects.has(landing.new) and checkout in await repo.checkouts()
    if maybe_written and await repo.resolve("HEAD", checkout) == landing.old:
        await forward.undo(repo, checkout, landing.old, landing.new, began)
    ledger.append(records.Undone(ticket))
    return False

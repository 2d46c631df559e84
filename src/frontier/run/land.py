"""The one path by which the integration branch moves: the tracker commit, then a fast-forward."""

from dataclasses import replace
from pathlib import Path

from frontier.errors import GitError, Halt
from frontier.git import forward, merge, worktrees
from frontier.git.repo import Repo, literal
from frontier.run import lanes, records, tracker
from frontier.run.accept import merge_onto
from frontier.run.assignment import subject
from frontier.run.context import Rejection, Run
from frontier.run.ledger import Ledger
from frontier.schedule.messages import Advance, Cause, Passed, Step


async def land_step(run: Run, step: Advance) -> Passed:
    """Land an accepted candidate or, for HOLD, only the note that its ticket needs triage."""
    assignment, accepted = run.assignments[step.ticket], step.step is Step.LAND
    old, checkout = await forward.locate(run.repo, run.branch)
    await _refuse_if_moved(run, step.base, old, needs_same_code=accepted)
    if accepted:
        merged = await _merge_for_landing(run, replace(step, base=old, onto=old))
        edits = await tracker.closing(run, step, merged if merged != old else "")
    else:
        await lanes.reset(run, step.lane, merged := old)
        edits = tracker.holding(run, step)
    template = run.config.subjects.close if accepted else run.config.subjects.hold
    tracked = [edit for edit in edits if edit.file not in run.files.ignored]
    new = await commit_edits(run, step.lane, merged, tracked, subject(template, step.ticket, assignment.title))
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
        run.accepted.append(step.ticket)
        run.lanes[step.lane].trusted = True
    elif not run.files.same_code(step.base, old):
        new = step.base  # the candidates behind must still find out that the user has committed
    return Passed(step.ticket, step.lane, step.step, new)


async def _refuse_if_moved(run: Run, expected: str, tip: str, needs_same_code: bool) -> None:
    if tip != expected and not await run.repo.contains(tip, expected):
        raise Halt(f"{run.branch} was reset or rewritten during the run. Run the same command to carry on from there.")
    if needs_same_code and not run.files.same_code(expected, tip):
        raise Rejection(Cause.MOVED, f"{run.branch} has new commits.", tip)


async def _merge_for_landing(run: Run, step: Advance) -> str:
    """The tested merge, made again if tracker commits have come under it. Leaves the lane at it, and clean."""
    path = run.lanes[step.lane].path
    if run.repo.objects.commit(step.commit).parents == (step.onto, step.head):
        await worktrees.switch(run.repo, path, step.commit)
        return step.commit
    await worktrees.switch(run.repo, path, step.onto)
    merged = await merge_onto(run, step)
    if not run.files.same_code(step.commit, merged):
        raise Rejection(Cause.MOVED, "Merging it again gave another tree.", step.onto)
    return merged


async def commit_edits(run: Run, lane: int, parent: str, edits: list[records.Edit], message: str) -> str:
    """The tracker commit, made in a lane that is at `parent`. It changes ticket files and nothing else."""
    repo, path = run.repo, run.lanes[lane].path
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
    tip = await repo.resolve(f"refs/heads/{run.branch}")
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
        for edit in landing.edits:
            tracker.apply(Path(ledger.history.started.root), edit)
        ledger.append(records.Landed(ticket))
        return True
    checkout = Path(landing.checkout)
    maybe_written = not untouched and repo.objects.has(landing.new) and checkout in await repo.checkouts()
    if maybe_written and await repo.resolve("HEAD", checkout) == landing.old:
        await forward.undo(repo, checkout, landing.old, landing.new, began)
    ledger.append(records.Undone(ticket))
    return False

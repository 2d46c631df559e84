"""A candidate's steps before landing: the merge, the commands, the judge, its own review, and the user's approval."""

import re
from dataclasses import replace

from frontier.agents.reports import rule_on
from frontier.errors import GitError
from frontier.git import merge, worktrees
from frontier.ledger import records
from frontier.model.reports import Mark, Role, Ruling, Verdict
from frontier.run import calls, lanes, review
from frontier.run.assignment import BASE_TRAILER, Assignment, digest
from frontier.run.context import Accepted, Approval, Rejection, Run
from frontier.run.jobs import Site, command
from frontier.schedule.messages import Advance, Cause, Passed
from frontier.text import count, listed, one_line

MOST_MEASURED = 2000  # files in a diffstat
_CHECKS = re.compile(
    r"(^|[/._-])(tests?|specs?|e2e|fixtures|snapshots|conftest|ci)([/._-]|$)|[a-z](Tests?|Spec)[./]|^\.github/"
    r"|(^|/)(Makefile|GNUmakefile|justfile|package\.json|go\.mod|pom\.xml|setup\.py|noxfile\.py|CMakeLists\.txt)$"
    r"|\.(toml|cfg|ini|mk|sh|gradle|kts|\w+proj|sln|props)$|\.config\.\w+$|(^|/)(tsconfig|\.eslintrc)[^/]*$"
)


async def merge_step(run: Run, step: Advance) -> Passed:
    assignment = run.assignments[step.ticket]
    await lanes.reset_for_hooks(run, step, step.onto)
    commit = await _merge(run, step)
    changed = run.changed[step.ticket] = frozenset(run.repo.objects.paths(step.onto, commit))
    if not changed and (assignment.role is Role.FIXER or not run.config.judge):
        why = "" if assignment.role is Role.FIXER else ", and with judge = false nothing can show that it is done"
        raise Rejection(Cause.UNMET, f"Its branch changes nothing{why}.")
    exclusive = {name for other in _touched(run, step) if other.validation for name in other.exclusive}
    return Passed(step.ticket, step.lane, step.step, commit, tuple(sorted(exclusive)))


async def _merge(run: Run, step: Advance) -> str:
    """Merge the branch in the lane, which is at `step.onto`. A branch with nothing to land gets no merge commit."""
    assignment, path = run.assignments[step.ticket], run.lanes[step.lane].path
    fork = await run.fork(step.base, step.head)
    kept, dropped = run.files.sort(fork, step.head, assignment.footprint)
    if not kept:
        return step.onto
    fixed = [change.path for change in dropped]
    try:
        conflicts = await merge.merge(run.repo, path, step.head, merge_message(run, assignment), fixed, step.onto)
    except GitError as error:
        raise Rejection(Cause.FATAL, "git or a hook rejected its merge.", error.output) from None
    if conflicts:
        raise Rejection(Cause.CONFLICT, f"It conflicts with accepted work in {listed(conflicts, 4)}.")
    commit = run.repo.objects.commit(await worktrees.head(run.repo, path))
    if commit.id != step.onto and commit.parents != (step.onto, step.head):  # the user may have merged it by hand
        raise Rejection(Cause.FATAL, "A hook changed its merge into some other commit.")
    return commit.id


def merge_message(run: Run, assignment: Assignment) -> str:
    return "\n".join([assignment.subject, "", *assignment.trailers, f"{BASE_TRAILER}: {run.started.base}"])


async def test_step(run: Run, step: Advance) -> Passed:
    assignment, lane, site = run.assignments[step.ticket], run.lanes[step.lane], _site(run, step)
    others, lane.trusted = _touched(run, step), False
    try:
        await worktrees.fill_submodules(run.repo, lane.path, run.repo.root)
    except GitError as error:
        raise Rejection(Cause.RED, "It points a submodule at a commit that cannot be fetched.", error.output) from None
    if run.repo.has_hooks:
        await worktrees.switch(run.repo, lane.path, step.commit)  # what is tested is the commit, not a hook's edits
    await lanes.furnish(run, lane, site, run.feature_files(assignment, *others))
    objects = run.repo.objects
    changes = objects.changes(step.onto, step.commit)[:MOST_MEASURED]
    files = tuple(records.FileStat(change.path, *objects.line_counts(change)) for change in changes)
    run.ledger.append(records.Measured(step.ticket, files))
    for script in run.commands(assignment, *others):
        await command(run, site, script)
    return Passed(step.ticket, step.lane, step.step)


async def judge_step(run: Run, step: Advance) -> Passed:
    assignment = run.assignments[step.ticket]
    if assignment.role is Role.FIXER:
        others = _touched(run, step)
    else:
        rulings = await _judge(run, step, assignment)
        run.ledger.append(records.Judged(step.ticket, tuple(rulings)))
        _refuse_unmet(rulings, "", must_be_met=not run.changed[step.ticket])
        conflicted = run.history.tickets[step.ticket].conflicted_with
        others = [run.accepted[id].assignment for id in conflicted if id in run.accepted]
    for other in others:
        if other.parts:
            _refuse_unmet(await _judge(run, step, other), f" of {other.id}, which it touches,", must_be_met=False)
    return Passed(step.ticket, step.lane, step.step)


async def _judge(run: Run, step: Advance, about: Assignment) -> list[Ruling]:
    assignment = run.assignments[step.ticket]
    changes = run.repo.objects.changes(step.onto, step.commit)
    prompt = run.prompts.render(
        Role.JUDGE,
        about=about,
        assignment=assignment,
        parts=[(run.files.relative(part.path), part) for part in about.parts if part.text != about.brief],
        onto=step.onto,
        changed=[change.path for change in changes],
        checks=[(c.path, "changed" if c.new else "deleted") for c in changes if c.old and _CHECKS.search(c.path)],
        declared=review.declared(run, step.ticket),
        passed=run.commands(about),
    )
    key = f"judge:{digest(about.digest, _code(run, step))}"
    question = calls.Question(Role.JUDGE, key, prompt, label="" if about is assignment else about.id)
    site = replace(_site(run, step), about=about)
    return rule_on(
        about.criteria, await calls.insist(run, site, question, lambda: lanes.lent(run, step.lane, step.commit))
    )


def _refuse_unmet(rulings: list[Ruling], whose: str, must_be_met: bool) -> None:
    if unmet := [r for r in rulings if r.verdict is Mark.UNMET or (must_be_met and r.verdict is not Mark.MET)]:
        some = count(len(unmet), "criterion", "criteria")
        start = "Its branch changes nothing, and the" if must_be_met else "The"
        detail = "\n".join(f"{r.n}. {r.text}\n   {r.evidence}" for r in unmet)
        raise Rejection(Cause.UNMET, f"{start} judge found {some}{whose} unmet: {one_line(unmet[0].text, 100)}", detail)


async def review_step(run: Run, step: Advance) -> Passed:
    async with lanes.lent(run, step.lane, step.commit):
        report = await review.one_change(run, _site(run, step), step.onto, step.commit, _code(run, step))
    if report.verdict is not Verdict.SHIP:
        reason = f"Its reviewer objects: {one_line(report.findings[0].text, 200)}"
        raise Rejection(Cause.OBJECTION, reason, "\n".join(map(review.describe, report.findings)))
    return Passed(step.ticket, step.lane, step.step)


async def approve_step(run: Run, step: Advance) -> Passed:
    assert run.options.approve
    approval = Approval(
        step.ticket, lambda: review.diff(run, step.onto, step.commit), step.after.detail if step.after else ""
    )
    answered = await run.options.approve(run.history, approval)
    run.ledger.append(answered)
    if answered.answer == "back":
        raise Rejection(Cause.NOTE, "You sent it back.", answered.note)
    if answered.answer != "land":
        raise Rejection(Cause.WAIT, "You left it waiting. Its branch is kept, and the same command offers it again.")
    return Passed(step.ticket, step.lane, step.step)


def _site(run: Run, step: Advance) -> Site:
    return Site(run.lanes[step.lane].path, run.slot(step.lane), step.ticket, run.assignments[step.ticket])


def _code(run: Run, step: Advance) -> str:
    """Names the candidate's tree, ticket files aside."""
    base = run.started.base
    return base + run.repo.objects.change_hash(base, step.commit, run.files.is_ticket)


def _touched(run: Run, step: Advance) -> list[Assignment]:
    """Tickets under this candidate whose changed files or Boundary it touches."""
    paths = run.changed[step.ticket]
    under = [*run.accepted.values(), *(Accepted(run.assignments[id], run.changed[id]) for id in step.ahead)]

    def in_boundary(other: Assignment) -> bool:
        return bool(other.ticket) and not other.footprint.everywhere and any(map(other.footprint.allows, paths))

    return [other.assignment for other in under if not paths.isdisjoint(other.files) or in_boundary(other.assignment)]

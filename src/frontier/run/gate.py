"""The review gate: review a change, send one fix worker, confirm, and again while the rounds last."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from frontier.ledger import records
from frontier.ledger.history import History
from frontier.model.footprint import Footprint
from frontier.model.reports import Finding, Report, Role, Verdict
from frontier.run import driver, review
from frontier.run.assignment import Assignment, slug, subject
from frontier.run.context import Rejection, Run
from frontier.schedule.messages import Outcome
from frontier.text import count, listed

FIXES_TRAILER = "Frontier-Fixes"


@dataclass(frozen=True)
class Gate:
    base: str
    base_ref: str
    spec: Sequence[Assignment]
    footprint: Footprint  # where the fix worker may write
    fix_rounds: int
    fix_minor: bool = True  # also after a SHIP


async def pass_through(run: Run, gate: Gate, tip: str) -> None:
    while hash := run.repo.objects.change_hash(gate.base, tip, run.files.is_ticket):
        last, change = run.history.review, review.Change(gate.base, tip, hash, gate.spec)
        if not last or last.void or not change.was_seen_by(last):
            await _review(run, gate, change)
        to_fix = [finding for finding in run.history.open_findings if not finding.belongs]
        verdict = run.history.reviews[-1].verdict
        if not to_fix or verdict in (None, Verdict.RETHINK) or (verdict is Verdict.SHIP and not gate.fix_minor):
            return
        if run.history.fix_rounds >= gate.fix_rounds:
            return
        fixes = _fixes(run, gate, to_fix)
        tip = await driver.drive(run, [driver.node(run, fixes)], tip)
        if run.history.tickets[fixes].outcome is not Outcome.ACCEPTED:
            return
    if (last := run.history.review) and last.hash:  # the change was taken back, and its findings with it
        run.ledger.append(records.Reviewed(Verdict.SHIP, last.round + 1, "", gate.base_ref, gate.base, tip))


async def _review(run: Run, gate: Gate, change: review.Change) -> None:
    run.ledger.append(records.Reviewing(change.hash))
    history = run.history
    # A void review of this same change said nothing, so the one before it is what has been answered.
    prior = next((r for r in reversed(history.reviews) if r.verdict or not change.was_seen_by(r)), None)
    earlier = history.open_findings
    if history.review and history.started.kind == "review" and history.review.base_ref != gate.base_ref:
        prior, earlier = None, []  # they are about another change altogether
    fixer = _fixed_since(run, prior, change.head) if prior else ""
    report: Report | None
    if prior and fixer and not prior.void:
        try:
            report, void = await review.lead(run, change, {}, earlier, fixer), []
        except Rejection as rejection:
            report, void = None, [rejection.reason]
    else:
        report, void = await review.whole(run, change, earlier)
    goes_on = prior is not None and (bool(fixer) or prior.verdict is not Verdict.SHIP)
    findings = [finding for finding in history.reviews[-1].findings if finding.fixed] if goes_on else []
    findings += _still_listed(earlier, report, prior, change, by_fixer=bool(fixer))
    findings = [_placed(run, gate, finding) for finding in findings]
    verdict = report.verdict if report else None
    if verdict is Verdict.SHIP and any(f.severity == "blocker" and not f.fixed for f in findings):
        verdict = Verdict.NEEDS_WORK
    elif verdict is Verdict.SHIP and void:
        verdict = None
    round = prior.round + (not change.was_seen_by(prior)) if prior and goes_on else 1
    aside = tuple(path for path in run.repo.objects.paths(change.base, change.head) if run.files.is_ticket(path))
    where = (change.hash, gate.base_ref, change.base, change.head, aside)
    run.ledger.append(records.Reviewed(verdict, round, *where, tuple(findings), tuple(void), change.spec_hash))


def _fixed_since(run: Run, prior: records.Reviewed, tip: str) -> str:
    """The round of fixes that is all that has happened since that review, if there is one."""
    for id, ticket in run.history.tickets.items():
        if ticket.plan.role is Role.FIXER and (landed := ticket.landed):
            known = all(map(run.repo.objects.has, (prior.head, landed.new)))
            if known and run.files.same_code(prior.head, landed.old) and run.files.same_code(landed.new, tip):
                return id
    return ""


def _still_listed(
    earlier: list[Finding], report: Report | None, prior: records.Reviewed | None, change: review.Change, by_fixer: bool
) -> Iterator[Finding]:
    """The open findings and the new. One that the lead leaves out is fixed, if anything could have fixed it."""
    found = report.findings if report else ()
    # An objection that names no place clears nothing.
    answered = report and report.verdict and (report.verdict is Verdict.SHIP or any(new.file for new in found))
    for n, finding in enumerate(earlier, 1):
        if any(_stands_for(new, n, finding) for new in found):
            continue
        if not answered:
            yield finding
        elif prior:  # else no lead had upheld it, and this one has dropped it
            yield replace(finding, fixed=not change.was_seen_by(prior) and not (by_fixer and finding.belongs))
    yield from (replace(finding, n=None) for finding in found)


def _stands_for(new: Finding, n: int, earlier: Finding) -> bool:
    """Without a number, a finding in the same file that is as grave may be the earlier one in other words."""
    as_grave = new.severity == "blocker" or earlier.severity == "minor"
    return new.n == n or (new.n is None and new.file == earlier.file and as_grave)


def _placed(run: Run, gate: Gate, finding: Finding) -> Finding:
    file = finding.file
    if finding.fixed or (not file and gate.footprint.everywhere):
        return finding
    if not file:
        return replace(finding, belongs="It names no file, so it cannot be placed in a footprint.")
    if file.startswith(("/", "../")):
        return replace(finding, belongs="It is outside the repository.")
    if run.files.is_protected(file, gate.footprint):
        return replace(finding, belongs="It is in a ticket or in frontier's settings, which only you may change.")
    if gate.footprint.allows(file):
        return replace(finding, belongs="")
    owners = [id for id, a in run.assignments.items() if not a.footprint.everywhere and a.footprint.allows(file)]
    whose = f"It belongs to ticket {listed(owners)}" if owners else "It needs a ticket of its own"
    return replace(finding, belongs=f"{whose}: it is outside the footprints of what this run merged.")


def _fixes(run: Run, gate: Gate, findings: list[Finding]) -> str:
    """Plan the next round of fixes, and return its id. One that did not land is taken up again."""
    round = 1 + sum(t.plan.role is Role.FIXER and t.landed is not None for t in run.history.tickets.values())
    id, title, name = f"review-fixes-{round}", "Review fixes", run.started.name
    run.assignments[id] = Assignment(
        id=id,
        title=title,
        role=Role.FIXER,
        name=id,
        group=slug(name),
        subject=subject(run.config.subjects.fixes, id, title),
        trailers=(f"{FIXES_TRAILER}: {slug(name)}/{round}",),
        footprint=gate.footprint,
        brief="\n".join(f"{n}. {review.describe(finding)}" for n, finding in enumerate(findings, 1)),
    )
    run.ledger.append(records.Planned(id, title, role=Role.FIXER))
    return id


def blocks(history: History) -> str:
    """Why the last review fails the run, or ""."""
    if (last := history.review) and last.void:
        return f"The review is void. {last.void[0]}"
    blockers = sum(finding.severity == "blocker" for finding in history.open_findings)
    if last and blockers and last.verdict is not Verdict.RETHINK:
        return count(blockers, "blocking finding remains.", "blocking findings remain.")
    return ""


def waits(history: History) -> str:
    """Why the review needs the user, or ""."""
    if history.review and history.review.verdict is Verdict.RETHINK:
        return "The review asks for a major rethink. Nothing was sent to be fixed."
    fixes = (t for t in history.tickets.values() if t.in_scope and t.plan.role is Role.FIXER)
    return next((ticket.reason for ticket in fixes if ticket.outcome is Outcome.WAITING), "")

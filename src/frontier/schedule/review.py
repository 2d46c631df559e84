"""The rounds of a review: when to read the change, what the verdict is, and whether to send a fix worker."""

from collections.abc import Iterator
from dataclasses import replace

from frontier.model.events import Diff, ReviewDone
from frontier.model.ids import fixes_id
from frontier.model.instructions import Reviewed, RunReview, TicketPlanned
from frontier.model.reports import Finding, Report, Role, Severity, Verdict
from frontier.schedule.nodes import ReviewPolicy
from frontier.schedule.state import RunState


def withdrawal(gate: ReviewPolicy, state: RunState, diff: Diff) -> Reviewed | None:
    """For an empty diff: if there was a change, it has been taken back, and its findings with it."""
    last = state.review
    if last and last.hash:
        return Reviewed(Verdict.SHIP, last.round + 1, "", gate.base_ref, diff.base, diff.head)
    return None


def has_verdict(state: RunState, diff: Diff) -> bool:
    """Running again cannot turn a verdict into a pass."""
    last = state.review
    return last is not None and not last.void and last.is_about(diff)


def order_review(gate: ReviewPolicy, state: RunState, diff: Diff) -> RunReview:
    if not state.review or _has_other_base(gate, state):
        return RunReview(state.next_order, diff)
    open_findings = tuple(state.review.open_findings)
    prior = _prior(gate, state, diff)
    if prior is None:
        return RunReview(state.next_order, diff, open_findings)
    return RunReview(state.next_order, diff, open_findings, prior.head, may_confirm=not prior.void)


def conclude(gate: ReviewPolicy, state: RunState, diff: Diff, heard: ReviewDone) -> Reviewed:
    prior = _prior(gate, state, diff)
    findings: list[Finding] = []
    round = 1
    if prior and (heard.after_fixes or prior.verdict is not Verdict.SHIP):  # it goes on from the last
        findings += state.reviews[-1].fixed_findings
        round = prior.round if prior.is_about(diff) else prior.round + 1
    findings += _carried_over(heard, prior, diff)
    if heard.report:
        findings += (replace(finding, n=None) for finding in heard.report.findings)
    verdict = _verdict(heard, findings)
    if verdict not in (None, Verdict.SHIP) and all(finding.fixed for finding in findings):
        findings.append(Finding("", None, Severity.BLOCKER, f"{verdict}, with no reason given."))
    return Reviewed(
        verdict=verdict,
        round=round,
        hash=diff.hash,
        base_ref=gate.base_ref,
        base=diff.base,
        head=diff.head,
        aside=diff.aside,
        findings=tuple(findings),
        void=heard.void,
        spec=diff.spec,
    )


def to_fix(state: RunState) -> list[Finding]:
    """What a fix worker would be given now."""
    findings = state.review.to_fix if state.review else []
    proof = state.red_proof
    if proof is None:
        return findings
    text = f"In a fresh clone, with nothing left from earlier builds, {proof.red}\n{proof.detail}"
    return [Finding("", None, Severity.BLOCKER, text), *findings]


def next_fixes(gate: ReviewPolicy, state: RunState) -> TicketPlanned | None:
    """The round of fixes that the review and the proof call for. One that did not land is taken up again."""
    verdict = state.review.verdict if state.review else None
    if not to_fix(state) or verdict is Verdict.RETHINK:
        return None
    if not state.red_proof and (verdict is None or (verdict is Verdict.SHIP and not gate.fix_minor)):
        return None
    if state.fix_rounds_used >= gate.fix_rounds:
        return None
    round = len([landing for landing in state.fixes.values() if landing]) + 1
    return TicketPlanned(fixes_id(round), "Review fixes", role=Role.FIXER, fix_round=round)


def _has_other_base(gate: ReviewPolicy, state: RunState) -> bool:
    return gate.per_base and state.review is not None and state.review.base_ref != gate.base_ref


def _prior(gate: ReviewPolicy, state: RunState, diff: Diff) -> Reviewed | None:
    """The review that has been answered. A void one of this same change said nothing."""
    if _has_other_base(gate, state):
        return None
    for review in reversed(state.reviews):
        if review.verdict or not review.is_about(diff):
            return review
    return None


def _verdict(heard: ReviewDone, findings: list[Finding]) -> Verdict | None:
    if heard.report is None:
        return None
    if heard.report.verdict is Verdict.SHIP:
        if any(finding.severity is Severity.BLOCKER and not finding.fixed for finding in findings):
            return Verdict.NEEDS_WORK
        if heard.void:
            return None
    return heard.report.verdict


def _carried_over(heard: ReviewDone, prior: Reviewed | None, diff: Diff) -> Iterator[Finding]:
    """The open findings that the lead did not list again. A blocker is fixed only if it says so, with evidence."""
    report = heard.report or Report()
    # An objection that names no place clears nothing.
    names_a_place = any(new.file for new in report.findings) or any(not ruling.fixed for ruling in report.rulings)
    answered = report.verdict is Verdict.SHIP or (report.verdict is not None and names_a_place)
    for n, finding in enumerate(heard.open_findings, 1):
        if any(_stands_for(new, n, finding) for new in report.findings):
            continue
        rulings = [ruling.fixed for ruling in report.rulings if ruling.n == n]
        if not answered or not all(rulings):
            yield finding
        elif prior:  # else no lead had upheld it, and this one has dropped it
            could_be_fixed = not prior.is_about(diff) and not (heard.after_fixes and finding.belongs)
            yield replace(finding, fixed=could_be_fixed and (bool(rulings) or finding.severity is Severity.MINOR))


def _stands_for(new: Finding, n: int, old: Finding) -> bool:
    """Without a number, a finding in the same file may be the old one in other words. A milder one is not."""
    if new.severity is Severity.MINOR and old.severity is Severity.BLOCKER:
        return False
    if new.n is not None:
        return new.n == n
    return new.file == old.file

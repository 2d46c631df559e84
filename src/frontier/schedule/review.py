"""The rounds of a review: when to read the change, what the verdict is, and whether to send a fix worker."""

from collections.abc import Iterator
from dataclasses import replace

from frontier.model.events import Diff, ReviewDone
from frontier.model.ids import fixes_id
from frontier.model.instructions import Reviewed, RunReview, TicketPlanned
from frontier.model.reports import Finding, Report, Role, Severity, Verdict
from frontier.schedule.limits import ReviewPolicy
from frontier.schedule.state import RunState


def verdict_on_empty_change(policy: ReviewPolicy, state: RunState, diff: Diff) -> Reviewed | None:
    """Return a SHIP that clears the findings of a change which has been taken back, or None if there was none."""
    last = state.review
    if last and last.hash:
        return Reviewed(Verdict.SHIP, last.round + 1, "", policy.base_ref, diff.base, diff.head)
    return None


def has_verdict(state: RunState, diff: Diff) -> bool:
    """Return whether this very change has a whole verdict. Running again must not turn that into a pass."""
    last = state.review
    return last is not None and not last.void and last.is_about(diff)


def review_order(policy: ReviewPolicy, state: RunState, diff: Diff) -> RunReview:
    """Return the order to review a change, with the findings that earlier reviews have left open."""
    if not state.review or _has_other_base(policy, state):
        return RunReview(state.next_order, diff)
    open_findings = tuple(state.review.open_findings)
    previous = _previous_review(policy, state, diff)
    if previous is None:
        return RunReview(state.next_order, diff, open_findings)
    return RunReview(state.next_order, diff, open_findings, previous.head, may_confirm=not previous.void)


def make_verdict(policy: ReviewPolicy, state: RunState, diff: Diff, done: ReviewDone) -> Reviewed:
    """Return the verdict that follows from the lead's report and from the findings that were open before."""
    previous = _previous_review(policy, state, diff)
    findings: list[Finding] = []
    round = 1
    if previous and (done.after_fixes or previous.verdict is not Verdict.SHIP):  # this goes on from the last review
        findings += state.reviews[-1].fixed_findings
        round = previous.round if previous.is_about(diff) else previous.round + 1
    findings += _carry_over_findings(done, previous, diff)
    if done.report:
        findings += (replace(finding, n=None) for finding in done.report.findings)
    verdict = _effective_verdict(done, findings)
    if verdict not in (None, Verdict.SHIP) and all(finding.fixed for finding in findings):
        findings.append(Finding("", None, Severity.BLOCKER, f"{verdict}, with no reason given."))
    return Reviewed(
        verdict=verdict,
        round=round,
        hash=diff.hash,
        base_ref=policy.base_ref,
        base=diff.base,
        head=diff.head,
        aside=diff.aside,
        findings=tuple(findings),
        void=done.void,
        spec=diff.spec,
    )


def findings_to_fix(state: RunState) -> list[Finding]:
    """Return what a fix worker would be given now: a red final check, and the review's open findings."""
    findings = state.review.findings_to_fix if state.review else []
    proof = state.red_proof
    if proof is None:
        return findings
    text = f"In a fresh clone, with nothing left from earlier builds, {proof.red}\n{proof.detail}"
    return [Finding("", None, Severity.BLOCKER, text), *findings]


def next_round_of_fixes(policy: ReviewPolicy, state: RunState) -> TicketPlanned | None:
    """Return the round of fixes that the review and the proof call for. One that did not land is taken up again."""
    verdict = state.review.verdict if state.review else None
    if not findings_to_fix(state) or verdict is Verdict.RETHINK:
        return None
    if not state.red_proof and (verdict is None or (verdict is Verdict.SHIP and not policy.fix_minor)):
        return None
    if state.fix_rounds_used >= policy.fix_rounds:
        return None
    round = len([landing for landing in state.fixes.values() if landing]) + 1
    return TicketPlanned(fixes_id(round), "Review fixes", role=Role.FIXER, fix_round=round)


def _has_other_base(policy: ReviewPolicy, state: RunState) -> bool:
    """Return whether the last review was from another base, so that its findings do not apply."""
    return policy.per_base and state.review is not None and state.review.base_ref != policy.base_ref


def _previous_review(policy: ReviewPolicy, state: RunState, diff: Diff) -> Reviewed | None:
    """Return the review that this one follows. A void review of the same change said nothing, and is passed over."""
    if _has_other_base(policy, state):
        return None
    for review in reversed(state.reviews):
        if review.verdict or not review.is_about(diff):
            return review
    return None


def _effective_verdict(done: ReviewDone, findings: list[Finding]) -> Verdict | None:
    """Return the lead's verdict, except that a SHIP does not stand beside an open blocker or a missing report."""
    if done.report is None:
        return None
    if done.report.verdict is Verdict.SHIP:
        if any(finding.severity is Severity.BLOCKER and not finding.fixed for finding in findings):
            return Verdict.NEEDS_WORK
        if done.void:
            return None
    return done.report.verdict


def _carry_over_findings(done: ReviewDone, previous: Reviewed | None, diff: Diff) -> Iterator[Finding]:
    """Yield the open findings that the lead did not list again. A blocker is fixed only if the lead rules so."""
    report = done.report or Report()
    # An objection that names no place clears nothing.
    names_a_place = any(new.file for new in report.findings) or any(not ruling.fixed for ruling in report.rulings)
    answered = report.verdict is Verdict.SHIP or (report.verdict is not None and names_a_place)
    for n, finding in enumerate(done.open_findings, 1):
        if any(_repeats_finding(new, n, finding) for new in report.findings):
            continue
        rulings = [ruling.fixed for ruling in report.rulings if ruling.n == n]
        if not answered or not all(rulings):
            yield finding
        elif previous:  # else no lead had upheld the finding, and this one has dropped it
            could_be_fixed = not previous.is_about(diff) and not (done.after_fixes and finding.belongs)
            yield replace(finding, fixed=could_be_fixed and (bool(rulings) or finding.severity is Severity.MINOR))


def _repeats_finding(new: Finding, n: int, old: Finding) -> bool:
    """Return whether a new finding takes the place of open finding number `n`. A milder finding never does."""
    return new.n == n and not (new.severity is Severity.MINOR and old.severity is Severity.BLOCKER)

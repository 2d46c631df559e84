"""The judge: a fresh agent's evidence for each criterion, on the merged tree."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from frontier.agents.reports import match_rulings
from frontier.model.assignments import Assignment, digest
from frontier.model.events import Abort, AbortReason, Cause, Passed, Rejection
from frontier.model.facts import FeedbackJudged, Judged
from frontier.model.ids import GOAL_ID, TicketId
from frontier.model.reports import CriterionResult, Report, Role, Ruling
from frontier.model.results import SuiteFinding, SuiteFindingKind
from frontier.model.tickets import Ticket
from frontier.steps.command_results import MAX_NAMED_TESTS
from frontier.steps.effects import AgentQuery, Effects, ask_for_report
from frontier.steps.lane import cross_checks, ticket_edits
from frontier.steps.lane.candidate_request import CandidateRequest, code_key
from frontier.steps.lane.check_files import find_check_files
from frontier.steps.lane_jobs import lane_context, set_up_lane
from frontier.steps.project import Project
from frontier.text import join_items, one_line, pluralize
from frontier.workspace.lanes import Lane

_CRITERIA_ON_TESTS = {
    SuiteFindingKind.SKIPPED: "The work asked for calls for skipping tests that ran before.",
    SuiteFindingKind.GONE: "Tests that no longer run were only renamed or moved, or the work asked for ends them.",
    SuiteFindingKind.BROKEN: "The work asked for changes what the old tests expect, and so they fail or do not load.",
    SuiteFindingKind.IDLE: "The work asked for needs no test that fails without it: every new one passes anyway.",
}
_FAULTS_IN_TESTS = {
    SuiteFindingKind.SKIPPED: "It skipped {tests} that ran before",
    SuiteFindingKind.GONE: "It removed {tests} that ran before",
    SuiteFindingKind.BROKEN: "Its code breaks {tests} as written before",
    SuiteFindingKind.IDLE: "It added {tests} that would pass without its change",
}


@dataclass(frozen=True)
class _Section:
    """One ticket's part of the prompt."""

    assignment: Assignment
    is_earlier: bool
    parts: list[tuple[str, Ticket]]  # each task, after its path
    criteria: list[tuple[int, str, Ruling | None]]  # each criterion's number, text, and earlier ruling if any


async def judge(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """Have the judge rule on a candidate's criteria, and on those of the earlier tickets that it may break.

    One call does both. Raises a Rejection if a criterion is unmet.
    """
    assignment = request.assignment
    own, earlier = _select_assignments(request)
    if not own and not earlier and not request.test_findings:
        return request.passed()
    rulings = iter(await _ask_judge(request, project, lane, effects, [*own, *earlier]))
    own_rulings = list(itertools.islice(rulings, len(assignment.criteria) if own else 0))
    on_earlier = {other.id: list(itertools.islice(rulings, len(other.criteria))) for other in earlier}
    on_tests = list(rulings)
    if own or on_tests:
        effects.record(Judged(request.candidate.id, tuple(own_rulings), tuple(on_tests)))
    if assignment.feedback:
        effects.record(FeedbackJudged(request.candidate.id, tuple(own_rulings), assignment.answers))
    _refuse_unless_tests_are_accounted_for(own_rulings, on_tests, request.test_findings)
    if own:
        _refuse_unless_done(request, project, own_rulings)
    _refuse_if_broken(request, on_earlier)
    return request.passed()


async def judge_early(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> None:
    """Call the judge in a lane of its own while the check runs, so that `judge` finds the answer paid for."""
    candidate = request.candidate
    own, earlier = _select_assignments(request)
    if not own and not earlier:
        return
    assignments = (request.assignment, *request.touched)
    await lane.reset(candidate.commit)
    await set_up_lane(
        project, lane, effects, lane_context(lane, request.assignment), project.feature_files(*assignments)
    )
    checks = find_check_files(
        project, candidate, [project.setup_in(lane.path).script, *project.checks_for(*assignments)]
    )
    await _ask_judge(replace(request, checks=checks), project, lane, effects, [*own, *earlier], early=True)


async def judge_before_last_finding(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> None:
    """Call the judge in the tested lane while the new tests are tried. `judge` asks again only if they prove idle."""
    own, earlier = _select_assignments(request)
    if own or earlier:
        with contextlib.suppress(Rejection):  # it gave no report, which `judge` deals with
            await _ask_judge(request, project, lane, effects, [*own, *earlier])


def _select_assignments(request: CandidateRequest) -> tuple[list[Assignment], list[Assignment]]:
    """Return the assignments to judge: the candidate's own, and the earlier ones.

    A ticket is judged with those that it conflicted with, and fixes by all the tickets that they touch. A merge of
    other people's commits is judged with both, if an agent has had to work on it.
    """
    if request.assignment.incoming:
        if not request.had_agent:
            return [], []
        own = [request.assignment]
        earlier = tuple({other.id: other for other in (*request.conflicted, *request.touched)}.values())
    elif request.assignment.has_own_criteria:
        own, earlier = [request.assignment], request.conflicted
    else:
        own, earlier = [], request.touched
    return own, list(filter(_can_be_judged_again, earlier))


def _can_be_judged_again(earlier: Assignment) -> bool:
    return bool(earlier.parts) or earlier.id == GOAL_ID


def _refuse_unless_tests_are_accounted_for(
    own: list[Ruling], on_tests: list[Ruling], findings: Sequence[SuiteFinding]
) -> None:
    """Raise a Rejection unless each finding about the tests is met. It has the other unmet criteria too."""
    pairs = zip(on_tests, findings, strict=True)
    refused = [(ruling, finding) for ruling, finding in pairs if ruling.verdict is not CriterionResult.MET]
    if not refused:
        return
    lines = [_list_rulings([ruling for ruling in own if ruling.verdict is CriterionResult.UNMET])]
    lines += (
        f"{_describe_fault(finding)}: {_name_tests(finding)}\n   {ruling.evidence}" for ruling, finding in refused
    )
    _, first = refused[0]
    name = one_line(first.tests[0], 100) + (f" and {first.total - 1} more" if first.total > 1 else "")
    reason = f"{_describe_fault(first)}, and the judge did not allow that: {name}"
    raise Rejection(Cause.UNMET, reason, "\n".join(lines).strip())


def _describe_fault(finding: SuiteFinding) -> str:
    return _FAULTS_IN_TESTS[finding.kind].format(tests=pluralize(finding.total, "test"))


def _name_tests(finding: SuiteFinding) -> str:
    others = finding.total - len(finding.tests)
    return "; ".join(finding.tests) + (f"; and {others} more" if others else "")


def _refuse_if_broken(request: CandidateRequest, rulings: dict[TicketId, list[Ruling]]) -> None:
    """Raise a Rejection if a criterion of an earlier ticket is unmet now, unless it was never met."""
    broken = {}
    for id, ticket_rulings in rulings.items():
        never_met = {
            ruling.text for ruling in request.evidence.get(id, ()) if ruling.verdict is not CriterionResult.MET
        }
        if unmet := [
            ruling
            for ruling in ticket_rulings
            if ruling.verdict is CriterionResult.UNMET and ruling.text not in never_met
        ]:
            broken[id] = unmet
    if broken:
        unmet = list(itertools.chain(*broken.values()))
        what = f"The judge found {_count_criteria(unmet)} of {join_items(list(broken))}, which it touches, unmet"
        raise _unmet_rejection(what, unmet)


def _refuse_unless_done(request: CandidateRequest, project: Project, rulings: list[Ruling]) -> None:
    """Raise a Rejection for an unmet criterion, or Abort if the candidate was tested with the wrong boxes ticked."""
    not_met = [ruling for ruling in rulings if ruling.verdict is not CriterionResult.MET]
    if not_met and not request.candidate.changed:
        what = f"Its branch changes nothing, and the judge found {_count_criteria(not_met)} unmet"
        raise _unmet_rejection(what, not_met)
    if unmet := [ruling for ruling in rulings if ruling.verdict is CriterionResult.UNMET]:
        raise _unmet_rejection(f"The judge found {_count_criteria(unmet)} unmet", unmet)
    assignment = request.assignment
    tested = ticket_edits.closing_edits(project, assignment, request.candidate.unticked)
    earned = ticket_edits.closing_edits(project, assignment, [ruling.n for ruling in not_met])
    if earned != tested and ticket_edits.preview_edits(project, assignment, earned) != ticket_edits.preview_edits(
        project, assignment, tested
    ):
        reason = "It was tested with other boxes ticked than the judge has found evidence for."
        raise Abort(AbortReason.TICKET_CHANGED, reason)


async def _ask_judge(
    request: CandidateRequest,
    project: Project,
    lane: Lane,
    effects: Effects,
    assignments: list[Assignment],
    early: bool = False,
) -> list[Ruling]:
    """Return the judge's rulings on the assignments' criteria and then on the tests, numbered straight through."""
    candidate = request.candidate
    criteria = [criterion for assignment in assignments for criterion in assignment.criteria]
    inspected = await cross_checks.narrow_to_agents_work(request, project)
    on_tests = [_criterion_for(finding, inspected, project) for finding in request.test_findings]
    prompt = project.prompts.render(
        Role.JUDGE,
        assignment=request.assignment,
        sections=list(_build_sections(request, project, assignments)),
        on_tests=list(enumerate(on_tests, len(criteria) + 1)),
        onto=candidate.start,
        changed=candidate.changed,
        checks=request.checks,
        setup=project.changed_setup(candidate.start, candidate.commit),
        conflicts=request.conflicts,
        resolver_edits=request.resolver_edits,
        leftovers=request.leftovers,
        left_out=[path for path in request.left_out if path not in candidate.changed],
        declared=request.declared,
        early=early,
        **project.document_prompt_values(),
        **project.results_prompt_values(request.assignment),
        decisions=request.decisions,
        passed=project.checks_for(request.assignment, *request.touched),
    )
    wordings = [assignment.digest for assignment in assignments]
    answers = [f"{answer.n} {answer.text}" for answer in request.assignment.answers]
    key = f"judge:{digest(*wordings, code_key(project, candidate), *on_tests, *answers)}"
    context = replace(
        lane_context(lane, request.assignment), around_agent_call=partial(lane.lend_to_agent, candidate.commit)
    )
    query = AgentQuery(Role.JUDGE, key, prompt)
    criteria += on_tests
    report = await ask_for_report(project, effects, context, query, partial(_describe_missing_rulings, len(criteria)))
    return match_rulings(criteria, report)


def _criterion_for(finding: SuiteFinding, request: CandidateRequest, project: Project) -> str:
    """Return the criterion on which the judge rules for one finding about the tests."""
    criterion = f"{_CRITERIA_ON_TESTS[finding.kind]} {pluralize(finding.total, 'test')}: {_name_tests(finding)}"
    if finding.kind not in (SuiteFindingKind.BROKEN, SuiteFindingKind.IDLE):
        return criterion
    # Which files are tests is a guess from their paths, so the judge must be able to overrule it.
    files = one_line(join_items(cross_checks.list_test_files(request, project), MAX_NAMED_TESTS), 2000)
    return (
        f"{criterion}. The files that were taken for tests, by their paths alone: {files}. "
        "If one of those is really product code, and that explains the result, this is met."
    )


def _describe_missing_rulings(total: int, report: Report) -> str:
    """Return which criteria a report skips, or "". That is the judge's fault, and not the worker's."""
    ruled = {ruling.n for ruling in report.criteria}
    missing = [str(n) for n in range(1, total + 1) if n not in ruled]
    return f"Its report has no verdict on criterion {join_items(missing, 30)}." if missing else ""


def _build_sections(request: CandidateRequest, project: Project, assignments: list[Assignment]) -> Iterator[_Section]:
    numbers = itertools.count(1)
    for assignment in assignments:
        parts = [
            (project.files.relative(part.path), part) for part in assignment.parts if part.text != assignment.brief
        ]
        is_earlier = assignment is not request.assignment
        before = {ruling.text: ruling for ruling in request.evidence.get(assignment.id, ())} if is_earlier else {}
        criteria = [(next(numbers), text, before.get(text)) for text in assignment.criteria]
        yield _Section(assignment, is_earlier, parts, criteria)


def _count_criteria(rulings: list[Ruling]) -> str:
    return pluralize(len(rulings), "criterion", "criteria")


def _unmet_rejection(what: str, unmet: list[Ruling]) -> Rejection:
    return Rejection(Cause.UNMET, f"{what}: {one_line(unmet[0].text, 100)}", _list_rulings(unmet))


def _list_rulings(rulings: list[Ruling]) -> str:
    return "\n".join(f"{ruling.n}. {ruling.text}\n   {ruling.evidence}" for ruling in rulings)

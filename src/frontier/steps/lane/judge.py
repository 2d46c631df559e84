"""The judge: a fresh agent's evidence for each criterion, on the merged tree."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from frontier.agents.reports import match_rulings
from frontier.model.assignments import Assignment, digest
from frontier.model.events import Abort, AbortReason, Cause, Passed, Rejection
from frontier.model.facts import Judged
from frontier.model.ids import TicketId
from frontier.model.reports import CriterionResult, Report, Role, Ruling
from frontier.model.tickets import Ticket
from frontier.steps import commands
from frontier.steps.effects import Effects, Question, ask_for_report
from frontier.steps.lane import tracker
from frontier.steps.lane.check_files import check_files
from frontier.steps.lane.common import CandidateRequest, code_name, site_in
from frontier.steps.project import Project
from frontier.text import join_items, one_line, pluralize
from frontier.workspace.lanes import Lane


@dataclass(frozen=True)
class _Section:
    """One ticket's part of the prompt."""

    about: Assignment
    is_earlier: bool
    parts: list[tuple[str, Ticket]]  # its tasks, each after its path
    criteria: list[tuple[int, str, Ruling | None]]  # each with its number, and the ruling on which it was accepted


async def judge(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """One call rules on the candidate's own criteria, and again on those of the earlier tickets that it may break."""
    assignment = request.assignment
    own, earlier = _to_judge(request)
    if not own and not earlier:
        return request.passed()
    rulings = iter(await _rule(request, project, lane, effects, [*own, *earlier]))
    if own:
        own_rulings = list(itertools.islice(rulings, len(assignment.criteria)))
        effects.record(Judged(request.candidate.id, tuple(own_rulings)))
        _refuse_unless_done(request, project, own_rulings)
    _refuse_if_broken(request, {other.id: list(itertools.islice(rulings, len(other.criteria))) for other in earlier})
    return request.passed()


async def judge_early(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> None:
    """In a lane of its own, beside the check. `judge` then finds the answer paid for."""
    candidate = request.candidate
    own, earlier = _to_judge(request)
    if not own and not earlier:
        return
    held_to = (request.assignment, *request.touched)
    await lane.reset(candidate.commit)
    await commands.set_up(project, lane, effects, site_in(lane, request.assignment), project.feature_files(*held_to))
    checks = check_files(
        project.repo.objects, candidate, [project.setup_in(lane.path).script, *project.commands(*held_to)]
    )
    await _rule(replace(request, checks=checks), project, lane, effects, [*own, *earlier], early=True)


def _to_judge(request: CandidateRequest) -> tuple[list[Assignment], list[Assignment]]:
    """A ticket is judged with those that it conflicted with, and fixes by all the tickets that they touch."""
    if request.assignment.has_own_criteria:
        return [request.assignment], [other for other in request.conflicted if other.parts]
    return [], [other for other in request.touched if other.parts]


def _refuse_if_broken(request: CandidateRequest, rulings: dict[TicketId, list[Ruling]]) -> None:
    """A criterion that was never met cannot have been broken."""
    broken = {}
    for id, of_ticket in rulings.items():
        never_met = {
            ruling.text for ruling in request.evidence.get(id, ()) if ruling.verdict is not CriterionResult.MET
        }
        if unmet := [
            ruling for ruling in of_ticket if ruling.verdict is CriterionResult.UNMET and ruling.text not in never_met
        ]:
            broken[id] = unmet
    if broken:
        unmet = list(itertools.chain(*broken.values()))
        raise _unmet(f"The judge found {_some(unmet)} of {join_items(list(broken))}, which it touches, unmet", unmet)


def _refuse_unless_done(request: CandidateRequest, project: Project, rulings: list[Ruling]) -> None:
    not_met = [ruling for ruling in rulings if ruling.verdict is not CriterionResult.MET]
    if not_met and not request.candidate.changed:
        raise _unmet(f"Its branch changes nothing, and the judge found {_some(not_met)} unmet", not_met)
    if unmet := [ruling for ruling in rulings if ruling.verdict is CriterionResult.UNMET]:
        raise _unmet(f"The judge found {_some(unmet)} unmet", unmet)
    assignment = request.assignment
    tested = tracker.closing(project, assignment, request.candidate.unticked)
    right = tracker.closing(project, assignment, [ruling.n for ruling in not_met])
    if right != tested and tracker.results(project, assignment, right) != tracker.results(project, assignment, tested):
        reason = "It was tested with other boxes ticked than the judge has found evidence for."
        raise Abort(AbortReason.TICKET_CHANGED, reason)


async def _rule(
    request: CandidateRequest,
    project: Project,
    lane: Lane,
    effects: Effects,
    judged: list[Assignment],
    early: bool = False,
) -> list[Ruling]:
    """On all their criteria, numbered straight through."""
    candidate = request.candidate
    prompt = project.prompts.render(
        Role.JUDGE,
        assignment=request.assignment,
        sections=list(_sections(request, project, judged)),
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
        **project.quoted_documents(),
        decisions=request.decisions,
        passed=project.commands(request.assignment, *request.touched),
    )
    key = f"judge:{digest(*(about.digest for about in judged), code_name(project, candidate))}"
    site = replace(site_in(lane, request.assignment), lent=partial(lane.lend_to_agent, candidate.commit))
    question = Question(Role.JUDGE, key, prompt)
    criteria = [criterion for about in judged for criterion in about.criteria]
    report = await ask_for_report(project, effects, site, question, partial(_what_is_left_out, len(criteria)))
    return match_rulings(criteria, report)


def _what_is_left_out(total: int, report: Report) -> str:
    """That is the judge's fault, and no worker's."""
    ruled = {ruling.n for ruling in report.criteria}
    missing = [str(n) for n in range(1, total + 1) if n not in ruled]
    return f"Its report has no verdict on criterion {join_items(missing, 30)}." if missing else ""


def _sections(request: CandidateRequest, project: Project, judged: list[Assignment]) -> Iterator[_Section]:
    numbers = itertools.count(1)
    for about in judged:
        parts = [(project.files.relative(part.path), part) for part in about.parts if part.text != about.brief]
        is_earlier = about is not request.assignment
        before = {ruling.text: ruling for ruling in request.evidence.get(about.id, ())} if is_earlier else {}
        criteria = [(next(numbers), text, before.get(text)) for text in about.criteria]
        yield _Section(about, is_earlier, parts, criteria)


def _some(rulings: list[Ruling]) -> str:
    return pluralize(len(rulings), "criterion", "criteria")


def _unmet(what: str, unmet: list[Ruling]) -> Rejection:
    detail = "\n".join(f"{ruling.n}. {ruling.text}\n   {ruling.evidence}" for ruling in unmet)
    return Rejection(Cause.UNMET, f"{what}: {one_line(unmet[0].text, 100)}", detail)

"""The judge: a fresh agent's evidence for each criterion, on the merged tree."""

from frontier.agents.reports import rule_on
from frontier.model.assignments import Assignment, digest
from frontier.model.events import Cause, Passed, Rejection
from frontier.model.facts import Judged
from frontier.model.reports import Mark, Role, Ruling
from frontier.steps.effects import Effects, Question, ask_for_report
from frontier.steps.lane import tracker
from frontier.steps.lane.common import CandidateRequest, code_name, site_in
from frontier.steps.project import Project
from frontier.text import count, one_line
from frontier.workspace.lanes import Lane


async def judge(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    others = request.touched
    if request.assignment.has_own_criteria:
        others = request.conflicted
        rulings = await _rule(request, project, lane, effects, request.assignment)
        effects.record(Judged(request.candidate.id, tuple(rulings)))
        _refuse_unless_done(request, project, rulings)
    for other in others:
        if not other.parts:
            continue
        rulings = await _rule(request, project, lane, effects, other)
        if unmet := [ruling for ruling in rulings if ruling.verdict is Mark.UNMET]:
            raise _unmet(f"The judge found {_some(unmet)} of {other.id}, which it touches, unmet", unmet)
    return request.passed()


def _refuse_unless_done(request: CandidateRequest, project: Project, rulings: list[Ruling]) -> None:
    not_met = [ruling for ruling in rulings if ruling.verdict is not Mark.MET]
    if not_met and not request.candidate.changed:
        raise _unmet(f"Its branch changes nothing, and the judge found {_some(not_met)} unmet", not_met)
    if unmet := [ruling for ruling in rulings if ruling.verdict is Mark.UNMET]:
        raise _unmet(f"The judge found {_some(unmet)} unmet", unmet)
    assignment = request.assignment
    tested = tracker.closing(project, assignment, request.candidate.unticked)
    right = tracker.closing(project, assignment, [ruling.n for ruling in not_met])
    if right != tested and tracker.results(project, assignment, right) != tracker.results(project, assignment, tested):
        raise Rejection(Cause.STALE, "It was tested with other boxes ticked than the judge has found evidence for.")


async def _rule(
    request: CandidateRequest, project: Project, lane: Lane, effects: Effects, about: Assignment
) -> list[Ruling]:
    candidate = request.candidate
    prompt = project.prompts.render(
        Role.JUDGE,
        about=about,
        assignment=request.assignment,
        parts=[(project.files.relative(part.path), part) for part in about.parts if part.text != about.brief],
        onto=candidate.start,
        changed=candidate.changed,
        checks=request.checks,
        conflicts=request.conflicts,
        resolver_edits=request.resolver_edits,
        leftovers=request.leftovers,
        left_out=[path for path in request.left_out if path not in candidate.changed],
        declared=request.declared,
        passed=project.commands(about),
    )
    key = f"judge:{digest(about.digest, code_name(project, candidate))}"
    question = Question(Role.JUDGE, key, prompt, label="" if about is request.assignment else about.id)
    site = site_in(lane, about)
    report = await ask_for_report(project, effects, site, question, lambda: lane.lent_to_agent(candidate.commit))
    return rule_on(about.criteria, report)


def _some(rulings: list[Ruling]) -> str:
    return count(len(rulings), "criterion", "criteria")


def _unmet(what: str, unmet: list[Ruling]) -> Rejection:
    detail = "\n".join(f"{ruling.n}. {ruling.text}\n   {ruling.evidence}" for ruling in unmet)
    return Rejection(Cause.UNMET, f"{what}: {one_line(unmet[0].text, 100)}", detail)

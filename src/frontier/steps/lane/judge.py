"""The judge: a fresh agent's evidence for each criterion, on the merged tree."""

import re

from frontier.agents.reports import rule_on
from frontier.model.assignments import Assignment, digest
from frontier.model.events import Cause, Passed, Rejection
from frontier.model.facts import Judged
from frontier.model.reports import Mark, Role, Ruling
from frontier.steps.effects import Effects, Question, ask_for_report
from frontier.steps.lane.common import CandidateRequest, code_name, site_in
from frontier.steps.project import Project
from frontier.text import count, one_line
from frontier.workspace.lanes import Lane

_CHECKS = re.compile(
    r"(^|[/._-])(tests?|specs?|e2e|fixtures|snapshots|conftest|ci)([/._-]|$)|[a-z](Tests?|Spec)[./]|^\.github/"
    r"|(^|/)(Makefile|GNUmakefile|justfile|package\.json|go\.mod|pom\.xml|setup\.py|noxfile\.py|CMakeLists\.txt)$"
    r"|\.(toml|cfg|ini|mk|sh|gradle|kts|\w+proj|sln|props)$|\.config\.\w+$|(^|/)(tsconfig|\.eslintrc)[^/]*$"
)


async def judge(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    others = request.touched
    if request.assignment.has_own_criteria:
        others = request.conflicted
        rulings = await _rule(request, project, lane, effects, request.assignment)
        effects.record(Judged(request.candidate.id, tuple(rulings)))
        if request.candidate.changed:
            _refuse("The judge found {some} unmet", [ruling for ruling in rulings if ruling.verdict is Mark.UNMET])
        else:
            not_met = [ruling for ruling in rulings if ruling.verdict is not Mark.MET]
            _refuse("Its branch changes nothing, and the judge found {some} unmet", not_met)
    for other in others:
        if other.parts:
            rulings = await _rule(request, project, lane, effects, other)
            unmet = [ruling for ruling in rulings if ruling.verdict is Mark.UNMET]
            _refuse("The judge found {some} of {id}, which it touches, unmet", unmet, other.id)
    return request.passed()


async def _rule(
    request: CandidateRequest, project: Project, lane: Lane, effects: Effects, about: Assignment
) -> list[Ruling]:
    candidate = request.candidate
    changes = project.repo.objects.changes(candidate.parent, candidate.commit)
    altered_checks = [change for change in changes if change.old and _CHECKS.search(change.path)]
    prompt = project.prompts.render(
        Role.JUDGE,
        about=about,
        assignment=request.assignment,
        parts=[(project.files.relative(part.path), part) for part in about.parts if part.text != about.brief],
        onto=candidate.parent,
        changed=candidate.changed,
        checks=[(change.path, "changed" if change.new else "deleted") for change in altered_checks],
        declared=request.declared,
        passed=project.commands(about),
    )
    key = f"judge:{digest(about.digest, code_name(project, candidate))}"
    question = Question(Role.JUDGE, key, prompt, label="" if about is request.assignment else about.id)
    site = site_in(lane, about)
    report = await ask_for_report(project, effects, site, question, lambda: lane.lent_to_agent(candidate.commit))
    return rule_on(about.criteria, report)


def _refuse(sentence: str, unmet: list[Ruling], id: str = "") -> None:
    if unmet:
        start = sentence.format(some=count(len(unmet), "criterion", "criteria"), id=id)
        detail = "\n".join(f"{ruling.n}. {ruling.text}\n   {ruling.evidence}" for ruling in unmet)
        raise Rejection(Cause.UNMET, f"{start}: {one_line(unmet[0].text, 100)}", detail)

"""One reviewer reads one candidate, before it lands."""

from dataclasses import replace

from frontier.model.assignments import digest
from frontier.model.events import Cause, Passed, Rejection
from frontier.model.reports import Role, Verdict
from frontier.steps.effects import Effects, Question
from frontier.steps.lane.common import CandidateRequest, code_name, site_in
from frontier.steps.project import Project
from frontier.steps.review import material
from frontier.text import one_line
from frontier.workspace.lanes import Lane


async def review(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    candidate = request.candidate
    scratch = effects.scratch(lane.slot)
    spec = [request.assignment, *(other for other in request.touched if other.sensitive)]
    prompt = project.prompts.render(
        Role.REVIEWER,
        lens="",
        focus=" ".join(project.config.review.lenses.values()),
        declared=request.declared,
        objections=request.objections,
        **await material.for_prompt(project, scratch, candidate.start, candidate.commit, spec, request.decisions),
    )
    key = f"review:{digest(request.assignment.digest, code_name(project, candidate))}"
    site = replace(site_in(lane, request.assignment), lent=lambda: lane.lend_to_agent(candidate.commit))
    report = await material.ask_for_findings(project, effects, site, Question(Role.REVIEWER, key, prompt))
    if report.verdict is not Verdict.SHIP:
        reason = f"Its reviewer objects: {one_line(report.findings[0].text, 200)}"
        raise Rejection(Cause.OBJECTION, reason, "\n".join(map(str, report.findings)))
    return request.passed()

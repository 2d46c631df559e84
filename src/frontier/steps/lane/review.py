"""One reviewer reads one candidate, before it lands."""

from dataclasses import replace

from frontier.model.assignments import digest
from frontier.model.events import Cause, Passed, Rejection
from frontier.model.reports import Role, Verdict
from frontier.steps.effects import AgentQuery, Effects
from frontier.steps.lane.candidate_request import CandidateRequest, code_key
from frontier.steps.lane_jobs import lane_context
from frontier.steps.project import Project
from frontier.steps.review import reviewers
from frontier.text import one_line
from frontier.workspace.lanes import Lane


async def review(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """Have one reviewer read a candidate through every lens. Raises a Rejection unless the verdict is SHIP."""
    candidate = request.candidate
    scratch = effects.scratch(lane.slot)
    spec = [request.assignment, *(other for other in request.touched if other.sensitive)]
    prompt = project.prompts.render(
        Role.REVIEWER,
        lens="",
        focus=" ".join(project.config.review.lenses.values()),
        declared=request.declared,
        objections=request.objections,
        **await reviewers.build_prompt_values(
            project, scratch, candidate.start, candidate.commit, spec, request.decisions
        ),
    )
    key = f"review:{digest(request.assignment.digest, code_key(project, candidate))}"
    context = replace(
        lane_context(lane, request.assignment), around_agent_call=lambda: lane.lend_to_agent(candidate.commit)
    )
    report = await reviewers.ask_for_findings(project, effects, context, AgentQuery(Role.REVIEWER, key, prompt))
    if report.verdict is not Verdict.SHIP:
        reason = f"Its reviewer objects: {one_line(report.findings[0].text, 200)}"
        raise Rejection(Cause.OBJECTION, reason, "\n".join(map(str, report.findings)))
    return request.passed()

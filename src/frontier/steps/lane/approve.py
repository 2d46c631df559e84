"""Putting a candidate that is ready to land to the user."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from frontier.model.events import Candidate, Cause, Passed, Rejection
from frontier.model.facts import ApprovalAnswered, ApprovalChoice, Recorder
from frontier.steps.lane.common import CandidateRequest
from frontier.steps.project import Project
from frontier.steps.review import material


@dataclass(frozen=True)
class Approval:
    candidate: Candidate
    diff: Callable[[], Awaitable[str]]
    dissent: str


AskUser = Callable[[Approval], Awaitable[ApprovalAnswered]]


async def approve(request: CandidateRequest, project: Project, ask_user: AskUser, record: Recorder) -> Passed:
    candidate = request.candidate
    approval = Approval(
        candidate, lambda: material.patch(project, candidate.start, candidate.commit), request.order.dissent
    )
    answered = await ask_user(approval)
    record(answered)
    if answered.answer is ApprovalChoice.BACK:
        raise Rejection(Cause.NOTE, "You sent it back.", answered.note)
    if answered.answer is not ApprovalChoice.LAND:
        raise Rejection(Cause.WAIT, "You left it waiting. Its branch is kept, and the same command offers it again.")
    return request.passed()

"""Asking the user whether a candidate that has passed may land."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from frontier.model.events import Candidate, Cause, Passed, Rejection
from frontier.model.facts import ApprovalAnswered, ApprovalChoice, Recorder
from frontier.steps.lane.candidate_request import CandidateRequest
from frontier.steps.project import Project
from frontier.steps.review import reviewers


@dataclass(frozen=True)
class Approval:
    """What the user is shown before a landing."""

    candidate: Candidate
    diff: Callable[[], Awaitable[str]]
    dissent: str  # the reviewer's objection, which the worker did not accept


AskUser = Callable[[Approval], Awaitable[ApprovalAnswered]]


async def approve(request: CandidateRequest, project: Project, ask_user: AskUser, record: Recorder) -> Passed:
    """Ask the user whether to land a candidate. Raises a Rejection unless the answer is yes."""
    candidate = request.candidate
    approval = Approval(
        candidate, lambda: reviewers.read_patch(project, candidate.start, candidate.commit), request.order.dissent
    )
    answered = await ask_user(approval)
    record(answered)
    if answered.answer is ApprovalChoice.BACK:
        raise Rejection(Cause.NOTE, "You sent it back.", answered.note)
    if answered.answer is not ApprovalChoice.LAND:
        raise Rejection(Cause.WAIT, "You left it waiting. Its branch is kept, and the same command offers it again.")
    return request.passed()

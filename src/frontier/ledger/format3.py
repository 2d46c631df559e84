"""Reading format 3, line by line, as format 4. The file itself is never rewritten."""

from collections.abc import Iterator

from frontier.ledger.records import Line

NEW_NAMES = {
    "Answered": "ApprovalAnswered",
    "Asked": "QuestionAsked",
    "Called": "AgentCalled",
    "CutOff": "JobCutOff",
    "Disposable": "DisposableFiles",
    "Edited": "TicketEdited",
    "Exited": "CommandExited",
    "Grounded": "SpeculativeBase",
    "Heard": "ReviewDone",
    "Kept": "WorktreeKept",
    "LaneOpening": "LanePlanned",
    "Measured": "ChangeMeasured",
    "Opened": "WorktreeSetUp",
    "Opening": "WorktreePlanned",
    "Paused": "AgentPaused",
    "Placed": "JobPlaced",
    "Planned": "TicketPlanned",
    "Ran": "CommandStarted",
    "Removed": "WorktreeRemoved",
    "Removing": "WorktreeRemoving",
    "Renamed": "TicketsRenamed",
    "Replied": "AgentReplied",
    "Reused": "AnswerReused",
    "Reviewing": "RunReview",
    "Settle": "FinishTicket",
}
_ABORT_REASONS = ("moved", "stale", "too-soon", "cancelled")  # format 3 had them among the causes of a setback
_WITHOUT_EVENT = ("Prepare", "Discard", "WarmUp", "JudgeEarly", "ReviewEarly", "CallOff")  # they changed no state
_NO_CANDIDATE = 0


def migrate(line: Line) -> Iterator[Line]:
    """Yield the lines of format 4 that stand for one line of format 3."""
    if line["type"] in _WITHOUT_EVENT:
        return
    line = line | {"type": NEW_NAMES.get(line["type"], line["type"])}
    if line["type"] == "Setback" and line["cause"] in _ABORT_REASONS:
        line |= {"type": "Aborted", "why": line["cause"]}
    if line["type"] == "Work" and line.get("rests_on"):  # its base was a scratch commit, which never lands
        line["ahead"] = [_NO_CANDIDATE]
    for key in ("after", "setback"):
        if line.get(key) and line[key]["cause"] in _ABORT_REASONS:  # only an eager worker's triage was sent back so
            line[key] = line[key] | {"cause": "triage"}
    yield line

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


def migrate(line: Line) -> Iterator[Line]:
    yield line | {"type": NEW_NAMES.get(line["type"], line["type"])}

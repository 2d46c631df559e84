"""What frontier replies to an item of feedback that it has dealt with."""

from frontier.model.feedback import WorkState
from frontier.model.reports import CriterionResult, Ruling
from frontier.report.export.markdown import escape

MAX_LENGTH = 4000  # characters, of an answer and of the evidence
_DONE = {
    WorkState.NO_CHANGE: "This is already so, at",
    WorkState.AS_LANDED: "Done in",
    WorkState.REBASED: "Done, as of",
}


def render_reply(ruling: Ruling, answer: str, commit: str, state: WorkState) -> str:
    """Return the reply as Markdown. `answer` is the worker's, if it has left the code as it was for this item."""
    evidence = escape(ruling.evidence, MAX_LENGTH)
    is_met = ruling.verdict is CriterionResult.MET
    if state is WorkState.CHANGED_AGAIN:
        what = f"Not changed. {escape(answer, MAX_LENGTH)}" if answer else f"This was worked on, as of {commit[:12]}."
        return f"{what}\n\nThe code has changed since, so a person must check it. It was judged like this: {evidence}"
    if answer:
        checked = f"Checked at {commit[:12]}" if is_met else "A person must check this"
        return f"Not changed. {escape(answer, MAX_LENGTH)}\n\n{checked}: {evidence}"
    if not is_met:
        return f"Changed in {commit[:12]}, but a person must check it: {evidence}"
    return f"{_DONE[state]} {commit[:12]}.\n\nEvidence: {evidence}"

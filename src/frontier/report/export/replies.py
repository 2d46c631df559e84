"""What frontier replies to an item of feedback that it has dealt with."""

from frontier.model.reports import CriterionResult, Ruling
from frontier.report.export.markdown import escape

MAX_LENGTH = 4000  # characters, of an answer and of the evidence


def render_reply(ruling: Ruling, answer: str, commit: str, has_changed: bool) -> str:
    """Return the reply as Markdown. `answer` is the worker's, if it has left the code as it was for this item."""
    evidence = escape(ruling.evidence, MAX_LENGTH)
    is_met = ruling.verdict is CriterionResult.MET
    if answer:
        checked = f"Checked at {commit[:12]}" if is_met else "A person must check this"
        return f"Not changed. {escape(answer, MAX_LENGTH)}\n\n{checked}: {evidence}"
    if not is_met:
        return f"Changed in {commit[:12]}, but a person must check it: {evidence}"
    done = f"Done in {commit[:12]}." if has_changed else f"This is already so, at {commit[:12]}."
    return f"{done}\n\nEvidence: {evidence}"

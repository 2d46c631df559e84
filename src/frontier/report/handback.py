"""The hand-back: what needs the user, then what was done."""

from frontier.run.history import History
from frontier.run.review import describe
from frontier.text import last_lines, one_line


def handback(history: History) -> str:
    lines = []
    for ticket in history.scope:
        lines.append(
            f"{ticket.plan.ticket} {ticket.outcome or 'waiting'}: {one_line(ticket.reason or ticket.plan.title, 500)}"
        )
        if ticket.detail:
            lines += [f"  | {line}" for line in last_lines(ticket.detail, 8).split("\n")]
        if ticket.place:
            lines.append(f"  kept: {ticket.place.worktree} on {ticket.place.branch} {ticket.kept}")
    for finding in history.review.findings if history.review else ():
        lines.append(f"{'fixed' if finding.fixed else 'unfixed'} {one_line(describe(finding))} {finding.belongs}")
    if history.ended:
        lines.append(f"{history.ended.outcome}. {one_line(history.ended.reason, 500)}")
    return "\n".join(lines)

"""A run's result as the JSON object of `--json`."""

from typing import Any

from frontier.run.history import History, JobHistory, TicketHistory, cost
from frontier.schedule.messages import Outcome

FORMAT = 1


def result(history: History) -> dict[str, Any]:
    review = history.review
    return {
        "format": FORMAT,
        "outcome": history.ended.outcome if history.ended else "interrupted",
        "reason": history.ended.reason if history.ended else "",
        "cost_usd": _cost(list(history.jobs.values())),
        "tickets": [_ticket(ticket) for ticket in history.scope],
        "review": review
        and {
            "verdict": review.verdict,
            "findings": [
                {"file": f.file, "line": f.line, "severity": f.severity, "text": f.text, "fixed": f.fixed}
                | {"belongs": f.belongs or None}
                for f in review.findings
            ],
            "void": list(review.void),
            "round": review.round,
            "hash": review.hash,
            "base_ref": review.base_ref,
            "base": review.base,
            "head": review.head,
        },
        "notices": history.notices,
    }


def _ticket(ticket: TicketHistory) -> dict[str, Any]:
    return {
        "id": ticket.plan.ticket,
        "title": ticket.plan.title,
        "outcome": ticket.outcome or Outcome.WAITING,
        "reason": ticket.reason or (None if ticket.outcome else "The run was interrupted."),
        "branch": ticket.branch or None,
        "head": ticket.head or None,
        "merge": (ticket.landed and ticket.landed.merge) or None,
        "worktree": ticket.place.worktree if ticket.place else None,
        "checkpoints": ticket.checkpoints,
        "criteria": [{"text": r.text, "verdict": r.verdict, "evidence": r.evidence} for r in ticket.criteria],
        "dissent": (ticket.landed and ticket.landed.dissent) or None,
        "cost_usd": _cost(ticket.jobs),
    }


def _cost(jobs: list[JobHistory]) -> float | None:
    amount, whole = cost(jobs)
    return round(amount, 6) if whole else None

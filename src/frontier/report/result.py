"""A run's result as the JSON object of `--json`."""

import json
import re
from typing import Any

from frontier.ledger.history import History, JobHistory, TicketHistory, cost
from frontier.report import words
from frontier.schedule.messages import Outcome

FORMAT = 1


def result(history: History) -> dict[str, Any]:
    review = history.review
    return {
        "format": FORMAT,
        "outcome": words.outcome(history).replace("dead", "interrupted"),
        "reason": history.ended.reason if history.ended else "",
        "cost_usd": _cost(list(history.jobs.values())),
        "tickets": [_ticket(history, ticket) for ticket in history.scope],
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
            "current": words.verdict_holds(history),
        },
        "notices": history.notices,
    }


def as_json(data: dict[str, Any]) -> str:
    """A CI runner obeys `##[` anywhere in a line, so that is spelled with an escape."""
    return re.sub(r"#(?=#(vso)?\[)", r"\\u0023", json.dumps(data, indent=2))


def _ticket(history: History, ticket: TicketHistory) -> dict[str, Any]:
    standing = words.standing(history, ticket)
    unsettled = standing in ("pending", "stopped")
    cut_short = "The run was interrupted." if words.outcome(history) in ("interrupted", "dead") else None
    return {
        "id": ticket.plan.ticket,
        "title": ticket.plan.title,
        "outcome": Outcome.WAITING if unsettled else standing,
        "reason": ticket.reason or ((cut_short or (history.ended and history.ended.reason)) if unsettled else None),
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

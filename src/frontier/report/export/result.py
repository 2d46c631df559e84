"""A run as the JSON objects of `--json`: its result, and the fuller one of `frontier status`."""

import json
import re
from typing import Any

from frontier.report import words
from frontier.report.view import CostView, ReviewView, RunView, TicketView

FORMAT = 1
_UNSETTLED = ("pending", "stopped")


def as_json(data: dict[str, Any]) -> str:
    """A CI runner obeys `##[` anywhere in a line, so that is spelled with an escape."""
    return re.sub(r"#(?=#(vso)?\[)", r"\\u0023", json.dumps(data, indent=2))


def result(run: RunView) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "outcome": "interrupted" if run.outcome == "dead" else run.outcome,
        "reason": run.reason,
        "cost_usd": _cost(run.cost),
        "tickets": [_ticket(run, ticket) for ticket in run.scope],
        "review": _review(run.review) if run.review else None,
        "notices": list(run.notices),
    }


def status_json(run: RunView) -> dict[str, Any]:
    return result(run) | {
        "tickets": [_ticket(run, ticket) | _ticket_status(run, ticket) for ticket in run.scope],
        "state": _state(run),
        "run": run.number,
        "kind": run.kind,
        "name": run.name,
        "branch": run.branch,
        "pid": None if run.ended else run.pid,
        "seconds": round(run.seconds, 1),
        "paused": [{"agent": pause.agent, "until": pause.until, "why": pause.why} for pause in run.pauses],
        "next": words.typed(run.next_step) if run.next_step else None,
    }


def _state(run: RunView) -> str:
    if not run.ended:
        return "live"
    return "dead" if run.outcome == "dead" else "ended"


def _ticket(run: RunView, ticket: TicketView) -> dict[str, Any]:
    return {
        "id": ticket.id,
        "title": ticket.title,
        "outcome": "waiting" if ticket.standing in _UNSETTLED else ticket.standing,
        "reason": _reason(run, ticket),
        "question": ticket.question or None,
        "branch": ticket.branch or None,
        "head": ticket.head or None,
        "merge": ticket.merge or None,
        "worktree": ticket.worktree or None,
        "checkpoints": ticket.checkpoints,
        "criteria": [{"text": r.text, "verdict": r.verdict, "evidence": r.evidence} for r in ticket.criteria],
        "check_files": [path for path, _ in ticket.checks],
        "leftovers": list(ticket.leftovers),
        "set_aside": [f"{moved.folder}/{path}" for moved in ticket.set_aside for path in moved.paths],
        "dissent": ticket.dissent or None,
        "cost_usd": _cost(ticket.cost),
    }


def _reason(run: RunView, ticket: TicketView) -> str | None:
    if ticket.reason:
        return ticket.reason
    if ticket.standing not in _UNSETTLED or not run.ended:
        return None
    if run.outcome in ("interrupted", "dead"):
        return "The run was interrupted."
    return run.reason


def _ticket_status(run: RunView, ticket: TicketView) -> dict[str, Any]:
    action = "" if run.ended else ticket.activity.action
    return {
        "stage": ticket.stage or None,
        "attempt": ticket.activity.attempt,
        "seconds": round(ticket.seconds, 1),
        "activity": action or None,
    }


def _review(review: ReviewView) -> dict[str, Any]:
    findings = [
        {
            "file": finding.file,
            "line": finding.line,
            "severity": finding.severity,
            "text": finding.text,
            "fixed": finding.fixed,
            "belongs": finding.belongs or None,
        }
        for finding in review.findings
    ]
    return {
        "verdict": review.verdict,
        "findings": findings,
        "void": list(review.void),
        "round": review.round,
        "hash": review.hash,
        "base_ref": review.base_ref,
        "base": review.base,
        "head": review.head,
        "current": review.current,
    }


def _cost(cost: CostView) -> float | None:
    return round(cost.usd, 6) if cost.complete else None

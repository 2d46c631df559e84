"""A run as the JSON objects of `--json`: its result, and the fuller one of `frontier status`."""

import json
import re
from collections.abc import Sequence
from typing import Any

from frontier.model.results import NewTests
from frontier.report import display, results_text
from frontier.report.view import CostView, KnownFailuresView, ReviewView, RunView, TicketView

FORMAT = 1
_UNFINISHED_STATES = ("pending", "stopped")


def dump_json(data: dict[str, Any]) -> str:
    """Return the data as JSON text. A CI runner obeys `##[` anywhere in a line, so that is spelled with an escape."""
    return re.sub(r"#(?=#(vso)?\[)", r"\\u0023", json.dumps(data, indent=2))


def result_json(run: RunView) -> dict[str, Any]:
    """Return the JSON object that `run --json` and `report --json` print."""
    return {
        "format": FORMAT,
        "outcome": _outcome(run),
        "reason": run.reason,
        "cost_usd": _known_cost(run.cost),
        "tickets": [_ticket_json(run, ticket) for ticket in run.scope],
        "review": _review_json(run.review) if run.review else None,
        "notices": [*run.notices, *map(results_text.describe_flake_in_full, run.flakes)],
        "known_failures": _known_failures_json(run.known_failures) if run.known_failures else None,
    }


def status_json(run: RunView, open_runs: Sequence[RunView] = ()) -> dict[str, Any]:
    """Return the JSON object that `status --json` prints."""
    return result_json(run) | {
        "tickets": [_ticket_json(run, ticket) | _ticket_status_json(run, ticket) for ticket in run.scope],
        "state": _liveness(run),
        "run": run.number,
        "kind": run.kind,
        "name": run.name,
        "branch": run.branch,
        "pid": None if run.ended else run.pid,
        "seconds": round(run.seconds, 1),
        "paused": [{"agent": pause.agent, "until": pause.until, "why": pause.why} for pause in run.pauses],
        "next": display.shell_line(run.next_step) if run.next_step else None,
        "open": [_open_run_json(each) for each in open_runs],
    }


def _open_run_json(run: RunView) -> dict[str, Any]:
    return {
        "run": run.number,
        "kind": run.kind,
        "name": run.name,
        "branch": run.branch,
        "state": _liveness(run),
        "outcome": _outcome(run),
        "reason": run.reason,
        "questions": [question.ticket for question in run.questions if not question.stored_request],
    }


def _outcome(run: RunView) -> str:
    return "interrupted" if run.outcome == "dead" else run.outcome


def _liveness(run: RunView) -> str:
    """Return "live", "dead" or "ended"."""
    if not run.ended:
        return "live"
    return "dead" if run.outcome == "dead" else "ended"


def _ticket_json(run: RunView, ticket: TicketView) -> dict[str, Any]:
    return {
        "id": ticket.id,
        "title": ticket.title,
        "outcome": "waiting" if ticket.state in _UNFINISHED_STATES else ticket.state,
        "reason": _ticket_reason(run, ticket),
        "question": ticket.question or None,
        "branch": ticket.branch or None,
        "head": ticket.head or None,
        "merge": ticket.merge or None,
        "worktree": ticket.worktree or None,
        "checkpoints": ticket.checkpoints,
        "criteria": [{"text": r.text, "verdict": r.verdict, "evidence": r.evidence} for r in ticket.criteria],
        "new_tests": _new_tests_json(ticket.new_tests) if ticket.new_tests else None,
        "test_findings": [
            {"kind": finding.kind, "tests": list(finding.tests), "total": finding.total, "evidence": finding.evidence}
            for finding in ticket.test_findings
        ],
        "check_files": [path for path, _ in ticket.checks],
        "leftovers": list(ticket.leftovers),
        "set_aside": [f"{moved.folder}/{path}" for moved in ticket.set_aside for path in moved.paths],
        "dissent": ticket.dissent or None,
        "cost_usd": _known_cost(ticket.cost),
    }


def _new_tests_json(new: NewTests) -> dict[str, int]:
    return {
        "total": new.total,
        "failed": new.failed,
        "not_loaded": new.not_loaded,
        "passed": new.passed,
        "not_tried": results_text.count_not_tried(new),
        "existing_failed": new.changed_failed,
    }


def _known_failures_json(known: KnownFailuresView) -> dict[str, int | None]:
    return {"at_start": known.at_start, "remaining": known.remaining}


def _ticket_reason(run: RunView, ticket: TicketView) -> str | None:
    """Return why the ticket did not land, falling back on why the run ended."""
    if ticket.reason:
        return ticket.reason
    if ticket.state not in _UNFINISHED_STATES or not run.ended:
        return None
    if run.outcome in ("interrupted", "dead"):
        return "The run was interrupted."
    return run.reason


def _ticket_status_json(run: RunView, ticket: TicketView) -> dict[str, Any]:
    action = "" if run.ended else ticket.activity.action
    return {
        "stage": ticket.stage or None,
        "attempt": ticket.activity.attempt,
        "seconds": round(ticket.seconds, 1),
        "activity": action or None,
    }


def _review_json(review: ReviewView) -> dict[str, Any]:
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


def _known_cost(cost: CostView) -> float | None:
    """Return the cost in US dollars, or None if some call did not report its cost."""
    return round(cost.usd, 6) if cost.complete else None

"""A plan as the JSON object of `frontier plan --json`."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from frontier.model.tickets import Ticket
from frontier.report.plan.view import EstimateView, ForecastView, PlanView

FORMAT = 1


def plan_json(plan: PlanView) -> dict[str, Any]:
    scope = set(plan.scope)
    tickets = [
        _ticket_json(ticket)
        | {
            "in_scope": ticket.id in scope,
            "waits": plan.graph.waiting.get(ticket.id),
            "set_aside": plan.set_aside.get(ticket.id, ()),
        }
        for ticket in plan.graph.tickets
    ]
    return {
        "format": FORMAT,
        "frontier": plan.frontier,
        "problems": plan.problems,
        "tickets": tickets,
        "feature": plan.feature,
        "scope": plan.scope,
        "task": plan.task or None,
        "longest_chain": plan.longest_chain,
        "useful_jobs": plan.useful_jobs,
        "setup": plan.setup or None,
        "check": plan.check[0] if len(plan.check) == 1 else plan.check or None,
        "skipped": plan.skipped,
        "warnings": [asdict(warning) for warning in plan.warnings],
        "forecast": _forecast_json(plan.forecast) if plan.forecast else None,
    }


def unreadable_plan_json(problems: Iterable[str]) -> dict[str, Any]:
    """Return the JSON object for a plan whose feature or settings could not be read at all."""
    return {"format": FORMAT, "frontier": [], "problems": list(problems), "tickets": []}


def _forecast_json(forecast: ForecastView) -> dict[str, Any]:
    likely = forecast.likely
    return {
        "least_calls": sum(forecast.least_calls.values()),
        "calls_by_role": forecast.least_calls,
        "likely": likely
        and asdict(likely) | {"default": _estimate_json(likely.default), "eager": _estimate_json(likely.eager)},
    }


def _estimate_json(estimate: EstimateView) -> dict[str, Any]:
    return {"seconds": round(estimate.seconds, 1), "cost_usd": estimate.usd and round(estimate.usd, 4)}


def _ticket_json(ticket: Ticket) -> dict[str, Any]:
    return {
        "id": ticket.id,
        "file": ticket.file,
        "title": ticket.title,
        "state": ticket.state,
        "blocked_by": ticket.blocked_by,
        "external": ticket.external,
        "outstanding": ticket.open_external,
        "validation": ticket.validation,
        "boundary": ticket.boundary,
        "exclusive": ticket.exclusive,
        "criteria": [{"text": criterion.text, "ticked": criterion.ticked} for criterion in ticket.criteria],
        "tasks": [_ticket_json(task) for task in ticket.tasks],
    }

"""What a run would do, for a person to read."""

from collections import Counter
from collections.abc import Iterator

from frontier.model.tickets import Ticket, TicketStatus
from frontier.report.plan.view import EstimateView, ForecastView, PlanView
from frontier.report.terminal.layout import wrapped_lines
from frontier.text import join_items, one_line, pluralize, printable


def render_plan(plan: PlanView) -> str:
    from frontier.report.terminal.plan_graph import graph_lines  # imports rich, which a run may never need

    waiting = [line for id, why in plan.graph.waiting.items() for line in _wrap(f"  {id}  ", why)]
    aside = [line for id, notes in plan.set_aside.items() for note in notes for line in _wrap(f"  {id}  ", note)]
    warnings = [line for each in plan.warnings for line in _wrap(f"  {join_items(each.tickets, 4)}  ", each.text)]
    parts = [
        [_heading_line(plan)],
        list(graph_lines(plan)),
        _section("Waiting", waiting),
        _section("Not taken for blockers", aside),
        _section("Tickets in this run", list(_ticket_detail_lines(plan))),
        list(_setup_and_check_lines(plan)) if plan.to_run else [],
        _wrap("Not tickets: ", join_items(list(plan.skipped))) if plan.skipped else [],
        _section("Warnings", warnings),
        list(_summary_lines(plan)),
    ]
    return printable("\n\n".join("\n".join(part) for part in parts if part))


def _heading_line(plan: PlanView) -> str:
    tickets = plan.graph.tickets
    counts = Counter(ticket.state for ticket in tickets)
    states = ", ".join(f"{counts[state]} {state}" for state in TicketStatus if counts[state])
    return f"{one_line(plan.feature)}: {pluralize(len(tickets), 'ticket')} ({states})"


def _ticket_detail_lines(plan: PlanView) -> Iterator[str]:
    to_run = set(plan.to_run)
    for ticket in plan.graph.tickets:
        if ticket.id not in to_run:
            continue
        lines = [*_constraint_lines(ticket, "      "), *_task_lines(ticket, plan.task)]
        if lines:
            yield f"  {ticket.id}  {one_line(ticket.title, 60)}"
            yield from lines


def _task_lines(ticket: Ticket, only: str) -> Iterator[str]:
    """Yield the lines for a ticket's tasks. If `only` names a task, other open tasks are marked as not in this run."""
    for task in ticket.tasks:
        if task.state is TicketStatus.DROPPED:
            continue
        title = one_line(task.title, 45)
        if only and task.id != only and task.state.is_open:
            yield f"      task {task.id} (not in this run): {title}"
        else:
            yield f"      task {task.id} ({task.state}): {title}"
            yield from _constraint_lines(task, "        ")


def _constraint_lines(ticket: Ticket, indent: str) -> Iterator[str]:
    """Yield a ticket's Boundary, Exclusive names and Validation."""
    if ticket.boundary:
        places = [f"not {place[1:]}" if place.startswith("!") else place for place in ticket.boundary]
        yield from _wrap(f"{indent}writes in: ", ", ".join(places))
    if ticket.exclusive:
        yield from _wrap(f"{indent}exclusive: ", ", ".join(ticket.exclusive))
    for script in ticket.validation:
        yield from _script_lines(indent, script)
    for note in ticket.validation_notes:
        yield from _wrap(f"{indent}not run: ", note)


def _script_lines(indent: str, script: str) -> Iterator[str]:
    """Yield a script in full, with hidden characters spelled out: this is what the reader agrees to run."""
    for n, line in enumerate(script.split("\n")):
        visible = "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line)
        prompt = "$" if n == 0 else ">"
        yield f"{indent}{prompt} {visible}"


def _setup_and_check_lines(plan: PlanView) -> Iterator[str]:
    if plan.setup:
        yield "Setup, in each worktree and before each check"
        yield from _script_lines("  ", plan.setup)
    if plan.check:
        yield "Check, on the starting commit and on every merge"
        for command in plan.check:
            yield from _script_lines("  ", command)
    else:
        yield "No check is set. A run needs one: use `frontier init`, or --check."


def _summary_lines(plan: PlanView) -> Iterator[str]:
    if plan.problems:
        yield f"A run would be refused: {pluralize(len(plan.problems), 'problem')} to mend first."
    elif not plan.frontier:
        yield "Nothing can start: every open ticket waits." if plan.graph.waiting else "Nothing is left to do."
    else:
        chain = plan.longest_chain
        steps = " → ".join(chain if len(chain) <= 16 else [*chain[:8], "…", *chain[-4:]])
        yield from _wrap("Starts first:   ", join_items(list(plan.frontier), 16))
        yield from _wrap("Longest chain:  ", f"{steps} ({len(chain)} of {len(plan.to_run)} to run)")
        yield f"Useful jobs:    {plan.useful_jobs} (jobs is {plan.jobs})"
        if plan.forecast:
            yield from _forecast_lines(plan.forecast)


def _forecast_lines(forecast: ForecastView) -> Iterator[str]:
    calls, likely = forecast.least_calls, forecast.likely
    by_role = ", ".join(pluralize(number, role) for role, number in calls.items() if number)
    yield from _wrap("Agent calls:    ", f"at least {sum(calls.values())} ({by_role})")
    if not likely:
        yield "Time and cost:  unknown until this agent has landed a ticket here"
        return
    is_complete = not likely.unmeasured and not likely.unpriced
    default, eager = (_format_estimate(estimate, is_complete) for estimate in (likely.default, likely.eager))
    yield f"Time and cost:  {eager if forecast.is_eager else default}"
    yield f"If not eager:   {default}" if forecast.is_eager else f"With --eager:   {eager}"
    basis = f"{pluralize(likely.tickets, 'ticket')} in {pluralize(likely.runs, 'earlier run')}"
    if likely.unmeasured:
        basis += f", which had no {' or '.join(likely.unmeasured)}: expect more"
    yield from _wrap("Going by:       ", basis)


def _format_estimate(estimate: EstimateView, is_complete: bool) -> str:
    from frontier.report.display import time_and_cost
    from frontier.report.view import CostView  # these load the model of a run, which a first plan does not need

    return f"about {time_and_cost(estimate.seconds, CostView(1, estimate.usd or 0, is_complete))}"


def _section(title: str, lines: list[str]) -> list[str]:
    return [title, *lines] if lines else []


def _wrap(start: str, text: str) -> list[str]:
    indent = " " * (len(start) if len(start) <= 24 else 6)
    return wrapped_lines(text, start, indent)

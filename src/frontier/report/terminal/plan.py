"""What a run would do, for a person to read."""

from collections import Counter
from collections.abc import Iterator

from frontier.model.tickets import Ticket, TicketStatus
from frontier.report.plan_view import ForecastView, OutlayView, PlanView
from frontier.report.terminal.layout import wrapped_lines
from frontier.text import count, listed, one_line, plain


def plan_text(plan: PlanView) -> str:
    from frontier.report.terminal.plan_graph import graph_lines  # it takes rich, which a run may never need

    waiting = [line for id, why in plan.graph.waiting.items() for line in _wrap(f"  {id}  ", why)]
    aside = [line for id, notes in plan.set_aside.items() for note in notes for line in _wrap(f"  {id}  ", note)]
    warnings = [line for each in plan.warnings for line in _wrap(f"  {listed(each.tickets, 4)}  ", each.text)]
    parts = [
        [_heading(plan)],
        list(graph_lines(plan)),
        _titled("Waiting", waiting),
        _titled("Not taken for blockers", aside),
        _titled("Tickets in this run", list(_details(plan))),
        list(_commands(plan)) if plan.to_run else [],
        _wrap("Not tickets: ", listed(list(plan.skipped))) if plan.skipped else [],
        _titled("Warnings", warnings),
        list(_summary(plan)),
    ]
    return plain("\n\n".join("\n".join(part) for part in parts if part))


def _heading(plan: PlanView) -> str:
    tickets = plan.graph.tickets
    counts = Counter(ticket.state for ticket in tickets)
    states = ", ".join(f"{counts[state]} {state}" for state in TicketStatus if counts[state])
    return f"{one_line(plan.feature)}: {count(len(tickets), 'ticket')} ({states})"


def _details(plan: PlanView) -> Iterator[str]:
    for ticket in plan.graph.tickets:
        if ticket.id not in plan.to_run:
            continue
        lines = [*_facts(ticket, "      "), *_tasks(ticket, plan.task)]
        if lines:
            yield f"  {ticket.id}  {one_line(ticket.title, 60)}"
            yield from lines


def _tasks(ticket: Ticket, only: str) -> Iterator[str]:
    for task in ticket.tasks:
        if task.state is TicketStatus.DROPPED:
            continue
        title = one_line(task.title, 45)
        if only and task.id != only and task.state.open:
            yield f"      task {task.id} (not in this run): {title}"
        else:
            yield f"      task {task.id} ({task.state}): {title}"
            yield from _facts(task, "        ")


def _facts(ticket: Ticket, indent: str) -> Iterator[str]:
    if ticket.boundary:
        places = [f"not {place[1:]}" if place.startswith("!") else place for place in ticket.boundary]
        yield from _wrap(f"{indent}writes in: ", ", ".join(places))
    if ticket.exclusive:
        yield from _wrap(f"{indent}exclusive: ", ", ".join(ticket.exclusive))
    for script in ticket.validation:
        yield from _script(indent, script)
    for note in ticket.notes:
        yield from _wrap(f"{indent}not run: ", note)


def _script(indent: str, script: str) -> Iterator[str]:
    """In full, with hidden characters spelled out: this is what the reader agrees to run."""
    for n, line in enumerate(script.split("\n")):
        visible = "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line)
        prompt = "$" if n == 0 else ">"
        yield f"{indent}{prompt} {visible}"


def _commands(plan: PlanView) -> Iterator[str]:
    if plan.setup:
        yield "Setup, in each worktree and before each check"
        yield from _script("  ", plan.setup)
    if plan.check:
        yield "Check, on the starting commit and on every merge"
        yield from _script("  ", plan.check)
    else:
        yield "No check is set. A run needs one: use `frontier init`, or --check."


def _summary(plan: PlanView) -> Iterator[str]:
    if plan.problems:
        yield f"A run would be refused: {count(len(plan.problems), 'problem')} to mend first."
    elif not plan.frontier:
        yield "Nothing can start: every open ticket waits." if plan.graph.waiting else "Nothing is left to do."
    else:
        chain = plan.longest_chain
        steps = " → ".join(chain if len(chain) <= 16 else [*chain[:8], "…", *chain[-4:]])
        yield from _wrap("Starts first:   ", listed(list(plan.frontier), 16))
        yield from _wrap("Longest chain:  ", f"{steps} ({len(chain)} of {len(plan.to_run)} to run)")
        yield f"Useful jobs:    {plan.useful_jobs} (jobs is {plan.jobs})"
        if plan.forecast:
            yield from _forecast(plan.forecast)


def _forecast(forecast: ForecastView) -> Iterator[str]:
    calls, likely = forecast.least_calls, forecast.likely
    by_role = ", ".join(count(number, role) for role, number in calls.items() if number)
    yield from _wrap("Agent calls:    ", f"at least {sum(calls.values())} ({by_role})")
    if not likely:
        yield "Time and cost:  unknown until this agent has landed a ticket here"
        return
    is_whole = not likely.unmeasured and not likely.unpriced
    default, eager = (_outlay(outlay, is_whole) for outlay in (likely.default, likely.eager))
    yield f"Time and cost:  {eager if forecast.is_eager else default}"
    yield f"If not eager:   {default}" if forecast.is_eager else f"With --eager:   {eager}"
    basis = f"{count(likely.tickets, 'ticket')} in {count(likely.runs, 'earlier run')}"
    if likely.unmeasured:
        basis += f", which had no {' or '.join(likely.unmeasured)}: expect more"
    yield from _wrap("Going by:       ", basis)


def _outlay(outlay: OutlayView, is_whole: bool) -> str:
    from frontier.report.view import CostView  # these load the model of a run, which a first plan does not need
    from frontier.report.words import spent

    return f"about {spent(outlay.seconds, CostView(1, outlay.usd or 0, is_whole))}"


def _titled(title: str, lines: list[str]) -> list[str]:
    return [title, *lines] if lines else []


def _wrap(start: str, text: str) -> list[str]:
    indent = " " * (len(start) if len(start) <= 24 else 6)
    return wrapped_lines(text, start, indent)

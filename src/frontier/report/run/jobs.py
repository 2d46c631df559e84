"""Describing one agent call or command, for the page, the logs and the lines of progress."""

from frontier.ledger.history import History
from frontier.ledger.ticket_history import JobHistory
from frontier.model.facts import AgentCalled, CommandExited, CommandPurpose, CommandStarted
from frontier.model.results import SuiteSummary
from frontier.report.run.results import build_failures
from frontier.report.run.usage import build_cost_view, busy_seconds
from frontier.report.view import JobView
from frontier.text import one_line, pluralize


def build_job_view(history: History, job: JobHistory) -> JobView:
    start = job.start
    return JobView(
        ticket=start.ticket,
        name=job_name(start),
        agent=start.agent if isinstance(start, AgentCalled) else "",
        command=start.command if isinstance(start, CommandStarted) else None,
        began=job.began,
        seconds=busy_seconds(history, [job]),
        ending=job_ending(job),
        is_red=isinstance(job.end, CommandExited) and not job.end.ok and not job.is_cross_check,
        is_cross_check=job.is_cross_check,
        failures=build_failures(job),
        cost=build_cost_view([job]),
        log=history.log_path(start.n),
    )


def job_name(start: AgentCalled | CommandStarted) -> str:
    """Return what to call a job, such as "baseline" or "reviewer (bugs)"."""
    if isinstance(start, CommandStarted):
        if start.purpose is CommandPurpose.CROSS_CHECK:
            return "cross-check"
        if start.ticket:
            return "command"
        if start.early:
            return "lane setup"
        return "baseline" if start.order is None else "final check"
    return one_line(f"{start.role} ({start.label})" if start.label else start.role, 60)


def job_ending(job: JobHistory) -> str:
    """Return how a job ended in a few words, such as "exited 1", or "running"."""
    end = job.end
    if end is None:
        return "cut off" if job.ended else "running"
    if isinstance(end, CommandExited):
        if end.timed_out:
            return "timed out"
        return _cross_check_ending(end.tests) if job.is_cross_check else _command_ending(end)
    if end.report:
        return str(end.report.status or end.report.verdict or end.ending)
    return end.why or end.ending


def _command_ending(end: CommandExited) -> str:
    """Return a command's exit code with what its tests did. Where they overrule the code, that is said first."""
    tests, exited = end.tests, f"exited {end.code}"
    if tests is None:
        return exited
    if tests.failures:
        failures = pluralize(tests.total_failures, "failure")
        return f"{exited}, with {failures}" if end.code else f"red with {failures}, though it {exited}"
    if tests.excused:
        return f"green, with {pluralize(tests.excused, 'known failure')} excused"
    if end.code:
        return exited
    skipped = f" and {tests.skipped} skipped" if tests.skipped else ""
    return f"{exited}, with {pluralize(tests.passed, 'test')} passed{skipped}"


def _cross_check_ending(tests: SuiteSummary | None) -> str:
    """Return what a cross-check has found. Its exit code is left out, since its tests are often meant to fail."""
    ran = tests.passed + tests.failed if tests else 0
    if tests is None or not ran:
        return "finished, with no test run"
    return f"finished, with {tests.passed} of {pluralize(ran, 'test')} passed"

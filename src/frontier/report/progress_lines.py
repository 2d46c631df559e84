"""Turning a ledger's records into lines of progress."""

from collections.abc import Iterator
from enum import IntEnum

from frontier.ledger.history import History
from frontier.ledger.records import Record
from frontier.model import facts
from frontier.model.events import Aborted, Cause, Prefetched, Proved, Setback, Step, Worked
from frontier.model.instructions import (
    Advance,
    FinishReason,
    FinishTicket,
    Notice,
    Outcome,
    Reopen,
    Resolve,
    ReviewEarly,
    Reviewed,
    RunReview,
    TicketPlanned,
    Work,
)
from frontier.model.requests import Request, Retried, Retry, Stopped, Told
from frontier.report import display, results_text
from frontier.report.run import activity, flakes, overview, results
from frontier.report.run.jobs import job_ending, job_name
from frontier.report.run.usage import build_cost_view, busy_seconds
from frontier.text import one_line, pluralize


class Level(IntEnum):
    """How much a line of progress matters. A lower level is shown at a lower verbosity."""

    NEED = 0  # shown even with -q
    NEWS = 1  # worth keeping above the live view
    ROUTINE = 2  # what the live view would show
    DETAIL = 3  # only with -v


ProgressLine = tuple[Level, str, str]  # level, text and style


_NAMED_TESTS = 3
_RETRY_SUFFIXES = {Retry.AGAIN: "", Retry.AS_IS: " as it is", Retry.FRESH: " afresh"}


class RecordDescriber:
    """Describes an invocation's records in turn.

    The first tickets are planned all together, so a ticket that is planned later has been added by the user.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self._is_planning = False
        self._has_planned = False

    def describe(self, record: Record) -> Iterator[ProgressLine]:
        if not isinstance(record, TicketPlanned):
            self._has_planned |= self._is_planning
            yield from _describe_record(self._history, record)
        elif self._has_planned and not record.fix_round and self._history.started.kind is facts.RunKind.RUN:
            yield Level.NEWS, f"{record.ticket} was added: {record.title}", "cyan"
        else:
            self._is_planning = True


def _describe_record(history: History, record: Record) -> Iterator[ProgressLine]:
    """Yield the lines for a record that `history` has already applied. The run's end is left to the hand-back."""
    match record:
        case facts.Started():
            resumed = ", carrying on" if len(history.starts) > 1 and record.kind is not facts.RunKind.REVIEW else ""
            yield Level.NEWS, f"{overview.run_heading(history)}, {pluralize(record.jobs, 'job')}{resumed}", "bold"
            yield Level.NEWS, record.protection, "dim"
        case Notice():
            yield Level.NEED, f"Notice: {record.text}", "yellow"
        case facts.AgentPaused():
            wait = display.duration(record.until - history.last_active)
            until = display.local_time(record.until)
            yield Level.NEWS, f"{record.agent} is paused for {wait}, until {until}. {record.why}", "yellow"
        case facts.Baselined(reused=True):
            yield Level.NEWS, "The baseline is not run: this tree has passed a short while ago.", ""
        case facts.Baselined():
            yield Level.NEWS, _describe_baseline(history), ""
        case facts.KnownFailuresFound() if record.tests:
            names = [id for id, times in record.tests for _ in range(times)]
            listed = results_text.join_names([one_line(id, 120) for id in names[:_NAMED_TESTS]], len(names))
            yield Level.NEWS, f"Excused as {pluralize(len(names), 'known failure')}: {listed}", ""
        case facts.TestsInspected():
            candidate = history.candidates[record.candidate]
            sentences = [results_text.describe_new_tests(record.new_tests)]
            sentences += [f"{results_text.describe_finding(each)}." for each in results.build_findings(candidate)]
            yield Level.ROUTINE, f"{candidate.candidate.ticket} is inspected. {' '.join(sentences)}", ""
        case Proved(red=""):
            yield Level.ROUTINE, "The last commit is green in a fresh worktree too.", ""
        case Proved():
            yield Level.NEED, f"The last commit is red in a fresh worktree: {record.red}", "red"
        case RunReview():
            yield Level.NEWS, "The review begins.", ""
        case ReviewEarly():
            yield Level.NEWS, "The reviewers start early, beside the last check.", ""
        case Reviewed():
            left = f", {pluralize(len(history.open_findings), 'finding')} open" if history.open_findings else ""
            style = "green" if record.verdict == "SHIP" else "yellow"
            yield Level.NEWS, f"Review, round {record.round}: {record.verdict or 'void'}{left}.", style
        case (
            facts.AgentCalled()
            | facts.CommandStarted()
            | facts.AgentReplied()
            | facts.JobCutOff()
            | facts.CommandExited()
        ):
            yield _describe_job(history, record)
            if isinstance(record, facts.CommandExited) and history.flakes and history.flakes[-1].green.n == record.n:
                yield from _describe_latest_flake(history)
        case Told() | Stopped() | Retried():
            yield Level.NEWS, _describe_request(history, record), "cyan"
        case facts.TicketEdited():
            yield Level.NEWS, f"{record.plan.ticket} was edited: {record.plan.title}", "cyan"
        case Aborted():
            yield Level.DETAIL, f"{record.ticket} set back ({record.why}). {record.reason}", "dim"
        case Prefetched() if record.error:
            yield Level.DETAIL, f"Work that was begun ahead has stopped. {record.error}", "dim"
        case Reopen():
            ticket = history.tickets[record.ticket]
            if not ticket.stopped and not ticket.question:  # else the ticket is finished again at once
                yield Level.ROUTINE, f"{record.ticket} is back in line", ""
        case Resolve():
            yield Level.ROUTINE, f"{record.ticket} is with the resolver", ""
        case FinishTicket(why=FinishReason.QUESTION):
            yield Level.NEED, f"{record.ticket} asks: {record.detail}", "bold yellow"
            yield Level.NEED, f"Answer with: {activity.answer_command(history, record.ticket)}", "yellow"
        case FinishTicket(why=FinishReason.STOPPED):
            place = history.tickets[record.ticket].worktree
            yours = f" Its worktree is yours: {place.worktree}" if place else ""
            until = activity.ticket_command(history, "retry", record.ticket)
            yield Level.NEED, f"{record.ticket} is stopped, until `{until}`.{yours}", "yellow"
        case Work() | Worked() | Advance() | Setback() | FinishTicket() | facts.WorktreeKept() | facts.CatchingUp():
            for level, text, style in _describe_ticket_record(history, record):
                yield level, f"{record.ticket} {text}", style


def _describe_baseline(history: History) -> str:
    known = results.build_known_failures(history)
    apart = " apart from its known failures" if known and known.remaining != 0 else ""
    is_flaky = any(flake.green.order is None for flake in history.flakes)
    return f"The baseline is green{apart}{', but only on another try' if is_flaky else ''}."


def _describe_latest_flake(history: History) -> Iterator[ProgressLine]:
    flake = flakes.build_flake(history, history.flakes[-1])
    yield Level.NEED, f"Notice: {flake.text}", "yellow"
    for line in results_text.failure_lines(flake.failures, _NAMED_TESTS):
        yield Level.NEED, f"- {line}", "yellow"


def _describe_request(history: History, request: Request) -> str:
    match request:
        case Told():
            verb = "answered" if history.tickets[request.ticket].decisions[-1].question else "told"
            return f"You {verb} {request.ticket}: {one_line(request.text)}"
        case Stopped():
            return f"You stopped {request.ticket}."
        case Retried():
            return f"You retried {request.ticket}{_RETRY_SUFFIXES[request.how]}."


def _describe_job(
    history: History,
    record: facts.AgentCalled | facts.CommandStarted | facts.AgentReplied | facts.JobCutOff | facts.CommandExited,
) -> ProgressLine:
    job = history.jobs[record.n]
    took = display.duration(busy_seconds(history, [job]))
    match record:
        case facts.AgentCalled():
            text = f"called ({record.agent})"
        case facts.CommandStarted():
            text = f"$ {record.command}"
        case facts.AgentReplied():
            text = f"{record.ending} after {took}. {record.why}"
        case facts.JobCutOff() | facts.CommandExited():
            text = f"{job_ending(job)} after {took}"
            if (failures := results.build_failures(job)).tests:
                text += f": {results_text.name_failures(failures, _NAMED_TESTS)}"
    level = Level.ROUTINE if record is job.start and not job.start.ticket else Level.DETAIL
    return level, f"{job.start.ticket} {job_name(job.start)} {text}", "dim"


def _describe_ticket_record(
    history: History, record: Work | Worked | Advance | Setback | FinishTicket | facts.WorktreeKept | facts.CatchingUp
) -> Iterator[ProgressLine]:
    """Yield the lines for a record about one ticket, without the ticket's id in front."""
    ticket = history.tickets[record.ticket]
    match record:
        case Work(continues=True):
            pass  # the start already has its line
        case Work(as_is=True):
            yield Level.ROUTINE, "goes on as it is, with no worker", ""
        case Work(resumes=True) if record.notes:
            yield Level.ROUTINE, "goes on with what you said", ""
        case Work(after=None):
            yield Level.ROUTINE, f"started: {ticket.planned.title}", ""
        case Work(after=Setback(cause=Cause.CHECKPOINT | Cause.STALLED)):
            legs = overview.count_legs(history, ticket)
            if legs is None:
                yield Level.NEWS, "continues from a checkpoint, with a fresh agent", ""
            else:
                yield Level.NEWS, f"hands on to leg {legs + 1}", ""
        case Work(after=Setback(reason=reason)):
            yield Level.NEWS, f"is back with an agent, attempt {len(ticket.setbacks) + 1}. {reason}", "yellow"
        case Worked():
            yield Level.ROUTINE, f"is built, at {record.head[:7]}", ""
        case Advance():
            level = Level.ROUTINE if record.step in (Step.TEST, Step.JUDGE, Step.REVIEW) else Level.DETAIL
            yield level, f"{overview.STAGE_LABELS[record.step]}, in lane {record.lane}", ""
        case Setback(cause=Cause.OUTAGE):
            yield Level.NEWS, f"is held up, at no cost to it. {record.reason}", "yellow"
        case Setback():  # a setback may not count, so what follows is the news
            yield Level.DETAIL, f"set back ({record.cause}). {record.reason}", "dim"
        case facts.CatchingUp(conflicts=()):
            yield Level.DETAIL, "is taking in the accepted work", "dim"
        case facts.WorktreeKept():
            yield Level.NEWS, f"keeps its worktree: {record.why}", "yellow"
        case FinishTicket(outcome=Outcome.ACCEPTED):
            spent = display.time_and_cost(busy_seconds(history, ticket.spans), build_cost_view(ticket.jobs), unknown="")
            yield Level.NEWS, f"accepted: {ticket.planned.title} ({spent})", "green"
        case FinishTicket(outcome=Outcome.DONE | Outcome.DROPPED):
            yield Level.DETAIL, f"is already {record.outcome}", "dim"
        case FinishTicket():
            level = Level.NEED if record.outcome is Outcome.FAILED or ticket.worktree else Level.ROUTINE
            yield level, f"{record.outcome}: {record.reason}", display.STATE_STYLES[record.outcome]

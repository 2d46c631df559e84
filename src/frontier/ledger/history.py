"""A ledger, folded into what is true now. Resuming and every view read this, and nothing else."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from frontier.ledger import records as r
from frontier.model.reports import Finding, Mark, Report, Role, Ruling
from frontier.schedule.messages import Advance, Cause, Notice, Outcome, Passed, Setback, Settle, Step, Work, Worked


@dataclass
class JobHistory:
    """An agent call or a command."""

    start: r.Called | r.Ran
    began: float
    end: r.Replied | r.Exited | None = None
    ended: float | None = None  # also set, with no `end`, when it was cut off

    @property
    def reply(self) -> r.Replied | None:
        return self.end if isinstance(self.end, r.Replied) else None


@dataclass
class Span:
    """A stretch of a slot's or a lane's time."""

    ticket: str
    stage: str  # "work", or a Step
    place: int  # the slot for "work", else the lane
    began: float
    ended: float | None = None
    setback: Cause | None = None


@dataclass
class TicketHistory:
    plan: r.Planned
    in_scope: bool = True  # of the latest invocation
    outcome: Outcome | None = None  # in the latest invocation; None while it is under way
    reason: str = ""
    detail: str = ""
    stage: str = ""  # "", "work", "queued" (for a lane), "sent back" (for a slot), or a Step
    spans: list[Span] = field(default_factory=list)
    jobs: list[JobHistory] = field(default_factory=list)
    setbacks: list[Setback] = field(default_factory=list)  # all that sent it back to a worker

    place: r.Opening | None = None  # its worktree and branch, while they exist
    opened: r.Opened | None = None
    removing: r.Removing | None = None
    kept: str = ""
    branch: str = ""
    head: str = ""
    catching_up: r.CatchingUp | None = None
    catching_up_since: float = 0
    conflicted_with: tuple[str, ...] = ()
    files: tuple[r.FileStat, ...] = ()
    criteria: tuple[Ruling, ...] = ()
    landed: r.Landing | None = None

    # Where its current try stands. A failure ends a try.
    after: Setback | None = None  # what a worker has been sent, and has not yet answered
    had: list[Cause] = field(default_factory=list)
    unspent: dict[str, JobHistory] = field(default_factory=dict)  # by key: reports that nothing has overtaken

    @property
    def checkpoints(self) -> int:
        return sum(setback.cause in (Cause.CHECKPOINT, Cause.STALLED) for setback in self.setbacks)

    @property
    def for_a_person(self) -> list[Ruling]:
        return [ruling for ruling in self.criteria if ruling.verdict is Mark.HUMAN]

    def reports(self, *roles: Role) -> list[Report]:
        calls = (job for job in self.jobs if isinstance(job.start, r.Called) and job.start.role in roles)
        return [job.reply.report for job in calls if job.reply and job.reply.report]


@dataclass
class History:
    directory: Path
    starts: list[r.Started] = field(default_factory=list)
    ended: r.Ended | None = None  # of the latest invocation
    began: float = 0  # the latest invocation's first record
    last: float = 0  # and its last
    earlier: float = 0  # seconds that the invocations before it took
    tickets: dict[str, TicketHistory] = field(default_factory=dict)
    whole: TicketHistory = field(default_factory=lambda: TicketHistory(r.Planned("", "")))  # baseline and review
    jobs: dict[int, JobHistory] = field(default_factory=dict)
    lanes: list[str] = field(default_factory=list)
    landings: dict[str, tuple[r.Landing, float]] = field(default_factory=dict)  # begun, and when, but not closed
    baseline: r.Baselined | None = None
    pauses: dict[str, r.Paused] = field(default_factory=dict)  # each agent's latest
    notices: list[str] = field(default_factory=list)
    answers: list[r.Answered] = field(default_factory=list)
    reviews: list[r.Reviewed] = field(default_factory=list)
    review_overtaken: bool = False  # work has landed, or another review has begun, since the last verdict
    fix_rounds: int = 0  # landed since the last ticket, and since an invocation last ran to its end
    _lanes: dict[int, Span] = field(default_factory=dict)

    @property
    def started(self) -> r.Started:
        return self.starts[-1]

    @property
    def review(self) -> r.Reviewed | None:
        return self.reviews[-1] if self.reviews else None

    @property
    def open_findings(self) -> list[Finding]:
        return [finding for finding in self.review.findings if not finding.fixed] if self.review else []

    @property
    def scope(self) -> list[TicketHistory]:
        """The latest invocation's tickets, without the rounds of review fixes."""
        return [t for t in self.tickets.values() if t.in_scope and t.plan.role is not Role.FIXER]

    def log(self, n: int, kind: str = "log") -> Path:
        return self.directory / "logs" / f"{n:04}.{kind}"

    def of(self, ticket: str) -> TicketHistory:
        return self.tickets[ticket] if ticket else self.whole

    def apply(self, at: float, record: r.Record) -> None:
        match record:
            case r.Started():
                self._cut_off()
                self.earlier += self.last - self.began
                self.starts.append(record)
                self.began, self.ended, self.notices, self.pauses = at, None, [], {}
                for ticket in self.tickets.values():
                    ticket.in_scope = False
            case r.Planned():
                ticket = self.tickets[record.ticket] = self.tickets.pop(record.ticket, TicketHistory(record))
                ticket.plan, ticket.in_scope, ticket.outcome, ticket.reason, ticket.detail = record, True, None, "", ""
            case r.Ended():
                self.last = at
                self._cut_off()
                self.ended = record
                self.fix_rounds *= record.outcome not in ("done", "failed")
            case r.Called() | r.Ran():
                self.jobs[record.n] = JobHistory(record, at)
                self.of(record.ticket).jobs.append(self.jobs[record.n])
            case r.Replied() | r.Exited():
                job = self.jobs[record.n]
                job.end, job.ended = record, at
                if isinstance(job.start, r.Called) and job.reply and job.reply.report:
                    self.of(job.start.ticket).unspent[job.start.key] = job
            case r.Opening(ticket=""):
                self.lanes.append(record.worktree)
            case r.Removed(ticket=""):
                self.lanes = []
            case r.Baselined():
                self.baseline = record
            case r.Paused():
                self.pauses[record.agent] = record
            case Notice():
                self.notices.append(record.text)
            case r.Answered():
                self.answers.append(record)
                if record.answer == "approve":  # a relay's new charter is new work, whatever landed under the last
                    self.tickets[record.ticket].landed = None
            case r.Reviewing():
                self.review_overtaken = True
            case r.Reviewed():
                self.reviews.append(record)
                self.review_overtaken = False
                if not record.void:
                    self.whole.unspent.clear()
            case _:
                self._apply_progress(at, self.tickets[record.ticket], record)
                self._apply_git(at, self.tickets[record.ticket], record)
        if not self.ended:  # tidying up afterwards is no part of its time
            self.last = at

    def _apply_progress(self, at: float, ticket: TicketHistory, record: r.Record) -> None:
        match record:
            case Work():
                if record.after and record.after != ticket.after:
                    ticket.setbacks.append(record.after)
                    ticket.had.append(record.after.cause)
                    if record.after.cause is not Cause.CONFLICT:
                        ticket.unspent.clear()
                ticket.after, ticket.stage = record.after, "work"
                ticket.landed, ticket.kept = None, ""  # a task of it landed earlier, or the user has opened it again
                ticket.spans.append(Span(record.ticket, "work", record.slot, at))
            case Advance():
                ticket.stage = record.step
                ticket.spans.append(Span(record.ticket, record.step, record.lane, at))
                self._lanes[record.lane] = ticket.spans[-1]
            case Worked():
                ticket.head, ticket.after, ticket.stage = record.head, None, "queued"
                self._end_span(at, ticket, 0, None)
            case Passed():
                self._end_span(at, ticket, record.lane, None)
            case Setback():
                self._end_span(at, ticket, record.lane, record.cause)
                if not record.lane and record.cause is not Cause.HALT:
                    ticket.after = None
            case Settle():
                ticket.outcome, ticket.reason, ticket.detail = record.outcome, record.reason, record.detail
                ticket.stage = ""
                if record.used_up:
                    ticket.had, ticket.after = [], Setback(record.ticket, 0, Cause.FATAL, record.reason, record.detail)
                    # When only a resolver, a judge or a reviewer failed, the worker's report still stands.
                    last = next(span for span in reversed(ticket.spans) if span.setback)
                    no_verdict = last.stage in (Step.JUDGE, Step.REVIEW) and last.setback is Cause.FATAL
                    keep = ticket.catching_up is not None or no_verdict
                    ticket.unspent = {k: j for k, j in ticket.unspent.items() if keep and k.startswith("work")}
            case r.Measured():
                ticket.files = record.files
            case r.Judged():
                ticket.criteria = record.criteria

    def _apply_git(self, at: float, ticket: TicketHistory, record: r.Record) -> None:
        match record:
            case r.Opening():
                ticket.place, ticket.branch, ticket.opened, ticket.kept = record, record.branch, None, ""
                ticket.catching_up = None
            case r.Opened():
                ticket.opened = record
            case r.Removing():
                ticket.removing = record
            case r.Removed():
                ticket.place, ticket.opened, ticket.removing, ticket.kept = None, None, None, ""
            case r.Kept():
                ticket.kept, ticket.removing = record.why, None
            case r.Committed():
                ticket.head = record.head
            case r.CatchingUp():
                ticket.catching_up, ticket.catching_up_since = record, at
                ticket.conflicted_with = tuple(dict.fromkeys(ticket.conflicted_with + record.others))
            case r.CaughtUp():
                ticket.catching_up = None
            case r.Landing():
                self.landings[record.ticket] = record, at
            case r.Undone():
                del self.landings[record.ticket]
            case r.Landed():
                landing, _ = self.landings.pop(record.ticket)
                ticket.unspent, ticket.had, ticket.after = {}, [], None
                if landing.accepted:
                    ticket.landed, ticket.conflicted_with = landing, ()
                    self.fix_rounds = self.fix_rounds + 1 if ticket.plan.role is Role.FIXER else 0
                    self.review_overtaken |= ticket.plan.role is not Role.RELAY

    def _end_span(self, at: float, ticket: TicketHistory, lane: int, setback: Cause | None) -> None:
        span = self._lanes.pop(lane) if lane else next(s for s in reversed(ticket.spans) if s.stage == "work")
        span.ended, span.setback = at, setback
        for job in ticket.jobs:
            if job.ended is None and job.start.slot == (self.started.jobs + lane if lane else span.place):
                job.ended = at
        if setback and span is ticket.spans[-1] and not ticket.outcome:
            ticket.stage = "queued" if setback in (Cause.CANCELLED, Cause.MOVED) else "sent back"

    def _cut_off(self) -> None:
        for ticket in (self.whole, *self.tickets.values()):
            ticket.stage = ""
            stretches: list[Span | JobHistory] = [*ticket.spans, *ticket.jobs]
            for stretch in stretches:
                stretch.ended = stretch.ended or self.last


def cost(jobs: Iterable[JobHistory]) -> tuple[float, bool]:
    """What these jobs are known to have cost, and whether that is all of it."""
    calls = [job for job in jobs if isinstance(job.start, r.Called) and job.ended is not None]
    costs = [job.reply.usage.cost_usd if job.reply else None for job in calls]
    return sum(amount or 0 for amount in costs), None not in costs

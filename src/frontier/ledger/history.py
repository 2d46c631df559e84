"""A ledger, folded into what has happened, for views and steps to read.

The facts that the scheduler decides by are not folded a second time here. They are in `History.state`.
"""

import itertools
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from frontier.ledger.records import Record
from frontier.ledger.ticket_history import BetweenSteps, CandidateHistory, JobHistory, StepSpan, TicketHistory
from frontier.model import facts
from frontier.model.assignments import Decision
from frontier.model.events import Aborted, Candidate, Passed, Setback, Step, TicketEvent, Worked
from frontier.model.ids import WHOLE_RUN, CandidateId, JobId, OrderId, TicketId
from frontier.model.instructions import (
    Advance,
    FinishTicket,
    Notice,
    Reopen,
    Resolve,
    Reviewed,
    RunReview,
    SendBack,
    TicketPlanned,
    Work,
)
from frontier.model.reports import Finding
from frontier.model.requests import Declined, Request, Retried, Retry, Stopped, Told
from frontier.schedule.state import Attempt, RunState


@dataclass(frozen=True)
class Flake:
    """A command that failed on a tree, and later passed on it."""

    red: facts.CommandStarted
    green: facts.CommandStarted


@dataclass
class History:
    """All that has happened in one run, over all its invocations."""

    directory: Path
    state: RunState = field(default_factory=RunState)
    starts: list[facts.Started] = field(default_factory=list)
    ended: facts.Ended | None = None  # of the latest invocation
    began: float = 0  # the time of the latest invocation's first record
    last_active: float = 0  # the time of the latest invocation's last record
    seconds_before: float = 0  # how long the earlier invocations took
    tickets: dict[TicketId, TicketHistory] = field(default_factory=dict)
    # The jobs of the baseline and the review, which belong to no ticket.
    whole_run: TicketHistory = field(default_factory=lambda: TicketHistory(TicketPlanned(WHOLE_RUN, ""), Attempt()))
    jobs: dict[JobId, JobHistory] = field(default_factory=dict)
    candidates: dict[CandidateId, CandidateHistory] = field(default_factory=dict)
    lanes: list[str] = field(default_factory=list)  # the paths of the lanes that exist
    worktrees: set[str] = field(default_factory=set)  # the path of every worktree and lane that the run has ever had
    landing_began: float = 0  # the time of the latest `Landing`
    baseline: facts.Baselined | None = None
    known_failures: facts.KnownFailuresFound | None = None
    revisions: dict[TicketId, facts.RevisionPlanned] = field(default_factory=dict)
    pauses: dict[str, facts.AgentPaused] = field(default_factory=dict)  # each agent's latest
    notices: list[str] = field(default_factory=list)
    answers: list[facts.ApprovalAnswered] = field(default_factory=list)
    is_review_outdated: bool = False  # work has landed, or another review has begun, since the last verdict
    requests: set[str] = field(default_factory=set)  # the ids of the user's requests that have been taken
    flakes: list[Flake] = field(default_factory=list)
    # The first red of each tree and command, until that command passes there.
    _reds: dict[tuple[str, str], facts.CommandStarted] = field(default_factory=dict)
    _open_spans: dict[OrderId, StepSpan] = field(default_factory=dict)

    @property
    def started(self) -> facts.Started:
        """Return the record that began the latest invocation."""
        return self.starts[-1]

    @property
    def reviews(self) -> list[Reviewed]:
        return self.state.reviews

    @property
    def review(self) -> Reviewed | None:
        """Return the latest review's verdict, if there is one."""
        return self.state.review

    @property
    def open_findings(self) -> list[Finding]:
        return self.review.open_findings if self.review else []

    @property
    def scope(self) -> list[TicketHistory]:
        """Return the latest invocation's tickets, without the rounds of review fixes."""
        return [ticket for ticket in self.tickets.values() if ticket.in_scope and not ticket.planned.fix_round]

    @property
    def set_aside_folder(self) -> Path:
        """Return the folder for files that are moved out of worktrees."""
        return self.directory / "set-aside"

    def log_path(self, n: JobId, kind: str = "log") -> Path:
        """Return the path of a job's "log", "prompt" or "raw" file."""
        return self.directory / "logs" / f"{n:04}.{kind}"

    def flaky_commands(self, tree: str) -> list[str]:
        """Return the commands that have both failed and passed on this tree."""
        return list(dict.fromkeys(flake.red.command for flake in self.flakes if flake.red.tree == tree))

    def commands_passed_on(self, commit: str) -> frozenset[str]:
        """Return the commands that have passed on this commit, in the baseline or before it landed."""
        passed = set(self.baseline.commands if self.baseline and self.baseline.commit == commit else ())
        for ticket in self.tickets.values():
            if ticket.landed and ticket.landed.new == commit and ticket.landed.candidate is not None:
                tree = self.candidates[ticket.landed.candidate].candidate.tree
                green = (job.start for job in ticket.jobs if isinstance(job.end, facts.CommandExited) and job.end.ok)
                passed.update(
                    ran.command for ran in green if isinstance(ran, facts.CommandStarted) and ran.tree == tree
                )
        return frozenset(passed)

    def ticket_or_run(self, ticket: TicketId) -> TicketHistory:
        """Return a ticket's history or, for WHOLE_RUN, that of the baseline and the review."""
        return self.whole_run if ticket == WHOLE_RUN else self.tickets[ticket]

    def apply(self, at: float, record: Record) -> None:
        """Fold one line of the ledger into the history and into the scheduler's state."""
        self.apply_without_state(at, record)
        self.state.apply(record)

    def apply_without_state(self, at: float, record: Record) -> None:
        """Fold one line into the history alone, as a live scheduler applies its own lines to the state."""
        if isinstance(record, TicketEvent):
            self._end_step(at, record)
        elif isinstance(record, Work | Resolve | Advance):
            self._begin_step(at, record)
        elif isinstance(record, facts.AgentCalled | facts.CommandStarted):
            self.jobs[record.n] = JobHistory(record, at)
            self.ticket_or_run(record.ticket).jobs.append(self.jobs[record.n])
        elif isinstance(record, facts.AgentReplied | facts.CommandExited):
            self.jobs[record.n].end = record
            self.jobs[record.n].ended = at
            self._look_for_flake(self.jobs[record.n])
        elif isinstance(record, facts.JobCutOff):
            self.jobs[record.n].cut_off = record
            self.jobs[record.n].ended = at
        elif isinstance(record, facts.JobPlaced):
            self.jobs[record.n].machine = record.machine
        elif isinstance(record, facts.AnswerReused):
            self.jobs[record.n].reused = True
        elif isinstance(record, Request):
            self.requests.add(record.id)
            self._apply_request(record)
        elif isinstance(record, Declined):
            self.requests.add(record.id)
        else:
            self._apply_to_run(at, record)
            self._apply_to_ticket(at, record)
            self._apply_to_worktree(at, record)
        if not self.ended:  # tidying up afterwards is no part of its time
            self.last_active = at

    def _apply_request(self, request: Request) -> None:
        """Keep the user's decision, and set the old work apart if the ticket starts afresh."""
        ticket = self.tickets[request.ticket]
        if isinstance(request, Stopped):
            return
        if isinstance(request, Told):
            ticket.decisions += (Decision(request.ticket, request.text, ticket.question),)
        ticket.triage_lifted = ticket.triaged
        if isinstance(request, Retried) and request.how is Retry.FRESH and ticket.has_own_worktree:
            self._abandon(ticket)

    def _abandon(self, ticket: TicketHistory) -> None:
        """Give a ticket an empty history, and file its worktree and branch under an id of their own."""
        id = ticket.planned.ticket
        self.tickets[id] = TicketHistory(
            ticket.planned,
            ticket.attempt,
            ticket.in_scope,
            ticket.finished,
            decisions=ticket.decisions,
            triaged=ticket.triaged,
            triage_lifted=ticket.triage_lifted,
        )
        spare_ids = (TicketId(f"{id}-abandoned-{n}") for n in itertools.count(1))
        spare = next(other for other in spare_ids if other not in self.tickets)
        self.tickets[spare] = replace(
            _rename(ticket, spare), attempt=Attempt(), in_scope=False, abandoned=True, landed=None, decisions=()
        )

    def _look_for_flake(self, job: JobHistory) -> None:
        """Record a flake if a command has now passed on a tree on which it failed before."""
        ran = job.start
        if not isinstance(ran, facts.CommandStarted) or not isinstance(job.end, facts.CommandExited) or not ran.tree:
            return
        if not job.end.ok:
            self._reds.setdefault((ran.tree, ran.command), ran)
        elif red := self._reds.pop((ran.tree, ran.command), None):
            before, now = self.jobs[red.n].end, job.end.tests
            failed_before = before.tests.failed if isinstance(before, facts.CommandExited) and before.tests else 0
            if not (now and 0 < failed_before <= now.excused):  # else its failures are merely excused this time
                self.flakes.append(Flake(red, ran))

    def _begin_step(self, at: float, order: Work | Resolve | Advance) -> None:
        """Open the span of a ticket's step."""
        ticket = self.tickets[order.ticket]
        if isinstance(order, Advance):
            span = StepSpan(order.step, order.lane, at)
        else:
            span = StepSpan(Step.WORK, order.slot, at)
            # A task of it may have landed before, or the user may have opened it again.
            ticket.landed = None
            ticket.why_kept = ""
        if isinstance(order, Work):
            ticket.bases.add(order.base)
            ticket.began_early = ticket.began_early or bool(order.ahead)
        ticket.stage = span.stage
        ticket.spans.append(span)
        self._open_spans[order.order] = span

    def _end_step(self, at: float, event: TicketEvent) -> None:
        """Close the span of a ticket's step, and keep what its event says."""
        ticket = self.tickets[event.ticket]
        span = self._open_spans.pop(event.order)
        span.ended = at
        for job in ticket.jobs:
            if job.ended is None and job.start.order == event.order:
                job.ended = at
        match event:
            case Worked():
                ticket.head = event.head
                ticket.bases.add(event.fork)
                ticket.stage = BetweenSteps.QUEUED
            case Passed(candidate=Candidate() as candidate):
                ticket.candidates[candidate.id] = self.candidates[candidate.id] = CandidateHistory(candidate)
            case Setback() | Aborted():
                span.setback = event.cause if isinstance(event, Setback) else event.why
                if ticket.spans and span is ticket.spans[-1] and ticket.stage:
                    ticket.stage = BetweenSteps.SENT_BACK if isinstance(event, Setback) else BetweenSteps.QUEUED

    def _apply_to_run(self, at: float, record: Record) -> None:
        """Apply a record that concerns the run as a whole."""
        match record:
            case facts.Started():
                self._start_invocation(at, record)
            case facts.Ended():
                self.last_active = at
                self._close_open_spans()
                self.ended = record
            case facts.Baselined():
                self.baseline = record
            case facts.KnownFailuresFound():
                self.known_failures = record
            case facts.RevisionPlanned():
                self.revisions[record.ticket] = record
            case facts.AgentPaused():
                self.pauses[record.agent] = record
            case Notice():
                self.notices.append(record.text)
            case facts.ApprovalAnswered():
                self.answers.append(record)
            case RunReview():
                self.is_review_outdated = True
            case Reviewed():
                self.is_review_outdated = False

    def _apply_to_ticket(self, at: float, record: Record) -> None:
        """Apply a record that concerns one ticket."""
        match record:
            case TicketPlanned():
                new = TicketHistory(record, self.state.attempts[record.ticket])
                ticket = self.tickets.pop(record.ticket, new)  # to stand in the latest plan's order
                ticket.planned = record
                ticket.in_scope = True
                ticket.finished = None
                self.tickets[record.ticket] = ticket
            case SendBack():
                self.tickets[record.setback.ticket].setbacks.append(record.setback)
            case FinishTicket():
                ticket = self.tickets[record.ticket]
                ticket.finished = record
                ticket.stage = None
            case Reopen():
                self.tickets[record.ticket].finished = None
                self.tickets[record.ticket].stage = None
            case facts.TicketEdited():
                self.tickets[record.plan.ticket].planned = record.plan
            case facts.QuestionAsked():
                self.tickets[record.ticket].asked = record
            case facts.ApprovalAnswered(answer=facts.ApprovalChoice.APPROVE):
                self.tickets[record.ticket].landed = None  # a new charter is new work, whatever landed under the last
            case facts.ChangeMeasured():
                self.candidates[record.candidate].files = record.files
                self.candidates[record.candidate].checks = record.checks
            case facts.Judged():
                self.candidates[record.candidate].criteria = record.criteria
                self.candidates[record.candidate].rulings_on_tests = record.on_tests
            case facts.TestsInspected():
                self.candidates[record.candidate].tests = record
            case facts.Landing():
                self.landing_began = at
            case facts.Landed():
                landing = self.state.open_landings[record.ticket]
                ticket = self.tickets[record.ticket]
                ticket.triaged = landing.candidate is None
                ticket.triage_lifted = False
                if landing.candidate is not None:
                    ticket.landed = landing
                    ticket.speculative_base = ""
                    ticket.heads = set()  # they are the integration branch's now
                    ticket.conflicted_with = ticket.conflicts = ticket.resolver_edits = ()
                    self.is_review_outdated = True

    def _apply_to_worktree(self, at: float, record: Record) -> None:
        """Apply a record about the making or removal of a worktree or a lane."""
        match record:
            case facts.LanePlanned():
                self.lanes.append(record.worktree)
                self.worktrees.add(record.worktree)
            case facts.LanesRemoved():
                self.lanes = []
            case facts.WorktreePlanned():
                ticket = self.tickets[record.ticket]
                ticket.worktree = record
                self.worktrees.add(record.worktree)
                ticket.branch = record.branch
                ticket.setup = None
                ticket.disposable = ()
                ticket.why_kept = ""
            case facts.WorktreeSetUp():
                self.tickets[record.ticket].setup = record
            case facts.WorktreeRemoving():
                self.tickets[record.ticket].removing = record
            case facts.WorktreeRemoved():
                ticket = self.tickets[record.ticket]
                if not ticket.has_own_worktree:
                    ticket.branch = ""
                ticket.worktree = ticket.setup = ticket.removing = None
                ticket.why_kept = ""
            case facts.WorktreeKept():
                self.tickets[record.ticket].why_kept = record.why
                self.tickets[record.ticket].removing = None
            case facts.Committed():
                self.tickets[record.ticket].head = record.head
                self.tickets[record.ticket].note_head(record.head)
            case facts.Snapshotted():
                self.tickets[record.ticket].bases.add(record.base)
                self.tickets[record.ticket].note_head(record.head)
            case facts.SpeculativeBase():
                self.tickets[record.ticket].bases.add(record.commit)
                self.tickets[record.ticket].speculative_base = record.commit
            case facts.Replaying():
                self.tickets[record.ticket].speculative_base = ""
            case facts.Leftovers():
                ticket = self.tickets[record.ticket]
                ticket.leftovers = tuple(dict.fromkeys(ticket.leftovers + record.committed))
                ticket.left_out = tuple(dict.fromkeys(ticket.left_out + record.left_out))
            case facts.DisposableFiles():
                self.tickets[record.ticket].disposable = record.paths
            case facts.SetAside():
                self.tickets[record.ticket].set_aside.append(record)
            case facts.TicketsRenamed():
                self.tickets.update({new: _rename(self.tickets.pop(old), new) for old, new in record.ids})
            case facts.CatchingUp():
                ticket = self.tickets[record.ticket]
                ticket.bases.add(record.base)
                ticket.conflicted_with = tuple(dict.fromkeys(ticket.conflicted_with + record.others))
                ticket.conflicts = tuple(dict.fromkeys(ticket.conflicts + record.conflicts))
            case facts.CaughtUp():
                ticket = self.tickets[record.ticket]
                ticket.resolver_edits = tuple(dict.fromkeys(ticket.resolver_edits + record.edited))

    def _start_invocation(self, at: float, started: facts.Started) -> None:
        """Begin a new invocation."""
        self._close_open_spans()
        self.seconds_before += self.last_active - self.began
        self.starts.append(started)
        self.began = at
        self.ended = None
        self.notices = []
        self.pauses = {}
        for ticket in self.tickets.values():
            ticket.in_scope = False
            ticket.bases.add(started.tip)  # the user may have merged that into its branch

    def _close_open_spans(self) -> None:
        """End every span and job that is still open, at the time of the last activity."""
        self._open_spans.clear()
        for ticket in (self.whole_run, *self.tickets.values()):
            ticket.stage = None
            stretches: list[StepSpan | JobHistory] = [*ticket.spans, *ticket.jobs]
            for stretch in stretches:
                stretch.ended = stretch.ended or self.last_active


def _rename(ticket: TicketHistory, id: TicketId) -> TicketHistory:
    """Give a ticket's history another id, and return it."""
    ticket.planned = structs.replace(ticket.planned, ticket=id)
    ticket.decisions = tuple(replace(decision, ticket=id) for decision in ticket.decisions)
    if ticket.worktree:
        ticket.worktree = structs.replace(ticket.worktree, ticket=id)
    return ticket

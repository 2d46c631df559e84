"""A run at one moment, as frozen values. This is all that a renderer knows of it.

Times are seconds since the epoch. Text is as its author wrote it: each renderer makes it safe for its own medium.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from frontier.model.reports import Finding, Ruling, Verdict


@dataclass(frozen=True)
class CostView:
    """What some agent calls cost. A call that is still under way does not count."""

    calls: int
    usd: float
    complete: bool  # False: some of them did not say, so `usd` is the least that they cost


@dataclass(frozen=True)
class JobView:
    """An agent call or a command."""

    ticket: str  # "" for the baseline and the review
    name: str
    agent: str  # "" for a command
    command: str | None  # None for an agent call
    began: float
    seconds: float
    ending: str
    cost: CostView
    log: Path


@dataclass(frozen=True)
class ActivityView:
    """What a ticket, or a job that is no ticket's, is doing: a row of the live view and of `frontier status`."""

    id: str
    title: str
    standing: str
    stage: str
    time: str
    attempt: int
    action: str
    cost: str


@dataclass(frozen=True)
class SetbackView:
    reason: str
    evidence: str


@dataclass(frozen=True)
class FileView:
    path: str
    added: int
    deleted: int


@dataclass(frozen=True)
class TicketView:
    """A ticket, a relay, or a round of review fixes."""

    id: str
    short_id: str  # for a narrow column
    title: str
    file: str
    blocked_by: tuple[str, ...]
    follows_blockers: bool  # it waits only because they do

    standing: str  # its outcome or, while it has none, "running", "stopped" or "pending"
    stage: str  # "" unless it is running
    reason: str
    detail: str  # the evidence for `reason`
    log: Path | None  # in which to read more of that
    activity: ActivityView

    started: bool
    seconds: float
    cost: CostView
    jobs: tuple[JobView, ...]
    setbacks: tuple[SetbackView, ...]  # all that sent it back to a worker
    checkpoints: int
    legs: int | None  # only a relay has them

    branch: str
    worktree: str  # "" once it is removed
    kept: str  # why its worktree stays although it landed
    head: str
    landed: bool
    merge: str
    dissent: str
    files: tuple[FileView, ...]
    criteria: tuple[Ruling, ...]
    said: tuple[tuple[str, str], ...]  # its agents' summary and declarations, each after its label


@dataclass(frozen=True)
class ReviewView:
    verdict: Verdict | None  # None: void
    current: bool  # whether it is about the change as it now stands
    round: int
    hash: str
    base_ref: str
    base: str
    head: str
    findings: tuple[Finding, ...]  # in the lead's order
    to_fix: tuple[Finding, ...]  # blockers first
    fixed: tuple[Finding, ...]
    void: tuple[str, ...]  # for each lens or lead with no report, why


@dataclass(frozen=True)
class PauseView:
    agent: str
    until: float
    seconds_left: float
    why: str


@dataclass(frozen=True)
class ShareView:
    """One role's part of the time and cost, or the commands'."""

    name: str
    calls: int
    seconds: float
    input_tokens: int
    output_tokens: int
    cost: CostView


@dataclass(frozen=True)
class BarView:
    """A stretch of time on one track of the timeline."""

    track: str
    began: float
    ended: float
    kind: str  # a stage, "setback", or "void" for work that was overtaken
    ticket: str
    label: str
    description: str


@dataclass(frozen=True)
class TimelineView:
    tracks: tuple[str, ...]  # the baseline, the slots, the lanes, then the review's agents
    bars: tuple[BarView, ...]


@dataclass(frozen=True)
class NeedView:
    """Something that needs the user."""

    tone: str  # "red" or "yellow"
    title: str
    text: str = ""
    evidence: str = ""
    items: tuple[tuple[str, str], ...] = ()  # each with a remark
    facts: tuple[tuple[str, str], ...] = ()  # each after its label
    numbered: bool = False


@dataclass(frozen=True)
class NextStepView:
    advice: str
    command: str


@dataclass(frozen=True)
class RunView:
    number: str
    run_flag: str  # what another command needs in order to find this run: " --run 3", or ""
    kind: str  # "run", "review" or "relay"
    name: str
    branch: str
    heading: str
    command: str  # what started it
    cwd: str  # and where that was typed
    pid: int
    protection: str
    judged: bool

    ended: bool
    complete: bool  # the same command would start a new run
    outcome: str  # "running" until it has ended
    reason: str
    began: float  # the latest invocation
    last_active: float
    seconds: float  # over all its invocations
    cost: CostView

    tickets: tuple[TicketView, ...]  # those of `scope` and of `fix_rounds`, in the order in which they were planned
    scope: tuple[TicketView, ...]  # the latest invocation's tickets
    fix_rounds: tuple[TicketView, ...]  # those that it tried, or that have landed
    tally: Mapping[str, int]  # of `scope`, by standing
    own_jobs: tuple[ActivityView, ...]  # under way, and no ticket's: the baseline, and the review's lenses and lead
    pauses: tuple[PauseView, ...]
    review: ReviewView | None
    notices: tuple[str, ...]
    shares: tuple[ShareView, ...]
    timeline: TimelineView

    needs: tuple[NeedView, ...] = ()  # most pressing first
    next_step: NextStepView | None = None


@dataclass(frozen=True)
class LiveView:
    """As much of a run as fits on a screen. A whole `RunView` costs too much to build five times a second."""

    heading: str
    seconds: float
    cost: CostView
    tally: Mapping[str, int]
    pauses: tuple[PauseView, ...]
    rows: tuple[ActivityView, ...]
    left_out: Mapping[str, int]  # the tickets with no row, by standing

"""A run at one moment, as frozen values. This is all that a renderer knows of it.

Times are seconds since the epoch. Text is as its author wrote it: each renderer makes it safe for its own medium.
"""

from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path

from msgspec import Struct

from frontier.model.facts import SetAside
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishReason
from frontier.model.reports import Finding, Ruling, Verdict


class CostView(Struct, frozen=True):
    """What some agent calls cost. A call that is still under way does not count."""

    calls: int
    usd: float
    complete: bool  # False: some of them did not say, so `usd` is the least that they cost


class JobView(Struct, frozen=True):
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


class ActivityView(Struct, frozen=True):
    """What a ticket, or a job that is no ticket's, is doing: a row of the live view and of `frontier status`."""

    id: str
    title: str
    standing: str
    stage: str
    time: str
    attempt: int
    action: str
    cost: str
    chosen: bool = False  # with the keys of the live view


class SetbackView(Struct, frozen=True):
    reason: str
    evidence: str


class FileView(Struct, frozen=True):
    path: str
    added: int
    deleted: int


class CommandView(Struct, frozen=True):
    """Something to type."""

    advice: str
    command: str
    directory: str = ""  # to go to first


class Remark(Enum):
    """In the order in which they are shown."""

    DEPENDENCY = auto()
    DOUBT = auto()
    DEVIATION = auto()  # a worker's decision
    DECISION = auto()  # the user's
    AFRESH = auto()


class RemarkView(Struct, frozen=True):
    kind: Remark
    text: str
    question: str = ""  # that it answers


class QuestionView(Struct, frozen=True):
    ticket: str
    name: str
    text: str
    answer: CommandView
    stored: str  # says that an answer is on its way to the run; "" until then


class TicketView(Struct, frozen=True):
    """A ticket, a relay, or a round of review fixes."""

    id: str
    short_id: str  # for a narrow column
    title: str
    file: str
    blocked_by: tuple[str, ...]

    standing: str  # its outcome or, while it has none, "running", "stopped" or "pending"
    word: str  # what people are told of that: also "undone", and "stopped" by the user
    stage: str  # "" unless it is running
    why: FinishReason | None  # it was settled without landing
    reason: str
    detail: str  # the evidence for `reason`
    log: Path | None  # in which to read more of that
    activity: ActivityView
    question: str  # that the user has yet to answer
    stored: str  # says what the user has asked of it, if the run has yet to take that
    commands: tuple[CommandView, ...]  # that would set it going again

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
    checks: tuple[tuple[str, str], ...]  # the files that it landed and that decide what the check does, each with how
    leftovers: tuple[str, ...]  # those that it landed and that frontier committed for its agents
    set_aside: tuple[SetAside, ...]  # from its worktree
    criteria: tuple[Ruling, ...]
    summaries: tuple[str, ...]  # of the work and then, if it was sent back, of the last follow-up
    remarks: tuple[RemarkView, ...]


class ReviewView(Struct, frozen=True):
    verdict: Verdict | None  # None: void
    current: bool  # whether it is about the change as it now stands
    round: int
    hash: str
    base_ref: str
    base: str
    head: str
    findings: tuple[Finding, ...]  # in the lead's order
    to_fix: tuple[Finding, ...]  # blockers first
    minor: tuple[Finding, ...]  # all of those, if none stands in the way: they need nobody
    fixed: tuple[Finding, ...]
    void: tuple[str, ...]  # for each lens or lead with no report, why


class PauseView(Struct, frozen=True):
    agent: str
    until: float
    seconds_left: float
    why: str


class ShareView(Struct, frozen=True):
    """One role's part of the time and cost, or the commands'."""

    name: str
    calls: int
    seconds: float
    input_tokens: int
    output_tokens: int
    cost: CostView


class BarView(Struct, frozen=True):
    """A stretch of time on one track of the timeline."""

    track: str
    began: float
    ended: float
    kind: str  # a stage, "setback", or "void" for work that was overtaken
    ticket: str
    label: str
    description: str


class TimelineView(Struct, frozen=True):
    tracks: tuple[str, ...]  # the baseline, the slots, the lanes, then the review's agents
    bars: tuple[BarView, ...]


class NeedView(Struct, frozen=True):
    """Something that needs the user."""

    tone: str  # "red" or "yellow"
    title: str
    text: str = ""
    evidence: str = ""
    items: tuple[tuple[str, str], ...] = ()  # each with a remark
    facts: tuple[tuple[str, str], ...] = ()  # each after its label
    numbered: bool = False
    commands: tuple[CommandView, ...] = ()


class RunView(Struct, frozen=True):
    number: str
    run_flag: str  # what another command needs in order to find this run: " --run 3", or ""
    kind: str  # "run", "review", "relay" or "undo"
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
    headline: str  # `reason`, unless the user has answered since
    began: float  # the latest invocation
    last_active: float
    seconds: float  # over all its invocations
    cost: CostView

    tickets: tuple[TicketView, ...]  # those of `scope`, and then those of `fix_rounds`
    scope: tuple[TicketView, ...]  # the latest invocation's tickets
    fix_rounds: tuple[TicketView, ...]  # those that it tried, or that have landed
    earlier: tuple[TicketView, ...]  # landed by an earlier invocation, and left out of the latest
    questions: tuple[QuestionView, ...]
    tally: Mapping[str, int]  # of `scope`, by word
    own_jobs: tuple[ActivityView, ...]  # under way, and no ticket's: the baseline, and the review's lenses and lead
    pauses: tuple[PauseView, ...]
    review: ReviewView | None
    notices: tuple[str, ...]
    shares: tuple[ShareView, ...]
    timeline: TimelineView
    afterwards: tuple[CommandView, ...]  # once it is finished
    local_places: Mapping[str, str]  # directories of this machine, each with what to call it on another

    needs: tuple[NeedView, ...] = ()  # most pressing first
    next_step: CommandView | None = None


class AskingView(Struct, frozen=True):
    """A question at the top of the live view."""

    id: str
    text: str
    command: str  # that answers it


class KeysView(Struct, frozen=True):
    """The foot of the live view, while it takes keys."""

    keys: str  # those that work now
    complaint: str = ""
    prompt: str = ""
    typed: str = ""
    log: tuple[str, ...] = ()  # shown instead of the rows


class LiveView(Struct, frozen=True):
    """As much of a run as fits on a screen. A whole `RunView` costs too much to build five times a second."""

    heading: str
    seconds: float
    cost: CostView
    tally: Mapping[str, int]
    pauses: tuple[PauseView, ...]
    rows: tuple[ActivityView, ...]
    left_out: Mapping[str, int]  # the tickets with no row, by standing
    order: tuple[TicketId, ...] = ()  # of all the tickets, with a row or not
    questions: tuple[AskingView, ...] = ()
    more_questions: int = 0  # for which there is no room
    keys: KeysView | None = None

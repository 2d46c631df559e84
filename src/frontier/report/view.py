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
from frontier.model.results import FailedTest, NewTests, SuiteFindingKind


class CostView(Struct, frozen=True):
    """The cost of some agent calls. A call that is still under way does not count."""

    calls: int
    usd: float
    complete: bool  # False: some calls reported no cost, so `usd` is the least that they cost


class FailuresView(Struct, frozen=True):
    """The tests that have made a command red, and its files of tests that did not load."""

    tests: tuple[FailedTest, ...] = ()  # the first few
    total: int = 0


class FlakeView(Struct, frozen=True):
    """A notice that a command failed and then passed on the same commit."""

    text: str
    failures: FailuresView  # of the first time that it failed


class SuiteFindingView(Struct, frozen=True):
    """Something that a landed ticket has done to the tests. It is for the user to know, and is no failure."""

    kind: SuiteFindingKind
    tests: tuple[str, ...]  # the first few
    total: int
    evidence: str | None  # why the judge let it through; None if no judge ruled


class KnownFailuresView(Struct, frozen=True):
    """How many failing tests a run excuses."""

    at_start: int
    remaining: int | None  # after the last landing; None until a change has landed


class JobView(Struct, frozen=True):
    """An agent call or a command."""

    ticket: str  # "" for the baseline and the review
    name: str
    agent: str  # "" for a command
    command: str | None  # None for an agent call
    began: float
    seconds: float
    ending: str
    is_red: bool  # a command that counts as failed, whatever its exit code
    is_cross_check: bool
    failures: FailuresView
    cost: CostView
    log: Path


class ActivityView(Struct, frozen=True):
    """A row of the live view and of `frontier status`: what a ticket, or a job without a ticket, is doing."""

    id: str
    title: str
    state: str
    stage: str
    time: str
    attempt: int
    action: str
    cost: str
    chosen: bool = False  # whether the user has selected this row with the keys


class SetbackView(Struct, frozen=True):
    reason: str
    evidence: str


class FileView(Struct, frozen=True):
    path: str
    added: int
    deleted: int


class CommandView(Struct, frozen=True):
    """A command for the user to type, with the advice that introduces it."""

    advice: str
    command: str
    directory: str = ""  # where to `cd` first, or ""


class RemarkKind(Enum):
    """The kinds of remark, in the order in which they are shown."""

    DEPENDENCY = auto()
    DOUBT = auto()
    DEVIATION = auto()  # a worker's decision
    DECISION = auto()  # the user's decision
    AFRESH = auto()


class RemarkView(Struct, frozen=True):
    """A decision, doubt or other note about a ticket."""

    kind: RemarkKind
    text: str
    question: str = ""  # the question that a decision answers


class QuestionView(Struct, frozen=True):
    """A ticket's question to the user."""

    ticket: str
    name: str
    text: str
    answer: CommandView
    stored_request: str  # says that an answer is on its way to the run; "" until then


class TicketView(Struct, frozen=True):
    """A ticket, a relay, or a round of review fixes."""

    id: str
    short_id: str  # for a narrow column
    title: str
    file: str
    blocked_by: tuple[str, ...]
    is_follow_up: bool  # a round of review fixes, or a merge or a batch of feedback of `frontier revise`

    state: str  # the outcome or, while there is none, "running", "stopped" or "pending"
    state_label: str  # the state as people read it, which may also be "undone", and "stopped" by the user
    stage: str  # "" unless the ticket is running
    why: FinishReason | None  # why the ticket finished without landing
    reason: str
    detail: str  # the evidence for `reason`
    log: Path | None  # the log that has more of the evidence
    activity: ActivityView
    question: str  # an unanswered question, or ""
    stored_request: str  # describes a request from the user that the run has yet to take
    commands: tuple[CommandView, ...]  # commands that would set the ticket going again

    started: bool
    seconds: float
    cost: CostView
    jobs: tuple[JobView, ...]
    setbacks: tuple[SetbackView, ...]  # everything that sent the ticket back to a worker
    checkpoints: int
    legs: int | None  # only a relay has them

    branch: str
    worktree: str  # "" once the worktree is removed
    kept: str  # why the worktree stays although the ticket landed
    head: str
    landed: bool
    merge: str
    dissent: str
    files: tuple[FileView, ...]
    checks: tuple[tuple[str, str], ...]  # landed files that decide what the check does, each with how
    leftovers: tuple[str, ...]  # landed files that frontier committed for the agents
    set_aside: tuple[SetAside, ...]  # files that were moved out of the worktree
    criteria: tuple[Ruling, ...]
    new_tests: NewTests | None  # None unless the ticket landed with its tests' results known
    test_findings: tuple[SuiteFindingView, ...]
    summaries: tuple[str, ...]  # the work's summary, then the last follow-up's if there was one
    remarks: tuple[RemarkView, ...]
    changed_since: tuple[str, ...] = ()  # if another run landed it: its files that later commits have changed


class ReviewView(Struct, frozen=True):
    """The latest review of the whole change."""

    verdict: Verdict | None  # None: void
    current: bool  # whether the verdict is about the change as it now stands
    round: int
    hash: str
    base_ref: str
    base: str
    head: str
    findings: tuple[Finding, ...]  # in the lead's order
    to_fix: tuple[Finding, ...]  # blockers first
    minor: tuple[Finding, ...]  # equals `to_fix` if no finding blocks, and is otherwise empty
    fixed: tuple[Finding, ...]
    void: tuple[str, ...]  # for each lens or lead with no report, why


class PauseView(Struct, frozen=True):
    """A wait for an agent's rate limit."""

    agent: str
    until: float
    seconds_left: float
    why: str


class ShareView(Struct, frozen=True):
    """The time and cost of one role, or of the commands."""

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

    style: str  # "red" or "yellow"
    title: str
    text: str = ""
    evidence: str = ""
    items: tuple[tuple[str, str], ...] = ()  # pairs of an item and a remark on it
    facts: tuple[tuple[str, str], ...] = ()  # pairs of a label and a value
    numbered: bool = False
    commands: tuple[CommandView, ...] = ()


class SpecView(Struct, frozen=True):
    """The opening of a feature's spec. A part that it lacks is empty."""

    title: str = ""
    introduction: str = ""


class RunView(Struct, frozen=True):
    """Everything that a report shows about a run."""

    number: str
    run_flag: str  # what another command needs in order to find this run, such as " --run 3"
    report_flag: str  # what `report` and `status` need in order to show this view, such as " --run cart@main"
    kind: str  # "run", "review", "relay" or "undo"
    name: str
    branch: str
    heading: str
    command: str  # the command line that started the run
    cwd: str  # where the command was typed
    pid: int
    protection: str
    judged: bool

    ended: bool
    complete: bool  # the same command would start a new run
    outcome: str  # "running" until the run has ended
    reason: str
    headline: str  # `reason`, unless the user has answered since
    began: float  # when the latest invocation began
    last_active: float
    seconds: float  # over all invocations
    cost: CostView

    tickets: tuple[TicketView, ...]  # `scope`, followed by `fix_rounds`
    scope: tuple[TicketView, ...]  # the latest invocation's tickets
    fix_rounds: tuple[TicketView, ...]  # rounds that the latest invocation tried, or that have landed
    earlier: tuple[TicketView, ...]  # landed by an earlier invocation or by another run, and left out of the latest
    questions: tuple[QuestionView, ...]
    tally: Mapping[str, int]  # how many tickets have each `state_label`; for one run alone, those of `scope`
    run_jobs: tuple[ActivityView, ...]  # running jobs with no ticket: the baseline, and the review's lenses and lead
    pauses: tuple[PauseView, ...]
    review: ReviewView | None
    notices: tuple[str, ...]
    flakes: tuple[FlakeView, ...]
    known_failures: KnownFailuresView | None
    shares: tuple[ShareView, ...]
    timeline: TimelineView
    path_aliases: Mapping[str, str]  # directories of this machine, each with what to call it on another

    spec: SpecView = SpecView()
    final_commands: tuple[CommandView, ...] = ()  # what to type once the run is finished
    needs: tuple[NeedView, ...] = ()  # most pressing first
    next_step: CommandView | None = None


class LiveQuestionView(Struct, frozen=True):
    """A question at the top of the live view."""

    id: str
    text: str
    command: str  # the command that answers the question


class KeysView(Struct, frozen=True):
    """The foot of the live view, while it takes keys."""

    keys: str  # help on the keys that work now
    error: str = ""
    prompt: str = ""
    typed: str = ""
    log: tuple[str, ...] = ()  # shown instead of the rows


class LiveView(Struct, frozen=True):
    """The part of a run that fits on a screen. A whole `RunView` costs too much to build five times a second."""

    heading: str
    seconds: float
    cost: CostView
    tally: Mapping[str, int]
    pauses: tuple[PauseView, ...]
    rows: tuple[ActivityView, ...]
    left_out: Mapping[str, int]  # the tickets with no row, by state
    order: tuple[TicketId, ...] = ()  # every ticket, with a row or not, in the order of the rows
    questions: tuple[LiveQuestionView, ...] = ()
    more_questions: int = 0  # how many questions did not fit
    keys: KeysView | None = None

"""What happens besides the scheduler's events and instructions. An intent is recorded before its effect."""

from collections.abc import Callable
from enum import StrEnum

from msgspec import Struct

from frontier.model.feedback import FeedbackItem
from frontier.model.ids import CandidateId, JobId, OrderId, TicketId
from frontier.model.instructions import Notice, TicketPlanned
from frontier.model.reports import CallEnding, FeedbackAnswer, Report, Role, Ruling, Usage
from frontier.model.results import NewTests, SuiteFinding, SuiteSummary

# An invocation


class RunKind(StrEnum):
    """The command that a run belongs to."""

    RUN = "run"
    REVIEW = "review"
    RELAY = "relay"
    UNDO = "undo"
    DOCTOR = "doctor"
    DRAFT = "draft"


GOAL_SUBJECT = "--goal "  # how the subject of a goal's run begins
REVISION_SUBJECT = "--revise "  # and that of `frontier revise`, on a branch that has no feature


class Started(Struct, frozen=True):
    """An invocation has begun. Later invocations of the same run append to the same ledger."""

    format: int
    kind: RunKind
    subject: str  # the feature's path in the checkout, the reviewed ticket's, or the relay's name
    name: str  # the feature's name, or the like
    root: str  # the checkout
    branch: str
    base: str  # the review base
    tip: str
    command: str  # what to type to carry on
    owner: int  # the number in the marks that this invocation's processes bear
    pid: int
    pid_started: float
    jobs: int
    protection: str
    judge: bool
    cwd: str = ""  # where `command` was typed
    base_branch: str = ""  # the branch from which `branch` was made, or else the trunk; "" on the trunk itself


class RunOutcome(StrEnum):
    """How an invocation ended."""

    DONE = "done"
    FAILED = "failed"
    REFUSED = "refused"
    WAITING = "waiting"
    INTERRUPTED = "interrupted"
    DEAD = "dead"  # never written: a reader finds that the process is gone


EXIT_CODES = {RunOutcome.DONE: 0, RunOutcome.FAILED: 1, RunOutcome.REFUSED: 2, RunOutcome.WAITING: 3}


class Ended(Struct, frozen=True):
    """An invocation has ended."""

    outcome: RunOutcome
    code: int
    reason: str = ""
    complete: bool = False  # the next invocation starts a new run


class Baselined(Struct, frozen=True):
    """These commands pass on the commit at which the invocation started."""

    commit: str
    commands: tuple[str, ...]
    reused: bool = False  # the commands were not run, as the tree had passed a short while before


class KnownFailuresFound(Struct, frozen=True):
    """These tests fail on the commit at which the run started, and may go on failing."""

    commit: str
    tests: tuple[tuple[str, int], ...]  # each id, with how many tests of that id fail


class ApprovalChoice(StrEnum):
    """What the user can answer when asked for approval."""

    GO = "go"  # about the plan
    STOP = "stop"
    LAND = "land"  # about a candidate
    BACK = "back"
    WAIT = "wait"
    APPROVE = "approve"  # a relay's charter


class ApprovalAnswered(Struct, frozen=True):
    """The user's answer to a request for approval."""

    ticket: TicketId
    answer: ApprovalChoice
    note: str = ""  # the user's words
    wording: str = ""  # the digest of the charter that was approved


class TicketEdited(Struct, frozen=True):
    """The user has changed a ticket during the run."""

    plan: TicketPlanned


class RevisionPlanned(Struct, frozen=True):
    """`frontier revise` has taken on some items of feedback, or else the merge of a commit."""

    ticket: TicketId
    items: tuple[FeedbackItem, ...] = ()  # with secrets hidden
    keys: tuple[str, ...] = ()  # for each item, the digest of its id and its wording
    pull: int = 0  # the number of the pull request that has those items
    incoming: str = ""  # the commit to merge
    source: str = ""  # the branch that has that commit


class QuestionAsked(Struct, frozen=True):
    """A worker has a question. What the user adds to this wording of its ticket is an answer."""

    ticket: TicketId
    wording: str


# Worktrees


class LanePlanned(Struct, frozen=True):
    """A lane's worktree is about to be made."""

    worktree: str


class LanesRemoved(Struct, frozen=True):
    """All the lanes' worktrees have been removed."""


class WorktreePlanned(Struct, frozen=True):
    """A ticket's worktree and branch are about to be made, or are handed to the ticket."""

    ticket: TicketId
    worktree: str
    branch: str
    start: str = ""  # the accepted commit at which the branch began, where that is known
    ahead: bool = False  # the worktree is made before its ticket is dispatched, and holds nobody's work


class WorktreeSetUp(Struct, frozen=True):
    """A ticket's worktree has its copies, and `setup` has been run in it."""

    ticket: TicketId
    brought: tuple[str, ...] = ()  # the files that were copied in, which are nobody's work
    made: tuple[tuple[str, str], ...] = ()  # each file that `setup` wrote, with its id; unchanged, it is nobody's work
    ready: bool = True  # False: `setup` failed, and is to be run again
    put_back: tuple[str, ...] = ()  # the tracked files that `setup` changed
    installed: tuple[str, ...] = ()  # the directories of dependencies that `setup` made, and that git does not ignore
    time_ns: int = 0  # when `setup` first ran. A copy that has changed since then is somebody's work


class TicketsRenamed(Struct, frozen=True):
    """Tickets with retained work have other ids now. Each pair is an old id and a new one."""

    ids: tuple[tuple[TicketId, TicketId], ...]


class DisposableFiles(Struct, frozen=True):
    """These uncommitted files may be deleted with a ticket's worktree, since a lane has made the same."""

    ticket: TicketId
    paths: tuple[str, ...]  # a directory ends in "/"


class SetAside(Struct, frozen=True):
    """Files that are in no commit, and cannot be made again, are being moved out of a worktree."""

    ticket: TicketId
    folder: str
    paths: tuple[str, ...]  # only the first few
    total: int


class WorktreeRemoving(Struct, frozen=True):
    """A ticket's worktree and branch are about to be removed."""

    ticket: TicketId
    head: str


class WorktreeRemoved(Struct, frozen=True):
    """A ticket's worktree and branch have been removed."""

    ticket: TicketId


class WorktreeKept(Struct, frozen=True):
    """An accepted ticket's worktree or branch stays."""

    ticket: TicketId
    why: str


# Jobs


class AgentCalled(Struct, frozen=True):
    """An agent is about to be called. `logs/<n>.prompt`, `.log` (for people) and `.raw` are beside the ledger."""

    n: JobId
    order: OrderId | None
    ticket: TicketId  # the ticket whose time and money the call spends
    role: Role
    agent: str
    slot: int
    key: str  # names the question, so that an answer that was paid for is not asked for again
    label: str = ""  # the lens, or the other ticket being judged
    head: str = ""  # of a worker's branch, before the call
    early: bool = False  # the call is about a candidate that had not been fully tested yet


class AgentReplied(Struct, frozen=True):
    """An agent's call has ended, with a report or with the reason why there is none."""

    n: JobId
    ending: CallEnding
    report: Report | None = None
    why: str = ""  # why there is no report
    said: str = ""  # the end of a reply with no report
    session: str = ""
    usage: Usage = Usage()


class JobCutOff(Struct, frozen=True):
    """A job has been ended early."""

    n: JobId
    session: str = ""


class JobPlaced(Struct, frozen=True):
    """A job has got a slot on a machine of the cluster."""

    n: JobId
    machine: str  # the name of its Dask worker; "" for the user's own machine


class AnswerReused(Struct, frozen=True):
    """An answer that was asked for early has turned out to be the one that is needed."""

    n: JobId


class CommandPurpose(StrEnum):
    """Whether a command installs the project or tests it."""

    SETUP = "setup"
    CHECK = "check"  # or a Validation
    CROSS_CHECK = "cross-check"  # the check on another tree than the candidate, only to learn its tests' results


class CommandStarted(Struct, frozen=True):
    """A command is about to run. Its output is in `logs/<n>.log`."""

    n: JobId
    order: OrderId | None  # None for the baseline, which is no order
    ticket: TicketId  # the ticket whose time the command spends
    command: str
    slot: int
    purpose: CommandPurpose = CommandPurpose.CHECK
    tree: str = ""  # the tree that is tested; "" for an experiment that is meant to differ from an ordinary run
    early: bool = False  # the command makes a lane ready before that is needed


class CommandExited(Struct, frozen=True):
    """A command has ended."""

    n: JobId
    code: int
    timed_out: bool = False
    tests: SuiteSummary | None = None  # if the command gave results

    @property
    def ok(self) -> bool:
        """Return whether the command counts as green. Its results can overrule its exit code either way."""
        if self.timed_out or (self.tests and self.tests.failures):
            return False
        return self.code == 0 or bool(self.tests and self.tests.excused)


class AgentPaused(Struct, frozen=True):
    """An agent is not to be called until some time, because of a limit or an error."""

    agent: str
    until: float
    why: str


# A ticket's branch


class Leftovers(Struct, frozen=True):
    """An agent has left files uncommitted. frontier commits some of them for it, and leaves out the others."""

    ticket: TicketId
    committed: tuple[str, ...]
    left_out: tuple[str, ...] = ()


class Snapshotted(Struct, frozen=True):
    """The content of a ticket's worktree has been saved, before a job or after it."""

    ticket: TicketId
    job: JobId
    base: str  # the commit that the job is given as the integration branch
    head: str
    commit: str  # the commit that has the uncommitted files too; `head` if there were none


class Committed(Struct, frozen=True):
    """A ticket's branch stands at this commit, after a worker or a replay."""

    ticket: TicketId
    head: str


class SpeculativeBase(Struct, frozen=True):
    """An eager ticket's branch has begun at a commit with the tree of its blockers' candidate."""

    ticket: TicketId
    commit: str


class Replaying(Struct, frozen=True):
    """A ticket's own commits are about to be made again on an accepted commit."""

    ticket: TicketId
    onto: str


class CatchingUp(Struct, frozen=True):
    """The latest accepted commit is being merged into a ticket's branch."""

    ticket: TicketId
    head: str
    base: str
    conflicts: tuple[str, ...] = ()  # the record is repeated with these, once they are known
    others: tuple[TicketId, ...] = ()  # the accepted tickets on the other side of the conflicts
    merged: tuple[tuple[str, str], ...] = ()  # each other path that git changed, and the entry that it gave it


class CaughtUp(Struct, frozen=True):
    """The merge of accepted work into a ticket's branch is committed, or has been given up."""

    ticket: TicketId
    edited: tuple[str, ...] = ()  # the files with no conflict that the resolver changed


# A candidate


class FileStat(Struct, frozen=True):
    """How many lines a candidate adds to one file, and deletes from it."""

    path: str
    added: int
    deleted: int


class CheckFile(Struct, frozen=True):
    """A file that decides what the check runs or accepts, and that a candidate alters."""

    path: str
    how: str  # "added", "changed" or "deleted"


class ChangeMeasured(Struct, frozen=True):
    """These are the files that a candidate changes, and those of them that affect the check."""

    candidate: CandidateId
    files: tuple[FileStat, ...]
    checks: tuple[CheckFile, ...] = ()


class TestsInspected(Struct, frozen=True):
    """This is what a candidate has done to the tests."""

    candidate: CandidateId
    findings: tuple[SuiteFinding, ...]
    new_tests: NewTests
    excused: int = 0  # how many known failures it still has


class Judged(Struct, frozen=True):
    """The judge has ruled on a candidate's criteria."""

    candidate: CandidateId
    criteria: tuple[Ruling, ...]
    on_tests: tuple[Ruling, ...] = ()  # one for each finding of `TestsInspected`, in order


class FeedbackJudged(Struct, frozen=True):
    """The judge has ruled on each item of a revision: on the change that it asked for, or on the worker's answer."""

    candidate: CandidateId
    rulings: tuple[Ruling, ...]
    answers: tuple[FeedbackAnswer, ...]


class StatusEdit(Struct, frozen=True):
    """A change to one ticket or task file."""

    file: str  # relative to the checkout
    status: str
    ticks: tuple[tuple[str, bool], ...] = ()  # each box's text, and whether it is met
    comment: str = ""
    quoted: str = ""
    stamp: str = ""  # a part of the comment that shows the edit to be made already
    wording: str = ""  # the digest of the text that the edit is meant for
    unticks: bool = False  # every box is emptied


class Landing(Struct, frozen=True):
    """The integration branch is about to move. `Landed` or `Undone` follows."""

    ticket: TicketId
    old: str
    new: str
    checkout: str  # "" if the branch is not checked out
    edits: tuple[StatusEdit, ...] = ()  # the edits to git-ignored tickets, made once the branch has moved
    candidate: CandidateId | None = None  # None: only the status that asks for triage lands
    merge: str = ""
    dissent: str = ""


class Landed(Struct, frozen=True):
    """The integration branch has moved as the ticket's `Landing` said."""

    ticket: TicketId


class Undone(Struct, frozen=True):
    """The integration branch has not moved, and the ticket's `Landing` is void."""

    ticket: TicketId


Fact = (
    (
        Started
        | Ended
        | Baselined
        | KnownFailuresFound
        | ApprovalAnswered
        | TicketEdited
        | RevisionPlanned
        | QuestionAsked
    )
    | (
        LanePlanned
        | LanesRemoved
        | WorktreePlanned
        | WorktreeSetUp
        | TicketsRenamed
        | DisposableFiles
        | SetAside
        | WorktreeRemoving
        | WorktreeRemoved
        | WorktreeKept
    )
    | (AgentCalled | AgentReplied | JobPlaced | JobCutOff | AnswerReused | CommandStarted | CommandExited | AgentPaused)
    | (Snapshotted | Leftovers | Committed | SpeculativeBase | Replaying | CatchingUp | CaughtUp)
    | (ChangeMeasured | TestsInspected | Judged | FeedbackJudged | Landing | Landed | Undone)
)

# How a step tells the engine of a fact. When it returns, the fact is in the ledger.
Recorder = Callable[[Fact | Notice], None]

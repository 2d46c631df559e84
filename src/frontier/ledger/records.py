"""What a ledger holds, besides the scheduler's own messages. An intent is recorded before its effect.

Ledgers outlive releases: a new field needs a default, and anything else needs a new FORMAT and a migration.
"""

from dataclasses import dataclass

from frontier.model.reports import Ending, Finding, Report, Role, Ruling, Usage, Verdict
from frontier.schedule.messages import Event, Instruction

FORMAT = 1


@dataclass(frozen=True)
class Planned:
    """A ticket in scope, a relay, or a round of review fixes."""

    ticket: str
    title: str
    blocked_by: tuple[str, ...] = ()
    file: str = ""  # relative to the checkout
    role: Role = Role.WORKER


@dataclass(frozen=True)
class Started:
    """An invocation. Later ones of the same run append to the same ledger."""

    format: int
    kind: str  # "run", "review" or "relay"
    subject: str  # the feature's path in the checkout, the reviewed ticket's, or the relay's name
    name: str  # the feature's name, or the like
    root: str  # the checkout
    branch: str
    base: str  # the review base
    tip: str
    command: str  # what to type to carry on
    owner: int  # of its processes' marks
    pid: int
    pid_started: float
    jobs: int
    protection: str
    judge: bool
    cwd: str = ""  # where `command` was typed


@dataclass(frozen=True)
class Baselined:
    commit: str
    commands: tuple[str, ...]


@dataclass(frozen=True)
class Opening:
    ticket: str  # "" for a lane
    worktree: str
    branch: str = ""


@dataclass(frozen=True)
class Opened:
    ticket: str
    brought: tuple[str, ...] = ()  # copies, which are nobody's work
    made: tuple[tuple[str, str], ...] = ()  # nor are the untracked files that `setup` made, while they have these ids
    ready: bool = True  # False: `setup` failed, and is to be run again


@dataclass(frozen=True)
class Removing:
    ticket: str
    head: str


@dataclass(frozen=True)
class Removed:
    ticket: str  # "" for all the lanes


@dataclass(frozen=True)
class Kept:
    """An accepted ticket's worktree or branch stays."""

    ticket: str
    why: str


@dataclass(frozen=True)
class Called:
    """An agent call. `logs/<n>.prompt`, `.log` (for people) and `.raw` are beside the ledger."""

    n: int
    ticket: str  # "" for the whole run
    role: Role
    agent: str
    slot: int
    key: str  # names the question, so that an answer that was paid for is not asked for again
    label: str = ""  # the lens, or the other ticket being judged
    head: str = ""  # of a worker's branch, before the call


@dataclass(frozen=True)
class Replied:
    n: int
    ending: Ending
    report: Report | None = None
    why: str = ""  # there is no report
    said: str = ""  # the end of a reply with no report
    session: str = ""
    usage: Usage = Usage()


@dataclass(frozen=True)
class Ran:
    """A command. Its output is in `logs/<n>.log`."""

    n: int
    ticket: str  # "" for the baseline
    command: str
    slot: int


@dataclass(frozen=True)
class Exited:
    n: int
    code: int
    timed_out: bool = False


@dataclass(frozen=True)
class Paused:
    agent: str
    until: float
    why: str


@dataclass(frozen=True)
class Committed:
    """Where a worker left its branch."""

    ticket: str
    head: str


@dataclass(frozen=True)
class CatchingUp:
    """The latest accepted commit is being merged into a ticket's branch."""

    ticket: str
    head: str
    base: str
    conflicts: tuple[str, ...] = ()  # recorded again with these, once known
    others: tuple[str, ...] = ()  # the accepted tickets on the other side of them


@dataclass(frozen=True)
class CaughtUp:
    ticket: str


@dataclass(frozen=True)
class FileStat:
    path: str
    added: int
    deleted: int


@dataclass(frozen=True)
class Measured:
    ticket: str
    files: tuple[FileStat, ...]


@dataclass(frozen=True)
class Judged:
    ticket: str
    criteria: tuple[Ruling, ...]


@dataclass(frozen=True)
class Answered:
    """The user's answer to a request for approval."""

    ticket: str  # "" for the plan
    answer: str
    note: str = ""  # their words; for a relay's charter, its hash


@dataclass(frozen=True)
class Edit:
    """A change to one ticket or task file."""

    file: str  # relative to the checkout
    status: str
    ticks: tuple[tuple[str, bool], ...] = ()  # each box's text, and whether it is met
    comment: str = ""
    quoted: str = ""
    stamp: str = ""  # a part of the comment that shows the edit to be made already


@dataclass(frozen=True)
class Landing:
    """The integration branch is about to move. `Landed` or `Undone` follows."""

    ticket: str
    old: str
    new: str
    checkout: str  # "" if the branch is not checked out
    edits: tuple[Edit, ...] = ()  # to git-ignored files, made once it has moved
    accepted: bool = True  # False: it only records that the ticket needs triage
    merge: str = ""
    dissent: str = ""


@dataclass(frozen=True)
class Landed:
    ticket: str


@dataclass(frozen=True)
class Undone:
    ticket: str


@dataclass(frozen=True)
class Reviewing:
    hash: str


@dataclass(frozen=True)
class Reviewed:
    """The authoritative note of a review. It holds for the change with this hash and for no other."""

    verdict: Verdict | None  # None: void
    round: int
    hash: str
    base_ref: str
    base: str
    head: str
    aside: tuple[str, ...] = ()  # ticket files, which the hash leaves out
    findings: tuple[Finding, ...] = ()
    void: tuple[str, ...] = ()  # for each lens or lead with no report, why
    spec: str = ""  # names what the change was held to


@dataclass(frozen=True)
class Ended:
    outcome: str  # "done", "failed", "waiting", "interrupted" or "refused"
    code: int
    reason: str = ""
    complete: bool = False  # the next invocation starts a new run


Record = (
    Event
    | Instruction
    | (Started | Planned | Baselined | Ended)
    | (Opening | Opened | Removing | Removed | Kept)
    | (Called | Replied | Ran | Exited | Paused)
    | (Committed | CatchingUp | CaughtUp | Measured | Judged | Answered)
    | (Landing | Landed | Undone | Reviewing | Reviewed)
)

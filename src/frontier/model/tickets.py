"""A feature and its tickets, as frozen values."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from frontier.errors import Problem


class TicketStatus(StrEnum):
    READY = "ready"
    CLAIMED = "claimed"
    HELD = "held"
    DONE = "done"
    DROPPED = "dropped"

    @property
    def is_open(self) -> bool:
        """Return whether the ticket still has work to do: it is neither done nor dropped."""
        return self not in (TicketStatus.DONE, TicketStatus.DROPPED)


@dataclass(frozen=True)
class Criterion:
    """One line of a ticket's acceptance list."""

    text: str
    ticked: bool


class WaiverReason(StrEnum):
    """The reason why text that looks like a blocker is not treated as one."""

    NOT_REQUIRED = "said_so"  # the surrounding words say that the ticket need not come first
    NONE = "none"  # the field opens with "None"
    STRUCK = "struck"  # the text is struck through
    LATER = "later"  # only a remark names the ticket, which is a later one
    IMPLIED = "implied"  # only a remark names the ticket, and another blocker already waits for it
    NOT_A_TICKET = "not_a_ticket"  # a count, another thing's number, or a document
    OUTRANKED = "outranked"  # prose that demands nothing, in a ticket with a proper blockers field
    DESCRIPTION = "describes"  # the wording around a mention; the mentioned ticket does block
    OTHER_KEY = "other_key"  # text among the blockers, but under a key such as "Blocks"
    OTHER_TICKET = "anothers"  # a field of another ticket that this ticket lists


@dataclass(frozen=True)
class Waiver:
    """Text in a blockers field that the ticket does not wait for."""

    text: str  # a ticket's id, or the words as written
    line: int  # from 1
    reason: WaiverReason


@dataclass(frozen=True)
class Passage:
    """A piece of a ticket's text, with its line number."""

    text: str
    line: int  # from 1


@dataclass(frozen=True)
class Ticket:
    """A ticket, or one of its tasks."""

    id: str
    path: Path  # absolute
    file: str  # relative to the feature
    title: str
    text: str  # the whole file, with its own line ends and BOM
    state: TicketStatus
    hold_reason: str = ""  # for a claimed or held ticket: the cause, and the edit that would release the ticket
    blocked_by: tuple[str, ...] = ()  # tickets of this feature; for a task, its siblings
    external: tuple[str, ...] = ()  # blockers that are not tickets of this feature
    open_external: tuple[str, ...] = ()  # the external blockers that are not known to be done
    criteria: tuple[Criterion, ...] = ()
    validation: tuple[str, ...] = ()  # each is one shell script
    boundary: tuple[str, ...] = ()  # paths as written, with "!" before a forbidden one
    exclusive: tuple[str, ...] = ()
    sensitive: bool = False
    closes: str = ""  # the issue that the ticket was imported from: "#12" or "owner/name#12"
    tasks: tuple["Ticket", ...] = ()  # in the order in which to do them
    validation_notes: tuple[str, ...] = ()  # text under Validation that is not run
    problems: tuple[Problem, ...] = ()  # set for open tickets in scope; includes tasks' problems and cycles
    waivers: tuple[Waiver, ...] = ()  # text in the blockers fields that the ticket does not wait for
    unlisted_blockers: tuple[Passage, ...] = ()  # open tickets named as needed in the description, but not as blockers
    unrun_headings: tuple[Passage, ...] = ()  # headings such as "Verification", whose commands are not run
    named_files: tuple[str, ...] = ()  # for an open ticket: the files that its text names


@dataclass(frozen=True)
class Feature:
    """A directory of tickets, and the selection of them that the user's PATH names."""

    name: str
    root: Path  # absolute
    tickets: tuple[Ticket, ...]  # in scope or not, lowest number first
    scope: tuple[str, ...]  # the ids that PATH selects
    task: str = ""  # if PATH is a task file: that task's id
    documents: tuple[Path, ...] = ()  # spec.md, design.md and their like
    done_word: str = "done"
    triage_word: str = "needs-triage"
    problems: tuple[Problem, ...] = ()  # a run is refused if there is any
    skipped: tuple[str, ...] = ()  # Markdown files among the tickets that are not tickets

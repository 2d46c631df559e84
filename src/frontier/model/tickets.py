"""What a feature says, as frozen values."""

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
    def open(self) -> bool:
        return self not in (TicketStatus.DONE, TicketStatus.DROPPED)


@dataclass(frozen=True)
class Criterion:
    text: str
    ticked: bool


class WaiverReason(StrEnum):
    """Why something that looks like a blocker is not one."""

    SAID_SO = "said_so"  # the words around it say that it need not come first
    NONE = "none"  # the field opens with "None"
    STRUCK = "struck"
    LATER = "later"  # only a remark names it, and it comes after this ticket
    IMPLIED = "implied"  # only a remark names it, and another blocker waits for it
    NOT_A_TICKET = "not_a_ticket"  # a count, another thing's number, or a document
    OUTRANKED = "outranked"  # it is prose that demands nothing, and the ticket has a proper field for blockers
    DESCRIBES = "describes"  # it is the wording around a ticket, which does block
    OTHER_KEY = "other_key"  # it stands among the blockers, but under a key such as "Blocks"
    ANOTHERS = "anothers"  # it stands in a list, under another ticket


@dataclass(frozen=True)
class Waiver:
    """Something in a blockers field that the ticket does not wait for."""

    text: str  # a ticket's id, or the words as written
    line: int  # from 1
    why: WaiverReason


@dataclass(frozen=True)
class Passage:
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
    why: str = ""  # for a claimed or held one: the cause, and the edit that would release it
    blocked_by: tuple[str, ...] = ()  # tickets of this feature; for a task, its siblings
    external: tuple[str, ...] = ()  # blockers that are not tickets of this feature
    outstanding: tuple[str, ...] = ()  # those of `external` that are not known to be done
    criteria: tuple[Criterion, ...] = ()
    validation: tuple[str, ...] = ()  # each is one shell script
    boundary: tuple[str, ...] = ()  # as written, with "!" before a place that it rules out
    exclusive: tuple[str, ...] = ()
    sensitive: bool = False
    closes: str = ""  # the issue that it was imported from: "#12" or "owner/name#12"
    tasks: tuple["Ticket", ...] = ()  # in the order in which to do them
    notes: tuple[str, ...] = ()  # what stands under Validation and is not run
    problems: tuple[Problem, ...] = ()  # of an open ticket in scope: its own, its tasks', and any cycle that it is in
    set_aside: tuple[Waiver, ...] = ()  # what its blockers fields name, and it does not wait for
    unlisted: tuple[Passage, ...] = ()  # open tickets that only its description says it needs
    unrun: tuple[Passage, ...] = ()  # headings such as "Verification", whose commands are not run
    files: tuple[str, ...] = ()  # of a ready ticket: the files that its text names


@dataclass(frozen=True)
class Feature:
    name: str
    root: Path  # absolute
    tickets: tuple[Ticket, ...]  # all of them, lowest number first
    scope: tuple[str, ...]  # the ids that PATH selects
    task: str = ""  # if PATH is a task file: that task's id
    documents: tuple[Path, ...] = ()  # spec.md, design.md and their like
    done_word: str = "done"
    triage_word: str = "needs-triage"
    problems: tuple[Problem, ...] = ()  # any of these refuses a run
    skipped: tuple[str, ...] = ()  # Markdown files among the tickets that are not tickets

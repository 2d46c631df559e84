"""What a worker is asked for and held to. Tickets, goals, fixes, relays and revisions all take this one form."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from urllib.parse import quote, unquote

from frontier.model.feedback import FeedbackItem, FeedbackKind
from frontier.model.footprint import Footprint
from frontier.model.ids import TicketId
from frontier.model.reports import FeedbackAnswer, Role
from frontier.model.tickets import Ticket
from frontier.text import escape_for_forge, mentions_path, one_line

TICKET_TRAILER = "Frontier-Ticket"
FILE_TRAILER = "Frontier-File"
TITLE_TRAILER = "Frontier-Title"
TASK_TRAILER = "Frontier-Task"
FIXES_TRAILER = "Frontier-Fixes"
RELAY_TRAILER = "Frontier-Relay"
UNACCEPTED_TRAILER = "Frontier-Unaccepted"  # on the commit at which an eager ticket's branch begins
UNCHECKED_TRAILER = "Frontier-Unchecked"  # no hook has seen the commit, so it does not land as it is
UNDO_TRAILER = "Frontier-Undo"
DONE_TRAILER = "Frontier-Done"  # the user writes it, to count a merge as done whatever git says
BASE_TRAILER = "Frontier-Base"
_LONGEST_VALUE = 50  # characters, on one line of a trailer
_LONGEST_SUBJECT = 100  # characters, which is commitlint's usual limit
DESCRIPTION = "What the description asks for has been done."
BOTH_SIDES = "The merge keeps what each side has changed, or the other side's change rightly takes its place."


@dataclass(frozen=True)
class Decision:
    """What the user has said about a ticket, outside its file or in answer to a question."""

    ticket: TicketId
    text: str
    question: str = ""


@dataclass(frozen=True)
class Assignment:
    """What one worker is asked for, where it may write, and how its merge is named."""

    id: TicketId
    title: str
    brief: str  # the text that says what to do
    footprint: Footprint
    role: Role = Role.WORKER  # chooses the agent and its prompt
    name: str = ""  # the name of its worktree
    group: str = ""  # its branch is frontier/<group>/<name>
    subject: str = ""  # the subject of its merge
    subject_setting: str = "merge"  # the key under [subjects] that made the subject
    trailers: tuple[str, ...] = ()
    ticket: Ticket | None = None
    tasks: tuple[Ticket, ...] = ()  # the tasks that are to be built
    parts: tuple[Ticket, ...] = ()  # the ticket and tasks that it is held to, and that are closed when it lands
    has_own_criteria: bool = True  # if not, it must change something, and is held to the tickets that it touches
    keeps_session: bool = True  # a follow-up goes to the same agent, and not to a fresh one
    decisions: tuple[Decision, ...] = ()  # the user's decisions, which count as a part of its wording
    undoes: bool = False  # its branch reverts the ticket's work, and landing that holds the ticket
    start: str = ""  # the commit at which its branch begins, if not the accepted one
    incoming: str = ""  # a commit of other people's that its branch merges. It has a worker only if that goes wrong
    feedback: tuple[FeedbackItem, ...] = ()  # each item is a criterion
    answers: tuple[FeedbackAnswer, ...] = ()  # to some of those, by the worker whose work is being judged

    @property
    def criteria(self) -> list[str]:
        """Return the text of each acceptance criterion, or one general criterion if none is stated."""
        if self.feedback:
            answers = {answer.n: answer.text for answer in self.answers}
            return [_criterion_for(n, item, answers.get(n, "")) for n, item in enumerate(self.feedback, 1)]
        if self.incoming:
            return [BOTH_SIDES]
        stated = [criterion.text for part in self.parts for criterion in part.criteria]
        return stated or [DESCRIPTION]

    @property
    def states_criteria(self) -> bool:
        return any(part.criteria for part in self.parts)

    @property
    def validation(self) -> list[str]:
        """Return the Validation commands of the ticket and of its tasks."""
        return [command for part in self.parts for command in part.validation]

    @property
    def files(self) -> list[Ticket]:
        """Return the ticket and all its tasks, or nothing for an assignment that has no ticket."""
        if self.ticket is None:
            return []
        return [self.ticket, *self.ticket.tasks]

    @property
    def blocked_by(self) -> list[TicketId]:
        if self.ticket is None or self.undoes:
            return []
        return [TicketId(blocker) for blocker in self.ticket.blocked_by]

    @property
    def exclusive(self) -> frozenset[str]:
        """Return the Exclusive names of the ticket and of its tasks."""
        return frozenset(name for file in self.files for name in file.exclusive)

    @property
    def sensitive(self) -> bool:
        """Return whether the ticket, or one of its tasks, is marked Sensitive."""
        return any(file.sensitive for file in self.files)

    @property
    def text(self) -> str:
        """Return the text of the ticket and all its tasks, whichever of those are to be built."""
        return "\n".join(dict.fromkeys([self.brief, *(file.text for file in self.files)]))

    @property
    def digest(self) -> str:
        """Return a digest of this wording of the assignment, with the user's decisions."""
        said = (decision.text for decision in self.decisions)
        return digest(self.brief, *(part.text for part in self.parts), *said)

    def names_file(self, path: str) -> bool:
        """Return whether the Boundary or a criterion names this file. A description may name one only to forbid it."""
        return self.footprint.names_exactly(path) or any(mentions_path(criterion, path) for criterion in self.criteria)

    def subject_from(self, template: str) -> str:
        """Return a commit's subject from a template, with this assignment's id and title."""
        return fill_subject(template, self.id, self.title)

    def merge_message(self, review_base: str) -> str:
        """Return the message of the assignment's merge, with its trailers."""
        return "\n".join([self.subject, "", *self.trailers, f"{BASE_TRAILER}: {review_base}"])


@dataclass(frozen=True)
class MergedWork:
    """An assignment's work that has landed, or that is ahead in the queue."""

    assignment: Assignment  # with only the parts that were merged
    files: frozenset[str]  # the paths that its merges changed
    merges: tuple[str, ...] = ()  # on the integration branch, oldest first

    def is_touched_by(self, paths: Collection[str]) -> bool:
        """Return whether one of the paths is among this work's files, or inside its Boundary."""
        footprint = self.assignment.footprint
        has_boundary = self.assignment.ticket is not None and not footprint.everywhere
        return not self.files.isdisjoint(paths) or (has_boundary and any(map(footprint.allows, paths)))


def feedback_key(item: FeedbackItem) -> str:
    """Return the digest of an item's id and wording. Each is paid for, and replied to, once."""
    if item.kind is FeedbackKind.CHECK:  # its id has the commit, and its log differs each time that it is run
        return digest(item.id)
    return digest(item.id, *item.text.split())


def _criterion_for(n: int, item: FeedbackItem, answer: str) -> str:
    """Return what the judge is to find of one item of feedback."""
    name = f"item {n} ({one_line(item.text, 80)})"
    if answer:
        return f"It is fair to leave the code as it is for {name}, and this reply to it is true: {answer}"
    return f"What is asked for in {name} has been done."


def join_decisions(earlier: Iterable[Decision], later: Iterable[Decision]) -> tuple[Decision, ...]:
    """Return two lists of decisions as one. A decision that both have stands once, in its later place."""
    later = tuple(later)
    repeated = {(decision.ticket, *decision.text.split()) for decision in later}
    return (*(each for each in earlier if (each.ticket, *each.text.split()) not in repeated), *later)


def fill_subject(template: str, id: str, title: str) -> str:
    """Return the subject with its id and title. The title is shortened so that the subject fits on its line."""
    pieces = [piece.replace("{id}", one_line(id, _LONGEST_SUBJECT)) for piece in template.split("{title}")]
    room = _LONGEST_SUBJECT - len("".join(pieces))
    return one_line(title, max(room, 20)).join(pieces)


def file_trailer(file: str) -> str:
    """Return the trailer that names a ticket's file: quoted to stay text, and folded for hooks that limit lines."""
    return f"{FILE_TRAILER}: " + "\n ".join(re.findall(f".{{1,{_LONGEST_VALUE}}}", quote(os.fsencode(file))))


def file_in_trailer(value: str) -> str:
    """Return the file that the value of a `file_trailer` names."""
    return unquote(value, errors="surrogateescape")


def short_title(title: str) -> str:
    """Return a title as its trailer has it."""
    return escape_for_forge(one_line(title, _LONGEST_VALUE))


def slug(name: str) -> str:
    """Return a name that is safe as one part of a path or of a branch."""
    return re.sub(r"[^\w-]+", "-", name).encode()[:120].decode(errors="ignore").strip("-") or "unnamed"


def digest(*texts: str) -> str:
    """Return a short hash of these texts."""
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:20]

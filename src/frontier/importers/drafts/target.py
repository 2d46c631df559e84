"""Reads the current state of the feature that a draft goes into."""

import os
from dataclasses import dataclass
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.importers.destination import Destination
from frontier.model.tickets import Ticket, TicketStatus
from frontier.tickets import layout, words
from frontier.tickets.feature import choose_status_word
from frontier.tickets.files import display_path, split_number_and_slug
from frontier.tickets.status import Vocabulary


@dataclass(frozen=True)
class DraftTarget:
    """The feature that drafted tickets are added to."""

    root: Path
    directory: Path  # as the user named it: the root, or its issues/
    folder: Path  # where new tickets go
    tickets: tuple[Ticket, ...]
    first_number: int
    vocabulary: Vocabulary

    @property
    def ready_word(self) -> str:
        """Return the status word to write in a new ticket."""
        return choose_status_word(TicketStatus.READY, ["ready-for-agent"], self.vocabulary)


def find_writable_directory(directory: Path) -> Path:
    """Return the directory, or its nearest parent that exists.

    Refuse one that is not writable now, before the planner is paid.
    """
    directory = Path(os.path.realpath(directory))
    existing = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not os.path.isdir(existing):
        raise Refusal(
            Problem(
                "This is a file.",
                "Give a directory for the tickets, and a spec with --from.",
                display_path(existing),
                code="not-a-directory",
            )
        )
    if not os.access(existing, os.W_OK | os.X_OK):
        raise Refusal(
            Problem(
                "You may not write in this directory.",
                "Check its permissions.",
                display_path(existing),
                code="directory-not-writable",
            )
        )
    return existing


def read_target(directory: Path) -> DraftTarget:
    """Read the feature at `directory`.

    Raise Refusal if it is only a part of a feature, or its tickets have problems.
    """
    directory = layout.absolute_path(directory)
    root = directory.parent if directory.name.lower() in words.TICKET_FOLDERS else directory
    destination = Destination(root)
    destination.read_existing("")  # accept tickets from any import
    folder = destination.folder if directory == root else directory
    hides_others = destination.tickets and destination.folder == root != folder  # as a new issues/ would
    if destination.root != root or hides_others:
        raise Refusal(
            Problem(
                "This is only a part of a feature.",
                f"Give {display_path(destination.root)}.",
                display_path(directory),
                code="part-of-feature",
            )
        )
    # A blocker that names no ticket today must not come to name a new one by chance.
    if problems := dict.fromkeys(problem for ticket in destination.tickets for problem in ticket.problems):
        raise Refusal(*problems)
    first = _highest_number(folder, destination.tickets) + 1
    return DraftTarget(root, directory, folder, destination.tickets, first, destination.vocabulary)


def _highest_number(folder: Path, tickets: tuple[Ticket, ...]) -> int:
    """Return the highest number in use.

    Notes, tickets that were moved aside and folders of tasks keep their numbers too.
    """
    paths = [*folder.glob("*"), *folder.glob("*/*.md")]
    names = [*(path.stem for path in paths), *(ticket.id for ticket in tickets)]
    numbers = (split_number_and_slug(name)[0].partition(".")[0] for name in names)
    return max((int(number) for number in numbers if number.isdecimal()), default=0)

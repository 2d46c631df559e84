"""The feature that a draft goes into, as it is at this moment."""

import os
from dataclasses import dataclass
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.importers.destination import Destination
from frontier.model.tickets import Ticket, TicketStatus
from frontier.tickets import layout, words
from frontier.tickets.draft import shown, split_name
from frontier.tickets.feature import word_for
from frontier.tickets.status import Vocabulary


@dataclass(frozen=True)
class DraftTarget:
    root: Path
    directory: Path  # as it was named: the root, or its issues/
    folder: Path  # where new tickets go
    tickets: tuple[Ticket, ...]
    first_number: int
    vocabulary: Vocabulary

    @property
    def ready_word(self) -> str:
        return word_for(TicketStatus.READY, ["ready-for-agent"], self.vocabulary)


def nearest_directory(directory: Path) -> Path:
    """It, or the one in which it would be made. Refuses now what could not be written once the planner is paid."""
    directory = Path(os.path.realpath(directory))
    found = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not os.path.isdir(found):
        raise Refusal(
            Problem("This is a file.", "Give a directory for the tickets, and a spec with --from.", shown(found))
        )
    if not os.access(found, os.W_OK | os.X_OK):
        raise Refusal(Problem("You may not write in this directory.", "Check its permissions.", shown(found)))
    return found


def read_target(directory: Path) -> DraftTarget:
    directory = layout.absolute(directory)
    root = directory.parent if directory.name.lower() in words.TICKET_FOLDERS else directory
    destination = Destination(root)
    destination.read("")  # whichever import its tickets came from
    folder = destination.folder if directory == root else directory
    hides_others = destination.tickets and destination.folder == root != folder  # as a new issues/ would
    if destination.root != root or hides_others:
        raise Refusal(
            Problem("This is only a part of a feature.", f"Give {shown(destination.root)}.", shown(directory))
        )
    # A blocker that names no ticket today must not come to name a new one by chance.
    if problems := dict.fromkeys(problem for ticket in destination.tickets for problem in ticket.problems):
        raise Refusal(*problems)
    first = _last_number(folder, destination.tickets) + 1
    return DraftTarget(root, directory, folder, destination.tickets, first, destination.vocabulary)


def _last_number(folder: Path, tickets: tuple[Ticket, ...]) -> int:
    """Notes, tickets that were put aside and folders of tasks keep their numbers too."""
    paths = [*folder.glob("*"), *folder.glob("*/*.md")]
    names = [*(path.stem for path in paths), *(ticket.id for ticket in tickets)]
    numbers = (split_name(name)[0].partition(".")[0] for name in names)
    return max((int(number) for number in numbers if number.isdecimal()), default=0)

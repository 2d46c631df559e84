"""What the user asks of a run. Each has an id, by which it acts once however often it is read."""

from enum import StrEnum

from msgspec import Struct

from frontier.model.ids import TicketId


class Told(Struct, frozen=True):
    """The user has answered a ticket's question, or has a note for its worker."""

    id: str
    ticket: TicketId
    text: str


class Stopped(Struct, frozen=True):
    """The user has stopped a ticket, and takes over its worktree."""

    id: str
    ticket: TicketId


class Retry(StrEnum):
    """Where a retried ticket starts from."""

    AGAIN = "again"
    AS_IS = "as-is"  # no worker: its worktree goes straight to acceptance
    FRESH = "fresh"  # from the accepted commit


class Retried(Struct, frozen=True):
    """The user wants a stopped or failed ticket to be tried again."""

    id: str
    ticket: TicketId
    how: Retry = Retry.AGAIN


class Declined(Struct, frozen=True):
    """A request no longer fitted its ticket when the run came to it."""

    id: str


Request = Told | Stopped | Retried

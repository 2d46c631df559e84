"""`frontier tell`, `stop` and `retry`: finding the ticket, checking that a request fits, and storing the request."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from frontier.errors import Problem, Refusal
from frontier.ledger import inbox
from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.facts import RunKind
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishReason, Outcome, TicketPlanned
from frontier.model.requests import Request, Retried, Retry, Stopped, Told
from frontier.text import join_items, one_line

MAX_NOTE_LENGTH = 20_000  # characters
_TRY_AGAIN = "Try it again with `frontier retry {run} {id}`, or with a hint: `frontier tell {run} {id} TEXT`."


def find_ticket(history: History, name: str) -> TicketId:
    """Return the id of the run's ticket that the user has named. Raises a Refusal."""
    plans = [ticket.planned for ticket in history.tickets.values() if not ticket.abandoned]
    return match_ticket(plans, name, history.started.name)


def find_unclosed_tickets(history: History, name: str) -> list[TicketId]:
    """Return the run's tickets that `name` may mean, and that are neither done nor dropped."""
    if history.started.kind is RunKind.UNDO:
        return []
    named = (ticket for ticket in history.tickets.values() if _matches_name(ticket.planned, name))
    return [
        ticket.planned.ticket
        for ticket in named
        if not ticket.abandoned and not _is_done(ticket) and ticket.outcome is not Outcome.DROPPED
    ]


def _is_done(ticket: TicketHistory) -> bool:
    if ticket.outcome is None:  # the run may have been cut off between landing and saying so
        return ticket.landed is not None
    return ticket.outcome in (Outcome.ACCEPTED, Outcome.DONE)


def match_ticket(plans: Sequence[TicketPlanned], name: str, feature: str) -> TicketId:
    """Return the one ticket that `name` means: by id, with or without leading zeros, or by file. Raises a Refusal."""
    ids = [plan.ticket for plan in plans]
    if name in ids:
        return TicketId(name)
    matches = [plan.ticket for plan in plans if _matches_name(plan, name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise Refusal(
            Problem(
                f"{one_line(name, 100)!r} could mean {join_items(matches)}.",
                "Give one of those ids.",
                code="ambiguous-ticket",
            )
        )
    known = f"Its tickets are {join_items(ids, 20)}." if ids else "It has none."
    what = f"{one_line(feature)} has no ticket {one_line(name, 100)!r}."
    raise Refusal(Problem(what, f"{known} For another feature's run, pass --run.", code="unknown-ticket"))


def _matches_name(plan: TicketPlanned, name: str) -> bool:
    id = plan.ticket
    if _normalize_id(name) in (_normalize_id(id), _normalize_id(id.removeprefix("review-"))):
        return True
    file, given = PurePosixPath(plan.file), PurePosixPath(name.strip())
    shorter = min(len(file.parts), len(given.parts))
    return bool(shorter) and (file.parts[-shorter:] == given.parts[-shorter:] or str(given) == file.stem)


def _normalize_id(id: str) -> str:
    return re.sub(r"^#?0*(?=\d)", "", id.strip().casefold())


def submit(history: History, request: Request) -> None:
    """Put a request in the run's inbox, or raise a Refusal that says what would fit.

    `history` must be the caller's own copy, since the requests that are still waiting are applied to it.
    """
    for earlier in inbox.read_requests(history.directory):
        if earlier.id not in history.requests and earlier.ticket in history.tickets:
            history.apply(history.last_active, earlier)
    ticket = history.tickets[request.ticket]
    run = f"--run {int(history.directory.name)}"  # so that a command in a refusal stays right
    is_live = history.ended is None
    if problem := _find_ticket_problem(history, ticket, run) or _find_request_problem(request, ticket, is_live, run):
        raise Refusal(problem)
    inbox.put(history.directory, request)


def _find_ticket_problem(history: History, ticket: TicketHistory, run: str) -> Problem | None:
    """Return why a ticket takes no request of any kind, or None."""
    id = ticket.planned.ticket
    if history.started.kind is RunKind.UNDO:
        return Problem(
            "That run undoes tickets, and takes no requests.",
            "Name another run with --run.",
            code="run-takes-no-requests",
        )
    if ticket.outcome is Outcome.DROPPED:
        return Problem(
            f"{id} was dropped.", "Set its status to ready-for-agent to have it built.", code="ticket-dropped"
        )
    if ticket.landed and ticket.outcome is Outcome.WAITING:
        return Problem(f"{id} has landed, and is held.", ticket.reason, code="ticket-landed-and-held")
    if _is_done(ticket):
        remedy = "Set its status to ready-for-agent to have more done on it"
        return Problem(
            f"{id} is done.", f"{remedy}, or revert its work with `frontier undo {run} {id}`.", code="ticket-done"
        )
    if history.ended and history.ended.complete:
        return Problem(
            f"The run that had {id} is complete.",
            "Edit the ticket, and start another with `frontier run`.",
            code="run-complete",
        )
    return None


def _find_request_problem(request: Request, ticket: TicketHistory, is_live: bool, run: str) -> Problem | None:
    """Return why this request does not fit the ticket's state, or None."""
    match request:
        case Told():
            return _find_note_problem(request, run)
        case Stopped():
            return _find_stop_problem(ticket, is_live, run)
        case Retried():
            return _find_retry_problem(request, ticket, is_live, run)


def _find_note_problem(told: Told, run: str) -> Problem | None:
    if not told.text.strip():
        return Problem(
            "The text is empty.",
            f'Give it in quotes, as in `frontier tell {run} {told.ticket} "Use 1024."`.',
            code="empty-note",
        )
    if len(told.text) > MAX_NOTE_LENGTH:
        return Problem(
            f"The text is over {MAX_NOTE_LENGTH:,} characters.",
            "Commit it as a file, and give its path.",
            code="note-too-long",
        )
    return None


def _find_stop_problem(ticket: TicketHistory, is_live: bool, run: str) -> Problem | None:
    id = ticket.planned.ticket
    if ticket.stopped:
        return Problem(
            f"{id} is stopped already.", f"`frontier retry {run} {id}` sets it going again.", code="already-stopped"
        )
    if ticket.question:
        return _open_question_problem(id, run)
    if is_live and ticket.outcome is Outcome.FAILED:
        return Problem(
            f"{id} has failed, so no agent is at work on it.", _TRY_AGAIN.format(run=run, id=id), code="ticket-failed"
        )
    return None


def _find_retry_problem(retried: Retried, ticket: TicketHistory, is_live: bool, run: str) -> Problem | None:
    """Return why a ticket cannot be retried in the way that was asked for, or None if it can."""
    id = ticket.planned.ticket
    why = ticket.finished.why if ticket.finished else None
    if ticket.question and retried.how is Retry.AGAIN:
        return _open_question_problem(id, run)
    if why is FinishReason.HELD and not ticket.triaged and not ticket.stopped:
        return Problem(f"{id} is held by what its file or a blocker's says.", ticket.reason, code="ticket-held")
    if is_live and not ticket.stopped and not ticket.outcome:
        state = "is under way" if ticket.stage else "waits for its turn"
        return Problem(
            f"{id} {state}.",
            f"Steer it with `frontier tell {run} {id} TEXT`, or `frontier stop {run} {id}` first.",
            code="ticket-under-way",
        )
    if ticket.outcome is Outcome.BLOCKED and ticket.finished and not ticket.stopped:
        return Problem(
            f"{id} is blocked. {ticket.reason}",
            _TRY_AGAIN.format(run=run, id=ticket.finished.others[0]),
            code="ticket-blocked",
        )
    if retried.how is Retry.AS_IS and not ticket.has_own_worktree:
        return Problem(
            f"{id} has no worktree, so there is nothing to accept.", "Leave out --as-is.", code="no-worktree"
        )
    if not ticket.spans and not (ticket.stopped or ticket.triaged or ticket.outcome is Outcome.FAILED):
        return Problem(
            f"{id} has not been started.", ticket.reason or "The next run starts it.", code="ticket-not-started"
        )
    return None


def _open_question_problem(id: str, run: str) -> Problem:
    return Problem(
        f"{id} waits for your answer to its question.",
        f"Give it with `frontier tell {run} {id} TEXT`.",
        code="ticket-has-question",
    )

"""`tell`, `stop` and `retry`, which store a request for a run."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frontier.cli.options import parse_ticket_name, run_option
from frontier.cli.output import print_text
from frontier.errors import Problem, Refusal
from frontier.text import escape_ci_commands, one_line

if TYPE_CHECKING:
    from frontier.git.repo import Repo
    from frontier.ledger.history import History
    from frontier.model.ids import TicketId

STOP_TIMEOUT = 8  # seconds; an agent gets five to end by itself


@click.command(short_help="Answer a ticket's question, or steer its worker.")
@click.argument("ticket", type=parse_ticket_name)
@click.argument("text", nargs=-1, required=True)
@run_option
def tell(ticket: str, text: tuple[str, ...], run: str | None) -> None:
    """Answer TICKET's question, steer its worker, or give it a hint and another try if it has failed.

    A worker that is running is interrupted, and goes on with your note. With no live run, it is kept for the next.
    If TEXT is "-", it is read from stdin.

    \b
    Examples:
      frontier tell 03 "A KB is 1024 bytes."
      frontier tell 03 -- "--force must not be the default."
    """
    from frontier.commands import steering
    from frontier.ledger import inbox
    from frontier.model.requests import Told

    history, id = _find_ticket(ticket, run, "tell", text)
    note = " ".join(text)
    if note == "-":
        note = sys.stdin.buffer.read(4 * steering.MAX_NOTE_LENGTH + 4).decode("utf-8-sig", "replace")
    steering.submit(history, Told(inbox.new_id(), id, note.strip().encode(errors="replace").decode()))
    _print_confirmation(history, id, "will get your answer" if history.tickets[id].question else "will get your note")


@click.command(short_help="End a ticket's agent, and leave its worktree to you.")
@click.argument("ticket", type=parse_ticket_name)
@run_option
def stop(ticket: str, run: str | None) -> None:
    """End TICKET's agent, and leave its worktree to you. It waits for `retry` or `tell`, and the run goes on.

    \b
    Example:
      frontier stop 03
    """
    from frontier.commands import steering
    from frontier.ledger import inbox
    from frontier.model.requests import Stopped
    from frontier.report.stored_runs import run_flag

    history, id = _find_ticket(ticket, run, "stop")
    request = Stopped(inbox.new_id(), id)
    steering.submit(history, request)
    if history.ended:
        _print_confirmation(history, id, "will wait until you retry it")
        return
    history = _wait_until_stopped(history, request.id, id)
    stopped, flag = history.tickets[id], run_flag(history.directory)
    if stopped.stage or request.id not in history.requests:
        _print_confirmation(history, id, f"is being stopped; `frontier status{flag}` shows when it is")
    elif not stopped.stopped:
        _print_confirmation(history, id, f"was {stopped.outcome} before it could be stopped")
    else:
        _print_confirmation(history, id, "is stopped")
        if stopped.worktree and stopped.has_own_worktree:
            print_text(escape_ci_commands(f"Its worktree is yours: {stopped.worktree.worktree}"))
            print_text(
                escape_ci_commands(
                    f"`frontier retry{flag} {id}` hands it back to a worker. "
                    "With --as-is, what you made there is tested."
                )
            )


@click.command(short_help="Dispatch a stopped or failed ticket again.")
@click.argument("ticket", type=parse_ticket_name)
@click.option("--as-is", is_flag=True, help="Call no worker: what is in its worktree goes straight to acceptance.")
@click.option("--fresh", is_flag=True, help="Start from the accepted commit. The old branch is kept.")
@run_option
def retry(ticket: str, as_is: bool, fresh: bool, run: str | None) -> None:
    """Dispatch a stopped or failed TICKET again. With no live run, that is kept for the next.

    \b
    Examples:
      frontier retry 03
      frontier retry 03 --as-is
    """
    from frontier.commands import steering
    from frontier.ledger import inbox
    from frontier.model.requests import Retried, Retry

    if as_is and fresh:
        conflict = "--as-is keeps the work, and --fresh sets it aside."
        raise Refusal(Problem(conflict, "Give one of them.", code="conflicting-flags"))
    verb, how, what = "retry", Retry.AGAIN, "will be tried again"
    if as_is:
        verb, how, what = "retry --as-is", Retry.AS_IS, "will be tested as it is"
    elif fresh:
        verb, how, what = "retry --fresh", Retry.FRESH, "will start afresh"
    history, id = _find_ticket(ticket, run, verb)
    steering.submit(history, Retried(inbox.new_id(), id, how))
    _print_confirmation(history, id, what)


def _find_ticket(ticket: str, run: str | None, verb: str, text: tuple[str, ...] = ()) -> tuple["History", "TicketId"]:
    """Return the history of the run to steer, and the id of the ticket that the user named.

    `verb` and `text` are the rest of the command, which a refusal repeats for each run that could be meant.
    """
    from frontier.commands import steering
    from frontier.git.repo import Repo
    from frontier.report import stored_runs

    repo = Repo.from_cwd()
    if not run:
        open_runs = stored_runs.find_open_runs(repo, stored_runs.list_runs(repo.state_dir))
        histories = (_load_rechecked(repo, each.directory) for each in open_runs)
        matches = [(history, id) for history in histories for id in steering.find_unclosed_tickets(history, ticket)]
        if len({history.directory for history, _ in matches}) > 1:
            raise Refusal(_ambiguous_run_problem(ticket, matches, verb, " ".join(text)))
        if matches:
            history, _ = matches[0]
            return history, steering.find_ticket(history, ticket)
    history = _load_rechecked(repo, stored_runs.find_run_to_steer(repo.state_dir, run))
    return history, steering.find_ticket(history, ticket)


def _load_rechecked(repo: "Repo", directory: Path) -> "History":
    """Return a run's history, in which a ticket whose work has been undone since no longer counts as done."""
    from frontier.report import stored_runs

    history = stored_runs.load(directory)
    if history.ended:
        import asyncio

        from frontier.presence import recheck_landed

        asyncio.run(recheck_landed.update_history(repo, history))
    return history


def _ambiguous_run_problem(ticket: str, matches: list[tuple["History", "TicketId"]], verb: str, text: str) -> Problem:
    from frontier.report.run.activity import ticket_command
    from frontier.report.run.overview import run_heading

    choices = "".join(
        f"\n  # {run_heading(history)}: {one_line(history.tickets[id].planned.title, 60)}"
        f"\n  {ticket_command(history, verb, id, text)}"
        for history, id in sorted(matches, key=lambda match: match[0].directory)
    )
    what = f"Several runs have an open ticket {one_line(ticket, 100)}."
    return Problem(what, f"Give the command for the one that you mean:{choices}", code="ambiguous-run")


def _wait_until_stopped(before: "History", request: str, id: "TicketId") -> "History":
    """Wait briefly for the run to act on a stop request, and return the run's history as it then is.

    The user is about to work in the ticket's worktree, so it is worth a moment to see that no agent does.
    """
    from frontier.ledger.history import History
    from frontier.ledger.storage import Reader

    history = History(before.directory)
    reader = Reader(before.directory)
    deadline = time.monotonic() + STOP_TIMEOUT
    while True:
        reader.replay(history.apply)
        is_idle = not history.tickets[id].stage
        if history.ended or (request in history.requests and is_idle) or time.monotonic() > deadline:
            return history
        time.sleep(0.05)


def _print_confirmation(history: "History", id: "TicketId", what: str) -> None:
    """Print what will happen to the ticket, and anything that delays that."""
    from frontier.model.instructions import FinishReason
    from frontier.report.run import needs

    ticket = history.tickets[id]
    print_text(escape_ci_commands(f"{id} ({one_line(ticket.planned.title, 60)}) {what}."))
    if ticket.finished and ticket.finished.why is FinishReason.HELD and not ticket.triaged:
        print_text(escape_ci_commands(f"It is held all the same: {one_line(ticket.reason, 400)}"))
    if history.ended:
        command = needs.resume_command(history.started.command, history.started.cwd)
        print_text(escape_ci_commands(f"No run is live, so that is kept for the next:\n  {command}"))

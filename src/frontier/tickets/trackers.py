"""Knows the conventions of Backlog.md, spec-kitty and tk, so that their files run in place."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from frontier.model.tickets import Ticket, TicketStatus
from frontier.tickets import words
from frontier.tickets.files import read_text
from frontier.tickets.parser import ParsedTicket

_EVENTS = "status.events.jsonl"
_BACKLOG_CONFIG = "backlog.config.yml"


@dataclass(frozen=True)
class TrackerWords:
    """The status words that frontier should write for a tracker, most preferred first."""

    done: tuple[str, ...] = ()
    triage: tuple[str, ...] = ()


def is_backlog(root: Path) -> bool:
    """Return whether the directory is a Backlog.md board."""
    if not (root / "tasks").is_dir():
        return False
    if root.name in ("backlog", ".backlog") or _find_backlog_config(root):
        return True
    return (root / "config.yml").is_file() and bool(backlog_statuses(root))


def _find_backlog_config(root: Path) -> Path | None:
    """Return the project's backlog.config.yml, if its `backlog_directory` is this directory."""
    for project in root.parents:
        config = project / _BACKLOG_CONFIG
        if config.is_file():
            values = re.findall(
                r"(?m)^\ufeff?[ \t]*(?:backlog_directory|backlogDirectory)[ \t]*:(.*)", read_text(config)
            )
            named = project / values[-1].strip().strip("\"'").replace("\\", "/") if values else project
            return config if os.path.isdir(named) and named.samefile(root) else None
        if (project / ".git").exists():
            break
    return None


def has_tasks_folder(root: Path) -> bool:
    """Return whether the feature keeps its tickets in tasks/. Only Backlog.md and spec-kitty do; elsewhere such a
    folder may be anything.
    """
    return is_backlog(root) or (root.parent.name == "kitty-specs" and (root / "tasks").is_dir())


def backlog_statuses(root: Path) -> list[str]:
    """Return the columns of a Backlog.md board, in order.

    The file is read by line, as Backlog.md itself does, accepting what YAML would not.
    """
    named_by = _find_backlog_config(root)
    for path in [named_by] if named_by else [root / "config.yml", root.parent / _BACKLOG_CONFIG]:
        text = read_text(path) if path.is_file() else ""
        if match := re.search(r"(?m)^\ufeff?statuses:\s*(?:\[([^\]]*)\]|((?:\s*- .*)+))", text):
            names = match[1].split(",") if match[1] is not None else re.findall(r"- (.*)", match[2])
            return list(filter(None, (name.strip().strip("\"'") for name in names)))
    return []


def backlog_vocabulary(path: Path) -> dict[str, TicketStatus]:
    """Return the extra status word of a Backlog.md board: its last column means done.

    A word that frontier knows, such as "Won't Do", keeps its meaning.
    """
    root = next(filter(is_backlog, (path, *path.parents[:2])), None)
    statuses = backlog_statuses(root) if root else []
    return {
        words.normalize(word): TicketStatus.DONE
        for word in statuses[-1:]
        if words.normalize(word) not in words.STATUSES
    }


def tracker_words(root: Path, parsed_tickets: Sequence[ParsedTicket]) -> TrackerWords:
    """Return the status words to write for whichever tracker the feature belongs to."""
    if is_backlog(root):
        statuses = backlog_statuses(root)
        return TrackerWords(
            done=(*reversed(statuses), "Done"), triage=tuple(s for s in statuses if s.lower() == "blocked")
        )
    if any(parsed.has_lane for parsed in parsed_tickets):
        return TrackerWords(done=("done",), triage=("blocked",))
    if any(parsed.ticket.path.parent.name == ".tickets" for parsed in parsed_tickets):
        return TrackerWords(done=("closed",))
    return TrackerWords()


def apply_logged_lanes(root: Path, parsed_tickets: list[ParsedTicket]) -> list[ParsedTicket]:
    """Return the tickets with their states taken from spec-kitty's event log, if there is one.

    Newer spec-kitty moves a work package in the log, and leaves its file saying nothing, or still "planned".
    """
    try:
        lines = (root / _EVENTS).read_text(errors="replace").splitlines()
    except OSError:
        return parsed_tickets
    lanes = {str(event.get("wp_id")): str(event["to_lane"]) for event in map(_parse_event, lines) if "to_lane" in event}
    return [
        replace(parsed, ticket=_apply_lane(parsed.ticket, lanes.get(parsed.number, "planned")))
        for parsed in parsed_tickets
    ]


def _parse_event(line: str) -> dict[str, object]:
    try:
        event = json.loads(line)
    except ValueError:
        return {}
    return event if isinstance(event, dict) else {}


def _apply_lane(ticket: Ticket, lane: str) -> Ticket:
    """Return a ready ticket in the state that the lane stands for. Any other ticket is unchanged."""
    if ticket.state is not TicketStatus.READY or lane == "planned":
        return ticket
    state = words.STATUSES.get(words.normalize(lane), TicketStatus.HELD)
    why = f'{_EVENTS} has it in the lane "{words.normalize(lane)[:40]}". Move it to planned or done with spec-kitty.'
    return replace(ticket, state=state, hold_reason=why if state.is_open else "")

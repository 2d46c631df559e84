"""What other trackers do in their own way, so that their files run in place: Backlog.md, spec-kitty and tk."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from frontier.model.tickets import Ticket, TicketStatus
from frontier.tickets import words
from frontier.tickets.draft import Draft, read_text

_EVENTS = "status.events.jsonl"
_BACKLOG_CONFIG = "backlog.config.yml"


@dataclass(frozen=True)
class OwnWords:
    """The words to write, where the tracker knows no others."""

    done: tuple[str, ...] = ()
    triage: tuple[str, ...] = ()


def is_backlog(root: Path) -> bool:
    if not (root / "tasks").is_dir():
        return False
    if root.name in ("backlog", ".backlog") or _config_that_names(root):
        return True
    return (root / "config.yml").is_file() and bool(backlog_statuses(root))


def _config_that_names(root: Path) -> Path | None:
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
    """Elsewhere a folder called tasks may be anything, so it holds a feature's tickets only in these trackers."""
    return is_backlog(root) or (root.parent.name == "kitty-specs" and (root / "tasks").is_dir())


def backlog_statuses(root: Path) -> list[str]:
    """The columns of a Backlog.md board, in order. Its own reader goes by line too, and takes what YAML would not."""
    named_by = _config_that_names(root)
    for path in [named_by] if named_by else [root / "config.yml", root.parent / _BACKLOG_CONFIG]:
        text = read_text(path) if path.is_file() else ""
        if match := re.search(r"(?m)^\ufeff?statuses:\s*(?:\[([^\]]*)\]|((?:\s*- .*)+))", text):
            names = match[1].split(",") if match[1] is not None else re.findall(r"- (.*)", match[2])
            return list(filter(None, (name.strip().strip("\"'") for name in names)))
    return []


def board_words(path: Path) -> dict[str, TicketStatus]:
    """To Backlog.md the last column means done. A word that frontier knows, such as "Won't Do", keeps its meaning."""
    root = next(filter(is_backlog, (path, *path.parents[:2])), None)
    statuses = backlog_statuses(root) if root else []
    return {words.key(word): TicketStatus.DONE for word in statuses[-1:] if words.key(word) not in words.STATUSES}


def own_words(root: Path, drafts: Sequence[Draft]) -> OwnWords:
    if is_backlog(root):
        statuses = backlog_statuses(root)
        return OwnWords(done=(*reversed(statuses), "Done"), triage=tuple(s for s in statuses if s.lower() == "blocked"))
    if any(draft.has_lane for draft in drafts):
        return OwnWords(done=("done",), triage=("blocked",))
    if any(draft.ticket.path.parent.name == ".tickets" for draft in drafts):
        return OwnWords(done=("closed",))
    return OwnWords()


def with_logged_lanes(root: Path, drafts: list[Draft]) -> list[Draft]:
    """Newer spec-kitty moves a work package in a log, and leaves its file saying nothing, or still "planned"."""
    try:
        lines = (root / _EVENTS).read_text(errors="replace").splitlines()
    except OSError:
        return drafts
    lanes = {str(event.get("wp_id")): str(event["to_lane"]) for event in map(_event, lines) if "to_lane" in event}
    return [replace(draft, ticket=_in_lane(draft.ticket, lanes.get(draft.number, "planned"))) for draft in drafts]


def _event(line: str) -> dict[str, object]:
    try:
        event = json.loads(line)
    except ValueError:
        return {}
    return event if isinstance(event, dict) else {}


def _in_lane(ticket: Ticket, lane: str) -> Ticket:
    if ticket.state is not TicketStatus.READY or lane == "planned":
        return ticket
    state = words.STATUSES.get(words.key(lane), TicketStatus.HELD)
    why = f'{_EVENTS} has it in the lane "{words.key(lane)[:40]}". Move it to planned or done with spec-kitty.'
    return replace(ticket, state=state, why=why if state.open else "")

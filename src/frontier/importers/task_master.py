"""Imports a feature from Task Master's tasks.json. A task is a ticket, and its subtasks are that ticket's criteria."""

import graphlib
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from frontier.errors import Problem, Refusal
from frontier.importers import quoting
from frontier.importers.destination import Destination
from frontier.importers.ticket import ImportedBlocker, ImportedTicket
from frontier.model.tickets import TicketStatus
from frontier.text import join_items, one_line
from frontier.tickets import words
from frontier.tickets.feature import choose_status_word
from frontier.tickets.files import display_path

_DEFAULT_TAG = "master"
_WRONG_FILE_REMEDY = "Give the .taskmaster/tasks/tasks.json that Task Master wrote."

_STATES = {
    "pending": (TicketStatus.READY, "ready-for-agent"),
    "in progress": (TicketStatus.CLAIMED, "in-progress"),
    "review": (TicketStatus.HELD, "review"),
    "deferred": (TicketStatus.HELD, "deferred"),
    "blocked": (TicketStatus.HELD, "blocked"),
    "done": (TicketStatus.DONE, "done"),
    "completed": (TicketStatus.DONE, "done"),
    "cancelled": (TicketStatus.DROPPED, "cancelled"),
}
_UNKNOWN = (TicketStatus.HELD, "needs-triage")
_SKIPPED_STATUSES = ("cancelled", "deferred")  # a subtask with such a status is no part of the work
_FIRST_TASK = 100  # in a subtask's dependencies, a smaller number is a sibling


class Task(msgspec.Struct, rename="camel", frozen=True):
    """A task or a subtask. Task Master's own commands turn ids into strings and leave nulls, so both are accepted."""

    id: int | str
    title: str | None = None
    description: str | None = None
    details: str | None = None
    test_strategy: str | None = None
    acceptance_criteria: str | list[str] | None = None
    status: str | None = None
    dependencies: list[int | str] | None = None
    subtasks: "list[Task] | None" = None


def import_tasks(file: Path, directory: Path, tag: str | None = None) -> str:
    """Write a ticket in `directory` for each task under a tag, and return the report for the user."""
    if file.is_dir():
        usual = (file / name for name in (".taskmaster/tasks/tasks.json", "tasks/tasks.json"))
        file = next(filter(Path.exists, usual), file / "tasks.json")
    file = file.resolve()
    tag, tasks, other_tags = _read_tasks(file, tag)
    if twice := [id for id, count in Counter(_normalize_id(task.id) for task in tasks).items() if count > 1]:
        raise Refusal(
            Problem(
                f"Several tasks have the id {join_items(twice)}.",
                "Give each its own.",
                display_path(file),
                code="duplicate-task-id",
            )
        )

    destination = Destination(directory)
    source = f"{destination.format_path(file)}, tag {_sanitize(tag)}, task "
    destination.read_existing(source)
    numbers = _assign_numbers(tasks, source, destination)
    needs, notes = _find_dependencies(tasks)
    tickets = []
    for task in tasks:
        id = _normalize_id(task.id)
        blockers = (ImportedBlocker(source + other, f"Task Master's missing task_{other}") for other in needs[id])
        status = _decide_status(task, destination)
        tickets.append(
            ImportedTicket(source + id, numbers[id], task.title or "", status, tuple(blockers), _render_body(task))
        )
        existing = destination.imported.get((source + id).casefold())
        subtasks = [f"{id}.{_normalize_id(subtask.id)}" for subtask in _wanted_subtasks(task)]
        if missing := [subtask for subtask in subtasks if existing and f"Subtask {subtask}:" not in existing.text]:
            notes.append(f"{numbers[id]} lacks the subtasks {join_items(missing)}. Copy them in to have them built.")
    if other_tags:
        notes.append(f'This is the tag "{tag}". For {join_items(other_tags)}, use --tag and another directory.')
    return destination.add(tickets, notes)


def _read_tasks(path: Path, tag: str | None) -> tuple[str, list[Task], list[str]]:
    """Return the tag that was read, its tasks, and the other tags."""
    content = _load_json(path)
    tags = {_DEFAULT_TAG: content} if isinstance(content.get("tasks"), list) else content
    lists = {name: group["tasks"] for name, group in tags.items() if isinstance(group, dict) and "tasks" in group}
    if not lists:
        raise Refusal(Problem("The file has no tasks.", _WRONG_FILE_REMEDY, display_path(path), code="no-tasks"))
    tag = tag or (next(iter(lists)) if len(lists) == 1 else _current_tag(path))
    others = [one_line(name, 60) for name in lists if name != tag]
    if not lists.get(tag):
        remedy = (
            f"Choose another with --tag: {join_items(others, 20)}." if others else "Add some with Task Master first."
        )
        raise Refusal(
            Problem(
                f'There are no tasks under the tag "{one_line(tag, 60)}".', remedy, display_path(path), code="empty-tag"
            )
        )
    try:
        return tag, msgspec.convert(lists[tag], list[Task]), others
    except (msgspec.ValidationError, UnicodeError) as error:
        what = f"A task is not as Task Master writes it: {one_line(str(error)).replace('`$', '`tasks')}."
        raise Refusal(Problem(what, "Mend that value.", display_path(path), code="invalid-task")) from None


def _load_json(path: Path) -> dict[str, object]:
    """Return the JSON object in a file, or an empty one if the file holds another kind of value."""
    try:
        # As a number, the subtask 3.10 would be 3.1.
        content = json.loads(path.read_bytes(), parse_float=str)
    except OSError as error:
        raise Refusal(
            Problem(
                f"The file cannot be read: {error.strerror}.",
                _WRONG_FILE_REMEDY,
                display_path(path),
                code="unreadable-file",
            )
        ) from None
    except json.JSONDecodeError as error:
        where = f"{display_path(path)}:{error.lineno}"
        raise Refusal(
            Problem(f"The file is not JSON: {error.msg}.", "Mend that line.", where, code="not-json")
        ) from None
    except UnicodeDecodeError:
        raise Refusal(
            Problem("The file is not UTF-8.", "Save it as UTF-8.", display_path(path), code="not-utf8")
        ) from None
    except (ValueError, RecursionError):
        content = None
    return content if isinstance(content, dict) else {}


def _current_tag(path: Path) -> str:
    """Return the tag that Task Master is using, from the state.json above the tasks file."""
    state = path.parent.parent / "state.json"
    current = _load_json(state).get("currentTag") if state.is_file() else None
    return current if isinstance(current, str) else _DEFAULT_TAG


def _sanitize(text: str) -> str:
    """Return text as one word that is safe to write in an origin."""
    return re.sub(r"[^\w.-]+", "_", text.strip())[:100]


def _normalize_id(value: int | str) -> str:
    return re.sub(r"^0+(?=\d)|\.0$", "", _sanitize(str(value)))


def _assign_numbers(tasks: Sequence[Task], source: str, destination: Destination) -> dict[str, str]:
    """Map each task's id to a ticket number. A task keeps its own number, and any other id gets the next free one."""
    ids = [_normalize_id(task.id) for task in tasks]
    numbers = {id: f"{int(id):02}" for id in ids if re.fullmatch(r"[0-9]{1,9}", id)}
    taken = [*numbers.values(), *(ticket.id for ticket in destination.tickets if ticket.id.isdecimal())]
    free = itertools.count(max(map(int, taken), default=0) + 1)
    for id in ids:
        if existing := destination.imported.get((source + id).casefold()):
            numbers[id] = existing.id
        elif id not in numbers:
            numbers[id] = f"{next(free):02}"
    return numbers


def _find_dependencies(tasks: Sequence[Task]) -> tuple[dict[str, list[str]], list[str]]:
    """Return the ids that each task waits for, and notes for the user about missing tasks and cycles."""
    known = {_normalize_id(task.id) for task in tasks}
    needs = {}
    notes = []
    for task in tasks:
        id = _normalize_id(task.id)
        own = (_normalize_id(other) for other in task.dependencies or ())
        named = [*(other if other in known else other.partition(".")[0] for other in own), *_subtask_dependencies(task)]
        needs[id] = [other for other in dict.fromkeys(named) if other != id]
        if (missing := [other for other in needs[id] if other not in known]) and _state_and_word(task)[0].is_open:
            notes.append(
                f"Task {id} depends on {join_items(missing)}, which the tag lacks. Tick that box to stop waiting."
            )
    if cycle := _find_cycle(
        {_normalize_id(task.id): needs[_normalize_id(task.id)] for task in tasks if _state_and_word(task)[0].is_open}
    ):
        notes.append(
            f"These tasks, or their subtasks, wait for each other: {join_items(cycle)}. Remove one of the blockers."
        )
    return needs, notes


def _subtask_dependencies(task: Task) -> Iterator[str]:
    """Yield the other tasks that a task's open subtasks depend on."""
    siblings = {_normalize_id(subtask.id) for subtask in task.subtasks or ()}
    for subtask in (subtask for subtask in _wanted_subtasks(task) if _state_and_word(subtask)[0].is_open):
        for other in map(_normalize_id, subtask.dependencies or ()):
            if "." in other or (other not in siblings and other.isdecimal() and int(other) >= _FIRST_TASK):
                yield other.partition(".")[0]


def _find_cycle(needs: Mapping[str, list[str]]) -> list[str]:
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        return list(error.args[1][1:])
    return []


def _state_and_word(task: Task) -> tuple[TicketStatus, str]:
    return _STATES.get(words.normalize(task.status or "pending"), _UNKNOWN)


def _wanted_subtasks(task: Task) -> list[Task]:
    """Return the subtasks that are neither cancelled nor deferred."""
    return [subtask for subtask in task.subtasks or () if _state_and_word(subtask)[1] not in _SKIPPED_STATUSES]


def _decide_status(task: Task, destination: Destination) -> str:
    """Return the value for the ticket's Status field.

    A pending task is ready only if its subtasks are too, as a ticket is only if its tasks are.
    """
    state, word = _state_and_word(task)
    subtasks = {_state_and_word(subtask)[0] for subtask in _wanted_subtasks(task)}
    remark = ""
    if state is TicketStatus.READY and subtasks & {TicketStatus.CLAIMED, TicketStatus.HELD}:
        (state, word), remark = _UNKNOWN, " (somebody has a subtask in hand)"
    elif state is TicketStatus.READY and subtasks == {TicketStatus.DONE}:
        (state, word), remark = _UNKNOWN, " (no subtask is left)"
    preferred = [*destination.triage_words, word] if (state, word) == _UNKNOWN else [word]
    return choose_status_word(state, preferred, destination.vocabulary) + remark


def _render_body(task: Task) -> str:
    id = _normalize_id(task.id)
    sections = [task.description or "", f"## Details\n\n{task.details}" if task.details else ""]
    criteria = []
    for subtask in _wanted_subtasks(task):
        name = f"Subtask {id}.{_normalize_id(subtask.id)}: {one_line(subtask.title or subtask.description or '', 300)}"
        after = (
            f"It follows {join_items([_normalize_id(other) for other in subtask.dependencies], 99)}."
            if subtask.dependencies
            else ""
        )
        checks = [f"To test it: {text}" for text in _acceptance_texts(subtask)]
        sections.append("\n\n".join(filter(None, [f"## {name}", after, subtask.description, subtask.details, *checks])))
        criteria.append((name, _state_and_word(subtask)[0] is TicketStatus.DONE))
    criteria += [
        (one_line(text, 5000), _state_and_word(task)[0] is TicketStatus.DONE) for text in _acceptance_texts(task)
    ]
    # Each section is quoted by itself, so that a fence left open in one cannot hide the next.
    parts = [quoting.quote_body(quoting.parse(text), []) for text in sections]
    if criteria:
        boxes = (f"- [{'x' if ticked else ' '}] {text}" for text, ticked in criteria)
        parts += ["## Acceptance criteria", "\n".join(boxes)]
    return "\n\n".join(filter(None, parts))


def _acceptance_texts(task: Task) -> list[str]:
    """Return a task's acceptance criteria and test strategy."""
    stated = task.acceptance_criteria or []
    texts = [*([stated] if isinstance(stated, str) else stated), task.test_strategy or ""]
    return [text for text in texts if one_line(text)]

"""A feature from Task Master's tasks.json. A task is a ticket, and its subtasks are that ticket's criteria."""

import graphlib
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.importers import quoting
from frontier.importers.destination import Destination
from frontier.importers.task_master_file import Task, read_tasks
from frontier.importers.ticket import Blocker, Imported
from frontier.model.tickets import TicketStatus
from frontier.text import listed, one_line
from frontier.tickets import words
from frontier.tickets.draft import shown
from frontier.tickets.feature import word_for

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
_NOT_WANTED = ("cancelled", "deferred")  # a subtask that is no part of the work
_FIRST_TASK = 100  # in a subtask's dependencies, a smaller number is a sibling


def import_tasks(file: Path, directory: Path, tag: str | None = None) -> str:
    if file.is_dir():
        usual = (file / name for name in (".taskmaster/tasks/tasks.json", "tasks/tasks.json"))
        file = next(filter(Path.exists, usual), file / "tasks.json")
    file = file.resolve()
    tag, tasks, other_tags = read_tasks(file, tag)
    if twice := [id for id, count in Counter(_id(task.id) for task in tasks).items() if count > 1]:
        raise Refusal(Problem(f"Several tasks have the id {listed(twice)}.", "Give each its own.", shown(file)))

    destination = Destination(directory)
    source = f"{destination.path_of(file)}, tag {_word(tag)}, task "
    destination.read(source)
    numbers = _numbers(tasks, source, destination)
    needs, notes = _needs(tasks)
    tickets = []
    for task in tasks:
        id = _id(task.id)
        blockers = (Blocker(source + other, f"Task Master's missing task_{other}") for other in needs[id])
        status = _status(task, destination)
        tickets.append(Imported(source + id, numbers[id], task.title or "", status, tuple(blockers), _body(task)))
        own = destination.imported.get((source + id).casefold())
        steps = [f"{id}.{_id(step.id)}" for step in _wanted(task)]
        if missing := [step for step in steps if own and f"Subtask {step}:" not in own.text]:
            notes.append(f"{numbers[id]} lacks the subtasks {listed(missing)}. Copy them in to have them built.")
    if other_tags:
        notes.append(f'This is the tag "{tag}". For {listed(other_tags)}, use --tag and another directory.')
    return destination.add(tickets, notes)


def _word(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text.strip())[:100]


def _id(value: int | str) -> str:
    return re.sub(r"^0+(?=\d)|\.0$", "", _word(str(value)))


def _numbers(tasks: Sequence[Task], source: str, destination: Destination) -> dict[str, str]:
    """A task keeps its number. One whose id is no number gets the next that is free."""
    ids = [_id(task.id) for task in tasks]
    numbers = {id: f"{int(id):02}" for id in ids if re.fullmatch(r"[0-9]{1,9}", id)}
    taken = [*numbers.values(), *(ticket.id for ticket in destination.tickets if ticket.id.isdecimal())]
    free = itertools.count(max(map(int, taken), default=0) + 1)
    for id in ids:
        if own := destination.imported.get((source + id).casefold()):
            numbers[id] = own.id
        elif id not in numbers:
            numbers[id] = f"{next(free):02}"
    return numbers


def _needs(tasks: Sequence[Task]) -> tuple[dict[str, list[str]], list[str]]:
    """The tasks that each waits for, and what the user should know of them."""
    known = {_id(task.id) for task in tasks}
    needs = {}
    notes = []
    for task in tasks:
        id = _id(task.id)
        own = (_id(other) for other in task.dependencies or ())
        named = [*(other if other in known else other.partition(".")[0] for other in own), *_needs_of_subtasks(task)]
        needs[id] = [other for other in dict.fromkeys(named) if other != id]
        if (missing := [other for other in needs[id] if other not in known]) and _state(task)[0].open:
            notes.append(f"Task {id} depends on {listed(missing)}, which the tag lacks. Tick that box to stop waiting.")
    if cycle := _cycle({_id(task.id): needs[_id(task.id)] for task in tasks if _state(task)[0].open}):
        notes.append(
            f"These tasks, or their subtasks, wait for each other: {listed(cycle)}. Remove one of the blockers."
        )
    return needs, notes


def _needs_of_subtasks(task: Task) -> Iterator[str]:
    siblings = {_id(step.id) for step in task.subtasks or ()}
    for step in (step for step in _wanted(task) if _state(step)[0].open):
        for other in map(_id, step.dependencies or ()):
            if "." in other or (other not in siblings and other.isdecimal() and int(other) >= _FIRST_TASK):
                yield other.partition(".")[0]


def _cycle(needs: Mapping[str, list[str]]) -> list[str]:
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        return list(error.args[1][1:])
    return []


def _state(task: Task) -> tuple[TicketStatus, str]:
    return _STATES.get(words.key(task.status or "pending"), _UNKNOWN)


def _wanted(task: Task) -> list[Task]:
    return [step for step in task.subtasks or () if _state(step)[1] not in _NOT_WANTED]


def _status(task: Task, destination: Destination) -> str:
    """A pending task is ready only if its subtasks are too, as a ticket is only if its tasks are."""
    state, word = _state(task)
    steps = {_state(step)[0] for step in _wanted(task)}
    remark = ""
    if state is TicketStatus.READY and steps & {TicketStatus.CLAIMED, TicketStatus.HELD}:
        (state, word), remark = _UNKNOWN, " (somebody has a subtask in hand)"
    elif state is TicketStatus.READY and steps == {TicketStatus.DONE}:
        (state, word), remark = _UNKNOWN, " (no subtask is left)"
    preferred = [*destination.triage_words, word] if (state, word) == _UNKNOWN else [word]
    return word_for(state, preferred, destination.vocabulary) + remark


def _body(task: Task) -> str:
    id = _id(task.id)
    sections = [task.description or "", f"## Details\n\n{task.details}" if task.details else ""]
    criteria = []
    for step in _wanted(task):
        name = f"Subtask {id}.{_id(step.id)}: {one_line(step.title or step.description or '', 300)}"
        after = f"It follows {listed([_id(other) for other in step.dependencies], 99)}." if step.dependencies else ""
        checks = [f"To test it: {text}" for text in _checks(step)]
        sections.append("\n\n".join(filter(None, [f"## {name}", after, step.description, step.details, *checks])))
        criteria.append((name, _state(step)[0] is TicketStatus.DONE))
    criteria += [(one_line(text, 5000), _state(task)[0] is TicketStatus.DONE) for text in _checks(task)]
    # Each by itself, so that a fence left open in one cannot hide the next.
    parts = [quoting.body(quoting.parse(text), []) for text in sections]
    if criteria:
        boxes = (f"- [{'x' if ticked else ' '}] {text}" for text, ticked in criteria)
        parts += ["## Acceptance criteria", "\n".join(boxes)]
    return "\n\n".join(filter(None, parts))


def _checks(task: Task) -> list[str]:
    stated = task.acceptance_criteria or []
    texts = [*([stated] if isinstance(stated, str) else stated), task.test_strategy or ""]
    return [text for text in texts if one_line(text)]

"""Task Master's tasks.json, as values. Its own commands turn ids into strings and leave nulls, so both are taken."""

import json
from pathlib import Path

import msgspec

from frontier.errors import Problem, Refusal
from frontier.text import listed, one_line
from frontier.tickets.draft import shown

_USUAL_TAG = "master"
_REMEDY = "Give the .taskmaster/tasks/tasks.json that Task Master wrote."


class Task(msgspec.Struct, rename="camel", frozen=True):
    """A task or a subtask."""

    id: int | str
    title: str | None = None
    description: str | None = None
    details: str | None = None
    test_strategy: str | None = None
    acceptance_criteria: str | list[str] | None = None
    status: str | None = None
    dependencies: list[int | str] | None = None
    subtasks: "list[Task] | None" = None


def read_tasks(path: Path, tag: str | None) -> tuple[str, list[Task], list[str]]:
    """The tag that was read, its tasks, and the other tags."""
    content = _load(path)
    tags = {_USUAL_TAG: content} if isinstance(content.get("tasks"), list) else content
    lists = {name: group["tasks"] for name, group in tags.items() if isinstance(group, dict) and "tasks" in group}
    if not lists:
        raise Refusal(Problem("The file has no tasks.", _REMEDY, shown(path)))
    tag = tag or (next(iter(lists)) if len(lists) == 1 else _current_tag(path))
    others = [one_line(name, 60) for name in lists if name != tag]
    if not lists.get(tag):
        remedy = f"Choose another with --tag: {listed(others, 20)}." if others else "Add some with Task Master first."
        raise Refusal(Problem(f'There are no tasks under the tag "{one_line(tag, 60)}".', remedy, shown(path)))
    try:
        return tag, msgspec.convert(lists[tag], list[Task]), others
    except (msgspec.ValidationError, UnicodeError) as error:
        what = f"A task is not as Task Master writes it: {one_line(str(error)).replace('`$', '`tasks')}."
        raise Refusal(Problem(what, "Mend that value.", shown(path))) from None


def _load(path: Path) -> dict[str, object]:
    try:
        # As a number, the subtask 3.10 would be 3.1.
        content = json.loads(path.read_bytes(), parse_float=str)
    except OSError as error:
        raise Refusal(Problem(f"The file cannot be read: {error.strerror}.", _REMEDY, shown(path))) from None
    except json.JSONDecodeError as error:
        where = f"{shown(path)}:{error.lineno}"
        raise Refusal(Problem(f"The file is not JSON: {error.msg}.", "Mend that line.", where)) from None
    except UnicodeDecodeError:
        raise Refusal(Problem("The file is not UTF-8.", "Save it as UTF-8.", shown(path))) from None
    except (ValueError, RecursionError):
        content = None
    return content if isinstance(content, dict) else {}


def _current_tag(path: Path) -> str:
    state = path.parent.parent / "state.json"
    current = _load(state).get("currentTag") if state.is_file() else None
    return current if isinstance(current, str) else _USUAL_TAG

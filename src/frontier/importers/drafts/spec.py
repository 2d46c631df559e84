"""What tickets are drafted from: the feature's own documents, and the text of `--from` or `--goal`."""

import itertools
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.text import one_line, plain
from frontier.tickets import layout
from frontier.tickets.draft import LARGEST, read_text, shown

# Kiro, OpenSpec and spec-kit keep the requirements that a tasks.md refers to in these.
_BESIDE_TASKS = ("proposal.md", "requirements.md", "spec.md", "specs/**/spec.md", "design.md", "plan.md")
_LATER = "This was added after the other documents of the feature. Where they differ, this one counts.\n\n"


@dataclass(frozen=True)
class Spec:
    documents: dict[Path, str]  # all that the planner is given
    path: Path  # the one of them that was asked for, and in which to answer questions
    is_new: bool = False  # it is still to be written, so that a run has it too


def gather(root: Path, directory: Path, repository: Path, source: Path | None, goal: str | None) -> Spec:
    """`root` is the feature's, and `directory` is as the user named it, which may be its issues/."""
    own = {path: _text_of(path) for path in (layout.documents(root) if root.exists() else ())}
    if source is not None:
        source = _file(source)
        same = next((path for path in own if path.samefile(source)), None)
        if same and own[same]:
            return Spec(own, same)
        text = _copy_of(source, own, repository)
    elif goal is not None:
        if not plain(goal).strip():
            raise Refusal(Problem("The goal is empty.", "Say what should be true at the end.", "--goal"))
        text = f"# Goal\n\n{plain(goal).strip()}"
    else:
        return Spec(own, _own_spec(own, directory))
    if len(text.encode()) + len(_LATER) >= LARGEST:
        where = shown(source) if source else "--goal"
        raise Refusal(Problem("The spec would be over 1 MB.", "Draft one part of it at a time.", where))
    if saved := next((path for path in own if f"{text}\n" in f"{own[path]}\n"), None):  # answers may follow it
        return Spec(own, saved)
    path = _free_path(directory, own)
    if any(own.values()):
        text = _LATER + text
    return Spec({**own, path: text}, path, is_new=True)


def _text_of(path: Path) -> str:
    return plain(read_text(path)).removeprefix("\ufeff").strip()


def _own_spec(own: dict[Path, str], directory: Path) -> Path:
    specs = [path for path in own if path.name.lower() in layout.SPECS or path.name.startswith("_")]
    if filled := [path for path in specs if own[path]]:
        return filled[0]
    if specs:
        raise _empty(specs[0])
    remedy = "Write spec.md there, name another document with --from FILE, or say what you want with --goal TEXT."
    if command := layout.draft_command(directory) if directory.exists() else "":
        remedy = f"Write one, or run `{command}`."
    raise Refusal(Problem("There is no spec.md here.", remedy, shown(directory)))


def _empty(path: Path) -> Refusal:
    return Refusal(Problem("The file is empty.", "Describe in it what should be built.", shown(path)))


def _file(source: Path) -> Path:
    if os.path.isfile(source / "tasks.md"):
        return source / "tasks.md"
    if os.path.isdir(source):
        raise Refusal(Problem("This is a directory.", "Give --from a document in it.", str(source)))
    if not os.path.exists(source):
        raise Refusal(Problem("There is no such file.", "Give --from a text file, or use --goal TEXT.", str(source)))
    return source


def _copy_of(source: Path, own: Collection[Path], repository: Path) -> str:
    texts = {source: _text_of(source)}
    if not texts[source]:
        raise _empty(source)
    if source.name.lower() == "tasks.md":
        beside = (path for pattern in _BESIDE_TASKS for path in sorted(source.parent.glob(pattern)) if path.is_file())
        texts = {path: _text_of(path) for path in beside if path.resolve() not in own} | texts
    return "\n\n---\n\n".join(f"Copied from `{_name(path, repository)}`.\n\n{text}" for path, text in texts.items())


def _name(path: Path, repository: Path) -> str:
    """The copy will be committed, so it names no place on this machine."""
    path = path.parent.resolve() / path.name
    return one_line(path.relative_to(repository).as_posix() if path.is_relative_to(repository) else path.name, 500)


def _free_path(directory: Path, own: Collection[Path]) -> Path:
    """A spec that is there stays as it is. The underscore keeps a later one from being read as a ticket."""
    taken = {path.name.lower() for path in own}
    names = itertools.chain(["spec.md"], (f"_spec-{n}.md" for n in itertools.count(2)))
    return next(directory / name for name in names if name not in taken and not os.path.lexists(directory / name))

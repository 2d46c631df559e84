"""Gathers what tickets are drafted from: the feature's own documents, and the text of `--from` or `--goal`."""

import itertools
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.text import one_line, printable
from frontier.tickets import layout
from frontier.tickets.files import MAX_FILE_BYTES, display_path, read_text

# Kiro, OpenSpec and spec-kit keep the requirements that a tasks.md refers to in these.
_BESIDE_TASKS = ("proposal.md", "requirements.md", "spec.md", "specs/**/spec.md", "design.md", "plan.md")
_LATER_SPEC_NOTE = "This was added after the other documents of the feature. Where they differ, this one counts.\n\n"


@dataclass(frozen=True)
class Spec:
    """The documents that the planner is given."""

    documents: dict[Path, str]
    path: Path  # the main document, in which the user answers the planner's questions
    is_new: bool = False  # the main document is still to be saved, so that a run has it too


def gather_spec(root: Path, directory: Path, repository: Path, source: Path | None, goal: str | None) -> Spec:
    """Return the feature's documents, with the file `source` or the text `goal` added as a new one.

    `root` is the feature's root. `directory` is the one that the user named, which may be the feature's issues/.
    """
    documents = {path: _read_document(path) for path in (layout.find_documents(root) if root.exists() else ())}
    if source is not None:
        source = _resolve_source(source)
        same = next((path for path in documents if path.samefile(source)), None)
        if same and documents[same]:
            return Spec(documents, same)
        text = _copy_source(source, documents, repository)
    elif goal is not None:
        if not printable(goal).strip():
            raise Refusal(
                Problem("The goal is empty.", "Say what should be true at the end.", "--goal", code="empty-goal")
            )
        text = f"# Goal\n\n{printable(goal).strip()}"
    else:
        return Spec(documents, _find_existing_spec(documents, directory))
    if len(text.encode()) + len(_LATER_SPEC_NOTE) >= MAX_FILE_BYTES:
        where = display_path(source) if source else "--goal"
        raise Refusal(
            Problem("The spec would be over 1 MB.", "Draft one part of it at a time.", where, code="spec-too-large")
        )
    if saved := next((path for path in documents if f"{text}\n" in f"{documents[path]}\n"), None):  # answers may follow
        return Spec(documents, saved)
    path = _new_spec_path(directory, documents)
    if any(documents.values()):
        text = _LATER_SPEC_NOTE + text
    return Spec({**documents, path: text}, path, is_new=True)


def _read_document(path: Path) -> str:
    return printable(read_text(path)).removeprefix("\ufeff").strip()


def _find_existing_spec(documents: dict[Path, str], directory: Path) -> Path:
    """Return the feature's first spec that is not empty. Raise Refusal if there is none."""
    specs = [path for path in documents if path.name.lower() in layout.SPECS or path.name.startswith("_")]
    if filled := [path for path in specs if documents[path]]:
        return filled[0]
    if specs:
        raise _empty_file_refusal(specs[0])
    remedy = "Write spec.md there, name another document with --from FILE, or say what you want with --goal TEXT."
    if command := layout.draft_command(directory) if directory.exists() else "":
        remedy = f"Write one, or run `{command}`."
    raise Refusal(Problem("There is no spec.md here.", remedy, display_path(directory), code="no-spec"))


def _empty_file_refusal(path: Path) -> Refusal:
    return Refusal(
        Problem("The file is empty.", "Describe in it what should be built.", display_path(path), code="empty-file")
    )


def _resolve_source(source: Path) -> Path:
    """Return the file that `--from` means: the path itself, or the tasks.md in a directory."""
    if os.path.isfile(source / "tasks.md"):
        return source / "tasks.md"
    if os.path.isdir(source):
        raise Refusal(Problem("This is a directory.", "Give --from a document in it.", str(source), code="not-a-file"))
    if not os.path.exists(source):
        raise Refusal(
            Problem(
                "There is no such file.",
                "Give --from a text file, or use --goal TEXT.",
                str(source),
                code="no-such-file",
            )
        )
    return source


def _copy_source(source: Path, documents: Collection[Path], repository: Path) -> str:
    """Return the text to save for `--from`. A tasks.md brings the documents beside it that the feature lacks."""
    texts = {source: _read_document(source)}
    if not texts[source]:
        raise _empty_file_refusal(source)
    if source.name.lower() == "tasks.md":
        beside = (path for pattern in _BESIDE_TASKS for path in sorted(source.parent.glob(pattern)) if path.is_file())
        texts = {path: _read_document(path) for path in beside if path.resolve() not in documents} | texts
    return "\n\n---\n\n".join(
        f"Copied from `{_portable_name(path, repository)}`.\n\n{text}" for path, text in texts.items()
    )


def _portable_name(path: Path, repository: Path) -> str:
    """Return a name for the file that shows no path of this machine, since the copy will be committed."""
    path = path.parent.resolve() / path.name
    return one_line(path.relative_to(repository).as_posix() if path.is_relative_to(repository) else path.name, 500)


def _new_spec_path(directory: Path, documents: Collection[Path]) -> Path:
    """Return an unused path for a new spec. The underscore keeps a later spec from being read as a ticket."""
    taken = {path.name.lower() for path in documents}
    names = itertools.chain(["spec.md"], (f"_spec-{n}.md" for n in itertools.count(2)))
    return next(directory / name for name in names if name not in taken and not os.path.lexists(directory / name))

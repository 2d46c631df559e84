"""Finds a feature's files, and what the repository around them says about tickets."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from frontier.config import FILE
from frontier.errors import Problem, Refusal
from frontier.git.spelling import precompose, to_git_spelling
from frontier.model.tickets import TicketStatus
from frontier.tickets import trackers, words
from frontier.tickets.files import display_path, read_text, split_number_and_slug
from frontier.tickets.status import Vocabulary

MAX_TICKETS = 20_000
MARKDOWN_SUFFIXES = (".md", ".markdown")
SPECS = ("spec.md", "prd.md")
_SPEC_LIKE_FILES = ("tasks.md", "requirements.md", "proposal.md", "plan.md", "design.md")


@dataclass
class Listing:
    """The Markdown files that may be tickets."""

    folders: dict[Path, str] = field(default_factory=dict)  # file -> the folder it is filed in, such as "done"
    tasks: dict[Path, list[Path]] = field(default_factory=dict)  # ticket file -> its task files


def find_project_root(path: Path) -> Path:
    """Return the nearest directory at or above `path` with .git or frontier.toml, or else the path's own directory."""
    path = absolute_path(path)
    start = path if path.is_dir() else path.parent
    return next((d for d in (start, *start.parents) if (d / ".git").exists() or (d / FILE).is_file()), start)


def absolute_path(path: Path) -> Path:
    """Return the path in full, as git spells it. A ticket that is a link keeps its own name and place."""
    return to_git_spelling(path.parent.resolve() / path.name if path.is_file() else path.resolve())


def is_state_folder(name: str, vocabulary: Vocabulary) -> bool:
    """Return whether a folder's name stands for a state, such as "done" or "archive"."""
    return words.normalize(name) in vocabulary or words.normalize(name) in words.ARCHIVES


def find_feature_root(path: Path, vocabulary: Vocabulary) -> Path:
    """Return the root of the feature that a directory, ticket or task belongs to."""
    directory = path if path.is_dir() else path.parent
    if ticket_directories(directory) != [directory] and path.is_dir():
        return directory
    if _is_task_directory(directory):
        directory = directory.parent
    for above in directory.parents[:2]:
        if directory.relative_to(above).parts[0] in ("tasks", "completed") and trackers.has_tasks_folder(above):
            return above
    filed = directory.parent.name.lower() in words.TICKET_FOLDERS or directory != path
    # A feature may itself be called "review" or "backlog".
    if is_state_folder(directory.name, vocabulary) and filed and _is_among_tickets(directory, vocabulary):
        directory = directory.parent
    return directory.parent if directory.name.lower() in words.TICKET_FOLDERS else directory


def _is_among_tickets(folder: Path, vocabulary: Vocabulary) -> bool:
    """Return whether the folder is in issues/ or the like, or has numbered tickets or state folders beside it."""
    if folder.parent.name.lower() in words.TICKET_FOLDERS:
        return True
    others = [entry for entry in _list_directory(folder.parent) if entry != folder]
    return any(
        is_state_folder(e.name, vocabulary) if e.is_dir() else _is_markdown(e) and split_number_and_slug(e.stem)[0]
        for e in others
    )


def _is_task_directory(directory: Path) -> bool:
    """Return whether the directory holds the tasks of a ticket file beside it."""
    if not directory.name or directory.name.lower() in words.TICKET_FOLDERS:
        return False
    number = split_number_and_slug(directory.name)[0]
    in_tickets = directory.parent.name.lower() in words.TICKET_FOLDERS
    if not number and not in_tickets:
        return False
    siblings = [entry.stem for entry in _list_directory(directory.parent) if _is_markdown(entry)]
    return directory.name in siblings or bool(
        number and in_tickets and number in (split_number_and_slug(s)[0] for s in siblings)
    )


def _list_directory(directory: Path) -> list[Path]:
    try:
        return sorted(map(precompose, directory.iterdir()), key=lambda entry: entry.name)
    except OSError as error:
        what = f"The directory cannot be read: {error.strerror}."
        raise Refusal(
            Problem(what, "Check its permissions.", display_path(directory), code="unreadable-directory")
        ) from None


def _is_markdown(path: Path) -> bool:
    # A broken link counts, so that it is reported. Editors' lock and backup files do not.
    named = path.suffix.lower() in MARKDOWN_SUFFIXES and not path.name.startswith((".", "~$"))
    return named and (path.is_file() or not path.exists())


def ticket_directories(root: Path) -> list[Path]:
    """Return the directories that hold a feature's tickets: issues/ and the like, or else the root."""
    if trackers.has_tasks_folder(root):
        return [root / "tasks"]
    candidates = [
        entry for entry in _list_directory(root) if entry.name.lower() in words.TICKET_FOLDERS and entry.is_dir()
    ]
    return [
        directory for directory in candidates if any(not e.name.startswith(".") for e in _list_directory(directory))
    ] or [root]


def list_files(root: Path, vocabulary: Vocabulary) -> Listing:
    """List the Markdown files of a feature that may be tickets or tasks."""
    listing = Listing()
    directories: list[Path] = []
    for ticket_directory in ticket_directories(root):
        states = [
            entry
            for entry in _list_directory(ticket_directory)
            if is_state_folder(entry.name, vocabulary) and entry.is_dir()
        ]
        if trackers.is_backlog(root) and (root / "completed").is_dir():
            states.append(root / "completed")
        for directory in (ticket_directory, *states):
            for entry in _list_directory(directory):
                if _is_markdown(entry):
                    listing.folders[entry] = "" if directory == ticket_directory else directory.name
                elif entry.is_dir() and entry not in states and not entry.name.startswith("."):
                    directories.append(entry)
    by_stem = {path.stem: path for path in listing.folders}
    by_number = {split_number_and_slug(path.stem)[0]: path for path in listing.folders}
    for directory in directories:
        number = split_number_and_slug(directory.name)[0]
        owner = by_stem.get(directory.name)
        if not owner and number:
            owner = by_number.get(number)
        if owner:
            listing.tasks.setdefault(owner, []).extend(filter(_is_markdown, _list_directory(directory)))
        elif directory.parent != root:
            numbered = (
                entry
                for entry in _list_directory(directory)
                if _is_markdown(entry) and split_number_and_slug(entry.stem)[0]
            )
            listing.folders.update(dict.fromkeys(numbered, directory.name))
    if len(listing.folders) + sum(map(len, listing.tasks.values())) > MAX_TICKETS:
        raise Refusal(
            Problem(
                f"There are over {MAX_TICKETS:,} tickets and tasks.",
                "Split the feature.",
                display_path(root),
                code="too-many-tickets",
            )
        )
    return listing


def find_documents(root: Path) -> tuple[Path, ...]:
    """Return the feature's spec, design and similar documents, in reading order."""
    entries = [
        entry for directory in dict.fromkeys([root, *ticket_directories(root)]) for entry in _list_directory(directory)
    ]
    later_specs = sorted((e.name for e in entries if re.fullmatch(r"_spec-\d+\.md", e.name)), key=lambda n: (len(n), n))
    names = dict.fromkeys([*words.DOCUMENTS, *later_specs])  # `frontier draft` saves later specs beside the first
    return tuple(e for name in names for e in entries if e.name.lower() == name and e.is_file())


def feature_name(root: Path) -> str:
    """Return the feature's name.

    Tickets at the top of a repository go by their folder's name, which is the same in every clone.
    """
    directory = ticket_directories(root)[0] if (root / ".git").exists() else root
    return directory.name.lstrip(".") or "tickets"


def _find_agent_document(path: Path, name: str) -> Path | None:
    """Return the nearest docs/agents/NAME at or above `path`, within the repository."""
    for directory in (path, *path.parents):
        document = directory / "docs" / "agents" / name
        if document.is_file():
            return document
        if (directory / ".git").exists():
            break
    return None


def read_vocabulary(path: Path, statuses: Mapping[str, str]) -> tuple[Vocabulary, list[str]]:
    """Return every status word that applies at `path`, and the repository's own words for needs-triage.

    `statuses` is the setting of that name.
    """
    vocabulary = words.STATUSES | trackers.backlog_vocabulary(path)
    if "kitty-specs" in path.parts:  # its older versions have a folder for each lane
        vocabulary |= words.LANES
    triage: list[str] = []
    labels = _find_agent_document(path, "triage-labels.md")
    lines = read_text(labels).splitlines() if labels else []
    for line in lines:
        cells = line.strip().strip("|").split("|")
        label = words.normalize(cells[0])
        if len(cells) < 2 or label not in words.STATUSES:
            continue
        state = words.STATUSES[label]
        custom_words = re.findall(r"`([^`]+)`", cells[1]) or [cells[1].strip("* \t")]
        custom_words = [
            word for word in custom_words if words.normalize(word) and not words.NONE.fullmatch(words.normalize(word))
        ]
        for key in map(words.normalize, custom_words):
            # One word for two labels, only one of which is ready, must not start work.
            shared = key in triage or vocabulary.get(key) is not words.STATUSES.get(key)
            if shared and vocabulary[key] is not state:
                vocabulary[key] = TicketStatus.HELD
            else:
                vocabulary[key] = state
        if label == "needs triage":
            triage += custom_words
    vocabulary.update({words.normalize(word) or word.strip(): TicketStatus(state) for word, state in statuses.items()})
    return vocabulary, triage


def draft_command(directory: Path) -> str:
    """Return the command that writes tickets from the spec in a directory, or "" if it seems to hold no spec."""
    files = {entry.name.lower(): entry for entry in _list_directory(directory) if _is_markdown(entry)}
    command = ["frontier", "draft", display_path(directory)]
    if not files.keys().isdisjoint(SPECS):
        return shlex.join(command)
    other = next((files[name] for name in _SPEC_LIKE_FILES if name in files), None)
    return shlex.join([*command, "--from", display_path(other)]) if other else ""


def no_tickets_problem(path: Path) -> Problem:
    """Build the problem for a path that holds no tickets, with the most likely remedy."""
    what = "There are no tickets here." if path.exists() else "There is no such file or directory."
    remedy = "Give a directory with files such as 01-first-step.md, directly in it or in issues/ or tickets/."
    entries = _list_directory(path)[:200] if path.is_dir() else []
    below = [e for e in entries if e.is_dir() and any((e / name).is_dir() for name in words.TICKET_FOLDERS)]
    if path.is_dir() and (draft := draft_command(path)):
        remedy = f"Have them written from the spec with `{draft}`."
    elif below:
        remedy = f"Give one feature, such as {display_path(below[0])}."
    elif tracker := _find_agent_document(path, "issue-tracker.md"):
        named = re.search(r"(?i)\b(?:(local|markdown)|github|gitlab|linear|jira)\b", read_text(tracker))
        if named and not named[1]:
            what += f" {display_path(tracker)} says that this repository keeps its tickets in {named[0]}."
            if named[0].lower() == "github":
                remedy = "Bring them here with `frontier import`."
            else:
                remedy = "Save them as Markdown files first."
    return Problem(what, remedy, display_path(path), code="no-tickets")

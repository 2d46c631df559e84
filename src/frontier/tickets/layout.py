"""Where a feature's files are, and what the repository around them says about tickets."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from frontier.config import FILE
from frontier.errors import Problem, Refusal
from frontier.git.spelling import precompose, respell
from frontier.model.tickets import TicketStatus
from frontier.tickets import trackers, words
from frontier.tickets.draft import read_text, shown, split_name
from frontier.tickets.status import Vocabulary

MOST = 20_000
SUFFIXES = (".md", ".markdown")
SPECS = ("spec.md", "prd.md")
_LIKE_SPECS = ("tasks.md", "requirements.md", "proposal.md", "plan.md", "design.md")


@dataclass
class Listing:
    """The Markdown files that may be tickets."""

    folders: dict[Path, str] = field(default_factory=dict)  # file -> the folder it is filed in, such as "done"
    tasks: dict[Path, list[Path]] = field(default_factory=dict)


def project_root(path: Path) -> Path:
    """The nearest directory at or above `path` that has .git or frontier.toml; failing that, its own directory."""
    path = absolute(path)
    start = path if path.is_dir() else path.parent
    return next((d for d in (start, *start.parents) if (d / ".git").exists() or (d / FILE).is_file()), start)


def absolute(path: Path) -> Path:
    """Return the path in full, as git spells it. A ticket that is a link keeps its own name and place."""
    return respell(path.parent.resolve() / path.name if path.is_file() else path.resolve())


def is_state_folder(name: str, vocabulary: Vocabulary) -> bool:
    return words.key(name) in vocabulary or words.key(name) in words.ARCHIVES


def feature_root(path: Path, vocabulary: Vocabulary) -> Path:
    directory = path if path.is_dir() else path.parent
    if holders(directory) != [directory] and path.is_dir():
        return directory
    if _is_task_directory(directory):
        directory = directory.parent
    for above in directory.parents[:2]:
        if directory.relative_to(above).parts[0] in ("tasks", "completed") and trackers.has_tasks_folder(above):
            return above
    filed = directory.parent.name.lower() in words.TICKET_FOLDERS or directory != path
    # A feature may itself be called "review" or "backlog".
    if is_state_folder(directory.name, vocabulary) and filed and _among_tickets(directory, vocabulary):
        directory = directory.parent
    return directory.parent if directory.name.lower() in words.TICKET_FOLDERS else directory


def _among_tickets(folder: Path, vocabulary: Vocabulary) -> bool:
    if folder.parent.name.lower() in words.TICKET_FOLDERS:
        return True
    others = [entry for entry in _entries(folder.parent) if entry != folder]
    return any(
        is_state_folder(e.name, vocabulary) if e.is_dir() else _is_markdown(e) and split_name(e.stem)[0] for e in others
    )


def _is_task_directory(directory: Path) -> bool:
    if not directory.name or directory.name.lower() in words.TICKET_FOLDERS:
        return False
    number = split_name(directory.name)[0]
    in_tickets = directory.parent.name.lower() in words.TICKET_FOLDERS
    if not number and not in_tickets:
        return False
    siblings = [entry.stem for entry in _entries(directory.parent) if _is_markdown(entry)]
    return directory.name in siblings or bool(number and in_tickets and number in (split_name(s)[0] for s in siblings))


def _entries(directory: Path) -> list[Path]:
    try:
        return sorted(map(precompose, directory.iterdir()), key=lambda entry: entry.name)
    except OSError as error:
        what = f"The directory cannot be read: {error.strerror}."
        raise Refusal(Problem(what, "Check its permissions.", shown(directory))) from None


def _is_markdown(path: Path) -> bool:
    # A broken link counts, so that it is reported. Editors' lock and backup files do not.
    named = path.suffix.lower() in SUFFIXES and not path.name.startswith((".", "~$"))
    return named and (path.is_file() or not path.exists())


def holders(root: Path) -> list[Path]:
    """The directories that hold a feature's tickets."""
    if trackers.has_tasks_folder(root):
        return [root / "tasks"]
    found = [entry for entry in _entries(root) if entry.name.lower() in words.TICKET_FOLDERS and entry.is_dir()]
    return [holder for holder in found if any(not e.name.startswith(".") for e in _entries(holder))] or [root]


def list_files(root: Path, vocabulary: Vocabulary) -> Listing:
    listing = Listing()
    directories: list[Path] = []
    for holder in holders(root):
        states = [entry for entry in _entries(holder) if is_state_folder(entry.name, vocabulary) and entry.is_dir()]
        if trackers.is_backlog(root) and (root / "completed").is_dir():
            states.append(root / "completed")
        for directory in (holder, *states):
            for entry in _entries(directory):
                if _is_markdown(entry):
                    listing.folders[entry] = "" if directory == holder else directory.name
                elif entry.is_dir() and entry not in states and not entry.name.startswith("."):
                    directories.append(entry)
    by_stem = {path.stem: path for path in listing.folders}
    by_number = {split_name(path.stem)[0]: path for path in listing.folders}
    for directory in directories:
        number = split_name(directory.name)[0]
        owner = by_stem.get(directory.name)
        if not owner and number:
            owner = by_number.get(number)
        if owner:
            listing.tasks.setdefault(owner, []).extend(filter(_is_markdown, _entries(directory)))
        elif directory.parent != root:
            numbered = (entry for entry in _entries(directory) if _is_markdown(entry) and split_name(entry.stem)[0])
            listing.folders.update(dict.fromkeys(numbered, directory.name))
    if len(listing.folders) + sum(map(len, listing.tasks.values())) > MOST:
        raise Refusal(Problem(f"There are over {MOST:,} tickets and tasks.", "Split the feature.", shown(root)))
    return listing


def documents(root: Path) -> tuple[Path, ...]:
    entries = [entry for directory in dict.fromkeys([root, *holders(root)]) for entry in _entries(directory)]
    later = sorted((e.name for e in entries if re.fullmatch(r"_spec-\d+\.md", e.name)), key=lambda n: (len(n), n))
    names = dict.fromkeys([*words.DOCUMENTS, *later])  # `frontier draft` saves those beside a spec that it found
    return tuple(e for name in names for e in entries if e.name.lower() == name and e.is_file())


def feature_name(root: Path) -> str:
    """Tickets at the top of a repository go by their folder's name, which is the same in every clone."""
    directory = holders(root)[0] if (root / ".git").exists() else root
    return directory.name.lstrip(".") or "tickets"


def _agent_document(path: Path, name: str) -> Path | None:
    for directory in (path, *path.parents):
        found = directory / "docs" / "agents" / name
        if found.is_file():
            return found
        if (directory / ".git").exists():
            break
    return None


def own_words(path: Path, statuses: Mapping[str, str]) -> tuple[Vocabulary, list[str]]:
    """Every status word that holds here, and the repository's own words for needs-triage."""
    vocabulary = words.STATUSES | trackers.board_words(path)
    if "kitty-specs" in path.parts:  # its older versions have a folder for each lane
        vocabulary |= words.LANES
    triage: list[str] = []
    labels = _agent_document(path, "triage-labels.md")
    lines = read_text(labels).splitlines() if labels else []
    for line in lines:
        cells = line.strip().strip("|").split("|")
        label = words.key(cells[0])
        if len(cells) < 2 or label not in words.STATUSES:
            continue
        state = words.STATUSES[label]
        own = re.findall(r"`([^`]+)`", cells[1]) or [cells[1].strip("* \t")]
        own = [word for word in own if words.key(word) and not words.NONE.fullmatch(words.key(word))]
        for key in map(words.key, own):
            # One word for two labels, only one of which is ready, must not start work.
            shared = key in triage or vocabulary.get(key) is not words.STATUSES.get(key)
            if shared and vocabulary[key] is not state:
                vocabulary[key] = TicketStatus.HELD
            else:
                vocabulary[key] = state
        if label == "needs triage":
            triage += own
    vocabulary.update({words.key(word) or word.strip(): TicketStatus(state) for word, state in statuses.items()})
    return vocabulary, triage


def draft_command(directory: Path) -> str:
    """The command that writes tickets from the spec in this directory, or "" if it seems to hold none."""
    files = {entry.name.lower(): entry for entry in _entries(directory) if _is_markdown(entry)}
    command = ["frontier", "draft", shown(directory)]
    if not files.keys().isdisjoint(SPECS):
        return shlex.join(command)
    other = next((files[name] for name in _LIKE_SPECS if name in files), None)
    return shlex.join([*command, "--from", shown(other)]) if other else ""


def no_tickets(path: Path) -> Problem:
    what = "There are no tickets here." if path.exists() else "There is no such file or directory."
    remedy = "Give a directory with files such as 01-first-step.md, directly in it or in issues/ or tickets/."
    entries = _entries(path)[:200] if path.is_dir() else []
    below = [e for e in entries if e.is_dir() and any((e / name).is_dir() for name in words.TICKET_FOLDERS)]
    if path.is_dir() and (draft := draft_command(path)):
        remedy = f"Have them written from the spec with `{draft}`."
    elif below:
        remedy = f"Give one feature, such as {shown(below[0])}."
    elif tracker := _agent_document(path, "issue-tracker.md"):
        named = re.search(r"(?i)\b(?:(local|markdown)|github|gitlab|linear|jira)\b", read_text(tracker))
        if named and not named[1]:
            what += f" {shown(tracker)} says that this repository keeps its tickets in {named[0]}."
            if named[0].lower() == "github":
                remedy = "Bring them here with `frontier import`."
            else:
                remedy = "Save them as Markdown files first."
    return Problem(what, remedy, shown(path))

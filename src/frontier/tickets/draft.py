"""One file read by itself: everything but which tickets its blockers name."""

import io
import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.model.tickets import Criterion, Passage, Ticket, TicketStatus
from frontier.text import one_line
from frontier.tickets import criteria, hints, markdown, sections, status, words
from frontier.tickets.blockers.entries import blocker_entries, is_for_blockers
from frontier.tickets.boundary import read_boundary
from frontier.tickets.fields import Field, FieldEntry, read_fields

LARGEST = 1_000_000
NUMBER = r"\d{1,9}(?:\.\d{1,4}){0,3}[a-zA-Z]?"
_BACKLOG_NUMBER = re.compile(rf"([A-Za-z]{{1,20}}-{NUMBER}) - ")  # Backlog.md, with any prefix
_FILE_NUMBER = re.compile(
    rf"(?!\d{{4}}-\d\d-\d\d)((?:[A-Z]{{1,12}}-?|(?:issue|ticket|task)[-_]?)?{NUMBER})(?:[-_.\s–—]+|$|(?=[^\x00-\x7f]))"
)
_TITLE_NUMBER = re.compile(
    rf"(?i:(?:issue|ticket|task|slice)\s+)?[#\[]?((?:[A-Z]{{1,12}}-?){{0,2}}{NUMBER})(?:\]\s*|\s*[—–:：·|]\s*|\.\s+|\s+-\s+)"
)
_ISSUE = re.compile(r"(?:https://github\.com/)?([\w.-]+/[\w.-]+)?(?:#|/issues/)(\d+)")


@dataclass(frozen=True)
class Draft:
    ticket: Ticket
    number: str  # from the file's name; empty if that has none
    aliases: tuple[str, ...]  # what else the ticket calls itself
    blockers: tuple[FieldEntry, ...]
    status_word: str
    marked: bool  # it has a status or blockers, as only a ticket does
    has_work: bool  # it has criteria or a ticket's sections
    priority: int  # tk's order
    problems: tuple[Problem, ...]
    has_status: bool
    has_lane: bool  # its status is spec-kitty's
    parent: str  # the Backlog.md task that this is a subtask of
    needs: tuple[Passage, ...]  # the places in its description that may name a blocker


def shown(path: Path) -> str:
    """A path as short as it can be while it still opens from the current directory."""
    return str(path).removeprefix(os.path.join(os.getcwd(), ""))


def split_name(stem: str) -> tuple[str, str]:
    """A file name's number, if it has one, and its slug."""
    match = _FILE_NUMBER.match(stem) or _BACKLOG_NUMBER.match(stem)
    return (match[1], stem[match.end() :]) if match else ("", stem)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(io.DEFAULT_BUFFER_SIZE)  # asking for the most at once allocates it, for each file
            if len(data) == io.DEFAULT_BUFFER_SIZE:
                data += file.read(LARGEST)
        if len(data) > LARGEST:
            raise Refusal(Problem("The file is over 1 MB.", "Move logs and data to another file.", shown(path)))
        text = data.decode("utf-8")
    except OSError as error:
        raise Refusal(
            Problem(f"The file cannot be read: {error.strerror}.", "Mend or remove it.", shown(path))
        ) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal(Problem("The file is not UTF-8.", "Save it as UTF-8.", f"{shown(path)}:{line}")) from None
    if "\0" in text:
        raise Refusal(Problem("The file is not UTF-8 text: it holds NUL bytes.", "Save it as UTF-8.", shown(path)))
    return text


def read_draft(text: str, path: Path, file: str, folder: str, vocabulary: status.Vocabulary) -> Draft:
    document = markdown.parse(text)
    fields = read_fields(document)
    number, slug = split_name(path.stem)
    title, alias = _title(document, fields, number)
    has_lane = any(field.key == "lane" for field in fields)
    if has_lane:
        vocabulary = {**words.LANES, **vocabulary}
    ticks = [box.ticked for box in criteria.boxes(document, fields)]
    state, why = status.state_of(document, fields, title, ticks, folder, vocabulary)
    if state is TicketStatus.READY and "<" * 7 in text and re.search(r"(?m)^<{7} ", "\n".join(_prose(document))):
        state = TicketStatus.HELD
        why = 'It holds a merge conflict ("<<<<<<< "). Resolve that.'
    where = shown(path)
    validation = sections.validation(document, where)
    boundary = read_boundary(document, fields, where)
    issue = _ISSUE.search(" ".join(_values(fields, "closes", top=True))[:300])
    ticket = Ticket(
        id=number or path.stem,
        path=path,
        file=file,
        title=one_line(title or re.sub(r"[-_]+", " ", slug) or path.stem),
        text=text,
        state=state,
        why=why,
        criteria=tuple(Criterion(block.text, block.ticked) for block in criteria.criteria(document, fields)),
        validation=tuple(validation.values),
        boundary=tuple(boundary.values),
        exclusive=sections.exclusive(fields),
        sensitive=any(
            words.key(value).partition(" ")[0] not in ("", *words.NO) for value in _values(fields, "sensitive")
        ),
        closes=f"{issue[1] or ''}#{issue[2]}" if issue else "",
        notes=tuple(validation.notes),
        unrun=hints.unrun(document) if state.open else (),
        files=hints.files(document) if state.open else (),
    )
    declared = status.declared(fields, vocabulary)
    priority = next(iter(_values(fields, "priority", top=True)), "")
    code = re.match(r"[a-z]{1,12}-?\d{1,9}(?=[-_])", path.stem)  # "ui-02-panel" is UI-02
    return Draft(
        ticket,
        number,
        aliases=tuple(filter(None, [alias, code and code[0], ticket.closes, *_values(fields, "id", top=True)])),
        blockers=blocker_entries(fields, declared, where),
        status_word=status.read_status(declared[0].value, vocabulary).word if declared else "",
        marked=bool(declared) or any(map(is_for_blockers, fields)),
        has_work=bool(
            ticket.criteria or any(set(block.under) & {"work", "validation", "boundary"} for block in document.blocks)
        ),
        priority=int(priority) if re.fullmatch(r"\d", priority) else 2,
        problems=(*validation.problems, *boundary.problems),
        has_status=bool(declared),
        has_lane=has_lane,
        parent=next((field.value for field in fields if field.name == "parent" and field.top), ""),
        needs=tuple(islice(hints.needs(document, fields), 100)) if state.open else (),
    )


def _prose(document: markdown.Document) -> list[str]:
    return [line for block in document.blocks if block.kind in ("text", "heading") for line in block.lines]


def _values(fields: list[Field], name: str, top: bool = False) -> list[str]:
    """What each field of this name says, without the prose that may follow on the next line."""
    chosen = (field for field in fields if field.name == name and (field.top or not top))
    return [entry.text.partition("\n")[0] for field in chosen for entry in field.entries if not entry.aside]


def _title(document: markdown.Document, fields: list[Field], number: str) -> tuple[str, str]:
    """The title without the number or alias before it, and that alias."""
    first = document.blocks[0] if document.blocks else None
    heading = document.title
    if not heading and first and first.kind == "heading" and first.under == ("",):
        heading = first
    written = " ".join(_values([field for field in fields if field.name == "title"][:1], "title", top=True))
    title = " ".join((written.removeprefix("- ") or (document.title.text if document.title else ""))[:1000].split())
    if heading and not title and (_TITLE_NUMBER.match(heading.text) or not number):
        title = heading.text[:1000]
    match = _TITLE_NUMBER.match(title)
    if not match and number:
        match = re.match(rf"#?({re.escape(number)})\s+", title)
    if match:
        return title[match.end() :], match[1]
    return title, ""

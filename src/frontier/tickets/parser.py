"""Parses one ticket file by itself. Its blockers stay as text until the whole feature is known."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from frontier.errors import Problem
from frontier.model.tickets import Criterion, Passage, Ticket, TicketStatus
from frontier.text import one_line
from frontier.tickets import criteria, hints, markdown, status, words
from frontier.tickets.blockers.entries import blocker_entries, is_blockers_field
from frontier.tickets.boundary import read_boundary
from frontier.tickets.exclusive import read_exclusive
from frontier.tickets.fields import Field, FieldEntry, read_fields
from frontier.tickets.files import NUMBER, display_path, split_number_and_slug
from frontier.tickets.validation import read_validation

_TITLE_NUMBER = re.compile(
    rf"(?i:(?:issue|ticket|task|slice)\s+)?[#\[]?((?:[A-Z]{{1,12}}-?){{0,2}}{NUMBER})(?:\]\s*|\s*[—–:：·|]\s*|\.\s+|\s+-\s+)"
)
_ISSUE = re.compile(r"(?:https://github\.com/)?([\w.-]+/[\w.-]+)?(?:#|/issues/)(\d+)")


@dataclass(frozen=True)
class ParsedTicket:
    """A ticket with unresolved blockers, and the facts needed to resolve them and to tell a ticket from a note."""

    ticket: Ticket
    number: str  # from the file's name; may be empty
    aliases: tuple[str, ...]  # other names that the ticket gives itself
    blockers: tuple[FieldEntry, ...]
    status_word: str
    has_ticket_fields: bool  # the file has a status or blockers, as only a ticket does
    describes_work: bool  # the file has criteria or a ticket's sections
    priority: int  # tk orders its tickets by priority
    problems: tuple[Problem, ...]
    has_status: bool
    has_lane: bool  # the status is a spec-kitty lane
    parent: str  # the Backlog.md task that this is a subtask of
    dependency_phrases: tuple[Passage, ...]  # phrases in the description that may name a blocker


def parse_ticket(text: str, path: Path, file: str, folder: str, vocabulary: status.Vocabulary) -> ParsedTicket:
    """Parse the text of a ticket file.

    `file` is the path within the feature, and `folder` is the subfolder that holds the file, such as "done".
    """
    document = markdown.parse(text)
    fields = read_fields(document)
    number, slug = split_number_and_slug(path.stem)
    title, alias = _find_title(document, fields, number)
    has_lane = any(field.key == "lane" for field in fields)
    if has_lane:
        vocabulary = {**words.LANES, **vocabulary}
    ticks = [box.ticked for box in criteria.find_checkboxes(document, fields)]
    state, why = status.decide_state(document, fields, title, ticks, folder, vocabulary)
    if state is TicketStatus.READY and "<" * 7 in text and re.search(r"(?m)^<{7} ", "\n".join(_prose_lines(document))):
        state = TicketStatus.HELD
        why = 'It holds a merge conflict ("<<<<<<< "). Resolve that.'
    where = display_path(path)
    validation = read_validation(document, where)
    boundary, boundary_problems = read_boundary(document, fields, where)
    issue = _ISSUE.search(" ".join(_field_values(fields, "closes", top=True))[:300])
    ticket = Ticket(
        id=number or path.stem,
        path=path,
        file=file,
        title=one_line(title or re.sub(r"[-_]+", " ", slug) or path.stem),
        text=text,
        state=state,
        hold_reason=why,
        criteria=tuple(Criterion(block.text, block.ticked) for block in criteria.find_criteria(document, fields)),
        validation=tuple(validation.scripts),
        boundary=tuple(boundary),
        exclusive=read_exclusive(fields),
        sensitive=any(
            words.normalize(value).partition(" ")[0] not in ("", *words.NO)
            for value in _field_values(fields, "sensitive")
        ),
        closes=f"{issue[1] or ''}#{issue[2]}" if issue else "",
        validation_notes=tuple(validation.notes),
        unrun_headings=hints.find_unrun_headings(document) if state.is_open else (),
        named_files=hints.find_named_files(document) if state.is_open else (),
    )
    status_fields = status.find_status_fields(fields, vocabulary)
    priority = next(iter(_field_values(fields, "priority", top=True)), "")
    code = re.match(r"[a-z]{1,12}-?\d{1,9}(?=[-_])", path.stem)  # "ui-02-panel" is UI-02
    return ParsedTicket(
        ticket,
        number,
        aliases=tuple(filter(None, [alias, code and code[0], ticket.closes, *_field_values(fields, "id", top=True)])),
        blockers=blocker_entries(fields, status_fields, where),
        status_word=status.parse_status(status_fields[0].value, vocabulary).word if status_fields else "",
        has_ticket_fields=bool(status_fields) or any(map(is_blockers_field, fields)),
        describes_work=bool(
            ticket.criteria
            or any(set(block.sections) & {"work", "validation", "boundary"} for block in document.blocks)
        ),
        priority=int(priority) if re.fullmatch(r"\d", priority) else 2,
        problems=(*validation.problems, *boundary_problems),
        has_status=bool(status_fields),
        has_lane=has_lane,
        parent=next((field.value for field in fields if field.name == "parent" and field.top), ""),
        dependency_phrases=tuple(islice(hints.find_dependency_phrases(document, fields), 100)) if state.is_open else (),
    )


def _prose_lines(document: markdown.Document) -> list[str]:
    return [line for block in document.blocks if block.kind in ("text", "heading") for line in block.lines]


def _field_values(fields: list[Field], name: str, top: bool = False) -> list[str]:
    """Return the values of the fields with this name, without any prose on the following line.

    With `top`, only fields above the first section count.
    """
    chosen = (field for field in fields if field.name == name and (field.top or not top))
    return [entry.text.partition("\n")[0] for field in chosen for entry in field.entries if not entry.is_remark]


def _find_title(document: markdown.Document, fields: list[Field], number: str) -> tuple[str, str]:
    """Return the title without the number or alias before it, and that number or alias."""
    first = document.blocks[0] if document.blocks else None
    heading = document.title
    if not heading and first and first.kind == "heading" and first.sections == ("",):
        heading = first
    written = " ".join(_field_values([field for field in fields if field.name == "title"][:1], "title", top=True))
    title = " ".join((written.removeprefix("- ") or (document.title.text if document.title else ""))[:1000].split())
    if heading and not title and (_TITLE_NUMBER.match(heading.text) or not number):
        title = heading.text[:1000]
    match = _TITLE_NUMBER.match(title)
    if not match and number:
        match = re.match(rf"#?({re.escape(number)})\s+", title)
    if match:
        return title[match.end() :], match[1]
    return title, ""

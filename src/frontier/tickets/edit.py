"""Edits a ticket's text, keeping every other byte as it is."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from functools import cache

from frontier.model.tickets import TicketStatus
from frontier.text import one_line, printable
from frontier.tickets import markdown, status, words
from frontier.tickets.criteria import find_checkboxes, find_criteria
from frontier.tickets.fields import Field, read_fields
from frontier.tickets.files import MAX_FILE_BYTES
from frontier.tickets.markdown import BOX, Block, Document

MAX_QUOTE_LENGTH = 20_000
# A status's own words, without the emphasis before them or the date and remarks after them.
_PHRASE = re.compile(r"[*_`\[\s]*((?:[^\W_]|[-_'’:/.](?=[^\W_])| (?=[^\W\d_]))+)")
_OWN_COMMENT = re.compile(r"^- (?:Accepted|Held|Undone) by frontier\b.*\n?(?:(?:\r?\n)?  >.*\n?)*", re.MULTILINE)


def set_status(text: str, word: str) -> str:
    """Return the text with its status set to `word`. A status field is added if there is none to edit."""
    document = markdown.parse(text)
    fields = read_fields(document)
    status_fields = status.find_status_fields(fields, words.STATUSES)
    for field in reversed(status_fields):
        line = document.lines[field.line]
        value = _replace_status_word(field.value, word)
        if not field.value and not line[: field.start].endswith((" ", "\t", '"', "'")):
            value = " " + value
        document.lines[field.line] = line[: field.start] + value + line[field.start + len(field.value) :]
    if status_fields:
        # A value under a heading can, once changed, run on from the line above it.
        edited = status.find_status_fields(read_fields(markdown.parse(_render(document))), words.STATUSES)
        if any(word in field.value for field in edited) or status_fields[0].name == "label":
            return _render(document)
        document = markdown.parse(text)
    _add_status(document, fields, word)
    return _render(document)


def _replace_status_word(value: str, word: str) -> str:
    """Return a status value with the new word, keeping the author's emphasis and remarks."""
    if not value:
        return word
    phrase = _PHRASE.match(value)
    if phrase and not words.BLOCKED_BY_TICKETS.match(value) and phrase[1].count(" ") < 4:
        before = value[: phrase.start(1)]
        after = value[phrase.end() :]
        is_key = after.lstrip("*_ ").startswith((":", "："))  # on a line of its own, "done: x" is another field
        if not is_key and status.parse_status(f"{before}done{after}", words.STATUSES).state is TicketStatus.DONE:
            return before + word + after
    # The remark would take the new word back, as in "done (pending review)", but it is the author's and stays.
    return f"{word} (was {value})"


def _add_status(document: Document, fields: list[Field], word: str) -> None:
    """Insert a status field into the document's lines, in the style of the other fields."""
    newline = document.newline
    lines = document.lines
    if document.front_matter:
        toml = lines[document.front_matter.stop].startswith("+")
        lines.insert(document.front_matter.stop, (f'status = "{word}"' if toml else f"status: {word}") + newline)
        return
    for field in (field for field in fields if field.top):
        if style := re.match(r"((?:[-*+] )?(?:\*\*|__)?)[^\W_][\w -]*?(\*\*:|__:|:\*\*|:__|:)", lines[field.line]):
            lines.insert(field.line, f"{style[1]}Status{style[2]} {word}{newline}")
            return
    title = document.title
    at = title.line + len(title.lines) if title and document.all_blocks[0] is title else 0
    if at and not lines[at - 1].endswith(("\n", "\r")):
        lines[at - 1] += newline
    gap = newline if at < len(lines) and lines[at].strip() else ""
    lines.insert(at, f"{newline if at else ''}**Status:** {word}{newline}{gap}")


def tick_criteria(text: str, criteria: Iterable[tuple[str, bool]]) -> str:
    """Return the text with the boxes of met criteria ticked.

    `criteria` has each criterion's text and whether it is met, in order, since two may read the same.
    """
    document = markdown.parse(text)
    wanted: dict[str, deque[bool]] = defaultdict(deque)
    for criterion, met in criteria:
        wanted[criterion].append(met)
    for block in find_criteria(document, read_fields(document)):
        if wanted[block.text] and wanted[block.text].popleft() and not block.ticked:
            _set_checkbox(document, block, "x")
    return _render(document)


def untick_all(text: str) -> str:
    """Return the text with every checkbox cleared, except among the blockers."""
    document = markdown.parse(text)
    for block in find_checkboxes(document, read_fields(document)):
        if block.ticked:
            _set_checkbox(document, block, " ")
    return _render(document)


def _set_checkbox(document: Document, block: Block, mark: str) -> None:
    if box := block.box:
        line = document.lines[block.line]
        document.lines[block.line] = line[: box.start(1)] + mark + line[box.end(1) :]


def add_comment(text: str, comment: str, quoted: str = "") -> str:
    """Return the text with a list item added under Comments, and `quoted` as a quotation below the item.

    No line of the comment starts at the margin, so none can end the section.
    """
    document = markdown.parse(text)
    newline = document.newline
    lines = document.lines
    comment = re.sub(r"^(\d*)([-+*>#.)~_\[|=]|`(?=``))", r"\1\\\2", one_line(comment, 2000))
    entry = ["- " + re.sub(r"<(?=[\w/!?])|!(?=\[)", r"\\\g<0>", comment)]
    # Past the limit, the ticket could not be read again. The worst line grows from one byte to eleven.
    room = max(0, min(MAX_QUOTE_LENGTH, (MAX_FILE_BYTES - len(text.encode(errors="surrogateescape")) - 10_000) // 11))
    if quote := printable(quoted).strip("\n").rstrip():
        quote = quote if len(quote) <= room else quote[:room] + "…"
        entry += ["", *(f"  >     {line}".rstrip() for line in quote.split("\n"))]
    at = len(lines)
    inside = [n for n, block in enumerate(document.all_blocks) if "comments" in block.sections]
    if not inside:
        entry = ["## Comments", "", *entry]
    elif inside[-1] + 1 < len(document.all_blocks):
        following = document.all_blocks[inside[-1] + 1]
        if following.lines[0].startswith(" "):  # the block would become a part of the list item
            entry = ["## Comments", "", *entry]
        else:
            at = following.line
            entry.append("")
    if at and not lines[at - 1].endswith(("\n", "\r")):
        lines[at - 1] += newline
    if at and lines[at - 1].strip(" \t\r\n"):
        entry.insert(0, "")
    added = "".join(line + newline for line in entry)
    lines.insert(at, added if document.hidden_from is None else added.replace("-->", "-- >"))
    return _render(document)


def find_added_prose(before: str, after: str) -> str:
    """Return the lines that are new in `after`, except lines that only frontier or the ticket's author may change."""
    old = Counter(map(_without_checkbox, markdown.parse(before).lines))
    document = markdown.parse(after)
    skipped = {field.line for field in status.find_status_fields(read_fields(document), words.STATUSES)}
    skipped.update(range(document.front_matter.stop + 1) if document.front_matter else ())
    for block in document.all_blocks:
        bare_heading = block.kind == "heading" and block.sections[-1:] in (("comments",), ("status",))
        if bare_heading or ("comments" not in block.sections and {"validation", "boundary"} & set(block.sections)):
            skipped.update(range(block.line, block.line + len(block.lines)))
    added: list[str] = []
    for number, line in enumerate(document.lines):
        old[_without_checkbox(line)] -= 1
        if line.strip() and old[_without_checkbox(line)] < 0 and number not in skipped:
            added.append(line.rstrip())
        elif added and added[-1]:
            added.append("")
    return "\n".join(added).rstrip()


def _without_checkbox(line: str) -> str:
    box = BOX.match(line)
    return (line[box.end() :] if box else line).strip()


def _render(document: Document) -> str:
    return document.bom + "".join(document.lines)


@cache  # each reviewer is shown every ticket
def reset_to_unbuilt(text: str) -> str:
    """Return the ticket's text as it was before it was built: open, unticked, and without frontier's own comments."""
    return _OWN_COMMENT.sub("", untick_all(set_status(text, "open")))


def strip_comments(text: str) -> str:
    """Return the text without its Comments sections."""
    document = markdown.parse(text)
    kept = []
    blocks = {block.line: block for block in document.all_blocks}
    is_comment = False
    for number, line in enumerate(document.lines):
        if number in blocks:
            is_comment = "comments" in blocks[number].sections
        if not is_comment:
            kept.append(line)
    return document.bom + "".join(kept)

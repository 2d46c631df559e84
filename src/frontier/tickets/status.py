"""A ticket's state: what its status says, unless its other signals disagree."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

from frontier.config import FILE
from frontier.model.tickets import TicketStatus
from frontier.text import one_line
from frontier.tickets import words
from frontier.tickets.fields import Field
from frontier.tickets.markdown import Document

Vocabulary = Mapping[str, TicketStatus]  # by words.key

_STRUCK = re.compile(r"~~[^~]*~~|^\[[xX]\]")
_ONE_WORD = re.compile(r"[A-Za-z][A-Za-z-]{0,30}[A-Za-z]")
_LABEL = re.compile(r"[^\W_][\w' -]*")
# In a title, a word is a mark only if it is set off like one: "[done]", "— RESOLVED", "WIP:" or "wayfinder:grilling".
_TITLE_MARK = re.compile(
    r"`[^`]*`|\[(?P<tag>[\w' -]{2,20})\](?!\()|\((?P<aside>[\w' -]{2,20})\)$|(?<=[—–-] )(?P<last>[A-Z][A-Z' -]{2,19})$"
    r"|^(?P<first>[A-Z][A-Z' -]{2,19})(?=:| [—–] )|(?<=\w:)(?P<kind>grilling|prototype)\b"
)
_KINDS = ("grilling", "prototype", "epic")
_READY_BY_KEY = {"deps": "open", "lane": "planned", "created_date": "To Do"}  # tk, spec-kitty and Backlog.md
_TRIAGE = ("ready for", "needs ", "wontfix")


@dataclass(frozen=True)
class Reading:
    state: TicketStatus | None  # None: the word is unknown, or what follows it takes it back
    word: str = ""


def read_status(value: str, vocabulary: Vocabulary) -> Reading:
    if _ONE_WORD.fullmatch(value) and (state := vocabulary.get(words.key(value))):  # as most are written
        return Reading(state, value)
    value = _STRUCK.sub("", value[:400].partition("(was ")[0])
    if re.match(r"\[\s*\]", value):  # "[ ] Done" is not
        return Reading(None)
    if words.BLOCKED_BY_TICKETS.match(value):  # it waits for those, and for no person
        return Reading(TicketStatus.READY)
    found = list(islice(words.WORD.finditer(value), 8))
    if not found:
        symbol = value.strip()
        return Reading(vocabulary.get(symbol), symbol) if symbol else Reading(None)
    for last in reversed(found):
        word = value[found[0].start() : last.end()]
        rest = value[last.end() :]
        if state := vocabulary.get(words.key(word)):
            return Reading(_qualified(state, rest, vocabulary), word)
    return Reading(None)


def _qualified(state: TicketStatus, rest: str, vocabulary: Vocabulary) -> TicketStatus | None:
    if state not in (TicketStatus.READY, TicketStatus.DONE):
        return state
    rest = words.UNBLOCKED.sub("", words.AFTER_TICKETS.sub("", rest))  # those tickets are read as blockers
    following = [match[0] for match in islice(words.WORD.finditer(rest), 4) if match[0] != "as"]
    phrases = (words.key(" ".join(following[:count])) for count in (3, 2, 1))
    other = next((vocabulary[phrase] for phrase in phrases if phrase in vocabulary), state)
    if state is TicketStatus.DONE and other is TicketStatus.DROPPED:
        return other  # "closed (wontfix)"
    runs_on = re.match(r"[ _-]+(?=[^\W\d_])|\?", rest)
    if runs_on and not (state is TicketStatus.DONE and words.CONNECTIVE.match(rest, runs_on.end())):
        return None  # "ready for QA", "done-ish"
    gated = state is TicketStatus.READY and words.NOT_READY.search(rest)
    if other is not state or gated or words.HALF_DONE.search(rest):
        return None
    return state


def declared(fields: list[Field], vocabulary: Vocabulary) -> list[Field]:
    """The fields that hold the status. More than one only if the top of the ticket has several."""
    statuses = [field for field in fields if field.name == "status"]
    if top := [field for field in statuses if field.top]:
        return top
    # Further down, "Status: 404" may be part of the work.
    statuses = [field for field in statuses if field.value and not field.value[0].isdigit()]
    known = [field for field in statuses if read_status(field.value, vocabulary).word]
    others = [field for field in fields if field.name == "state" and (field.top or _is_triage(field.value))]
    unlisted = [field for field in statuses if not field.listed]
    labels = _labels(fields, vocabulary)
    return ([f for f in known if not f.listed] or others or unlisted or known or labels)[:1]


def _is_triage(value: str) -> bool:
    return words.key(value[:100]).startswith(_TRIAGE)


def _labels(fields: list[Field], vocabulary: Vocabulary) -> list[Field]:
    """Each label that is a status word, as a field of its own."""
    found = []
    for field in (field for field in fields if field.name == "label"):
        labels = list(_LABEL.finditer(field.value[:400]))
        for label in labels:
            word = words.key(label[0])
            state = vocabulary.get(word)
            # Among several labels, "review" or "new" is only a topic.
            if state and (
                len(labels) == 1 or _is_triage(word) or word in ("done", "blocked") or word not in words.STATUSES
            ):
                found.append(replace(field, start=field.start + label.start(), value=label[0].rstrip()))
    return found


def title_marks(title: str) -> Iterator[tuple[re.Match[str], TicketStatus]]:
    """Each mark in a title that keeps a ticket from being ready, with the state that it stands for."""
    for match in _TITLE_MARK.finditer(title):
        word = words.key(match[match.lastgroup]) if match.lastgroup else ""
        state = TicketStatus.HELD if word in _KINDS else words.STATUSES.get(word, TicketStatus.READY)
        # "Orders (pending)" and "[Review] page" may well be about the work.
        topic = not match[0].isupper() and word not in (*_KINDS, "done", "resolved", "wontfix", "superseded", "blocked")
        if state is not TicketStatus.READY and not topic:
            yield match, state


def state_of(
    document: Document, fields: list[Field], title: str, ticks: list[bool], folder: str, vocabulary: Vocabulary
) -> tuple[TicketStatus, str]:
    """The state and, for a claimed or held ticket, the cause with the edit that would release it."""
    own = [field for field in declared(fields, vocabulary) if field.value.strip()]
    states = {read_status(field.value, vocabulary).state for field in own}
    said = one_line(own[0].value.strip("*_` "), 60) if own else ""
    ready = next(
        (word for word in ("ready-for-agent", "ready") if vocabulary.get(words.key(word)) is TicketStatus.READY), "open"
    )
    if document.front:
        keys = {document.lines[line].partition(":")[0] for line in document.front}
        ready = next((word for key, word in _READY_BY_KEY.items() if key in keys), ready)
    in_folder = TicketStatus.HELD if words.key(folder) in words.ARCHIVES else vocabulary.get(words.key(folder))
    if len(states) > 1:
        return (
            TicketStatus.HELD,
            f"Its statuses on lines {' and '.join(str(f.line + 1) for f in own[:4])} disagree. Keep one.",
        )
    state = states.pop() if own else in_folder or TicketStatus.READY
    if state is None:
        return (
            TicketStatus.HELD,
            f'Its status "{said}" is not clear. Set it to {ready} or done, or list it under [statuses] in {FILE}.',
        )
    if not state.open:
        return state, ""
    if state is not TicketStatus.READY:
        if own:
            return state, f'Its status is "{said}". To have it run, set its status to {ready}.'
        return state, f"It is in {folder}/. To have it run, move it out."
    if folder and in_folder is not TicketStatus.READY:
        return (
            TicketStatus.HELD,
            f"It is ready, but in {folder}/. Move it out to have it run, or set its status to done.",
        )
    if marks := sorted(title_marks(title), key=lambda mark: mark[1].open):
        mark, marked = marks[0]
        if not own and not marked.open:
            return marked, ""
        return TicketStatus.HELD, f'Its title says "{mark[0]}". Remove that from the title to have it run.'
    doubt = _doubt(document, fields, ticks, vocabulary)
    return (TicketStatus.HELD, doubt) if doubt else (TicketStatus.READY, "")


def _doubt(document: Document, fields: list[Field], ticks: list[bool], vocabulary: Vocabulary) -> str:
    if document.unread is not None:
        cause = "A code fence or comment is left open, or lists nest too deeply,"
        return f"{cause} at line {document.unread + 1}, which hides the rest. Close it."
    if not document.front and not document.blocks:
        return "The file is empty. Describe the work, or remove the file."
    if ticks and all(ticks):
        return "It is ready, but every box is ticked. Set its status to done, or untick what is left to do."
    later = [f for f in fields if f.name in ("status", "state") and (f.top or not f.listed)]
    for field in [*later, *_labels(fields, vocabulary)]:
        if read_status(field.value, vocabulary).state not in (None, TicketStatus.READY):
            return f'It is ready, but line {field.line + 1} says "{one_line(field.value, 60)}". Make the two agree.'
    own = declared(fields, vocabulary)
    for number, name, value in _other_fields(document):
        other = vocabulary.get(value, TicketStatus.READY)
        # "Design: done" is about something else, unless the ticket has no status at all.
        sure = value in ("claimed", "in progress") or _is_triage(value) or not own
        if (other is not TicketStatus.READY and sure) or words.FOR_A_PERSON.match(f"{name}: {value}"):
            said = one_line(document.lines[number], 60)
            return f'Line {number + 1} says "{said}". Remove that to have it run, or make it the Status.'
    line = _calls_for_a_person(document, fields)
    if line is not None:
        said = one_line(document.lines[line], 60)
        return f'Line {line + 1} marks it as work for a person ("{said}"). Remove that mark to have an agent do it.'
    return ""


def _other_fields(document: Document) -> Iterator[tuple[int, str, str]]:
    """The line, key and value of each short field at the top whose key is unknown, such as `Progress: claimed`."""
    top = (block for block in document.blocks if block.kind == "text" and not block.under and not block.box)
    lines = [(n, document.lines[n]) for n in document.front]
    for number, line in lines + [pair for block in top for pair in enumerate(block.lines, block.line)]:
        match = re.match(r"([^:：]{1,30})[:：](.{1,40})$", line.strip())
        if match and not words.field_name(match[1]):
            yield number, words.key(match[1]), words.key(match[2])


def _calls_for_a_person(document: Document, fields: list[Field]) -> int | None:
    for field in fields:
        text = words.NO_PERSON.sub("", " ".join(entry.text for entry in field.entries)[:400])
        if field.name in ("type", "label", "status", "state"):
            afk = re.match(r"\W*afk\b|[^.]*\(afk\b", text, re.I)
            # After "AFK" comes an explanation, in which "human" proves nothing.
            marks = [mark[0].lower() for mark in words.PERSON.finditer(text) if mark.start() < 40 or mark[0] == "HITL"]
            marks = [mark for mark in marks if (field.name == "type" and not afk) or mark in ("hitl", "grilling")]
            if marks or (field.name == "type" and not afk and re.match(r"\W*(\w+:)?prototype", text, re.I)):
                return field.line
        elif field.name == "hitl" and words.key(text).partition(" ")[0] not in (*words.NO, "not", "afk"):
            return field.line
    if document.title and words.PERSON_IN_TITLE.search(document.title.text):
        return document.title.line
    prose = (block for block in document.blocks if block.kind == "text" and not block.box and "HITL" in block.text)
    keyed = {field.line for field in fields if field.name == "hitl"}
    return next((b.line for b in prose if b.line not in keyed and words.SAYS_PERSON.search(b.text)), None)

"""Decides a ticket's state: what its status says, unless its other signals disagree."""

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

Vocabulary = Mapping[str, TicketStatus]  # the state for each normalized status word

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
class ParsedStatus:
    """The state that a status value stands for, and the word in the value that says so."""

    state: TicketStatus | None  # None if the word is unknown, or the following words contradict it
    word: str = ""


def parse_status(value: str, vocabulary: Vocabulary) -> ParsedStatus:
    """Find the status word that opens a value such as "done (2026-01-02)", and its state."""
    if _ONE_WORD.fullmatch(value) and (state := vocabulary.get(words.normalize(value))):  # fast path for the usual form
        return ParsedStatus(state, value)
    value = _STRUCK.sub("", value[:400].partition("(was ")[0])
    if re.match(r"\[\s*\]", value):  # "[ ] Done" is not done
        return ParsedStatus(None)
    if words.BLOCKED_BY_TICKETS.match(value):  # the ticket waits for other tickets, not for a person
        return ParsedStatus(TicketStatus.READY)
    matches = list(islice(words.WORD.finditer(value), 8))
    if not matches:
        symbol = value.strip()
        return ParsedStatus(vocabulary.get(symbol), symbol) if symbol else ParsedStatus(None)
    for last in reversed(matches):
        word = value[matches[0].start() : last.end()]
        rest = value[last.end() :]
        if state := vocabulary.get(words.normalize(word)):
            return ParsedStatus(_apply_qualifier(state, rest, vocabulary), word)
    return ParsedStatus(None)


def _apply_qualifier(state: TicketStatus, rest: str, vocabulary: Vocabulary) -> TicketStatus | None:
    """Return the state as modified by the words after the status word, or None if they cast doubt on it."""
    if state not in (TicketStatus.READY, TicketStatus.DONE):
        return state
    rest = words.UNBLOCKED.sub("", words.AFTER_TICKETS.sub("", rest))  # tickets named here are read as blockers
    following = [match[0] for match in islice(words.WORD.finditer(rest), 4) if match[0] != "as"]
    phrases = (words.normalize(" ".join(following[:count])) for count in (3, 2, 1))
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


def find_status_fields(fields: list[Field], vocabulary: Vocabulary) -> list[Field]:
    """Return the fields that hold the status. There are several only if the top of the ticket has several."""
    statuses = [field for field in fields if field.name == "status"]
    if top := [field for field in statuses if field.top]:
        return top
    # Further down, "Status: 404" may be part of the work.
    statuses = [field for field in statuses if field.value and not field.value[0].isdigit()]
    known = [field for field in statuses if parse_status(field.value, vocabulary).word]
    others = [field for field in fields if field.name == "state" and (field.top or _is_triage_word(field.value))]
    unlisted = [field for field in statuses if not field.listed]
    labels = _status_labels(fields, vocabulary)
    return ([f for f in known if not f.listed] or others or unlisted or known or labels)[:1]


def _is_triage_word(value: str) -> bool:
    return words.normalize(value[:100]).startswith(_TRIAGE)


def _status_labels(fields: list[Field], vocabulary: Vocabulary) -> list[Field]:
    """Return each label that is a status word, as a field of its own."""
    status_labels = []
    for field in (field for field in fields if field.name == "label"):
        labels = list(_LABEL.finditer(field.value[:400]))
        for label in labels:
            word = words.normalize(label[0])
            state = vocabulary.get(word)
            # Among several labels, "review" or "new" is only a topic.
            if state and (
                len(labels) == 1 or _is_triage_word(word) or word in ("done", "blocked") or word not in words.STATUSES
            ):
                status_labels.append(replace(field, start=field.start + label.start(), value=label[0].rstrip()))
    return status_labels


def find_title_marks(title: str) -> Iterator[tuple[re.Match[str], TicketStatus]]:
    """Yield each mark in a title, such as "[done]", that keeps a ticket from being ready, with the state that it stands
    for.
    """
    for match in _TITLE_MARK.finditer(title):
        word = words.normalize(match[match.lastgroup]) if match.lastgroup else ""
        state = TicketStatus.HELD if word in _KINDS else words.STATUSES.get(word, TicketStatus.READY)
        # "Orders (pending)" and "[Review] page" may well be about the work.
        topic = not match[0].isupper() and word not in (*_KINDS, "done", "resolved", "wontfix", "superseded", "blocked")
        if state is not TicketStatus.READY and not topic:
            yield match, state


def decide_state(
    document: Document, fields: list[Field], title: str, ticks: list[bool], folder: str, vocabulary: Vocabulary
) -> tuple[TicketStatus, str]:
    """Return the state and, for a claimed or held ticket, the cause with the edit that would release the ticket.

    `ticks` says for each checkbox whether it is ticked. `folder` is the subfolder that holds the file, such as "done".
    """
    statuses = [field for field in find_status_fields(fields, vocabulary) if field.value.strip()]
    states = {parse_status(field.value, vocabulary).state for field in statuses}
    written = one_line(statuses[0].value.strip("*_` "), 60) if statuses else ""
    ready = next(
        (word for word in ("ready-for-agent", "ready") if vocabulary.get(words.normalize(word)) is TicketStatus.READY),
        "open",
    )
    if document.front_matter:
        keys = {document.lines[line].partition(":")[0] for line in document.front_matter}
        ready = next((word for key, word in _READY_BY_KEY.items() if key in keys), ready)
    folder_state = (
        TicketStatus.HELD if words.normalize(folder) in words.ARCHIVES else vocabulary.get(words.normalize(folder))
    )
    if len(states) > 1:
        return (
            TicketStatus.HELD,
            f"Its statuses on lines {' and '.join(str(f.line + 1) for f in statuses[:4])} disagree. Keep one.",
        )
    state = states.pop() if statuses else folder_state or TicketStatus.READY
    if state is None:
        return (
            TicketStatus.HELD,
            f'Its status "{written}" is not clear. Set it to {ready} or done, or list it under [statuses] in {FILE}.',
        )
    if not state.is_open:
        return state, ""
    if state is not TicketStatus.READY:
        if statuses:
            return state, f'Its status is "{written}". To have it run, set its status to {ready}.'
        return state, f"It is in {folder}/. To have it run, move it out."
    if folder and folder_state is not TicketStatus.READY:
        return (
            TicketStatus.HELD,
            f"It is ready, but in {folder}/. Move it out to have it run, or set its status to done.",
        )
    if marks := sorted(find_title_marks(title), key=lambda mark: mark[1].is_open):
        mark, mark_state = marks[0]
        if not statuses and not mark_state.is_open:
            return mark_state, ""
        return TicketStatus.HELD, f'Its title says "{mark[0]}". Remove that from the title to have it run.'
    reason = _find_hold_reason(document, fields, ticks, vocabulary)
    return (TicketStatus.HELD, reason) if reason else (TicketStatus.READY, "")


def _find_hold_reason(document: Document, fields: list[Field], ticks: list[bool], vocabulary: Vocabulary) -> str:
    """Return why a ticket whose status is ready must still be held, or "" if nothing disagrees."""
    if document.hidden_from is not None:
        cause = "A code fence or comment is left open, or lists nest too deeply,"
        return f"{cause} at line {document.hidden_from + 1}, which hides the rest. Close it."
    if not document.front_matter and not document.blocks:
        return "The file is empty. Describe the work, or remove the file."
    if ticks and all(ticks):
        return "It is ready, but every box is ticked. Set its status to done, or untick what is left to do."
    later = [f for f in fields if f.name in ("status", "state") and (f.top or not f.listed)]
    for field in [*later, *_status_labels(fields, vocabulary)]:
        if parse_status(field.value, vocabulary).state not in (None, TicketStatus.READY):
            return f'It is ready, but line {field.line + 1} says "{one_line(field.value, 60)}". Make the two agree.'
    statuses = find_status_fields(fields, vocabulary)
    for number, name, value in _unknown_fields(document):
        other = vocabulary.get(value, TicketStatus.READY)
        # "Design: done" is about something else, unless the ticket has no status at all.
        sure = value in ("claimed", "in progress") or _is_triage_word(value) or not statuses
        if (other is not TicketStatus.READY and sure) or words.FOR_A_PERSON.match(f"{name}: {value}"):
            written = one_line(document.lines[number], 60)
            return f'Line {number + 1} says "{written}". Remove that to have it run, or make it the Status.'
    line = _find_human_only_line(document, fields)
    if line is not None:
        written = one_line(document.lines[line], 60)
        return f'Line {line + 1} marks it as work for a person ("{written}"). Remove that mark to have an agent do it.'
    return ""


def _unknown_fields(document: Document) -> Iterator[tuple[int, str, str]]:
    """Yield the line, key and value of each short top field with an unknown key, such as `Progress: claimed`."""
    top = (block for block in document.blocks if block.kind == "text" and not block.sections and not block.box)
    lines = [(n, document.lines[n]) for n in document.front_matter]
    for number, line in lines + [pair for block in top for pair in enumerate(block.lines, block.line)]:
        match = re.match(r"([^:：]{1,30})[:：](.{1,40})$", line.strip())
        if match and not words.field_name(match[1]):
            yield number, words.normalize(match[1]), words.normalize(match[2])


def _find_human_only_line(document: Document, fields: list[Field]) -> int | None:
    """Return the line that marks the ticket as work for a person, if any."""
    for field in fields:
        text = words.NO_PERSON.sub("", " ".join(entry.text for entry in field.entries)[:400])
        if field.name in ("type", "label", "status", "state"):
            afk = re.match(r"\W*afk\b|[^.]*\(afk\b", text, re.I)
            # After "AFK" comes an explanation, in which "human" proves nothing.
            marks = [mark[0].lower() for mark in words.PERSON.finditer(text) if mark.start() < 40 or mark[0] == "HITL"]
            marks = [mark for mark in marks if (field.name == "type" and not afk) or mark in ("hitl", "grilling")]
            if marks or (field.name == "type" and not afk and re.match(r"\W*(\w+:)?prototype", text, re.I)):
                return field.line
        elif field.name == "hitl" and words.normalize(text).partition(" ")[0] not in (*words.NO, "not", "afk"):
            return field.line
    if document.title and words.PERSON_IN_TITLE.search(document.title.text):
        return document.title.line
    prose = (block for block in document.blocks if block.kind == "text" and not block.box and "HITL" in block.text)
    keyed = {field.line for field in fields if field.name == "hitl"}
    return next((b.line for b in prose if b.line not in keyed and words.SAYS_PERSON.search(b.text)), None)

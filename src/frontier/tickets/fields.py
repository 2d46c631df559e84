"""Reads a ticket's fields from front matter, `Key: value` lines, tables and sections."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from frontier.model.tickets import WaiverReason
from frontier.tickets.markdown import CODE_SPAN, MARKERS, Block, Document, heading_name, match_end
from frontier.tickets.words import FIELDS, LANES, NONE, NOT_BINDING, STATUSES, WORD, field_name, normalize

_KEY = re.compile(
    r"[^\w`\[\"'“(]{0,8}_{0,2}([^\W_][\w\s/-]{0,40}?)(?:\s?[(（](?!was )[^()]{0,30}[)）])?"
    r"[*_]{0,3}\s?[:：](?!//)(?:[*_]{1,3}(?!\w))?\s*"
)
_BOLD_KEY = re.compile(r"(?:\*\*|__)([^*_:：]{1,40})(?:\*\*|__)\s*(?:[—–=-]\s)?\s*")
_TICKET_NUMBER = r"#\d|(?i:issue|ticket|task)s? #?\d"
_NO_COLON = {
    "blockers": re.compile(
        rf"(?:#+ )?(?:Blocked [Bb]y\s+|(?i:blocked by|depends on)\s+(?=[#\d\[]|`\d|{_TICKET_NUMBER})"
        rf"|(?:Blocked on|Wait(?:s|ing) (?:on|for))\s+(?={_TICKET_NUMBER}))"
    ),
    "after": re.compile(rf"(?:Requires|Needs)\s+(?={_TICKET_NUMBER})"),
}
_KEY_SEPARATOR = re.compile(r"(?:\s[·•|/—–-]|[·•|,;.，；。]|\s(?=\s|\*\*|__|[A-Z])|<br ?/?>)\s{0,8}")
_CELL = re.compile(r"(?:\\\||[^|])+")
_SETTING = re.compile(r"""(\s*)["']?([\w -]{1,60}?)["']?\s*[:=：][ \t]*""")
_FRONT_ITEM = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|((?:\([^()]*\)|[^,])+))""")


@dataclass(frozen=True)
class FieldEntry:
    """One item of a field's value."""

    text: str
    line: int
    ticked: bool = False
    is_remark: bool = False  # the entry comments on an earlier one
    guessed: bool = False  # the field's key only resembles a blockers key
    waiver: WaiverReason | None = None  # why the entry is not binding, if it is not


@dataclass(frozen=True)
class Field:
    """A key with its value, and the position of the value in the file."""

    name: str  # as in words.FIELDS
    line: int
    start: int  # the column at which `value` starts, for edits
    value: str  # only the part on `line`
    entries: tuple[FieldEntry, ...]
    top: bool  # in front matter, or above the first section
    listed: bool = False  # in a list or a table
    lines: frozenset[int] = frozenset()
    key: str = ""  # as written


def read_fields(document: Document) -> list[Field]:
    """Return every field that the document has, in order of line."""
    blocks = document.blocks
    inline = [field for index in range(len(blocks)) for field in _block_fields(blocks, index)]
    inline_lines = {line for field in inline if field.name not in ("order", "follows") for line in field.lines}
    sections = filter(None, (_section_field(blocks, index, inline_lines) for index in range(len(blocks))))
    return sorted([*_front_matter_fields(document), *inline, *sections], key=lambda field: field.line)


def _front_matter_fields(document: Document) -> Iterator[Field]:
    """Yield the known fields of the front matter, including keys that are nested in a group."""
    # By line, not as YAML: tk and people write `title: a: b`, which YAML rejects, and `blocked_by: #2` or `010`,
    # which it reads as nothing and as 8.
    lines = {n: re.sub(r"\s#\s.*", "", document.lines[n].rstrip("\r\n")).rstrip() for n in document.front_matter}
    number = document.front_matter.start
    while number in lines:
        line = number
        number += 1
        match = _SETTING.match(lines[line])
        if not match:
            continue
        name = field_name(match[2])
        value = lines[line][match.end() :]
        if not name and not value:
            continue  # a group, such as `metadata:`, whose own keys come next
        while number in lines and re.match(rf"{match[1]}[\s\]#-]|$", lines[number]):
            number += 1
        below = [(n, lines[n].strip()) for n in range(line + 1, number) if not re.match(r"\s*(#\s|$)", lines[n])]
        if value.startswith("[") and not re.match(r"\[\[|\[[^\]]*\]\(", value):
            inside = " ".join([value, *(text for _, text in below)]).strip("[] ")
            entries = [FieldEntry("".join(item), line) for item in _FRONT_ITEM.findall(inside)]
        else:
            items = [(line, value.strip("|>")), *((n, text.removeprefix("- ")) for n, text in below)]
            entries = [FieldEntry(text.strip("\"' "), n) for n, text in items if text]
        start = match.end()
        if not value and below:
            line, first_item = below[0]
            value = first_item.removeprefix("- ")
            start = len(lines[line]) - len(value)
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            start += 1
            value = value[1:-1]
        # A lane that is indented belongs to spec-kitty's history, and "lane: backend" is no state.
        if match[2] == "lane" and not match[1] and (normalize(value) in STATUSES or normalize(value) in LANES):
            name = "status"
        if name:
            yield Field(name, line, start, value, tuple(entries), top=True, key=match[2])


def _block_fields(blocks: list[Block], index: int) -> Iterator[Field]:
    """Yield the fields that are written inside the block at `index`."""
    block = blocks[index]
    if block.kind == "row":
        yield from _row_fields(blocks, index)
    elif block.kind == "heading" and block.sections and re.search(r"[:：].*\w|(?i:by|on) #?\d", block.text[:100]):
        yield from (field for field in _line_fields(blocks, index) if field.name in ("status", "blockers"))
    elif block.kind == "text" and not block.box:
        yield from _line_fields(blocks, index)


def _line_fields(blocks: list[Block], index: int) -> Iterator[Field]:
    """Yield the `Key: value` fields of the block at `index`, with values that wrap or go on in a list below."""
    block = blocks[index]
    keys = [_find_keys(line, allow_no_colon=not n or not block.sections) for n, line in enumerate(block.lines)]
    for n, line in enumerate(block.lines):
        for position, (name, key_start, start) in enumerate(keys[n]):
            if not name:
                continue
            if name == "after" and ("blockers" in block.sections or any(each[0] == "blockers" for each in keys[n])):
                name = "blockers"
            last = position == len(keys[n]) - 1
            stop = len(line) if last else keys[n][position + 1][1]
            value = line[start:stop].rstrip(" \t\\|·•")
            end = n + 1
            while last and end < len(keys) and not keys[end] and block.kind == "text":
                end += 1
            wrapped = [more.lstrip("> \t") for more in block.lines[n + 1 : end]]
            entries = _wrapped_entries([value, *wrapped], block.line + n)
            lines = set(range(block.line + n, block.line + end))
            if last and end == len(keys) and entries[-1].text[-1:] in ":：":
                below = _list_below(blocks, index)
                lead_in = [entry for entry in entries if re.search(r"\d", entry.text)]
                entries = [*lead_in, *_blocks_to_entries(below)] if below else entries
                lines.update(block.line for block in below)
            elif last and end == len(keys) and name == "blockers":  # a list straight below may go on with more
                below = _list_below(blocks, index)
                if below and below[0].line == block.line + end and below[0].depth > block.depth:
                    entries += (
                        replace(entry, is_remark=True) for entry in _blocks_to_entries([b for b in below if not b.box])
                    )
            elif name == "blockers" and not last:
                entries.append(FieldEntry(line[stop:], block.line + n, waiver=WaiverReason.OTHER_KEY))
            field = Field(name, block.line + n, start, value, tuple(entries), not block.sections, block.depth > 0)
            if not value and wrapped:
                field = replace(
                    field, line=field.line + 1, start=len(block.lines[n + 1]) - len(wrapped[0]), value=wrapped[0]
                )
            if name == "blockers" and _is_under_another_ticket(blocks, index):
                field = replace(
                    field, entries=tuple(replace(entry, waiver=WaiverReason.OTHER_TICKET) for entry in entries)
                )
            listed = field.listed and block.kind == "text"
            yield replace(field, lines=frozenset(lines), listed=listed, key=line[key_start:start])


def _is_under_another_ticket(blocks: list[Block], index: int) -> bool:
    """Return whether the block is nested in a list item that names a ticket, as where a parent lists its children."""
    block = blocks[index]
    if block.depth < 2 or block.kind != "text" or not block.sections or "blockers" in block.sections:
        return False
    above = (blocks[n] for n in range(index - 1, max(index - 50, -1), -1))
    owner = next((other for other in above if other.depth < block.depth), block)
    return bool(re.match(r"[\W_]*(?:\S*\d\S*\.md\b|(?i:(?:ticket|issue|slice) #?)\d|(?<=#)\d|0\d)", owner.text))


def _wrapped_entries(lines: list[str], first: int) -> list[FieldEntry]:
    """Join a value's wrapped lines into an entry.

    A new sentence below a short, finished line becomes a separate remark.
    """
    for n, (above, line) in enumerate(pairwise(lines), 1):
        finished = 0 < len(above) < 50 and not re.search(r"(?:[,;:(—–-]|\band)\s*$", above)
        if finished and re.match(r"\s*[*_]*[A-Z][a-z]* ", line):
            return [
                FieldEntry(_join_lines(lines[:n]), first),
                FieldEntry(_join_lines(lines[n:]), first + n, is_remark=True),
            ]
    return [FieldEntry(_join_lines(lines), first)]


def _join_lines(lines: list[str]) -> str:
    """Join the stripped lines, leaving out any that is only an HTML tag."""
    return "\n".join(line.strip() for line in lines if not re.fullmatch(r"\s*</?[a-z]+>\s*", line)).strip()


def _find_keys(line: str, allow_no_colon: bool) -> list[tuple[str, int, int]]:
    """Return the field name, start and end of each key in a line. An unknown key has an empty name."""
    position = match_end(MARKERS, line)
    first = _first_key(line, position, allow_no_colon)
    keys = [first] if first else []
    if ":" not in line and "：" not in line:
        return keys
    head = CODE_SPAN.sub(lambda span: "`" * len(span[0]), line[:2000])
    for gap in _KEY_SEPARATOR.finditer(head, keys[0][2] if keys else position):
        if keys and gap.start() < keys[-1][2]:
            continue
        match = _KEY.match(head, gap.end())
        if not match:
            continue
        name = FIELDS.get(normalize(match[1]), "")
        marked = "**" in match[0][:3] or gap[0].strip() in ("·", "•", "|")
        after_prose = (normalize(match[1]) == "blocked by" and "B" in match[1]) or (marked and gap[0].strip())
        if (name == "blockers" and after_prose) or (keys and (name or (marked and _looks_like_key(match[1])))):
            keys.append((name, gap.start(), match.end()))
    return keys


def _first_key(line: str, position: int, allow_no_colon: bool) -> tuple[str, int, int] | None:
    """Return the field name, start and end of the key at `position`, if there is one."""
    match = _KEY.match(line, position)
    if match and (field_name(match[1]) or _looks_like_key(match[1])):
        return field_name(match[1]), position, match.end()
    match = _BOLD_KEY.match(line, position)
    if match and FIELDS.get(normalize(match[1])) in ("status", "blockers", "related"):
        return FIELDS[normalize(match[1])], position, match.end()
    for name, pattern in _NO_COLON.items():
        if allow_no_colon and (match := pattern.match(line, position)):
            return name, position, match.end()
    return None


def _looks_like_key(text: str) -> bool:
    """Return whether text before a colon is short enough to be a key, and has no digit."""
    return len(text.split()) <= 3 and not any(letter.isdigit() for letter in text)


def _list_below(blocks: list[Block], index: int) -> list[Block]:
    """Return the blocks of the list that continues the value of the key in the block at `index`."""
    owner = blocks[index]
    below: list[Block] = []
    for block in (blocks[n] for n in range(index + 1, len(blocks))):
        apart = block.line > owner.line + len(owner.lines)
        if block.kind != "text" or (not below and block.box and apart and not re.match(r"[#\d\[]", block.text)):
            break
        if block.depth <= owner.depth:
            if not below and not block.depth and (re.match(r"[#\d\[]", block.text) or NONE.match(block.text)):
                return [block]
            break
        if below and block.box and not below[0].box:
            break  # the criteria, which Markdown joins to the list above them
        below.append(block)
    return below


def _blocks_to_entries(blocks: list[Block]) -> Iterator[FieldEntry]:
    """Yield an entry for each block of a value, except a lead-in that ends with a colon."""
    for n, block in enumerate(blocks):
        nested = block.depth > max(blocks[0].depth, 1) and block.kind == "text"
        is_remark = n > 0 and block.kind == "text" and (nested or not block.item) and not blocks[0].text.endswith(":")
        if block.kind == "row":
            text = " — ".join(cell.strip() for cell in _CELL.findall(block.text))
        elif block.kind == "text" and not block.box:
            first = block.lines[0]
            # In "01. Store" the list's number is the blocker.
            start = 0 if re.match(r"\s*0\d+[.)]", first) else match_end(MARKERS, first)
            text = _join_lines([first[start:], *(line.lstrip("> \t") for line in block.lines[1:])])
        else:
            text = block.text
        if not (text.rstrip("*_").endswith(":") and n + 1 < len(blocks) and not re.search(r"\d", text)):
            yield FieldEntry(text, block.line, block.ticked, is_remark)


def _row_fields(blocks: list[Block], index: int) -> Iterator[Field]:
    """Yield the fields of the table row at `index`. Keys are in the first column or in the header."""
    block = blocks[index]
    first = index - block.depth
    cells = _cells(block)
    pairs = [(cells[0], cells[1])] if len(cells) > 1 else []
    if _has_keys_in_header(blocks, first):
        pairs = list(zip(_cells(blocks[first]), cells, strict=False)) if block.depth else []
    elif (
        not block.depth and pairs and normalize(pairs[0][1][0]) not in STATUSES and not re.search(r"\d", pairs[0][1][0])
    ):
        return  # column headings, as in "Status | Meaning"
    for heading, cell in pairs:
        if name := field_name(heading[0][:100]):
            start = cell.end() - len(cell[0].lstrip() or cell[0][1:])
            value = cell[0].strip()
            entries = (FieldEntry(value, block.line),)
            yield Field(name, block.line, start, value, entries, not block.sections, True, frozenset([block.line]))


def _cells(row: Block) -> list[re.Match[str]]:
    line = row.lines[0].rstrip()
    return list(_CELL.finditer(line, len(line) - len(line.lstrip("> \t"))))


def _has_keys_in_header(blocks: list[Block], first: int) -> bool:
    """Return whether the table that starts at block `first` is a header of keys above one row of values."""
    rows = [block for n, block in enumerate(blocks[first : first + 3]) if block.kind == "row" and block.depth == n]
    if len(rows) != 2 or "blockers" in rows[0].sections:
        return False
    headings = [normalize(cell[0]) for cell in _cells(rows[0])]
    keys_on_top = [heading for heading in headings if heading in FIELDS]
    key_below = any(normalize(cell[0]) in FIELDS for cell in _cells(rows[1])[:1])
    if not keys_on_top or (key_below and len(keys_on_top) == 1):
        return False
    # "Status | done" is a key and its value.
    return len(headings) != 2 or headings[1] in FIELDS or headings[1] not in STATUSES


def _section_field(blocks: list[Block], index: int, inline_lines: set[int]) -> Field | None:
    """Return the field that the heading at `index` opens, with the section's text as its value.

    `inline_lines` are the lines that belong to `Key: value` fields.
    """
    heading = blocks[index]
    if heading.kind != "heading" or not heading.sections:
        return None
    name = heading.sections[-1]
    if name in ("", "work", "related"):
        return None
    body: list[Block] = []
    remarks: list[FieldEntry] = []
    subheading = None  # the sub-heading that ended the value
    for block in (blocks[n] for n in range(index + 1, len(blocks))):
        if (block.kind == "rule" and body) or (block.kind == "heading" and block.depth <= heading.depth):
            break
        if block.kind == "heading":
            # "### Hard" and "### External" divide the blockers. Under any other, only tickets count.
            unnamed = not (body or subheading or heading_name(block.text) or NOT_BINDING.search(block.text))
            subheading = None if unnamed or re.match(r"(?i)\W*(hard|external)", block.text) else block
        elif not subheading:
            if block.kind != "rule" and (block.kind != "row" or block.depth):
                body.append(block)
        elif name == "blockers" and block.kind == "text" and not block.sections[-1] and block.line not in inline_lines:
            why = WaiverReason.NOT_REQUIRED if NOT_BINDING.search(subheading.text) else None
            remarks += [] if block.box else [FieldEntry(block.text, block.line, is_remark=True, waiver=why)]
    prose = [block for block in body if block.kind in ("text", "row")]
    if name == "blockers":
        lines = (pair for block in prose for pair in enumerate(block.lines, block.line))
        remarks += [FieldEntry(line, n, waiver=WaiverReason.OTHER_KEY) for n, line in lines if n in inline_lines]
    own = list(filter(None, (_truncate_block(block, inline_lines) for block in prose)))
    if not own:  # nothing but code is not "no blockers"
        entries = (*_blocks_to_entries([] if prose else body), *remarks)
        empty = Field(name, heading.line, 0, "", entries, top=False, key=heading.text)
        return empty if name in ("blockers", "hitl") else None
    line = own[0].lines[0].rstrip()
    start = match_end(MARKERS, line)
    if not WORD.search(line) and name != "blockers" and len(own[0].lines) > 1:
        return None
    return Field(
        name, own[0].line, start, line[start:], (*_blocks_to_entries(own), *remarks), top=False, key=heading.text
    )


def _truncate_block(block: Block, inline_lines: set[int]) -> Block | None:
    """Return the block up to its first line that belongs to another field, or None if nothing is left."""
    count = next((n for n in range(len(block.lines)) if block.line + n in inline_lines), len(block.lines))
    return replace(block, lines=block.lines[:count]) if count else None

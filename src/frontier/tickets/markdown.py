"""Parses a ticket's Markdown into blocks that know their line and the headings above them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Literal

from frontier.tickets.words import FIELDS, field_name, normalize

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

BOM = "\ufeff"
MAX_NESTING = 60
MARKERS = re.compile(r"(?>(?:\s*+(?:>|\x1b\[[\d;]*m|[-*+•](?=\s|\[)|\d{1,3}[.)](?=\s+\S)))*)\s*+")
BOX = re.compile(MARKERS.pattern + r"\[(\s*+[xX✓✔~/-]?\s*+)\](?![(\[:])")
CODE_SPAN = re.compile(r"(?<!`)(`{1,4})(?!`)(.{1,2000}?)(?<!`)\1(?!`)")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_INDENT = re.compile(r"[\s\u200b\ufeff>*+#\-\d.]*")
_ODD_SPACES = str.maketrans(dict.fromkeys("\xa0\u2009\u200b\u202f\u3000\ufeff", " "))
_COMMENT = re.compile(r"`[^`\n]{1,200}`|<!--.*?(-->|\Z)", re.S)
_HEADING_WITHOUT_SPACE = re.compile(r"(#{2,6})(\w[\w ]{0,30})")
_SETTING = re.compile(r"""["']?[\w -]{1,60}["']?\s*[:=：]""")


@dataclass(frozen=True)
class Block:
    """A heading, paragraph, table row, code block or rule."""

    kind: Literal["heading", "text", "row", "fence", "indented", "rule"]
    line: int  # from 0
    lines: tuple[str, ...]  # as in the file, column for column, with HTML comments blanked
    text: str  # without list markers; for code, the code
    sections: tuple[str, ...] = ()  # the enclosing headings, outermost first, each as its name in FIELDS or ""
    depth: int = 0  # list nesting; for a heading, its level; for a row, its index in the table
    item: bool = False  # the block starts a list item
    language: str = ""

    @property
    def box(self) -> re.Match[str] | None:
        """Return the match for the checkbox that opens the block, if any. Group 1 is the mark inside."""
        return BOX.match(self.lines[0]) if self.kind == "text" and "[" in self.lines[0] else None

    @property
    def ticked(self) -> bool:
        return bool(self.box and self.box[1].strip() in ("x", "X", "✓", "✔"))


@dataclass
class Document:
    """A parsed Markdown file, with its raw lines so that edits can keep every other byte."""

    bom: str
    lines: list[str]  # with their line ends
    front_matter: range = range(0)  # the lines between the front matter's marks
    title: Block | None = None
    all_blocks: list[Block] = field(default_factory=list)
    hidden_from: int | None = None  # the line from which an unclosed fence or comment, or deep nesting, hides the rest

    @cached_property
    def blocks(self) -> list[Block]:
        """Return the blocks outside the Comments section, which says nothing about what the ticket is."""
        return [block for block in self.all_blocks if "comments" not in block.sections]

    @property
    def newline(self) -> str:
        """Return the line ending that the file uses."""
        first = self.lines[0] if self.lines else ""
        return first[len(first.rstrip("\r\n")) :] or "\n"

    def section(self, name: str) -> list[Block]:
        """Return the blocks under every heading with this field name, the headings included."""
        return [block for block in self.blocks if name in block.sections]


def parse(text: str) -> Document:
    """Parse a ticket's text. Any text parses; see `Document.hidden_from` for what may be left unread."""
    bom = BOM if text.startswith(BOM) else ""
    document = Document(bom, _LINE.findall(text.removeprefix(BOM)))
    lines = [_repair_line(line.rstrip("\r\n")) for line in document.lines]
    document.front_matter = _find_front_matter(lines)
    if document.front_matter:
        for number in range(document.front_matter.stop + 1):  # with its marks
            lines[number] = ""  # blanked and not cut, so that the blocks keep their line numbers
    _add_blocks(document, _tokens_to_blocks(_build_parser().parse("\n".join(lines) + "\n"), lines, document))
    return document


def _add_blocks(document: Document, blocks: Iterator[Block]) -> None:
    """Add the blocks to the document, each with its enclosing sections, and find the title.

    The title is the first top-level heading, unless that is one more section, such as `# Blocked by`.
    """
    above: list[tuple[int, str]] = []  # the level and name of each heading that is in force
    sections: tuple[str, ...] = ()
    for block in blocks:
        if block.kind == "heading":
            name = heading_name(block.text)
            if name == "comments" and block.depth > 2:
                name = ""  # a part of the work, such as a blog's comments
            above = [heading for heading in above if heading[0] < block.depth]
            is_another_section = bool(name and sections)
            if block.depth == 1 and not document.title and not is_another_section:
                document.title = block
            else:
                above.append((block.depth, name))
            sections = tuple(name for _, name in above)
        document.all_blocks.append(replace(block, sections=sections) if sections else block)


@lru_cache(maxsize=4096)
def heading_name(text: str) -> str:
    """Return the field that a heading stands for, as in FIELDS, or "" if the heading is unknown."""
    name = FIELDS.get(normalize(re.sub(r"^\d+[.)]\s", "", text[:100])), "")
    # "Blocked by (hard)" is still that section, but "Validation (by hand)" must never run.
    loose = field_name(re.split(r"[(（]", text[:100])[0])
    if not name and loose in ("blockers", "order", "boundary", "hitl", "work", "related"):
        return loose
    return name


def _repair_line(line: str) -> str:
    """Return the line as its author saw it: odd leading spaces become spaces, and `##Status` a heading."""
    cramped = _HEADING_WITHOUT_SPACE.fullmatch(line)
    if cramped and heading_name(cramped[2]):
        return f"{cramped[1]} {cramped[2]}"
    end = 0 if line.isascii() else match_end(_INDENT, line)
    return line[:end].translate(_ODD_SPACES) + line[end:]


def match_end(pattern: re.Pattern[str], text: str, start: int = 0) -> int:
    """Return where the pattern's match at `start` ends, or `start` if there is no match."""
    match = pattern.match(text, start)
    return match.end() if match else start


def without_markers(line: str) -> str:
    """Return the line without its leading quote marks, bullets and checkbox."""
    return line[match_end(BOX, line) or match_end(MARKERS, line) :]


def _find_front_matter(lines: list[str]) -> range:
    """Return the line numbers between the marks of the front matter; empty if there is none."""
    first = next((n for n, line in enumerate(lines) if line.strip()), 0)
    mark = lines[first].strip() if lines else ""
    if mark not in ("---", "+++"):
        return range(0)
    last = next((n for n in range(first + 1, len(lines)) if lines[n].rstrip() in (mark, "...")), first)
    outer = [line for line in lines[first + 1 : last] if line.strip() and line[0] not in " \t#-]"]
    return range(first + 1, last) if outer and all(map(_SETTING.match, outer)) else range(0)


@cache
def _build_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import html_block

    def comment_rule(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
        # Other HTML, such as <details>, must not hide the Markdown inside it.
        opens = state.src.startswith("<!--", state.bMarks[start] + state.tShift[start])
        return opens and html_block(state, start, end, silent)

    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable("table")
    parser.disable(["inline", "reference", "text_join"])
    parser.block.ruler.at("html_block", comment_rule, {"alt": ["paragraph", "blockquote"]})
    return parser


def _tokens_to_blocks(tokens: "list[Token]", lines: list[str], document: Document) -> Iterator[Block]:
    """Yield a block for each of markdown-it's tokens.

    Stop at a token that hides the rest, and set `document.hidden_from`.
    """
    depth = row = 0
    item = -1
    for index, token in enumerate(tokens):
        if token.type == "list_item_open":
            depth += 1
        elif token.type == "list_item_close":
            depth -= 1
        if not token.map or token.type == "inline":
            continue
        start, end = token.map
        if _hides_the_rest(token):
            document.hidden_from = start
            return
        if token.type == "list_item_open":
            item = start
        elif token.type == "table_open":
            row = 0
        elif token.type == "tr_open":
            yield Block("row", start, _blank_comments(lines[start:end]), lines[start].strip("| \t"), depth=row)
            row += 1
        elif token.type in ("fence", "code_block"):
            language = normalize(token.info.strip().partition(" ")[0])
            kind: Literal["fence", "indented"] = "fence" if token.type == "fence" else "indented"
            yield Block(kind, start, tuple(lines[start:end]), token.content, depth=depth, language=language)
        elif token.type == "hr":
            yield Block("rule", start, (lines[start],), "")
        elif token.type in ("heading_open", "paragraph_open", "html_block"):
            heading = token.type == "heading_open"
            content = tokens[index + 1].content if heading else ""
            underlined = heading and token.markup in ("-", "=")
            # A field with a rule right below it is a heading to Markdown, but not to its author.
            if heading and not token.level and not (token.markup == "-" and re.search(r"\n|[:：].*\w", content)):
                text = " ".join(_blank_comments([content])[0].split())
                yield Block("heading", start, _blank_comments(lines[start:end]), text, depth=int(token.tag[1]))
            else:
                if underlined:
                    end -= 1
                yield from _split_paragraph(_blank_comments(lines[start:end]), start, depth, item == start)


def _hides_the_rest(token: "Token") -> bool:
    """Return whether the token is an unclosed fence or comment, or is nested too deeply to parse."""
    assert token.map
    if token.level:
        return token.level >= MAX_NESTING - 2
    if token.type == "fence":
        return token.content.count("\n") == token.map[1] - token.map[0] - 1
    return token.type == "html_block" and "-->" not in token.content


def _blank_comments(lines: list[str]) -> tuple[str, ...]:
    """Replace HTML comments with spaces, so that columns stay where they are."""
    text = "\n".join(lines)
    if "<!--" not in text:
        return tuple(lines)
    return tuple(_COMMENT.sub(lambda m: re.sub(".", " ", m[0]) if m[1] else m[0], text).split("\n"))


def _split_paragraph(lines: tuple[str, ...], start: int, depth: int, item: bool) -> Iterator[Block]:
    """Yield a paragraph as blocks, split wherever a line starts with a checkbox that Markdown took for running text."""
    cuts = [n for n, line in enumerate(lines) if not n or BOX.match(line)]
    for first, last in zip(cuts, [*cuts[1:], len(lines)], strict=True):
        part = lines[first:last]
        bare = [without_markers(part[0]), *(line.lstrip("> \t") for line in part[1:])]
        text = " ".join(" ".join(bare).split())
        if text:
            yield Block("text", start + first, part, text, depth=depth, item=item or bool(first))

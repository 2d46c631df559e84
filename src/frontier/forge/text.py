"""Markdown on its way to a forge, where it must trigger nothing, and from one, where it must hide nothing."""

import re
import unicodedata
from typing import Any

from markdown_it import MarkdownIt

from frontier.text import printable

JOINER = "\u2060"  # invisible, in code too, and splits whatever a forge would act on

_QUICK_ACTION = re.compile(r"^[^\S\n]*(?=/[a-z])", re.IGNORECASE | re.MULTILINE)
_ISSUE = r"(?:\S{0,200}?(?:#|/issues/|/pull/|/work_items/)|[a-z]\w{1,20}-)\d"
_CLOSING = r"(?:los(?:e[sd]?|ing)|ix(?:e[sd]|ing)?|esolv(?:e[sd]?|ing)|mplement(?:s|ed|ing)?)"
# Each match ends where the joiner goes.
_TRIGGER = re.compile(
    rf"(?<![a-z0-9])@(?=[^\s{JOINER}])"  # a mention
    r"|&(?=#|commat;|num;)"  # an entity that could spell a mention or an issue
    r"|<(?=!--)"  # a comment, and so a marker
    rf"|(?<![a-z0-9])[cfri](?={_CLOSING}[\W_]{{1,200}}(?:issues?\W{{1,20}})?{_ISSUE})",  # a closing keyword
    re.IGNORECASE | re.ASCII,
)

# Variation selectors and fillers draw nothing, although Unicode does not class them as format characters.
_BLANK = re.compile("[\u034f\u115f\u1160\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]")
_HTML_HIDDEN = r"<!--(?:-?>|.*?-->)|<\?.*?\?>|<!\[CDATA\[.*?\]\]>|<![A-Za-z][^>]*>"
_HTML_TAG = (
    r"""<(?P<tag>[A-Za-z][\w-]*)(?P<attributes>(?:\s+[\w:.-]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'<>]+))?)+)\s*/?>"""
)
_HTML_ADDRESS = re.compile(r"""\s(?:href|src)=(?:"[^"\s]*"|'[^'\s]*')""")
_IN_HTML = re.compile(rf"{_HTML_HIDDEN}|{_HTML_TAG}", re.DOTALL)
_IN_PROSE = re.compile(
    r"(?P<literal>\\.|(?P<ticks>`++)(?:.*?(?<!`)(?P=ticks)(?!`))?)"  # an escape or a code span shows as it is
    rf"|{_HTML_HIDDEN}|{_HTML_TAG}"
    r"|(?P<image>!\[)[^\[\]]*(?=\][(\[])"
    r"""|(?P<target>\]\([^\s()]*)\s+(?:"[^"]*"|'[^']*'|\([^()]*\))\s*(?=\))""",
    re.DOTALL,
)


def defuse(markdown: str) -> str:
    """Return Markdown that mentions nobody, runs no quick action, closes no issue and holds no HTML comment.

    Code is treated like the rest, so that nothing depends on where a forge thinks that code begins. A fence that was
    left open is closed. Defusing twice changes nothing more.
    """
    text = _TRIGGER.sub(rf"\g<0>{JOINER}", defuse_quick_actions(printable(markdown)))
    last = MarkdownIt().parse(f"{text}\n\nprose")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text


def defuse_quick_actions(markdown: str) -> str:
    """Return Markdown in which GitLab obeys no line, such as /merge."""
    return _QUICK_ACTION.sub(rf"\g<0>{JOINER}", markdown)


def without_invisible_characters(text: str) -> str:
    """Return plain text without colours, control characters and characters that draw nothing."""
    return "".join(char for char in _BLANK.sub("", printable(text)) if unicodedata.category(char) != "Cf")


def without_hidden_text(text: str) -> str:
    """Return Markdown without what a reader of the rendered page does not see. Code stays as it is.

    That is invisible characters, HTML comments and attributes, the alternative text of images, the titles of links,
    unused link definitions, and what follows a fence's language.
    """
    text = printable(text)
    lines = [line + "\n" for line in text.split("\n")]
    found: dict[str, Any] = {}
    blocks = MarkdownIt().parse(text, found)

    def replace(start: int, end: int, shown: str) -> None:
        lines[start:end] = [shown + "\n" if shown else ""] + [""] * (end - start - 1)

    used = {link.attrGet("href") or link.attrGet("src") for block in blocks for link in block.children or ()}
    for duplicate in found.get("duplicate_refs", ()):
        replace(duplicate["map"][0], duplicate["map"][1], "")
    for label, definition in found.get("references", {}).items():
        shown = f"[{label.lower()}]: {definition['href']}" if definition["href"] in used else ""
        replace(definition["map"][0], definition["map"][1], shown)
    for block in blocks:
        if not block.map:
            continue
        start, end = block.map
        source = "".join(lines[start:end]).removesuffix("\n")
        if block.type == "fence":
            lines[start] = re.sub(r"([`~]{3,}[ \t]*\S*).*", r"\1", lines[start], count=1)
        elif block.type == "inline":
            replace(start, end, _IN_PROSE.sub(_visible_part, source))
        elif block.type == "html_block":
            shown, open_comment, _ = _IN_HTML.sub(_visible_part, source).partition("<!--")
            if open_comment:  # it hides the rest of the page
                replace(start, len(lines), shown)
                break
            replace(start, end, shown)
    return without_invisible_characters("".join(lines)).strip("\n").rstrip()


def _visible_part(match: re.Match[str]) -> str:
    parts = match.groupdict()
    if parts["tag"]:
        return f"<{parts['tag']}{''.join(_HTML_ADDRESS.findall(parts['attributes']))}>"
    return parts.get("literal") or parts.get("image") or parts.get("target") or ""

"""Putting other people's text in Markdown, where it must make no markup, mention, reference or link."""

import re

from frontier.text import escape_ci_commands, escape_for_forge, last_lines, one_line

# A span of three backticks is not kept, since at the start of a line it looks like a fence.
_CODE_SPAN = r"(?<!`)(?P<ticks>``?)(?!`).+?(?<!`)(?P=ticks)(?!`)"
_CODE_SPAN_OR_PUNCTUATION = re.compile(_CODE_SPAN + r"|[\\`*_\[\]<>|~&$#]|^[-+=/:]")


def escape(text: str, width: int = 600) -> str:
    """Return the text on one line, with Markdown's punctuation escaped. Its code spans stay code."""
    text = escape_for_forge(one_line(text, width))
    text = _CODE_SPAN_OR_PUNCTUATION.sub(lambda match: match[0] if match["ticks"] else f"\\{match[0]}", text)
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", text)  # or it would open a list


def code_block(text: str) -> str:
    """Return the end of the text, at most 20 lines and 3,000 bytes, as a fenced block."""
    text = escape_for_forge(last_lines(text, 20)).encode()[-3000:].decode(errors="ignore")
    text = re.sub(r"`(?=``)", "`\u2060", escape_ci_commands(text))
    return f"```text\n{text}\n```\n\n" if text.strip() else ""


def table_row(*cells: str) -> str:
    """Return a row of escaped cells. A bar would end a cell even inside a code span, so it is escaped there too."""
    escaped = (re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells)
    return f"| {' | '.join(escaped)} |\n"


def details_block(title: str, markdown: str) -> str:
    """Return a section that opens when clicked. The blank lines let a forge read its content as Markdown."""
    body = markdown.strip("\n")
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>\n\n" if body else ""

"""Other people's words in Markdown, where they must do nothing: no markup, mention, reference or link."""

import re

from frontier.text import defused, inert, last_lines, one_line

_PUNCTUATION = re.compile(r"[\\`*_\[\]<>|~&$#]|^[-+=/:]")


def escaped(text: str, width: int = 600) -> str:
    """On one line."""
    text = _PUNCTUATION.sub(r"\\\g<0>", defused(one_line(text, width)))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", text)  # or it would open a list


def code_block(text: str) -> str:
    """No more than 3,000 bytes, fenced."""
    text = defused(last_lines(text, 20)).encode()[-3000:].decode(errors="ignore")
    text = re.sub(r"`(?=``)", "`\u2060", inert(text))
    return f"```text\n{text}\n```\n\n" if text.strip() else ""


def table_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |\n"


def folded(title: str, markdown: str) -> str:
    """Shown when it is clicked. The blank lines let a forge read what is inside as Markdown."""
    body = markdown.strip("\n")
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>\n\n" if body else ""

"""Text from users and agents, made safe to print or to put in a commit message."""

import re
from collections.abc import Sequence

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Control characters but tab and newline, the marks that reorder text, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CI_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(##)(?=\[|vso\[)", re.MULTILINE)
# Forges find these after Markdown's escapes are gone, so an invisible joiner splits them.
_FORGE_TRIGGER = re.compile(
    r"(?<![a-z0-9])@(?=\w)|[#!](?=\d)|\bGH-(?=\d)|:(?=//)|\bwww(?=\.)"
    r"|\[(?=(skip|no|ci|actions|azp|azurepipelines)[\s_-])|\bskip-(?=checks)|\bNO_(?=CI\b)",
    re.IGNORECASE,
)


def printable(text: str) -> str:
    """Return the text without colours and control characters, and with plain line ends."""
    return _UNPRINTABLE.sub("", _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def escape_ci_commands(text: str) -> str:
    """Return printable text with nothing that a CI runner would obey: `::` opening a line, or `##[`."""
    return _CI_COMMAND.sub(r"\1\2 ", printable(text))


def one_line(text: str, width: int = 200) -> str:
    """Return the text on one printable line, cut to this width."""
    line = " ".join(printable(text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def last_lines(text: str, count: int) -> str:
    return "\n".join(printable(text).rstrip().split("\n")[-count:])


def join_items(items: Sequence[str], most: int = 8) -> str:
    """Return the items with commas between them. Those after the first `most` are only counted."""
    shown = ", ".join(items[:most])
    if len(items) > most:
        return f"{shown} and {len(items) - most} more"
    return shown


def pluralize(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as "1 file" or "2 files"."""
    if number == 1:
        return f"{number} {noun}"
    return f"{number} {plural or noun + 's'}"


def code_block(text: str, language: str = "") -> str:
    """Return the text in a Markdown fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def escape_for_forge(text: str) -> str:
    """Return text that, on a forge, mentions nobody, refers to no issue, links nowhere and turns no CI off."""
    return _FORGE_TRIGGER.sub("\\g<0>\u2060", escape_ci_commands(text))


def unescape_from_forge(text: str) -> str:
    """Remove the invisible joiners that frontier puts in to defuse a mention or a command."""
    return text.replace("\u2060", "")


def mentions_path(text: str, path: str) -> bool:
    """Return whether the text has this whole path, and not merely a longer one that contains it."""
    if path not in text:
        return False
    return bool(re.search(rf"(?<![\w./-])(\./)?{re.escape(path)}(?![\w/-]|\.\w)", text))

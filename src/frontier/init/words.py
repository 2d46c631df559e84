"""Splits plain shell commands into words, and gives up on anything that is not plain."""

import re
import shlex

_WORD = re.compile(r"""(?!#)(?>(?:[^\s'"\\;&|<>()`]|'[^'\n]*'|"(?:[^"\\`\n]|\\.)*"|\\.)+)""")
_COMMAND = rf"{_WORD.pattern}(?>(?:[ \t]+{_WORD.pattern})*)"
_CHAIN = re.compile(rf"{_COMMAND}(?>(?:[ \t]*&&[ \t]*{_COMMAND})*)")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_CHANGES_SHELL = {"cd", "pushd", "export", "unset", "set", ".", "source", "eval", "exec", "exit", "trap", "umask"}


def split_chain(text: str) -> list[str]:
    """Return the commands that `&&` joins in the text.

    Return none if the text has any other shell syntax, or if one command could change where or how the next runs.
    """
    if not _CHAIN.fullmatch(text.strip()):
        return []
    commands = re.findall(_COMMAND, text)
    for command in commands:
        words = command_words(command)
        if not words or words[0] in _CHANGES_SHELL:
            return []
    return commands


def command_words(command: str) -> list[str]:
    """Return the program and the arguments of a plain command, without the variables that it sets."""
    words = shlex.split(command)
    while words and (_ASSIGNMENT.match(words[0]) or words[0] in ("env", "cross-env")):
        del words[0]
    return words


def option_value(arguments: list[str], *names: str) -> str | None:
    """Return the last value that the arguments give to an option with one of these names, or None if they give none."""
    found = None
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, equals, value = argument.partition("=")
        if name in names:
            found = value if equals else following
    return found


def may_name_files(arguments: list[str], takes_value: str) -> bool:
    """Return whether any argument is neither an option nor the value of one of the options in `takes_value`."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return any(not argument.startswith("-") and before not in takes_value.split() for before, argument in pairs)


def mentions(text: str, name: str) -> bool:
    """Return whether the text has this name of a program or a package, and not merely a longer one."""
    return bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", text))

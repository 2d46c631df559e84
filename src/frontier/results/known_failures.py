"""When a red command counts as green because only known failures have failed in it."""

import shlex
from collections.abc import Mapping

from frontier.model.results import SuiteResult

KnownFailures = Mapping[str, int]  # how many tests with each id may fail

_SEPARATORS = ("&&", "||", ";", "&", "\n")
_PREPARES_SHELL = ("cd", ".", "source", "export", "unset", "set")  # no report comes from these
_FIRST_SIGNAL_CODE = 126  # from here on, a shell's exit codes mean that a program did not start or was killed


def find_unexcused(result: SuiteResult, known: KnownFailures) -> list[str]:
    """Return the failed tests that are not known failures."""
    return [id for id, times in result.failed.items() if times > known.get(id, 0)]


def still_failing(known: KnownFailures, result: SuiteResult) -> KnownFailures:
    """Return the known failures that have failed again. One that is mended, skipped or gone is no longer excused."""
    return {id: min(times, result.failed[id]) for id, times in known.items() if id in result.failed}


def why_not_excusable(script: str, exit_code: int, result: SuiteResult) -> str:
    """Return why a command's failed tests cannot be all that made it red, or "" if they can."""
    if not result.failed and not result.load_errors:
        return "Its results have no failed test, so something else has failed."
    if result.load_errors:
        return "A file of tests did not load, so its tests did not run."
    if result.stopped_early or not 0 < exit_code < _FIRST_SIGNAL_CODE:
        return "The run stopped early, so some tests did not run."
    if not _is_single_command(script):
        return "It has several parts, and any after the tests did not run. Make `check` a list, one part in each."
    return ""


def _is_single_command(script: str) -> bool:
    """Return whether a script is one pipeline, after commands such as `cd` that only prepare the shell."""
    lexer = shlex.shlex(script.replace("\\\n", " ").strip(), posix=True, punctuation_chars="();|&\n")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        words = [word for word in lexer if word not in ("(", ")")]
    except ValueError:
        return False
    commands: list[list[str]] = [[]]
    for previous, word, following in zip(["", *words], words, [*words[1:], ""], strict=False):
        is_redirection = word == "&" and (previous.endswith((">", "<")) or following.startswith(">"))  # 2>&1, &>
        if any(separator in word for separator in _SEPARATORS) and not word.strip("();|&\n") and not is_redirection:
            commands.append([])
        else:
            commands[-1].append(word)
    commands = [command for command in commands if command]
    return all(command[0] in _PREPARES_SHELL for command in commands[:-1])

"""Finding a character in a command that looks like a space, or like nothing, but is part of a word to the shell."""

import bisect
import shutil
import subprocess
import unicodedata
from dataclasses import dataclass

from frontier.errors import Problem
from frontier.text import one_line


@dataclass(frozen=True)
class HiddenSpace:
    line: int  # in the command, from 0
    character: str
    after: str  # the text before it on its line

    def problem(self, subject: str, where: str = "") -> Problem:
        """Return the problem to report. `subject` names the command, and starts the sentence."""
        name = f"U+{ord(self.character):04X} {unicodedata.name(self.character, '')}".strip()
        place = f'after "{one_line(self.after[-30:])}"' if self.after.strip() else "at the start of a line"
        what = f"{subject} has a no-break or invisible space ({name}) {place}, which the shell takes as part of a word."
        return Problem(
            what,
            "Type a plain space there, or delete it. If you mean it, put it in shell quotes.",
            where,
            code="hidden-space",
        )


def find_hidden_space(command: str) -> HiddenSpace | None:
    """Return the first hidden space that is not quoted, escaped, in a comment or in a here-document."""
    indexes = [index for index, character in enumerate(command) if _is_hidden(character)]
    if not indexes:
        return None

    def parses(stray: int, space: str = " ") -> bool:
        """Return whether the command parses with "(" for the first `stray` hidden spaces, and `space` for the rest."""
        characters = list(command)
        for number, index in enumerate(indexes):
            characters[index] = "(" if number < stray else space
        return is_valid_syntax("".join(characters), shutil.which("bash"))

    # The shell itself says what is quoted: anywhere else, a stray bracket is a syntax error.
    has_another_error = not (parses(0) or parses(0, space=""))
    if has_another_error or parses(len(indexes)):
        return None
    first = indexes[bisect.bisect_left(range(len(indexes)), True, key=lambda number: not parses(number + 1))]
    *above, before = command[:first].split("\n")
    return HiddenSpace(len(above), command[first], before)


def _is_hidden(character: str) -> bool:
    return character not in " \t\n" and (character.isspace() or unicodedata.category(character) == "Cf")


def is_valid_syntax(script: str, bash: str | None) -> bool:
    """Return whether a script parses, without running it. With no `bash`, /bin/sh decides."""
    shell = [bash, "--norc", "-O", "extglob"] if bash else ["/bin/sh"]  # the script may turn extglob on
    result = subprocess.run([*shell, "-n"], input=script.encode(errors="replace"), env={}, capture_output=True)
    return result.returncode == 0

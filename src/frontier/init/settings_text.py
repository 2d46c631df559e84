"""Writes suggested settings as the lines of frontier.toml, with comments for the user."""

from collections.abc import Mapping, Sequence

import tomli_w

from frontier.init.linters import Linter
from frontier.text import join_items

Settings = Mapping[str, str | tuple[str, ...]]

ABOUT_RESULTS = """\
# With each test's result, frontier notices tests that are skipped, deleted or weakened. Have the check
# write JUnit XML, jest's or vitest's JSON, or the output of `go test -json` or `cargo test`, and name the file:
# results = ["test-results.xml"]
"""
_ABOUT_CACHES = """\
# Lanes keep these between tests, so builds are faster. If the build tool misses an input, such as
# a header that a build script reads, a red commit can land, and only the last test of the run
# finds it. Delete this setting to build every commit from nothing.
"""
_ABOUT_LINTERS = "The project also has these. Uncomment each that every commit must pass."


def format_settings(settings: Settings, linters: Sequence[Linter] = (), explains_results: bool = False) -> str:
    """Return the settings as TOML. The linters are commented out in `check`, and `results` is explained below it."""
    text = ""
    for key, value in settings.items():
        if key == "check" and isinstance(value, tuple):
            text += _format_check(value, linters) + (ABOUT_RESULTS if explains_results else "")
        elif key == "results":
            text += f"results = [{', '.join(map(_format_string, value))}]\n"
        else:
            text += (_ABOUT_CACHES if key == "caches" else "") + tomli_w.dumps({key: value})
    return text


def _format_check(commands: tuple[str, ...], linters: Sequence[Linter]) -> str:
    if len(commands) == 1 and not linters:
        return f"check = {_format_string(commands[0])}\n"
    lines = [f"{_format_string(command)}," for command in commands]
    if linters:
        lines.append(f"# {_ABOUT_LINTERS}")
    for linter in linters:
        remark = f"  # first install {join_items(linter.missing)}" if linter.missing else ""
        lines.append(f"# {_format_string(linter.command)},{remark}")
    return "check = [\n" + "".join(f"    {line}\n" for line in lines) + "]\n"


def _format_string(text: str) -> str:
    """Return the text as a TOML string on one line, in single quotes if that saves escaping double ones."""
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    return tomli_w.dumps({"key": text}).removeprefix("key = ").rstrip("\n")

"""Writes suggested settings as the lines of frontier.toml, with comments for the user."""

import json
from collections.abc import Mapping, Sequence

import tomli_w

from frontier.init.linters import Linter
from frontier.init.reporting import PackageReport
from frontier.text import join_items

Settings = Mapping[str, str | tuple[str, ...]]

ABOUT_RESULTS = """\
# With each test's result, frontier notices tests that are skipped, deleted or weakened. Have the check
# write JUnit XML, jest's or vitest's JSON, or the output of `go test -json` or `cargo test`, and name the file:
# results = ["test-results.xml"]
"""
_ONE_FOR_EACH = '# In a workspace, have each package write its own, and name them all: "packages/*/test-results.xml".\n'
_ABOUT_PACKAGES = """\
# With each test's result, frontier notices tests that are skipped, deleted or weakened. In a workspace,
# each package writes a report of its own. Change the scripts as below, have git ignore the reports, commit,
# and uncomment `results`. The check must run those scripts every time, so turn off any cache of turbo or nx.
"""
_ABOUT_CACHES = """\
# Uncomment this for faster builds: lanes then keep these between tests. But if the build tool misses
# an input, such as a header that a build script reads, a red commit can land, and only the last test
# of the run finds it.
"""
_ABOUT_LINTERS = "The project also has these. Uncomment each that every commit must pass."


def format_settings(
    settings: Settings, linters: Sequence[Linter] = (), about_results: str = "", caches: Sequence[str] = ()
) -> str:
    """Return the settings as TOML. Linters and caches are commented out, and `about_results` follows `check`."""
    text = ""
    for key, value in settings.items():
        if key == "check" and isinstance(value, tuple):
            text += _format_check(value, linters) + about_results
        elif key == "results":
            text += _format_list(key, value)
        else:
            text += tomli_w.dumps({key: value})
    return text + (f"{_ABOUT_CACHES}# {_format_list('caches', caches)}" if caches else "")


def explain_results(packages: Sequence[PackageReport]) -> str:
    """Return a comment that says how to add `results`, with the exact scripts for any packages of a workspace."""
    known = [package for package in packages if package.command]
    if not known:
        return ABOUT_RESULTS + (_ONE_FOR_EACH if packages else "")
    folders: dict[str, list[str]] = {}
    for package in known:
        folders.setdefault(f'"{package.script}": {json.dumps(package.command)}', []).append(package.folder)
    text = _ABOUT_PACKAGES
    for script, names in folders.items():
        text += f"# In the package.json of {', '.join(names)}:\n#   {script}\n"
    if unknown := [package.folder for package in packages if not package.command]:
        text += f"# Add a report yourself for {', '.join(unknown)}, or the tests there are not checked.\n"
    return f"{text}# {_format_list('results', [package.results for package in known])}"


def _format_list(key: str, values: Sequence[str]) -> str:
    return f"{key} = [{', '.join(map(_format_string, values))}]\n"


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

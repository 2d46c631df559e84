"""Finding the changes that could make the check pass without the work being right."""

import posixpath
import re
from collections.abc import Iterable

from frontier.config import FILE
from frontier.git.objects import Change, Objects, entry_id
from frontier.model import project_files
from frontier.model.events import Candidate
from frontier.model.facts import CheckFile
from frontier.steps.project import Project
from frontier.text import mentions_path

_RUNNERS = ("Makefile", "makefile", "GNUmakefile", "justfile", "package.json", "tox.ini", "noxfile.py")
_SCRIPT_SUFFIXES = (".sh", ".bash", ".zsh", ".ps1", ".bat")
_EXECUTABLE = "100755 "
_IMPORT = re.compile(rb"(import|use|using|#\s*include)\b|from\s.*\bimport\b|.*\brequire\(|[\w ]+,$|[)}\];,\s]*$")
_TURNS_TESTS_OFF = re.compile(
    rb"(?i)\b(skip\w*|xfail|expectedFailure|xit|xdescribe|fit|fdescribe|disabled|pytestmark|__test__|load_tests)\b"
    rb"|\.(only|todo)\b|[#@]\[?ignore\b|go:build|\b(sys|os|process)\._?exit\(|^(exit|return)( 0)?;?$"
)
_WORD = re.compile(r"""[^\s"'`;&|()<>=,\\]+""")


def find_check_files(project: Project, candidate: Candidate, commands: Iterable[str]) -> tuple[CheckFile, ...]:
    """Return the changed files that may weaken `commands`, which are those that the candidate must pass."""
    objects = project.repo.objects
    changes = objects.changes(candidate.start, candidate.commit)
    named = _collect_command_text(objects, candidate.commit, commands)
    # With no change to the code, the old tests pass on it whatever has been done to them.
    has_code = not all(project_files.is_part_of_tests(change.path) for change in changes)
    is_cross_checked = bool(project.config.results) and project.config.cross_check and has_code
    doubtful = (change for change in changes if _may_weaken(project, change, named, is_cross_checked))
    return tuple(CheckFile(change.path, _describe_change(change)) for change in doubtful)


def _describe_change(change: Change) -> str:
    if not change.old:
        return "added"
    return "changed" if change.new else "deleted"


def _may_weaken(project: Project, change: Change, command_text: str, is_cross_checked: bool) -> bool:
    """Return whether a change touches the check's settings or scripts, or takes something from a test."""
    path = change.path
    if path == FILE or project_files.affects_check(path):
        return True
    is_script = path.endswith(_SCRIPT_SUFFIXES) or _EXECUTABLE in (change.old[:7], change.new[:7])
    is_run = mentions_path(command_text, path)
    if is_run and (is_script or (change.old and path.endswith((".py", ".js", ".mjs")) and _is_tool(path))):
        return True
    if is_cross_checked and project_files.is_part_of_tests(path):
        return False  # the results and the cross-checks show what the change has done
    if change.old and project_files.is_test_file(path):
        return _weakens_tests(project.repo.objects, change)
    return False


def _is_tool(path: str) -> bool:
    """Return whether a path looks like tooling, and not like the code under test, which a command may name too."""
    return bool(re.search(r"(^|/)(scripts?|tools?|bin|ci)/|(^|/)(run[-_]?tests?|check|lint|verify)\w*\.", path))


def _weakens_tests(objects: Objects, change: Change) -> bool:
    """Return whether a change to a test file deletes lines or turns tests off. Imports do not count."""
    if not change.new:
        return True
    added, deleted = objects.changed_lines(change)
    if not added and not deleted:  # the file is binary, or too large to compare
        return entry_id(change.old) != entry_id(change.new)
    kept = set(added)  # a line that has only moved, or gained a line end
    is_lost = any(line not in kept and not _IMPORT.match(line) for line in deleted)
    return is_lost or any(map(_TURNS_TESTS_OFF.search, added))


def _collect_command_text(objects: Objects, commit: str, commands: Iterable[str]) -> str:
    """Return the commands' text, with that of the build files and shell scripts through which they run things."""
    texts = [*commands, *((objects.read_file(commit, name) or b"").decode(errors="replace") for name in _RUNNERS)]
    seen = set()
    for text in texts:  # the list grows, as a script may call another
        for word in set(_WORD.findall(text)):
            path = posixpath.normpath(word)
            if path not in seen and (path.endswith(_SCRIPT_SUFFIXES) or word.startswith("./")):
                seen.add(path)
                texts.append((objects.read_file(commit, path) or b"").decode(errors="replace"))
    return "\n".join(texts)

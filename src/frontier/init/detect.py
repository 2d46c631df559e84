"""Combines the detected toolchains into a project's check and setup."""

import re
from dataclasses import dataclass

from frontier.init import compiled, scripts
from frontier.init.linters import Linter, Worktree, find_linters
from frontier.init.makefile import Makefile
from frontier.init.node import detect_node
from frontier.init.python import ACTIVATE, detect_python
from frontier.init.reporting import ReportingCheck, add_reports
from frontier.init.tree import Toolchain, TrackedTree, is_on_path
from frontier.text import join_items, one_line

_WATCHES = re.compile(r"watch(?!\w*[= ]false)|\b(?:nodemon|ptw|ng test|karma start)\b")


@dataclass(frozen=True)
class DetectedCommands:
    """The settings that were detected for a project."""

    check: tuple[str, ...]
    results: tuple[str, ...]
    linters: tuple[Linter, ...]
    setup: str
    sources: tuple[str, ...]  # the files that the commands were derived from
    notes: tuple[str, ...]  # sentences for the user
    setup_inputs: tuple[str, ...]
    caches: tuple[str, ...]


def detect_commands(
    tree: TrackedTree, check: str | None = None, setup: str | None = None, adds_reports: bool = True
) -> DetectedCommands:
    """Detect the check and the setup. If the user gave one of them, it is kept and the other is made to fit."""
    for_python, for_node = detect_python(tree), detect_node(tree)
    detectors = (compiled.detect_cargo, compiled.detect_go, compiled.detect_jvm, compiled.detect_dotnet)
    others = (detector(tree) for detector in detectors)
    toolchains = [toolchain for toolchain in (for_python, for_node, *others) if toolchain]
    setups: list[Toolchain] = []
    if setup is None:
        # An environment that the user's check does not enter would be built for nothing.
        setups = [t for t in toolchains if t.setup and (t is not for_python or check is None or _enters_venv(check))]
        setup = " && ".join(toolchain.setup for toolchain in setups)
    worktree = Worktree(tree, for_python if for_python in setups else _given_venv(setup), for_node)
    checks = _select_checks(tree, toolchains) if check is None else []
    commands = _fit_to_setup(checks, setup, worktree) if check is None else (check,)
    runs = "\n".join([*commands, *(toolchain.script for toolchain in checks)])
    reporting = add_reports(tree, commands) if checks and adds_reports else ReportingCheck(commands, ())
    used = [*checks, *setups]
    return DetectedCommands(
        check=reporting.commands,
        results=reporting.results,
        linters=find_linters(worktree, runs) if checks else (),
        setup=setup,
        sources=tuple(dict.fromkeys(toolchain.source for toolchain in used)),
        notes=(*_watch_warning(" && ".join(commands), runs), *_missing_tool_notes(worktree, used)),
        setup_inputs=_combine_inputs(setups),
        caches=tuple(cache for toolchain in toolchains if toolchain.program in runs for cache in toolchain.caches),
    )


def _given_venv(setup: str) -> Toolchain | None:
    """Return a toolchain for the user's own setup, if its text suggests that it creates .venv."""
    if not _makes_venv(setup):
        return None
    return Toolchain("", setup=setup, program="uv" if re.search(r"\buv\b", setup) else "")


def _fit_to_setup(checks: list[Toolchain], setup: str, worktree: Worktree) -> tuple[str, ...]:
    """Return the commands of the checks, each made to run in the Python environment that the setup creates."""
    commands = tuple(command for toolchain in checks for command in toolchain.check)
    if worktree.venv:
        return tuple(ACTIVATE + command for command in commands)
    if manager := re.search(r"\b(poetry|pdm) (install|sync)\b", setup):  # only it knows the environment
        return tuple(re.sub(r"\bpython3 -m ", f"{manager[1]} run python -m ", command) for command in commands)
    return commands


def _missing_tool_notes(worktree: Worktree, used: list[Toolchain]) -> list[str]:
    """Return a note for each missing program that a toolchain is, or that its Makefile target runs."""
    programs = dict.fromkeys(toolchain.program for toolchain in used if toolchain.program)
    notes = [f"{name} is not on PATH. Install it before you go on." for name in programs if not is_on_path(name)]
    for command in (command for toolchain in used if toolchain.program == "make" for command in toolchain.check):
        needed = Makefile(worktree.tree).programs(command.removeprefix("make "))
        if missing := worktree.lacks(*(name for name in needed if name not in programs)):
            notes.append(
                f"`{command}` needs what is not on PATH: {join_items(missing)}. Install that, or have `setup` do so."
            )
    return notes


def _watch_warning(check: str, runs: str) -> list[str]:
    """Return a warning if the text of what the check runs suggests watch mode. Only trying it can tell."""
    line = next(filter(_WATCHES.search, runs.splitlines()), None)
    if not line:
        return []
    return [
        f"`{one_line(check)}` may watch for changes and never end: it runs `{one_line(line, 80)}`. "
        "If `frontier doctor` does not get past it, set `check` to a command that runs the tests once."
    ]


def _combine_inputs(setups: list[Toolchain]) -> tuple[str, ...]:
    """Return the files that the setup reads, or none unless they are known for every part of the setup."""
    if not all(toolchain.inputs for toolchain in setups):
        return ()
    return tuple(dict.fromkeys(pattern for toolchain in setups for pattern in toolchain.inputs))


def _select_checks(tree: TrackedTree, toolchains: list[Toolchain]) -> list[Toolchain]:
    """Return the toolchains whose checks to run.

    A task runner's test stands for the whole project; without one, each language's is run.
    """
    runners = (
        ("make", scripts.find_makefile(tree), scripts.make_targets(tree)),
        ("just", scripts.find_justfile(tree), scripts.just_recipes(tree)),
    )
    for program, source, tasks in runners:
        if name := next((name for name in ("test", "tests", "check") if name in tasks), ""):
            script = "\n".join(Makefile(tree).commands(name)) if program == "make" else tasks[name]
            return [Toolchain(source, (f"{program} {name}",), program=program, script=script)]
    return [toolchain for toolchain in toolchains if toolchain.check]


def _makes_venv(setup: str) -> bool:
    """Return whether a command's text suggests that it creates .venv."""
    return bool(re.search(r"\.venv\b|\buv (sync|run|venv)\b", setup))


def _enters_venv(check: str) -> bool:
    """Return whether a command's text suggests that it runs inside the project's virtual environment."""
    return _makes_venv(check) or bool(re.search(r"\b(poetry|pdm) run\b", check))

"""Combines the detected toolchains into a project's check and setup."""

import re
from dataclasses import dataclass

from frontier.init import compiled, scripts
from frontier.init.node import detect_node
from frontier.init.python import detect_python
from frontier.init.tree import Toolchain, TrackedTree, is_on_path
from frontier.text import one_line

_ACTIVATE = ". .venv/bin/activate"
_WATCHES = re.compile(r"watch(?!\w*[= ]false)|\b(?:nodemon|ptw|ng test|karma start)\b")


@dataclass(frozen=True)
class DetectedCommands:
    """The settings that were detected for a project."""

    check: str
    setup: str
    sources: tuple[str, ...]  # the files that the commands were derived from
    notes: tuple[str, ...]  # sentences for the user
    setup_inputs: tuple[str, ...]
    caches: tuple[str, ...]


def detect_commands(tree: TrackedTree, check: str | None = None, setup: str | None = None) -> DetectedCommands:
    """Detect the check and the setup. If the user gave one of them, it is kept and the other is made to fit."""
    for_python = detect_python(tree)
    detectors = (detect_node, compiled.detect_cargo, compiled.detect_go, compiled.detect_jvm, compiled.detect_dotnet)
    others = (detector(tree) for detector in detectors)
    toolchains = [toolchain for toolchain in (for_python, *others) if toolchain]
    setups: list[Toolchain] = []
    checks: list[Toolchain] = []
    if setup is None:
        # An environment that the user's check does not enter would be built for nothing.
        setups = [t for t in toolchains if t.setup and (t is not for_python or check is None or _enters_venv(check))]
        setup = " && ".join(toolchain.setup for toolchain in setups)
    if check is None:
        checks = _select_checks(tree, toolchains)
        parts = [toolchain.check for toolchain in checks]
        if parts and (for_python in setups or _makes_venv(setup)):
            parts.insert(0, _ACTIVATE)
        elif manager := re.search(r"\b(poetry|pdm) (install|sync)\b", setup):  # only it knows the environment
            parts = [re.sub(r"\bpython3 -m ", f"{manager[1]} run python -m ", part) for part in parts]
        check = " && ".join(parts)
    runs = "\n".join([check, *(toolchain.script for toolchain in checks)])
    notes = _watch_warning(check, runs)
    used = [*checks, *setups]
    for program in dict.fromkeys(toolchain.program for toolchain in used):
        if program and not is_on_path(program):
            notes.append(f"{program} is not on PATH. Install it before you go on.")
    sources = tuple(dict.fromkeys(toolchain.source for toolchain in used))
    caches = tuple(cache for toolchain in toolchains if toolchain.program in runs for cache in toolchain.caches)
    return DetectedCommands(check, setup, sources, tuple(notes), _combine_inputs(setups), caches)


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
            return [Toolchain(source, f"{program} {name}", program=program, script=tasks[name])]
    return [toolchain for toolchain in toolchains if toolchain.check]


def _makes_venv(setup: str) -> bool:
    """Return whether a command's text suggests that it creates .venv."""
    return bool(re.search(r"\.venv\b|\buv (sync|run|venv)\b", setup))


def _enters_venv(check: str) -> bool:
    """Return whether a command's text suggests that it runs inside the project's virtual environment."""
    return _makes_venv(check) or bool(re.search(r"\b(poetry|pdm) run\b", check))

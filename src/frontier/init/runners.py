"""Knows how each test runner is made to report every test in a file."""

import configparser
import json
import re
import shlex
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import count
from pathlib import PurePosixPath

from frontier.init.node import TEST_CODE
from frontier.init.python import TEST_FILE
from frontier.init.tree import TrackedTree, get_strings, get_table
from frontier.init.words import command_words, may_name_files, option_value

TEST_FILES = "$FRONTIER_TEST_FILES"
_PYTEST_SETTINGS = (
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)


@dataclass(frozen=True)
class Report:
    """What one call of a test runner lacks in order to report each test, and where the report then is."""

    results: str  # a path or a glob
    flags: str = ""
    files: str = ""  # the arguments that narrow a cross-check; empty if that could change what the tests do
    pipe: str = ""  # what must follow the command, if the runner reports only on the console
    variable: str = ""  # an environment variable from which the runner also takes flags
    takes_more_arguments: bool = True  # whether flags still count at the end of the call


def find_report(tree: TrackedTree, command: str) -> Report | None:
    """Return how this plain command can report each test, or None unless that is certain.

    A project with no tests yet gets None too, since a run with `results` is refused if no test passes.
    """
    words = command_words(command)
    for pattern, find in _RUNNERS:
        for length in range(1, min(len(words), _MAX_WORDS_TO_START) + 1):
            if re.fullmatch(pattern, " ".join(words[:length])):
                arguments = words[length:]
                report = None if "--" in arguments else find(tree, arguments)
                return report if report and _is_free(tree, report.results) else None
    return None


def _pytest(tree: TrackedTree, arguments: list[str]) -> Report | None:
    if option_value(arguments, "-c", "--config-file") is not None:
        return None
    try:
        arguments = [*_pytest_addopts(tree), *arguments]
    except (ValueError, configparser.Error):
        return None
    if any(argument.endswith("no:junitxml") for argument in arguments):
        return None
    flags = ["--continue-on-collection-errors"]
    if any(re.match(r"-[qvsl]*x|--exitfirst|--maxfail", argument) for argument in arguments):
        flags.append("--maxfail=0")  # the report does not say that tests were left out
    results = option_value(arguments, "--junitxml", "--junit-xml")
    if results is None:
        results = _unused_name(tree, "pytest", "xml")
        flags.append(f"--junitxml={results}")
    takes_value = "-k -m -n -o -p -r -W --cov --cov-report --durations --import-mode --junitxml --junit-xml --tb"
    narrows = not may_name_files(arguments, takes_value) and not _has_inner_pytest_root(tree)
    return Report(results, " ".join(flags), TEST_FILES if narrows else "", variable="PYTEST_ADDOPTS")


def _pytest_addopts(tree: TrackedTree) -> list[str]:
    """Return the arguments that the project's settings give to every run of pytest."""
    for name in _PYTEST_SETTINGS:
        if name.endswith(".toml"):
            table = tree.read_table(name, tomllib.loads)
            table = get_table(table, "tool", "pytest") or get_table(table, "pytest")
            settings = get_table(table, "ini_options") or table
        else:
            parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
            parser.read_string(tree.read_text(name))
            section = "tool:pytest" if name == "setup.cfg" else "pytest"
            settings = dict(parser[section]) if section in parser else {}
        if settings:
            addopts = settings.get("addopts")
            return shlex.split(addopts) if isinstance(addopts, str) else get_strings(addopts)
    return []


def _has_inner_pytest_root(tree: TrackedTree) -> bool:
    """Return whether naming a test file could make pytest take another root, and so other settings and ids."""
    directories = {parent for path in filter(TEST_FILE.fullmatch, tree.paths) for parent in PurePosixPath(path).parents}
    directories.discard(PurePosixPath("."))
    return any(f"{d}/{name}" in tree.paths for d in directories for name in (*_PYTEST_SETTINGS, "setup.py"))


def _node_test(tree: TrackedTree, arguments: list[str]) -> Report | None:
    if not _has_javascript_tests(tree) or option_value(arguments, "--test-reporter") is not None:
        return None
    results = _unused_name(tree, "node", "xml")
    flags = (
        "--test-reporter=spec --test-reporter-destination=stdout "
        f"--test-reporter=junit --test-reporter-destination={results}"
    )
    if may_name_files(arguments, "--import --require -r --loader"):  # Node takes whatever follows a file for a file
        return Report(results, flags, variable="NODE_OPTIONS", takes_more_arguments=False)
    return Report(results, flags, TEST_FILES, variable="NODE_OPTIONS")


def _jest(tree: TrackedTree, arguments: list[str]) -> Report | None:
    if not _has_javascript_tests(tree):
        return None
    flags = [] if "--json" in arguments else ["--json"]
    results = option_value(arguments, "--outputFile")
    if results is None:
        results = _unused_name(tree, "jest", "json")
        flags.append(f"--outputFile={results}")
    narrows = not may_name_files(arguments, "--config -c --env --maxWorkers -w")
    return Report(results, " ".join(flags), f"--runTestsByPath {TEST_FILES}" if narrows else "")


def _vitest(tree: TrackedTree, arguments: list[str]) -> Report | None:
    if not _has_javascript_tests(tree):
        return None
    files = "" if may_name_files(arguments, "--config -c --environment --project --reporter") else TEST_FILES
    reporter = option_value(arguments, "--reporter")
    own = option_value(arguments, "--outputFile", f"--outputFile.{reporter}")
    if own and reporter in ("json", "junit"):
        return Report(own, files=files)
    settings = [tree.read_text(path) for path in tree.paths if re.fullmatch(r"vite(st)?\.config\.\w+", path)]
    if any("outputFile" in text for text in (*arguments, *settings)) or option_value(arguments, "--root", "-r"):
        return None
    results = _unused_name(tree, "vitest", "json")
    console = "" if reporter else "--reporter=default "
    return Report(results, f"{console}--reporter=json --outputFile.json={results}", files)


def _mocha(tree: TrackedTree, arguments: list[str]) -> Report | None:
    names = [path for path in tree.paths if path.startswith(".mocharc.")]
    names += get_strings(option_value(arguments, "--config"))
    in_package = tree.read_table("package.json", json.loads).get("mocha", "")
    settings = "\n".join([*map(tree.read_text, names), str(in_package)])
    everything = " ".join([settings, *arguments])
    if not _has_javascript_tests(tree) or re.search(r"reporter-?[oO]ption|[jx]unit| -O\b", everything):
        return None  # mocha has one reporter at a time, and the project's own writes a report
    results = _unused_name(tree, "mocha", "xml")
    flags = f"--reporter=xunit --reporter-option=output={results}"
    if re.search(r"\bbail\b| -b\b", everything):
        flags += " --no-bail"  # the report does not say that tests were left out
    # Files that are named are added to a `spec`. And one with no tests may have hooks on which the others depend.
    loaded = [path for path in tree.paths if re.fullmatch(r"test/.*\.[cm]?[jt]s", path)]
    narrows = (
        not may_name_files(arguments, "--config --reporter -R --require -r --timeout -t --ui -u")
        and not re.search(r"""\bspec["']?\s*:""", settings)
        and all(re.search(r"\b(describe|it|suite|test)\(", tree.read_text(path)) for path in loaded)
    )
    return Report(results, flags, TEST_FILES if narrows else "")


def _go(tree: TrackedTree, arguments: list[str]) -> Report | None:
    if "-args" in arguments or not any(path.endswith("_test.go") for path in tree.paths):
        return None
    results = _unused_name(tree, "go", "json")
    return Report(results, "" if "-json" in arguments else "-json", pipe=f"| tee {results}")


def _cargo(tree: TrackedTree, arguments: list[str]) -> Report | None:
    sources = (tree.read_text(path) for path in tree.paths if path.endswith(".rs"))
    if {"-q", "--quiet"} & set(arguments) or not any(re.search(r"#\[(\w+::)?test\b", text) for text in sources):
        return None
    results = _unused_name(tree, "cargo", "txt")
    return Report(results, "" if "--no-fail-fast" in arguments else "--no-fail-fast", pipe=f"2>&1 | tee {results}")


def _maven(tree: TrackedTree, arguments: list[str]) -> Report | None:
    if not {"test", "package", "verify", "install"} & set(arguments) or not _has_jvm_tests(tree):
        return None
    poms = (tree.read_text(path) for path in tree.paths if PurePosixPath(path).name == "pom.xml")
    if any(re.search(r"<(reportsDirectory|disableXmlReport)>", text) for text in poms):
        return None
    return Report("**/target/surefire-reports/TEST-*.xml")


def _gradle(tree: TrackedTree, arguments: list[str]) -> Report | None:
    if not {"test", "check", "build"} & set(arguments) or not _has_jvm_tests(tree):
        return None
    builds = (tree.read_text(path) for path in tree.paths if path.endswith((".gradle", ".gradle.kts")))
    if any(re.search(r"junitXml|\bbuildDir(ectory)?(\s*=|\.set\b)", text) for text in builds):
        return None
    return Report("**/build/test-results/*/TEST-*.xml", "" if "--continue" in arguments else "--continue")


def _has_javascript_tests(tree: TrackedTree) -> bool:
    return any(map(TEST_CODE.search, tree.paths))


def _has_jvm_tests(tree: TrackedTree) -> bool:
    return any(re.search(r"(^|/)src/test/.*\.(java|kt|groovy|scala)$", path) for path in tree.paths)


def _unused_name(tree: TrackedTree, runner: str, extension: str) -> str:
    """Return a name for a report at the top of the repository, which no tracked file has."""
    names = (f"frontier-{runner}{'' if n == 1 else f'-{n}'}.{extension}" for n in count(1))
    return next(name for name in names if _is_free(tree, name))


def _is_free(tree: TrackedTree, pattern: str) -> bool:
    """Return whether the pattern is a plain path or glob inside the repository that matches no tracked file."""
    if not re.fullmatch(r"[\w.*][\w.*/-]*", pattern) or ".." in pattern.split("/"):
        return False
    glob = pattern.removeprefix("./").replace("**/", "*").lower()
    return not any(fnmatchcase(path.lower(), glob) for path in tree.paths)


_MAX_WORDS_TO_START = 12
_OPTIONS = r"(?:--[\w-]+(?:=\S+)? )*"
_IN_PYTHON = rf"(?:(?:uv|poetry|pdm|hatch) run {_OPTIONS}(?:[\w-]+:)?)?(?:\S*/)?"
_IN_NODE = rf"(?:(?:nyc|c8) {_OPTIONS})?(?:npx |bunx |pnpm exec |(?:node {_OPTIONS})?\S*node_modules/\S*/)?"
_NODE_OPTIONS = r"(?:(?:--import|--require|-r|--loader) \S+ |--(?!test-reporter)[\w-]+(?:=\S+)? )*"
# The words that start each runner, and what reads the arguments after them.
_RUNNERS: tuple[tuple[str, Callable[[TrackedTree, list[str]], Report | None]], ...] = (
    (rf"{_IN_PYTHON}(?:python[\d.]* -m |(?:python[\d.]* -m )?coverage run {_OPTIONS}-m )?pytest", _pytest),
    (rf"{_IN_NODE}node {_NODE_OPTIONS}--test", _node_test),
    (rf"{_IN_NODE}jest(?:\.js)?", _jest),
    (rf"{_IN_NODE}vitest run", _vitest),
    (rf"{_IN_NODE}vitest", _vitest),
    (rf"{_IN_NODE}_?mocha", _mocha),
    (r"go test", _go),
    (r"cargo (?:\+\S+ )?test", _cargo),
    (r"mvn|(?:(?:ba)?sh )?\./mvnw", _maven),
    (r"gradle|(?:(?:ba)?sh )?\./gradlew", _gradle),
)

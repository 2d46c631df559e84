"""Rewrites a check so that its test runners report each test, whether it calls them itself or through a script."""

import posixpath
import re
from dataclasses import dataclass, replace

from frontier.errors import Refusal
from frontier.init.makefile import Makefile
from frontier.init.node import find_test_script
from frontier.init.python import ACTIVATE
from frontier.init.runners import Report, find_report
from frontier.init.scripts import is_node_workspace, package_scripts
from frontier.init.tree import TrackedTree
from frontier.init.words import command_words, split_chain

# This does what ACTIVATE does, but leaves the tests alone in their command, as known failures need.
_IN_VENV = "VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH "
_RUNS_SCRIPT = re.compile(r"(npm|pnpm|yarn|bun) run ([\w:.-]+)|(npm|pnpm|yarn) (test)")
_RUNS_TARGET = re.compile(r"make ([\w.][\w.-]*)")


@dataclass(frozen=True)
class ReportingCheck:
    """The commands of a check, and the files in which they report each test."""

    commands: tuple[str, ...]
    results: tuple[str, ...]


@dataclass(frozen=True)
class PackageReport:
    """How one package of a JavaScript workspace can report each test."""

    folder: str
    script: str  # the name of the script that runs its tests
    command: str = ""  # what that script must be; empty if that is not known
    results: str = ""  # the report's path from the repository's root


@dataclass(frozen=True)
class _Call:
    """A command that reaches a test runner, cut where the runner's flags go."""

    start: str
    report: Report
    end: str = ""

    def without_files(self) -> "_Call":
        """Return the call without the arguments that narrow a cross-check."""
        return replace(self, report=replace(self.report, files=""))

    def to_command(self) -> str:
        arguments = " ".join(filter(None, (self.report.flags, self.report.files)))
        return " ".join(filter(None, (f"{self.start}{arguments}{self.end}".rstrip(), self.report.pipe)))


def add_reports(tree: TrackedTree, check: tuple[str, ...]) -> ReportingCheck:
    """Return the check with the flags that make it report each test. A command that is not understood is kept."""
    chains = [split_chain(command.removeprefix(ACTIVATE)) for command in check]
    calls = {part: call for chain in chains for part in chain if (call := _find_call(tree, part))}
    if len(calls) > 1:  # each would be handed the test files of the others too
        calls = {part: call.without_files() for part, call in calls.items()}
    commands = []
    for command, chain in zip(check, chains, strict=True):
        if any(part in calls for part in chain):
            commands += _rewrite_chain(chain, calls, in_venv=command.startswith(ACTIVATE))
        else:
            commands.append(command)
    results = (call.report.results.removeprefix("./") for call in calls.values())
    return ReportingCheck(tuple(commands), tuple(dict.fromkeys(results)))


def find_package_reports(tree: TrackedTree) -> list[PackageReport]:
    """Return how each package of a workspace that has a test script can report its tests.

    The flags belong in each package's own script, because the packages may use different runners.
    """
    folders = sorted(posixpath.dirname(path) for path in tree.paths if path.endswith("/package.json"))
    try:
        reports = [_find_package_report(tree, folder) for folder in folders] if is_node_workspace(tree) else []
    except Refusal:  # a manifest cannot be read
        return []
    return [report for report in reports if report]


def _find_package_report(tree: TrackedTree, folder: str) -> PackageReport | None:
    package = tree.subtree(folder)
    name = find_test_script(package)
    if not name:
        return None
    chain = split_chain(package_scripts(package)[name])
    call = _find_call(package, chain[-1]) if _last_report(package, chain) else None
    if not call:
        return PackageReport(folder, name)
    # A cross-check names its files from the repository's root, where the script does not run.
    last = call.without_files().to_command()
    results = posixpath.normpath(f"{folder}/{call.report.results}")
    return PackageReport(folder, name, " && ".join([*chain[:-1], last]), results)


def _rewrite_chain(chain: list[str], calls: dict[str, _Call], in_venv: bool) -> list[str]:
    """Return a chain as commands that each end at a call of a runner, and one more for whatever follows the last.

    What comes before the tests stays with them. It may build what they load, and a cross-check runs no other command.
    """
    activate = ACTIVATE if in_venv else ""
    commands = []
    before: list[str] = []
    for part in chain:
        if part not in calls:
            before.append(part)
        elif before:
            commands.append(activate + " && ".join([*before, calls[part].to_command()]))
            before = []
        else:
            commands.append((_IN_VENV if in_venv else "") + calls[part].to_command())
    if before:
        commands.append(activate + " && ".join(before))
    return commands


def _find_call(tree: TrackedTree, command: str) -> _Call | None:
    words = " ".join(command_words(command))
    if match := _RUNS_SCRIPT.fullmatch(words):
        return _call_through_script(tree, command, tool=match[1] or match[3], name=match[2] or match[4])
    if match := _RUNS_TARGET.fullmatch(words):
        return _call_through_make(tree, command, target=match[1])
    report = find_report(tree, command)
    if report and report.takes_more_arguments:
        return _Call(f"{command} ", report)
    return _call_with_variable(command, report, command) if report else None


def _call_through_script(tree: TrackedTree, command: str, tool: str, name: str) -> _Call | None:
    """Return the call of a script in package.json, to whose last command the package manager adds arguments."""
    scripts = package_scripts(tree)
    if f"post{name}" in scripts:  # it does not run after a failure, so excusing a failure would skip it
        return None
    script = scripts.get(name, "")
    report = _last_report(tree, split_chain(script))
    if not report:
        return None
    if not report.takes_more_arguments:
        return _call_with_variable(command, report, script)
    if tool == "npm":
        return _Call(f"{command} -- ", report)
    return _Call(command.replace(f"{tool} test", f"{tool} run test") + " ", report)


def _call_through_make(tree: TrackedTree, command: str, target: str) -> _Call | None:
    makefile = Makefile(tree)
    lines = makefile.commands(target)
    if not lines or not makefile.is_predictable(target):
        return None
    variable = makefile.argument_variable(target)
    last = lines[-1].replace(f"$({variable})", "").replace(f"${{{variable}}}", "")
    if "$" in last.replace("$$", ""):  # it may hold anything
        return None
    earlier = [part for line in lines[:-1] for part in split_chain(line)]
    chain = split_chain(last)
    report = _last_report(tree, [*earlier, *chain]) if chain else None
    if not report:
        return None
    if not report.flags:
        return _Call(command, replace(report, files=""))
    if variable and len(chain) == 1 and report.takes_more_arguments:
        return _Call(f'{command} {variable}="', report, '"')
    return _call_with_variable(command, report, makefile.text)


def _last_report(tree: TrackedTree, commands: list[str]) -> Report | None:
    """Return the report of the last command, unless an earlier one runs tests too, which the report would lack."""
    if not commands or any(find_report(tree, command) for command in commands[:-1]):
        return None
    return find_report(tree, commands[-1])


def _call_with_variable(command: str, report: Report, script: str) -> _Call | None:
    """Return a call that passes the flags in the runner's variable, unless it has none or the script sets it."""
    if not report.variable or report.variable in script or report.variable in command:
        return None
    # The files are left out, because a runner that a test starts would inherit them.
    return _Call(f'{report.variable}="${report.variable} ', replace(report, files=""), f'" {command}')

"""The output of `go test -json`: an event on each line, perhaps with lines from stderr among them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TextIO

import msgspec

from frontier.results.faults import ReportFault
from frontier.results.tally import Outcome, Tally

_EVENT_STARTS = ('{"Time":', '{"Action":', '{"ImportPath":')
_BUILD_FAILURE = re.compile(r"FAIL\s+(\S+) \[(build|setup) failed\]$")  # before Go 1.24, this is not an event
_OUTCOMES = {"pass": Outcome.PASSED, "skip": Outcome.SKIPPED, "fail": Outcome.FAILED}
_FRAMING = ("=== ", "--- FAIL", "--- PASS", "--- SKIP")


class _Event(msgspec.Struct, rename="pascal", gc=False):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    import_path: str = ""
    failed_build: str = ""


@dataclass
class _Package:
    """A package whose tests have not ended."""

    output: list[str] = field(default_factory=list)  # what it has printed outside any test
    running: dict[str, list[str]] = field(default_factory=dict)  # what each test has printed
    has_tests: bool = False
    has_failed_test: bool = False


def recognizes(head: str) -> bool:
    """Return whether a report that starts so is in this format."""
    return any(line.startswith(_EVENT_STARTS) or _BUILD_FAILURE.match(line) for line in head.split("\n"))


def read(report: TextIO, tally: Tally) -> None:
    """Add the tests in the output of `go test -json`. A test and each of its subtests count as one each."""
    decoder = msgspec.json.Decoder(_Event)
    packages: dict[str, _Package] = defaultdict(_Package)
    build_output: dict[str, list[str]] = defaultdict(list)  # by import path, and under "" what is not in events
    for number, line in enumerate(report, 1):
        if not line.startswith("{"):
            if failure := _BUILD_FAILURE.match(line):
                tally.add_load_error(failure[1], "".join(build_output.pop("", [line])))
            else:
                build_output[""].append(line)
            continue
        try:
            event = decoder.decode(line)
        except (msgspec.DecodeError, RecursionError):
            raise ReportFault(f"is cut short or has something other than an event of Go on line {number}") from None
        if not event.package:
            build_output[event.import_path].append(event.output)
        elif event.test:
            _add_test_event(event, packages[event.package], tally)
        elif event.action in _OUTCOMES:
            _end_package(event, packages.pop(event.package, _Package()), build_output, tally)
        else:
            packages[event.package].output.append(event.output)
    if packages:
        tally.stopped_early = True


def _add_test_event(event: _Event, package: _Package, tally: Tally) -> None:
    if event.action == "run":
        package.has_tests = True
        package.running[event.test] = []
    elif event.action == "output":
        if not event.output.lstrip().startswith(_FRAMING):
            package.running.get(event.test, package.output).append(event.output)
    elif event.action in _OUTCOMES:
        output = package.running.pop(event.test, [])
        package.has_tests = True
        package.has_failed_test |= event.action == "fail"
        tally.add_test(f"{event.package}::{event.test}", _OUTCOMES[event.action], _message(output))


def _end_package(event: _Event, package: _Package, build_output: dict[str, list[str]], tally: Tally) -> None:
    if event.action != "fail":
        return
    if not package.has_tests:
        output = build_output.get(event.failed_build) or package.output
        tally.add_load_error(event.package, _message(output))
        return
    for test, output in package.running.items():  # the program has crashed, exited or timed out in these
        tally.add_test(f"{event.package}::{test}", Outcome.FAILED, _message(output or package.output))
    has_finished = "FAIL\n" in package.output  # the test program's last word, which a panic leaves out
    if package.running or not has_finished or not package.has_failed_test:
        tally.stopped_early = True


def _message(output: list[str]) -> str:
    """Return what was printed, from the panic if there was one."""
    for n, line in enumerate(output):
        if line.startswith(("panic: ", "fatal error: ")):
            return "".join(output[n:])
    return "".join(output)

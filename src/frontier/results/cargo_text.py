"""The text of `cargo test`, with stdout and stderr together. Cargo names each test program, which lists its tests."""

import re
from dataclasses import dataclass, field
from typing import TextIO

from frontier.results.faults import ReportFault
from frontier.results.tally import Outcome, Tally
from frontier.text import printable

_SIGNS = re.compile(
    r"^( +(Compiling|Finished|Running|Doc-tests|Updating|Downloading|Blocking) |running \d+ tests?$"
    r"|error(\[E\d+\]: |: (could not|failed to|no test target) ))",
    re.MULTILINE,
)
_PROGRAM = re.compile(r" +Running (?:unittests )?(?:(?P<source>\S+) \()?.*/(?P<name>[\w-]+)-[0-9a-f]{16}(?:[)` ]|$)")
_DOC_TESTS = re.compile(r" +Doc-tests (\S+)$")
_START = re.compile(r"running (\d{1,9}) tests?$")
_SUMMARY = re.compile(r"test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored; (\d{1,9}) measured")
_MODES = (" - should panic", " - compile fail", " - compile")
_LINE_NUMBER = re.compile(r"(?: -)? \(line \d+\)")
_NOT_COMPILED = re.compile(r"error: (?:could not compile|failed to run custom build command for) `([^` ]+)`?( \(.*\))?")
_TARGETS_FAILED = re.compile(r"error: (\d{1,9}) targets? failed")
_PANIC = re.compile(r"^thread '.*' (?:\(\d+\) )?(?=panicked at)", re.MULTILINE)
_BACKTRACE = re.compile(r"^(stack backtrace:|note: run with `RUST_BACKTRACE)", re.MULTILINE)


@dataclass
class _Run:
    """One test program, from "running 3 tests" to its summary."""

    total: int
    outcomes: dict[str, Outcome | None] = field(default_factory=dict)  # None where other output hides the outcome
    outputs: dict[str, list[str]] = field(default_factory=dict)
    failures: set[str] = field(default_factory=set)  # the last list of names, which comes just before the summary
    output: list[str] = field(default_factory=list)  # of the test whose output is being read
    has_listed_tests: bool = False  # what follows was printed by tests, and may look like anything

    def add_line(self, line: str) -> None:
        if line in ("failures:", "successes:"):
            self.has_listed_tests = True
            self.failures = set()
            self.output = []
        elif not self.has_listed_tests:
            self._add_test(line)
        elif line.startswith("---- ") and line.endswith(" stdout ----"):
            self.output = self.outputs[line.removeprefix("---- ").removesuffix(" stdout ----")] = []
        else:
            self.output.append(line)
            if line.startswith("    "):
                self.failures.add(line.strip())

    def _add_test(self, line: str) -> None:
        start, dots, said = line.partition(" ... ")
        if not dots or "test " not in start:
            return
        name = start.removeprefix("test ") if start.startswith("test ") else start.rpartition("test ")[2]
        for mode in _MODES:
            name = name.removesuffix(mode)
        if said == "ok":
            self.outcomes[name] = Outcome.PASSED
        elif said == "FAILED":
            self.outcomes[name] = Outcome.FAILED
        elif said == "ignored" or said.startswith("ignored, "):
            self.outcomes[name] = Outcome.SKIPPED
        else:
            self.outcomes[name] = None


def recognizes(head: str) -> bool:
    """Return whether a report that starts so is in this format."""
    return bool(_SIGNS.search(printable(head)))


def read(report: TextIO, tally: Tally) -> None:
    """Add the tests in the output of `cargo test`."""
    reader = _Reader(tally)
    for line in report:
        reader.add_line(printable(line.replace("\x1b(B", "")) if "\x1b" in line else line)
    reader.finish()


class _Reader:
    """Follows cargo from one test program to the next."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._prefix = ""  # of the ids of the current program
        self._run: _Run | None = None
        self._errors: list[str] = []  # what cargo and the compiler have said since the first error
        self._has_run = False
        self._has_load_error = False
        self._has_failed_target = False
        self._failed_runs = 0
        self._failed_targets = 0  # by cargo's own count, which it gives only if it has gone on to the end

    def add_line(self, line: str) -> None:
        line = line.rstrip("\n")
        if self._run and (summary := _SUMMARY.match(line)) and sum(map(int, summary.groups())) == self._run.total:
            self._end_run(self._run, failed=int(summary[2]))
        elif self._run and self._run.has_listed_tests:
            self._run.add_line(line)
        elif program := _PROGRAM.match(line):
            self._start_program(f"{program['source']} > " if program["source"] else "", f"{program['name']}::")
        elif crate := _DOC_TESTS.match(line):
            self._start_program(f"{crate[1]} doc-tests > ")
        elif self._run:
            self._run.add_line(line)
        elif start := _START.match(line):
            self._run = _Run(int(start[1]))
            self._has_run = True
        else:
            self._add_cargo_line(line)

    def finish(self) -> None:
        self._abandon_run()
        if self._errors and not self._has_run and not self._has_load_error:
            self._tally.add_load_error("cargo", "\n".join(self._errors))
        has_stopped_at_failure = self._has_failed_target and not self._failed_targets
        if not self._has_run or has_stopped_at_failure or self._failed_runs != self._failed_targets:
            self._tally.stopped_early = True

    def _add_cargo_line(self, line: str) -> None:
        if targets := _TARGETS_FAILED.match(line):
            self._failed_targets += int(targets[1])
        elif crate := _NOT_COMPILED.match(line):
            self._tally.add_load_error(crate[1] + (crate[2] or ""), "\n".join([*self._errors, line]))
            self._tally.stopped_early = True
            self._has_load_error = True
            self._errors = []
        elif line.startswith(("error: test failed", "error: doctest failed")):
            self._has_failed_target = True
        elif self._errors or line.startswith(("error:", "error[")):
            self._errors.append(line)

    def _start_program(self, *prefixes: str) -> None:
        self._abandon_run()
        self._prefix = "".join(prefixes)

    def _abandon_run(self) -> None:
        """Count what a program has listed if it has ended with no summary."""
        if self._run:
            for name, outcome in self._run.outcomes.items():
                if outcome is not None:
                    self._add_test(self._run, name, outcome)
            self._tally.stopped_early = True
            self._run = None

    def _end_run(self, run: _Run, failed: int) -> None:
        if run.total and not run.outcomes:
            raise ReportFault("does not name the tests that ran", "Run `cargo test` without `--quiet` or `-q`.")
        found_failed = 0
        for name, outcome in run.outcomes.items():
            if outcome is None:
                outcome = Outcome.FAILED if failed and name in run.failures else Outcome.PASSED
            found_failed += outcome is Outcome.FAILED
            self._add_test(run, name, outcome)
        if len(run.outcomes) < run.total or found_failed < failed:
            self._tally.stopped_early = True
        self._failed_runs += bool(failed)
        self._run = None

    def _add_test(self, run: _Run, name: str, outcome: Outcome) -> None:
        message = _message(run.outputs.get(name, [])) if outcome is Outcome.FAILED else ""
        self._tally.add_test(self._prefix + _LINE_NUMBER.sub("", name), outcome, message)


def _message(output: list[str]) -> str:
    """Return what a test has printed, from its panic if it had one, and without the backtrace."""
    text = "\n".join(output)
    if panic := _PANIC.search(text):
        text = text[panic.end() :]
    return _BACKTRACE.split(text, maxsplit=1)[0]

"""What runners say only on the console: that they stopped early, or that something did not load."""

import re

from frontier.results.tally import Tally
from frontier.text import printable

_STOPS = (
    # pytest, with pytest-xdist and pytest-cov
    r"!+ (stopping after|(xdist\.dsession\.)?Interrupted|KeyboardInterrupt|_pytest\.outcomes\.Exit)\b.* !+$",
    r"INTERNALERROR>",
    r"=+ xdist: (maximum crashed workers reached|worker \S+ crashed)",
    r"(FAIL Required test coverage|ERROR: Coverage failure)",
    # jest and vitest
    r"Jest: .*\bthreshold\b",
    r"ERROR: Coverage for .* does not meet",
    r"⎯+ Unhandled (Errors?|Rejection) ⎯",
    r" +Errors +\d+ errors?$",
    # Maven: a module that was left out, or a goal that failed for another reason than a test
    r"\[INFO\] .*[ .] SKIPPED$",
    r"\[ERROR\] Failed to execute goal (?!.*There are test failures)",
    r"\[ERROR\] .*(The forked VM terminated|There was (a timeout|an error) in the fork)",
    # Gradle: a task that failed for another reason than a test
    r"Execution failed for task .*\n(?!> There were failing tests)",
)
_STOP = re.compile("|".join(f"^(?:{stop})" for stop in _STOPS), re.MULTILINE)
_MOCHA_LOAD_ERROR = re.compile(r"^ ?Exception during run: ", re.MULTILINE)
_COMPILE_ERRORS = (
    re.compile(r"^\[ERROR\] Failed to execute goal .* on project (\S+): Compilation failure", re.MULTILINE),
    re.compile(r"^Execution failed for task '(\S*:compile\w*)'", re.MULTILINE),
)


def read(output: str, tally: Tally) -> None:
    """Add what the end of a command's output says, and its reports cannot."""
    output = printable(output)
    if _STOP.search(output):
        tally.stopped_early = True
    if found := _MOCHA_LOAD_ERROR.search(output):  # mocha then runs nothing, and writes no report
        message = output[found.end() :]
        tally.add_load_error(tally.cleaner.find_path(message) or "mocha", message)
        tally.stopped_early = True
    for pattern in _COMPILE_ERRORS:
        for found in pattern.finditer(output):
            tally.add_load_error(found[1], output[found.start() :])

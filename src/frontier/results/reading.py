"""Reading a command's reports. The format of each is told from its content."""

import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TextIO

from frontier.model.results import SuiteResult
from frontier.results import cargo_text, console, go_json, jest_json, junit
from frontier.results.cleaning import Cleaner
from frontier.results.faults import ReportFault
from frontier.results.tally import Tally
from frontier.text import one_line

_HEAD = 64 * 1024  # how much of a report is looked at to tell its format


class UnreadableReport(Exception):
    """A report is malformed, or in no known format. The text names it, and says what to do."""


def read_results(reports: Mapping[str, bytes], worktree: Path, output: str, hide: Callable[[str], str]) -> SuiteResult:
    """Return what the tests did, from a command's reports by their paths, and from the end of its output.

    `hide` takes the secrets out of each message, before that is cut short.
    """
    tally = Tally(Cleaner(worktree, hide))
    for path, content in reports.items():
        try:
            _read_report(content, tally)
        except ReportFault as fault:
            raise UnreadableReport(f"The test report {one_line(path)} {fault}. {fault.remedy}") from None
    console.read(output, tally)
    return tally.result()


def _read_report(content: bytes, tally: Tally) -> None:
    report = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace")
    head = report.read(_HEAD)
    if head.strip() or report.read(1):
        read = _choose_reader(head, tally.cleaner)
        report.seek(0)
        read(report, tally)


def _choose_reader(head: str, cleaner: Cleaner) -> Callable[[TextIO, Tally], None]:
    start = head.lstrip()
    if start.startswith("<"):
        return junit.read
    if go_json.recognizes(head):
        return go_json.read
    if start.startswith("{"):
        return jest_json.read
    if cargo_text.recognizes(head):
        return cargo_text.read
    raise ReportFault(
        f'is in no known format: it starts with "{one_line(cleaner.clean_message(start), 80)}"',
        "Have the check write JUnit XML, the JSON of jest or vitest, or the output of `go test -json` or "
        "`cargo test`, in UTF-8, and have `results` match nothing else.",
    )

"""Reading a command's reports. The format of each is told from its content."""

import codecs
import re
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TextIO

from frontier.model.results import SuiteResult
from frontier.results import cargo_text, console, go_json, jest_json, junit
from frontier.results.cleaning import Cleaner
from frontier.results.faults import ReportFault
from frontier.results.tally import Tally
from frontier.text import one_line

MAX_MEGABYTES = 128  # of all the reports of one command
_HEAD = 64 * 1024  # how much of a report is looked at to tell its format
_XML_ENCODING = re.compile(rb"<\?xml [^>]*encoding=[\"']([\w-]+)")


class UnreadableReport(Exception):
    """A report is malformed, too large or in no known format. The text names it, and says what to do."""


def read_results(files: Sequence[Path], root: Path, output: str) -> SuiteResult:
    """Return what the tests did, from the reports in the worktree at `root` and the end of the command's output."""
    tally = Tally(Cleaner(root))
    size = 0
    try:
        for file in files:
            size += _measure(root / file)
            if size > MAX_MEGABYTES * 1_000_000:
                raise ReportFault(
                    f"takes the reports of one command past the limit of {MAX_MEGABYTES} MB",
                    "Keep what the tests print out of it, or split the tests among several commands of `check`.",
                )
        for file in files:
            _read_report(root / file, tally)
    except ReportFault as fault:
        raise UnreadableReport(f"The test report {_name(file, root)} {fault}. {fault.remedy}") from None
    except OSError as error:
        raise UnreadableReport(
            f"The test report {_name(file, root)} cannot be read: {error.strerror}. "
            "Have the check leave it as a plain file that you can read."
        ) from None
    console.read(output, tally)
    return tally.result()


def _measure(file: Path) -> int:
    status = file.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ReportFault("is not a plain file", "Change `results` so that it matches only reports.")
    return status.st_size


def _read_report(file: Path, tally: Tally) -> None:
    with file.open(encoding=_detect_encoding(file), errors="replace") as report:
        head = report.read(_HEAD)
        if not head.strip() and not report.read(1):
            return
        read = _choose_reader(head, tally.cleaner)
        report.seek(0)
        read(report, tally)


def _detect_encoding(file: Path) -> str:
    with file.open("rb") as report:
        start = report.read(200)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[1:2] == b"\0":
        return "utf-16-le"
    if start[:1] == b"\0":
        return "utf-16-be"
    declared = _XML_ENCODING.match(start)
    if declared and declared[1].lower() in (b"iso-8859-1", b"windows-1252"):
        return declared[1].decode()
    return "utf-8-sig"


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
        "`cargo test`, and have `results` match nothing else.",
    )


def _name(file: Path, root: Path) -> str:
    for base in (root, root.resolve()):
        if file.is_relative_to(base):
            return one_line(str(file.relative_to(base)))
    return one_line(str(file))

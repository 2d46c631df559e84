"""The elements of a JUnit XML report, before anything is made of them."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from frontier.results.cleaning import Cleaner, cut_middle
from frontier.results.faults import ReportFault
from frontier.results.tally import Outcome
from frontier.text import one_line, printable

MAX_DEPTH = 100
_MAX_DETAIL = 20_000
_CONTROL_REFERENCE = re.compile(r"&#(?:x0*(1?[0-9a-fA-F])|0*([12]?[0-9]|3[01]));")
_NODE_COUNT = re.compile(r" (tests|fail|cancelled) (\d{1,9}) ")


@dataclass(slots=True)
class Case:
    """One `testcase` element."""

    suites: tuple[str, ...]  # the names of those around it, from the outermost
    file: str
    classname: str
    name: str
    time: str
    is_skipped: bool = False
    is_failed: bool = False
    headline: str = ""  # the `message` of its first failure
    detail: str = ""  # the text of its first failure

    @property
    def outcome(self) -> Outcome:
        if self.is_failed:
            return Outcome.FAILED
        return Outcome.SKIPPED if self.is_skipped else Outcome.PASSED

    @property
    def message(self) -> str:
        if self.headline in self.detail:
            return self.detail
        return f"{self.headline}\n{self.detail}"


@dataclass
class Document:
    """A whole report."""

    name: str = ""  # of the outermost element
    cases: list[Case] = field(default_factory=list)
    suite_names: set[str] = field(default_factory=set)
    node_counts: dict[str, int] = field(default_factory=dict)  # Node ends its report with these, as comments
    declares_failures: bool = False  # a suite's own count of failures or errors is not 0
    has_failure_outside_cases: bool = False


def parse(text: str, cleaner: Cleaner) -> Document:
    """Return the report's elements. Colours and control characters, which XML forbids and runners write, are let go."""
    text = printable(_CONTROL_REFERENCE.sub(_resolve_control_reference, text)).lstrip()
    builder = _Builder(cleaner)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _refuse_declarations
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.add_text
    parser.CommentHandler = builder.add_comment
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise ReportFault(f"is cut short or is not well-formed XML ({error})") from None
    return builder.document


def _resolve_control_reference(match: re.Match[str]) -> str:
    character = chr(int(match[1], 16) if match[1] else int(match[2]))
    return match[0] if character in "\t\n\r" else character


def _refuse_declarations(name: str, system_id: str | None, public_id: str | None, has_subset: bool) -> None:
    """Refuse the only part of XML through which a small file can grow without limit."""
    if has_subset:
        raise ReportFault("has declarations in a DOCTYPE", "Have the runner write plain JUnit XML.")


class _Builder:
    """Makes a document from the parser's events, and keeps nothing of what the tests printed."""

    def __init__(self, cleaner: Cleaner) -> None:
        self.document = Document()
        self._cleaner = cleaner
        self._depth = 0
        self._suites: tuple[str, ...] = ()
        self._case: Case | None = None
        self._detail: list[str] | None = None  # while a case's first failure is open

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth == 1:
            self._start_document(tag, attributes)
        if self._depth > MAX_DEPTH:
            raise ReportFault(f"has elements more than {MAX_DEPTH} deep", "Nest the suites less deeply.")
        if tag == "testcase":
            self._start_case(attributes)
        elif tag == "testsuite":
            self._start_suite(attributes)
        elif tag in ("failure", "error"):  # an earlier try is in `flakyFailure`, `rerunFailure` or the like
            self._start_failure(attributes)
        elif tag == "skipped" and self._case:
            self._case.is_skipped = True

    def end(self, tag: str) -> None:
        self._depth -= 1
        if self._case and self._detail is not None:
            self._case.detail = cut_middle("".join(self._detail).strip(), _MAX_DETAIL)
            self._detail = None
        if tag == "testcase":
            self._case = None
        elif tag == "testsuite":
            self._suites = self._suites[:-1]

    def add_text(self, text: str) -> None:
        if self._detail is not None:
            self._detail.append(text)

    def add_comment(self, text: str) -> None:
        if self._depth == 1 and (count := _NODE_COUNT.fullmatch(text)):
            self.document.node_counts[count[1]] = int(count[2])

    def _start_document(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in ("testsuites", "testsuite"):
            raise ReportFault(
                f"is XML, but not JUnit XML: its outermost element is <{one_line(tag, 40)}>",
                "Have the runner write JUnit XML, and have `results` match nothing else.",
            )
        self.document.name = attributes.get("name", "")

    def _start_suite(self, attributes: dict[str, str]) -> None:
        name = self._cleaner.clean_id(attributes.get("name", ""))
        self._suites += (name,)
        self.document.suite_names.add(name)
        if attributes.get("failures", "").strip("0") or attributes.get("errors", "").strip("0"):
            self.document.declares_failures = True

    def _start_case(self, attributes: dict[str, str]) -> None:
        get = attributes.get
        self._case = Case(self._suites, get("file", ""), get("classname", ""), get("name", ""), get("time", ""))
        self._case.is_skipped = get("status") in ("notrun", "disabled", "skipped")
        self.document.cases.append(self._case)

    def _start_failure(self, attributes: dict[str, str]) -> None:
        if not self._case:
            self.document.has_failure_outside_cases = True
        elif not self._case.is_failed:
            self._case.is_failed = True
            self._case.headline = cut_middle(attributes.get("message", ""), _MAX_DETAIL)
            self._detail = []

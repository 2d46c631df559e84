"""What a command's exit and its test reports add up to."""

from dataclasses import dataclass, field
from pathlib import Path

from frontier.jobs import report_files
from frontier.jobs.job import JobResult
from frontier.model.facts import CommandExited
from frontier.model.ids import JobId
from frontier.model.results import FailedTest, SuiteResult, SuiteSummary
from frontier.process import Exit
from frontier.results import known_failures
from frontier.results.known_failures import KnownFailures
from frontier.steps.project import Project
from frontier.text import one_line

MAX_NAMED_TESTS = 20  # in the ledger, in a prompt and in a message
MAX_ID_LENGTH = 200


@dataclass(frozen=True)
class CommandResult:
    """How a command ended, and what its tests did."""

    job: JobId
    exit: Exit
    tests: SuiteResult = field(default_factory=SuiteResult)  # empty if the command gave no results
    summary: SuiteSummary | None = None
    why_not_excused: str = ""  # why its known failures do not make it green

    @property
    def record(self) -> CommandExited:
        """Return the ledger's record of the command's end, whose `ok` says whether the command counts as green."""
        return CommandExited(self.job, self.exit.code, self.exit.timed_out, self.summary)


def assess(
    project: Project, script: str, worktree: str, ended: JobResult, known: KnownFailures | None
) -> CommandResult:
    """Read a command's test reports, and decide which failures are excused. With `known` None, every one may be."""
    exit = ended.exit
    tests = _read_reports(project, worktree, ended)
    if tests.is_empty:
        return CommandResult(ended.id, exit)
    unexcused = [] if known is None else known_failures.find_unexcused(tests, known)
    has_known_failures = len(unexcused) < len(tests.failed)
    why_not = known_failures.why_not_excusable(script, exit.code, tests) if has_known_failures else ""
    is_excused = has_known_failures and not unexcused and not why_not and not exit.timed_out
    failures = [*tests.load_errors.items(), *((id, tests.messages.get(id, "")) for id in unexcused)]
    summary = SuiteSummary(
        passed=sum(tests.passed.values()),
        failed=sum(tests.failed.values()),
        skipped=sum(tests.skipped.values()),
        failures=tuple(FailedTest(short_id(project, id), message) for id, message in failures[:MAX_NAMED_TESTS]),
        total_failures=len(failures),
        excused=sum(tests.failed.values()) if is_excused else 0,
    )
    return CommandResult(ended.id, exit, tests, summary, why_not)


def short_id(project: Project, id: str) -> str:
    """Return a test's id as it is recorded and shown: on one line, and without a secret among its parameters."""
    return one_line(project.secrets.hide(id), MAX_ID_LENGTH)


def _read_reports(project: Project, worktree: str, ended: JobResult) -> SuiteResult:
    """Return the results in a job's reports. A report that cannot be read counts as a file that did not load."""
    from frontier.results.reading import UnreadableReport, read_results

    if ended.reports is None:
        why = f"The files that `results` names are over {report_files.MAX_BYTES >> 20} MB. Have the check report less."
        return SuiteResult(load_errors={"results": why})
    try:
        return read_results(ended.reports, Path(worktree), ended.exit.tail, project.secrets.hide)
    except UnreadableReport as error:
        return SuiteResult(load_errors={"results": project.secrets.hide(str(error))})

"""What every call to a reviewer or a lead shares: the values for its prompt, and the reading of its findings."""

import posixpath
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from frontier.git.objects import is_link
from frontier.model.assignments import Assignment, Decision
from frontier.model.reports import Report
from frontier.steps.effects import AgentQuery, Effects, JobContext, ask_for_report
from frontier.steps.project import MAX_DOCUMENT_LENGTH, Project
from frontier.tickets.edit import reset_to_unbuilt

MAX_DIFF_LENGTH = 60_000  # characters; a longer one comes as a file
MAX_SPEC_LENGTH = 60_000
MAX_RULE_FILES = 6
_FOR_AGENTS = ("AGENTS.md", "CLAUDE.md")
_CONTRIBUTING = ("CONTRIBUTING.md", "CONTRIBUTING.rst", ".github/CONTRIBUTING.md", "docs/CONTRIBUTING.md")

Declared = tuple[tuple[str, str], ...]  # the kind and the text of each thing that agents have declared


def collect_declared(reports: Iterable[Report]) -> Declared:
    """Return the deviations, doubts and new dependencies in these reports, each once."""
    declared = []
    for report in reports:
        declared += [("deviation", text) for text in report.deviations]
        declared += [("uncertain", text) for text in report.uncertain]
        declared += [("new dependency", text) for text in report.dependencies]
    return tuple(dict.fromkeys(declared))


async def build_prompt_values(
    project: Project,
    scratch: Path,
    base: str,
    head: str,
    spec: Sequence[Assignment],
    decisions: Sequence[Decision],
    is_partial: bool = False,
) -> dict[str, object]:
    """Return the prompt values that show a change and its spec. With `is_partial`, it adds to a reviewed one.

    A reviewer may have no shell, so the diff is not left for it to fetch.
    """
    relative = project.files.relative
    values: dict[str, object] = {
        "decisions": decisions,
        "is_partial": is_partial,
        "diff": "",
        "diff_file": "",
        "diffstat": "",
        "rules": _read_rule_files(project, base, head),
        "spec": [(item, [relative(file.path) for file in item.files], unbuilt_brief(item)) for item in spec],
        "quote_spec": sum(len(assignment.brief) for assignment in spec) < MAX_SPEC_LENGTH,
        **project.document_prompt_values(),
    }
    # Through a file: each reviewer has a copy, and the change may be larger than the memory at hand.
    raw = scratch / "change.raw"
    await _run_diff(project, base, head, "-p", f"--output={raw}")
    with raw.open(encoding="utf-8", errors="replace", newline="") as diff:
        raw.unlink()
        start = diff.read(MAX_DIFF_LENGTH + 1)
        if len(start) <= MAX_DIFF_LENGTH:
            return values | {"diff": start}
        file = scratch / "change.diff"
        with file.open("w", encoding="utf-8", newline="") as copy:
            copy.write(start)
            shutil.copyfileobj(diff, copy)
    diffstat = await _run_diff(project, base, head, "--stat=120", "--stat-count=300")
    return values | {"diff_file": str(file), "diffstat": diffstat}


def unbuilt_brief(assignment: Assignment) -> str:
    """Return an assignment's text without the ticks and the judge's verdict, which would invite a rubber stamp."""
    return reset_to_unbuilt(assignment.brief) if assignment.ticket else assignment.brief


def _read_rule_files(project: Project, base: str, head: str) -> list[tuple[str, str]]:
    """Return the path and text of the contributors' rules for the repository and for the changed directories.

    They are read from `base`, so that no worker has had a say in them.
    """
    objects = project.repo.objects
    directories = {parent for path in objects.changed_paths(base, head) for parent in PurePosixPath(path).parents}
    paths = [*_CONTRIBUTING, *(str(directory / name) for directory in sorted(directories) for name in _FOR_AGENTS)]
    paths_by_text: dict[str, str] = {}  # one file is often a copy of another
    for path in paths:
        if not is_link(objects.entry(base, path)) and (content := objects.read_file(base, path)):
            paths_by_text.setdefault(content.decode("utf-8-sig", "replace")[: MAX_DOCUMENT_LENGTH + 1], path)
    return [(path, text) for text, path in paths_by_text.items()][:MAX_RULE_FILES]


async def read_patch(project: Project, base: str, head: str) -> str:
    return await _run_diff(project, base, head, "-p")


async def _run_diff(project: Project, base: str, head: str, *flags: str) -> str:
    """Return git's diff without ticket files. It uses plumbing, so the user's diff settings play no part."""
    tickets = filter(project.files.is_ticket, project.repo.objects.changed_paths(base, head))
    excluded = [f":(exclude,literal){path}" for path in tickets]
    command = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", *flags, base, head)
    return (await project.repo.run(*command, "--", *excluded)).decode(errors="replace")


async def ask_for_findings(project: Project, effects: Effects, context: JobContext, query: AgentQuery) -> Report:
    """Return a reviewer's or a lead's report, with each finding's file relative to the repository."""
    report = await ask_for_report(project, effects, context, query)
    findings = (replace(finding, file=_relative_to_root(project, finding.file)) for finding in report.findings)
    return replace(report, findings=tuple(findings))


def _relative_to_root(project: Project, file: str) -> str:
    """Return a file's path from the repository's root. Agents name files by any path that reaches them."""
    if not file:
        return ""
    file = project.repo.strip_worktree_paths(file)
    return posixpath.normpath(file.removeprefix(f"{project.repo.root}/"))

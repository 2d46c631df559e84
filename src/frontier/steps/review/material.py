"""What every reviewer is given, and how its findings are taken."""

import posixpath
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from frontier.git.objects import is_link
from frontier.model.assignments import Assignment, Decision
from frontier.model.reports import Report
from frontier.steps.effects import Effects, JobContext, Question, ask_for_report
from frontier.steps.project import LONGEST_DOCUMENT, Project
from frontier.tickets.edit import reset_to_unbuilt

LONGEST_DIFF = 60_000  # characters; a longer one comes as a file
LONGEST_SPEC = 60_000
MOST_RULES = 6  # files
_FOR_AGENTS = ("AGENTS.md", "CLAUDE.md")
_CONTRIBUTING = ("CONTRIBUTING.md", "CONTRIBUTING.rst", ".github/CONTRIBUTING.md", "docs/CONTRIBUTING.md")

Declared = tuple[tuple[str, str], ...]  # each thing that agents owned up to, after its kind


def declared_in(reports: Iterable[Report]) -> Declared:
    found = []
    for report in reports:
        found += [("deviation", text) for text in report.deviations]
        found += [("uncertain", text) for text in report.uncertain]
        found += [("new dependency", text) for text in report.dependencies]
    return tuple(dict.fromkeys(found))


async def for_prompt(
    project: Project, scratch: Path, base: str, head: str, spec: Sequence[Assignment], decisions: Sequence[Decision]
) -> dict[str, object]:
    """A reviewer may have no shell, so the diff is not left for it to fetch."""
    relative = project.files.relative
    values: dict[str, object] = {
        "decisions": decisions,
        "diff": "",
        "diff_file": "",
        "diffstat": "",
        "rules": _rules(project, base, head),
        "spec": [(one, [relative(file.path) for file in one.files], asked_for(one)) for one in spec],
        "quote_spec": sum(len(assignment.brief) for assignment in spec) < LONGEST_SPEC,
        **project.quoted_documents(),
    }
    # Through a file: each reviewer has a copy, and the change may be larger than the memory at hand.
    raw = scratch / "change.raw"
    await _diff(project, base, head, "-p", f"--output={raw}")
    with raw.open(encoding="utf-8", errors="replace", newline="") as diff:
        raw.unlink()
        start = diff.read(LONGEST_DIFF + 1)
        if len(start) <= LONGEST_DIFF:
            return values | {"diff": start}
        file = scratch / "change.diff"
        with file.open("w", encoding="utf-8", newline="") as copy:
            copy.write(start)
            shutil.copyfileobj(diff, copy)
    diffstat = await _diff(project, base, head, "--stat=120", "--stat-count=300")
    return values | {"diff_file": str(file), "diffstat": diffstat}


def asked_for(assignment: Assignment) -> str:
    """Without the ticks and the judge's verdict, which would invite a rubber stamp."""
    return reset_to_unbuilt(assignment.brief) if assignment.ticket else assignment.brief


def _rules(project: Project, base: str, head: str) -> list[tuple[str, str]]:
    """Those for the whole repository, and for the directories that the change touches. No worker has had a say."""
    objects = project.repo.objects
    directories = {parent for path in objects.changed_paths(base, head) for parent in PurePosixPath(path).parents}
    paths = [*_CONTRIBUTING, *(str(directory / name) for directory in sorted(directories) for name in _FOR_AGENTS)]
    found: dict[str, str] = {}  # by text, as one is often a copy of another
    for path in paths:
        if not is_link(objects.entry(base, path)) and (content := objects.read_file(base, path)):
            found.setdefault(content.decode("utf-8-sig", "replace")[: LONGEST_DOCUMENT + 1], path)
    return [(path, text) for text, path in found.items()][:MOST_RULES]


async def patch(project: Project, base: str, head: str) -> str:
    return await _diff(project, base, head, "-p")


async def _diff(project: Project, base: str, head: str, *how: str) -> str:
    """The change, ticket files aside. Plumbing, so the user's diff settings and tools play no part."""
    tickets = filter(project.files.is_ticket, project.repo.objects.changed_paths(base, head))
    aside = [f":(exclude,literal){path}" for path in tickets]
    command = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", *how, base, head)
    return (await project.repo.run(*command, "--", *aside)).decode(errors="replace")


async def ask_for_findings(project: Project, effects: Effects, site: JobContext, question: Question) -> Report:
    report = await ask_for_report(project, effects, site, question)
    findings = (replace(finding, file=_from_root(project, finding.file)) for finding in report.findings)
    return replace(report, findings=tuple(findings))


def _from_root(project: Project, file: str) -> str:
    """Agents name files by any path that reaches them."""
    if not file:
        return ""
    file = re.sub(rf"^{re.escape(str(project.repo.worktrees_dir))}/lane-[^/]+/", "", file)
    return posixpath.normpath(file.removeprefix(f"{project.repo.root}/"))

"""Reviewing a change: fresh read-only reviewers, one lens each, and a lead who merges what they find."""

import asyncio
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from frontier.ledger import records
from frontier.model.reports import Finding, Report, Role, Verdict
from frontier.run import calls, lanes
from frontier.run.assignment import Assignment, digest
from frontier.run.context import Rejection, Run
from frontier.run.jobs import Site
from frontier.schedule.messages import Cause

LONGEST_DIFF = 60_000  # characters; a longer one comes as a file
LONGEST_SPEC = 60_000


@dataclass(frozen=True)
class Change:
    base: str
    head: str
    hash: str
    spec: Sequence[Assignment]  # what it was meant to do

    @cached_property
    def spec_hash(self) -> str:
        return digest(*(text for assignment in sorted(self.spec, key=lambda a: a.id) for text in assignment.asked))

    def was_seen_by(self, review: records.Reviewed) -> bool:
        return (review.hash, review.spec) == (self.hash, self.spec_hash)


async def whole(run: Run, change: Change, earlier: list[Finding]) -> tuple[Report | None, list[str]]:
    """The merged report, and why any lens or the lead gave none. `earlier` findings are still open."""
    lenses = (_lens(run, change, lane, lens) for lane, lens in enumerate(run.config.review.lenses, 1))
    results = await asyncio.gather(*lenses, return_exceptions=True)  # one that halts lets the others finish
    for result in results:
        if not isinstance(result, Report | Rejection):
            raise result
    reports = {lens: r for lens, r in zip(run.config.review.lenses, results, strict=True) if isinstance(r, Report)}
    void = [result.reason for result in results if isinstance(result, Rejection)]
    if not reports:
        return None, void
    if not earlier and not any(report.findings for report in reports.values()):
        return Report(verdict=Verdict.SHIP), void
    try:
        return await lead(run, change, reports, earlier, fixer=""), void
    except Rejection as rejection:
        unmerged = [*earlier, *(finding for report in reports.values() for finding in report.findings)]
        return Report(findings=tuple(dict.fromkeys(unmerged))), [*void, rejection.reason]


async def lead(run: Run, change: Change, reports: dict[str, Report], earlier: list[Finding], fixer: str) -> Report:
    """With `fixer`, the lead confirms the round of fixes that has that id."""
    landed = run.history.of(fixer).landed
    since = landed.old if landed else ""
    site = await _site(run, change, 1)
    decided = [f for review in run.history.reviews[-1:] for f in review.findings if f.fixed] if since else []
    prompt = run.prompts.render(
        Role.LEAD,
        reports=[(lens, report.verdict, list(map(describe, report.findings))) for lens, report in reports.items()],
        earlier=list(map(describe, earlier)),
        decided=list(map(describe, decided)),
        fixer=declared(run, fixer) if since else [],
        confirming=bool(since),
        **await _shown(run, site, since or change.base, change.head, change.spec),
    )
    question = calls.Question(Role.LEAD, f"lead:{digest(change.hash, change.spec_hash, since, *reports)}", prompt)
    return _located(run, await calls.insist(run, site, question))


async def one_change(run: Run, site: Site, base: str, head: str, code: str) -> Report:
    """One reviewer reads one assignment's change, before it lands."""
    assert site.about
    ticket = run.history.tickets[site.ticket]
    prompt = run.prompts.render(
        Role.REVIEWER,
        lens="",
        focus=" ".join(run.config.review.lenses.values()),
        declared=declared(run, site.ticket),
        objections=[setback.detail for setback in ticket.setbacks if setback.cause is Cause.OBJECTION],
        **await _shown(run, site, base, head, [site.about]),
    )
    question = calls.Question(Role.REVIEWER, f"review:{digest(site.about.digest, code)}", prompt)
    return _located(run, await calls.insist(run, site, question))


async def _lens(run: Run, change: Change, lane: int, lens: str) -> Report:
    site = await _site(run, change, lane)
    shown = await _shown(run, site, change.base, change.head, change.spec)
    focus = run.config.review.lenses[lens]
    prompt = run.prompts.render(Role.REVIEWER, lens=lens, focus=focus, declared=[], objections=[], **shown)
    question = calls.Question(Role.REVIEWER, f"lens:{digest(change.hash, change.spec_hash, lens)}", prompt, label=lens)
    return _located(run, await calls.insist(run, site, question))


async def _site(run: Run, change: Change, number: int) -> Site:
    lane = await lanes.reset(run, number, change.head)
    await lanes.bring(run, lane.path, run.feature_files(*change.spec), refresh=True)
    return Site(lane.path, run.slot(number))


async def _shown(run: Run, site: Site, base: str, head: str, spec: Sequence[Assignment]) -> dict[str, object]:
    """What every reviewer is given. One may have no shell, so the diff is not left for it to fetch."""
    patch, file, stat = await diff(run, base, head), "", ""
    if len(patch) > LONGEST_DIFF:
        (path := run.scratch(site.slot) / "change.diff").write_text(patch, encoding="utf-8")
        patch, file, stat = "", str(path), await diff(run, base, head, "--stat=120", "--stat-count=300")
    return {
        "diff": patch,
        "diff_file": file,
        "diffstat": stat,
        "spec": [(a, [run.files.relative(part.path) for part in a.files]) for a in spec],
        "quote_spec": sum(len(assignment.brief) for assignment in spec) < LONGEST_SPEC,
        "documents": [run.files.relative(path) for path in run.documents],
    }


async def diff(run: Run, base: str, head: str, *how: str) -> str:
    """The change, ticket files aside. Plumbing, so the user's diff settings and tools play no part."""
    aside = [f":(exclude,literal){path}" for path in run.repo.objects.paths(base, head) if run.files.is_ticket(path)]
    command = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", *(how or ["-p"]), base, head)
    return (await run.repo.run(*command, "--", *aside)).decode(errors="replace")


def declared(run: Run, ticket: str) -> list[tuple[str, str]]:
    """What a ticket's agents owned up to, verbatim."""
    reports = run.history.tickets[ticket].reports(Role.WORKER, Role.FIXER, Role.RELAY, Role.RESOLVER)
    kinds = {"deviation": "deviations", "uncertain": "uncertain", "new dependency": "dependencies"}
    return list(dict.fromkeys((kind, item) for r in reports for kind, key in kinds.items() for item in getattr(r, key)))


def describe(finding: Finding) -> str:
    where = f"{finding.file}:{finding.line}" if finding.line and finding.file else finding.file or "(no file)"
    return f"[{finding.severity}] {where}: {finding.text}"


def _located(run: Run, report: Report) -> Report:
    """Agents name files by any path that reaches them."""

    def relative(file: str) -> str:
        for root in (*run.history.lanes, str(run.repo.root)):
            file = file.removeprefix(root + "/")
        return posixpath.normpath(file) if file else ""

    return replace(report, findings=tuple(replace(f, file=relative(f.file)) for f in report.findings))

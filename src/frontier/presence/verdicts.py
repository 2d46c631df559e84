"""A verdict belongs to commits, and not to a branch's name: which run goes on here, and what is still unreviewed."""

import itertools

from frontier.git.objects import Commit
from frontier.git.repo import Repo
from frontier.model.assignments import BASE_TRAILER, TICKET_TRAILER
from frontier.model.facts import RunKind
from frontier.model.instructions import Reviewed
from frontier.model.reports import Severity, Verdict
from frontier.presence import ledgers
from frontier.presence.ledgers import PastRun
from frontier.presence.survey import Survey


def passes(review: Reviewed) -> bool:
    if review.void or review.verdict in (None, Verdict.RETHINK):
        return False
    return not any(finding.severity is Severity.BLOCKER for finding in review.open_findings)


async def run_to_continue(
    repo: Repo, runs: list[PastRun], branch: str, tip: str, found: Survey | None
) -> PastRun | None:
    """The latest unfinished run that was last on this branch, or whose work has come here."""
    unfinished = [run for run in runs if not run.complete]
    for run in unfinished:
        if run.started.branch == branch or await _has_commits_of(repo, run, tip):
            return run
    if found:
        return next((run for run in unfinished if _has_work_of(run, found)), None)
    return None


async def _has_commits_of(repo: Repo, run: PastRun, tip: str) -> bool:
    if run.started.kind is RunKind.REVIEW:  # it is about a branch's own change, which is another on another branch
        return False
    merges = [landing.merge for landing in run.landings if landing.merge]
    return bool(merges) and await repo.contains(tip, merges[-1])


def _has_work_of(run: PastRun, found: Survey) -> bool:
    """As after a squash or a rebase. A ticket that was built here as well has its own run."""
    merges = {landing.merge for landing in run.landings if landing.merge}
    present = {delivery.merge.id for delivery in found.present if delivery.merge}
    built_here = found.merges_on_branch().keys()
    return bool(merges) and merges <= present and not built_here >= {landing.ticket for landing in run.landings}


async def was_last_red(repo: Repo, found: Survey) -> bool:
    """Whether the latest cold check of any commit that the tip holds has failed, in whichever run."""
    runs = itertools.chain(found.runs, ledgers.other_runs(repo.store, found.runs))
    proofs = sorted((proof for run in runs for proof in run.proofs), key=lambda proof: proof.at)
    if not any(proof.red for proof in proofs):
        return False
    for proof in reversed(proofs):
        if repo.objects.has(proof.commit) and await repo.contains(found.ancestry.tip, proof.commit):
            return proof.red
    return False


async def unreviewed_since(repo: Repo, found: Survey) -> str:
    """Where the run of the feature's latest merge began, or "" if a passing verdict covers that merge."""
    on_branch = found.merges_on_branch()
    own: list[Commit] = []
    copied: list[Commit] = []  # by a squash or a rebase
    for delivery in found.present:
        merge = delivery.merge
        if not merge or not merge.trailer(TICKET_TRAILER):
            continue
        if merge.id in found.ancestry.commits:
            own.append(merge)
        elif delivery.ticket not in on_branch and found.ancestry.fork(merge.id):
            copied.append(merge)
    for merges in (own, copied):
        if merges and not await _is_covered(repo, found, merges[0]):
            return _base_of(repo, merges)
    return ""


def _base_of(repo: Repo, merges: list[Commit]) -> str:
    base = merges[0].trailer(BASE_TRAILER)
    if repo.objects.is_commit(base):
        return base
    # The history was rewritten before it was cloned. The run's first merge shows the place just as well.
    return [merge for merge in merges if merge.trailer(BASE_TRAILER) == base][-1].parents[0]


async def _is_covered(repo: Repo, found: Survey, merge: Commit) -> bool:
    for run in itertools.chain(found.runs, ledgers.other_runs(repo.store, found.runs)):
        for review in reversed(run.reviews):
            if not review.hash or not passes(review):  # with no hash, it only says that nothing was left to read
                continue
            if await _has_read(repo, found, review, merge) and await _holds(repo, found, run, review, merge):
                return True
    return False


async def _has_read(repo: Repo, found: Survey, review: Reviewed, merge: Commit) -> bool:
    if not repo.objects.has(review.head):
        return False
    if await repo.contains(review.head, merge.id):
        return not await repo.contains(review.base, merge.id)
    fork = found.ancestry.fork(merge.id)
    if fork == merge.id or review.head not in found.ancestry.commits:
        return False
    # It may have read the copy, which was made after the fork.
    return await repo.contains(fork, review.base) and not await repo.contains(fork, review.head)


async def _holds(repo: Repo, found: Survey, run: PastRun, review: Reviewed, merge: Commit) -> bool:
    """A pass that followed a blocker holds only where the fixes are too."""
    earlier = itertools.takewhile(lambda other: other is not review, run.reviews)
    if all(passes(other) for other in earlier if other.verdict):
        return True
    fixes = (landing for landing in run.landings if landing.merge in found.gone)
    if any(not repo.objects.commit(landing.merge).trailer(TICKET_TRAILER) for landing in fixes):
        return False
    return merge.id not in found.ancestry.commits or await repo.contains(found.ancestry.tip, review.head)

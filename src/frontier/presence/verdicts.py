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


def is_pass(review: Reviewed) -> bool:
    """Return whether a review counts, has a verdict other than a rethink, and leaves no blocker open."""
    if review.void or review.verdict in (None, Verdict.RETHINK):
        return False
    return not any(finding.severity is Severity.BLOCKER for finding in review.open_findings)


async def find_run_to_continue(
    repo: Repo, runs: list[PastRun], branch: str, tip: str, survey: Survey | None
) -> PastRun | None:
    """Return the latest unfinished run that was last on this branch, or whose work has come to this tip."""
    unfinished = [run for run in runs if not run.complete]
    for run in unfinished:
        if run.started.branch == branch or await _has_commits_of(repo, run, tip):
            return run
    if survey:
        return next((run for run in unfinished if _has_work_of(run, survey)), None)
    return None


async def _has_commits_of(repo: Repo, run: PastRun, tip: str) -> bool:
    """Return whether the tip holds a run's last merge."""
    if run.started.kind is RunKind.REVIEW:  # a review is of one branch's own change, and does not carry over
        return False
    merges = [landing.merge for landing in run.landings if landing.merge]
    return bool(merges) and await repo.contains(tip, merges[-1])


def _has_work_of(run: PastRun, survey: Survey) -> bool:
    """Return whether all of a run's work is present under other commits, as after a squash or a rebase.

    A ticket that was built on this branch as well has its own run.
    """
    merges = {landing.merge for landing in run.landings if landing.merge}
    present = {delivery.merge.id for delivery in survey.present if delivery.merge}
    built_here = survey.merges_on_branch().keys()
    return bool(merges) and merges <= present and not built_here >= {landing.ticket for landing in run.landings}


async def was_last_proof_red(repo: Repo, survey: Survey) -> bool:
    """Return whether the latest cold check of any commit that the tip holds has failed, in whichever run."""
    runs = itertools.chain(survey.runs, ledgers.read_other_runs(repo.state_dir, survey.runs))
    proofs = sorted((proof for run in runs for proof in run.proofs), key=lambda proof: proof.at)
    if not any(proof.red for proof in proofs):
        return False
    for proof in reversed(proofs):
        if repo.objects.has(proof.commit) and await repo.contains(survey.ancestry.tip, proof.commit):
            return proof.red
    return False


async def find_unreviewed_base(repo: Repo, survey: Survey) -> str:
    """Return the commit at which the run of the feature's latest merge began, or "" if a review passed that merge."""
    on_branch = survey.merges_on_branch()
    own: list[Commit] = []
    copied: list[Commit] = []  # the merges whose work came here by a squash or a rebase
    for delivery in survey.present:
        merge = delivery.merge
        if not merge or not merge.trailer(TICKET_TRAILER):
            continue
        if merge.id in survey.ancestry.commits:
            own.append(merge)
        elif delivery.ticket not in on_branch and survey.ancestry.fork(merge.id):
            copied.append(merge)
    for merges in (own, copied):
        if merges and not await _has_passing_review(repo, survey, merges[0]):
            return _find_run_base(repo, merges)
    return ""


def _find_run_base(repo: Repo, merges: list[Commit]) -> str:
    """Return the commit at which the run that made the first of these merges began. They are newest first."""
    base = merges[0].trailer(BASE_TRAILER)
    if repo.objects.is_commit(base):
        return base
    # The history was rewritten before it was cloned. The run's first merge shows the place just as well.
    return [merge for merge in merges if merge.trailer(BASE_TRAILER) == base][-1].parents[0]


async def _has_passing_review(repo: Repo, survey: Survey, merge: Commit) -> bool:
    """Return whether any run has a passing review that read a merge, and that still holds."""
    for run in itertools.chain(survey.runs, ledgers.read_other_runs(repo.state_dir, survey.runs)):
        for review in reversed(run.reviews):
            if not review.hash or not is_pass(review):  # with no hash, it only says that nothing was left to read
                continue
            if await _review_includes(repo, survey, review, merge) and await _is_pass_valid(
                repo, survey, run, review, merge
            ):
                return True
    return False


async def _review_includes(repo: Repo, survey: Survey, review: Reviewed, merge: Commit) -> bool:
    """Return whether a review's range of commits included a merge, or a copy of its work."""
    if not repo.objects.has(review.head):
        return False
    if await repo.contains(review.head, merge.id):
        return not await repo.contains(review.base, merge.id)
    fork = survey.ancestry.fork(merge.id)
    if fork == merge.id or review.head not in survey.ancestry.commits:
        return False
    # The review may have read the copy, which was made after the fork.
    return await repo.contains(fork, review.base) and not await repo.contains(fork, review.head)


async def _is_pass_valid(repo: Repo, survey: Survey, run: PastRun, review: Reviewed, merge: Commit) -> bool:
    """Return whether a passing review holds on the tip. A pass after a blocker holds only where the fixes are too."""
    earlier = itertools.takewhile(lambda other: other is not review, run.reviews)
    if all(is_pass(other) for other in earlier if other.verdict):
        return True
    fixes = (landing for landing in run.landings if landing.merge in survey.absences)
    if any(not repo.objects.commit(landing.merge).trailer(TICKET_TRAILER) for landing in fixes):
        return False
    return merge.id not in survey.ancestry.commits or await repo.contains(survey.ancestry.tip, review.head)

"""What one `frontier revise` has to do, given what is new and what earlier invocations have left."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import structs

from frontier.commands.gathering import Incoming
from frontier.engine.locks import RUN_LOCK
from frontier.git.branches import Target
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.model.assignments import feedback_key
from frontier.model.facts import RevisionPlanned, RunOutcome
from frontier.model.feedback import FeedbackItem
from frontier.model.ids import TicketId, merge_id, revision_id
from frontier.presence import verdicts
from frontier.presence.revisions import Revision, read_revisions
from frontier.presence.survey import Survey

MAX_CHARACTERS_FOR_ONE_WORKER = 300_000  # of feedback; the rest goes to the next


@dataclass(frozen=True)
class News:
    """What has been gathered from outside. Some of it may have been dealt with."""

    incoming: Sequence[Incoming]
    items: Sequence[FeedbackItem]
    pull: int  # the number of the pull request whose open items these are, or 0


@dataclass
class RevisionPlan:
    """The merges and the batches of feedback that one invocation is concerned with."""

    to_do: list[RevisionPlanned] = field(default_factory=list)  # in order
    failed: list[Revision] = field(default_factory=list)  # earlier; these are not paid for again
    obsolete: list[Revision] = field(default_factory=list)  # begun earlier, and no longer wanted
    was_cut_off: bool = False  # the last invocation did not get to its end


async def is_plainly_up_to_date(repo: Repo, target: Target, news: News) -> bool:
    """Return whether all the news has been dealt with, and no run could have left anything to do.

    This needs no lock, feature or engine. Where it says no, `plan_revisions` may still find nothing.
    """
    for incoming in news.incoming:
        if not await repo.contains(target.tip, incoming.commit):
            return False
    if any(repo.state_dir.glob(f"runs/*/{RUN_LOCK}")):  # a run is live, or is yet to be recovered
        return False
    runs = dict(storage.list_runs(repo.state_dir))
    revisions = read_revisions(repo.state_dir, target.branch, runs)
    landed = [each for each in revisions if each.landing and runs[each.directory].branch == target.branch]
    return all(each.is_run_complete for each in revisions) and not _batch_new_items(news, landed, set())


def describe_nothing_new(branch: str) -> str:
    return f"Nothing is new on {branch}."


async def plan_revisions(repo: Repo, target: Target, survey: Survey, news: News) -> RevisionPlan:
    """Choose what to do: first what an earlier invocation has paid for and left, then the merges, then feedback."""
    run = await verdicts.find_run_to_continue(repo, survey.runs, target.branch, target.tip, survey)
    known = read_revisions(repo.state_dir, target.branch, [run.directory] if run else [])
    in_run = [each for each in known if run and each.directory == run.directory]
    plan = RevisionPlan(was_cut_off=bool(run and in_run and run.outcome not in (RunOutcome.DONE, RunOutcome.FAILED)))
    begun: list[Revision] = []
    waiting: list[Revision] = []  # feedback that may come from a file which is not given again
    for revision in (each for each in in_run if not each.landing and not each.is_dropped):
        if await _is_obsolete(repo, revision.planned, target.tip, news):
            plan.obsolete.append(revision)
        elif revision.failure:
            plan.failed.append(revision)
        elif revision.has_called_agent or revision.waits_for_newer_commit:
            revision.planned = await _move_to_newer_commit(repo, revision, news)
            begun.append(revision)
        elif revision.planned.items:
            waiting.append(revision)

    plan.to_do += (each.planned for each in begun)
    for incoming in news.incoming:
        is_begun = any(each.planned.incoming == incoming.commit for each in begun)
        # A later commit of the same branch would fail in the same way, and at the same cost.
        has_failed = any(each.planned.source == incoming.name for each in plan.failed)
        if not is_begun and not has_failed and not await repo.contains(target.tip, incoming.commit):
            plan.to_do.append(
                RevisionPlanned(merge_id(incoming.commit), incoming=incoming.commit, source=incoming.name)
            )
    plan.to_do += (each.planned for each in waiting)
    paid = [*(each for each in known if each.landing), *plan.failed, *begun, *waiting]
    used_ids = {*(each.planned.ticket for each in known), *(delivery.ticket for delivery in survey.present)}
    plan.to_do += _batch_new_items(news, paid, used_ids)
    return plan


async def _move_to_newer_commit(repo: Repo, revision: Revision, news: News) -> RevisionPlanned:
    """Have a merge that waits take in its source's newer commit, so that what it has resolved is not paid for again."""
    planned = revision.planned
    for incoming in news.incoming if revision.waits_for_newer_commit else ():
        if incoming.name == planned.source and await repo.contains(incoming.commit, planned.incoming):
            return structs.replace(planned, incoming=incoming.commit)
    return planned


async def _is_obsolete(repo: Repo, planned: RevisionPlanned, tip: str, news: News) -> bool:
    """Return whether a merge has been made by now, or one of a batch's items was edited, resolved or deleted."""
    if planned.incoming:
        return await repo.contains(tip, planned.incoming)
    if news.pull and planned.pull == news.pull:
        return not set(planned.keys) <= set(map(feedback_key, news.items))
    return False


def _batch_new_items(news: News, paid: list[Revision], used_ids: set[TicketId]) -> list[RevisionPlanned]:
    """Return revisions for the items that no earlier one has had in their present wording."""
    seen = {key for each in paid for key in each.planned.keys}
    ids = (id for id in map(revision_id, itertools.count(1)) if id not in used_ids)
    batches: list[list[FeedbackItem]] = []
    for item in (item for item in news.items if feedback_key(item) not in seen):
        if not batches or sum(len(each.text) for each in (*batches[-1], item)) > MAX_CHARACTERS_FOR_ONE_WORKER:
            batches.append([])
        batches[-1].append(item)
    return [RevisionPlanned(next(ids), tuple(batch), tuple(map(feedback_key, batch)), news.pull) for batch in batches]

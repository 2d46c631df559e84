"""The landings of one feature or relay, by the branch's trailers and by the ledgers, and which of them are gone."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from frontier.git.objects import Commit
from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.model.assignments import (
    FILE_TRAILER,
    FIXES_TRAILER,
    RELAY_TRAILER,
    TASK_TRAILER,
    TICKET_TRAILER,
    TITLE_TRAILER,
    file_in_trailer,
    short_title,
    slug,
)
from frontier.model.facts import RunKind
from frontier.model.ids import TicketId, fixes_id
from frontier.model.instructions import TicketPlanned
from frontier.model.tickets import Feature
from frontier.presence import ledgers
from frontier.presence.ancestry import Ancestry
from frontier.presence.checker import Absence, PresenceChecker
from frontier.presence.ledgers import PastRun
from frontier.text import one_line
from frontier.tickets.files import split_number_and_slug
from frontier.workspace.path_policy import path_in_checkout


@dataclass(frozen=True)
class Delivery:
    """One landing of a ticket, a task, a round of review fixes or a relay."""

    ticket: TicketId
    onto: str  # the commit that the branch had before
    merge: Commit | None = None  # None if the landing needed no merge
    is_replaced: bool = False  # its ticket is gone, and another has its number

    @property
    def task(self) -> str:
        """The id of the task that landed, or "" if this landing closed the ticket."""
        return self.merge.trailer(TASK_TRAILER) if self.merge else ""


@dataclass(frozen=True)
class Survey:
    """Which landings of one feature or relay still have their work on a tip."""

    runs: list[PastRun]
    ancestry: Ancestry
    checker: PresenceChecker
    present: list[Delivery]  # newest first, but landings that only a ledger knows come before the branch's own
    absences: dict[str, Absence]  # by merge
    missing: dict[TicketId, list[Delivery]]  # the landings that are gone, and were not built again

    def is_wholly_in_ledgers(self) -> bool:
        """Return whether this clone's ledgers have a landing of each ticket whose work is on the tip."""
        recorded = {landing.ticket for run in self.runs for landing in run.landings}
        return all(delivery.ticket in recorded or delivery.is_replaced for delivery in self.present)

    def merges_on_branch(self) -> dict[TicketId, list[Commit]]:
        """Return each ticket's merges that are in the tip's history and still have their work, newest first."""
        merges: dict[TicketId, list[Commit]] = {}
        for delivery in self.present:
            if delivery.merge and delivery.merge.id in self.ancestry.commits:
                merges.setdefault(delivery.ticket, []).append(delivery.merge)
        return merges


async def survey_feature(repo: Repo, feature: Feature, tip: str) -> Survey:
    """Survey a feature's landings at a tip."""
    runs = ledgers.read_runs(repo.state_dir, RunKind.RUN, path_in_checkout(repo, feature.root))
    plans = [TicketPlanned(TicketId(t.id), t.title, file=path_in_checkout(repo, t.path)) for t in feature.tickets]
    return await survey_landings(repo, RunKind.RUN, feature.name, runs, tip, plans)


async def survey_run(repo: Repo, history: History, tip: str) -> Survey:
    """Survey, at a tip, the landings of the feature or relay that a run was for."""
    started = history.started
    runs = ledgers.read_runs(repo.state_dir, started.kind, started.subject)
    return await survey_landings(
        repo, started.kind, started.name, runs, tip, [ticket.planned for ticket in history.scope]
    )


async def survey_landings(
    repo: Repo, kind: RunKind, name: str, runs: list[PastRun], tip: str, plans: Sequence[TicketPlanned] = ()
) -> Survey:
    """Survey the landings of the feature or relay called `name` at a tip.

    `runs` are that feature's or relay's runs, and `plans` are its tickets as they are now.
    """
    ancestry = Ancestry(repo.objects, tip)
    by_trailer = _find_by_trailer(ancestry, kind, name)
    deliveries = list(_filter_reused_ids(repo, tip, _find_only_in_ledgers(repo, runs, by_trailer) + by_trailer, plans))
    presence = PresenceChecker(repo, ancestry)
    gone = await presence.find_absences([delivery.merge for delivery in deliveries if delivery.merge])
    present, absent = [], []
    for delivery in deliveries:
        if delivery.merge and delivery.merge.id in gone:
            absent.append(delivery)
        else:
            present.append(delivery)
    survey = Survey(runs, ancestry, presence, present, gone, missing={})
    for delivery in absent:
        other_builds = (other for other in present if other.ticket == delivery.ticket)
        if not any([await _replaces(repo, survey, other, delivery) for other in other_builds]):
            survey.missing.setdefault(delivery.ticket, []).append(delivery)
    return survey


def _filter_reused_ids(
    repo: Repo, tip: str, deliveries: list[Delivery], plans: Sequence[TicketPlanned]
) -> Iterator[Delivery]:
    """Yield the deliveries, dropping or renaming each one that was for another ticket with the same id.

    A number is used again for a later ticket, and two features' directories may have one name.
    """
    by_id = {plan.ticket: plan for plan in plans}
    for delivery in deliveries:
        plan, merge = by_id.get(delivery.ticket), delivery.merge
        file = file_in_trailer(merge.trailer(FILE_TRAILER)) if merge else ""
        if not plan or not merge or file in ("", plan.file):
            yield delivery
            continue
        if repo.objects.entry(tip, file) or os.path.isfile(repo.root / file):
            continue  # that ticket is still there, so it is not this one under a new name
        if merge.trailer(TITLE_TRAILER) == short_title(plan.title) or have_same_slug(file, plan.file):
            yield delivery
        else:
            yield replace(delivery, ticket=TicketId(f"{delivery.ticket}-replaced"), is_replaced=True)


def have_same_slug(file: str, other: str) -> bool:
    """Return whether two ticket files have the same name, apart from their numbers."""
    one, another = (split_number_and_slug(PurePosixPath(path).stem)[1] for path in (file, other))
    return one != "" and one == another


def _find_by_trailer(ancestry: Ancestry, kind: RunKind, name: str) -> list[Delivery]:
    """Return the landings in a tip's history whose trailers name this feature or relay."""
    merges = (commit for commit in ancestry.commits.values() if commit.id in ancestry.landings)
    return [
        Delivery(TicketId(id), merge.parents[0], merge)
        for merge in merges
        if (id := _read_ticket_id(merge, kind, name))
    ]


def _read_ticket_id(merge: Commit, kind: RunKind, name: str) -> str:
    """Return the id of the ticket, fix round or relay that a merge landed, or "" if it is another feature's."""
    if kind is RunKind.RELAY:
        return name if merge.trailer(RELAY_TRAILER) == name else ""
    feature, _, id = merge.trailer(TICKET_TRAILER).partition("/")
    if feature == one_line(name):
        return id
    group, _, round = merge.trailer(FIXES_TRAILER).partition("/")
    return fixes_id(round) if group == slug(name) else ""


def _find_only_in_ledgers(repo: Repo, runs: list[PastRun], known: list[Delivery]) -> list[Delivery]:
    """Return the landings that the ledgers have recorded, and that are not among the `known`."""
    seen = {delivery.merge.id for delivery in known if delivery.merge}
    deliveries = []
    for run in runs:
        for landing in reversed(run.landings):
            if not landing.merge:
                deliveries.append(Delivery(landing.ticket, landing.old))
            elif landing.merge not in seen and repo.objects.has(landing.merge):
                seen.add(landing.merge)
                deliveries.append(Delivery(landing.ticket, landing.old, repo.objects.commit(landing.merge)))
    return deliveries


async def _replaces(repo: Repo, survey: Survey, other: Delivery, gone: Delivery) -> bool:
    """Return whether `other` is a separate build of the work that is gone, and so replaces it.

    If one was made on top of the other, both are needed.
    """
    assert gone.merge
    if other.task not in ("", gone.task) or not repo.objects.has(other.onto):
        return False
    if await survey.checker.was_present_at(gone.merge, other.onto):
        return False
    if not other.merge:
        return other.onto == gone.onto or not await repo.contains(gone.onto, other.onto)
    if survey.absences[gone.merge.id].revert and other.merge.id not in survey.ancestry.commits:
        # An older build whose merge has gone may count as present only because it conflicts with the branch.
        return _landed_later(survey.runs, other.merge, gone.merge)
    return not await survey.checker.was_present_at(other.merge, gone.onto)


def _landed_later(runs: list[PastRun], merge: Commit, other: Commit) -> bool:
    """Return whether the ledgers show that `merge` landed after `other`."""
    newest_first = (landing.merge for run in runs for landing in reversed(run.landings))
    return next((id for id in newest_first if id in (merge.id, other.id)), "") == merge.id

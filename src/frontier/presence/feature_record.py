"""What a feature's other runs have left on a branch, and which of their files have changed since."""

import contextlib
from dataclasses import dataclass

from frontier.errors import Refusal
from frontier.git.objects import Objects
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.facts import Landing
from frontier.model.reports import Finding, Severity
from frontier.presence.survey import Delivery, Survey


@dataclass(frozen=True)
class PastLanding:
    """A ticket or a round of fixes that another run has landed, and whose work is on the branch."""

    history: History
    ticket: TicketHistory
    task: str  # "" if the landing closed the ticket
    has_landed_again: bool
    changed_since: tuple[str, ...]  # those of its files that later commits have changed


@dataclass(frozen=True)
class FeatureRecord:
    """The part of a feature's record that other runs than the one at hand have written."""

    runs: list[History]  # those with work on the branch, the latest first
    landings: list[PastLanding]  # in the same order
    minor_findings: list[Finding]  # those that are open, in files that are still as they were reviewed


def read_feature_record(objects: Objects, history: History, survey: Survey) -> FeatureRecord:
    """Return what the other runs of this run's feature have left on the surveyed tip."""
    deliveries = _match_deliveries(survey)
    own = (ticket.landed for ticket in history.tickets.values() if ticket.landed in deliveries)
    seen = {(landing.ticket, deliveries[landing].task) for landing in own if landing}
    record = FeatureRecord([], [], [])
    unread = deliveries.keys() - {ticket.landed for ticket in history.tickets.values()}
    for run in survey.runs:
        if run.directory == history.directory or unread.isdisjoint(run.landings):
            continue
        unread.difference_update(run.landings)
        with contextlib.suppress(Refusal):  # a damaged ledger must not cost the user this run's report
            past = storage.read(run.directory)
            record.runs.append(past)
            record.minor_findings.extend(_find_standing_minor_findings(objects, past, survey.ancestry.tip))
            for id, ticket in past.tickets.items():
                if ticket.landed and (delivery := deliveries.get(ticket.landed)):
                    # Each run numbers its own rounds of fixes, so one of those never replaces another.
                    again = (id, delivery.task) in seen and not ticket.planned.fix_round
                    changed = _find_changed_since(objects, survey, delivery)
                    record.landings.append(PastLanding(past, ticket, delivery.task, again, changed))
                    seen.add((id, delivery.task))
    return record


def _match_deliveries(survey: Survey) -> dict[Landing, Delivery]:
    """Return the ledgers' landings whose work is on the tip, each with its delivery.

    Where the branch has a merge of its own for a ticket, a build of that ticket on another branch is left out.
    """
    by_merge = {(delivery.ticket, delivery.merge.id): delivery for delivery in survey.present if delivery.merge}
    built_here = survey.merges_on_branch()
    commits = survey.ancestry.commits
    last_branch = {merge: run.started.branch for run in survey.runs for merge in (each.merge for each in run.landings)}
    matched = {}
    for run in survey.runs:
        for landing in run.landings:
            if not landing.merge:
                if landing.new in commits:
                    matched[landing] = Delivery(landing.ticket, landing.old)
            elif delivery := by_merge.get((landing.ticket, landing.merge)):
                own_merges = built_here.get(landing.ticket, [])
                branches = {last_branch.get(merge.id) for merge in own_merges}
                if landing.merge in commits or not own_merges or run.started.branch in branches:
                    matched[landing] = delivery
    return matched


def _find_changed_since(objects: Objects, survey: Survey, delivery: Delivery) -> tuple[str, ...]:
    changes = survey.checker.changes.get(delivery.merge.id, []) if delivery.merge else []
    return tuple(change.path for change in changes if objects.entry(survey.ancestry.tip, change.path) != change.new)


def _find_standing_minor_findings(objects: Objects, past: History, tip: str) -> list[Finding]:
    """Return a run's open minor findings, less those whose files git shows to have changed since the review."""
    if past.review is None:
        return []
    minor = [finding for finding in past.open_findings if finding.severity is not Severity.BLOCKER]
    head = past.review.head
    if not objects.has(head):
        return minor
    return [finding for finding in minor if objects.entry(head, finding.file) == objects.entry(tip, finding.file)]


def is_change_taken_back(objects: Objects, landing: Landing, path: str, tip: str) -> bool:
    """Return whether a file that a landing changed is now as it was before, or has been removed since."""
    if not objects.has(landing.old) or not objects.has(landing.merge):
        return False
    before, landed, now = (objects.entry(commit, path) for commit in (landing.old, landing.merge, tip))
    return now != landed and now in (before, "")

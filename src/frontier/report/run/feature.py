"""Widening the view of a run to its feature: all the work that is on the branch, whichever run landed it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from frontier.git.objects import Objects
from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.reports import Verdict
from frontier.presence.feature_record import FeatureRecord, PastLanding, is_change_taken_back
from frontier.report.run import builder, overview, remarks
from frontier.report.run.local_paths import local_path_aliases
from frontier.report.run.steering import SteeringAdvice
from frontier.report.view import RemarkKind, RemarkView, ReviewView, RunView, TicketView


def add_feature_record(run: RunView, history: History, record: FeatureRecord, objects: Objects, tip: str) -> RunView:
    """Return the view with what other runs have landed, and without the warnings that later commits have outdated."""

    def own(tickets: tuple[TicketView, ...]) -> list[TicketView]:
        by_id = {str(id): ticket for id, ticket in history.tickets.items()}
        return [_drop_outdated_warnings(view, by_id[view.id], objects, tip) for view in tickets]

    scope, fix_rounds, earlier = own(run.scope), own(run.fix_rounds), own(run.earlier)
    open_places = {view.id: n for n, view in enumerate(scope) if view.state == "done" and not view.landed}
    shown = {view.id for view in (*scope, *fix_rounds, *earlier)}
    others = []
    for landing in record.landings:
        if landing.has_landed_again:
            continue
        view = _drop_outdated_warnings(_build_past_ticket(landing), landing.ticket, objects, tip)
        if view.id in open_places:
            place = open_places.pop(view.id)
            scope[place] = _fill_in(scope[place], view)
        elif view.id in shown:
            part = f"task {landing.task}" if landing.task else "as it landed before"
            others.append(structs.replace(view, title=f"{view.title} ({part})"))
        else:
            others.append(view)
            shown.add(view.id)
    earlier = [*sorted(others, key=lambda view: view.id), *earlier]

    decisions = _collect_decisions(record)
    scope, fix_rounds, earlier = (
        [_settle(view, decisions, bool(record.landings)) for view in views] for views in (scope, fix_rounds, earlier)
    )
    rounds = {landing.ticket.planned.ticket for landing in record.landings if landing.ticket.planned.fix_round}
    labels = {view.id: view.state_label for view in (*earlier, *scope) if view.id not in rounds}
    return structs.replace(
        run,
        tickets=(*scope, *fix_rounds),
        scope=tuple(scope),
        fix_rounds=tuple(fix_rounds),
        earlier=tuple(earlier),
        tally=overview.count_states(labels.values()),
        review=_add_past_reviews(run.review, history, record),
        path_aliases=_add_past_aliases(run.path_aliases, record),
    )


def _build_past_ticket(landing: PastLanding) -> TicketView:
    """Return the view of a ticket that another run landed, without what concerned only that run."""
    view = builder.build_ticket(landing.history, landing.ticket, SteeringAdvice(landing.history), "done")
    view = structs.replace(
        view,
        state="done",
        state_label="done",
        stage="",
        activity=structs.replace(view.activity, state="done", stage="done"),
        kept="",
        set_aside=(),
    )
    if not landing.changed_since:
        return view
    return structs.replace(
        view,
        changed_since=landing.changed_since,
        criteria=tuple(replace(ruling, evidence="") for ruling in view.criteria),
        remarks=tuple(remark for remark in view.remarks if remark.kind is not RemarkKind.DOUBT),
    )


def _fill_in(done: TicketView, past: TicketView) -> TicketView:
    """Return the view of a ticket's landing, with what this run has planned and heard of the ticket."""
    said = (*past.remarks, *done.remarks)
    return structs.replace(past, title=done.title, file=done.file, blocked_by=done.blocked_by, remarks=said)


def _drop_outdated_warnings(view: TicketView, ticket: TicketHistory, objects: Objects, tip: str) -> TicketView:
    landing = ticket.landed
    if landing is None:
        return view
    return structs.replace(
        view,
        checks=tuple((path, how) for path, how in view.checks if not is_change_taken_back(objects, landing, path, tip)),
        leftovers=tuple(path for path in view.leftovers if not is_change_taken_back(objects, landing, path, tip)),
    )


def _collect_decisions(record: FeatureRecord) -> dict[str, list[RemarkView]]:
    """Return the user's decisions on each ticket that has landed again, oldest first. They outlast a landing."""
    decisions: dict[str, list[RemarkView]] = defaultdict(list)
    for landing in reversed(record.landings):
        if landing.has_landed_again:
            decisions[landing.ticket.planned.ticket] += map(remarks.decision_remark, landing.ticket.decisions)
    return decisions


def _settle(view: TicketView, decisions: dict[str, list[RemarkView]], some_were_done: bool) -> TicketView:
    """Return a ticket's view with its earlier decisions, and called done if other runs' tickets are."""
    label = "done" if some_were_done and view.state_label == "accepted" else view.state_label
    said = tuple(dict.fromkeys((*decisions.get(view.id, ()), *view.remarks)))
    return structs.replace(view, state_label=label, remarks=said)


def _add_past_aliases(aliases: Mapping[str, str], record: FeatureRecord) -> dict[str, str]:
    """Return this run's aliases with those of the other runs, whose texts name their own directories."""
    past = {path: name for history in record.runs for path, name in local_path_aliases(history).items()}
    return {**past, **aliases}


def _add_past_reviews(review: ReviewView | None, history: History, record: FeatureRecord) -> ReviewView | None:
    """Return this run's review, or else the latest run's verdict, with the minor findings that still stand."""
    review = review or _build_past_verdict(history, record)
    if review is None:
        return None
    added = tuple(finding for finding in dict.fromkeys(record.minor_findings) if finding not in review.findings)
    is_blocking = review.verdict is Verdict.RETHINK or review.minor != review.to_fix
    to_fix = (*review.to_fix, *added)
    return structs.replace(
        review, findings=(*review.findings, *added), to_fix=to_fix, minor=() if is_blocking else to_fix
    )


def _build_past_verdict(history: History, record: FeatureRecord) -> ReviewView | None:
    """Return the latest review by another run, without its open findings. It is current until more work lands."""
    has_landed_since = any(ticket.landed for ticket in history.tickets.values())
    for past in record.runs:
        if review := builder.build_review(past):
            current = review.current and not has_landed_since
            return structs.replace(review, current=current, findings=review.fixed, to_fix=(), minor=(), void=())
        has_landed_since = True
    return None

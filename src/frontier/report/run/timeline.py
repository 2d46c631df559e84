"""What each slot, lane and reviewer did, over time."""

from frontier.ledger.history import History
from frontier.ledger.ticket_history import StepSpan
from frontier.model.events import AbortReason, Cause, Step
from frontier.model.facts import CommandStarted
from frontier.model.reports import Role
from frontier.report.run.jobs import job_name
from frontier.report.run.overview import STAGE_LABELS, short_id
from frontier.report.run.usage import current_time
from frontier.report.view import BarView, TimelineView

_BASELINE, _SLOTS, _LANES, _LENSES, _LEAD = range(5)  # the groups of tracks, from the top


def build_timeline(history: History) -> TimelineView:
    """Return when each slot and each lane was busy, and with what."""
    now = current_time(history)
    bars = []
    positions: dict[str, tuple[int, int]] = {}  # by track: its group, and its number within that
    for id, ticket in history.tickets.items():
        label = short_id(ticket)
        for span in ticket.spans:
            if span.stage is Step.WORK:
                track, group = f"slot {span.slot_or_lane}", _SLOTS
            else:
                track, group = f"lane {span.slot_or_lane}", _LANES
            positions[track] = (group, span.slot_or_lane)
            description = f"{id} {STAGE_LABELS[span.stage]}"
            if span.stage is Step.INSPECT:
                description += " the tests"
            if span.setback:
                description += f" ({span.setback})"
            bars.append(BarView(track, span.began, span.ended or now, _bar_kind(span), id, label, description))
    for job in history.whole_run.jobs:
        track = job_name(job.start)
        if isinstance(job.start, CommandStarted):
            kind, group = "test", _BASELINE if job.start.order is None else _LEAD
        elif job.start.role is Role.LEAD:
            kind, group = "review", _LEAD
        else:
            kind, group = "review", _LENSES
        positions[track] = (group, 0)
        bars.append(BarView(track, job.began, job.ended or now, kind, ticket="", label="", description=track))
    tracks = sorted(positions, key=lambda track: (positions[track], track))
    return TimelineView(tuple(tracks), tuple(bars))


def _bar_kind(span: StepSpan) -> str:
    """Return the stylesheet's class for a span's bar."""
    if span.setback in (None, Cause.CHECKPOINT, Cause.QUESTION, Cause.UNRESOLVED):
        return Step.TEST if span.stage in (Step.CONTROL, Step.AS_BUILT, Step.INSPECT) else span.stage
    if isinstance(span.setback, AbortReason):
        return "void"
    return "setback"

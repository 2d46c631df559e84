"""What a run would do, as frozen values. This is all that a renderer knows of a plan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from frontier.model.tickets import Ticket


@dataclass(frozen=True)
class PlanGraphView:
    """A feature's tickets, and why some of them cannot run."""

    tickets: tuple[Ticket, ...]  # all of the feature's, lowest number first
    waiting: Mapping[str, str]  # why each open ticket in scope that the run cannot reach has to wait


@dataclass(frozen=True)
class PlanWarning:
    """Something that does not stop a run, but may waste it."""

    kind: Literal["no_criteria", "not_run", "unlisted_blocker", "shared_file"]
    tickets: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class EstimateView:
    """The estimated time and cost of a run."""

    seconds: float
    usd: float | None  # None: no agent reports its cost


@dataclass(frozen=True)
class LikelyView:
    """Estimates from earlier runs, with and without --eager. The fields are keys of `plan --json`."""

    runs: int  # how many earlier runs were measured
    tickets: int  # how many tickets landed in those runs
    default: EstimateView
    eager: EstimateView
    unmeasured: tuple[str, ...]  # roles that those runs did not have, and that the figures leave out
    unpriced: tuple[str, ...]  # roles whose agent reported no cost


@dataclass(frozen=True)
class ForecastView:
    """The agent calls that a run needs, and its likely time and cost."""

    least_calls: Mapping[str, int]  # by role
    is_eager: bool  # whether the settings make the run eager
    likely: LikelyView | None  # None: there is no earlier run to go by


@dataclass(frozen=True)
class PlanView:
    """Everything that `frontier plan` shows."""

    feature: str
    graph: PlanGraphView
    scope: tuple[str, ...]  # the ids that PATH selects
    task: str  # if PATH is a task file: that task's id
    to_run: tuple[str, ...]  # the tickets that the run will do if all goes well, each after its blockers
    frontier: tuple[str, ...]  # the tickets that start at once
    longest_chain: tuple[str, ...]
    useful_jobs: int
    jobs: int
    setup: str
    check: tuple[str, ...]
    skipped: tuple[str, ...]  # Markdown files that are not tickets
    problems: tuple[str, ...]  # any of these refuses a run
    warnings: tuple[PlanWarning, ...]
    set_aside: Mapping[str, tuple[str, ...]]  # by open ticket in scope: references not taken for blockers, and why
    forecast: ForecastView | None = None  # set by `add_forecast`

    @property
    def would_run(self) -> bool:
        """Whether a run would be allowed, and would have a ticket to do."""
        return bool(self.to_run) and not self.problems

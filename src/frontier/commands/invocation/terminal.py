"""The user's terminal, as commands see it. `cli` implements it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from frontier.config import Config
from frontier.errors import Problem
from frontier.ledger.history import History
from frontier.ledger.storage import LiveLedger
from frontier.model.facts import ApprovalAnswered
from frontier.model.tickets import Feature
from frontier.steps.lane.approve import Approval


@dataclass(frozen=True)
class Diagnosis:
    """What `frontier doctor` has found out about one topic."""

    topic: str
    text: str  # shown if there are no problems
    problems: Sequence[Problem] = ()
    caution: bool = False


class Terminal(Protocol):
    """Everything that a command shows to the user or asks of them while it runs."""

    def watch(self, ledger: LiveLedger) -> AbstractContextManager[None]:
        """Show the ledger's new records for the length of the `with` block."""

    def show_diagnosis(self, diagnosis: Diagnosis) -> None:
        """Show one of the results of `frontier doctor`."""

    async def approve_plan(self, feature: Feature, config: Config) -> bool:
        """Show a feature's plan, and return whether the user wants to start."""

    async def approve_charter(self, charter: str) -> bool:
        """Show a relay's charter, and return whether the user approves it. With nobody to ask, return False."""

    async def approve_landing(self, history: History, approval: Approval) -> ApprovalAnswered:
        """Show a candidate's evidence, and return what the user wants done with the candidate."""

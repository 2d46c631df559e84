"""The base class of each command's run, and what its preflight returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from frontier.agents.protocol import Agent
from frontier.commands.invocation.state import Invocation
from frontier.engine.loop import Engine
from frontier.git.branches import Target
from frontier.ledger.history import History
from frontier.model.facts import Ended, RunKind, RunOutcome
from frontier.model.tickets import Feature
from frontier.presence.ledgers import PastRun
from frontier.presence.survey import Survey
from frontier.workspace.committed_feature import Documents
from frontier.workspace.path_policy import PathPolicy


class NothingToDo(Exception):
    """The preflight has found no work, so no run is begun. The text says so."""

    def __init__(self, text: str, outcome: RunOutcome) -> None:
        super().__init__(text)
        self.outcome = outcome  # how things stand from earlier runs


@dataclass(frozen=True)
class RunSpec:
    """What a command's run starts from, as its preflight has found it."""

    kind: RunKind
    subject: str  # the kind and the subject tell which earlier runs may be continued
    name: str
    target: Target
    files: PathPolicy
    agents: Mapping[str, Agent] = field(default_factory=dict)
    feature: Feature | None = None
    survey: Survey | None = None  # what earlier runs have landed
    documents: Documents = field(default_factory=dict)


class CommandRun(ABC):
    """The part of an invocation that is one command's own.

    `invoke` calls the methods in this order.
    """

    moves_branch = True  # so no other run may be on that branch
    is_trial = False  # a trial leaves no ledger, and leaves the last run as it is

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation

    @abstractmethod
    async def prepare(self, target: Target) -> RunSpec:
        """Do the preflight, and return what the run starts from. Raises a Refusal."""

    def continues(self, past: PastRun, run_spec: RunSpec) -> bool:
        """Return whether to carry on this unfinished run, instead of starting a new one."""
        return True

    async def review_base(self, run_spec: RunSpec, history: History) -> str:
        """Return the commit at which the reviewed change starts. `history` is the continued run's, or is empty."""
        return run_spec.target.tip

    @abstractmethod
    async def run(self, engine: Engine) -> Ended:
        """Do the command's work, and return how it has ended."""

    def conclude(self, ended: Ended) -> Ended:
        """Write any results in the user's checkout, and return the final ending.

        During `run`, such a write would be taken for an agent's doing.
        """
        return ended

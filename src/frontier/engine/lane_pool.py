"""Which lane each kind of step uses.

With L lanes for the queue and R reviewers, the numbers are:

    1 .. L            the queue, and before it the baseline
    L+1 .. 2L         early judges, each in the twin of its candidate's lane
    2L+1 .. 2L+R      the reviewers of an eager run; in any other they reuse 1 .. R
    2L+R+1            the final check
    2L+R+2 .. 3L+R+1  cross-checks, one for each of the queue's lanes
"""

from frontier.engine.plan.plan import Plan
from frontier.workspace.lanes import Lane
from frontier.workspace.names import NameClaims


class LanePool:
    """Holds an invocation's lanes. A lane gets its worktree only when it is first used."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._config = plan.project.config
        self._claims = NameClaims(plan.project.repo.state_dir, plan.history.directory)
        self._lanes: dict[int, Lane] = {}

    def get(self, number: int) -> Lane:
        """Return the lane with this number, knowing the feature's files as they are now."""
        files = self._plan.project.files
        if number not in self._lanes:
            self._lanes[number] = Lane(number, files, self._config, self._claims, self._plan.journal.record)
        self._lanes[number].files = files
        return self._lanes[number]

    def for_early_judge(self, lane: int) -> Lane:
        """Return the twin of a lane, in which its candidate's judge works beside the check."""
        return self.get(self._config.max_lanes + lane)

    def for_reviewers(self) -> list[Lane]:
        """Return a lane for each lens. In an eager run the queue may still be using its own."""
        first = 2 * self._config.max_lanes + 1 if self._config.eager else 1
        return [self.get(first + n) for n in range(len(self._config.review.lenses))]

    def for_proof(self) -> Lane:
        """Return the lane in which the final check runs."""
        return self.get(self._proof_number)

    def for_cross_checks(self, lane: int) -> Lane:
        """Return the lane in which the tests of a lane's candidate are run against its parent."""
        return self.get(self._proof_number + lane)

    def spare_slot(self, position: int) -> int:
        """Return the number of a slot that no worker and no lane has. `position` counts from 1."""
        return self._config.jobs + self._proof_number + self._config.max_lanes + position

    @property
    def _proof_number(self) -> int:
        return 2 * self._config.max_lanes + len(self._config.review.lenses) + 1

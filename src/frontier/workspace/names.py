"""Names for worktrees and branches."""

import itertools
from collections.abc import Iterator


def choices(name: str) -> Iterator[str]:
    """What to call a thing, if the names before are somebody else's."""
    return itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))

"""Names for worktrees and branches."""

import itertools
from collections.abc import Iterator


def numbered_names(name: str) -> Iterator[str]:
    """Yield `name`, `name-2`, `name-3` and so on, from which the caller takes the first that is free."""
    return itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))

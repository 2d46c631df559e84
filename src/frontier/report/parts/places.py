"""The directories of this machine that a run's words may name."""

import os

from frontier.ledger.history import History


def local_places(history: History) -> dict[str, str]:
    """Each with what to call it elsewhere. "." is the top of a checkout, whichever that was."""
    places = {os.path.expanduser("~"): "~"}
    places |= {started.cwd: "…" for started in history.starts if not started.cwd.startswith(f"{started.root}/")}
    places |= {os.path.dirname(worktree): "(worktrees)" for worktree in history.worktrees}
    places |= dict.fromkeys(history.worktrees, ".")
    places |= {started.root: "." for started in history.starts}
    places[str(history.directory.parents[2])] = ".git"
    return {path: name for path, name in places.items() if os.path.isabs(path) and path != "/"}

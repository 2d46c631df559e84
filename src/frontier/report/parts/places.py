"""The directories of this machine that a run's words may name."""

import os

from frontier.ledger.history import History


def local_places(history: History) -> dict[str, str]:
    """Each with what to call it elsewhere. What is inside a checkout goes by its path from the top of that."""
    roots = {started.root for started in history.starts}
    places = {os.path.expanduser("~"): "~"}
    places |= {started.cwd: "…" for started in history.starts if not started.cwd.startswith(f"{started.root}/")}
    for holder in map(os.path.dirname, history.worktrees):
        is_beside = os.path.dirname(holder) == os.path.dirname(history.started.root)
        places[holder] = f"../{os.path.basename(holder)}" if is_beside else "(worktrees)"
    places |= dict.fromkeys(roots, ".")
    places |= {f"{checkout}/": "" for checkout in (*roots, *history.worktrees)}
    places[str(history.directory.parents[2])] = ".git"
    return {path: name for path, name in places.items() if os.path.isabs(path) and path.strip("/")}

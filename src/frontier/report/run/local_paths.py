"""The directories of this machine that a run's texts may name."""

import os

from frontier.ledger.history import History


def local_path_aliases(history: History) -> dict[str, str]:
    """Return each local directory with the name to use for it on another machine.

    A file inside a checkout goes by its path from the top of the checkout.
    """
    roots = {started.root for started in history.starts}
    aliases = {os.path.expanduser("~"): "~"}
    aliases |= {started.cwd: "…" for started in history.starts if not started.cwd.startswith(f"{started.root}/")}
    for parent in map(os.path.dirname, history.worktrees):
        is_beside = os.path.dirname(parent) == os.path.dirname(history.started.root)
        aliases[parent] = f"../{os.path.basename(parent)}" if is_beside else "(worktrees)"
    aliases |= dict.fromkeys(roots, ".")
    aliases |= {f"{checkout}/": "" for checkout in (*roots, *history.worktrees)}
    aliases[str(history.directory.parents[2])] = ".git"
    return {path: name for path, name in aliases.items() if os.path.isabs(path) and path.strip("/")}

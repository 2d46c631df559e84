"""Commands that spell out the path of the user's checkout. They run as they are written, or not at all."""

import glob

from frontier.errors import Problem
from frontier.jobs.checkouts import CheckoutPath, Checkouts, PathKind
from frontier.text import one_line

_REMEDY = "Make the path relative to the worktree, in which every command starts."


def find_check_problem(checkouts: Checkouts, script: str, sees_worktree: bool) -> Problem | None:
    """Return why a check may not run. With `sees_worktree`, the fence shows it the worktree at the checkout's path."""
    for path in checkouts.find_paths_in(script):
        if path.may_be_code and not (sees_worktree and path.root == checkouts.repo.root):
            what = f"`{one_line(script, 80)}` names {path.path}, so it would test your checkout and not the change."
            return Problem(what, _REMEDY, code="check-names-checkout")
    return None


def find_setup_problem(checkouts: Checkouts, script: str) -> Problem | None:
    """Return why `setup` may not run. It may copy what is untracked, so it always sees the real checkout."""
    for path in checkouts.find_paths_in(script):
        if _is_tracked(checkouts, path):
            return Problem(
                f"`setup` names {path.path}, so it would install your checkout and not the change.",
                _REMEDY,
                code="setup-names-checkout",
            )
    return None


def _is_tracked(checkouts: Checkouts, path: CheckoutPath) -> bool:
    """Return whether a path is tracked, or is a shell pattern that matches something tracked."""
    matches = glob.glob(str(path.relative), root_dir=path.root) if path.kind is PathKind.MISSING else []
    paths = [path, *(checkouts.locate(str(path.root / match)) for match in matches)]
    return any(found and found.kind is PathKind.SOURCE for found in paths)

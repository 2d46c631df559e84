"""What merging a landed change again would do to a commit. It is tried file by file, among git's objects."""

from collections.abc import Iterable
from enum import Enum, auto

from frontier.git.objects import Change, Objects, is_tree


class RemergeResult(Enum):
    """What merging a change into a commit would do."""

    NO_CHANGE = auto()
    CLEAN_CHANGE = auto()
    CONFLICT = auto()


def remerge(objects: Objects, changes: Iterable[Change], onto: str, fork: str = "") -> RemergeResult:
    """Try the changes on a commit. `fork` is where the history of the changes left that of the commit, if known."""
    result = RemergeResult.NO_CHANGE
    for change in changes:
        now = _file_entry(objects, onto, change.path)
        merged = _merge_entries(objects, change.old, now, change.new)
        if merged is None and fork:
            # A reset also takes away the commits under a change, and `git merge` would bring those back with it.
            merged = _merge_entries(objects, _file_entry(objects, fork, change.path), now, change.new)
        if merged is None:
            return RemergeResult.CONFLICT
        if merged != now:
            result = RemergeResult.CLEAN_CHANGE
    return result


def _merge_entries(objects: Objects, before: str, ours: str, theirs: str) -> str | None:
    """Return the merged entry, which is empty for a deleted file, or None for a conflict."""
    if ours == before:
        return theirs
    if theirs in (before, ours):
        return ours
    return objects.merge_entries(before, ours, theirs) or None


def _file_entry(objects: Objects, commit: str, path: str) -> str:
    """Return the entry of a file in a commit, or "" if the path is absent or is a directory."""
    entry = objects.entry(commit, path)
    return "" if is_tree(entry) else entry

"""Merging two commits file by file, with no worktree. It does not follow renames."""

from frontier.git.objects import Change, Objects


def write_merged_tree(objects: Objects, fork: str, ours: str, theirs: str) -> str:
    """Return the tree of `theirs` with the changes from `fork` to `ours`. A file in conflict stays as theirs."""
    changes = []
    for change in objects.changes(fork, ours):
        current = objects.entry(theirs, change.path)
        merged = change.new
        if current != change.old:
            merged = objects.merge_entries(change.old, current, change.new) or current
        changes.append(Change(change.path, current, merged))
    return objects.write_amended_tree(theirs, changes)

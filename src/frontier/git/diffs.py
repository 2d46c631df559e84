"""Comparing many pairs of commits at once. One git process does that far sooner than `Objects.changes` would."""

import os
from collections.abc import Collection, Iterable

from frontier.git.objects import Change
from frontier.git.repo import Repo

CommitPair = tuple[str, str]  # the old commit, and the new


async def compare_all(repo: Repo, pairs: Iterable[CommitPair]) -> dict[CommitPair, list[Change]]:
    """Return the changes between the two commits of each pair."""
    by_pair: dict[CommitPair, list[Change]] = {pair: [] for pair in pairs}
    if not by_pair:
        return by_pair
    flags = ("--stdin", "--always", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
    fields = iter((await repo.run_text("diff-tree", *flags, stdin=_format_pairs(by_pair))).split("\0")[:-1])
    answers = iter(by_pair.values())
    changes: list[Change] = []
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, old_id, new_id, _ = field[1:].split(" ")
            changes.append(Change(next(fields), _format_entry(old_mode, old_id), _format_entry(new_mode, new_id)))
        else:  # with --always, even an empty answer opens with its commit's id
            changes = next(answers)
    return by_pair


async def find_patch_equivalents(
    repo: Repo, commits: Collection[str], candidates: Collection[str]
) -> dict[str, list[str]]:
    """Return, for each commit, the other commits among the candidates that have its `git patch-id`.

    A commit's patch is its difference from its first parent.
    """
    if not commits or not candidates:
        return {}
    parents = {id: repo.objects.commit(id).parents for id in {*commits, *candidates}}
    pairs = {id: (ids[0], id) for id, ids in parents.items() if ids and repo.objects.has(ids[0])}
    compared = await compare_all(repo, pairs.values())
    paths = {id: tuple(change.path for change in changes) for (_, id), changes in compared.items() if changes}
    # Patches are slow to make, and only commits that change the same paths can have the same one.
    shared = {paths.get(id) for id in commits} & {paths.get(id) for id in candidates}
    patch_ids = await _compute_patch_ids(repo, [pairs[id] for id in paths if paths[id] in shared])
    by_patch: dict[str, list[str]] = {}
    for id in sorted(patch_ids.keys() & candidates):
        by_patch.setdefault(patch_ids[id], []).append(id)
    return {id: [other for other in by_patch.get(patch_ids.get(id, ""), ()) if other != id] for id in commits}


async def _compute_patch_ids(repo: Repo, pairs: list[CommitPair]) -> dict[str, str]:
    """Return the patch id of each pair's new commit. A partial clone that cannot fetch its files has none."""
    if not pairs:
        return {}
    # Without --binary, older gits give one id to every change of a binary file.
    flags = ("--stdin", "-r", "-p", "--binary", "--no-renames", "--ignore-submodules=none")
    patches = await repo.run_or_empty("diff-tree", *flags, stdin=_format_pairs(pairs))
    rows = await repo.run_text("patch-id", "--stable", stdin=os.fsencode(f"{patches}\n"))
    return {commit: patch for patch, commit in map(str.split, rows.splitlines())}


def _format_pairs(pairs: Iterable[CommitPair]) -> bytes:
    """Return the input for `git diff-tree --stdin`."""
    return "".join(f"{new} {old}\n" for old, new in pairs).encode()


def _format_entry(mode: str, id: str) -> str:
    return "" if mode == "000000" else f"{mode} {id}"

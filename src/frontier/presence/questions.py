"""The three questions that decide whether a merge's work has left a branch.

1. Does a revert of its work stand? Then it is gone.
2. Are its commits in the history, themselves or as patch-equivalents? Then it is there, whatever came later.
3. Would merging its change again be clean, and change something? Then it is gone.

The user's declaration that it is done anyway overrides all three, until a later revert.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from frontier.git import diffs
from frontier.git.objects import Change, Commit
from frontier.git.repo import Repo
from frontier.presence.ancestry import Ancestry
from frontier.presence.remerge import Remerge, remerge
from frontier.presence.reverts import RecordReader, Records


@dataclass(frozen=True)
class Absence:
    """A merge whose work has left the branch."""

    merge: str
    revert: str = ""  # empty if its commits are missing instead


class Presence:
    def __init__(self, repo: Repo, ancestry: Ancestry) -> None:
        self.changes: dict[str, list[Change]] = {}  # by merge, once `gone` has been asked about it
        self._repo = repo
        self._objects = repo.objects
        self._ancestry = ancestry
        self._reader = RecordReader(repo)

    async def gone(self, merges: Sequence[Commit]) -> dict[str, Absence]:
        """Return the merges whose work has left the tip. One whose parent this clone lacks can only be reverted."""
        whole = [merge for merge in merges if self._objects.has(merge.parents[0])]
        compared = await diffs.compare_all(self._repo, ((merge.parents[0], merge.id) for merge in whole))
        self.changes = {merge: changes for (_, merge), changes in compared.items()}
        records = await self._reader.read(self._ancestry.commits.values()) if merges else Records({}, {})
        gone = await self._reverted(merges, records)
        settled = {*gone, *records.declarations, *self._ancestry.commits}
        # The third question is the cheaper one, and mostly spares the search for patch-equivalents.
        lacking = [
            merge for merge in whole if merge.id not in settled and self.would_change(merge.id, self._ancestry.tip)
        ]
        in_history = await self._in_history(lacking)
        return gone | {merge.id: Absence(merge.id) for merge in lacking if merge.id not in in_history}

    def would_change(self, merge: str, commit: str) -> bool:
        """Return whether merging a merge's change into the commit would be clean, and change something."""
        return remerge(self._objects, self.changes[merge], commit, self._ancestry.fork(merge)) is Remerge.CLEAN_CHANGE

    async def was_at(self, merge: Commit, commit: str) -> bool:
        """Return whether another commit has the merge with no revert of it, or else has all of its change."""
        if not await self._repo.contains(commit, merge.id):
            changes = self.changes.get(merge.id)
            return changes is not None and remerge(self._objects, changes, commit) is Remerge.NO_CHANGE
        since = await self._repo.commits_between(merge.id, commit)
        records = await self._reader.read([self._objects.commit(id) for id in since])
        return records.reverts.keys().isdisjoint(await self._work_of(merge))

    async def _reverted(self, merges: Sequence[Commit], records: Records) -> dict[str, Absence]:
        if not records.reverts:
            return {}
        work = {merge.id: await self._work_of(merge) for merge in merges}
        rewritten = [id for merge, ids in work.items() if merge not in self._ancestry.commits for id in ids]
        copies = await diffs.patch_equivalents(self._repo, rewritten, records.reverts)
        found = {}
        for merge, ids in work.items():
            # What was reverted before the merge was made is an earlier build, though its patch may be the same.
            later = [copy for id in ids for copy in copies.get(id, ()) if not await self._repo.contains(merge, copy)]
            for revert in (revert for id in (*ids, *later) for revert in records.reverts.get(id, ())):
                if not any([await self._repo.contains(id, revert) for id in records.declarations.get(merge, ())]):
                    found[merge] = Absence(merge, revert)
                    break
        return found

    async def _in_history(self, merges: Sequence[Commit]) -> set[str]:
        """Return the merges whose commits the tip has one by one, as after a rebase, or as one, as after a squash."""
        tip = self._ancestry.tip
        forks = {merge.id: self._ancestry.fork(merge.id) for merge in merges}
        since = {fork: await self._commits_since(fork) for fork in set(forks.values())}
        commits = {merge.id: await self._own_commits(merge) for merge in merges}
        wanted = [*commits, *(commit.id for own in commits.values() for commit in own)]
        candidates = self._ancestry.commits.keys() & set().union(*since.values())
        copies = await diffs.patch_equivalents(self._repo, wanted, candidates)
        found = set()
        for merge, own in commits.items():
            needed = [commit.id for commit in own if self._has_patch(commit)]
            held = {id for id in (merge, *needed) if not since[forks[merge]].isdisjoint([id, *copies.get(id, ())])}
            is_too_old_to_list = not forks[merge] and await self._repo.contains(tip, merge)
            if merge in held or (needed and held.issuperset(needed)) or is_too_old_to_list:
                found.add(merge)
        return found

    async def _commits_since(self, fork: str) -> set[str]:
        return set(await self._repo.commits_between(fork, self._ancestry.tip) if fork else self._ancestry.commits)

    async def _work_of(self, merge: Commit) -> list[str]:
        """Return the merge and its worker's commits, less those that the worker itself reverted."""
        own = await self._own_commits(merge)
        withdrawn = {id for commit in own for id in await self._reader.taken_back_by(commit)}
        return [merge.id, *(commit.id for commit in own if commit.id not in withdrawn)]

    async def _own_commits(self, merge: Commit) -> list[Commit]:
        ids = await self._repo.commits_between(merge.parents[0], merge.parents[-1])
        return [commit for commit in map(self._objects.commit, ids) if len(commit.parents) == 1]

    def _has_patch(self, commit: Commit) -> bool:
        parent = commit.parents[0]
        return not self._objects.has(parent) or self._objects.tree_id(parent) != self._objects.tree_id(commit.id)

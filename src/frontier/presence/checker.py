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
from frontier.presence.remerge import RemergeResult, remerge
from frontier.presence.reverts import RevertReader, RevertRecords


@dataclass(frozen=True)
class Absence:
    """A merge whose work has left the branch."""

    merge: str
    revert: str = ""  # empty if its commits are missing instead


class PresenceChecker:
    """Finds out which merges' work has left a tip."""

    def __init__(self, repo: Repo, ancestry: Ancestry) -> None:
        self.changes: dict[str, list[Change]] = {}  # by merge; filled by `find_absences`
        self._repo = repo
        self._objects = repo.objects
        self._ancestry = ancestry
        self._reader = RevertReader(repo)

    async def find_absences(self, merges: Sequence[Commit]) -> dict[str, Absence]:
        """Return the merges whose work has left the tip.

        If this clone lacks a merge's first parent, only a revert makes that merge absent.
        """
        with_parent = [merge for merge in merges if self._objects.has(merge.parents[0])]
        compared = await diffs.compare_all(self._repo, ((merge.parents[0], merge.id) for merge in with_parent))
        self.changes = {merge: changes for (_, merge), changes in compared.items()}
        records = await self._reader.read(self._ancestry.commits.values()) if merges else RevertRecords({}, {})
        gone = await self._find_reverted(merges, records)
        settled = {*gone, *records.declarations, *self._ancestry.commits}
        # The third question is the cheaper one, and mostly spares the search for patch-equivalents.
        lacking = [
            merge
            for merge in with_parent
            if merge.id not in settled and self.would_change(merge.id, self._ancestry.tip)
        ]
        in_history = await self._find_in_history(lacking)
        return gone | {merge.id: Absence(merge.id) for merge in lacking if merge.id not in in_history}

    def would_change(self, merge: str, commit: str) -> bool:
        """Return whether merging a merge's change into the commit would be clean, and change something."""
        result = remerge(self._objects, self.changes[merge], commit, self._ancestry.fork(merge))
        return result is RemergeResult.CLEAN_CHANGE

    async def was_present_at(self, merge: Commit, commit: str) -> bool:
        """Return whether another commit has the merge with no revert of it, or else has all of its change."""
        if not await self._repo.contains(commit, merge.id):
            changes = self.changes.get(merge.id)
            return changes is not None and remerge(self._objects, changes, commit) is RemergeResult.NO_CHANGE
        since = await self._repo.commits_between(merge.id, commit)
        records = await self._reader.read([self._objects.commit(id) for id in since])
        return records.reverts.keys().isdisjoint(await self._list_work(merge))

    async def _find_reverted(self, merges: Sequence[Commit], records: RevertRecords) -> dict[str, Absence]:
        """Return the merges whose work a standing revert takes back, with no declaration after that revert."""
        if not records.reverts:
            return {}
        work = {merge.id: await self._list_work(merge) for merge in merges}
        rewritten = [id for merge, ids in work.items() if merge not in self._ancestry.commits for id in ids]
        copies = await diffs.find_patch_equivalents(self._repo, rewritten, records.reverts)
        absences = {}
        for merge, ids in work.items():
            # What was reverted before the merge was made is an earlier build, though its patch may be the same.
            later = [copy for id in ids for copy in copies.get(id, ()) if not await self._repo.contains(merge, copy)]
            for revert in (revert for id in (*ids, *later) for revert in records.reverts.get(id, ())):
                if not any([await self._repo.contains(id, revert) for id in records.declarations.get(merge, ())]):
                    absences[merge] = Absence(merge, revert)
                    break
        return absences

    async def _find_in_history(self, merges: Sequence[Commit]) -> set[str]:
        """Return the merges whose commits the tip has one by one, as after a rebase, or as one, as after a squash."""
        tip = self._ancestry.tip
        forks = {merge.id: self._ancestry.fork(merge.id) for merge in merges}
        since = {fork: await self._commits_since(fork) for fork in set(forks.values())}
        commits = {merge.id: await self._list_merged_commits(merge) for merge in merges}
        wanted = [*commits, *(commit.id for merged in commits.values() for commit in merged)]
        candidates = self._ancestry.commits.keys() & set().union(*since.values())
        copies = await diffs.find_patch_equivalents(self._repo, wanted, candidates)
        in_history = set()
        for merge, merged in commits.items():
            needed = [commit.id for commit in merged if self._has_patch(commit)]
            on_tip = {id for id in (merge, *needed) if not since[forks[merge]].isdisjoint([id, *copies.get(id, ())])}
            is_too_old_to_list = not forks[merge] and await self._repo.contains(tip, merge)
            if merge in on_tip or (needed and on_tip.issuperset(needed)) or is_too_old_to_list:
                in_history.add(merge)
        return in_history

    async def _commits_since(self, fork: str) -> set[str]:
        """Return the tip's commits that come after a fork point, or all the listed ones if there is none."""
        return set(await self._repo.commits_between(fork, self._ancestry.tip) if fork else self._ancestry.commits)

    async def _list_work(self, merge: Commit) -> list[str]:
        """Return the merge and its worker's commits, less those that the worker itself reverted."""
        merged = await self._list_merged_commits(merge)
        withdrawn = {id for commit in merged for id in await self._reader.find_reverted_by(commit)}
        return [merge.id, *(commit.id for commit in merged if commit.id not in withdrawn)]

    async def _list_merged_commits(self, merge: Commit) -> list[Commit]:
        """Return the commits that a merge brought in, less any merges among them."""
        ids = await self._repo.commits_between(merge.parents[0], merge.parents[-1])
        return [commit for commit in map(self._objects.commit, ids) if len(commit.parents) == 1]

    def _has_patch(self, commit: Commit) -> bool:
        """Return whether a commit changes anything, or may do so because this clone lacks its parent."""
        parent = commit.parents[0]
        return not self._objects.has(parent) or self._objects.tree_id(parent) != self._objects.tree_id(commit.id)

"""What commit messages record: that a commit was reverted, or that the user counts a merge as done anyway."""

import functools
import re
from collections.abc import Collection
from dataclasses import dataclass

from frontier.git.objects import Commit
from frontier.git.repo import Repo
from frontier.model.assignments import DONE_TRAILER, UNDO_TRAILER
from frontier.presence.ancestry import is_landing

# `git revert` writes this in every language, and `frontier undo` says "merge". A squash may indent either line.
_REVERT = re.compile(
    rf"^ *(?:This reverts (?:commit|merge)|{UNDO_TRAILER}:) ([0-9a-f]{{4,40}})\b"
    r"(?:.*, reversing\n *changes made to ([0-9a-f]{4,40})\b)?",
    re.MULTILINE,
)
_DONE = re.compile(rf"^ *{DONE_TRAILER}:((?: +[0-9a-f]{{7,40}}\b)+)", re.MULTILINE)


@dataclass(frozen=True)
class RevertRecords:
    """The reverts and declarations of a history that have not been reverted themselves."""

    reverts: dict[str, list[str]]  # the ids of the reverts, by the commit that they revert
    declarations: dict[str, list[str]]  # the ids of the declaring commits, by the merge that they count as done


class RevertReader:
    """Reads reverts and declarations from commit messages."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._reverted_by: dict[str, set[str]] = {}

    async def read(self, commits: Collection[Commit]) -> RevertRecords:
        """Return the records that stand among these commits."""
        reverts = [commit for commit in commits if _REVERT.search(commit.message)]
        reverts_of = await self._map_reverts(reverts, commits)

        @functools.cache
        def stands(id: str) -> bool:
            return not any(map(stands, reverts_of.get(id, ())))

        standing = {id: ids for id, others in reverts_of.items() if (ids := list(filter(stands, others)))}
        declared: dict[str, list[str]] = {}
        for commit in commits:
            for name in " ".join(_DONE.findall(commit.message)).split():
                if stands(commit.id):
                    declared.setdefault(self._repo.objects.resolve_abbreviation(name), []).append(commit.id)
        return RevertRecords(standing, declared)

    async def find_reverted_by(self, commit: Commit) -> set[str]:
        """Return the commits that a commit reverts. A merge is reverted with every commit that it brought."""
        if commit.id not in self._reverted_by:
            objects = self._repo.objects
            reverted: set[str] = set()
            for name, mainline in _REVERT.findall(commit.message):
                if not (target := objects.resolve_abbreviation(name)):
                    continue
                reverted.add(target)
                parents = objects.commit(target).parents
                if len(parents) > 1:
                    reverted.update(
                        await self._repo.commits_between(objects.resolve_abbreviation(mainline) or parents[0], target)
                    )
            self._reverted_by[commit.id] = reverted
        return self._reverted_by[commit.id]

    async def _map_reverts(self, reverts: list[Commit], commits: Collection[Commit]) -> dict[str, list[str]]:
        """Return the reverts of each commit, whether they stand or not."""
        history = {commit.id for commit in commits}
        # A rebase gives a commit a new id, while its revert goes on naming the old one. The message of a revert or of
        # a landing says exactly what it is, so that finds the copy.
        by_message: dict[str, list[str]] = {}
        for commit in (*reverts, *filter(is_landing, commits)):
            by_message.setdefault(commit.message, []).append(commit.id)
        reverts_of: dict[str, list[str]] = {}
        for revert in reverts:
            for id in await self.find_reverted_by(revert):
                same_message = [] if id in history else by_message.get(self._repo.objects.commit(id).message, [])
                copies = [other for other in same_message if await self._repo.contains(revert.id, other)]
                for undone in (id, *copies):
                    reverts_of.setdefault(undone, []).append(revert.id)
        return reverts_of

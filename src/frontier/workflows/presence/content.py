"""Which merges have left none of their work at a tip.

Content decides, since a squash keeps the work without the merge, and a revert keeps the merge without the work.
Nearly always the tip plainly shows it. Where it does not, the tip alone cannot tell a rewrite from a revert, so each
path is followed through the commits since. A merge is gone if some path of it was undone and none was kept.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from frontier.git import diffs
from frontier.git.objects import Change, Commit
from frontier.git.repo import Repo
from frontier.model.assignments import BASE_TRAILER
from frontier.workflows.presence.ancestry import Ancestry
from frontier.workflows.presence.lines import FileWork, Texts


class Fate(Enum):
    KEPT = auto()  # as it was, rewritten, or moved
    UNDONE = auto()
    MOOT = auto()  # it tells nothing, as when a later landing took it out


class Contents:
    def __init__(self, repo: Repo, ancestry: Ancestry) -> None:
        self.changes: dict[str, list[Change]] = {}  # by merge
        self._repo = repo
        self._objects = repo.objects
        self._ancestry = ancestry
        self._texts = Texts(repo.objects)
        self._works: dict[Change, FileWork] = {}
        self._changed_by: dict[str, list[tuple[Commit, Change]]] = defaultdict(list)  # by path, oldest first
        self._steps: dict[diffs.Pair, dict[str, Change]] = {}
        self._followed: dict[tuple[str, str], Fate] = {}
        self._gone: set[str] = set()  # so far, which is of all the later merges
        self._superseded: set[tuple[str, str]] = set()  # likewise, by merge and path
        self._holders: dict[bytes, set[str]] | None = None

    async def gone(self, merges: Sequence[Commit]) -> set[str]:
        """`merges` are newest first. One whose objects this clone lacks is not gone."""
        merges = [merge for merge in merges if self._objects.has(merge.parents[0])]
        compared = await diffs.compare_all(self._repo, ((merge.parents[0], merge.id) for merge in merges))
        self.changes = {merge: changes for (_, merge), changes in compared.items()}
        doubtful = [merge for merge in merges if not self._plainly_shows(merge)]
        if not doubtful:
            return set()
        for merge in reversed(merges):
            for change in self.changes[merge.id]:
                self._changed_by[change.path].append((merge, change))
        await self._read_steps(merges)
        for merge in doubtful:
            if self._is_gone(merge):
                self._gone.add(merge.id)
        return self._gone

    def shows_at(self, merge: str, commit: str) -> bool:
        """Whether another commit plainly has some of a merge's work."""
        return any(self._shows(change, commit) for change in self.changes.get(merge, ()))

    def _work(self, change: Change) -> FileWork:
        if change not in self._works:
            self._works[change] = FileWork(self._texts, change)
        return self._works[change]

    def _shows(self, change: Change, commit: str) -> bool:
        version = self._objects.entry(commit, change.path)
        if version in (change.old, change.new):  # no need to read it
            return version == change.new
        return self._work(change).shows_in(version)

    def _plainly_shows(self, merge: Commit) -> bool:
        fork = self._ancestry.fork(merge.id)
        for change in self.changes[merge.id]:
            if not self._shows(change, self._ancestry.tip):
                continue
            # After a reset, a file that one ticket made and the next deleted is absent too.
            if fork in (merge.id, "") or not self._shows(change, fork):
                return True
        return False

    async def _read_steps(self, merges: Sequence[Commit]) -> None:
        pairs: set[diffs.Pair] = set()
        for merge in merges:
            for pair in self._ancestry.route(self._ancestry.fork(merge.id)):
                if pair in pairs:
                    break
                pairs.add(pair)
        for pair, changes in (await diffs.compare_all(self._repo, pairs)).items():
            self._steps[pair] = {change.path: change for change in changes}

    def _is_gone(self, merge: Commit) -> bool:
        changes = self.changes[merge.id]
        self._superseded |= {(merge.id, change.path) for change in changes if self._is_superseded(merge, change)}
        undone = [change for change in changes if self._is_undone(merge, change)]
        if not undone or any(self._follow(merge, change) is Fate.KEPT for change in changes):
            return False
        return not self._has_moved(merge, undone)

    def _is_undone(self, merge: Commit, change: Change) -> bool:
        return (merge.id, change.path) not in self._superseded and self._follow(merge, change) is Fate.UNDONE

    def _follow(self, merge: Commit, change: Change) -> Fate:
        key = merge.id, change.path
        if key not in self._followed:
            self._followed[key] = self._fate(merge, change)
        return self._followed[key]

    def _fate(self, merge: Commit, change: Change) -> Fate:
        fork = self._ancestry.fork(merge.id)
        if not fork:  # no history to go by
            return Fate.UNDONE if self._objects.entry(self._ancestry.tip, change.path) == change.old else Fate.KEPT
        if fork == merge.id:
            fate = Fate.KEPT
        elif self._shows(change, fork):
            fate = Fate.MOOT
        else:
            fate = Fate.UNDONE
        base = merge.trailer(BASE_TRAILER)
        at_base = self._objects.entry(base, change.path) if self._objects.is_commit(base) else change.old
        for step, by_frontier in self._steps_on(change.path, fork):
            work = self._work(change)
            if fate is Fate.KEPT:
                if work.is_undone_by(step, at_base):
                    fate = Fate.MOOT if by_frontier else Fate.UNDONE
            elif work.is_brought_by(step) or (not by_frontier and work.is_done_over_by(step)):
                fate = Fate.KEPT
        return fate

    def _steps_on(self, path: str, start: str) -> Iterator[tuple[Change, bool]]:
        for pair in self._ancestry.route(start):
            if step := self._steps[pair].get(path):
                yield step, pair[1] in self._ancestry.landings

    def _is_superseded(self, merge: Commit, change: Change) -> bool:
        """Whether a later landing took this out, and still stands. After a squash, no step on the branch shows that."""
        changed_by = self._changed_by[change.path]
        position = next(n for n, (other, _) in enumerate(changed_by) if other is merge)
        work = self._work(change)
        for later, step in changed_by[position + 1 :]:
            if work.shows_in(step.old) and not work.shows_in(step.new):
                if later.id not in self._gone and not self._is_undone(later, step):
                    return True
                work = self._work(step)  # which a third may have taken out in its turn
        return False

    def _has_moved(self, merge: Commit, undone: list[Change]) -> bool:
        """Whether people have put most of its lines into other files. What other tickets wrote is their own."""
        fork = self._ancestry.fork(merge.id)
        if not fork:
            return False
        own = {change.path for change in undone}
        lines = {line for change in undone for line in self._work(change).added}
        holders = {path for line in lines for path in self._holders_of(line)} - own
        moved: set[bytes] = set()
        for path in holders:
            for step, by_frontier in self._steps_on(path, fork):
                if not by_frontier and not self._is_a_landings(step):
                    before, after = self._texts.counts(step.old), self._texts.counts(step.new)
                    moved |= {line for line in lines if after[line] > before[line] and path in self._holders_of(line)}
        return 2 * len(moved) > len(lines)

    def _is_a_landings(self, step: Change) -> bool:
        """As when a squash or a rebase makes another ticket's change again."""
        return any(change.new == step.new for _, change in self._changed_by.get(step.path, ()))

    def _holders_of(self, line: bytes) -> set[str]:
        """The files that have this line at the tip, among those that people have changed."""
        if self._holders is None:
            self._holders = defaultdict(set)
            by_people = (step for (_, commit), step in self._steps.items() if commit not in self._ancestry.landings)
            for path in {path for step in by_people for path in step}:
                for held in self._texts.lines(self._objects.entry(self._ancestry.tip, path)):
                    self._holders[held].add(path)
        return self._holders.get(line, set())

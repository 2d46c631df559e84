"""Which merges have left none of their work at a tip.

Content decides, since a squash keeps the work without the merge, and a revert keeps the merge without the work.
Nearly always the tip plainly shows it. Where it does not, the tip alone cannot tell a rewrite from a revert, so each
path is followed through the commits since. A merge goes when some path of it is undone and none is kept. It then stays
gone until most of its work returns.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Turn:
    """What became of one path of a merge, and at which commit."""

    commit: str
    fate: Fate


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
        self._followed: dict[tuple[str, str], list[Turn]] = {}
        self._gone: set[str] = set()  # of the merges looked at so far, which go newest first
        self._superseded: set[tuple[str, str]] = set()  # of those same merges, by merge and path
        self._gone_at: dict[str, set[str]] = {}  # by merge: the commits at which it was gone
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
        """Whether another commit plainly has some of a merge's work, and not just by chance after it had gone."""
        if commit in self._gone_at.get(merge, ()):
            return False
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
        """All of it must show, since a part may have come back by chance after a revert."""
        changes = self.changes[merge.id]
        if not all(self._shows(change, self._ancestry.tip) for change in changes):
            return False
        fork = self._ancestry.fork(merge.id)
        # After a reset, a file that one ticket made and the next deleted is absent too.
        return fork in (merge.id, "") or not all(self._shows(change, fork) for change in changes)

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
        if not undone:
            return False
        gone_at = self._commits_without(merge)
        if self._ancestry.tip not in gone_at or self._has_moved(merge, undone):
            return False
        self._gone_at[merge.id] = gone_at
        return True

    def _commits_without(self, merge: Commit) -> set[str]:
        """The commits on the way to the tip at which the merge was gone."""
        turns: dict[str, dict[Change, Turn]] = defaultdict(dict)
        for change in self.changes[merge.id]:
            for turn in self._follow(merge, change):
                if turn.fate is Fate.UNDONE and (merge.id, change.path) in self._superseded:
                    turn = Turn(turn.commit, Fate.MOOT)
                turns[turn.commit][change] = turn
        start = self._ancestry.fork(merge.id) or self._ancestry.tip
        latest: dict[Change, Turn] = {}
        is_gone = False
        found = set()
        for commit in (start, *(child for _, child in self._ancestry.route(start))):
            if commit in turns:
                latest |= turns[commit]
                fates = {turn.fate for turn in latest.values()}
                if Fate.UNDONE not in fates:
                    is_gone = False
                elif Fate.KEPT not in fates:
                    is_gone = True
                elif self._is_mostly_back(latest):
                    is_gone = False
            if is_gone:
                found.add(commit)
        return found

    def _is_mostly_back(self, latest: dict[Change, Turn]) -> bool:
        """A part that another ticket needed as well, such as a lock file, is that ticket's own, however long it is."""
        back = lacking = 0
        for change, turn in latest.items():
            if turn.fate is Fate.UNDONE:
                lacking += self._work(change).size
            elif turn.fate is Fate.KEPT and turn.commit not in self._ancestry.landings:
                back += self._work(change).size
        return back > lacking

    def _is_undone(self, merge: Commit, change: Change) -> bool:
        return (merge.id, change.path) not in self._superseded and self._follow(merge, change)[-1].fate is Fate.UNDONE

    def _follow(self, merge: Commit, change: Change) -> list[Turn]:
        key = merge.id, change.path
        if key not in self._followed:
            self._followed[key] = list(self._turns(merge, change))
        return self._followed[key]

    def _turns(self, merge: Commit, change: Change) -> Iterator[Turn]:
        """How the path starts out, and then each change of its fate."""
        fork = self._ancestry.fork(merge.id)
        if not fork:  # no history to go by
            tip = self._ancestry.tip
            yield Turn(tip, Fate.UNDONE if self._objects.entry(tip, change.path) == change.old else Fate.KEPT)
            return
        if fork == merge.id:
            fate = Fate.KEPT
        elif self._shows(change, fork):
            fate = Fate.MOOT
        else:
            fate = Fate.UNDONE
        yield Turn(fork, fate)
        base = merge.trailer(BASE_TRAILER)
        at_base = self._objects.entry(base, change.path) if self._objects.is_commit(base) else change.old
        for step, commit in self._steps_on(change.path, fork):
            work = self._work(change)
            by_frontier = commit in self._ancestry.landings
            if fate is Fate.KEPT:
                if work.is_undone_by(step, at_base):
                    fate = Fate.MOOT if by_frontier else Fate.UNDONE
                    yield Turn(commit, fate)
            elif work.is_brought_by(step) or (not by_frontier and work.is_done_over_by(step)):
                fate = Fate.KEPT
                yield Turn(commit, fate)

    def _steps_on(self, path: str, start: str) -> Iterator[tuple[Change, str]]:
        """Each with the commit that made it."""
        for pair in self._ancestry.route(start):
            if step := self._steps[pair].get(path):
                yield step, pair[1]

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
            for step, commit in self._steps_on(path, fork):
                if commit not in self._ancestry.landings and not self._is_a_landings(step):
                    before, after = self._texts.counts(step.old), self._texts.counts(step.new)
                    moved |= {line for line in lines if after[line] > before[line] and path in self._holders_of(line)}
        for change in undone:
            if self._was_renamed(merge, change):
                moved |= self._work(change).added
        return 2 * len(moved) > len(lines)

    def _was_renamed(self, merge: Commit, change: Change) -> bool:
        """Whether the commit that deleted the file made one much like it. A new name may be in each of its lines."""
        undoing = self._follow(merge, change)[-1].commit
        route = self._ancestry.route(self._ancestry.fork(merge.id))
        steps = next((self._steps[pair] for pair in route if pair[1] == undoing), {})
        deletion = steps.get(change.path)
        if deletion is None or deletion.new:
            return False
        own = {other.path for other in self.changes[merge.id]}
        made = (step for step in steps.values() if not step.old and step.path not in own)
        return any(
            self._work(change).is_reworded_in(deletion.old, step.new)
            and not self._is_a_landings(step)
            and self._is_still_there(step)
            for step in made
        )

    def _is_still_there(self, made: Change) -> bool:
        """A file that people made, in its place or moved on."""
        if self._objects.entry(self._ancestry.tip, made.path):
            return True
        lines = self._work(made).added
        return 2 * len([line for line in lines if self._holders_of(line)]) > len(lines)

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

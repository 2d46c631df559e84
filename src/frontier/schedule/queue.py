"""The queue: candidates tested side by side, each on top of those ahead, and landed in order.

A result belongs to the exact commits under it. So when a candidate has a setback, those behind it go back to the
line and are merged again without it, and its own setback counts only once everything ahead of it has landed.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from frontier.schedule.messages import Advance, Cancel, Cause, Instruction, Notice, Passed, Setback, Step

_AT_THE_FRONT = {Step.APPROVE, Step.LAND, Step.HOLD}
_RUNS_CODE = {Step.TEST, Step.JUDGE}


@dataclass(frozen=True)
class Entry:
    """A finished branch that wants to land."""

    ticket: str
    head: str
    steps: tuple[Step, ...]
    exclusive: frozenset[str] = frozenset()
    after: Setback | None = None


@dataclass(eq=False)
class Candidate:
    entry: Entry
    lane: int
    onto: str
    steps: deque[Step]  # the first is running, or next
    exclusive: frozenset[str]
    after: Setback | None
    commit: str = ""
    crowded: bool = False  # another lane ran code while this one did
    setback: Setback | None = None


@dataclass
class Queue:
    base: str  # the latest accepted commit
    lanes: int
    line: deque[Entry] = field(default_factory=deque)  # waiting for a lane
    candidates: list[Candidate] = field(default_factory=list)
    running: dict[int, Candidate] = field(default_factory=dict)  # by lane; a cancelled one stays until its job ends
    suspect: Entry | None = None  # was red in a crowd, and must be tested alone

    def current(self, lane: int) -> Candidate | None:
        """The lane's job has ended. Returns its candidate, unless that was cancelled."""
        candidate = self.running.pop(lane)
        return candidate if candidate in self.candidates else None

    def passed(self, candidate: Candidate, event: Passed) -> Iterator[Instruction]:
        step = candidate.steps.popleft()
        if step is Step.MERGE:
            candidate.commit = event.commit
            candidate.exclusive |= set(event.exclusive)
        elif step is Step.TEST and candidate.entry is self.suspect:
            self.suspect, self.lanes = None, 1
            yield Notice(f"{event.ticket} was red beside other lanes and green alone. Using one lane from here on.")
        elif not candidate.steps:
            self.base = event.commit
            self.candidates.remove(candidate)

    def set_back(self, candidate: Candidate, setback: Setback) -> Iterator[Instruction]:
        position = self.candidates.index(candidate)
        if setback.cause is Cause.MOVED:
            self.base = setback.detail
            yield Notice("The branch has new commits of yours. Candidates are merged again on top of them.")
            yield from self._rebuild(position)
        elif setback.cause is Cause.RED and candidate.crowded:
            yield from self._rebuild(position)
            self.suspect = candidate.entry
        else:
            candidate.setback = setback
            yield from self._rebuild(position + 1)

    def thrown_out(self) -> Iterator[Setback]:
        """The setbacks that now count: nothing unaccepted is under them."""
        while self.candidates and (setback := self.candidates[0].setback):
            del self.candidates[0]
            yield setback

    def advance(self, taken: Iterable[str]) -> Iterator[Instruction]:
        """Start every step that can start. `taken` are the Exclusive names that workers hold."""
        self._admit()
        busy = {name for c in self.running.values() if c.steps[0] in _RUNS_CODE for name in c.exclusive}.union(taken)
        ahead: list[Candidate] = []
        for candidate in self.candidates:
            if candidate.setback:
                continue
            if candidate.lane not in self.running and self._may_start(candidate, ahead, busy):
                yield self._start(candidate, ahead)
                if candidate.steps[0] in _RUNS_CODE:
                    busy |= candidate.exclusive
            ahead.append(candidate)

    def reserved(self) -> set[str]:
        """Exclusive names that no worker may take: one that did would hold up the whole queue."""
        holders: list[Entry | Candidate] = [*self.line, *self.candidates, *self.running.values()]
        return {name for holder in holders for name in holder.exclusive}

    def _admit(self) -> None:
        live = [c for c in self.candidates if not c.setback]
        if not self.line or any(c.steps[0] is Step.MERGE or c.entry is self.suspect for c in live):
            return
        if self.line[0] is self.suspect and (self.candidates or self.running):
            return
        used = {c.lane for c in live} | set(self.running)
        if len(used) < self.lanes:
            entry = self.line.popleft()
            lane = min(set(range(1, len(used) + 2)) - used)
            onto = next((c.commit for c in reversed(live) if c.commit), self.base)
            self.candidates.append(Candidate(entry, lane, onto, deque(entry.steps), entry.exclusive, entry.after))

    def _may_start(self, candidate: Candidate, ahead: list[Candidate], busy: set[str]) -> bool:
        step = candidate.steps[0]
        if step in _AT_THE_FRONT:
            return not ahead
        if step in _RUNS_CODE and candidate.exclusive & busy:
            return False
        # Judges and reviewers cost money, so they wait until all that is under them is green.
        return step in (Step.MERGE, Step.TEST) or not any(Step.TEST in c.steps for c in ahead)

    def _start(self, candidate: Candidate, ahead: list[Candidate]) -> Advance:
        step, entry = candidate.steps[0], candidate.entry
        if step in _RUNS_CODE:
            for other in self.running.values():
                if other.steps[0] in _RUNS_CODE:
                    other.crowded = candidate.crowded = True
        self.running[candidate.lane] = candidate
        under = tuple(c.entry.ticket for c in ahead if c.commit)
        commits = (self.base, candidate.onto, entry.head, candidate.commit)
        return Advance(entry.ticket, candidate.lane, step, *commits, under, candidate.after)

    def _rebuild(self, position: int) -> Iterator[Instruction]:
        self.suspect = None  # what was under it has changed, so its red says nothing
        while len(self.candidates) > position:
            candidate = self.candidates.pop()
            self.line.appendleft(candidate.entry)
            if self.running.get(candidate.lane) is candidate:
                yield Cancel(candidate.entry.ticket, candidate.lane)

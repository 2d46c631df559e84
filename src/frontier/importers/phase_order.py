"""Which phase waits for which. Stories run side by side, unless the text says that one needs another."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from frontier.importers.phases import STORY, TASK, Phase
from frontier.tickets import words
from frontier.tickets.markdown import Block

_NEEDS = re.compile(
    r"(?i)\b(?:depend(?:s|ent|ency|encies)?|after|requires?|needs?|blocked by|prerequisites?|builds? (?:up)?on"
    r"|waits? (?:on|for)|extends?|reuses?|uses|integrates? with)\b|依赖|依存"
)
_ENABLES = re.compile(r"(?i)\b(?:(?:un)?blocks|before)\b|→|->")
_SOFT = re.compile(r"(?i)\b(?:no|not|none|never|without|may|might|optional\w*|ideally|independent\w*|parallel)\b")
_CLAUSE = re.compile(r"[.;。]\s|\s[—–-]\s(?!US\d|T\d)|\b(?:but|though|although)\b")
_RANGE = r"\s?(?:[–—-]|\.\.|to|through)\s?"
_NUMBER = r"\d{1,3}(?:\.\d+)?[a-z]?\b"
_MORE = rf"(?:(?:\s?\([^()]{{0,60}}\))?(?:{_RANGE}|\s?(?:,? and|[,&/+])\s?)(?:US|Phase )?{_NUMBER}){{0,50}}"
_STORIES = re.compile(rf"\b{STORY}{_MORE}")
_PHASES = re.compile(rf"(?i)\bphases? {_NUMBER}{_MORE}")
_EVERYTHING = re.compile(
    r"(?i)\b(?:all|every)\b(?: \w+){0,3} (?:stor(?:y|ies)|phases?|US)\b"
    r"|\b(?:everything|all(?: of)? the) (?:above|before)"
    r"|\b(?:previous|prior|preceding|earlier) (?:user )?(?:phases|stories)"
)
_PREVIOUS = re.compile(r"(?i)\b(?:previous|prior|preceding) (?:user )?(?:phase|story)\b")
_SURELY_A_NEED = re.compile(r"(?i)depends\b|blocked by|(?:(?<=^\*\*)|^)dependenc\w+\**:")
_STATES_A_NEED = re.compile(rf"{_SURELY_A_NEED.pattern}|depend(?:ent)?\b|requires|waits? |after|依赖|依存")


@dataclass(frozen=True)
class PhaseOrder:
    """Phases go by their place in the file."""

    blockers: list[set[int]]  # for each phase, those that it waits for
    refused: list[tuple[int, int]]  # stated needs that would have made a cycle
    unmatched: dict[int, str]  # by line: sentences that state a dependency, and name no phase or a missing one


def order_of(phases: Sequence[Phase], prose: list[Block]) -> PhaseOrder:
    import networkx as nx

    order = _Order(phases)
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(len(phases)))
    graph.add_edges_from((n, other) for n in range(len(phases)) for other in order.by_place(n))
    stated = {edge for n, phase in enumerate(phases) for edge in order.stated(phase.blocks, n)}
    stated |= {*order.stated(prose, None), *order.in_tables(prose)}
    refused = []
    # The file's own order wins, so needs that point back go in first.
    for waiting, needed in sorted(stated, key=lambda edge: (edge[1] > edge[0], edge)):
        if waiting == needed or (needed < waiting and not (order.stories[waiting] and order.stories[needed])):
            continue  # their places already say so
        if nx.has_path(graph, needed, waiting):
            refused.append((waiting, needed))
        else:
            graph.add_edge(waiting, needed)
    return PhaseOrder([set(graph[n]) for n in range(len(phases))], refused, order.unmatched)


class _Order:
    def __init__(self, phases: Sequence[Phase]) -> None:
        self.phases = phases
        self.stories = [phase.stories for phase in phases]
        self.names = [_name(phase) for phase in phases]
        self.unmatched: dict[int, str] = {}
        self.tasks: dict[str, int] = {}
        for n, phase in enumerate(phases):
            boxes = " ".join(block.text[:16] for block in phase.blocks if block.box)
            for task in phase.tasks:  # a list item may only mention a task that has its box elsewhere
                if task in boxes or task not in self.tasks:
                    self.tasks[task] = n

    def by_place(self, place: int) -> Iterator[int]:
        """A phase that is no story waits for all before it, and all after it wait for it."""
        every = not self.stories[place]
        for n in reversed(range(place)):
            if every or not self.stories[n] or self.stories[n] & self.stories[place]:
                yield n
            if not self.stories[n]:
                if not self.phases[n].done:
                    return
                every = True  # a done phase does not pass on the wait for those before it

    def stated(self, blocks: Sequence[Block], own: int | None) -> Iterator[tuple[int, int]]:
        """Pairs of a phase and one that it needs, from the text of the phase `own` or from that outside all."""
        for block in blocks:
            for line, text in _sentences(block):
                subject = {own} if own is not None else self.named(text.partition(":")[0][:80])
                if own is not None and block.box and not _SOFT.search(text) and not _ENABLES.search(text):
                    tasks = re.findall(rf"\b{TASK}\b", text)
                    yield from ((own, self.tasks[task]) for task in tasks if self.tasks.get(task, own) < own)
                for clause in _CLAUSE.split(text):
                    yield from self.in_clause(clause, subject, own is None, line)

    def in_clause(self, clause: str, subject: set[int], names_subject: bool, line: int) -> Iterator[tuple[int, int]]:
        if "if needed" in clause:
            return
        for word in _NEEDS.finditer(clause):
            before = clause[: word.start()]
            rest, *softened = _SOFT.split(clause[word.end() :])
            after = _ENABLES.split(rest)[0]
            if _SOFT.search(re.split(r"[,:(]", before)[-1][-30:].replace("parallel", "")):
                continue
            lead = _NEEDS.split(before)[0].rpartition(":")[2]
            waiting = (self.named(lead) if names_subject else set()) or subject
            yield from ((n, needed) for n in waiting for needed in self.needed(after, n))
            # Within a phase, "after" and "requires" are mostly about what the code does.
            stated = (_STATES_A_NEED if names_subject else _SURELY_A_NEED).match(clause, word.start())
            matched = waiting and (self.needed(after, max(waiting)) or _EVERYTHING.search(after))
            if (stated and not matched and words.WORD.search(after) and not softened) or self.names_missing(after):
                self.unmatched.setdefault(line, clause)
        if not _SOFT.search(clause):
            steps = [self.named(_NEEDS.split(part)[0]) for part in _ENABLES.split(clause)]
            for first, then in zip([steps[0] or subject, *steps[1:]], steps[1:], strict=False):
                yield from ((waiting, needed) for waiting in then for needed in first if needed < waiting)

    def in_tables(self, blocks: Sequence[Block]) -> Iterator[tuple[int, int]]:
        columns: list[int] = []
        for row in (block for block in blocks if block.kind == "row"):
            cells = row.text.split("|")
            if not row.depth:
                columns = [n for n, cell in enumerate(cells) if n and _NEEDS.search(cell)]
                continue
            said = " ".join(_SOFT.split(cell)[0] for column in columns for cell in cells[column:][:1])
            pairs = [(waiting, n) for waiting in self.named(cells[0]) for n in self.needed(said, waiting)]
            states_a_need = words.WORD.search(said) and not words.NONE.match(said.strip())
            if (states_a_need and not pairs) or self.names_missing(said):
                self.unmatched.setdefault(row.line, row.text)
            yield from pairs

    def needed(self, text: str, waiting: int) -> set[int]:
        if _EVERYTHING.search(text):
            return set(range(waiting))
        return self.named(text) | ({waiting - 1} if waiting and _PREVIOUS.search(text) else set())

    def named(self, text: str) -> set[int]:
        """The places of the phases that the text names: by task, by story, as "Phase 3" or by their name."""
        found = {self.tasks[task] for task in re.findall(rf"\b{TASK}\b", text) if task in self.tasks}
        for ends in re.findall(rf"\b({TASK}){_RANGE}({TASK})\b", text):
            if set(ends) <= self.tasks.keys():
                found.update(range(self.tasks[ends[0]], self.tasks[ends[1]]))
        stories, labels = _numbers(text)
        found |= {n for n, phase in enumerate(self.phases) if self.stories[n] & stories or phase.label in labels}
        said = f" {words.key(text)}"
        return found or {n for n, name in enumerate(self.names) if name and f" {name}" in said}

    def names_missing(self, text: str) -> bool:
        stories, labels = _numbers(text)
        return bool(stories.difference(*self.stories) or labels - {phase.label for phase in self.phases})


def _sentences(block: Block) -> Iterator[tuple[int, str]]:
    """A diagram is not read, but for its lines that say "depends on" in words."""
    if block.kind in ("text", "heading"):
        yield block.line, block.text[:5000]
    elif block.kind == "fence":
        yield from ((n, line[:5000]) for n, line in enumerate(block.lines, block.line) if "depends on" in line.lower())


def _name(phase: Phase) -> str:
    """What prose calls a phase: "foundation" for "Foundational (Blocking Prerequisites)", or a story's title."""
    name = words.key(re.sub(rf"(?i){STORY}", "", re.split(r"[(&]", phase.name)[0]))
    return name if phase.stories else name.partition(" ")[0].removesuffix("al")


def _numbers(text: str) -> tuple[set[str], set[str]]:
    """The stories and the phases that a text names by number, as in "User Story 1 + 5" and "Phases 2-4"."""
    stories: set[str] = set()
    labels: set[str] = set()
    for pattern, found in ((_STORIES, stories), (_PHASES, labels)):
        for match in pattern.finditer(text):
            # A number is of the kind that was last spelled out: "Phase 2 and US1, 3".
            listed = re.split(r"US" if found is labels else r"(?i)phase", re.sub(r"\([^()]*\)", "", match[0]))[0]
            found.update(re.findall(_NUMBER, listed.lower()))
            for whole, first, last in re.findall(rf"(\d+\.)?(\d+)(?={_RANGE}(?:US|Phase )?(?:\d+\.)?(\d+))", listed):
                found.update(f"{whole}{n}" for n in range(int(first), min(int(last), 999)))
    return stories, labels

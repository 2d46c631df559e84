"""Which phase waits for which. Stories run side by side, unless the text says that one needs another."""

import re
from collections.abc import Iterator, Sequence

from frontier.importers.phases import STORY, TASK, Phase
from frontier.tickets.markdown import Block

_NEEDS = re.compile(
    r"(?i)\b(?:depend(?:s|ent|ency|encies)?|after|requires?|needs?|blocked by|prerequisites?|builds? (?:up)?on"
    r"|waits? (?:on|for)|extends?|reuses?|uses|integrates? with)\b|依赖|依存"
)
_ENABLES = re.compile(r"(?i)\b(?:(?:un)?blocks|before)\b|→|->")
_SOFT = re.compile(r"(?i)\b(?:no|not|none|never|without|may|might|optional\w*|ideally|independent\w*|parallel)\b")
_CLAUSE = re.compile(r"[.;。]\s|\s[—–-]\s(?!US\d|T\d)|\b(?:but|though|although)\b")
_RANGE = r"\s?(?:[–—-]|\.\.|to|through)\s?"


def blockers_of(phases: Sequence[Phase], prose: list[Block]) -> tuple[list[set[int]], list[tuple[int, int]]]:
    """For each phase, the places of those that it waits for. Also the stated needs that would have made a cycle."""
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
        if waiting == needed or not (order.stories[waiting] and order.stories[needed]):
            continue
        if nx.has_path(graph, needed, waiting):
            refused.append((waiting, needed))
        else:
            graph.add_edge(waiting, needed)
    return [set(graph[n]) for n in range(len(phases))], refused


class _Order:
    def __init__(self, phases: Sequence[Phase]) -> None:
        self.phases = phases
        self.stories = [phase.stories for phase in phases]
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
        for block in (block for block in blocks if block.kind in ("text", "heading")):
            text = block.text[:5000]
            subject = {own} if own is not None else self.named(text.partition(":")[0][:80])
            if own is not None and block.box and not _SOFT.search(text) and not _ENABLES.search(text):
                tasks = re.findall(rf"\b{TASK}\b", text)
                yield from ((own, self.tasks[task]) for task in tasks if self.tasks.get(task, own) < own)
            for clause in _CLAUSE.split(text):
                yield from self.in_clause(clause, subject, own is None)

    def in_clause(self, clause: str, subject: set[int], names_subject: bool) -> Iterator[tuple[int, int]]:
        if "if needed" in clause:
            return
        for word in _NEEDS.finditer(clause):
            before = clause[: word.start()]
            after = _ENABLES.split(_SOFT.split(clause[word.end() :])[0])[0]
            if _SOFT.search(re.split(r"[,:(]", before)[-1][-30:].replace("parallel", "")):
                continue
            lead = _NEEDS.split(before)[0].rpartition(":")[2]
            named = self.named(lead) if names_subject else set()
            everything = re.search(r"(?i)\ball (?:\w+ ){0,2}stories", after)
            for waiting in named or subject:
                needed = range(waiting) if everything else self.named(after)
                yield from ((waiting, n) for n in needed)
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
            needed = {n for column in columns for cell in cells[column:][:1] for n in self.named(_SOFT.split(cell)[0])}
            yield from ((waiting, n) for waiting in self.named(cells[0]) for n in needed)

    def named(self, text: str) -> set[int]:
        """The places of the phases that the text names: by task, by story or as "Phase 3"."""
        found = {self.tasks[task] for task in re.findall(rf"\b{TASK}\b", text) if task in self.tasks}
        for ends in re.findall(rf"\b({TASK}){_RANGE}({TASK})\b", text):
            if set(ends) <= self.tasks.keys():
                found.update(range(self.tasks[ends[0]], self.tasks[ends[1]]))
        stories = set()
        for first, last, more in re.findall(
            rf"\b{STORY}(?:{_RANGE}(?:US)?(\d\d?)\b)?((?:(?:,| and| &|/) ?\d\b)*)", text
        ):
            stories |= {first, *re.findall(r"\d", more), *map(str, range(int(first), int(last or 0) + 1))}
        labels = re.findall(r"phase (\d+(?:\.\d+)?[a-z]?)\b", text.lower())
        return found | {n for n, phase in enumerate(self.phases) if self.stories[n] & stories or phase.label in labels}

"""Decides which phase waits for which. Stories run side by side, unless the text says that one needs another."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from frontier.importers.spec_kit_phases import STORY, TASK, Phase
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
    """The dependencies between phases, each of which is named by its index in the file."""

    blockers: list[set[int]]  # for each phase, the phases that it waits for
    refused: list[tuple[int, int]]  # stated needs that would have made a cycle
    unmatched: dict[int, str]  # by line: sentences that state a dependency, and name no phase or a missing one


def order_phases(phases: Sequence[Phase], prose: list[Block]) -> PhaseOrder:
    """Return the order that the phases' positions and text give.

    `prose` is the text about dependencies outside the phases.
    """
    import networkx as nx

    reader = _DependencyReader(phases)
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(len(phases)))
    graph.add_edges_from((n, other) for n in range(len(phases)) for other in reader.positional_blockers(n))
    stated = {edge for n, phase in enumerate(phases) for edge in reader.stated_dependencies(phase.blocks, n)}
    stated |= {*reader.stated_dependencies(prose, None), *reader.table_dependencies(prose)}
    refused = []
    # The file's own order wins, so needs that point back go in first.
    for waiting, needed in sorted(stated, key=lambda edge: (edge[1] > edge[0], edge)):
        if waiting == needed or (needed < waiting and not (reader.stories[waiting] and reader.stories[needed])):
            continue  # the phases' positions already give this order
        if nx.has_path(graph, needed, waiting):
            refused.append((waiting, needed))
        else:
            graph.add_edge(waiting, needed)
    return PhaseOrder([set(graph[n]) for n in range(len(phases))], refused, reader.unmatched)


class _DependencyReader:
    """Reads dependencies as pairs of indexes: a waiting phase, and a phase that it needs."""

    def __init__(self, phases: Sequence[Phase]) -> None:
        self.phases = phases
        self.stories = [phase.stories for phase in phases]
        self.names = [_prose_name(phase) for phase in phases]
        self.unmatched: dict[int, str] = {}
        self.tasks: dict[str, int] = {}
        for n, phase in enumerate(phases):
            boxes = " ".join(block.text[:16] for block in phase.blocks if block.box)
            for task in phase.tasks:  # a list item may only mention a task that has its box elsewhere
                if task in boxes or task not in self.tasks:
                    self.tasks[task] = n

    def positional_blockers(self, index: int) -> Iterator[int]:
        """Yield the phases that a phase waits for by position alone.

        A phase that is no story waits for all earlier phases, and all later phases wait for it.
        """
        every = not self.stories[index]
        for n in reversed(range(index)):
            if every or not self.stories[n] or self.stories[n] & self.stories[index]:
                yield n
            if not self.stories[n]:
                if not self.phases[n].done:
                    return
                every = True  # a done phase does not pass on the wait for those before it

    def stated_dependencies(self, blocks: Sequence[Block], own: int | None) -> Iterator[tuple[int, int]]:
        """Yield the dependencies that the blocks state. `own` is the phase that the blocks belong to, if any."""
        for block in blocks:
            for line, text in _readable_lines(block):
                subject = {own} if own is not None else self.named_phases(text.partition(":")[0][:80])
                if own is not None and block.box and not _SOFT.search(text) and not _ENABLES.search(text):
                    tasks = re.findall(rf"\b{TASK}\b", text)
                    yield from ((own, self.tasks[task]) for task in tasks if self.tasks.get(task, own) < own)
                for clause in _CLAUSE.split(text):
                    yield from self.clause_dependencies(clause, subject, own is None, line)

    def clause_dependencies(
        self, clause: str, subject: set[int], names_subject: bool, line: int
    ) -> Iterator[tuple[int, int]]:
        """Yield the dependencies in one clause, and record the clause if it states one that matches no phase.

        `subject` is the waiting phases, unless `names_subject` lets the clause name others.
        """
        if "if needed" in clause:
            return
        for word in _NEEDS.finditer(clause):
            before = clause[: word.start()]
            rest, *softened = _SOFT.split(clause[word.end() :])
            after = _ENABLES.split(rest)[0]
            if _SOFT.search(re.split(r"[,:(]", before)[-1][-30:].replace("parallel", "")):
                continue
            lead = _NEEDS.split(before)[0].rpartition(":")[2]
            waiting = (self.named_phases(lead) if names_subject else set()) or subject
            yield from ((n, needed) for n in waiting for needed in self.needed_phases(after, n))
            # Within a phase, "after" and "requires" are mostly about what the code does.
            stated = (_STATES_A_NEED if names_subject else _SURELY_A_NEED).match(clause, word.start())
            matched = waiting and (self.needed_phases(after, max(waiting)) or _EVERYTHING.search(after))
            if (stated and not matched and words.WORD.search(after) and not softened) or self.names_missing_phase(
                after
            ):
                self.unmatched.setdefault(line, clause)
        if not _SOFT.search(clause):
            steps = [self.named_phases(_NEEDS.split(part)[0]) for part in _ENABLES.split(clause)]
            for first, then in zip([steps[0] or subject, *steps[1:]], steps[1:], strict=False):
                yield from ((waiting, needed) for waiting in then for needed in first if needed < waiting)

    def table_dependencies(self, blocks: Sequence[Block]) -> Iterator[tuple[int, int]]:
        """Yield the dependencies in tables that have a column such as "Depends on"."""
        columns: list[int] = []
        for row in (block for block in blocks if block.kind == "row"):
            cells = row.text.split("|")
            if not row.depth:
                columns = [n for n, cell in enumerate(cells) if n and _NEEDS.search(cell)]
                continue
            text = " ".join(_SOFT.split(cell)[0] for column in columns for cell in cells[column:][:1])
            pairs = [(waiting, n) for waiting in self.named_phases(cells[0]) for n in self.needed_phases(text, waiting)]
            states_a_need = words.WORD.search(text) and not words.NONE.match(text.strip())
            if (states_a_need and not pairs) or self.names_missing_phase(text):
                self.unmatched.setdefault(row.line, row.text)
            yield from pairs

    def needed_phases(self, text: str, waiting: int) -> set[int]:
        """Return the phases that a text says `waiting` needs, by name or by words such as "all previous phases"."""
        if _EVERYTHING.search(text):
            return set(range(waiting))
        return self.named_phases(text) | ({waiting - 1} if waiting and _PREVIOUS.search(text) else set())

    def named_phases(self, text: str) -> set[int]:
        """Return the phases that a text names: by task, by story, as "Phase 3" or by name."""
        indexes = {self.tasks[task] for task in re.findall(rf"\b{TASK}\b", text) if task in self.tasks}
        for ends in re.findall(rf"\b({TASK}){_RANGE}({TASK})\b", text):
            if set(ends) <= self.tasks.keys():
                indexes.update(range(self.tasks[ends[0]], self.tasks[ends[1]]))
        stories, labels = _parse_numbers(text)
        indexes |= {n for n, phase in enumerate(self.phases) if self.stories[n] & stories or phase.label in labels}
        normalized = f" {words.normalize(text)}"
        return indexes or {n for n, name in enumerate(self.names) if name and f" {name}" in normalized}

    def names_missing_phase(self, text: str) -> bool:
        """Return whether a text names a story or a phase that the file does not have."""
        stories, labels = _parse_numbers(text)
        return bool(stories.difference(*self.stories) or labels - {phase.label for phase in self.phases})


def _readable_lines(block: Block) -> Iterator[tuple[int, str]]:
    """Yield a block's text with its line number. Of a fenced diagram, only lines that say "depends on" are read."""
    if block.kind in ("text", "heading"):
        yield block.line, block.text[:5000]
    elif block.kind == "fence":
        yield from ((n, line[:5000]) for n, line in enumerate(block.lines, block.line) if "depends on" in line.lower())


def _prose_name(phase: Phase) -> str:
    """Return what prose calls a phase: "foundation" for "Foundational (Blocking Prerequisites)", or a story's title."""
    name = words.normalize(re.sub(rf"(?i){STORY}", "", re.split(r"[(&]", phase.name)[0]))
    return name if phase.stories else name.partition(" ")[0].removesuffix("al")


def _parse_numbers(text: str) -> tuple[set[str], set[str]]:
    """Return the stories and the phases that a text names by number, as in "User Story 1 + 5" and "Phases 2-4"."""
    stories: set[str] = set()
    labels: set[str] = set()
    for pattern, numbers in ((_STORIES, stories), (_PHASES, labels)):
        for match in pattern.finditer(text):
            # A number is of the kind that was last spelled out: "Phase 2 and US1, 3".
            listed = re.split(r"US" if numbers is labels else r"(?i)phase", re.sub(r"\([^()]*\)", "", match[0]))[0]
            numbers.update(re.findall(_NUMBER, listed.lower()))
            for whole, first, last in re.findall(rf"(\d+\.)?(\d+)(?={_RANGE}(?:US|Phase )?(?:\d+\.)?(\d+))", listed):
                numbers.update(f"{whole}{n}" for n in range(int(first), min(int(last), 999)))
    return stories, labels

"""Splits spec-kit's tasks.md into phases."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from frontier.tickets import words
from frontier.tickets.markdown import Block, Document

TASK = r"T-?\d{2,5}[a-z]{0,2}(?:\.\d+)?"
STORY = r"(?:US[ -]?|(?i:(?:user )?stor(?:y|ies)) ?#?)(\d{1,3})"
_PHASE = re.compile(
    r"(?i)[\W_]*(?:phase\s+(\d[\w.]*(?<!\.)|[a-z](?:[+.-]?\d+)?|[ivx]+|final)\b|(final) phase\b)[\s*_:.—–-]*"
)
_TASK = re.compile(rf"[\W_]*(?:[xX]\]\W*)?({TASK}|TXXX)\b")
_SHARED = re.compile(r"(?i)\W*(?:setup|foundation|polish|cross.cutting|final)")


@dataclass(frozen=True)
class Phase:
    """A section of tasks.md that holds tasks, and becomes one ticket."""

    label: str  # "3", "3.1", "n", "final"; empty if its heading does not say "Phase"
    name: str  # the rest of its heading
    blocks: tuple[Block, ...]  # starting with the heading
    text: str  # without its heading

    @property
    def tasks(self) -> list[str]:
        """Return the ids of the phase's tasks, such as T001."""
        starts = (block for block in self.blocks if block.box or block.item or block.kind == "heading")
        matches = (_TASK.match(block.text) for block in starts)
        return list(dict.fromkeys(match[1] for match in matches if match))

    @property
    def done(self) -> bool:
        ticks = [block.ticked for block in self.blocks if block.box]
        return bool(ticks) and all(ticks)

    @property
    def stories(self) -> set[str]:
        """Return the numbers of the user stories that the phase builds.

        A heading in another language names none, but its tasks' tags do.
        """
        if _SHARED.match(self.name):
            return set()
        tags = [re.findall(r"\[US(\d+)\]", b.text) for b in self.blocks if b.box and _TASK.match(b.text)]
        tagged = {story for task_tags in tags for story in task_tags}
        named = story_in_name(self.name)
        if named or all(tags):
            return named | tagged
        return set()


def story_in_name(name: str) -> set[str]:
    """Return the number of the first user story in a phase's name, as a set that may be empty."""
    return set(re.findall(rf"(?i)\b{STORY}", name)[:1])


def read_phases(document: Document) -> tuple[list[Phase], list[Block]]:
    """Return the phases, and the blocks outside them that describe dependencies."""
    blocks = document.all_blocks
    level = _phase_heading_level(blocks)
    cuts = [n for n, block in enumerate(blocks) if block.kind == "heading" and block.depth <= level]
    phases: list[Phase] = []
    prose: list[Block] = []
    for start, end in pairwise(sorted({0, *cuts, len(blocks)})):
        first = blocks[start]
        heading = first.text if first.kind == "heading" else ""
        match = _PHASE.match(heading)
        first_line = first.line + len(first.lines) if heading else first.line
        end_line = blocks[end].line if end < len(blocks) else len(document.lines)
        lines = document.lines[first_line:end_line]
        phase = Phase(
            label=(match[1] or match[2]).lower() if match else "",
            name=heading[match.end() :] if match else heading,
            blocks=tuple(blocks[start:end]),
            text=re.sub(r"\n---+\s*\Z", "\n", "".join(lines)),
        )
        boxes = [block for block in phase.blocks if block.box]
        if (match and (boxes or phase.tasks)) or any(_TASK.match(box.text) for box in boxes):
            phases.append(phase)
        elif any(b.kind == "heading" and re.search(r"(?i)depend|order|依赖|依存", b.text) for b in phase.blocks):
            prose += phase.blocks
    return _join_failing_tests(phases), prose


def _phase_heading_level(blocks: list[Block]) -> int:
    """Return the level of the phase heading above the first task, or 2 if there is none."""
    level = 0
    for block in blocks:
        if block.kind == "heading" and _PHASE.match(block.text):
            level = min(level or block.depth, block.depth)
        elif block.kind == "heading" and block.depth <= level:
            level = 0
        elif level and (block.box or _TASK.match(block.text)):
            return level
    return 2


def _join_failing_tests(phases: list[Phase]) -> list[Phase]:
    """Join a phase of tests that must fail, as older templates have, to the phases that make them pass.

    Such a phase could not land alone.
    """
    joined: list[Phase] = []
    joining = False
    for phase in phases:
        if joining and not re.search(r"(?i)polish", phase.name):
            first = joined[-1]
            heading = phase.blocks[0]
            text = f"{first.text}\n## {heading.text}\n{phase.text}"
            joined[-1] = replace(first, blocks=first.blocks + phase.blocks, text=text)
        else:
            joined.append(phase)
            tests = re.match(r"(?:\w+ )?tests?\b|tdd\b", words.normalize(phase.name)) and not phase.stories
            joining = bool(tests and re.search(r"(?i)first|\bTDD\b|must fail", phase.name + phase.text[:200]))
    return joined

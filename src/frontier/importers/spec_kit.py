"""Imports a feature from spec-kit's tasks.md.

A test task is red until its story is built, so each ticket is a whole phase.
"""

import itertools
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.importers import quoting
from frontier.importers.destination import Destination
from frontier.importers.spec_kit_order import order_phases
from frontier.importers.spec_kit_phases import Phase, read_phases, story_in_name
from frontier.importers.ticket import ImportedBlocker, ImportedTicket
from frontier.model.tickets import Ticket, TicketStatus
from frontier.text import join_items, one_line
from frontier.tickets import words
from frontier.tickets.feature import choose_status_word
from frontier.tickets.files import display_path, read_text

MAX_PHASES = 200
_DOCUMENTS = ("spec.md", "plan.md", "research.md", "data-model.md", "quickstart.md", "contracts")
_PART = re.compile(r", phase ([^()]*)\(([^()]*)\)[ \d]*$")


def import_phases(tasks: Path, directory: Path) -> str:
    """Write a ticket in `directory` for each phase of a tasks.md, and return the report for the user."""
    tasks = (tasks / "tasks.md" if tasks.is_dir() else tasks).resolve()
    document = quoting.parse(read_text(tasks)) if tasks.exists() else None
    if not document:
        raise Refusal(
            Problem(
                "There is no such file.",
                "Give the tasks.md that spec-kit wrote.",
                display_path(tasks),
                code="no-such-file",
            )
        )
    if document.hidden_from is not None:
        what = "A code fence or comment is left open here, which hides the rest."
        raise Refusal(
            Problem(what, "Close it.", f"{display_path(tasks)}:{document.hidden_from + 1}", code="unclosed-fence")
        )
    phases, prose = read_phases(document)
    if not phases:
        remedy = 'Give a tasks.md with lines such as "- [ ] T001 Create the project" under "## Phase 1: Setup".'
        raise Refusal(Problem("The file has no tasks.", remedy, display_path(tasks), code="no-tasks"))
    if len(phases) > MAX_PHASES:
        raise Refusal(
            Problem(
                f"The file has over {MAX_PHASES} phases.",
                "Split the feature.",
                display_path(tasks),
                code="too-many-phases",
            )
        )

    destination = Destination(directory)
    source = f"{destination.format_path(tasks)}, phase "
    destination.read_existing(source)
    origins = _match_origins(phases, source, destination.imported)
    existing = [destination.imported.get(origin.casefold()) for origin in origins]
    numbers = _assign_numbers(existing, destination)
    order = order_phases(phases, prose)
    documents = [destination.format_path(tasks.parent / name) for name in _DOCUMENTS if (tasks.parent / name).exists()]
    pointer = f"## Read first\n\n{', '.join(documents)}\n\n" if documents else ""
    tickets = []
    for n, phase in enumerate(phases):
        state, word = (TicketStatus.DONE, "done") if phase.done else (TicketStatus.READY, "ready-for-agent")
        text = quoting.parse(phase.text)
        tickets.append(
            ImportedTicket(
                origin=origins[n],
                number=numbers[n],
                title=_ticket_title(phase),
                status=choose_status_word(state, [word], destination.vocabulary),
                blockers=tuple(ImportedBlocker(origins[other]) for other in sorted(order.blockers[n])),
                body=pointer + quoting.quote_body(text, [block for block in text.all_blocks if block.box]),
            )
        )
    notes = [
        f"{numbers[waiting]} is said to need {numbers[needed]}, which waits for it. The file's order was kept."
        for waiting, needed in order.refused
    ]
    notes += [
        f'{display_path(tasks)}:{line + 1}: "{one_line(text, 120)}" could not be matched to phases. '
        "Add any blocker by hand."
        for line, text in sorted(order.unmatched.items())
    ]
    for phase, ticket in zip(phases, existing, strict=True):
        if not ticket:
            continue
        if missing := [task for task in phase.tasks if task not in ticket.text]:
            notes.append(f"{ticket.file} lacks {join_items(missing)} of its phase. Copy them in to have them built.")
    return destination.add(tickets, notes)


def _assign_numbers(existing: Sequence[Ticket | None], destination: Destination) -> list[str]:
    """Return each phase's ticket number: its existing ticket's, else its position, else the first free number.

    The position is preferred because other tickets may still wait for a ticket that is missing.
    """
    others = (*destination.tickets, *destination.imported.values()) if destination.imported else ()
    taken = {int(ticket.id) for ticket in others if ticket.id.isdecimal()}
    positions = {position for position, ticket in enumerate(existing, 1) if not ticket and position not in taken}
    free = (number for number in itertools.count(1) if number not in taken and number not in positions)
    return [
        ticket.id if ticket else f"{position if position in positions else next(free):02}"
        for position, ticket in enumerate(existing, 1)
    ]


def _ticket_title(phase: Phase) -> str:
    """Return a phase's name without emoji, the priority, or the order that the blockers now give."""
    name = re.sub(r"\((?:Priority: )?P\d\)|MUST COMPLETE BEFORE.*|🎯\s*MVP|\*\*", "", phase.name)
    name = one_line(re.sub("[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]", "", name)).replace("HITL", "hitl")
    joined = any(block.kind == "heading" and block.depth == phase.blocks[0].depth for block in phase.blocks[1:])
    title = name or f"Phase {phase.label}"
    return f"{title}, with the code that passes them" if joined else title


def _match_origins(phases: Sequence[Phase], source: str, earlier: Collection[str]) -> list[str]:
    """Return each phase's origin, reusing the origin from an earlier import where a phase matches one.

    Adding a story renumbers the phases after it, so the number is the last thing compared.
    """
    parts = [(phase.label, words.normalize(_ticket_title(phase))) for phase in phases]
    unmatched: dict[str, tuple[str, str]] = {}
    for origin in earlier:
        if match := _PART.search(origin):
            unmatched[origin] = (match[1].strip(), match[2])
    origins: dict[int, str] = {}
    match_keys: list[Callable[[str, str], object]] = [
        lambda label, name: (label, name),
        lambda label, name: name,
        lambda label, name: story_in_name(name) or ("polish" in name and "polish"),
        lambda label, name: label and (label, story_in_name(name)),
    ]
    for match_key in match_keys:
        for n, part in enumerate(parts):
            key = match_key(*part)
            if n in origins or not key:
                continue
            origin = next((other for other, old in unmatched.items() if match_key(*old) == key), "")
            if origin:
                origins[n] = origin
                del unmatched[origin]
    for n, (label, name) in enumerate(parts):
        if n not in origins:
            origin = f"{source}{label} ({name})".replace("phase  (", "phase (")
            used = {other.casefold() for other in (*earlier, *origins.values())}
            twins = (f"{origin} {count}" for count in itertools.count(2))
            origins[n] = next(o for o in itertools.chain([origin], twins) if o.casefold() not in used)
    return [origins[n] for n in range(len(phases))]

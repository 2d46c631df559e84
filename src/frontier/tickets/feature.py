"""Reads a feature: its tickets and tasks, their blockers, and all that is wrong with them."""

import gc
import graphlib
import itertools
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.model.tickets import Feature, Ticket, TicketStatus
from frontier.tickets import layout, trackers, words
from frontier.tickets.blockers import order
from frontier.tickets.blockers.linking import link_blockers
from frontier.tickets.blockers.reading import Blockers, ExternalBlocker, read_blockers
from frontier.tickets.blockers.references import TicketIndex
from frontier.tickets.files import display_path, read_text, split_number_and_slug
from frontier.tickets.foreign import ForeignTickets
from frontier.tickets.parser import ParsedTicket, parse_ticket
from frontier.tickets.status import Vocabulary, parse_status

_HAS_NO_FIELDS = "It has no status, blockers or criteria, so it may be a note. To run it, add Status: ready."
_NAMED_LIKE_A_NOTE = (
    "Its name suggests a note. If it is one, begin its name with _. To run it, give it Status: ready and a number of "
    "its own."
)


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Pause the garbage collector.

    Reading makes many lasting objects, and searching them for cycles only takes time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_gc_paused()
def read_feature(path: Path, statuses: Mapping[str, str] = {}, *, lenient: bool = False) -> Feature:
    """Read the feature that `path` is, or is a part of.

    With `lenient`, an unreadable file becomes a ticket with a problem, not a Refusal.
    """
    if not os.path.exists(path):
        raise Refusal(layout.no_tickets_problem(Path(os.path.abspath(path))))
    path = layout.absolute_path(path)
    vocabulary, triage_words = layout.read_vocabulary(path, statuses)
    reader = _FeatureReader(layout.find_feature_root(path, vocabulary), vocabulary, lenient)
    listing = layout.list_files(reader.root, vocabulary)
    parsed_tickets = trackers.apply_logged_lanes(reader.root, reader.parse_files(listing.folders))
    index = TicketIndex(parsed_tickets, reader.root, vocabulary)
    tickets = [
        reader.with_tasks(ticket, listing.tasks.get(ticket.path, []))
        for ticket in reader.resolve_blockers(parsed_tickets, index)
    ]
    scope, task = _find_scope(path, reader.root, tickets, listing)
    open_in_scope = [ticket for ticket in tickets if ticket.id in scope and ticket.state.is_open]
    problems = {ticket.id: reader.problems_of(ticket) for ticket in open_in_scope}
    cycles = reader.find_cycles(tickets, scope)
    all_problems = (*itertools.chain(*problems.values()), *cycles)
    for problem, members in cycles.items():
        for id in members:
            problems.setdefault(id, []).append(problem)
    done_counts = Counter(
        parsed.status_word
        for parsed in parsed_tickets
        if parsed.ticket.state is TicketStatus.DONE and parsed.status_word
    )
    tracker = trackers.tracker_words(reader.root, parsed_tickets)
    done_words = [*tracker.done, *(word for word, _ in done_counts.most_common()), *statuses]
    return Feature(
        name=layout.feature_name(reader.root),
        root=reader.root,
        tickets=tuple(replace(t, problems=tuple(problems[t.id])) if problems.get(t.id) else t for t in tickets),
        scope=tuple(ticket.id for ticket in tickets if ticket.id in scope),
        task=task,
        documents=layout.find_documents(reader.root),
        done_word=choose_status_word(TicketStatus.DONE, done_words, vocabulary),
        triage_word=choose_status_word(TicketStatus.HELD, [*tracker.triage, *triage_words, "needs-triage"], vocabulary),
        problems=all_problems,
        skipped=tuple(reader.skipped),
    )


def read_ticket(path: Path, statuses: Mapping[str, str] = {}) -> Ticket:
    """Read one Markdown file of any name as a ticket by itself. All its blockers are external."""
    path = layout.absolute_path(path)
    reader = _FeatureReader(path.parent, layout.read_vocabulary(path, statuses)[0])
    parsed = reader.parse_file(path, "")
    if parsed.problems:
        raise Refusal(*parsed.problems)
    return reader.resolve_blockers([parsed], TicketIndex([], path.parent, reader.vocabulary))[0]


def read_document(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def choose_status_word(state: TicketStatus, preferred: list[str], vocabulary: Vocabulary) -> str:
    """Return the first preferred word that reads as the state, or else any word of the vocabulary that does."""
    return next(
        (word for word in (*preferred, *vocabulary) if parse_status(word, vocabulary).state is state), state.value
    )


def _find_scope(path: Path, root: Path, tickets: list[Ticket], listing: layout.Listing) -> tuple[set[str], str]:
    """Return the ids of the tickets that `path` selects, and the task's id if `path` is a task file."""
    for ticket in tickets:
        if (
            path == ticket.path
            or path == ticket.path.with_suffix("")
            or path in (f.parent for f in listing.tasks.get(ticket.path, ()))
        ):
            return {ticket.id}, ""
        if task := next((task for task in ticket.tasks if task.path == path), None):
            return {ticket.id}, task.id
    if not path.is_dir():
        remedy = "Give the feature's directory, or a file such as 01-first-step.md that has a Status line."
        raise Refusal(Problem("This file is not a ticket or a task.", remedy, display_path(path), code="not-a-ticket"))
    whole = path == root or path.name.lower() in words.TICKET_FOLDERS or path == root / "tasks"
    if scope := {ticket.id for ticket in tickets if whole or ticket.path.parent == path}:
        return scope, ""
    raise Refusal(layout.no_tickets_problem(path))


class _FeatureReader:
    """Reads the files of one feature, and collects their problems."""

    def __init__(self, root: Path, vocabulary: Vocabulary, lenient: bool = False) -> None:
        self.root = root
        self.lenient = lenient
        self.vocabulary = vocabulary
        self.skipped: list[str] = []
        self.problems: dict[Path, list[Problem]] = {}
        self.blocker_lines: dict[Path, dict[str, int]] = {}  # for each ticket file, the line of each blocker
        self.foreign = ForeignTickets(vocabulary)

    def parse_file(self, path: Path, folder: str) -> ParsedTicket:
        return parse_ticket(read_text(path), path, self.relative_name(path), folder, self.vocabulary)

    def relative_name(self, path: Path) -> str:
        return "/".join(path.parts[len(self.root.parts) :])

    def parse_files(self, folders: Mapping[Path, str]) -> list[ParsedTicket]:
        """Parse the files that are tickets, and return them in order, each with a unique id.

        `folders` maps each file to its subfolder.
        """
        parsed_tickets = []
        unreadable: list[Problem] = []
        for path, folder in folders.items():
            try:
                if words.normalize(path.stem) not in words.NOT_TICKETS and not path.name.startswith("_"):
                    parsed_tickets.append(self.parse_file(path, folder))
            except Refusal as refusal:
                if self.lenient:
                    placeholder = parse_ticket(
                        f"# {path.stem}\n\nStatus: open", path, self.relative_name(path), "", self.vocabulary
                    )
                    parsed_tickets.append(placeholder)
                    self.problems[path] = list(refusal.problems)
                else:
                    unreadable += refusal.problems
        if unreadable:
            raise Refusal(*unreadable)
        parsed_tickets = sorted(self.without_notes(parsed_tickets, folders), key=_sort_key)
        kept = {parsed.ticket.path for parsed in parsed_tickets}
        self.skipped += [self.relative_name(path) for path in folders if path not in kept]
        for longer_id in (attrgetter("path.stem"), attrgetter("file")):
            count = Counter(parsed.ticket.id for parsed in parsed_tickets)
            parsed_tickets = [
                replace(d, ticket=replace(d.ticket, id=longer_id(d.ticket))) if count[d.ticket.id] > 1 else d
                for d in parsed_tickets
            ]
        for parsed in (parsed for parsed in parsed_tickets if parsed.ticket.id == parsed.ticket.file):
            problem = Problem(
                "Another folder has a ticket of the same name.",
                "Keep one of them.",
                display_path(parsed.ticket.path),
                code="duplicate-ticket",
            )
            self.problems.setdefault(parsed.ticket.path, []).append(problem)
        return parsed_tickets

    def without_notes(self, parsed_tickets: list[ParsedTicket], folders: Mapping[Path, str]) -> Iterable[ParsedTicket]:
        """Yield the files that are tickets and not notes. A doubtful file is yielded as a held ticket."""
        numbers_with_fields = {parsed.number for parsed in parsed_tickets if parsed.has_ticket_fields}
        numbered = any(parsed.number for parsed in parsed_tickets)
        by_number: dict[str, list[ParsedTicket]] = {}
        for parsed in parsed_tickets:
            by_number.setdefault(parsed.number, []).append(parsed)
        for parsed in parsed_tickets:
            ticket = parsed.ticket
            folder = folders[ticket.path]
            slug = words.normalize(split_number_and_slug(ticket.path.stem)[1])
            if re.match(r"(?i)(prd|spec)\s*[:：—–]", ticket.title) and not parsed.number.strip("0"):
                continue
            if numbered and _is_named_like_a_note(parsed, by_number[parsed.number]):
                if not _reads_like_open_work(parsed, by_number[parsed.number]):
                    continue
                parsed = _hold(parsed, _NAMED_LIKE_A_NOTE)
            if not parsed.number:
                filed = ticket.path.parent != self.root
                if parsed.has_ticket_fields or (parsed.describes_work and filed and not numbered):
                    yield parsed
            elif not parsed.number.strip("0") and slug in words.NOT_TICKETS:
                continue
            elif parsed.has_ticket_fields:
                yield parsed
            elif folder and not layout.is_state_folder(folder, self.vocabulary):
                continue
            elif parsed.describes_work or not numbers_with_fields or ticket.state is not TicketStatus.READY:
                yield parsed
            elif parsed.number not in numbers_with_fields and not words.NOTE.search(slug):
                yield _hold(parsed, _HAS_NO_FIELDS)

    def resolve_blockers(self, parsed_tickets: list[ParsedTicket], index: TicketIndex) -> list[Ticket]:
        """Return the tickets with their blockers resolved to ids, and record their problems."""
        blockers = {parsed.ticket.id: read_blockers(parsed, index) for parsed in parsed_tickets}
        tickets = link_blockers(parsed_tickets, blockers, index)
        return [
            self.check_external_blockers(t, parsed, blockers[t.id], index)
            for t, parsed in zip(tickets, parsed_tickets, strict=True)
        ]

    def check_external_blockers(
        self, ticket: Ticket, parsed: ParsedTicket, blockers: Blockers, index: TicketIndex
    ) -> Ticket:
        """Record the ticket's problems, and return the ticket with the external blockers that still stand."""
        path = ticket.path
        problems = self.problems.setdefault(path, [])
        problems += parsed.problems
        self.blocker_lines[path] = blockers.ids
        waiting = [external for external in blockers.external.values() if not self.is_cleared(external)]
        for external in (external for external in waiting if external.unknown and parsed.ticket.state.is_open):
            where = f"{display_path(path)}:{external.line + 1}"
            if sharing := index.find_by_code(external.unknown):
                what = f"It is blocked by {external.unknown}, which could be {' or '.join(sharing[:4])}."
                problems.append(Problem(what, "Write the file's name instead.", where, code="ambiguous-blocker"))
            else:
                what = f"It is blocked by {external.unknown}, but no {index.kind} has that number."
                problems.append(
                    Problem(
                        what,
                        "Correct the number, or give the path of a ticket in another feature.",
                        where,
                        code="unknown-blocker",
                    )
                )
        return replace(ticket, open_external=tuple(external.text for external in waiting)) if waiting else ticket

    def is_cleared(self, external: ExternalBlocker) -> bool:
        return self.foreign.is_done(external.foreign) if external.foreign else external.cleared

    def with_tasks(self, ticket: Ticket, files: list[Path]) -> Ticket:
        """Return the ticket with the tasks in `files`. A held or claimed task holds a ready ticket."""
        if not files:
            return ticket
        parsed_tickets = self.parse_files(dict.fromkeys(files, ""))
        index = TicketIndex(parsed_tickets, self.root, self.vocabulary, parent=ticket.id)
        tasks = self.resolve_blockers(parsed_tickets, index)
        self.problems[ticket.path] += self.find_cycles(tasks, index.order, "tasks")
        held = next((task for task in tasks if task.state in (TicketStatus.HELD, TicketStatus.CLAIMED)), None)
        if held and ticket.state is TicketStatus.READY:
            ticket = replace(
                ticket, state=TicketStatus.HELD, hold_reason=f"Its task {held.file} is {held.state}. {held.hold_reason}"
            )
        return replace(ticket, tasks=_order_tasks(tasks))

    def problems_of(self, ticket: Ticket) -> list[Problem]:
        """Return the recorded problems of a ticket and its tasks, leaving out any that is dropped."""
        return [
            p
            for part in (ticket, *ticket.tasks)
            if part.state is not TicketStatus.DROPPED
            for p in self.problems[part.path]
        ]

    def find_cycles(
        self, tickets: list[Ticket], scope: Collection[str], kind: str = "tickets"
    ) -> dict[Problem, set[str]]:
        """Return a problem for each cycle of open tickets that touches the scope, with the ids in that cycle."""
        unfinished = {ticket.id: ticket for ticket in tickets if ticket.state.is_open}
        edges = {id: [other for other in ticket.blocked_by if other in unfinished] for id, ticket in unfinished.items()}
        problems = {}
        for cycle, members in order.find_cycles(edges):
            if any(id in scope for id in members):
                path = unfinished[cycle[0]].path
                steps = " -> ".join(cycle if len(cycle) <= 40 else [*cycle[:20], "...", *cycle[-20:]])
                what = f"These {kind} form a cycle, each blocked by the next: {steps}."
                where = f"{display_path(path)}:{self.blocker_lines[path][cycle[1]] + 1}"
                problems[Problem(what, "Remove one of those blockers.", where, code="blocker-cycle")] = members
        return problems


def _is_named_like_a_note(parsed: ParsedTicket, same_number: list[ParsedTicket]) -> bool:
    """Return whether a file's name suggests a note on a ticket, as 001-analysis.md does beside 001.md."""
    if not parsed.number:
        return not parsed.has_status and bool(words.NOTE.search(parsed.ticket.path.stem))
    stem = parsed.ticket.path.stem
    slug = split_number_and_slug(stem)[1]
    for other in (other.ticket.path.stem for other in same_number[:10] if other is not parsed):
        if stem.startswith(other) and words.COMPANION.fullmatch(stem.removeprefix(other).lstrip("-_. ")):
            return True
        if not parsed.has_status and words.COMPANION.fullmatch(slug):
            return True
    return not parsed.has_status and slug.lower() in ("analysis", "notes")


def _reads_like_open_work(parsed: ParsedTicket, same_number: list[ParsedTicket]) -> bool:
    """Return whether a file has too much of an open ticket to be left out for its name."""
    if not parsed.ticket.state.is_open:
        return False
    if not parsed.number:
        return parsed.has_ticket_fields and parsed.describes_work
    if len(same_number) > 1:  # a note may quote its ticket's blockers and boxes
        return parsed.has_status and parsed.describes_work
    return parsed.has_ticket_fields or parsed.describes_work


def _hold(parsed: ParsedTicket, why: str) -> ParsedTicket:
    return replace(parsed, ticket=replace(parsed.ticket, state=TicketStatus.HELD, hold_reason=why))


def _sort_key(parsed: ParsedTicket) -> tuple[object, ...]:
    """Return a key that sorts numbered tickets naturally, and then the others by priority and name."""
    parts = re.split(r"(\d{1,18})", parsed.number or parsed.ticket.path.stem)
    natural = [int(part) if n % 2 else part.casefold() for n, part in enumerate(parts)]
    numbered = parsed.number and parsed.ticket.path.parent.name != ".tickets"  # tk's random ids can be all digits
    if numbered:
        return 0, 0, natural, parsed.ticket.file
    return 1, parsed.priority, natural, parsed.ticket.file


def _order_tasks(tasks: list[Ticket]) -> tuple[Ticket, ...]:
    """Return the tasks with blockers first, and otherwise by number. A cycle leaves the order as it is."""
    position = {task.id: n for n, task in enumerate(tasks)}
    blockers = {
        position[task.id]: [position[id] for id in task.blocked_by] if task.state.is_open else [] for task in tasks
    }
    try:
        return tuple(tasks[n] for n in order.sort_blockers_first(blockers))
    except graphlib.CycleError:
        return tuple(tasks)

"""Reading a feature: its tickets and tasks, their blockers, and all that is wrong with them."""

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
from frontier.tickets.blockers.linking import link
from frontier.tickets.blockers.reading import Blockers, External, read_blockers
from frontier.tickets.blockers.references import Names
from frontier.tickets.draft import Draft, read_draft, read_text, shown, split_name
from frontier.tickets.layout import project_root
from frontier.tickets.status import Vocabulary, read_status

__all__ = ["project_root", "read_feature", "read_ticket", "word_for"]


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Reading makes many objects that stay, and searching them for cycles again and again only takes time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collecting()
def read_feature(path: Path, statuses: Mapping[str, str] = {}, *, lenient: bool = False) -> Feature:
    """The feature that PATH is, or is a part of. With `lenient`, a file that cannot be read is a ticket's problem."""
    if not os.path.exists(path):
        raise Refusal(layout.no_tickets(Path(os.path.abspath(path))))
    path = layout.absolute(path)
    vocabulary, triage_words = layout.own_words(path, statuses)
    reader = _FeatureReader(layout.feature_root(path, vocabulary), vocabulary, lenient)
    listing = layout.list_files(reader.root, vocabulary)
    drafts = trackers.with_logged_lanes(reader.root, reader.drafts(listing.folders))
    names = Names(drafts, reader.root, vocabulary)
    tickets = [reader.with_tasks(ticket, listing.tasks.get(ticket.path, [])) for ticket in reader.link(drafts, names)]
    scope, task = _scope(path, reader.root, tickets, listing)
    chosen = [ticket for ticket in tickets if ticket.id in scope and ticket.state.open]
    problems = {ticket.id: reader.problems_of(ticket) for ticket in chosen}
    cycles = reader.cycles(tickets, scope)
    in_order = (*itertools.chain(*problems.values()), *cycles)
    for problem, members in cycles.items():
        for id in members:
            problems.setdefault(id, []).append(problem)
    used = Counter(
        draft.status_word for draft in drafts if draft.ticket.state is TicketStatus.DONE and draft.status_word
    )
    own = trackers.own_words(reader.root, drafts)
    done_words = [*own.done, *(word for word, _ in used.most_common()), *statuses]
    return Feature(
        name=layout.feature_name(reader.root),
        root=reader.root,
        tickets=tuple(replace(t, problems=tuple(problems[t.id])) if problems.get(t.id) else t for t in tickets),
        scope=tuple(ticket.id for ticket in tickets if ticket.id in scope),
        task=task,
        documents=layout.documents(reader.root),
        done_word=word_for(TicketStatus.DONE, done_words, vocabulary),
        triage_word=word_for(TicketStatus.HELD, [*own.triage, *triage_words, "needs-triage"], vocabulary),
        problems=in_order,
        skipped=tuple(reader.skipped),
    )


def read_ticket(path: Path, statuses: Mapping[str, str] = {}) -> Ticket:
    """One Markdown file of any name, by itself. Whatever blocks it is external."""
    path = layout.absolute(path)
    reader = _FeatureReader(path.parent, layout.own_words(path, statuses)[0])
    draft = reader.draft(path, "")
    if draft.problems:
        raise Refusal(*draft.problems)
    return reader.link([draft], Names([], path.parent, reader.vocabulary))[0]


def word_for(state: TicketStatus, preferred: list[str], vocabulary: Vocabulary) -> str:
    return next(
        (word for word in (*preferred, *vocabulary) if read_status(word, vocabulary).state is state), state.value
    )


def _scope(path: Path, root: Path, tickets: list[Ticket], listing: layout.Listing) -> tuple[set[str], str]:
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
        raise Refusal(Problem("This file is not a ticket or a task.", remedy, shown(path)))
    whole = path == root or path.name.lower() in words.TICKET_FOLDERS or path == root / "tasks"
    if scope := {ticket.id for ticket in tickets if whole or ticket.path.parent == path}:
        return scope, ""
    raise Refusal(layout.no_tickets(path))


class _FeatureReader:
    def __init__(self, root: Path, vocabulary: Vocabulary, lenient: bool = False) -> None:
        self.root = root
        self.lenient = lenient
        self.vocabulary = vocabulary
        self.skipped: list[str] = []
        self.problems: dict[Path, list[Problem]] = {}
        self.lines: dict[Path, dict[str, int]] = {}  # where each blocker is written
        self.foreign: dict[Path, bool] = {}

    def draft(self, path: Path, folder: str) -> Draft:
        return read_draft(read_text(path), path, self.name(path), folder, self.vocabulary)

    def name(self, path: Path) -> str:
        return "/".join(path.parts[len(self.root.parts) :])

    def drafts(self, folders: Mapping[Path, str]) -> list[Draft]:
        """Those of the files that are tickets, in order, each with an id of its own."""
        drafts = []
        unreadable: list[Problem] = []
        for path, folder in folders.items():
            try:
                if words.key(path.stem) not in words.NOT_TICKETS and not path.name.startswith("_"):
                    drafts.append(self.draft(path, folder))
            except Refusal as refusal:
                if self.lenient:
                    stand_in = read_draft(f"# {path.stem}\n\nStatus: open", path, self.name(path), "", self.vocabulary)
                    drafts.append(stand_in)
                    self.problems[path] = list(refusal.problems)
                else:
                    unreadable += refusal.problems
        if unreadable:
            raise Refusal(*unreadable)
        drafts = sorted(self.without_notes(drafts, folders), key=_order)
        kept = {draft.ticket.path for draft in drafts}
        self.skipped += [self.name(path) for path in folders if path not in kept]
        for better in (attrgetter("path.stem"), attrgetter("file")):
            count = Counter(draft.ticket.id for draft in drafts)
            drafts = [
                replace(d, ticket=replace(d.ticket, id=better(d.ticket))) if count[d.ticket.id] > 1 else d
                for d in drafts
            ]
        for draft in (draft for draft in drafts if draft.ticket.id == draft.ticket.file):
            problem = Problem(
                "Another folder has a ticket of the same name.", "Keep one of them.", shown(draft.ticket.path)
            )
            self.problems.setdefault(draft.ticket.path, []).append(problem)
        return drafts

    def without_notes(self, drafts: list[Draft], folders: Mapping[Path, str]) -> Iterable[Draft]:
        marked = {draft.number for draft in drafts if draft.marked}
        numbered = any(draft.number for draft in drafts)
        sharing: dict[str, list[Draft]] = {}
        for draft in drafts:
            sharing.setdefault(draft.number, []).append(draft)
        for draft in drafts:
            ticket = draft.ticket
            folder = folders[ticket.path]
            slug = words.key(split_name(ticket.path.stem)[1])
            if re.match(r"(?i)(prd|spec)\s*[:：—–]", ticket.title) and not draft.number.strip("0"):
                continue
            if numbered and _is_companion(draft, sharing[draft.number]):
                continue
            if not draft.number:
                filed = ticket.path.parent != self.root
                if draft.marked or (draft.has_work and filed and not numbered):
                    yield draft
            elif not draft.number.strip("0") and slug in words.NOT_TICKETS:
                continue
            elif draft.marked:
                yield draft
            elif folder and not layout.is_state_folder(folder, self.vocabulary):
                continue
            elif draft.has_work or not marked or ticket.state is not TicketStatus.READY:
                yield draft
            elif draft.number not in marked and not words.NOTE.search(slug):
                why = "It has no status, blockers or criteria, so it may be a note. To run it, add Status: ready."
                yield replace(draft, ticket=replace(ticket, state=TicketStatus.HELD, why=why))

    def link(self, drafts: list[Draft], names: Names) -> list[Ticket]:
        read = {draft.ticket.id: read_blockers(draft, names) for draft in drafts}
        tickets = link(drafts, read, names)
        return [self.checked(t, draft, read[t.id], names) for t, draft in zip(tickets, drafts, strict=True)]

    def checked(self, ticket: Ticket, draft: Draft, blockers: Blockers, names: Names) -> Ticket:
        """Notes the ticket's problems, and which of its outside blockers still stand."""
        path = ticket.path
        problems = self.problems.setdefault(path, [])
        problems += draft.problems
        self.lines[path] = blockers.ids
        waiting = [external for external in blockers.external.values() if not self.is_cleared(external)]
        for external in (external for external in waiting if external.unknown and draft.ticket.state.open):
            where = f"{shown(path)}:{external.line + 1}"
            if sharing := names.with_code(external.unknown):
                what = f"It is blocked by {external.unknown}, which could be {' or '.join(sharing[:4])}."
                problems.append(Problem(what, "Write the file's name instead.", where))
            else:
                what = f"It is blocked by {external.unknown}, but no {names.kind} has that number."
                problems.append(
                    Problem(what, "Correct the number, or give the path of a ticket in another feature.", where)
                )
        return replace(ticket, outstanding=tuple(external.text for external in waiting)) if waiting else ticket

    def is_cleared(self, external: External) -> bool:
        return self.is_done(external.foreign) if external.foreign else external.cleared

    def is_done(self, path: Path) -> bool:
        """Whether a ticket of another feature is done. It may have moved to another folder since it was named."""
        if path not in self.foreign:
            try:
                root = layout.feature_root(path, self.vocabulary)
                files = layout.list_files(root, self.vocabulary).folders
                same = [f for f in files if f.name == path.name or path.name in (f.stem, split_name(f.stem)[0])]
                found = [read_draft(read_text(file), file, file.name, files[file], self.vocabulary) for file in same]
            except Refusal:
                found = []
            self.foreign[path] = bool(found) and all(draft.ticket.state is TicketStatus.DONE for draft in found)
        return self.foreign[path]

    def with_tasks(self, ticket: Ticket, files: list[Path]) -> Ticket:
        if not files:
            return ticket
        drafts = self.drafts(dict.fromkeys(files, ""))
        names = Names(drafts, self.root, self.vocabulary, parent=ticket.id)
        tasks = self.link(drafts, names)
        self.problems[ticket.path] += self.cycles(tasks, names.order, "tasks")
        held = next((task for task in tasks if task.state in (TicketStatus.HELD, TicketStatus.CLAIMED)), None)
        if held and ticket.state is TicketStatus.READY:
            ticket = replace(ticket, state=TicketStatus.HELD, why=f"Its task {held.file} is {held.state}. {held.why}")
        return replace(ticket, tasks=_in_order(tasks))

    def problems_of(self, ticket: Ticket) -> list[Problem]:
        return [
            p
            for part in (ticket, *ticket.tasks)
            if part.state is not TicketStatus.DROPPED
            for p in self.problems[part.path]
        ]

    def cycles(self, tickets: list[Ticket], scope: Collection[str], kind: str = "tickets") -> dict[Problem, set[str]]:
        """Each with the tickets that are caught in it."""
        unfinished = {ticket.id: ticket for ticket in tickets if ticket.state.open}
        edges = {id: [other for other in ticket.blocked_by if other in unfinished] for id, ticket in unfinished.items()}
        problems = {}
        for cycle, caught in order.cycles(edges):
            if any(id in scope for id in caught):
                path = unfinished[cycle[0]].path
                steps = " -> ".join(cycle if len(cycle) <= 40 else [*cycle[:20], "...", *cycle[-20:]])
                what = f"These {kind} form a cycle, each blocked by the next: {steps}."
                where = f"{shown(path)}:{self.lines[path][cycle[1]] + 1}"
                problems[Problem(what, "Remove one of those blockers.", where)] = caught
        return problems


def _is_companion(draft: Draft, same_number: list[Draft]) -> bool:
    """A note on a ticket, such as 001-analysis.md beside 001.md. It may quote that ticket's fields and boxes."""
    if not draft.number:
        return not draft.has_status and bool(words.NOTE.search(draft.ticket.path.stem))
    stem = draft.ticket.path.stem
    slug = split_name(stem)[1]
    for other in (other.ticket.path.stem for other in same_number[:10] if other is not draft):
        if stem.startswith(other) and words.COMPANION.fullmatch(stem.removeprefix(other).lstrip("-_. ")):
            return True
        if not draft.has_status and words.COMPANION.fullmatch(slug):
            return True
    return not draft.has_status and slug.lower() in ("analysis", "notes")


def _order(draft: Draft) -> tuple[object, ...]:
    parts = re.split(r"(\d{1,18})", draft.number or draft.ticket.path.stem)
    natural = [int(part) if n % 2 else part.casefold() for n, part in enumerate(parts)]
    numbered = draft.number and draft.ticket.path.parent.name != ".tickets"  # tk's random ids can be all digits
    if numbered:
        return 0, 0, natural, draft.ticket.file
    return 1, draft.priority, natural, draft.ticket.file


def _in_order(tasks: list[Ticket]) -> tuple[Ticket, ...]:
    """Blockers first, and otherwise by number."""
    place = {task.id: n for n, task in enumerate(tasks)}
    blockers = {place[task.id]: [place[id] for id in task.blocked_by] if task.state.open else [] for task in tasks}
    try:
        return tuple(tasks[n] for n in order.blockers_first(blockers))
    except graphlib.CycleError:
        return tuple(tasks)

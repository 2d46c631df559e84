"""What a worker is asked for and held to. Tickets, review fixes and relays all take this one form."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from frontier.config import Subjects
from frontier.model.footprint import Footprint
from frontier.model.reports import Role
from frontier.model.tickets import Feature, State, Ticket
from frontier.text import one_line
from frontier.tickets.edit import set_status
from frontier.tickets.footprint import footprint_of

TICKET_TRAILER = "Frontier-Ticket"
TASK_TRAILER = "Frontier-Task"
BASE_TRAILER = "Frontier-Base"
DESCRIPTION = "What the description asks for has been done."


@dataclass(frozen=True)
class Assignment:
    id: str
    title: str
    role: Role
    name: str  # of its worktree
    group: str  # its branch is frontier/<group>/<name>
    subject: str  # of its merge
    trailers: tuple[str, ...]
    footprint: Footprint
    brief: str  # the text that says what to do
    ticket: Ticket | None = None
    tasks: tuple[Ticket, ...] = ()  # those to do
    parts: tuple[Ticket, ...] = ()  # whose criteria and Validation count, and which are closed when it lands

    @property
    def criteria(self) -> list[str]:
        return [criterion.text for part in self.parts for criterion in part.criteria] or [DESCRIPTION]

    @property
    def validation(self) -> list[str]:
        return [command for part in self.parts for command in part.validation]

    @property
    def files(self) -> list[Ticket]:
        return [self.ticket, *self.ticket.tasks] if self.ticket else []

    @property
    def exclusive(self) -> frozenset[str]:
        return frozenset(name for file in self.files for name in file.exclusive)

    @property
    def sensitive(self) -> bool:
        return any(file.sensitive for file in self.files)

    @property
    def asked(self) -> list[str]:
        """Its files, less the status, ticks and comments that change as it is built."""
        texts = (set_status(file.text, "done").partition("## Comments")[0] for file in self.files)
        return [re.sub(r"\[[xX]\]", "[ ]", text).strip() for text in texts]

    @property
    def digest(self) -> str:
        return digest(self.brief, *(part.text for part in self.parts))


def for_ticket(ticket: Ticket, feature: Feature, subjects: Subjects, tracked: Collection[str]) -> Assignment:
    live = tuple(task for task in ticket.tasks if task.state is not State.DROPPED)
    to_do = tuple(task for task in live if task.state.open)
    parts, trailers = (ticket, *live), [f"{TICKET_TRAILER}: {ticket_name(feature, ticket)}"]
    if len(to_do) > 1 and ticket.id in feature.scope and feature.task in (task.id for task in to_do):
        parts = to_do = tuple(task for task in to_do if task.id == feature.task)
        trailers.append(f"{TASK_TRAILER}: {one_line(feature.task)}")
    elif ticket.closes:
        trailers.insert(0, f"Closes {ticket.closes}\n")
    bounded = replace(ticket, tasks=to_do) if ticket not in parts and to_do[0].boundary else ticket
    return Assignment(
        id=ticket.id,
        title=ticket.title,
        role=Role.WORKER,
        name=slug(Path(ticket.file).stem),
        group=slug(feature.name),
        subject=subject(subjects.merge, ticket.id, ticket.title),
        trailers=tuple(trailers),
        footprint=footprint_of(bounded, tracked),
        brief=ticket.text,
        ticket=ticket,
        tasks=to_do,
        parts=parts,
    )


def ticket_name(feature: Feature, ticket: Ticket) -> str:
    return one_line(f"{feature.name}/{ticket.id}")


def subject(template: str, id: str, title: str) -> str:
    return re.sub(r"\{(id|title)\}", lambda match: one_line(id if match[1] == "id" else title, 100), template)


def slug(name: str) -> str:
    """A name that is safe as one part of a path or of a branch."""
    return re.sub(r"[^\w-]+", "-", name).encode()[:120].decode(errors="ignore").strip("-") or "unnamed"


def digest(*texts: str) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:20]

"""`frontier relay run`: a goal with no tickets. It is one assignment, whose checkpoints are its legs."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from frontier.errors import Problem, Refusal
from frontier.ledger import records
from frontier.model.reports import Role
from frontier.model.tickets import Ticket
from frontier.run import driver, preflight, recover
from frontier.run.assignment import Assignment, digest, subject
from frontier.run.baseline import baseline
from frontier.run.context import Run
from frontier.run.files import Files
from frontier.run.packet import Packet, question
from frontier.run.session import Session, Start, end
from frontier.schedule.messages import Notice, Outcome, Settle, Work
from frontier.tickets.edit import write_atomically
from frontier.tickets.feature import read_ticket
from frontier.tickets.footprint import resolve

RELAY_TRAILER = "Frontier-Relay"


async def run_relay(session: Session, packet: Packet, approve: Callable[[str], Awaitable[bool]]) -> None:
    """`approve` puts the charter's text to the user."""
    if not packet.file("charter").is_file():
        remedy = f'Draft it with `frontier relay new {packet.name} --goal "..."`.'
        raise Refusal(Problem("There is no such relay.", remedy, str(packet.file("charter"))))
    async with recover.locked(session.repo):
        await recover.recover(session.repo)
        charter = read_ticket(packet.file("charter"))
        run, name, hash = await _prepare(session, packet, charter), packet.name, digest(charter.text)
        run.briefing = packet.briefing

        def keep_packet(at: float, record: records.Record) -> None:
            if isinstance(record, records.Replied) and not run.fence:
                _guard_charter(run, packet, charter)
            if isinstance(record, Work | records.Committed | records.Answered | Settle):
                packet.save(run.history)

        async def body() -> records.Ended:
            relay, tip = run.history.tickets[name], run.started.tip
            approvals = [answer.note for answer in run.history.answers if answer.answer == "approve"]
            run.ledger.listeners.append(keep_packet)
            if approvals[-1:] != [hash]:
                if not await approve(charter.text):
                    what = "The charter has changed since it was approved" if approvals else "It is not approved"
                    reason = f"{what}. Read {packet.file('charter')}, then run this on a terminal or with --yes."
                    run.ledger.append(Settle(name, Outcome.WAITING, reason))
                    return end("waiting", reason)
                run.ledger.append(records.Answered(name, "approve", hash))
            elif relay.landed:
                run.ledger.append(Settle(name, Outcome.DONE))
                return end("done")
            await baseline(run, tip, [run.assignments[name]], [])
            node = driver.node(run, name, sensitive=True)
            await driver.drive(run, [replace(node, checkpoints=run.config.relay.legs - 1, asks_for_help=True)], tip)
            if relay.outcome is Outcome.ACCEPTED:
                return (
                    end("waiting", "It landed with criteria that a person must check.")
                    if relay.for_a_person
                    else end("done")
                )
            if asked := question(relay):
                asked = f"Needs help: {asked} Answer in {packet.file('decisions')}, or edit the charter."
            return end("failed" if relay.outcome is Outcome.FAILED else "waiting", asked or relay.reason)

        await session.carry_out(run, [records.Planned(name, charter.title, role=Role.RELAY)], body)


async def _prepare(session: Session, packet: Packet, charter: Ticket) -> Run:
    repo, config, name = session.repo, session.config, packet.name
    branch, tip = await session.where()
    agents = session.agents(["relay", "resolver", "reviewer", *["judge"] * config.judge])
    problems = await preflight.for_landing(repo, config, branch, tip, validation=charter.validation)
    if problems := problems + await preflight.agent_problems(config, agents, session.options.budget):
        raise Refusal(*problems)
    book = session.open_ledger("relay", name, branch)
    begun = name in book.history.tickets and book.history.tickets[name].place
    base = book.history.started.base if begun and repo.objects.has(book.history.started.base) else tip
    run = await session.begin(
        book, agents, Files(repo, ignored=packet.paths), Start("relay", name, name, branch, base, tip)
    )
    run.assignments[name] = Assignment(
        id=name,
        title=charter.title,
        role=Role.RELAY,
        name=f"relay-{name}",
        group="relays",
        subject=subject(config.subjects.relay, name, charter.title),
        trailers=(f"{RELAY_TRAILER}: {name}",),
        footprint=resolve(charter.boundary, await repo.names("ls-tree", "-r", "-z", "--name-only", tip)),
        brief=charter.text,
        parts=(charter,),
    )
    return run


def _guard_charter(run: Run, packet: Packet, approved: Ticket) -> None:
    """With no fence, a change to the charter during a leg may be the agent's. It is set aside for the user."""
    path = packet.file("charter")
    if not path.exists() or path.read_bytes() != approved.text.encode():
        aside = packet.file(f"charter.changed-{max(run.history.jobs, default=0)}")
        if path.exists():
            path.rename(aside)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        write_atomically(path, approved.text)
        run.ledger.append(Notice(f"The charter was changed during a leg, and is put back. The changed one is {aside}."))

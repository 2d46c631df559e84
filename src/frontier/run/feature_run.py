"""`frontier run`: preflight, baseline, the tickets, the review."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable

from frontier.errors import GitError, Problem, Refusal
from frontier.git.objects import Commit
from frontier.git.repo import Repo
from frontier.ledger import records
from frontier.model.footprint import Footprint
from frontier.model.tickets import Feature, State, Ticket
from frontier.run import driver, earlier, gate, preflight, recover, tracker
from frontier.run.assignment import TASK_TRAILER, for_ticket
from frontier.run.baseline import baseline
from frontier.run.context import Run
from frontier.run.files import Files, place_in
from frontier.run.session import Session, Start, end
from frontier.schedule.graph import waits
from frontier.schedule.messages import Outcome, Settle
from frontier.schedule.scheduler import Node
from frontier.text import listed

Reader = Callable[[], Feature]
Go = Callable[[Feature], Awaitable[bool]]


async def run_feature(session: Session, read: Reader, go: Go | None = None) -> None:
    """`go` asks the user whether to start."""
    repo = session.repo
    async with recover.locked(repo):
        await recover.recover(repo)
        feature = read()
        run, current, merges = await _prepare(session, feature)
        tickets = {ticket.id: ticket for ticket in feature.tickets}
        settled = _settled(feature)
        to_do = [id for id in feature.scope if id not in settled]
        planned = [
            records.Planned(id, tickets[id].title, tickets[id].blocked_by, run.files.relative(tickets[id].path))
            for id in feature.scope
        ]

        async def body() -> records.Ended:
            tip = run.started.tip
            if go and to_do:
                run.ledger.append(answered := records.Answered("", "go" if await go(feature) else "stop"))
                if answered.answer != "go":
                    return end("waiting", "You did not approve the plan. Nothing was started.")
            if to_do:
                proven = {*merges, *(id for id, ticket in run.history.tickets.items() if ticket.landed)}
                blockers = {b for id in to_do for b in tickets[id].blocked_by if tickets[b].state is State.DONE}
                unproven = [run.assignments[id] for id in sorted(blockers - proven)]
                await baseline(run, tip, [run.assignments[id] for id in to_do], unproven)
            await _switch(repo, current, run.branch)
            tip = await driver.drive(run, [_node(run, tickets[id], merges.get(id, [])) for id in to_do], tip)
            stopped = any(t.outcome is Outcome.FAILED for t in run.history.scope) or run.halted
            reviewed = session.options.review and not stopped
            if reviewed and run.accepted:
                await gate.pass_through(run, _gate(run), tip)
            return _ending(run, reviewed)

        await session.carry_out(run, [*planned, *settled.values()], body)


async def _prepare(session: Session, feature: Feature) -> tuple[Run, str, earlier.Merges]:
    """Preflight, then the run; also the branch now checked out, and the merge that git has of each ticket."""
    repo, config, options = session.repo, session.config, session.options
    all_files = [file for ticket in feature.tickets for file in (ticket, *ticket.tasks)]
    if outside := [p for p in (*(f.path for f in all_files), *feature.documents) if not p.is_relative_to(repo.root)]:
        remedy = "Move the feature into it; it may be git-ignored there."
        raise Refusal(Problem(f"This is outside the repository {repo.root}.", remedy, str(outside[0])))
    files = Files.of_feature(repo, frozenset(place_in(repo, file.path) for file in all_files))
    paths = [*files.tickets, *map(files.relative, feature.documents)]
    current, tip = await session.where()
    reviews = options.review or config.review.each_ticket or any(file.sensitive for file in all_files)
    roles = ["worker", "resolver", *["judge"] * config.judge, *["reviewer", "lead", "fixer"] * reviews]
    agents = session.agents(roles)
    validation = [command for file in all_files for command in file.validation]
    found = await asyncio.gather(
        preflight.feature_problems(files, paths),
        preflight.for_landing(repo, config, current, tip, options.branch, validation),
        preflight.agent_problems(config, agents, options.budget),
    )
    if problems := [*feature.problems, *itertools.chain(*found)]:
        raise Refusal(*problems)
    files.ignored = frozenset(path for path in paths if not repo.objects.entry(tip, path))
    bounded = any(file.boundary for file in all_files)
    tracked = frozenset(await repo.names("ls-tree", "-r", "-z", "--name-only", tip) if bounded else ())
    assignments = {t.id: for_ticket(t, feature, config.subjects, tracked) for t in feature.tickets}
    documents = {path: path.read_text(encoding="utf-8-sig", errors="replace") for path in feature.documents}

    branch, subject = options.branch or current, files.relative(feature.root)
    book = session.open_ledger("run", subject, branch)
    merges = earlier.merges_of(repo, feature, tip)
    base = await earlier.review_base(repo, book.history, feature, merges, tip)
    run = await session.begin(book, agents, files, Start("run", subject, feature.name, branch, base, tip))
    run.feature, run.documents, run.assignments = feature, documents, assignments
    earlier.recall(run, merges, base, tip)
    return run, current, merges


def _settled(feature: Feature) -> dict[str, Settle]:
    """The tickets in scope that this run will not work on."""
    reasons, scope, settled = waits(feature), set(feature.scope), {}
    for ticket in (ticket for ticket in feature.tickets if ticket.id in scope):
        task = next((task for task in ticket.tasks if task.id == feature.task), ticket)
        others_open = any(other.state.open for other in ticket.tasks)
        if State.DROPPED in (ticket.state, task.state):
            settled[ticket.id] = Settle(ticket.id, Outcome.DROPPED)
        elif ticket.state is State.DONE or (task.state is State.DONE and others_open):
            settled[ticket.id] = Settle(ticket.id, Outcome.DONE)
        elif ticket.id in reasons:
            settled[ticket.id] = Settle(ticket.id, Outcome.WAITING, reasons[ticket.id])
    return settled


def _node(run: Run, ticket: Ticket, merges: list[Commit]) -> Node:
    assignment = run.assignments[ticket.id]
    tasks_done = len(assignment.parts) > 1 and not assignment.tasks
    # Merged, but its file was ignored or renamed and never heard. It is judged as it stands, not built a second time.
    unrecorded = tracker.ACCEPTED not in ticket.text and any(
        merge.message.startswith(assignment.subject) and not merge.trailer(TASK_TRAILER) for merge in merges
    )
    blockers = tuple(id for id in ticket.blocked_by if (b := run.assignments[id].ticket) and b.state is not State.DONE)
    return driver.node(run, ticket.id, blockers, assignment.sensitive, built=tasks_done or unrecorded)


async def _switch(repo: Repo, current: str, branch: str) -> None:
    if branch != current:
        how = () if await repo.tip(branch) else ("--no-track", "--create")
        try:
            await repo.run("switch", "--quiet", *how, branch)
        except GitError as error:
            raise Refusal(Problem(f"{error}\n", "Choose another name.", "--branch")) from None


def _gate(run: Run) -> gate.Gate:
    merged = [accepted.assignment for accepted in run.accepted.values()]
    footprint = Footprint.union([assignment.footprint for assignment in merged])
    base = run.started.base
    return gate.Gate(base, base, merged, footprint, run.config.review.fix_rounds)


def _ending(run: Run, reviewed: bool) -> records.Ended:
    history = run.history

    def ids(*outcomes: Outcome) -> str:
        return listed([ticket.plan.ticket for ticket in history.scope if ticket.outcome in outcomes])

    if failed := ids(Outcome.FAILED):
        return end("failed", f"Ticket {failed} failed.")
    if reason := run.halted or (gate.waits(history) if reviewed else ""):
        return end("waiting", reason)
    if reviewed and (reason := gate.blocks(history)):
        return end("failed", reason)
    if waiting := ids(Outcome.WAITING, Outcome.BLOCKED):
        return end("waiting", f"Ticket {waiting} must wait.")
    # A ticket outside this scope may have a retained branch, which only this run's ledger knows of.
    complete = not any(t.place and not t.landed and _is_open(run, id) for id, t in history.tickets.items())
    if unchecked := [t.plan.ticket for t in history.scope if t.landed and t.for_a_person]:
        return end("waiting", f"Ticket {listed(unchecked)} landed with criteria that a person must check.", complete)
    return end("done", complete=complete)


def _is_open(run: Run, id: str) -> bool:
    ticket = run.assignments[id].ticket if id in run.assignments else None
    return ticket is not None and ticket.state.open

"""A feature as a graph: which tickets a run can reach, and in what order."""

from collections import deque
from dataclasses import dataclass

from frontier.model.tickets import Feature, Ticket, TicketStatus
from frontier.text import join_items

# The exact width takes a matching on the transitive closure, which grows with the square of the tickets.
LARGEST_EXACT = 200


@dataclass(frozen=True)
class GraphShape:
    """How the tickets that a run will do, if all goes well, depend on each other."""

    frontier: tuple[str, ...]
    waves: tuple[tuple[str, ...], ...]  # each ticket is in the wave after that of its last blocker
    longest_chain: tuple[str, ...]
    useful_jobs: int


def reasons_to_wait(feature: Feature) -> dict[str, str]:
    """Return, for each open ticket in scope that this run cannot reach, why not and what would release it."""
    tickets = {ticket.id: ticket for ticket in feature.tickets}
    todo = dict.fromkeys(id for id in feature.scope if tickets[id].state.is_open)
    reasons = {id: reason for id in todo if (reason := _own_reason_to_wait(tickets[id], feature.task, tickets, todo))}
    dependents: dict[str, list[str]] = {}
    for id in todo:
        for blocker in tickets[id].blocked_by:
            dependents.setdefault(blocker, []).append(id)
    queue = deque((id, id) for id in reasons)
    while queue:
        blocker, cause = queue.popleft()
        for id in dependents.get(blocker, ()):
            if id not in reasons:
                through = "" if blocker == cause else f" through {blocker}"
                reasons[id] = f"It is blocked{through} by {cause}, which waits. Release {cause} first."
                queue.append((id, cause))
    return {id: reasons[id] for id in todo if id in reasons}


def _own_reason_to_wait(ticket: Ticket, task: str, tickets: dict[str, Ticket], todo: dict[str, None]) -> str:
    """Return why a ticket must wait whatever becomes of the other tickets in this run, or ""."""
    if ticket.state is not TicketStatus.READY:
        return ticket.hold_reason or f"It is {ticket.state}. Set its status to ready-for-agent to have it run."
    if ticket.open_external:
        return f"It waits for {_describe_external_blockers(ticket)}"
    for blocker in (tickets[id] for id in ticket.blocked_by):
        if blocker.state is TicketStatus.DROPPED:
            return f"Its blocker {blocker.id} was dropped. Remove that blocker, or drop this ticket too."
        if blocker.state.is_open and blocker.id not in todo:
            return f"Its blocker {blocker.id} is not done, and not in this run. Run that first, or the whole feature."
    siblings = {sibling.id: sibling for sibling in ticket.tasks}
    if task and not siblings[task].state.is_open and any(sibling.state.is_open for sibling in ticket.tasks):
        return f"Its task {task} is {siblings[task].state}, and others are open. Run the ticket to do those."
    for step in (step for step in ticket.tasks if step.state.is_open and task in ("", step.id)):
        if step.open_external:
            return f"Its task {step.id} waits for {_describe_external_blockers(step)}"
        for blocker in (siblings[id] for id in step.blocked_by):
            if blocker.state is TicketStatus.DROPPED:
                return f"Its task {step.id} is blocked by task {blocker.id}, which was dropped. Remove that blocker."
            if task and blocker.state.is_open:
                return f"Its task {task} is blocked by task {blocker.id}. Run that first, or the whole ticket."
    return ""


def _describe_external_blockers(ticket: Ticket) -> str:
    """Return the end of a sentence that names a ticket's open blockers outside the feature."""
    names = join_items([f'"{text}"' for text in ticket.open_external], 3)
    return f"{names}, outside this feature. Once that is done, remove it from the blockers."


def measure_graph(feature: Feature) -> GraphShape:
    """Return the frontier, the waves, the longest chain and the useful number of jobs for a feature."""
    import networkx as nx

    waiting, scope = reasons_to_wait(feature), set(feature.scope)
    todo = [
        ticket for ticket in feature.tickets if ticket.id in scope and ticket.state.is_open and ticket.id not in waiting
    ]
    place = {ticket.id: n for n, ticket in enumerate(todo)}
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(place)
    graph.add_edges_from((blocker, ticket.id) for ticket in todo for blocker in ticket.blocked_by if blocker in place)
    waves: list[tuple[str, ...]] = []
    try:
        for wave in nx.topological_generations(graph):
            waves.append(tuple(sorted(wave, key=place.__getitem__)))
    except nx.NetworkXUnfeasible:  # a cycle, which the feature's problems show
        graph.remove_nodes_from(set(place).difference(*waves))
    if not waves:
        return GraphShape((), (), (), 0)
    level = {id: n for n, wave in enumerate(waves) for id in wave}
    chain = [waves[-1][0]]
    while level[chain[-1]]:
        chain.append(max(graph.predecessors(chain[-1]), key=level.__getitem__))
    width = max(map(len, waves))
    if len(graph) <= LARGEST_EXACT:
        # Dilworth: the most tickets that can be under way at once is the fewest chains that cover them all.
        before = [(id, "before") for id in graph]
        pairs: nx.Graph[tuple[str, str]] = nx.Graph()
        pairs.add_edges_from(((a, "before"), (b, "after")) for a, b in nx.transitive_closure_dag(graph).edges)
        pairs.add_nodes_from(before)
        width = len(graph) - len(nx.bipartite.hopcroft_karp_matching(pairs, before)) // 2
    return GraphShape(waves[0], tuple(waves), tuple(reversed(chain)), width)

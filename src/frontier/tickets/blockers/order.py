"""Sorts tickets by their blockers, and finds cycles."""

import graphlib
import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence


def sort_blockers_first(blockers: Mapping[int, Iterable[int]]) -> list[int]:
    """Return the numbers with each after its blockers, and otherwise lowest first.

    Raise graphlib.CycleError on a cycle.
    """
    sorter = graphlib.TopologicalSorter(blockers)
    sorter.prepare()
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for n in sorter.get_ready():
            heapq.heappush(ready, n)
        ordered.append(heapq.heappop(ready))
        sorter.done(ordered[-1])
    return ordered


def find_cycles(blockers: Mapping[str, Sequence[str]]) -> Iterator[tuple[list[str], set[str]]]:
    """Yield for each group of tickets that wait for each other one cycle, which ends where it starts, and the whole
    group.
    """
    try:
        graphlib.TopologicalSorter(blockers).prepare()
    except graphlib.CycleError:
        import networkx as nx  # networkx is slow to import, and most features have no cycle
    else:
        return
    graph: nx.DiGraph[str] = nx.DiGraph(blockers)
    position = {id: n for n, id in enumerate(blockers)}
    groups = {min(group, key=position.__getitem__): group for group in nx.strongly_connected_components(graph)}
    for id in blockers:
        if id in groups and (len(groups[id]) > 1 or id in blockers[id]):
            yield _walk_cycle(id, groups[id], blockers), groups[id]


def _walk_cycle(id: str, group: set[str], blockers: Mapping[str, Sequence[str]]) -> list[str]:
    """Follow blockers within the group from `id` until one repeats, and return that cycle."""
    walked: dict[str, int] = {}
    while id not in walked:
        walked[id] = len(walked)
        id = next(other for other in blockers[id] if other in group)
    return [*list(walked)[walked[id] :], id]

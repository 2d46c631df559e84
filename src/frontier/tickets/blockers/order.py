"""The order that blockers give, and the cycles that leave none."""

import graphlib
import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence


def blockers_first(blockers: Mapping[int, Iterable[int]]) -> list[int]:
    """Each after its blockers, and otherwise the lowest first. Raises graphlib.CycleError."""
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


def cycles(blockers: Mapping[str, Sequence[str]]) -> Iterator[tuple[list[str], set[str]]]:
    """For each group that waits for itself: one way round it, which ends where it starts, and all that are in it."""
    try:
        graphlib.TopologicalSorter(blockers).prepare()
    except graphlib.CycleError:
        import networkx as nx  # it is slow to import, and most features have no cycle
    else:
        return
    graph: nx.DiGraph[str] = nx.DiGraph(blockers)
    place = {id: n for n, id in enumerate(blockers)}
    groups = {min(group, key=place.__getitem__): group for group in nx.strongly_connected_components(graph)}
    for id in blockers:
        if id in groups and (len(groups[id]) > 1 or id in blockers[id]):
            yield _way_round(id, groups[id], blockers), groups[id]


def _way_round(id: str, group: set[str], blockers: Mapping[str, Sequence[str]]) -> list[str]:
    walked: dict[str, int] = {}
    while id not in walked:
        walked[id] = len(walked)
        id = next(other for other in blockers[id] if other in group)
    return [*list(walked)[walked[id] :], id]

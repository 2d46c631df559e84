"""A graph drawn down the terminal, one ticket a row, in the manner of `git log --graph`."""

from collections.abc import Mapping, Sequence

MOST_RAILS = 12


def rails(
    order: Sequence[str], blockers: Mapping[str, Sequence[str]], marks: Mapping[str, str]
) -> list[tuple[str, str]] | None:
    """The rows, each with its id unless it is only rails; None if the drawing would be too wide to follow.

    A rail runs down from a ticket to its last dependent. `order` has blockers first.
    """
    last = {blocker: id for id in order for blocker in blockers[id]}
    lanes: list[str] = []
    rows = []
    previous = ""
    for id in order:
        joined = [n for n, owner in enumerate(lanes) if owner in blockers[id]]
        ending = [n for n in joined if last[lanes[n]] == id]
        free = [n for n, owner in enumerate(lanes) if not owner]
        own = (ending or [n for n in free if not joined or n > joined[0]] or free or [len(lanes)])[0]
        if own == MOST_RAILS:
            return None
        lanes += [""] * (own == len(lanes))
        if previous and own in joined and lanes[own] == previous:  # or a chain would look like a mere column
            rows.append(("", " ".join("│" if owner else " " for owner in lanes).rstrip()))
        previous = id
        left, right = min([own, *joined]), max([own, *joined])
        row = ""
        for n, owner in enumerate(lanes):
            side = 0 if n == left else 2 if n == right else 1
            if n == own:
                row += marks[id]
            elif n in joined:
                row += ("╰┴╯" if n in ending else "├┼┤")[side]
            else:
                row += "│" if owner else "─" if left < n < right else " "
            row += "─" if left <= n < right else " "
        rows.append((id, row.rstrip()))
        for n in ending:
            lanes[n] = ""
        lanes[own] = id if id in last else ""
    return rows

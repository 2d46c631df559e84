"""A graph drawn down the terminal, one ticket a row, in the manner of `git log --graph`."""

from collections.abc import Mapping, Sequence

MAX_RAILS = 12


def draw_rails(
    order: Sequence[str], blockers: Mapping[str, Sequence[str]], marks: Mapping[str, str]
) -> list[tuple[str, str]] | None:
    """Return each row's ticket id ("" for a row of only rails) and drawing, or None if that is too wide to follow.

    A rail runs down from a ticket to its last dependent. `order` has blockers first.
    """
    last_dependent = {blocker: id for id in order for blocker in blockers[id]}
    owners: list[str] = []  # by column: the ticket whose rail runs there, or ""
    rows = []
    previous = ""
    for id in order:
        joined = [n for n, owner in enumerate(owners) if owner in blockers[id]]
        ending = [n for n in joined if last_dependent[owners[n]] == id]
        own = _choose_column(owners, joined, ending)
        if own == MAX_RAILS:
            return None
        if own == len(owners):
            owners.append("")
        if previous and own in joined and owners[own] == previous:  # or a chain would look like a mere column
            rows.append(("", " ".join("│" if owner else " " for owner in owners).rstrip()))
        rows.append((id, _draw_row(owners, own, marks[id], joined, ending)))
        for n in ending:
            owners[n] = ""
        owners[own] = id if id in last_dependent else ""
        previous = id
    return rows


def _choose_column(owners: list[str], joined: list[int], ending: list[int]) -> int:
    """Return the column for a ticket's mark.

    Prefer a rail that ends here, then a free column right of the first blocker, then any free column, then a new one.
    """
    if ending:
        return ending[0]
    free = [n for n, owner in enumerate(owners) if not owner]
    for n in free:
        if not joined or n > joined[0]:
            return n
    return free[0] if free else len(owners)


def _draw_row(owners: list[str], own: int, mark: str, joined: list[int], ending: list[int]) -> str:
    """Return one row.

    `own` is the ticket's column, `joined` its blockers' columns, and `ending` rails that end here.
    """
    left, right = min([own, *joined]), max([own, *joined])
    row = ""
    for n, owner in enumerate(owners):
        if n == own:
            row += mark
        elif n in joined and n == left:
            row += "╰" if n in ending else "├"
        elif n in joined and n == right:
            row += "╯" if n in ending else "┤"
        elif n in joined:
            row += "┴" if n in ending else "┼"
        elif owner:
            row += "│"
        else:
            row += "─" if left < n < right else " "
        row += "─" if left <= n < right else " "
    return row.rstrip()

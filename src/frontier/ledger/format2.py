"""Reading format 2, line by line, as format 3. The file itself is never rewritten."""

from collections.abc import Iterator

from frontier.ledger.records import Line


def migrate(line: Line) -> Iterator[Line]:
    """Yield the lines of format 3 that stand for one line of format 2."""
    match line["type"]:
        case "Disposable":
            pass  # format 2 went by a file's name alone, so those files are set aside instead
        case "Opened":
            yield {key: value for key, value in line.items() if key != "rewrote"}
        case _:
            yield line

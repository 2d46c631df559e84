"""Comparing many pairs of commits at once. One git process does that far sooner than `Objects.changes` would."""

from collections.abc import Iterable

from frontier.git.objects import Change
from frontier.git.repo import Repo

Pair = tuple[str, str]  # the old commit, and the new


async def compare_all(repo: Repo, pairs: Iterable[Pair]) -> dict[Pair, list[Change]]:
    found: dict[Pair, list[Change]] = {pair: [] for pair in pairs}
    if not found:
        return found
    asked = "".join(f"{new} {old}\n" for old, new in found).encode()
    flags = ("--stdin", "--always", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
    fields = iter((await repo.text("diff-tree", *flags, stdin=asked)).split("\0")[:-1])
    answers = iter(found.values())
    changes: list[Change] = []
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, old_id, new_id, _ = field[1:].split(" ")
            changes.append(Change(next(fields), _entry(old_mode, old_id), _entry(new_mode, new_id)))
        else:  # with --always, even an empty answer opens with its commit's id
            changes = next(answers)
    return found


def _entry(mode: str, id: str) -> str:
    return "" if mode == "000000" else f"{mode} {id}"

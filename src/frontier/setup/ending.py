"""Choosing a check that ends."""

from collections.abc import Sequence
from dataclasses import dataclass

from frontier.setup.following import watchers_in
from frontier.setup.tree import Tree
from frontier.setup.watchers import Watcher
from frontier.text import one_line

# Names that projects give to a script which runs the tests once, the most complete first.
_ONCE_WORDS = ("ci", "run", "once", "single", "all", "coverage", "cov", "unit")
ONCE = (*(f"test{mark}{word}" for word in _ONCE_WORDS for mark in ":-_"), "ci:test", "ci-test")


@dataclass(frozen=True)
class ChosenCheck:
    check: str  # empty if no form ends
    notes: tuple[str, ...] = ()


def that_ends(tree: Tree, command: str, others: Sequence[str] = (), before_arguments: str = "") -> ChosenCheck:
    """`command` if it ends, else another form of it, or one of `others`.

    `before_arguments` is how to spell the command so that arguments reach its script; empty if they cannot.
    """
    found = watchers_in(tree, command)
    if not found:
        return ChosenCheck(command)
    forms = [command, *others]
    if before_arguments:
        forms += [f"{before_arguments} {each.off_switch}" for each in found if each.off_switch]
    why = describe(command, found[0])
    for form in forms:
        left = watchers_in(tree, form)
        if all(each.ends_in_ci for each in left):
            check = f"CI=true {form}" if left else form
            return ChosenCheck(check, (f"{why} `{check}` ends, so it is used instead.",))
    return ChosenCheck("", (f"{why} No form of it that ends was found, so it is not used.",))


def describe(command: str, found: Watcher) -> str:
    return f"`{one_line(command)}` runs `{one_line(found.command, 80)}`, which watches for changes."

"""What a Python project's tests need installed, whichever tool installs it."""

import re
import tomllib
from dataclasses import dataclass
from typing import Any

from frontier.init.tree import Tree, inside, strings

PYTEST = re.compile(r"\bpytest\b(?![-_])")
_FOR_TESTS = re.compile(r"tests?|testing|dev|develop|development|(unit|dev)[-_.]?tests?", re.IGNORECASE)
_REQUIREMENTS = re.compile(
    r"((dev|tests?)[-_])?requirements([-_.](dev|tests?|testing))?\.txt|requirements/(base|dev|tests?|testing)\.txt"
    r"|tests?/requirements\.txt"
)


@dataclass(frozen=True)
class Needs:
    pyproject: dict[str, Any]
    package: str  # the file that makes it one
    requirements: list[str]
    extras: dict[str, Any]
    groups: dict[str, Any]  # PEP 735

    def names_pytest(self, *more: object) -> bool:
        declared = (inside(self.pyproject, "project").get("dependencies"), self.extras, self.groups, *more)
        return bool(PYTEST.search(" ".join(map(str, declared))))


def read_needs(tree: Tree) -> Needs:
    pyproject = tree.table("pyproject.toml", tomllib.loads)
    groups = inside(pyproject, "dependency-groups")
    return Needs(
        pyproject,
        package="pyproject.toml" if {"project", "build-system"} & set(pyproject) else tree.first("setup.py"),
        requirements=sorted(filter(_REQUIREMENTS.fullmatch, tree.paths)),
        extras=for_tests(inside(pyproject, "project", "optional-dependencies")),
        groups=for_tests({name: _with_included(groups, name) for name in groups}),
    )


def for_tests(groups: dict[str, Any]) -> dict[str, Any]:
    """Those whose name says so, or else the smallest that has pytest."""
    if named := {name: group for name, group in groups.items() if _FOR_TESTS.fullmatch(name)}:
        return named
    # Names go into commands. One that no installer allows is left out.
    holders = [name for name in groups if re.fullmatch(r"\w[\w.-]*", name) and PYTEST.search(str(groups[name]))]
    holders.sort(key=lambda name: len(str(groups[name])))
    return {name: groups[name] for name in holders[:1]}


def _with_included(groups: dict[str, Any], name: str) -> list[str]:
    names, requirements = [name], []
    for each in names:  # which grows
        entries = groups.get(each)
        requirements += strings(entries)
        for entry in entries if isinstance(entries, list) else ():
            names += [other for other in strings(inside(entry).get("include-group")) if other not in names]
    return requirements

"""Works out what a target of a Makefile runs, as far as the Makefile's own text shows it."""

import os
import re

from frontier.init.scripts import find_makefile, make_targets
from frontier.init.tree import TrackedTree
from frontier.init.words import command_words, split_chain

_VARIABLE = re.compile(r"(?<!\$)\$[({](\w+)[)}]")
_FOR_ARGUMENTS = re.compile(r"(\w*TEST\w*|EXTRA_)?(ARGS|FLAGS|OPTS|OPTIONS)")
_MAX_NESTING = 4  # of variables in variables
_MAX_VALUE_LENGTH = 200
_MAX_LINE_LENGTH = 2000


class Makefile:
    """The Makefile at the top of a repository. If there is none, it has no targets."""

    def __init__(self, tree: TrackedTree) -> None:
        self.text = tree.read_text(find_makefile(tree)).replace("\\\n", " ")
        self.targets = make_targets(tree)
        self._has_includes = bool(re.search(r"(?m)^\s*[-s]?include\s", self.text))

    def commands(self, target: str) -> list[str]:
        """Return the lines that the target's prerequisites and then its recipe run, with known variables filled in."""
        return [line for name in self._with_prerequisites(target) for line in self._recipe(name)]

    def programs(self, target: str) -> list[str]:
        """Return the programs that the target certainly looks for on PATH."""
        if not self.is_predictable(target):
            return []
        lines = (_VARIABLE.sub("$UNKNOWN", line) for line in self.commands(target))
        names = (command_words(command)[0] for line in lines for command in split_chain(line))
        return [name for name in dict.fromkeys(names) if re.fullmatch(r"\w[\w.+-]*", name)]

    def is_predictable(self, target: str) -> bool:
        """Return whether every line of the target runs, each in a shell of its own and with the caller's PATH."""
        if re.search(r"(?m)^(\.ONESHELL|\.IGNORE)|^[^\t#]*\bPATH\s*[:+?]?=", self.text):
            return False
        return not any(re.search(r"(?m)^(if|else)", self.targets[name]) for name in self._with_prerequisites(target))

    def argument_variable(self, target: str) -> str:
        """Return the variable that is left empty in the target's last line for the caller's arguments, or ""."""
        commands = self.commands(target)
        for word in commands[-1].split() if commands else ():
            match = _VARIABLE.fullmatch(word)
            if not match or not _FOR_ARGUMENTS.fullmatch(name := match[1]):
                continue
            is_empty = not (self._has_includes or any(self._values(name)) or name in os.environ)
            if is_empty and _VARIABLE.findall("\n".join(commands)).count(name) == 1:
                return name
        return ""

    def _with_prerequisites(self, target: str) -> list[str]:
        """Return the targets that this one needs, in the order in which make runs them, and then itself."""
        order: list[str] = []
        seen = set()
        stack = [(target, False)]
        while stack:
            name, is_ready = stack.pop()
            if is_ready:
                order.append(name)
            elif name in self.targets and name not in seen:
                seen.add(name)
                needs = re.split(r"[\n;#]", self.targets[name], maxsplit=1)[0].split()
                stack += [(name, True), *((need, False) for need in reversed(needs))]
        return order

    def _recipe(self, target: str) -> list[str]:
        first, *rest = self.targets[target].split("\n")
        lines = [first.partition("#")[0].partition(";")[2], *(line for line in rest if line.startswith("\t"))]
        lines = [line.strip().lstrip("@+ ") for line in lines]
        return [self._expand(line) for line in lines if line and not line.startswith(("#", "$(info "))]

    def _expand(self, line: str) -> str:
        """Fill in the variables to which the Makefile gives exactly one value."""

        def value(match: re.Match[str]) -> str:
            values = self._values(match[1])
            is_known = len(values) == 1 and 0 < len(values[0]) <= _MAX_VALUE_LENGTH and not self._has_includes
            return values[0] if is_known else match[0]

        for _ in range(_MAX_NESTING):
            if len(line) <= _MAX_LINE_LENGTH:
                line = _VARIABLE.sub(value, line)
        return line

    def _values(self, name: str) -> list[str]:
        """Return each value that the Makefile gives to a variable."""
        assignments = re.findall(rf"(?m)^(?:[^\t#\n][^#\n]*?[ :])?{name}[ \t]*:{{0,2}}([?+!]?)=([^#\n]*)", self.text)
        return [f"$(shell {value})" if sign == "!" else value.strip() for sign, value in assignments]

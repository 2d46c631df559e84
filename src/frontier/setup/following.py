"""Finding the watchers that a command starts, by following it through the scripts that it calls.

Running it cannot tell a watcher from a slow suite, so this reads it. What it does not know is taken to end.
"""

import contextlib
import fnmatch
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from frontier.setup import scripts
from frontier.setup.tree import Tree
from frontier.setup.watchers import KNOWN, Watcher, watcher

_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
_RUN_MANY = {"npm-run-all", "npm-run-all2", "run-s", "run-p"}
_MONOREPO_TOOLS = {"turbo", "lerna", "nx"}
_SHELLS = {"sh", "bash", "zsh", "concurrently", "conc", "cross-env-shell"}  # their arguments are commands
_WRAPPERS = {
    *("env", "cross-env", "dotenv", "env-cmd", "npx", "pnpx", "bunx", "node", "c8", "nyc", "xvfb-run", "corepack"),
    *("exec", "time", "if", "then", "else", "do", "{", "uv", "uvx", "poetry", "pipenv", "python", "python3"),
}
_FOLLOWED = {*_PACKAGE_MANAGERS, *_RUN_MANY, *_MONOREPO_TOOLS, *_SHELLS, "make", "just", "pdm", "hatch"}
_DIRECTORY_FLAGS = {"--prefix", "--cwd", "--dir", "-C"}
_WORKSPACE_FLAGS = {"--filter", "-F", "--workspace", "workspace"}
_EVERY_WORKSPACE = {"-r", "--recursive", "--workspaces", "-ws", "workspaces", "foreach"}
_DEEPEST = 20


def watchers_in(tree: Tree, command: str) -> list[Watcher]:
    return list(_Reader(tree).text(command, _Place()))


@dataclass(frozen=True)
class _Place:
    directory: str = "."
    in_ci: bool = False
    depth: int = 0

    def path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.directory, name))


class _Reader:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._read: set[tuple[str, str, bool]] = set()

    def text(self, text: str, place: _Place) -> Iterator[Watcher]:
        key = (text, place.directory, place.in_ci)
        if key in self._read or place.depth > _DEEPEST:  # scripts may call each other
            return
        self._read.add(key)
        place = replace(place, depth=place.depth + 1)
        for words in _simple_commands(text):
            if words[0] == "cd":
                place = replace(place, directory=place.path(words[-1]))
            elif words[0] == "export":
                place = replace(place, in_ci=place.in_ci or _sets_ci(words))
            else:
                yield from self._command(words, place)

    def _command(self, words: list[str], place: _Place) -> Iterator[Watcher]:
        place = replace(place, in_ci=place.in_ci or _sets_ci(words))
        words = _unwrapped(words)
        if not words:
            return
        program, arguments = _program(words[0]), words[1:]
        if program in _PACKAGE_MANAGERS:
            yield from self._package_manager(program, arguments, place)
        elif program in _RUN_MANY:
            for pattern, *passed in filter(None, map(str.split, arguments)):
                yield from self._package_script(pattern, passed, place)
        elif program in _MONOREPO_TOOLS:
            own, passed = _split_at_dashes(arguments)
            for name in own:
                for workspace in self._workspaces(place):
                    yield from self._package_script(name, passed, workspace)
            yield from self._itself(program, own, place)
        elif program in _SHELLS:
            for argument in arguments:
                yield from self.text(re.sub(r"^(npm|pnpm|yarn|bun):", r"\1 run ", self._script(argument, place)), place)
        elif program in ("make", "just"):
            if place.directory == "." and "-C" not in arguments:
                recipes = scripts.make_targets(self._tree) if program == "make" else scripts.just_recipes(self._tree)
                for name in arguments:
                    yield from self.text(recipes.get(name, ""), place)
        elif program in ("pdm", "hatch"):
            yield from self._python_script(program, arguments, place)
        elif program not in ("echo", "printf"):
            yield from self._itself(program, arguments, place)
            if "/" in words[0]:
                yield from self.text(self._script(words[0], place), place)

    def _itself(self, program: str, arguments: list[str], place: _Place) -> Iterator[Watcher]:
        found = watcher(self._tree, program, arguments)
        if found and not (found.ends_in_ci and place.in_ci):
            yield found

    def _script(self, word: str, place: _Place) -> str:
        """The shell script that this word names, or else the word."""
        text = self._tree.text(place.path(word))
        return text if text and (word.endswith(".sh") or re.match(r"#!.*sh\b", text)) else word

    def _package_manager(self, program: str, arguments: list[str], place: _Place) -> Iterator[Watcher]:
        places = [place]
        # npm takes its own options from anywhere before `--`. The others pass on all that follows the script's name.
        own, passed = _split_at_dashes(arguments)
        named: list[str] = []
        words = iter(own)
        for word in words:
            flag, _, value = word.partition("=")
            if named and program != "npm":
                named.append(word)
            elif flag in _DIRECTORY_FLAGS:
                places = [replace(place, directory=place.path(value or next(words, "")))]
            elif flag in _WORKSPACE_FLAGS or (flag, program) == ("-w", "npm"):
                places = self._workspaces(place, value or next(words, ""))
            elif flag in _EVERY_WORKSPACE:
                places = self._workspaces(place)
            elif not word.startswith("-") and word not in ("run", "run-script", "exec", "dlx", "x"):
                named.append(word)
        name, *passed = [*named, *passed] or [""]
        if program == "bun" and name == "test" and "run" not in own:  # bun's own runner, not the script
            yield from self._itself("bun", arguments, place)
            return
        name = "test" if name == "t" else name
        for each in places:
            if self._script_names(name, each):
                yield from self._package_script(name, passed, each)
            else:
                yield from self.text(shlex.join([name, *passed]), each)
        if program == "bun" and {"--watch", "--hot"} & set(own[: own.index(name)] if name in own else own):
            yield Watcher(" ".join([program, *arguments]))

    def _script_names(self, pattern: str, place: _Place) -> list[str]:
        names = list(scripts.package_scripts(self._tree, place.path("package.json")))
        if len(pattern) > 2 and pattern[0] == pattern[-1] == "/":  # pnpm's way
            with contextlib.suppress(re.error):
                return [name for name in names if re.search(pattern[1:-1], name)]
        matching = [name for name in names if name == pattern or fnmatch.fnmatchcase(name, pattern)]
        return [name for name in matching if "**" in pattern or name.count(":") == pattern.count(":")]

    def _package_script(self, pattern: str, passed: list[str], place: _Place) -> Iterator[Watcher]:
        bodies = scripts.package_scripts(self._tree, place.path("package.json"))
        for name in self._script_names(pattern, place):
            for body in (bodies.get(f"pre{name}"), f"{bodies[name]} {shlex.join(passed)}", bodies.get(f"post{name}")):
                yield from self.text(body or "", place)

    def _workspaces(self, place: _Place, selector: str = "") -> list[_Place]:
        """The packages that the selector names, or else all of them."""
        manifests = sorted(path for path in self._tree.paths if path.endswith("/package.json"))
        manifests = [path for path in manifests if not re.search(r"(^|/)(node_modules|(__)?fixtures(__)?)/", path)]
        name = re.compile(rf'"name"\s*:\s*"{re.escape(selector)}"')
        chosen = [
            m for m in manifests if m == place.path(f"{selector}/package.json") or name.search(self._tree.text(m))
        ]
        return [replace(place, directory=posixpath.dirname(path)) for path in (selector and chosen) or manifests]

    def _python_script(self, program: str, arguments: list[str], place: _Place) -> Iterator[Watcher]:
        if arguments[:1] == ["run"]:
            arguments = arguments[1:]
        name, *passed = arguments or [""]
        if program == "pdm":
            body = scripts.pdm_scripts(self._tree).get(name)
        else:
            environment, _, name = name.rpartition(":")
            body = scripts.hatch_scripts(self._tree).get(f"{environment or 'default'}:{name}")
        yield from self.text(f"{body or shlex.quote(name)} {shlex.join(passed)}", place)


def _simple_commands(text: str) -> Iterator[list[str]]:
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="();|&")
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:  # a quotation that goes on in the next line
            tokens = line.split()
        words: list[str] = []
        for token in [*tokens, ";"]:
            if token.strip("();|&"):
                words.append(token)
            elif token and words:
                yield words
                words = []


def _unwrapped(words: list[str]) -> list[str]:
    """Without the variables and the programs that only start the real one."""
    start = next((n for n, word in enumerate(words) if not re.match(r"\w+=", word)), len(words))
    words = words[start:]
    if not words or _program(words[0]) not in _WRAPPERS or {"install", "add"} & set(words):
        return words
    for n, word in enumerate(words[1:], 1):
        if word.startswith("--watch"):  # the wrapper's own
            break
        if _program(word) in KNOWN | _FOLLOWED or word.endswith(".sh"):
            return words[n:]
    return words


def _program(word: str) -> str:
    return re.sub(r"(\.[cm]?js|@[\w.]+)$", "", posixpath.basename(word))


def _sets_ci(words: list[str]) -> bool:
    return "CI=true" in words or "CI=1" in words


def _split_at_dashes(arguments: list[str]) -> tuple[list[str], list[str]]:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return arguments[:end], arguments[end + 1 :]

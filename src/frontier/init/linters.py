"""Finds the linters and type checkers that a project has configured, and a command for each that changes no file."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass

from frontier.init import python, scripts
from frontier.init.makefile import Makefile
from frontier.init.tree import Toolchain, TrackedTree, get_table, is_on_path
from frontier.init.words import mentions

_TASK = re.compile(
    r"lint|vet|mypy|clippy|typing|types|tsc|type[-_:]?check|(check|lint|test)[-_:]types?"
    r"|(format|fmt|prettier|lint)[-_:]check|check[-_:](format|fmt)"
)
_WRITES_OR_WAITS = re.compile(r"--(fix|write|apply|watch)\b| -w\b|\b(black|isort|ruff format)\b(?!.*--(check|diff))")
_NODE_EXEC = {"npm": "npx", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}
_SHELL_BUILTINS = ("command", "type", "hash", "wait", "ulimit", "read", "echo", "printf", "test", "true", "false")


@dataclass(frozen=True)
class Linter:
    """A command that the user may add to the check."""

    command: str
    missing: tuple[str, ...] = ()  # the programs that it needs, and that a worktree would lack
    runs: str = ""  # the text of the project's own script that it calls


@dataclass(frozen=True)
class Worktree:
    """What a worktree has once the setup has run."""

    tree: TrackedTree
    venv: Toolchain | None  # what fills .venv; None if the setup makes none
    node: Toolchain | None

    def has(self, program: str) -> bool:
        """Return whether a command that has entered .venv, if there is one, would find this program."""
        return program in _SHELL_BUILTINS or self.venv_has(program) or is_on_path(program)

    def venv_has(self, program: str) -> bool:
        if not self.venv:
            return False
        return program in ("python", "python3", "pip") or mentions(f"{self.venv.setup} {self.venv.packages}", program)

    def lacks(self, *programs: str) -> tuple[str, ...]:
        return tuple(program for program in programs if not self.has(program))


def find_linters(worktree: Worktree, check_runs: str) -> tuple[Linter, ...]:
    """Return the project's own lint tasks, and then each configured tool that neither they nor the check runs."""
    tasks = [task for task in _tasks(worktree) if not _WRITES_OR_WAITS.search(task.runs)]
    tasks = [task for task in tasks if set(task.runs.splitlines()) - set(check_runs.splitlines())]
    tools = [*_python_tools(worktree), *_node_tools(worktree), *_compiled_tools(worktree)]
    linters = tasks.copy()
    for name, tool in tools:
        # A task that cannot run does not stand for a tool that can.
        texts = [check_runs, *(task.runs for task in tasks if tool.missing or not task.missing)]
        if not any(mentions(text, name) for text in texts):
            linters.append(tool)
    return tuple(linters)


def _tasks(worktree: Worktree) -> Iterator[Linter]:
    activate = python.ACTIVATE if worktree.venv else ""
    makefile = Makefile(worktree.tree)
    for name in filter(_TASK.fullmatch, makefile.targets):
        missing = worktree.lacks("make", *makefile.programs(name))
        yield Linter(f"{activate}make {name}", missing, "\n".join(makefile.commands(name)))
    for name, text in scripts.just_recipes(worktree.tree).items():
        if _TASK.fullmatch(name):
            yield Linter(f"{activate}just {name}", worktree.lacks("just"), text)
    if worktree.node:
        in_package = scripts.package_scripts(worktree.tree)
        for name in filter(_TASK.fullmatch, in_package):
            yield Linter(f"{worktree.node.program} run {name}", runs=scripts.script_with_callees(in_package, name))


def _python_tools(worktree: Worktree) -> Iterator[tuple[str, Linter]]:
    tree = worktree.tree
    tables = get_table(tree.read_table("pyproject.toml", tomllib.loads), "tool")
    mypy = _ini_section(tree, "mypy", "mypy.ini", ".mypy.ini", "setup.cfg")
    if mypy or "mypy" in tables:
        keys = {*get_table(tables, "mypy"), *re.findall(r"(?m)^(\w+)\s*[=:]", mypy)}
        if keys & {"files", "packages", "modules"}:
            command = "mypy"
        else:
            command = "mypy src" if any(re.fullmatch(r"src/.*\.py", path) for path in tree.paths) else "mypy ."
        yield "mypy", _python_linter(worktree, command)
    if "pyright" in tables or "pyrightconfig.json" in tree.paths:
        yield "pyright", _python_linter(worktree, "pyright")
    if "ruff" in tables or tree.first_tracked("ruff.toml", ".ruff.toml"):
        yield "ruff check", _python_linter(worktree, "ruff check --no-fix")
        if "format" in get_table(tables, "ruff") or re.search(r"ruff[- ]format", _automation(tree)):
            yield "ruff format", _python_linter(worktree, "ruff format --check")
    if flake8 := _ini_section(tree, "flake8", "setup.cfg", "tox.ini", ".flake8"):
        command = "flake8"
        if worktree.venv and ".venv" not in flake8:  # the flag replaces the setting, so it repeats that
            own = re.search(r"(?m)^extend[-_]exclude\s*[=:](.*(?:\n[ \t].*)*)", re.sub(r"#.*", "", flake8))
            excluded = [*re.findall(r"[^\s,]+", own[1] if own else ""), ".venv"]
            command += f" --extend-exclude={shlex.quote(','.join(excluded))}"
        yield "flake8", _python_linter(worktree, command)


def _python_linter(worktree: Worktree, command: str) -> Linter:
    """Return the linter for a Python tool's command, which first installs the tool if the setup does not."""
    program = command.partition(" ")[0]
    if not worktree.venv:
        return Linter(command, worktree.lacks(program))
    if worktree.venv_has(program):
        return Linter(python.ACTIVATE + command)
    return Linter(f"{python.install_command(worktree.tree, worktree.venv, program)} && {python.ACTIVATE}{command}")


def _node_tools(worktree: Worktree) -> Iterator[tuple[str, Linter]]:
    if not worktree.node:
        return
    tree = worktree.tree
    package = tree.read_table("package.json", json.loads)
    installed = get_table(package, "dependencies") | get_table(package, "devDependencies")
    tsc = "tsc --build" if '"references"' in tree.read_text("tsconfig.json") else "tsc --noEmit"
    tools = (  # the command, its package, the names of its settings file, and its key in package.json
        ("eslint .", "eslint", r"eslint\.config\.\w+|\.eslintrc(\.\w+)?", "eslintConfig"),
        (tsc, "typescript", r"tsconfig\.json", None),
        ("biome check .", "@biomejs/biome", r"biome\.jsonc?", None),
        ("prettier --check .", "prettier", r"prettier\.config\.\w+|\.prettierrc(\.\w+)?", "prettier"),
    )
    for command, name, settings, key in tools:
        if name in installed and (key in package or any(map(re.compile(settings).fullmatch, tree.paths))):
            yield command.partition(" ")[0], Linter(f"{_NODE_EXEC[worktree.node.program]} {command}")


def _compiled_tools(worktree: Worktree) -> Iterator[tuple[str, Linter]]:
    tree = worktree.tree
    if manifest := tree.read_table("Cargo.toml", tomllib.loads):
        settings = f"{tree.read_text('Cargo.toml')}\n{_automation(tree)}"
        if "clippy" in settings or tree.first_tracked("clippy.toml", ".clippy.toml"):
            scope = " --workspace" if "workspace" in manifest else ""
            yield "clippy", Linter(f"cargo clippy{scope} -- -D warnings", worktree.lacks("cargo-clippy"))
    if "go.mod" in tree.paths:
        yield "go vet", Linter("go vet ./...")
        if any(path.startswith(".golangci.") for path in tree.paths):
            yield "golangci-lint", Linter("golangci-lint run", worktree.lacks("golangci-lint"))


def _ini_section(tree: TrackedTree, section: str, *names: str) -> str:
    """Return the text of this section in the first of the files that has it, or ""."""
    found = (re.search(rf"(?m)^\[{section}\].*(?:\n(?!\[).*)*", tree.read_text(name)) for name in names)
    return next((match[0] for match in found if match), "")


def _automation(tree: TrackedTree) -> str:
    """Return the text of the files that say what the project's CI and hooks run."""
    names = [path for path in tree.paths if path.startswith(".github/workflows/")]
    return "\n".join(map(tree.read_text, (*names, ".gitlab-ci.yml", ".pre-commit-config.yaml")))

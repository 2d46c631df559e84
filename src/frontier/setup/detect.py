"""A project's check and setup, worked out from the files that git tracks: a worktree has no others."""

import json
import re
import shlex
import shutil
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from frontier.errors import Problem, Refusal

_ACTIVATE = ". .venv/bin/activate"
_FOR_TESTS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = re.compile(
    r"((dev|tests?)[-_])?requirements([-_.](dev|tests?|testing))?\.txt|requirements/(base|dev|tests?|testing)\.txt"
)
_PYTHON_TEST = re.compile(r"(?:.*/)?(?:test[^/]*|[^/]*_test)\.py")
_PYTEST = re.compile(r"\bpytest\b(?![-_])")
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?![:=])", re.MULTILINE)
_SAMPLED = 200  # test files that are read to tell pytest from unittest


@dataclass(frozen=True)
class Tree:
    root: Path
    paths: frozenset[str]
    ignores_venv: bool

    def first(self, *names: str) -> str:
        return next((name for name in names if name in self.paths), "")

    def text(self, name: str) -> str:
        path = self.root / name
        return path.read_text("utf-8-sig", "replace") if name in self.paths and path.is_file() else ""

    def table(self, name: str, parse: Callable[[str], Any]) -> Any:
        try:
            return parse(self.text(name)) if self.text(name) else {}
        except (ValueError, RecursionError) as error:
            raise Refusal(Problem(f"This cannot be read: {error}.", "Mend it, then try again.", name)) from None


@dataclass(frozen=True)
class Toolchain:
    source: str  # the file that shows it
    check: str = ""
    setup: str = ""


@dataclass(frozen=True)
class DetectedCommands:
    check: str
    setup: str
    sources: tuple[str, ...]


def commands(tree: Tree, check: str | None = None, setup: str | None = None) -> DetectedCommands:
    """`check` and `setup` are the user's own. What is found for the other is made to fit."""
    make = _make(tree)
    python = _python(tree)
    found = [toolchain for toolchain in (python, _node(tree), _cargo(tree), _go(tree), _dotnet(tree)) if toolchain]
    setups: list[Toolchain] = []
    checks: list[Toolchain] = []
    if setup is None:
        # An environment that the user's check does not enter would be built for nothing.
        setups = [t for t in found if t.setup and (t is not python or check is None or _has_venv(check))]
        setup = " && ".join(toolchain.setup for toolchain in setups)
    if check is None:
        checks = [make] if make else [toolchain for toolchain in found if toolchain.check]
        enter = [_ACTIVATE] if checks and _has_venv(setup) else []
        check = " && ".join([*enter, *(toolchain.check for toolchain in checks)])
    return DetectedCommands(check, setup, tuple(dict.fromkeys(toolchain.source for toolchain in (*checks, *setups))))


def _has_venv(command: str) -> bool:
    return bool(re.search(r"\.venv\b|\buv (sync|run|venv)\b", command))


def _inside(table: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys; an empty one if there is anything else."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def _makefile(tree: Tree) -> str:
    return tree.first("GNUmakefile", "makefile", "Makefile")


def _make(tree: Tree) -> Toolchain | None:
    targets = {target for rule in _RULE.findall(tree.text(_makefile(tree))) for target in rule.split()}
    return next((Toolchain(_makefile(tree), f"make {t}") for t in ("test", "tests", "check") if t in targets), None)


def _node(tree: Tree) -> Toolchain | None:
    package = _inside(tree.table("package.json", json.loads))
    locks = {
        "pnpm": tree.first("pnpm-lock.yaml"),
        "yarn": tree.first("yarn.lock"),
        "npm": tree.first("package-lock.json", "npm-shrinkwrap.json"),
        "bun": tree.first("bun.lock", "bun.lockb"),
    }
    named, _, version = str(package.get("packageManager", "")).partition("@")
    tool = named or next((tool for tool, lock in locks.items() if lock), "npm")
    berry = "__metadata:" in tree.text("yarn.lock") or (version and not version.startswith("1."))
    installs = {  # with a lockfile; and without, so that none is written
        "npm": ("npm ci", "npm install --no-package-lock"),
        "pnpm": ("pnpm install --frozen-lockfile", "pnpm install --no-lockfile"),
        "yarn": ("yarn install --frozen-lockfile", "yarn install --no-lockfile"),
    }
    if berry:
        installs["yarn"] = ("yarn install --immutable", "")
    if not package or tool not in installs:
        return None
    needs = any(package.get(key) for key in ("dependencies", "devDependencies", "optionalDependencies", "workspaces"))
    script = str(_inside(package, "scripts").get("test") or "")
    check = "" if "no test specified" in script or not script.strip() else f"{tool} test"
    if check and "react-scripts" in script:
        check = f"CI=true {check}"  # or it watches for ever
    locked, unlocked = installs[tool]
    if locks[tool]:
        return Toolchain("package.json", check, locked)
    return Toolchain("package.json", check, unlocked if needs else "")


def _python(tree: Tree) -> Toolchain | None:
    pyproject = tree.table("pyproject.toml", tomllib.loads)
    package = "pyproject.toml" if {"project", "build-system"} & set(pyproject) else tree.first("setup.py")
    requirements = sorted(filter(_REQUIREMENTS.fullmatch, tree.paths))
    tests = sorted(filter(_PYTHON_TEST.fullmatch, tree.paths))
    if not (package or requirements):  # a stray script in a project of another language is not its test suite
        tests = [path for path in tests if "/" not in path or path.startswith(("test/", "tests/"))]
    extras = {
        name: v for name, v in _inside(pyproject, "project", "optional-dependencies").items() if name in _FOR_TESTS
    }
    groups = {name: v for name, v in _inside(pyproject, "dependency-groups").items() if name in _FOR_TESTS}
    uv = "uv.lock" in tree.paths and shutil.which("uv")
    declared = [_inside(pyproject, "project").get("dependencies"), extras, groups]
    if uv:
        declared.append(_inside(pyproject, "tool", "uv"))
    else:
        declared += [tree.text(name) for name in requirements]
    has_pytest = _PYTEST.search(" ".join(map(str, declared)))

    sources = "\n".join(map(tree.text, tests[:_SAMPLED]))
    settings = "\n".join(map(tree.text, (_makefile(tree), "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")))
    pytest = (
        has_pytest or _PYTEST.search(f"{settings}\n{sources}") or re.search(r"(?m)^(def test|class Test\w*:)", sources)
    )
    check = "python3 -m pytest" if pytest and tests else _unittest(tree, tests)

    if uv:
        flags = [*(f"--extra {name}" for name in extras), *(f"--group {name}" for name in groups if name != "dev")]
        steps = [" ".join(["uv sync --locked", *flags])]
        if pytest and not has_pytest:
            steps.append("uv pip install -q --python .venv pytest")
        return Toolchain("uv.lock", check, " && ".join(steps))
    source = package or next(iter([*requirements, *tests]), "")
    if not source:
        return None
    wanted = []
    if package:
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    for name in requirements:
        wanted += ["-r", name]
    for name in groups:
        wanted += ["--group", name]
    if pytest and not has_pytest:
        wanted.append("pytest")
    return Toolchain(source, check, _pip_setup(tree, wanted) if wanted else "")


def _pip_setup(tree: Tree, wanted: list[str]) -> str:
    steps = ["python3 -m venv .venv"]
    if not tree.ignores_venv:
        steps.append("echo '*' > .venv/.gitignore")
    if "--group" in wanted:
        steps.append(".venv/bin/pip install -q 'pip>=25.1'")  # the first that has --group
    steps.append(f".venv/bin/pip install -q {shlex.join(wanted)}")
    return " && ".join(steps)


def _unittest(tree: Tree, tests: list[str]) -> str:
    """Discovery enters only packages, and finding no test can be a pass, so it is told where to start."""
    starts = set()
    for path in map(PurePosixPath, tests[:_SAMPLED]):
        if path.name.startswith("test") and re.search(r"(?m)^(import|from) unittest\b", tree.text(str(path))):
            starts.add(next((str(d) for d in path.parents if f"{d}/__init__.py" not in tree.paths), "."))
    flags = ("" if start == "." else f" discover -s {shlex.quote(start)}" for start in sorted(starts))
    return " && ".join(f"python3 -m unittest{flag}" for flag in flags)


def _cargo(tree: Tree) -> Toolchain | None:
    manifest = tree.table("Cargo.toml", tomllib.loads)
    if not manifest:
        return None
    return Toolchain("Cargo.toml", "cargo test --workspace" if "workspace" in manifest else "cargo test")


def _go(tree: Tree) -> Toolchain | None:
    return Toolchain("go.mod", "go test ./...") if "go.mod" in tree.paths else None


def _dotnet(tree: Tree) -> Toolchain | None:
    top = sorted(path for path in tree.paths if "/" not in path)
    for endings in ((".sln", ".slnx"), (".csproj", ".fsproj", ".vbproj")):
        if names := [name for name in top if name.endswith(endings)]:
            each = (f"dotnet test {shlex.quote(f'./{name}')}" for name in names)
            return Toolchain(names[0], "dotnet test" if len(names) == 1 else " && ".join(each))
    return None

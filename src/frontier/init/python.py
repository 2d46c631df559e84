"""Detects the check and setup for uv, Poetry, PDM, Hatch and pip, each made to install into the worktree's own .venv.

Left alone, Poetry and PDM install into whichever environment is active, which is the user's, and Poetry and Hatch
leave an environment behind for every worktree there ever was.
"""

import re
import shlex
import tomllib
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from frontier.init import scripts
from frontier.init.setup_inputs.python import python_inputs
from frontier.init.tree import Toolchain, TrackedTree, get_strings, get_table, is_on_path
from frontier.init.words import mentions

ACTIVATE = ". .venv/bin/activate && "
_PYTEST = re.compile(r"\bpytest\b(?![-_])")
_FOR_TESTS = re.compile(r"tests?|testing|dev|develop|development|(unit|dev)[-_.]?tests?", re.IGNORECASE)
_REQUIREMENTS = re.compile(
    r"((dev|tests?)[-_])?requirements([-_.](dev|tests?|testing))?\.txt|requirements/(base|dev|tests?|testing)\.txt"
    r"|tests?/requirements\.txt"
)
TEST_FILE = re.compile(r"(?:.*/)?(?:test[^/]*|[^/]*_test)\.py")
_MAX_FILES_READ = 200  # test files that are read to tell pytest from unittest
_POETRY = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true poetry"
_PDM = "PDM_IGNORE_ACTIVE_VENV=1 PDM_USE_VENV=1 PDM_VENV_IN_PROJECT=1 pdm"
_HATCH = "HATCH_ENV_TYPE_VIRTUAL_PATH=.venv hatch"
_OUTER_PIP = "python3 -m pip --python .venv install -q"  # the environment may have no pip of its own
_UV_PIP = "uv pip install -q --python .venv"
_ADD_PYTEST = f"{_OUTER_PIP} pytest"


@dataclass(frozen=True)
class _Dependencies:
    """What a Python project's tests need installed, whichever tool installs it."""

    pyproject: dict[str, Any]
    package: str  # the file that makes the project a package; empty if it is none
    requirements: list[str]
    extras: dict[str, Any]
    groups: dict[str, Any]  # PEP 735

    def to_text(self, *more: object) -> str:
        """Return text that names the project's dependencies, and whatever is in `more`."""
        groups = (*self.extras.values(), *self.groups.values())
        return " ".join(map(str, (get_table(self.pyproject, "project").get("dependencies"), *groups, *more)))

    def declares_pytest(self, *more: object) -> bool:
        """Return whether pytest is among the project's dependencies, or in any of `more`."""
        return bool(_PYTEST.search(self.to_text(*more)))


@dataclass(frozen=True)
class _Suite:
    """A project's test files, and the commands that run them."""

    files: list[str]
    uses_pytest: bool
    check: tuple[str, ...]


def detect_python(tree: TrackedTree) -> Toolchain | None:
    dependencies = _read_dependencies(tree)
    suite = _find_suite(tree, dependencies)
    for installer in (_detect_uv, _detect_poetry, _detect_pdm, _detect_hatch, _detect_pip):
        if toolchain := installer(tree, dependencies, suite):
            return toolchain
    return None


def install_command(tree: TrackedTree, toolchain: Toolchain, package: str) -> str:
    """Return the command that adds a tool to the toolchain's .venv, as the project declares it.

    The rest of the tool's group comes with it, since that is where a project lists plug-ins and type stubs.
    """
    pyproject = tree.read_table("pyproject.toml", tomllib.loads)
    tables = (get_table(pyproject, "dependency-groups"), get_table(pyproject, "project", "optional-dependencies"))
    groups = (_expand_group(table, name) for table in tables for name in table)
    wanted = min((group for group in groups if mentions(" ".join(group), package)), key=len, default=[package])
    lock = tree.read_text(tree.first_tracked("uv.lock", "poetry.lock", "pdm.lock"))
    versions = dict(re.findall(r'(?m)^name = "(.+)"\nversion = "(.+)"', lock))
    wanted = [f"{name}=={versions[name]}" if name in versions else name for name in wanted]
    pip = {"uv": _UV_PIP, "": ".venv/bin/pip install -q"}.get(toolchain.program, _OUTER_PIP)
    return f"{pip} {shlex.join(name for name in wanted if name[:1].isalnum() and name.isprintable())}"


def _read_dependencies(tree: TrackedTree) -> _Dependencies:
    pyproject = tree.read_table("pyproject.toml", tomllib.loads)
    groups = get_table(pyproject, "dependency-groups")
    return _Dependencies(
        pyproject,
        package="pyproject.toml" if {"project", "build-system"} & set(pyproject) else tree.first_tracked("setup.py"),
        requirements=sorted(filter(_REQUIREMENTS.fullmatch, tree.paths)),
        extras=_select_test_groups(get_table(pyproject, "project", "optional-dependencies")),
        groups=_select_test_groups({name: _expand_group(groups, name) for name in groups}),
    )


def _select_test_groups(groups: dict[str, Any]) -> dict[str, Any]:
    """Return the dependency groups that are named for tests, or else the smallest group that has pytest."""
    if named := {name: group for name, group in groups.items() if _FOR_TESTS.fullmatch(name)}:
        return named
    # Names go into commands. One that no installer allows is left out.
    with_pytest = [name for name in groups if re.fullmatch(r"\w[\w.-]*", name) and _PYTEST.search(str(groups[name]))]
    with_pytest.sort(key=lambda name: len(str(groups[name])))
    return {name: groups[name] for name in with_pytest[:1]}


def _expand_group(groups: dict[str, Any], name: str) -> list[str]:
    """Return the requirements of a dependency group, and of the groups that it includes."""
    names, requirements = [name], []
    for each in names:  # the list grows as included groups are found
        entries = groups.get(each)
        requirements += get_strings(entries)
        for entry in entries if isinstance(entries, list) else ():
            names += [other for other in get_strings(get_table(entry).get("include-group")) if other not in names]
    return requirements


def _find_suite(tree: TrackedTree, dependencies: _Dependencies) -> _Suite:
    """Find the project's test files, and choose between pytest and unittest."""
    files = sorted(filter(TEST_FILE.fullmatch, tree.paths))
    if not (dependencies.package or dependencies.requirements or get_table(dependencies.pyproject, "tool", "poetry")):
        # A stray script in a project of another language is not its test suite.
        files = [path for path in files if "/" not in path or path.startswith(("test/", "tests/"))]
    sources = "\n".join(map(tree.read_text, files[:_MAX_FILES_READ]))
    names = (
        scripts.find_makefile(tree),
        scripts.find_justfile(tree),
        "pyproject.toml",
        "hatch.toml",
        "setup.cfg",
        "tox.ini",
    )
    settings = "\n".join(map(tree.read_text, (*names, "pytest.ini", *dependencies.requirements)))
    pytest = bool(_PYTEST.search(f"{settings}\n{sources}") or re.search(r"(?m)^(def test|class Test\w*:)", sources))
    return _Suite(files, pytest, ("python3 -m pytest",) if pytest and files else _unittest_commands(tree, files))


def _unittest_commands(tree: TrackedTree, tests: list[str]) -> tuple[str, ...]:
    """Return the commands that run the unittest files.

    Discovery enters only packages, and finding no test can be a pass, so each command says where to start.
    """
    if tests and "manage.py" in tree.paths:  # Django, whose tests need its settings and a database
        return ("python3 manage.py test",)
    starts = set()
    for path in map(PurePosixPath, tests[:_MAX_FILES_READ]):
        if path.name.startswith("test") and re.search(r"(?m)^(import|from) unittest\b", tree.read_text(str(path))):
            starts.add(next((str(d) for d in path.parents if f"{d}/__init__.py" not in tree.paths), "."))
    flags = ("" if start == "." else f" discover -s {shlex.quote(start)}" for start in sorted(starts))
    return tuple(f"python3 -m unittest{flag}" for flag in flags)


def _detect_uv(tree: TrackedTree, dependencies: _Dependencies, suite: _Suite) -> Toolchain | None:
    if "uv.lock" not in tree.paths or not is_on_path("uv"):
        return None
    settings = get_table(dependencies.pyproject, "tool", "uv")
    by_default = settings.get("default-groups", ["dev"])
    groups = [name for name in dependencies.groups if name not in get_strings(by_default)]
    flags = [*_repeat_flag("--extra", list(dependencies.extras)), *_repeat_flag("--group", groups)]
    if "workspace" in settings:
        flags.append("--all-packages")
    setup = shlex.join(["uv", "sync", "--locked", *flags])
    if suite.uses_pytest and not dependencies.declares_pytest(settings):
        setup += f" && {_UV_PIP} pytest"
    builds = bool(settings.get("package", "build-system" in dependencies.pyproject))
    declared = get_table(dependencies.pyproject, "dependency-groups")
    synced = [
        _expand_group(declared, name) for name in declared if by_default == "all" or name in get_strings(by_default)
    ]
    packages = dependencies.to_text(synced, settings.get("dev-dependencies"))
    inputs = python_inputs(tree, "uv sync", builds)
    return Toolchain("uv.lock", suite.check, setup, "uv", inputs=inputs, packages=packages)


def _detect_poetry(tree: TrackedTree, dependencies: _Dependencies, suite: _Suite) -> Toolchain | None:
    settings = get_table(dependencies.pyproject, "tool", "poetry")
    if "poetry.lock" not in tree.paths and not {"dependencies", "dev-dependencies", "group"} & set(settings):
        return None
    optional = [name for name, group in get_table(settings, "group").items() if get_table(group).get("optional")]
    groups = _select_test_groups(get_table(settings, "group")) | dependencies.groups
    extras = _select_test_groups(get_table(settings, "extras")) | dependencies.extras
    flags = [
        *_repeat_flag("--with", [name for name in groups if name in optional]),
        *_repeat_flag("--extras", list(extras)),
    ]
    setup = f"{_POETRY} {shlex.join(['install', '--no-interaction', *flags])}"
    declared = (groups, settings.get("dependencies"), settings.get("dev-dependencies"))
    if suite.uses_pytest and not dependencies.declares_pytest(*declared):
        setup += f" && {_ADD_PYTEST}"
    inputs = python_inputs(tree, "poetry", builds=settings.get("package-mode") is not False)
    source = tree.first_tracked("poetry.lock", "pyproject.toml")
    return Toolchain(source, suite.check, setup, "poetry", inputs=inputs, packages=dependencies.to_text(*declared))


def _detect_pdm(tree: TrackedTree, dependencies: _Dependencies, suite: _Suite) -> Toolchain | None:
    development = get_table(dependencies.pyproject, "tool", "pdm", "dev-dependencies")
    locked = "pdm.lock" in tree.paths
    if not locked and not development:
        return None
    # Development groups come unasked. An extra that the lock file lacks would be refused.
    in_lock = re.search(r"(?m)^groups = \[[^]]*", tree.read_text("pdm.lock"))
    extras = {name: extra for name, extra in dependencies.extras.items() if not in_lock or f'"{name}"' in in_lock[0]}
    flags = ["--check" if locked else "--frozen-lockfile", *_repeat_flag("--group", list(extras))]
    setup = f"{_PDM} {shlex.join(['install', *flags])}"
    if suite.uses_pytest and not dependencies.declares_pytest(development):
        setup += f" && {_ADD_PYTEST}"
    script = get_table(dependencies.pyproject, "tool", "pdm", "scripts").get("test", "")
    inputs = python_inputs(
        tree, "pdm", builds=get_table(dependencies.pyproject, "tool", "pdm").get("distribution") is not False
    )
    source = tree.first_tracked("pdm.lock", "pyproject.toml")
    check = ("pdm run test",) if script else suite.check
    return Toolchain(source, check, setup, "pdm", str(script), inputs, packages=dependencies.to_text(development))


def _detect_hatch(tree: TrackedTree, dependencies: _Dependencies, suite: _Suite) -> Toolchain | None:
    name, environment = _hatch_test_environment(tree)
    # The environments of a matrix cannot share one directory, and each wants a Python of its own.
    if not name or not is_on_path("hatch") or (environment.get("matrix") and name != "hatch-test"):
        return None
    source = tree.first_tracked("hatch.toml", "pyproject.toml")
    if name == "hatch-test":  # `hatch test` picks one Python, and has no command that only installs
        return Toolchain(source, (f"{_HATCH} test",), f"{_HATCH} test -- --version", "hatch")
    run = f"{_HATCH} run {name}:"
    script = get_table(environment, "scripts").get("test", "")
    check = tuple(run + command for command in (("test",) if script else suite.check))
    return Toolchain(source, check, f"{run}true", "hatch", str(script), packages=str(environment.get("dependencies")))


def _hatch_test_environment(tree: TrackedTree) -> tuple[str, dict[str, Any]]:
    """Return the name and settings of the Hatch environment for tests. Both are empty if there is none."""
    environments = scripts.hatch_environments(tree)
    name = next((name for name in ("hatch-test", "test", "tests", "testing") if name in environments), "")
    default = environments.get("default", {})
    if not name and (_PYTEST.search(str(default)) or "test" in get_table(default, "scripts")):
        name = "default"
    return name, environments.get(name, {})


def _detect_pip(tree: TrackedTree, dependencies: _Dependencies, suite: _Suite) -> Toolchain | None:
    """Detect a project that pip, or `uv pip`, can install. This is the fallback for every other installer."""
    groups = "pyproject.toml" if dependencies.groups and suite.files else ""
    source = dependencies.package or groups or next(iter([*dependencies.requirements, *suite.files]), "")
    if not source:
        return None
    _, hatch = _hatch_test_environment(tree)
    listed = [*get_strings(hatch.get("dependencies")), *get_strings(hatch.get("extra-dependencies"))]
    listed += get_strings(get_table(dependencies.pyproject, "tool", "uv").get("dev-dependencies"))
    wanted = []
    if dependencies.package:
        extras = ",".join(dict.fromkeys([*dependencies.extras, *get_strings(hatch.get("features"))]))
        wanted += ["-e", f".[{extras}]" if extras else "."]
    wanted += _repeat_flag("-r", dependencies.requirements)
    wanted += _repeat_flag(
        "--group", list(dict.fromkeys([*dependencies.groups, *get_strings(hatch.get("dependency-groups"))]))
    )
    # Options and Hatch's {fields} are left out.
    wanted += [requirement for requirement in listed if re.fullmatch(r"\w[^{]*", requirement)]
    packages = dependencies.to_text(listed, *map(tree.read_text, dependencies.requirements))
    if suite.uses_pytest and not _PYTEST.search(packages):
        wanted.append("pytest")
    wanted = [word for word in wanted if word.isprintable()]
    uses_uv = is_on_path("uv") and _mentions_uv(tree)
    inputs = python_inputs(tree, "uv pip" if uses_uv else "pip", bool(dependencies.package), dependencies.requirements)
    if wanted and uses_uv:
        setup = f"uv venv -q --allow-existing .venv && {_UV_PIP} {shlex.join(wanted)}"
        return Toolchain(source, suite.check, setup, "uv", inputs=inputs, packages=packages)
    return Toolchain(source, suite.check, _pip_setup(tree, wanted) if wanted else "", inputs=inputs, packages=packages)


def _mentions_uv(tree: TrackedTree) -> bool:
    """Return whether the project shows a sign of using uv.

    A sign is needed because uv ignores pip's settings, such as a private index.
    """
    texts = map(
        tree.read_text, ("pyproject.toml", "hatch.toml", scripts.find_makefile(tree), scripts.find_justfile(tree))
    )
    return "uv.toml" in tree.paths or any(re.search(r"\buv(_build)?\b", text) for text in texts)


def _pip_setup(tree: TrackedTree, wanted: list[str]) -> str:
    """Return the command that creates .venv and passes `wanted` to `pip install`."""
    steps = ["python3 -m venv .venv"]
    if not tree.ignores_venv:
        steps.append("echo '*' > .venv/.gitignore")
    if "--group" in wanted:
        steps.append(".venv/bin/pip install -q 'pip>=25.1'")  # the first version that has --group
    steps.append(f".venv/bin/pip install -q {shlex.join(wanted)}")
    return " && ".join(steps)


def _repeat_flag(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]

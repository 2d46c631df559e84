"""uv, Poetry, PDM, Hatch and pip. Each is made to install into the worktree's own .venv.

Left alone, Poetry and PDM install into whichever environment is active, which is the user's, and Poetry and Hatch
leave an environment behind for every worktree there ever was.
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from frontier.init import scripts
from frontier.init.inputs.python import python_inputs
from frontier.init.python_needs import PYTEST, Needs, for_tests, read_needs
from frontier.init.tree import Toolchain, Tree, inside, on_path, strings

_TEST_FILE = re.compile(r"(?:.*/)?(?:test[^/]*|[^/]*_test)\.py")
_SAMPLED = 200  # test files that are read to tell pytest from unittest
_POETRY = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true poetry"
_PDM = "PDM_IGNORE_ACTIVE_VENV=1 PDM_USE_VENV=1 PDM_VENV_IN_PROJECT=1 pdm"
_HATCH = "HATCH_ENV_TYPE_VIRTUAL_PATH=.venv hatch"
_ADD_PYTEST = "python3 -m pip --python .venv install -q pytest"  # the environment may have no pip of its own


@dataclass(frozen=True)
class _Suite:
    files: list[str]
    uses_pytest: bool
    check: str


def python(tree: Tree) -> Toolchain | None:
    needs = read_needs(tree)
    suite = _suite(tree, needs)
    for installer in (_uv, _poetry, _pdm, _hatch, _pip):
        if toolchain := installer(tree, needs, suite):
            return toolchain
    return None


def _suite(tree: Tree, needs: Needs) -> _Suite:
    files = sorted(filter(_TEST_FILE.fullmatch, tree.paths))
    if not (needs.package or needs.requirements or inside(needs.pyproject, "tool", "poetry")):
        # A stray script in a project of another language is not its test suite.
        files = [path for path in files if "/" not in path or path.startswith(("test/", "tests/"))]
    sources = "\n".join(map(tree.text, files[:_SAMPLED]))
    names = (scripts.makefile(tree), scripts.justfile(tree), "pyproject.toml", "hatch.toml", "setup.cfg", "tox.ini")
    settings = "\n".join(map(tree.text, (*names, "pytest.ini", *needs.requirements)))
    pytest = bool(PYTEST.search(f"{settings}\n{sources}") or re.search(r"(?m)^(def test|class Test\w*:)", sources))
    return _Suite(files, pytest, "python3 -m pytest" if pytest and files else _unittest(tree, files))


def _unittest(tree: Tree, tests: list[str]) -> str:
    """Discovery enters only packages, and finding no test can be a pass, so it is told where to start."""
    starts = set()
    for path in map(PurePosixPath, tests[:_SAMPLED]):
        if path.name.startswith("test") and re.search(r"(?m)^(import|from) unittest\b", tree.text(str(path))):
            starts.add(next((str(d) for d in path.parents if f"{d}/__init__.py" not in tree.paths), "."))
    flags = ("" if start == "." else f" discover -s {shlex.quote(start)}" for start in sorted(starts))
    return " && ".join(f"python3 -m unittest{flag}" for flag in flags)


def _uv(tree: Tree, needs: Needs, suite: _Suite) -> Toolchain | None:
    if "uv.lock" not in tree.paths or not on_path("uv"):
        return None
    settings = inside(needs.pyproject, "tool", "uv")
    by_default = settings.get("default-groups", ["dev"])
    groups = [name for name in needs.groups if name not in strings(by_default)]
    flags = [*_each("--extra", list(needs.extras)), *_each("--group", groups)]
    if "workspace" in settings:
        flags.append("--all-packages")
    setup = shlex.join(["uv", "sync", "--locked", *flags])
    if suite.uses_pytest and not needs.names_pytest(settings):
        setup += " && uv pip install -q --python .venv pytest"
    builds = bool(settings.get("package", "build-system" in needs.pyproject))
    return Toolchain("uv.lock", suite.check, setup, "uv", inputs=python_inputs(tree, "uv sync", builds))


def _poetry(tree: Tree, needs: Needs, suite: _Suite) -> Toolchain | None:
    settings = inside(needs.pyproject, "tool", "poetry")
    if "poetry.lock" not in tree.paths and not {"dependencies", "dev-dependencies", "group"} & set(settings):
        return None
    optional = [name for name, group in inside(settings, "group").items() if inside(group).get("optional")]
    groups = for_tests(inside(settings, "group")) | needs.groups
    extras = for_tests(inside(settings, "extras")) | needs.extras
    flags = [*_each("--with", [name for name in groups if name in optional]), *_each("--extras", list(extras))]
    setup = f"{_POETRY} {shlex.join(['install', '--no-interaction', *flags])}"
    declared = (groups, settings.get("dependencies"), settings.get("dev-dependencies"))
    if suite.uses_pytest and not needs.names_pytest(*declared):
        setup += f" && {_ADD_PYTEST}"
    inputs = python_inputs(tree, "poetry", builds=settings.get("package-mode") is not False)
    return Toolchain(tree.first("poetry.lock", "pyproject.toml"), suite.check, setup, "poetry", inputs=inputs)


def _pdm(tree: Tree, needs: Needs, suite: _Suite) -> Toolchain | None:
    development = inside(needs.pyproject, "tool", "pdm", "dev-dependencies")
    locked = "pdm.lock" in tree.paths
    if not locked and not development:
        return None
    # Development groups come unasked. An extra that the lock file lacks would be refused.
    in_lock = re.search(r"(?m)^groups = \[[^]]*", tree.text("pdm.lock"))
    extras = {name: extra for name, extra in needs.extras.items() if not in_lock or f'"{name}"' in in_lock[0]}
    flags = ["--check" if locked else "--frozen-lockfile", *_each("--group", list(extras))]
    setup = f"{_PDM} {shlex.join(['install', *flags])}"
    if suite.uses_pytest and not needs.names_pytest(development):
        setup += f" && {_ADD_PYTEST}"
    script = inside(needs.pyproject, "tool", "pdm", "scripts").get("test", "")
    inputs = python_inputs(tree, "pdm", builds=inside(needs.pyproject, "tool", "pdm").get("distribution") is not False)
    source = tree.first("pdm.lock", "pyproject.toml")
    return Toolchain(source, "pdm run test" if script else suite.check, setup, "pdm", str(script), inputs)


def _hatch(tree: Tree, needs: Needs, suite: _Suite) -> Toolchain | None:
    name, environment = _hatch_environment(tree)
    # The environments of a matrix cannot share one directory, and each wants a Python of its own.
    if not name or not on_path("hatch") or (environment.get("matrix") and name != "hatch-test"):
        return None
    source = tree.first("hatch.toml", "pyproject.toml")
    if name == "hatch-test":  # which picks one Python. It has no command that only installs
        return Toolchain(source, f"{_HATCH} test", f"{_HATCH} test -- --version", "hatch")
    run = f"{_HATCH} run {name}:"
    script = inside(environment, "scripts").get("test", "")
    command = "test" if script else suite.check
    return Toolchain(source, run + command if command else "", f"{run}true", "hatch", str(script))


def _hatch_environment(tree: Tree) -> tuple[str, dict[str, Any]]:
    """The one that is for tests, if any is."""
    environments = scripts.hatch_environments(tree)
    name = next((name for name in ("hatch-test", "test", "tests", "testing") if name in environments), "")
    default = environments.get("default", {})
    if not name and (PYTEST.search(str(default)) or "test" in inside(default, "scripts")):
        name = "default"
    return name, environments.get(name, {})


def _pip(tree: Tree, needs: Needs, suite: _Suite) -> Toolchain | None:
    groups = "pyproject.toml" if needs.groups and suite.files else ""
    source = needs.package or groups or next(iter([*needs.requirements, *suite.files]), "")
    if not source:
        return None
    _, hatch = _hatch_environment(tree)
    listed = [*strings(hatch.get("dependencies")), *strings(hatch.get("extra-dependencies"))]
    listed += strings(inside(needs.pyproject, "tool", "uv").get("dev-dependencies"))
    wanted = []
    if needs.package:
        extras = ",".join(dict.fromkeys([*needs.extras, *strings(hatch.get("features"))]))
        wanted += ["-e", f".[{extras}]" if extras else "."]
    wanted += _each("-r", needs.requirements)
    wanted += _each("--group", list(dict.fromkeys([*needs.groups, *strings(hatch.get("dependency-groups"))])))
    # Neither an option, nor one of Hatch's {fields}.
    wanted += [requirement for requirement in listed if re.fullmatch(r"\w[^{]*", requirement)]
    if suite.uses_pytest and not needs.names_pytest(listed, *map(tree.text, needs.requirements)):
        wanted.append("pytest")
    wanted = [word for word in wanted if word.isprintable()]
    uses_uv = on_path("uv") and _welcomes_uv(tree)
    inputs = python_inputs(tree, "uv pip" if uses_uv else "pip", bool(needs.package), needs.requirements)
    if wanted and uses_uv:
        setup = f"uv venv -q --allow-existing .venv && uv pip install -q --python .venv {shlex.join(wanted)}"
        return Toolchain(source, suite.check, setup, "uv", inputs=inputs)
    return Toolchain(source, suite.check, _pip_setup(tree, wanted) if wanted else "", inputs=inputs)


def _welcomes_uv(tree: Tree) -> bool:
    """uv does not read pip's settings, such as a private index, so it needs a sign from the project."""
    texts = map(tree.text, ("pyproject.toml", "hatch.toml", scripts.makefile(tree), scripts.justfile(tree)))
    return "uv.toml" in tree.paths or any(re.search(r"\buv(_build)?\b", text) for text in texts)


def _pip_setup(tree: Tree, wanted: list[str]) -> str:
    steps = ["python3 -m venv .venv"]
    if not tree.ignores_venv:
        steps.append("echo '*' > .venv/.gitignore")
    if "--group" in wanted:
        steps.append(".venv/bin/pip install -q 'pip>=25.1'")  # the first that has --group
    steps.append(f".venv/bin/pip install -q {shlex.join(wanted)}")
    return " && ".join(steps)


def _each(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]

"""Detects the check and setup for npm, pnpm, yarn and bun."""

import json
import re
from typing import Any

from frontier.init.scripts import is_node_workspace, package_scripts, script_with_callees
from frontier.init.setup_inputs.node import node_inputs
from frontier.init.tree import Toolchain, TrackedTree, is_on_path

_LOCKS = {  # the fastest first
    "bun": ("bun.lock", "bun.lockb"),
    "pnpm": ("pnpm-lock.yaml",),
    "yarn": ("yarn.lock",),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
}
_INSTALLS = {  # with a lockfile; and without, so that none is written
    "bun": ("bun install --frozen-lockfile", "bun install --no-save"),
    "pnpm": ("pnpm install --frozen-lockfile", "pnpm install --no-lockfile"),
    "yarn": ("yarn install --frozen-lockfile", "yarn install --no-lockfile"),
    "npm": ("npm ci", "npm install --no-package-lock"),
}
_SETTINGS = {"bun": "bunfig.toml", "pnpm": "pnpm-workspace.yaml"}
_BUN_TEST = re.compile(r"[._](test|spec)\.[cm]?[jt]sx?$")
TEST_CODE = re.compile(r"(^|/)(tests?|__tests__)(/.*)?\.[cm]?[jt]sx?$|[._](test|spec)\.[cm]?[jt]sx?$")
_PLACEHOLDER = re.compile(r"(echo [^&;|]*((&&|;) *exit( \d)?)?|exit \d|true);?")  # a script that tests nothing
# Names that projects give to a script for the tests, the most complete first.
_TEST_WORDS = ("ci", "run", "once", "single", "all", "coverage", "cov", "unit")
_TEST_SCRIPTS = ("test", *(f"test{mark}{word}" for word in _TEST_WORDS for mark in ":-_"), "ci:test", "ci-test")
_MAX_FILES_READ = 200  # test files


def detect_node(tree: TrackedTree) -> Toolchain | None:
    """Return the toolchain for package.json, or None if there is none or its package manager is unknown."""
    package = tree.read_table("package.json", json.loads)
    named, _, version = str(package.get("packageManager") or "").partition("@")
    tool = named or _detect_package_manager(tree)
    if not package or tool not in _INSTALLS:
        return None
    locked, unlocked = _INSTALLS[tool]
    if tool == "yarn" and ("__metadata:" in tree.read_text("yarn.lock") or (version and not version.startswith("1."))):
        locked, unlocked = "yarn install --immutable", ""
    has_dependencies = any(package.get(key) for key in ("dependencies", "devDependencies", "optionalDependencies"))
    setup = unlocked if has_dependencies or is_node_workspace(tree) else ""
    check, script = _find_check(tree, tool)
    if check and _tests_need_a_build(tree, package):
        script += f"\n{package_scripts(tree)['build']}"
        # It is not in setup, which runs before a worker changes the code, nor in a command of its own, which a
        # cross-check would not run.
        check = f"{tool} run build && {check}"
    setup = locked if tree.first_tracked(*_LOCKS[tool]) else setup
    return Toolchain(
        "package.json", (check,) if check else (), setup, tool, script, node_inputs(tree, tool, _LOCKS[tool])
    )


def _detect_package_manager(tree: TrackedTree) -> str:
    """Return the package manager that the project's files point to, preferring one that is installed."""
    tools = [tool for tool, locks in _LOCKS.items() if tree.first_tracked(*locks)]
    tools = tools or [tool for tool, name in _SETTINGS.items() if name in tree.paths] or ["npm"]
    return next(filter(is_on_path, tools), tools[0])


def find_test_script(tree: TrackedTree) -> str:
    """Return the name of the script in package.json that runs the tests, or ""."""
    scripts = package_scripts(tree)
    names = (name for name in _TEST_SCRIPTS if name in scripts and not _PLACEHOLDER.fullmatch(scripts[name].strip()))
    return next(names, "")


def _find_check(tree: TrackedTree, tool: str) -> tuple[str, str]:
    """Return the command that runs the tests, and the text of the script that it calls."""
    if name := find_test_script(tree):
        is_short = name == "test" and tool != "bun"  # `bun test` would ignore the script
        return f"{tool} test" if is_short else f"{tool} run {name}", script_with_callees(package_scripts(tree), name)
    return "bun test" if tool == "bun" and any(map(_BUN_TEST.search, tree.paths)) else "", ""


def _tests_need_a_build(tree: TrackedTree, package: dict[str, Any]) -> bool:
    """Return whether the tests load build output, which the user's checkout has and a fresh worktree lacks."""
    scripts = package_scripts(tree)
    if "build" not in scripts or re.search(r"\bbuild\b", f"{scripts.get('pretest')} {scripts.get('test')}"):
        return False
    entry_points = str([package.get(key) for key in ("main", "module", "exports")])
    tracked = {path.partition("/")[0] for path in tree.paths}
    outputs = set(re.findall(r"'(?:\./)?(dist|build|lib|out)/", entry_points)) - tracked
    if not outputs:
        return False
    modules = [re.escape(str(package.get("name"))), *(rf"(\.\.?/)+{output}" for output in outputs)]
    either = "|".join(modules)
    loads = re.compile(rf"""\b(from|import|require)[ (]*["']({either})["'/]""")
    return any(
        loads.search(tree.read_text(path)) for path in sorted(filter(TEST_CODE.search, tree.paths))[:_MAX_FILES_READ]
    )

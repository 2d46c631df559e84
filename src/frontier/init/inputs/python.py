"""What uv, Poetry, PDM and pip install from.

An editable install is safe to keep only where it is a mere pointer to the sources, so only builds known to be so pass.
"""

import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

from frontier.init.inputs.common import Doubt, pattern, texts_in, unless_in_doubt
from frontier.init.tree import Tree, inside, strings

_BACKENDS = {  # each with all that it may require: anything else is a plug-in or a compiler
    "setuptools.build_meta": {"setuptools", "wheel"},
    "hatchling.build": {"hatchling"},
    "flit_core.buildapi": {"flit-core"},
    "poetry.core.masonry.api": {"poetry-core"},
    "pdm.backend": {"pdm-backend"},
    "uv_build": {"uv-build"},
}
_FILES = {  # named even if they are absent, as a ticket may add them
    "uv sync": ("uv.lock", "uv.toml", ".python-version"),
    "uv pip": ("uv.toml", ".python-version"),
    "poetry": ("poetry.lock", "poetry.toml", ".python-version"),
    "pdm": ("pdm.lock", "pdm.toml", ".python-version"),
    "pip": (".python-version",),
}
_BUILD_SCRIPTS = ("setup.py", "pdm_build.py", "hatch_build.py", "hatch.toml")
_BUILDERS = ("setuptools", "hatch", "flit", "poetry", "pdm", "uv")
# Settings of those tools that run code, copy files, or install from a directory.
_DOES_MORE = re.compile(
    r"hooks?|custom-hook|run-setuptools|cmdclass|ext-modules|(requires-)?plugins|(pre|post)_(install|sync|lock|build)"
    r"|force-include|shared-(data|scripts)|(external-|wheel-)?data|data-files|script-files|dev-mode-exact"
    r"|editable-backend|reference|find-links|cache-keys|config-settings.*"
)
_LOCAL = re.compile(r"file:|\{root|\$\{|@ *[./]|^-e\b")
_LOCKED_LOCAL = re.compile(r'\b(directory|path) = "|type = "(directory|file)"|registry = "(?!https?:)')
_INCLUDE = re.compile(r"(?:-[rc]|--requirement|--constraint)[ =]*(\S+)")
_FROM_AN_INDEX = re.compile(
    r"(-i|--(extra-)?index-url)[ =]*https?:.*|--(hash|pre|require-hashes|trusted-host|(no|only|prefer)-binary)\b.*"
    r"|(?![^ ;]*\.(whl|zip|gz)\b)\w[\w.-]* *([\[(<>=!~;].*|@ *(git\+)?https?:.*)?"
)


def python_inputs(tree: Tree, installer: str, builds: bool, requirements: Sequence[str] = ()) -> tuple[str, ...]:
    """`builds`: the project itself is installed, as an editable."""
    return unless_in_doubt(lambda: _inputs(tree, installer, builds, requirements))


def _inputs(tree: Tree, installer: str, builds: bool, requirements: Sequence[str]) -> Iterator[str]:
    yield from ("pyproject.toml", *_FILES[installer])
    for name in _FILES[installer]:
        if name.endswith(".lock") and _LOCKED_LOCAL.search(tree.text(name)):
            raise Doubt
        if name.endswith(".toml") and _does_more(tree.table(name, tomllib.loads)):
            raise Doubt
    members = re.findall(r'\beditable = "(.*?)"', tree.text("uv.lock")) if installer == "uv sync" else []
    for folder in dict.fromkeys([".", *members]):
        path = _within(folder, "pyproject.toml")
        if folder != "." and path not in tree.paths:
            raise Doubt
        manifest = tree.table(path, tomllib.loads)
        _doubt_its_dependencies(manifest, has_lock=installer == "uv sync")
        if builds or folder in members:
            yield from _read_by_build(tree, folder, manifest, installer)
    yield from _with_included(tree, requirements)


def _doubt_its_dependencies(manifest: dict[str, Any], has_lock: bool) -> None:
    project, tool = inside(manifest, "project"), inside(manifest, "tool")
    poetry, uv = inside(tool, "poetry"), inside(tool, "uv")
    tables = [poetry.get(key) for key in ("dependencies", "dev-dependencies", "group")]
    tables += [] if has_lock else [uv.get("sources")]  # the lock says which are editable
    listed = [
        *(project.get(key) for key in ("dependencies", "optional-dependencies")),
        *(inside(tool, name).get("dev-dependencies") for name in ("pdm", "uv")),
        *(manifest.get("dependency-groups"), inside(tool, "hatch", "envs"), tables),
    ]
    if any(map(_LOCAL.search, texts_in(listed))) or {"path", "file", "workspace"} & set(_keys_in(tables)):
        raise Doubt
    if _does_more([tool.get(name) for name in _BUILDERS]):
        raise Doubt
    if {"dependencies", "optional-dependencies"} & set(strings(project.get("dynamic"))):
        raise Doubt


def _read_by_build(tree: Tree, folder: str, manifest: dict[str, Any], installer: str) -> Iterator[str]:
    system, project, tool = (inside(manifest, key) for key in ("build-system", "project", "tool"))
    default = "poetry.core.masonry.api" if installer == "poetry" else "setuptools.build_meta"
    backend = str(system.get("build-backend", default))
    required = {re.split(r"[^\w-]", text)[0].lower().replace("_", "-") for text in strings(system.get("requires"))}
    if backend not in _BACKENDS or required - _BACKENDS[backend] or "backend-path" in system:
        raise Doubt
    if tree.first(*(_within(folder, name) for name in _BUILD_SCRIPTS)) or "build" in inside(tool, "poetry"):
        raise Doubt
    if backend == "setuptools.build_meta":
        if not _points_at_src(tree, folder, inside(tool, "setuptools")):
            raise Doubt
        yield from ("setup.py", "setup.cfg")
    readme = inside(project, "readme").get("file") or strings(project.get("readme"))
    named = [readme, inside(project, "license").get("file"), inside(tool, "poetry").get("readme")]
    named.append(project.get("license-files"))
    if dynamic := strings(project.get("dynamic")):
        version = inside(tool, "hatch", "version")
        if dynamic != ["version"] or backend != "hatchling.build" or set(version) - {"pattern"} != {"path"}:
            raise Doubt
        named.append(version["path"])
    yield from (pattern(_within(folder, path)) for path in texts_in(named))


def _points_at_src(tree: Tree, folder: str, settings: dict[str, Any]) -> bool:
    """With any other layout, setuptools writes down the packages that it finds, and would miss a new one."""
    if re.search(r"(?m)^\[(options|metadata)", tree.text(_within(folder, "setup.cfg"))):
        return False
    if "package-dir" in settings:
        return bool(settings["package-dir"] == {"": "src"})
    if "packages" in settings or "py-modules" in settings:
        return inside(settings, "packages", "find").get("where") == ["src"]
    src = _within(folder, "src") + "/"
    return any(path.startswith(src) for path in tree.paths)


def _with_included(tree: Tree, requirements: Sequence[str]) -> Iterator[str]:
    files = list(requirements)
    for file in files:  # which grows
        if file not in tree.paths or (tree.root / file).is_symlink():
            raise Doubt
        yield pattern(file)
        for line in tree.text(file).splitlines():
            line = re.sub(r"(^|\s)#.*|\\$", "", line).strip()
            if include := _INCLUDE.fullmatch(line):
                files += {_within(posixpath.dirname(file), include[1])} - set(files)
            elif line and not _FROM_AN_INDEX.fullmatch(line):
                raise Doubt


def _does_more(settings: Any) -> bool:
    return any(map(_DOES_MORE.fullmatch, _keys_in(settings)))


def _keys_in(value: Any) -> Iterator[str]:
    yield from inside(value)
    for item in value if isinstance(value, list) else inside(value).values():
        yield from _keys_in(item)


def _within(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))

"""Finds the files that uv, Poetry, PDM and pip install from.

An editable install is safe to keep only where it is a mere pointer to the sources, so only builds known to be so pass.
"""

import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

from frontier.init.setup_inputs.common import UnknownInputs, collect_inputs, nested_strings, to_pattern
from frontier.init.tree import TrackedTree, get_strings, get_table

_BACKENDS = {  # what each backend may require; anything else is a plug-in or a compiler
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
# Settings of the build tools that run code, copy files, or install from a directory.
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


def python_inputs(tree: TrackedTree, installer: str, builds: bool, requirements: Sequence[str] = ()) -> tuple[str, ...]:
    """Return patterns for every file that the installer reads, or none if it may do more than install.

    `builds` says that the project itself is installed, as an editable.
    """
    return collect_inputs(lambda: _find_inputs(tree, installer, builds, requirements))


def _find_inputs(tree: TrackedTree, installer: str, builds: bool, requirements: Sequence[str]) -> Iterator[str]:
    yield from ("pyproject.toml", *_FILES[installer])
    for name in _FILES[installer]:
        if name.endswith(".lock") and _LOCKED_LOCAL.search(tree.read_text(name)):
            raise UnknownInputs
        if name.endswith(".toml") and _does_more_than_install(tree.read_table(name, tomllib.loads)):
            raise UnknownInputs
    members = re.findall(r'\beditable = "(.*?)"', tree.read_text("uv.lock")) if installer == "uv sync" else []
    for folder in dict.fromkeys([".", *members]):
        path = _join_path(folder, "pyproject.toml")
        if folder != "." and path not in tree.paths:
            raise UnknownInputs
        manifest = tree.read_table(path, tomllib.loads)
        _check_dependencies(manifest, has_lock=installer == "uv sync")
        if builds or folder in members:
            yield from _build_inputs(tree, folder, manifest, installer)
    yield from _requirements_inputs(tree, requirements)


def _check_dependencies(manifest: dict[str, Any], has_lock: bool) -> None:
    """Raise UnknownInputs if a pyproject.toml has local or dynamic dependencies, or settings that run code."""
    project, tool = get_table(manifest, "project"), get_table(manifest, "tool")
    poetry, uv = get_table(tool, "poetry"), get_table(tool, "uv")
    tables = [poetry.get(key) for key in ("dependencies", "dev-dependencies", "group")]
    tables += [] if has_lock else [uv.get("sources")]  # the lock says which are editable
    listed = [
        *(project.get(key) for key in ("dependencies", "optional-dependencies")),
        *(get_table(tool, name).get("dev-dependencies") for name in ("pdm", "uv")),
        *(manifest.get("dependency-groups"), get_table(tool, "hatch", "envs"), tables),
    ]
    if any(map(_LOCAL.search, nested_strings(listed))) or {"path", "file", "workspace"} & set(_nested_keys(tables)):
        raise UnknownInputs
    if _does_more_than_install([tool.get(name) for name in _BUILDERS]):
        raise UnknownInputs
    if {"dependencies", "optional-dependencies"} & set(get_strings(project.get("dynamic"))):
        raise UnknownInputs


def _build_inputs(tree: TrackedTree, folder: str, manifest: dict[str, Any], installer: str) -> Iterator[str]:
    """Yield the files that an editable build of `folder` reads. Raise UnknownInputs if the build may do more."""
    system, project, tool = (get_table(manifest, key) for key in ("build-system", "project", "tool"))
    default = "poetry.core.masonry.api" if installer == "poetry" else "setuptools.build_meta"
    backend = str(system.get("build-backend", default))
    required = {re.split(r"[^\w-]", text)[0].lower().replace("_", "-") for text in get_strings(system.get("requires"))}
    if backend not in _BACKENDS or required - _BACKENDS[backend] or "backend-path" in system:
        raise UnknownInputs
    if tree.first_tracked(*(_join_path(folder, name) for name in _BUILD_SCRIPTS)) or "build" in get_table(
        tool, "poetry"
    ):
        raise UnknownInputs
    if backend == "setuptools.build_meta":
        if not _has_src_layout(tree, folder, get_table(tool, "setuptools")):
            raise UnknownInputs
        yield from ("setup.py", "setup.cfg")
    readme = get_table(project, "readme").get("file") or get_strings(project.get("readme"))
    named = [readme, get_table(project, "license").get("file"), get_table(tool, "poetry").get("readme")]
    named.append(project.get("license-files"))
    if dynamic := get_strings(project.get("dynamic")):
        version = get_table(tool, "hatch", "version")
        if dynamic != ["version"] or backend != "hatchling.build" or set(version) - {"pattern"} != {"path"}:
            raise UnknownInputs
        named.append(version["path"])
    yield from (to_pattern(_join_path(folder, path)) for path in nested_strings(named))


def _has_src_layout(tree: TrackedTree, folder: str, settings: dict[str, Any]) -> bool:
    """Return whether setuptools only points at src/. With any other layout it writes down the packages that it finds,
    and would miss a new one.
    """
    if re.search(r"(?m)^\[(options|metadata)", tree.read_text(_join_path(folder, "setup.cfg"))):
        return False
    if "package-dir" in settings:
        return bool(settings["package-dir"] == {"": "src"})
    if "packages" in settings or "py-modules" in settings:
        return get_table(settings, "packages", "find").get("where") == ["src"]
    src = _join_path(folder, "src") + "/"
    return any(path.startswith(src) for path in tree.paths)


def _requirements_inputs(tree: TrackedTree, requirements: Sequence[str]) -> Iterator[str]:
    """Yield the requirements files and the files that they include.

    Raise UnknownInputs on a line that is not from an index.
    """
    files = list(requirements)
    for file in files:  # the list grows as included files are found
        if file not in tree.paths or (tree.root / file).is_symlink():
            raise UnknownInputs
        yield to_pattern(file)
        for line in tree.read_text(file).splitlines():
            line = re.sub(r"(^|\s)#.*|\\$", "", line).strip()
            if include := _INCLUDE.fullmatch(line):
                files += {_join_path(posixpath.dirname(file), include[1])} - set(files)
            elif line and not _FROM_AN_INDEX.fullmatch(line):
                raise UnknownInputs


def _does_more_than_install(settings: Any) -> bool:
    return any(map(_DOES_MORE.fullmatch, _nested_keys(settings)))


def _nested_keys(value: Any) -> Iterator[str]:
    yield from get_table(value)
    for item in value if isinstance(value, list) else get_table(value).values():
        yield from _nested_keys(item)


def _join_path(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))

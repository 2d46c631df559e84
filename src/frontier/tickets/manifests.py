"""Reads the other directories that a manifest names: its path dependencies, and the members of its workspace."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator

from frontier.model.project_files import compile_globs

_DATA = (
    *("package.json", "deno.json", "composer.json", "pyproject.toml", "uv.toml", "pixi.toml", "Pipfile"),
    *("Cargo.toml", "pnpm-workspace.yaml", "pubspec.yaml", "pubspec_overrides.yaml", "environment*.y*ml"),
)
_GO = ("go.mod", "go.work")
_REQUIREMENTS = ("*requirements*.txt", "*requirements*.in", "constraints*.txt")
_CODE = (
    *("Gemfile", "Podfile", "mix.exs", "Package.swift", "settings.gradle", "settings.gradle.kts", "deps.edn"),
    *("*.csproj", "*.fsproj", "*.vbproj"),
)
MANIFEST_GLOBS = (*_DATA, *_GO, *_REQUIREMENTS, *_CODE)
REQUIREMENTS_FOLDER = "requirements"

_PATH_KEYS = {"path", "workspaces", "workspace", "members"}
_DEPENDENCY_KEY = re.compile(r"(?i)depend|requires|overrides|resolutions|imports|repositories|find-links|^pip$")
# A local dependency as npm or pip writes it: ../a, file:../a, -e ../a[test], a @ file:///${PROJECT_ROOT}/../a
_LOCAL = re.compile(
    r"""(?:--?[a-z-]+[ =]*|[\w.\[\], -]+@[ ]*)?["']?
    (?: (?:file|link|portal):(?!/) | (?:file:/+\$\{\w+\}|\{root:uri\})/ | (?:workspace:)?(?=\.\.?/) )
    (?P<path>[^\#;\["']+)""",
    re.VERBOSE,
)
_IN_GO = re.compile(r'"([^"]+)"|([^\s()]+)')
_IN_CODE = re.compile(
    r"""(?P<key>apps_path|path|includeBuild|local/root|ProjectReference\s+Include)[\s:=>(]*["'](?P<path>[^"']+)"""
)


_IS_DATA = compile_globs(*_DATA)
_IS_CODE = compile_globs(*_CODE)
_IS_REQUIREMENTS = compile_globs(*_REQUIREMENTS)
_IS_NAMED = compile_globs(*MANIFEST_GLOBS)


def is_manifest(file: str) -> bool:
    return bool(_IS_NAMED.match(posixpath.basename(file))) or _is_requirements(file)


def parse_local_paths(file: str, content: bytes) -> list[str]:
    """Return the paths and globs that a manifest names, relative to the same directory as `file`.

    A path that a workspace excludes starts with "!". A manifest that cannot be parsed names none: its own tool will say
    what is wrong.
    """
    directories = [posixpath.dirname(file)]
    while _is_requirements(file) and directories[-1]:  # pip resolves paths from wherever it is run
        directories.append(posixpath.dirname(directories[-1]))
    try:
        written = list(_extract_paths(file, content.decode("utf-8-sig", errors="replace")))
    except (ValueError, RecursionError):
        return []
    paths = []
    for entry in written:
        sign = "!" if entry.startswith("!") else ""
        path = entry.removeprefix("!").strip().replace("\\", "/")
        if path and not path.startswith("/") and "\0" not in path:
            paths += [sign + posixpath.normpath(posixpath.join(directory, path)) for directory in directories]
    return paths


def _is_requirements(file: str) -> bool:
    directory, name = posixpath.split(file)
    in_folder = posixpath.basename(directory) == REQUIREMENTS_FOLDER and name.endswith((".txt", ".in"))
    return in_folder or bool(_IS_REQUIREMENTS.match(name))


def _extract_paths(file: str, text: str) -> Iterator[str]:
    """Yield the local paths in a manifest's text, as written."""
    name = posixpath.basename(file)
    if _IS_DATA.match(name):
        yield from _paths_in_data(_parse_data(name, text), ())
    elif _IS_CODE.match(name):
        for match in _IN_CODE.finditer(text):
            yield match["path"] + ("/*" if match["key"] == "apps_path" else "")
    elif name in _GO:
        words = (quoted or bare for quoted, bare in _IN_GO.findall(re.sub(r"//.*", "", text)))
        yield from (word for word in words if name == "go.work" or word.startswith("."))
    else:
        yield from (local["path"] for line in text.splitlines() if (local := _LOCAL.match(line.strip())))


def _parse_data(name: str, text: str) -> object:
    if name.endswith(".json"):
        return json.loads(text)
    if not name.endswith((".yaml", ".yml")):
        return tomllib.loads(text)
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(name) from error


def _paths_in_data(value: object, keys: tuple[str, ...]) -> Iterator[str]:
    """Yield the local paths in a parsed value.

    `keys` lead to the value, and tell a dependency from, say, a script's output directory.
    """
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _paths_in_data(inner, (*keys, str(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _paths_in_data(inner, keys)
    elif isinstance(value, str) and keys and keys[0] != "scripts":
        if (local := _LOCAL.match(value)) and any(map(_DEPENDENCY_KEY.search, keys)):
            yield local["path"]
        elif keys[-2:] == ("workspace", "exclude"):
            yield f"!{value}"
        elif keys[-1] in _PATH_KEYS or keys in (("packages",), ("workspaces", "packages"), ("repositories", "url")):
            yield value

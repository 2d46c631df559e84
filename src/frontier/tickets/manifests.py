"""The other directories that a manifest names: its path dependencies, and the members of its workspace."""

import fnmatch
import json
import posixpath
import re
import tomllib
from collections.abc import Iterator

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
NAMES = (*_DATA, *_GO, *_REQUIREMENTS, *_CODE)
REQUIREMENTS_FOLDER = "requirements"

_PATH_KEYS = {"path", "workspaces", "workspace", "members"}
_DEPENDENCY_KEY = re.compile(r"(?i)depend|requires|overrides|resolutions|imports|repositories|find-links|^pip$")
# As npm, pip and their kin write one: ../a, file:../a, -e ../a[test], a @ file:///${PROJECT_ROOT}/../a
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


def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))


_IS_DATA, _IS_CODE, _IS_REQUIREMENTS, _IS_NAMED = map(_any_of, (_DATA, _CODE, _REQUIREMENTS, NAMES))


def is_manifest(file: str) -> bool:
    return bool(_IS_NAMED.match(posixpath.basename(file))) or _is_requirements(file)


def named_paths(file: str, content: bytes) -> list[str]:
    """Paths and globs, from where `file` is given from. One that is left out of a workspace starts with "!".

    A manifest that cannot be parsed names none: the tool that it is for will say what is wrong.
    """
    directories = [posixpath.dirname(file)]
    while _is_requirements(file) and directories[-1]:  # pip reads these from wherever it is run
        directories.append(posixpath.dirname(directories[-1]))
    try:
        written = list(_written(file, content.decode("utf-8-sig", errors="replace")))
    except (ValueError, RecursionError):
        return []
    found = []
    for entry in written:
        sign = "!" if entry.startswith("!") else ""
        path = entry.removeprefix("!").strip().replace("\\", "/")
        if path and not path.startswith("/") and "\0" not in path:
            found += [sign + posixpath.normpath(posixpath.join(directory, path)) for directory in directories]
    return found


def _is_requirements(file: str) -> bool:
    directory, name = posixpath.split(file)
    in_folder = posixpath.basename(directory) == REQUIREMENTS_FOLDER and name.endswith((".txt", ".in"))
    return in_folder or bool(_IS_REQUIREMENTS.match(name))


def _written(file: str, text: str) -> Iterator[str]:
    name = posixpath.basename(file)
    if _IS_DATA.match(name):
        yield from _in_data(_parse(name, text), ())
    elif _IS_CODE.match(name):
        for match in _IN_CODE.finditer(text):
            yield match["path"] + ("/*" if match["key"] == "apps_path" else "")
    elif name in _GO:
        words = (quoted or bare for quoted, bare in _IN_GO.findall(re.sub(r"//.*", "", text)))
        yield from (word for word in words if name == "go.work" or word.startswith("."))
    else:
        yield from (local["path"] for line in text.splitlines() if (local := _LOCAL.match(line.strip())))


def _parse(name: str, text: str) -> object:
    if name.endswith(".json"):
        return json.loads(text)
    if not name.endswith((".yaml", ".yml")):
        return tomllib.loads(text)
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(name) from error


def _in_data(value: object, keys: tuple[str, ...]) -> Iterator[str]:
    """`keys` lead to the value. They tell a dependency from, say, a script's output directory."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _in_data(inner, (*keys, str(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _in_data(inner, keys)
    elif isinstance(value, str) and keys and keys[0] != "scripts":
        if (local := _LOCAL.match(value)) and any(map(_DEPENDENCY_KEY.search, keys)):
            yield local["path"]
        elif keys[-2:] == ("workspace", "exclude"):
            yield f"!{value}"
        elif keys[-1] in _PATH_KEYS or keys in (("packages",), ("workspaces", "packages"), ("repositories", "url")):
            yield value

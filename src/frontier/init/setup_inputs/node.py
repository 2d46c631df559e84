"""Finds the files that npm, pnpm, yarn and bun install from."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from frontier.init.scripts import is_node_workspace
from frontier.init.setup_inputs.common import UnknownInputs, collect_inputs, nested_strings
from frontier.init.tree import TrackedTree, get_table

_SETTINGS = {  # named even if they are absent, as a ticket may add them
    "npm": (".npmrc",),
    "pnpm": (".npmrc", "pnpm-workspace.yaml", ".pnpmfile.*", "*.patch"),
    "yarn": (".npmrc", ".yarnrc", ".yarnrc.yml", ".yarn/", "*.patch"),
    "bun": (".npmrc", "bunfig.toml", "*.patch"),
}
_RUN_BY_INSTALL = re.compile(r"(pre|post)?(install|prepare)|prepublish|dependencies|pnpm:devPreinstall")
_BUILDS_OR_HOOKS = re.compile(r"binding\.gyp|\.pnpmfile\..*|package\.(yaml|json5)")
_WANTED = re.compile(r"(?i).*dependencies|overrides|resolutions|catalogs?|workspaces|pnpm")
_LOCAL = re.compile(r"\b(file|link|portal|exec):|^(\.|/|~/)|^(?!https?:).*\.(tgz|tar|tar\.gz)$")
_LOCKED_LOCAL = re.compile(r"""["'@ ](file|portal|exec):""")
_UNUSUAL_SETTING = re.compile(
    r"(?i)inject|pnpmfile|plugins|offline-mirror|yarn-path|scanner|\b(file|link):|: *['\"]?\."
)
_PATCH = re.compile(r"patch:[^#]*#(?!~?builtin|optional!)([^:]*)")


def node_inputs(tree: TrackedTree, tool: str, locks: tuple[str, ...]) -> tuple[str, ...]:
    """Return patterns for every file that the tool's install reads, or none if the install may do more than install."""
    return collect_inputs(lambda: _find_inputs(tree, tool, locks))


def _find_inputs(tree: TrackedTree, tool: str, locks: tuple[str, ...]) -> Iterator[str]:
    is_workspace = is_node_workspace(tree)
    for path in tree.paths:
        folder, name = posixpath.split(path)
        if folder and not is_workspace:
            continue
        if _BUILDS_OR_HOOKS.fullmatch(name) or (
            name == "package.json" and _does_more_than_install(tree.read_table(path, json.loads))
        ):
            raise UnknownInputs
        if name in _SETTINGS[tool] and _has_unusual_settings(tree.read_text(path)):
            raise UnknownInputs
    if any(_LOCKED_LOCAL.search(tree.read_text(lock)) for lock in locks):
        raise UnknownInputs
    yield from ("package.json", *locks, *_SETTINGS[tool])


def _does_more_than_install(package: dict[str, Any]) -> bool:
    """Return whether a package.json makes the install run scripts, or read local packages or unusual patches."""
    wanted = [
        text for key, value in package.items() if _WANTED.fullmatch(key) for text in _dependency_specifiers(key, value)
    ]
    patches = [path for text in wanted for path in _PATCH.findall(text)]
    for table in package, get_table(package, "pnpm"):
        patches += nested_strings(table.get("patchedDependencies"))
    return (
        any(map(_RUN_BY_INSTALL.fullmatch, get_table(package, "scripts")))
        or any(map(_LOCAL.search, wanted))
        or any(not path.endswith(".patch") for path in patches)
        or any(get_table(meta).get("injected") for meta in get_table(package, "dependenciesMeta").values())
        or "bin" in get_table(package, "directories")  # each file there is linked
    )


def _dependency_specifiers(key: str, value: Any) -> Iterator[str]:
    """Return the strings under a key of package.json, except a workspace's folders, whose packages are only linked."""
    if key == "workspaces":
        value = {name: table for name, table in get_table(value).items() if name != "packages"}
    return nested_strings(value)


def _has_unusual_settings(settings: str) -> bool:
    """Return whether a settings file makes the install copy a package, run the project's code, or read an unlisted
    file.
    """
    lines = [line for line in settings.splitlines() if not re.match(r"yarnPath: *['\"]?\.yarn/", line)]
    patches = re.search(r"(?m)^patchedDependencies:(.*(\n[ \t].*)*)", settings)
    if patches and not all(".patch" in line for line in patches[1].splitlines() if line.strip()):
        return True
    return any(map(_UNUSUAL_SETTING.search, lines))

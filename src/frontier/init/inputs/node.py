"""What npm, pnpm, yarn and bun install from."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from frontier.init.inputs.common import Doubt, texts_in, unless_in_doubt
from frontier.init.tree import Tree, inside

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


def node_inputs(tree: Tree, tool: str, locks: tuple[str, ...]) -> tuple[str, ...]:
    return unless_in_doubt(lambda: _inputs(tree, tool, locks))


def _inputs(tree: Tree, tool: str, locks: tuple[str, ...]) -> Iterator[str]:
    is_workspace = "workspaces" in tree.table("package.json", json.loads) or "pnpm-workspace.yaml" in tree.paths
    for path in tree.paths:
        folder, name = posixpath.split(path)
        if folder and not is_workspace:
            continue
        if _BUILDS_OR_HOOKS.fullmatch(name) or (name == "package.json" and _does_more(tree.table(path, json.loads))):
            raise Doubt
        if name in _SETTINGS[tool] and _is_unusual(tree.text(path)):
            raise Doubt
    if any(_LOCKED_LOCAL.search(tree.text(lock)) for lock in locks):
        raise Doubt
    yield from ("package.json", *locks, *_SETTINGS[tool])


def _does_more(package: dict[str, Any]) -> bool:
    wanted = [text for key, value in package.items() if _WANTED.fullmatch(key) for text in _specifiers(key, value)]
    patches = [path for text in wanted for path in _PATCH.findall(text)]
    for table in package, inside(package, "pnpm"):
        patches += texts_in(table.get("patchedDependencies"))
    return (
        any(map(_RUN_BY_INSTALL.fullmatch, inside(package, "scripts")))
        or any(map(_LOCAL.search, wanted))
        or any(not path.endswith(".patch") for path in patches)
        or any(inside(meta).get("injected") for meta in inside(package, "dependenciesMeta").values())
        or "bin" in inside(package, "directories")  # each file there is linked
    )


def _specifiers(key: str, value: Any) -> Iterator[str]:
    """Not the folders of a workspace, whose packages are linked."""
    if key == "workspaces":
        value = {name: table for name, table in inside(value).items() if name != "packages"}
    return texts_in(value)


def _is_unusual(settings: str) -> bool:
    """Whether they make the install copy a package, run the project's code, or read a file that is not named."""
    lines = [line for line in settings.splitlines() if not re.match(r"yarnPath: *['\"]?\.yarn/", line)]
    patches = re.search(r"(?m)^patchedDependencies:(.*(\n[ \t].*)*)", settings)
    if patches and not all(".patch" in line for line in patches[1].splitlines() if line.strip()):
        return True
    return any(map(_UNUSUAL_SETTING.search, lines))

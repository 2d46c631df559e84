"""Reads the named commands that a project keeps for make, just, npm and Hatch."""

import json
import re
import tomllib
from typing import Any

from frontier.init.tree import TrackedTree, get_table

_MAKE_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?![:=])(.*)((?:\n(?:\t.*|#.*|if.*|else.*|endif.*|$))*)", re.MULTILINE)
_QUOTED = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_JUST_RECIPE = re.compile(
    rf"""^@?([\w-]+)((?:{_QUOTED}|[^:"'\n])*):(?!=)(.*)((?:\n(?:[ \t].*|$))*)""",
    re.MULTILINE,
)
_JUST_PARAMETER = re.compile(rf"([*+$]*)([\w-]+)(?:\s*=\s*({_QUOTED}|\([^)]*\)|\S+))?")
_JUST_ALIAS = re.compile(r"^alias +([\w-]+) *:= *([\w-]+)", re.MULTILINE)


def find_makefile(tree: TrackedTree) -> str:
    return tree.first_tracked("GNUmakefile", "makefile", "Makefile")


def find_justfile(tree: TrackedTree) -> str:
    return min((path for path in tree.paths if path.lower() in ("justfile", ".justfile")), default="")


def make_targets(tree: TrackedTree) -> dict[str, str]:
    """Map each target of the Makefile to the text of its prerequisites and recipe."""
    text = tree.read_text(find_makefile(tree)).replace("\\\n", " ")
    targets: dict[str, str] = {}
    for names, rest, recipe in _MAKE_RULE.findall(text):
        for name in names.split():
            targets[name] = targets.get(name, "") + rest + recipe
    return targets


def just_recipes(tree: TrackedTree) -> dict[str, str]:
    """Map each recipe of the justfile that can run with no argument to its text."""
    text = tree.read_text(find_justfile(tree)).replace("\\\n", " ")
    recipes = {}
    for name, signature, needs, body in _JUST_RECIPE.findall(text):
        parameters = _JUST_PARAMETER.findall(signature)
        if all(default or "*" in marks for marks, _, default in parameters):
            recipes[name] = needs + body
    return recipes | {alias: recipes[name] for alias, name in _JUST_ALIAS.findall(text) if name in recipes}


def package_scripts(tree: TrackedTree) -> dict[str, str]:
    """Map each script of package.json to its text."""
    scripts = get_table(tree.read_table("package.json", json.loads), "scripts")
    return {name: body for name, body in scripts.items() if isinstance(body, str) and body.strip()}


def is_node_workspace(tree: TrackedTree) -> bool:
    return "workspaces" in tree.read_table("package.json", json.loads) or "pnpm-workspace.yaml" in tree.paths


def script_with_callees(scripts: dict[str, str], name: str) -> str:
    """Return the text of a script in package.json, and of the scripts that run before it, after it or from it."""
    names = [name]
    for each in names:  # the list grows as more scripts are found
        called = re.findall(r"\b(?:run|yarn|pnpm)(?: +-\S+)* +(?!run\b)([\w:.-]+)", scripts[each])
        related = dict.fromkeys([f"pre{each}", *called, f"post{each}"])
        names += [other for other in related if other in scripts and other not in names]
    return "\n".join(scripts[each] for each in names)


def hatch_environments(tree: TrackedTree) -> dict[str, dict[str, Any]]:
    """Map each Hatch environment to its settings, including what it inherits from its template."""
    declared = get_table(tree.read_table("hatch.toml", tomllib.loads), "envs")
    declared = declared or get_table(tree.read_table("pyproject.toml", tomllib.loads), "tool", "hatch", "envs")

    def resolved(name: str, heirs: tuple[str, ...]) -> dict[str, Any]:
        own = get_table(declared, name)
        template = str(own.get("template", name if name == "hatch-test" else "default"))
        if own.get("detached") or template in (name, *heirs):
            return own
        inherited = {key: value for key, value in resolved(template, (*heirs, name)).items() if key != "matrix"}
        return inherited | own | {"scripts": get_table(inherited, "scripts") | get_table(own, "scripts")}

    return {name: resolved(name, ()) for name in declared}

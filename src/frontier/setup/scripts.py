"""The named commands that a project keeps for make, just, npm and the like, each read as shell text."""

import json
import re
import tomllib
from typing import Any

from frontier.setup.tree import Tree, inside, strings

_MAKE_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?![:=])(.*)((?:\n(?:\t.*|#.*|if.*|else.*|endif.*|$))*)", re.MULTILINE)
_MAKE_VARIABLE = re.compile(r"^(?:export +)?(\w+) *[:?]*= *(.*)", re.MULTILINE)
_QUOTED = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_JUST_RECIPE = re.compile(
    rf"""^@?([\w-]+)((?:{_QUOTED}|[^:"'\n])*):(?!=)(.*)((?:\n(?:[ \t].*|$))*)""",
    re.MULTILINE,
)
_JUST_VARIABLE = re.compile(rf"^(?:export +)?([\w-]+) *:= *({_QUOTED})", re.MULTILINE)
_JUST_PARAMETER = re.compile(rf"([*+$]*)([\w-]+)(?:\s*=\s*({_QUOTED}|\([^)]*\)|\S+))?")
_JUST_ALIAS = re.compile(r"^alias +([\w-]+) *:= *([\w-]+)", re.MULTILINE)


def makefile(tree: Tree) -> str:
    return tree.first("GNUmakefile", "makefile", "Makefile")


def justfile(tree: Tree) -> str:
    return min((path for path in tree.paths if path.lower() in ("justfile", ".justfile")), default="")


def make_targets(tree: Tree) -> dict[str, str]:
    text = tree.text(makefile(tree)).replace("\\\n", " ")
    variables = dict(_MAKE_VARIABLE.findall(text)) | {"MAKE": "make"}
    targets: dict[str, str] = {}
    for names, rest, recipe in _MAKE_RULE.findall(text):
        needs, _, inline = rest.partition("#")[0].partition(";")
        body = re.sub(r"\$[({](\w+)[)}]", lambda use: variables.get(use[1], ""), f"make {needs}\n{inline}{recipe}\n")
        for name in names.split():
            targets[name] = targets.get(name, "") + _without_line_marks(body)
    return targets


def just_recipes(tree: Tree) -> dict[str, str]:
    """Those that can be run with no argument."""
    text = tree.text(justfile(tree)).replace("\\\n", " ")
    recipes = {}
    for name, signature, needs, body in _JUST_RECIPE.findall(text):
        parameters = _JUST_PARAMETER.findall(signature)
        if all(default or "*" in marks for marks, _, default in parameters):
            values = dict(_JUST_VARIABLE.findall(text)) | {key: default for _, key, default in parameters}
            others = " ".join(re.findall(r"[\w-]+", needs.partition("#")[0]))
            recipes[name] = f"just {others}{_without_line_marks(_filled(body, values))}"
    return recipes | {alias: recipes[name] for alias, name in _JUST_ALIAS.findall(text) if name in recipes}


def package_scripts(tree: Tree, manifest: str) -> dict[str, str]:
    try:
        scripts = inside(json.loads(tree.text(manifest)), "scripts")
    except (ValueError, RecursionError):  # a fixture or a template, perhaps
        return {}
    return {name: body for name, body in scripts.items() if isinstance(body, str) and body.strip()}


def pdm_scripts(tree: Tree) -> dict[str, str]:
    def as_text(script: Any) -> str:
        if not isinstance(script, dict):
            return " ".join(strings(script))
        steps = [f"pdm run {step}" for step in strings(script.get("composite"))]
        return "\n".join(steps) or " ".join(strings(script.get("cmd") or script.get("shell")))

    scripts = inside(tree.table("pyproject.toml", tomllib.loads), "tool", "pdm", "scripts")
    return {name: as_text(script) for name, script in scripts.items()}


def hatch_environments(tree: Tree) -> dict[str, dict[str, Any]]:
    """Each with what it inherits from its template."""
    declared = inside(tree.table("hatch.toml", tomllib.loads), "envs")
    declared = declared or inside(tree.table("pyproject.toml", tomllib.loads), "tool", "hatch", "envs")

    def resolved(name: str, heirs: tuple[str, ...]) -> dict[str, Any]:
        own = inside(declared, name)
        template = str(own.get("template", name if name == "hatch-test" else "default"))
        if own.get("detached") or template in (name, *heirs):
            return own
        inherited = {key: value for key, value in resolved(template, (*heirs, name)).items() if key != "matrix"}
        return inherited | own | {"scripts": inside(inherited, "scripts") | inside(own, "scripts")}

    return {name: resolved(name, ()) for name in declared}


def hatch_scripts(tree: Tree) -> dict[str, str]:
    """By `environment:script`. A step may be the name of another script, so each goes through Hatch again."""
    scripts = {}
    for environment, settings in hatch_environments(tree).items():
        for name, steps in inside(settings, "scripts").items():
            lines = (f"hatch run {environment}:{step.removeprefix('- ')}" for step in strings(steps))
            scripts[f"{environment}:{name}"] = re.sub(r"\{args:?([^{}]*)\}", r"\1", "\n".join(lines))
    return scripts


def _filled(body: str, values: dict[str, str]) -> str:
    return re.sub(r"\{\{\s*([\w-]+)\s*\}\}", lambda use: values.get(use[1], "").strip("\"'"), body)


def _without_line_marks(recipe: str) -> str:
    return re.sub(r"(?m)^\s*[@+-]+", "", recipe)

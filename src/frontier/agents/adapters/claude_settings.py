"""The settings of a Claude Code call: the repository's protections and login, and a worker's approvals."""

import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

from frontier.agents.adapters.guards import command_in_checkout, guards_in_checkout
from frontier.agents.protocol import Access, Call
from frontier.agents.settings import Table, as_list, as_table, merge_settings, parse_settings, read_file

_APPROVER = Path(__file__).with_name("claude_approver.py")
_LOGIN_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_PATH_RULE = re.compile(r"(Read|Edit|Write)\((?!//|~|!)(.+)\)", re.DOTALL)  # with a relative path


def build_settings(call: Call, checkout: Path) -> Table:
    """Return the settings for a call: the protections, variables and login of the accepted project settings."""
    project = merge_settings(
        *(call.accepted.read_settings(f".claude/{name}.json") for name in ("settings", "settings.local"))
    )
    settings: Table = {
        "permissions": {kind: _permission_rules(kind, project, call.cwd, checkout) for kind in ("deny", "ask")},
        "hooks": _build_hooks(as_list(as_table(project.get("hooks")).get("PreToolUse")), call, checkout),
        "env": as_table(project.get("env")),
    }
    if sandbox := as_table(project.get("sandbox")):
        paths = as_table(sandbox.get("filesystem"))
        settings["sandbox"] = {**sandbox, "filesystem": {key: _make_absolute(paths[key], call.cwd) for key in paths}}
    for key in _LOGIN_COMMANDS:
        if project.get(key):
            settings[key] = command_in_checkout(project[key], checkout)
    return settings


def _permission_rules(kind: str, project: Table, worktree: Path, checkout: Path) -> list[str]:
    """Return the "deny" or "ask" rules. A rule about `./.env` also covers the checkout, where the real one is."""

    def rules_in(settings: Table) -> list[str]:
        return [rule for rule in as_list(as_table(settings.get("permissions")).get(kind)) if isinstance(rule, str)]

    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    users = rules_in(parse_settings(read_file(home / "settings.json")))
    users = [rule for rule in users if "(/" not in rule]  # there, one slash means the folder of that file
    # In this file, one slash would mean the folder that it is written to.
    rules = [_anchor_rule(worktree, rule) if "(/" in rule else rule for rule in rules_in(project)]
    rules += [_anchor_rule(checkout, rule) for rule in (*rules_in(project), *users) if _PATH_RULE.fullmatch(rule)]
    return list(dict.fromkeys(rules))


def _anchor_rule(folder: Path, rule: str) -> str:
    """Return a rule with its relative path made absolute under this folder."""
    match = _PATH_RULE.fullmatch(rule)
    if not match:
        return rule
    tool, pattern = match[1], match[2].removeprefix("./")
    if "/" not in pattern.removesuffix("/**").rstrip("/"):  # as in .gitignore, a bare name matches at any depth
        pattern = f"**/{pattern}"
    literal = re.sub(r"[][*?\\]", "?", str(folder))
    return f"{tool}(/{literal}/{pattern.lstrip('/')})"


def _make_absolute(paths: object, worktree: Path) -> object:
    if not isinstance(paths, list):
        return paths
    return [path if str(path).startswith(("/", "~")) else str(worktree / str(path)) for path in paths]


def _build_hooks(guards: list[object], call: Call, checkout: Path) -> Table:
    """Return a call's hooks: the project's guards and, for a worker, the approver."""
    if call.access is not Access.WRITE:
        return {"PreToolUse": guards_in_checkout(guards, checkout)}
    # A worker's guards stay in its worktree: one that forbids commits on main must see the worker's branch.
    approver = shlex.join([sys.executable, "-IS", str(_APPROVER), str(call.cwd), tempfile.gettempdir()])
    return {"PreToolUse": guards, "PermissionRequest": [{"hooks": [{"type": "command", "command": approver}]}]}

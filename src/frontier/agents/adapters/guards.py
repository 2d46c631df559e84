"""Running a repository's hooks from the user's checkout. Claude Code and Gemini CLI write them the same way."""

import re
import shlex
from pathlib import Path

from frontier.agents.settings import Table, as_list, as_table

_PROJECT_DIR = re.compile(r"\$(\{(CLAUDE|GEMINI)_PROJECT_DIR[^}]*\}|(CLAUDE|GEMINI)_PROJECT_DIR\b)")


def guards_in_checkout(guards: list[object], checkout: Path) -> list[Table]:
    """Return the guards with their commands running in the checkout. Each guard is a matcher with its hooks."""
    return [
        {**guard, "hooks": [_hook_in_checkout(as_table(hook), checkout) for hook in as_list(guard.get("hooks"))]}
        for guard in map(as_table, guards)
    ]


def _hook_in_checkout(hook: Table, checkout: Path) -> Table:
    if "command" not in hook:
        return hook
    command = hook["command"]
    if "args" in hook:  # such a hook would run with no shell
        command = shlex.join(map(str, [command, *as_list(hook["args"])]))
    rest = {key: value for key, value in hook.items() if key != "args"}
    return {**rest, "command": command_in_checkout(command, checkout)}


def command_in_checkout(command: object, checkout: Path) -> str:
    """Return a command that runs in the checkout, so that it uses the user's scripts and not those under test."""
    return f"cd {shlex.quote(str(checkout))} || exit 2\n{_PROJECT_DIR.sub('.', str(command))}"

"""A stand-in for Gemini CLI's home, which differs from the user's only in its settings.

It has no flag for a setting, and reads a system file only if root owns it.
"""

import contextlib
import json
import os
from pathlib import Path

from frontier.agents.adapters.guards import guards_in_checkout
from frontier.agents.protocol import Access, Call
from frontier.agents.settings import Table, as_list, as_table, merged, parse_settings, read_file, write_settings


def users_home() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())


def home_for(call: Call, checkout: Path) -> Path:
    real = users_home()
    content = read_file(real / ".gemini/settings.json")
    users = parse_settings(content)
    if b'"' in content and not users:
        return real  # Gemini CLI will say what is wrong with the file
    # It would take `~` for the stand-in.
    users = json.loads(json.dumps(users).replace(' "~/', f" {json.dumps(str(real))[:-1]}/"))

    home = call.git_dir / "gemini-home"  # writable inside the fence, and removed with the worktree
    (home / ".gemini").mkdir(mode=0o700, parents=True, exist_ok=True)
    with contextlib.suppress(OSError):
        (real / ".gemini/tmp").mkdir(parents=True, exist_ok=True)  # so that sessions are kept there
    for path in real / ".agents", real / ".env", *(real / ".gemini").glob("*"):
        link = home / path.relative_to(real)
        if path.name != "settings.json" and path.exists() and not os.path.lexists(link):
            link.symlink_to(path)
    write_settings(home / ".gemini/settings.json", _settings(users, call, checkout))
    return home


def _settings(users: Table, call: Call, checkout: Path) -> Table:
    """With --skip-trust it reads none of a project's settings, so those that forbid things are put in here."""
    project = call.accepted.settings(".gemini/settings.json")
    tools = as_table(project.get("tools"))
    guards = as_list(as_table(project.get("hooks")).get("BeforeTool"))
    ours = {
        "tools": {"shell": {"inactivityTimeout": call.timeout}, "exclude": as_list(tools.get("exclude"))},
        "hooks": {"BeforeTool": guards if call.access is Access.WRITE else guards_in_checkout(guards, checkout)},
    }
    return merged(ours, users)

"""A private home for Gemini CLI, which differs from the user's only in its settings.

Gemini CLI has no flag for a setting, and reads a system file only if root owns it.
"""

import contextlib
import json
import os
from pathlib import Path

from frontier.agents.adapters.guards import guards_in_checkout
from frontier.agents.protocol import Access, Call
from frontier.agents.settings import Table, as_list, as_table, merge_settings, parse_settings, read_file, write_settings


def users_home() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())


def prepare_home(call: Call, checkout: Path) -> Path:
    """Make the private home for a call, and return its path."""
    real = users_home()
    content = read_file(real / ".gemini/settings.json")
    user_settings = parse_settings(content)
    if b'"' in content and not user_settings:
        return real  # Gemini CLI will say what is wrong with the file
    # Gemini CLI would take `~` for the private home.
    user_settings = json.loads(json.dumps(user_settings).replace(' "~/', f" {json.dumps(str(real))[:-1]}/"))

    home = call.git_dir / "gemini-home"  # writable inside the fence, and removed with the worktree
    (home / ".gemini").mkdir(mode=0o700, parents=True, exist_ok=True)
    with contextlib.suppress(OSError):
        (real / ".gemini/tmp").mkdir(parents=True, exist_ok=True)  # so that sessions are kept there
    for path in real / ".agents", real / ".env", *(real / ".gemini").glob("*"):
        link = home / path.relative_to(real)
        if path.name != "settings.json" and path.exists() and not os.path.lexists(link):
            link.symlink_to(path)
    write_settings(home / ".gemini/settings.json", _build_settings(user_settings, call, checkout))
    return home


def _build_settings(user_settings: Table, call: Call, checkout: Path) -> Table:
    """Return the user's settings with the project's protections, which Gemini CLI does not read with --skip-trust."""
    project = call.accepted.read_settings(".gemini/settings.json")
    tools = as_table(project.get("tools"))
    guards = as_list(as_table(project.get("hooks")).get("BeforeTool"))
    ours = {
        "tools": {"shell": {"inactivityTimeout": call.timeout}, "exclude": as_list(tools.get("exclude"))},
        "hooks": {"BeforeTool": guards if call.access is Access.WRITE else guards_in_checkout(guards, checkout)},
    }
    return merge_settings(ours, user_settings)

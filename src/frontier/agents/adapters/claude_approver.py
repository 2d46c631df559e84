"""A hook that answers for the user when Claude Code would ask them. It runs alone, with only the standard library.

Its arguments are the folders in which the worker may edit. If it prints nothing, the request is refused.
"""

import json
import sys
from pathlib import Path
from typing import Any


def should_approve(request: dict[str, Any], folders: list[Path]) -> bool:
    """Return whether to approve a request: an MCP tool, or a write inside these folders, that no rule asks about."""

    def is_editable(name: str) -> bool:
        path = Path(request["cwd"], name).resolve()
        return any(path.is_relative_to(top) and ".git" not in path.relative_to(top).parts for top in folders)

    # Where one of the user's `ask` rules applies, Claude Code has nothing to suggest, not even an empty list.
    suggestions = request.get("permission_suggestions")
    if suggestions is None:
        return False
    tool = request["tool_name"]
    arguments = request["tool_input"]
    if tool in ("Edit", "Write", "NotebookEdit"):
        return is_editable(arguments.get("file_path") or arguments["notebook_path"])
    if tool == "Bash":
        # A folder is suggested for a command that writes a protected file there. Nothing tells any other request
        # from an `rm -rf ~`, or from a list of commands that holds one which the user wants to be asked about.
        wanted = [folder for suggestion in suggestions for folder in suggestion.get("directories", ())]
        return bool(wanted) and all(map(is_editable, wanted)) and not arguments.get("dangerouslyDisableSandbox")
    return bool(tool.startswith("mcp__"))


if __name__ == "__main__":
    if should_approve(json.load(sys.stdin.buffer), [Path(folder).resolve() for folder in sys.argv[1:]]):
        answer = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        json.dump({"hookSpecificOutput": answer}, sys.stdout)

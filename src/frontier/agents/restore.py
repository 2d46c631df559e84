"""Keeping a worker from configuring its own judge.

Most agents take settings and instructions from the tree that they start in, and few can be told not to. So for a judge
or reviewer, such files are put back as they are in the accepted commit. Its tree is a lane, and is never committed.
"""

from frontier.agents.protocol import Access, Call
from frontier.git.worktrees import read_head

_INSTRUCTIONS = (
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    "QWEN.md",
)  # read at any depth
_SETTINGS = (
    *(".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc"),
    # For agents that come through ACP:
    *(".claude/settings.json", ".claude/settings.local.json", ".mcp.json", ".cursor", ".cursorrules", ".goosehints"),
    *(".claude/rules", ".github/copilot-instructions.md", ".kiro/settings", ".kiro/steering", ".qwen"),
)
_PATHSPECS = (*(f":(glob)**/{name}" for name in _INSTRUCTIONS), *_SETTINGS)


async def restore_agent_files(call: Call, obeys_tree: bool) -> list[str]:
    """For a judge or reviewer, restore the accepted agent settings, and return the paths that now differ from HEAD.

    An agent that would not obey those files sees them as HEAD has them.
    """
    repo, accepted = call.accepted.repo, call.accepted.commit
    if call.access is Access.WRITE or repo is None or not accepted or not repo.owns_worktree(call.cwd):
        return []
    listing = ("-r", "-z", "--name-only")
    changed = list(filter(_is_agent_file, repo.objects.changed_paths(accepted, await read_head(repo, call.cwd))))
    if not changed:
        return []
    source = accepted if obeys_tree else "HEAD"  # this may be the fallback of an agent that needed them restored
    differing = await repo.run_fields("diff-index", *listing, source, "--", *_PATHSPECS, cwd=call.cwd)
    restore = ("restore", f"--source={source}", "--staged", "--worktree", "--ignore-skip-worktree-bits")
    paths = set(map(_restorable_path, changed)) & set(map(_restorable_path, differing))
    await repo.run_on_paths("-c", "core.hooksPath=/dev/null", *restore, paths=paths, cwd=call.cwd)
    return changed if obeys_tree else []


def _is_agent_file(path: str) -> bool:
    return path.rpartition("/")[2] in _INSTRUCTIONS or _restorable_path(path) in _SETTINGS


def _restorable_path(path: str) -> str:
    """Return the settings folder that holds a path, or else the path.

    git cannot restore a link and, by name, the files of a directory that is in its place.
    """
    return next((folder for folder in _SETTINGS if path.startswith(f"{folder}/")), path)

"""Keeping a worker from configuring its own judge.

Most agents take settings and instructions from the tree that they start in, and few can be told not to. So for a judge
or reviewer, such files are put back as they are in the accepted commit. Its tree is a lane, and is never committed.
"""

from frontier.agents.protocol import Access, Call

_INSTRUCTIONS = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "GEMINI.md", "QWEN.md")  # read at any depth
_SETTINGS = (
    *(".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc"),
    # For agents that come through ACP:
    *(".claude/settings.json", ".claude/settings.local.json", ".mcp.json", ".cursor", ".cursorrules", ".goosehints"),
    *(".github/copilot-instructions.md", ".kiro/settings", ".kiro/steering", ".qwen"),
)
_PATHSPECS = (*(f":(glob)**/{name}" for name in _INSTRUCTIONS), *_SETTINGS)


async def put_back(call: Call, obeys_tree: bool) -> list[str]:
    """Returns the files that are not as HEAD has them. An agent that would not obey them sees HEAD's."""
    repo, accepted = call.accepted.repo, call.accepted.commit
    if call.access is Access.WRITE or repo is None or not accepted or not repo.is_frontiers(call.cwd):
        return []
    listing = ("-r", "-z", "--name-only")
    changed = await repo.names("diff-tree", *listing, accepted, "HEAD", "--", *_PATHSPECS, cwd=call.cwd)
    if not changed:
        return []
    source = accepted if obeys_tree else "HEAD"  # it may be the fallback of one for which they were put back
    differing = await repo.names("diff-index", *listing, source, "--", *_PATHSPECS, cwd=call.cwd)
    restore = ("restore", f"--source={source}", "--staged", "--worktree", "--ignore-skip-worktree-bits")
    paths = set(map(_whole, changed)) & set(map(_whole, differing))
    await repo.on_paths("-c", "core.hooksPath=/dev/null", *restore, paths=paths, cwd=call.cwd)
    return changed if obeys_tree else []


def _whole(path: str) -> str:
    """git cannot restore a link and, by name, the files of a directory that is in its place."""
    return next((folder for folder in _SETTINGS if path.startswith(f"{folder}/")), path)

"""The git commands of frontier's that run the user's hooks in one of its worktrees.

A hook may run code that is not accepted yet, so these run as jobs do: with private refs, and inside the fence. All of
frontier's other git commands there run with hooks off.
"""

from pathlib import Path

from frontier.git import private, refs, signing
from frontier.git.git_dirs import git_dir
from frontier.git.repo import Repo


async def run(repo: Repo, worktree: Path, *args: str) -> None:
    """Run git in a worktree, with the user's hooks turned on."""
    if not repo.has_hooks:
        await repo.run(*args, cwd=worktree)
        return
    head = await refs.read_head(repo, git_dir(worktree))
    branch = head.removeprefix(f"{refs.SYMBOLIC}refs/heads/") if head.startswith(refs.SYMBOLIC) else ""
    async with private.use_private_repository(repo, worktree, branch):
        await repo.run(*args, cwd=worktree, with_hooks=True)


async def run_hook(repo: Repo, worktree: Path, name: str, *arguments: str) -> None:
    """Run one of the user's hooks in a worktree, if the hook exists."""
    if name in repo.list_hook_files() or repo.configured_hooks:
        await run(repo, worktree, "hook", "run", "--ignore-missing", name, "--", *arguments)


async def commit(repo: Repo, worktree: Path, message: str, *flags: str) -> None:
    """Run `git commit` in a worktree, with the user's hooks, sign-off and signing."""
    message = await signing.add_sign_off(repo, message)
    async with signing.halt_if_key_fails(repo):
        await run(repo, worktree, "commit", "--quiet", "--cleanup=whitespace", "-m", message, *flags)

"""The files that git-crypt keeps encrypted in commits."""

from frontier.git.repo import Repo


async def list_unlocked_files(repo: Repo) -> tuple[str, ...]:
    """Return the tracked files for which the checkout has a git-crypt key. With no key, git is not run."""
    keys = {key.name for directory in (repo.git_dir, repo.common_dir) for key in directory.glob("git-crypt/keys/*")}
    if not keys:
        return ()
    filters = ("git-crypt" if key == "default" else f"git-crypt-{key}" for key in keys)
    return tuple(await repo.run_fields("ls-files", "-z", "--", *(f":(attr:filter={name})" for name in filters)))

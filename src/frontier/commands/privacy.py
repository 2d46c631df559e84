"""What a command that publishes work must keep on this machine."""

from frontier.config import Config
from frontier.git import crypt
from frontier.git.repo import Repo
from frontier.jobs.secrets import Secrets
from frontier.workspace import copies
from frontier.workspace.path_policy import PathPolicy


async def find_what_is_private(repo: Repo, config: Config) -> tuple[PathPolicy, Secrets]:
    """Return the files and the values that may not leave the machine."""
    files = PathPolicy(
        repo, copies=await copies.find(repo, config.copy), unlocked=await crypt.list_unlocked_files(repo)
    )
    return files, Secrets(files.settings_files, config.not_secret, checkout=repo.root)

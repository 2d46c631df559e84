"""The settings of a repository, and reading them from `frontier.toml`."""

from frontier.config.reading import FILE, MAX_FILE_SIZE, load, split_setup
from frontier.config.settings import BUILT_IN_AGENTS, PROMPTS, ROLES, AgentConfig, Config, Setup, Subjects
from frontier.config.values import WORKTREES_EXAMPLE, parse_duration

__all__ = [
    "BUILT_IN_AGENTS",
    "FILE",
    "MAX_FILE_SIZE",
    "PROMPTS",
    "ROLES",
    "WORKTREES_EXAMPLE",
    "AgentConfig",
    "Config",
    "Setup",
    "Subjects",
    "load",
    "parse_duration",
    "split_setup",
]

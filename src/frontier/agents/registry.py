"""From a name in the settings to an agent."""

import shutil
from pathlib import Path

from frontier.agents.command import Command
from frontier.agents.program import Program
from frontier.agents.protocol import Agent
from frontier.config import BUILT_IN_AGENTS, AgentConfig, Config


def make_agent(name: str, config: Config, root: Path) -> Agent:
    """`name` is a built-in or a key of [agents]; `root` is the user's checkout."""
    settings = config.agents.get(name, AgentConfig())
    return Command(Program.at(settings.command or (settings.use or name,), root), settings.args)


def installed() -> list[str]:
    """The built-in agents that are on PATH."""
    return [name for name in BUILT_IN_AGENTS if shutil.which(name)]

"""From a name in the settings to an agent."""

import shutil
from pathlib import Path

from frontier.agents.acp.agent import AcpAgent
from frontier.agents.adapters.builtin import BuiltIn
from frontier.agents.adapters.claude import Claude
from frontier.agents.adapters.codex import Codex
from frontier.agents.adapters.gemini import Gemini
from frontier.agents.adapters.opencode import OpenCode
from frontier.agents.adapters.pi import Pi
from frontier.agents.command import Command
from frontier.agents.program import Program
from frontier.agents.protocol import Agent
from frontier.config import BUILT_IN_AGENTS, AgentConfig, Config

ADAPTERS: dict[str, type[BuiltIn]] = {
    "claude": Claude,
    "codex": Codex,
    "pi": Pi,
    "opencode": OpenCode,
    "gemini": Gemini,
}


def make_agent(name: str, config: Config, root: Path) -> Agent:
    """`name` is a built-in or a key of [agents]; `root` is the user's checkout."""
    settings = config.agents.get(name, AgentConfig())
    if settings.acp:
        return AcpAgent(name, Program.at(settings.acp, root), settings.args)
    kind = settings.use or name
    program = Program.at(settings.command or (kind,), root)
    if kind in ADAPTERS:
        return ADAPTERS[kind](program, settings.model, settings.args)
    return Command(program, settings.args)


def installed() -> list[str]:
    """The built-in agents that are on PATH."""
    return [name for name in BUILT_IN_AGENTS if shutil.which(name)]

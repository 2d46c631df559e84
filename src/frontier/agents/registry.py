"""From a name in the settings to an agent."""

import shutil
from pathlib import Path

from frontier.agents.acp.agent import AcpAgent
from frontier.agents.adapters.builtin import BuiltInAgent
from frontier.agents.adapters.claude import Claude
from frontier.agents.adapters.codex import Codex
from frontier.agents.adapters.gemini import Gemini
from frontier.agents.adapters.opencode import OpenCode
from frontier.agents.adapters.pi import Pi
from frontier.agents.command import CommandAgent
from frontier.agents.program import Program
from frontier.agents.protocol import Agent
from frontier.config import BUILT_IN_AGENTS, AgentConfig, Config

ADAPTERS: dict[str, type[BuiltInAgent]] = {
    "claude": Claude,
    "codex": Codex,
    "pi": Pi,
    "opencode": OpenCode,
    "gemini": Gemini,
}


def make_agent(name: str, config: Config, root: Path) -> Agent:
    """Return the agent of this name, which is a built-in or a key of [agents]. `root` is the user's checkout."""
    settings = config.agents.get(name, AgentConfig())
    if settings.acp:
        return AcpAgent(name, Program.resolve(settings.acp, root), settings.args)
    kind = settings.use or name
    program = Program.resolve(settings.command or (kind,), root)
    if kind in ADAPTERS:
        return ADAPTERS[kind](program, settings.model, settings.args)
    return CommandAgent(program, settings.args)


def find_installed() -> list[str]:
    """Return the names of the built-in agents that are on PATH."""
    return [name for name in BUILT_IN_AGENTS if shutil.which(name)]

"""Reading `frontier.toml`, with a precise complaint about anything that it may not hold."""

import dataclasses
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from frontier.config.settings import (
    BUILT_IN_AGENTS,
    AgentConfig,
    Config,
    OpenTable,
    Setup,
    suggest,
    unknown_agent_remedy,
)
from frontier.config.values import parse_paths, parse_text
from frontier.errors import Problem, Refusal
from frontier.shell import find_hidden_space

FILE = "frontier.toml"
MAX_FILE_SIZE = 1_000_000


def load(root: Path) -> Config:
    """Return the settings of the repository at `root`, or the defaults if it has none. Raises a Refusal."""
    path = root / FILE
    if not path.is_file():
        return Config()
    if path.stat().st_size > MAX_FILE_SIZE:
        raise Refusal(Problem("The file is over 1 MB.", "Keep only settings in it.", FILE, code="settings-too-large"))
    try:
        text = path.read_text(encoding="utf-8-sig")
        data = tomllib.loads(text)
    except UnicodeDecodeError:
        raise Refusal(Problem("The file is not UTF-8.", "Save it as UTF-8.", FILE, code="settings-not-utf8")) from None
    except tomllib.TOMLDecodeError as error:
        raise Refusal(_syntax_problem(text, error)) from None
    except (ValueError, RecursionError):
        raise Refusal(
            Problem("A value is too long or too deeply nested.", "Simplify it.", FILE, code="settings-too-complex")
        ) from None
    reader = _SettingsReader(text)
    config: Config = reader.read(Config, data, ())
    if not reader.problems:
        reader.check_agents(config)
        reader.check_commands(config)
    if reader.problems:
        raise Refusal(*reader.problems)
    return config


def split_setup(content: bytes | None) -> tuple[Setup, dict[str, Any]] | None:
    """Return the setup in a settings file, and all its other settings; or None if the setup cannot be read."""
    if content is None or len(content) > MAX_FILE_SIZE:
        return None
    try:
        data = tomllib.loads(content.decode("utf-8-sig"))
        return Setup(parse_text(data.pop("setup", "")), parse_paths(data.pop("setup_inputs", []))), data
    except (ValueError, RecursionError):
        return None


def _syntax_problem(text: str, error: tomllib.TOMLDecodeError) -> Problem:
    """Return the problem for invalid TOML, with a remedy that fits what is on the line."""
    lines = text.split("\n")
    match = re.search(r"at line (\d+)", str(error))
    number = int(match[1]) if match else len(lines)
    causes = {
        "\0": "Save the file as UTF-8.",
        "[“”‘’]": "Replace the curly quotes with straight ones.",
        "[\xa0\u2000-\u200b\u3000\ufeff]": "Replace the no-break or invisible space with a plain one.",
        r"\\": "Put text that holds a backslash in single quotes.",
        "": 'Write each setting once, as key = "text", key = 4 or key = true.',
    }
    remedy = next(remedy for pattern, remedy in causes.items() if re.search(pattern, lines[number - 1]))
    return Problem(f"This is not valid TOML: {error}.", remedy, f"{FILE}:{number}", code="invalid-toml")


class _SettingsReader:
    """Turns TOML tables into the settings' dataclasses, collecting every problem with its line."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.problems: list[Problem] = []

    def read(self, parser: Any, value: Any, key: tuple[str, ...]) -> Any:
        """Return the parsed value of a setting or a table. A wrong one adds a problem instead."""
        if not isinstance(parser, type | OpenTable):
            try:
                return parser(value)
            except ValueError as error:
                return self.add_problem(
                    key, f"{'.'.join(key)} cannot be {value!r:.60}.", f"Make it {error}.", code="invalid-setting"
                )
        if not isinstance(value, dict):
            return self.add_problem(
                key,
                f"{'.'.join(key)} must be a table.",
                f"Write [{'.'.join(key)}] and its keys.",
                code="setting-not-a-table",
            )
        if isinstance(parser, OpenTable):
            return self.read_table(dict.fromkeys(parser.keys or value, parser.value), value, key)
        return parser(**self.read_table({f.name: f.metadata["parser"] for f in dataclasses.fields(parser)}, value, key))

    def read_table(self, parsers: Mapping[str, Any], table: dict[str, Any], key: tuple[str, ...]) -> dict[str, Any]:
        for name in (name for name in table if name not in parsers):
            misplaced = key and name in Config.__dataclass_fields__
            remedy = "Move it above the first [table] line." if misplaced else suggest(name, parsers)
            self.add_problem(
                (*key, name), f"{'.'.join((*key, name))} is not a setting.", remedy, code="unknown-setting"
            )
        return {name: self.read(parsers[name], table[name], (*key, name)) for name in table if name in parsers}

    def check_agents(self, config: Config) -> None:
        chosen: dict[tuple[str, ...], str] = {("agent",): config.agent}
        for role, name in config.roles.items():
            chosen["roles", role] = name
        for name, agent in config.agents.items():
            chosen["agents", name, "fallback"] = agent.fallback
            if agent.fallback == name:
                self.add_problem(
                    ("agents", name, "fallback"),
                    f"{name} is its own fallback.",
                    "Name another agent.",
                    code="agent-is-own-fallback",
                )
        for key, name in chosen.items():
            remedy = unknown_agent_remedy(config, name) if name else ""
            if remedy:
                self.add_problem(key, f"There is no agent named {name!r}.", remedy, code="unknown-agent")
        for name, agent in config.agents.items():
            if agent.acp:
                self.check_acp(name, agent)
            elif not (agent.use or agent.command or name in BUILT_IN_AGENTS):
                remedy = 'Add use = "claude" (or another built-in), acp = ["program", "acp"] or command = ["program"].'
                self.add_problem(
                    ("agents", name), f"The agent {name!r} names no program.", remedy, code="agent-has-no-program"
                )
            elif agent.model and not agent.use and name not in BUILT_IN_AGENTS:
                self.refuse_model(name, "Pass the model in its command instead.")

    def check_commands(self, config: Config) -> None:
        for name, command in (
            *(("check", one) for one in config.check),
            ("setup", config.setup),
            ("notify", config.notify),
        ):
            if space := find_hidden_space(command):
                problem = space.problem(name)
                self.add_problem((name,), problem.what, problem.remedy, code=problem.code)

    def check_acp(self, name: str, agent: AgentConfig) -> None:
        for key, value in ("use", agent.use), ("command", agent.command):
            if value:
                self.add_problem(
                    ("agents", name, key),
                    f"The agent {name!r} has both acp and {key}.",
                    "Keep one of them.",
                    code="conflicting-agent-settings",
                )
        if agent.model:
            self.refuse_model(name, "Choose the model with the agent's own flag in acp, or in its own settings.")

    def refuse_model(self, agent: str, remedy: str) -> None:
        key = ("agents", agent, "model")
        self.add_problem(key, "Only a built-in agent takes a model.", remedy, code="model-needs-built-in")

    def add_problem(self, key: tuple[str, ...], what: str, remedy: str, *, code: str) -> None:
        """Add a problem, at the line where this key is set."""
        # tomllib keeps no positions: look for each part of the key in turn, where a key can stand.
        number = 0
        for part in key:
            pattern = re.compile(rf"""(^|[\[.{{,])\s*["']?{re.escape(part)}["']?\s*[=.\]]""")
            found = (n for n, line in enumerate(self.lines) if n >= number and pattern.search(line.partition("#")[0]))
            number = next(found, number)
        self.problems.append(Problem(what, remedy, f"{FILE}:{number + 1}", code=code))

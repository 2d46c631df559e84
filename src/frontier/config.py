"""`frontier.toml`: what it may hold, and a precise complaint about anything else."""

import dataclasses
import difflib
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from frontier.errors import Problem, Refusal
from frontier.shell import find_hidden_space

FILE = "frontier.toml"
PROMPTS = ".frontier/prompts"
MAX_FILE_SIZE = 1_000_000
WORKTREES_EXAMPLE = "~/worktrees/app"
BUILT_IN_AGENTS = ("claude", "codex", "pi", "opencode", "gemini")
ROLES = ("worker", "resolver", "fixer", "relay", "judge", "reviewer", "lead", "planner")
COMMANDS = ("check", "setup", "notify")  # the settings that a shell runs
STATES = ("ready", "claimed", "held", "done", "dropped")
LENSES = {
    "bugs": "Wrong results, crashes, lost data, races, security holes and unhandled input.",
    "spec": "What was asked for and is missing, half done or different, and what nobody asked for.",
    "standards": "Breaches of this repository's written rules and of the conventions of the code around the change.",
    "second opinion": "The change as a whole: parts that do not fit together, twins, and tests that prove nothing.",
}

Parser = Callable[[Any], Any]  # raises ValueError with what the value must be


def _parse_text(value: Any) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("text in quotes")
    return value


def _parse_flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false, without quotes")
    return value


def _parse_texts(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) and "\0" not in item for item in value):
        raise ValueError('a list of texts, such as ["a", "b"]')
    return tuple(value)


def _parse_commands(value: Any) -> tuple[str, ...]:
    """Return the commands in a setting that is one command or a list of them, without any that are blank."""
    try:
        commands = _parse_texts([value] if isinstance(value, str) else value)
    except ValueError:
        raise ValueError('a command in quotes, or a list such as ["pytest", "mypy src"]') from None
    return tuple(dict.fromkeys(command for command in commands if command.strip()))


def _parse_paths(value: Any) -> tuple[str, ...]:
    paths = tuple(path.replace("\\", "/").removeprefix("./") for path in _parse_texts(value))
    if any(path in ("", ".") or path.startswith(("/", "~")) or ".." in path.split("/") for path in paths):
        raise ValueError("a list of paths inside the repository, relative to its root")
    return paths


def _parse_directory(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or re.search(r"[\0-\x1f$]", value):
        raise ValueError(f'the path of a directory, such as "{WORKTREES_EXAMPLE}", with no $VARIABLE in it')
    return value


def _integer_parser(least: int, most: int) -> Parser:
    def parse(value: Any) -> int:
        if type(value) is not int or not least <= value <= most:
            raise ValueError(f"a whole number from {least} to {most}, without quotes")
        return value

    return parse


def parse_duration(value: Any) -> float:
    """Return the seconds in a time such as "90s" or "2h". Raises ValueError with what the value must be."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smh])", value.strip().lower()) if isinstance(value, str) else None
    if not match or not float(match[1]):
        raise ValueError('a time with its unit, such as "90s", "60m" or "2h"')
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]


def _choice_parser(choices: tuple[str, ...]) -> Parser:
    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError("one of " + ", ".join(f'"{choice}"' for choice in choices))
        return str(value)

    return parse


def _parse_subject(value: Any) -> str:
    if not _parse_text(value).strip() or "\n" in value or set(re.findall(r"\{.*?\}", value)) - {"{id}", "{title}"}:
        raise ValueError("one line, in which only {id} and {title} are filled in")
    return str(value)


def _parse_lenses(value: Any) -> dict[str, str]:
    if isinstance(value, list) and value:
        return {name: LENSES.get(name, name) for name in _parse_texts(value)}
    raise ValueError('a list of lenses, such as ["bugs", "spec", "Is every query indexed?"]')


@dataclass(frozen=True)
class _OpenTable:
    """A table whose keys the user chooses."""

    value: Any
    keys: tuple[str, ...] = ()


def _setting(default: Any, parser: Any) -> Any:
    """Declare a setting. `parser` is a `Parser`, an `_OpenTable`, or the dataclass of a table."""
    return field(default_factory=lambda: default, metadata={"parser": parser})


@dataclass(frozen=True)
class AgentConfig:
    use: str = _setting("", _choice_parser(BUILT_IN_AGENTS))
    model: str = _setting("", _parse_text)
    args: tuple[str, ...] = _setting((), _parse_texts)
    command: tuple[str, ...] = _setting((), _parse_texts)
    fallback: str = _setting("", _parse_text)
    acp: tuple[str, ...] = _setting((), _parse_texts)


@dataclass(frozen=True)
class ReviewConfig:
    fix_rounds: int = _setting(1, _integer_parser(0, 20))
    each_ticket: bool = _setting(False, _parse_flag)
    lenses: Mapping[str, str] = _setting(LENSES, _parse_lenses)


@dataclass(frozen=True)
class Subjects:
    """The subjects of the commits that frontier makes."""

    merge: str = _setting("Merge ticket {id}: {title}", _parse_subject)
    close: str = _setting("Close ticket {id}: {title}", _parse_subject)
    hold: str = _setting("Hold ticket {id} for triage", _parse_subject)
    work: str = _setting("Work on {id}: {title}", _parse_subject)
    catch_up: str = _setting("Merge accepted work into {id}", _parse_subject)
    fixes: str = _setting("Merge review fixes", _parse_subject)
    undo: str = _setting("Undo ticket {id}: {title}", _parse_subject)
    update: str = _setting("Merge {title}", _parse_subject)
    relay: str = _setting("Merge relay {id}: {title}", _parse_subject)


@dataclass(frozen=True)
class RelayConfig:
    legs: int = _setting(20, _integer_parser(1, 1000))


@dataclass(frozen=True)
class Setup:
    """How a tree is installed. These are the two settings that a ticket may change."""

    script: str = ""
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Config:
    agent: str = _setting("", _parse_text)
    check: tuple[str, ...] = _setting((), _parse_commands)
    results: tuple[str, ...] = _setting((), _parse_paths)  # globs for the files in which the check reports each test
    known_failures: bool = _setting(False, _parse_flag)
    cross_check: bool = _setting(True, _parse_flag)
    setup: str = _setting("", _parse_text)
    setup_inputs: tuple[str, ...] = _setting((), _parse_paths)
    copy: tuple[str, ...] = _setting((), _parse_paths)
    not_secret: tuple[str, ...] = _setting((), _parse_texts)
    caches: tuple[str, ...] = _setting((), _parse_paths)
    worktrees: str = _setting("", _parse_directory)  # "": beside the checkout
    cluster: str = _setting("", _parse_text)  # the address of a Dask scheduler
    jobs: int = _setting(4, _integer_parser(1, 256))
    lanes: int = _setting(0, _integer_parser(1, 256))  # 0: as many as jobs
    follow_ups: int = _setting(2, _integer_parser(0, 20))
    eager: bool = _setting(False, _parse_flag)
    keep_going: bool = _setting(False, _parse_flag)
    judge: bool = _setting(True, _parse_flag)
    fence: bool = _setting(True, _parse_flag)
    timeout: float = _setting(3600.0, parse_duration)
    max_wait: float = _setting(6 * 3600.0, parse_duration)
    notify: str = _setting("", _parse_text)
    forge: str = _setting("", _choice_parser(("github", "gitlab")))  # "": whichever the remote's host is known to be
    trusted_bots: tuple[str, ...] = _setting((), _parse_texts)
    roles: Mapping[str, str] = _setting({}, _OpenTable(_parse_text, ROLES))
    agents: Mapping[str, AgentConfig] = _setting({}, _OpenTable(AgentConfig))
    statuses: Mapping[str, str] = _setting({}, _OpenTable(_choice_parser(STATES)))  # word -> state
    review: ReviewConfig = _setting(ReviewConfig(), ReviewConfig)
    subjects: Subjects = _setting(Subjects(), Subjects)
    relay: RelayConfig = _setting(RelayConfig(), RelayConfig)

    def agent_for(self, role: str) -> str:
        """Return the name of the agent that plays a role. A role left unbound follows the one it is a kind of."""
        like = {"resolver": "worker", "fixer": "worker", "relay": "worker", "lead": "reviewer"}.get(role, role)
        return self.roles.get(role) or self.roles.get(like) or self.agent

    def with_fallbacks(self, name: str) -> list[str]:
        """Return this agent's name, followed by the agents that take its calls in turn while it is limited."""
        names = [name]
        while names[-1] in self.agents and (fallback := self.agents[names[-1]].fallback) and fallback not in names:
            names.append(fallback)
        return names

    @property
    def max_lanes(self) -> int:
        return self.lanes or self.jobs

    @property
    def lanes_keep_files(self) -> bool:
        """Whether a lane may keep anything from one candidate to the next."""
        return bool(self.caches or self.setup_inputs)

    def with_flags(self, **flags: Any) -> "Config":
        """Return the settings with these flags in place of the file's values. A flag that was not given is None."""
        given = {name: value for name, value in flags.items() if value is not None}
        if "check" in given:
            given["check"] = _parse_commands(given["check"])
            if given["check"] != self.check:  # `results` says where the file's own check writes
                given["results"] = ()
        config = dataclasses.replace(self, **given)
        for name in COMMANDS:
            if space := find_hidden_space(flags.get(name) or ""):
                raise Refusal(space.problem("The command", f"--{name}"))
        if flags.get("agent") is None:
            return config
        if remedy := _unknown_agent_remedy(config, config.agent):
            raise Refusal(
                Problem(f"There is no agent named {config.agent!r}.", remedy, "--agent", code="unknown-agent")
            )
        return config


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
        return Setup(_parse_text(data.pop("setup", "")), _parse_paths(data.pop("setup_inputs", []))), data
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


def _unknown_agent_remedy(config: Config, name: str) -> str:
    """Return what to do if no agent has this name, or "" if one has."""
    names = [*BUILT_IN_AGENTS, *config.agents]
    return "" if name in names else _suggest(name, names) + " Other programs go under [agents]."


def _suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known word, or else lists them all."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}."


class _SettingsReader:
    """Turns TOML tables into the dataclasses above, collecting every problem with its line."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.problems: list[Problem] = []

    def read(self, parser: Any, value: Any, key: tuple[str, ...]) -> Any:
        """Return the parsed value of a setting or a table. A wrong one adds a problem instead."""
        if not isinstance(parser, type | _OpenTable):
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
        if isinstance(parser, _OpenTable):
            return self.read_table(dict.fromkeys(parser.keys or value, parser.value), value, key)
        return parser(**self.read_table({f.name: f.metadata["parser"] for f in dataclasses.fields(parser)}, value, key))

    def read_table(self, parsers: Mapping[str, Any], table: dict[str, Any], key: tuple[str, ...]) -> dict[str, Any]:
        for name in (name for name in table if name not in parsers):
            misplaced = key and name in Config.__dataclass_fields__
            remedy = "Move it above the first [table] line." if misplaced else _suggest(name, parsers)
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
            remedy = _unknown_agent_remedy(config, name) if name else ""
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
                remedy = "Pass the model in its command instead."
                self.add_problem(
                    ("agents", name, "model"),
                    "Only a built-in agent takes a model.",
                    remedy,
                    code="model-needs-built-in",
                )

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
            remedy = "Choose the model with the agent's own flag in acp, or in its own settings."
            self.add_problem(
                ("agents", name, "model"), "Only a built-in agent takes a model.", remedy, code="model-needs-built-in"
            )

    def add_problem(self, key: tuple[str, ...], what: str, remedy: str, *, code: str) -> None:
        """Add a problem, at the line where this key is set."""
        # tomllib keeps no positions: look for each part of the key in turn, where a key can stand.
        number = 0
        for part in key:
            pattern = re.compile(rf"""(^|[\[.{{,])\s*["']?{re.escape(part)}["']?\s*[=.\]]""")
            found = (n for n, line in enumerate(self.lines) if n >= number and pattern.search(line.partition("#")[0]))
            number = next(found, number)
        self.problems.append(Problem(what, remedy, f"{FILE}:{number + 1}", code=code))

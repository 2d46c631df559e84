"""What `frontier.toml` may hold: each setting, with its default and its parser."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from frontier.config.values import (
    choice_parser,
    integer_parser,
    parse_commands,
    parse_directory,
    parse_duration,
    parse_flag,
    parse_paths,
    parse_subject,
    parse_text,
    parse_texts,
)
from frontier.errors import Problem, Refusal
from frontier.shell import find_hidden_space

PROMPTS = ".frontier/prompts"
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


def _parse_lenses(value: Any) -> dict[str, str]:
    if isinstance(value, list) and value:
        return {name: LENSES.get(name, name) for name in parse_texts(value)}
    raise ValueError('a list of lenses, such as ["bugs", "spec", "Is every query indexed?"]')


@dataclass(frozen=True)
class OpenTable:
    """A table whose keys the user chooses."""

    value: Any
    keys: tuple[str, ...] = ()


def _setting(default: Any, parser: Any) -> Any:
    """Declare a setting. `parser` is a `Parser`, an `OpenTable`, or the dataclass of a table."""
    return field(default_factory=lambda: default, metadata={"parser": parser})


@dataclass(frozen=True)
class AgentConfig:
    use: str = _setting("", choice_parser(BUILT_IN_AGENTS))
    model: str = _setting("", parse_text)
    args: tuple[str, ...] = _setting((), parse_texts)
    command: tuple[str, ...] = _setting((), parse_texts)
    fallback: str = _setting("", parse_text)
    acp: tuple[str, ...] = _setting((), parse_texts)


@dataclass(frozen=True)
class ReviewConfig:
    fix_rounds: int = _setting(1, integer_parser(0, 20))
    each_ticket: bool = _setting(False, parse_flag)
    lenses: Mapping[str, str] = _setting(LENSES, _parse_lenses)


@dataclass(frozen=True)
class Subjects:
    """The subjects of the commits that frontier makes."""

    merge: str = _setting("Merge ticket {id}: {title}", parse_subject)
    close: str = _setting("Close ticket {id}: {title}", parse_subject)
    hold: str = _setting("Hold ticket {id} for triage", parse_subject)
    work: str = _setting("Work on {id}: {title}", parse_subject)
    catch_up: str = _setting("Merge accepted work into {id}", parse_subject)
    fixes: str = _setting("Merge review fixes", parse_subject)
    undo: str = _setting("Undo ticket {id}: {title}", parse_subject)
    update: str = _setting("Merge {title}", parse_subject)
    relay: str = _setting("Merge relay {id}: {title}", parse_subject)


@dataclass(frozen=True)
class RelayConfig:
    legs: int = _setting(20, integer_parser(1, 1000))


@dataclass(frozen=True)
class Setup:
    """How a tree is installed. These are the two settings that a ticket may change."""

    script: str = ""
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Config:
    agent: str = _setting("", parse_text)
    check: tuple[str, ...] = _setting((), parse_commands)
    results: tuple[str, ...] = _setting((), parse_paths)  # globs for the files in which the check reports each test
    known_failures: bool = _setting(False, parse_flag)
    cross_check: bool = _setting(True, parse_flag)
    setup: str = _setting("", parse_text)
    setup_inputs: tuple[str, ...] = _setting((), parse_paths)
    copy: tuple[str, ...] = _setting((), parse_paths)
    not_secret: tuple[str, ...] = _setting((), parse_texts)
    caches: tuple[str, ...] = _setting((), parse_paths)
    worktrees: str = _setting("", parse_directory)  # "": beside the checkout
    cluster: str = _setting("", parse_text)  # the address of a Dask scheduler
    jobs: int = _setting(4, integer_parser(1, 256))
    lanes: int = _setting(0, integer_parser(1, 256))  # 0: as many as jobs
    follow_ups: int = _setting(2, integer_parser(0, 20))
    eager: bool = _setting(False, parse_flag)
    keep_going: bool = _setting(False, parse_flag)
    judge: bool = _setting(True, parse_flag)
    fence: bool = _setting(True, parse_flag)
    timeout: float = _setting(3600.0, parse_duration)
    max_wait: float = _setting(6 * 3600.0, parse_duration)
    notify: str = _setting("", parse_text)
    forge: str = _setting("", choice_parser(("github", "gitlab")))  # "": whichever the remote's host is known to be
    trusted_bots: tuple[str, ...] = _setting((), parse_texts)
    roles: Mapping[str, str] = _setting({}, OpenTable(parse_text, ROLES))
    agents: Mapping[str, AgentConfig] = _setting({}, OpenTable(AgentConfig))
    statuses: Mapping[str, str] = _setting({}, OpenTable(choice_parser(STATES)))  # word -> state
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
            given["check"] = parse_commands(given["check"])
            if self.check and given["check"] != self.check:  # `results` says where the file's own check writes
                given["results"] = ()
        config = dataclasses.replace(self, **given)
        for name in COMMANDS:
            if space := find_hidden_space(flags.get(name) or ""):
                raise Refusal(space.problem("The command", f"--{name}"))
        if flags.get("agent") is None:
            return config
        if remedy := unknown_agent_remedy(config, config.agent):
            raise Refusal(
                Problem(f"There is no agent named {config.agent!r}.", remedy, "--agent", code="unknown-agent")
            )
        return config


def unknown_agent_remedy(config: Config, name: str) -> str:
    """Return what to do if no agent has this name, or "" if one has."""
    names = [*BUILT_IN_AGENTS, *config.agents]
    return "" if name in names else suggest(name, names) + " Other programs go under [agents]."


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known word, or else lists them all."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}."

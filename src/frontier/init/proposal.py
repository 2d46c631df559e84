"""Finds the settings that a repository lacks for its first run, and adds them to frontier.toml."""

import asyncio
import codecs
import tomllib
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from frontier import config as settings
from frontier.agents.registry import find_installed, make_agent
from frontier.config import BUILT_IN_AGENTS, FILE, Config
from frontier.errors import Problem, Refusal
from frontier.git.repo import Repo
from frontier.init import detect
from frontier.init.tree import TrackedTree
from frontier.text import join_items, one_line, printable

KEYS = ("agent", "check", "setup")
_ABOUT_CACHES = """\
# Lanes keep these between tests, so builds are faster. If the build tool misses an input, such as
# a header that a build script reads, a red commit can land, and only the last test of the run
# finds it. Delete this setting to build every commit from nothing.
"""


@dataclass(frozen=True)
class SettingsProposal:
    """The settings to add to frontier.toml, with an explanation for the user."""

    settings: dict[str, str | tuple[str, ...]]  # what frontier.toml lacks
    explanation: list[str]  # sentences that say where the settings came from

    def to_toml(self) -> str:
        return "".join(
            (_ABOUT_CACHES if key == "caches" else "") + tomli_w.dumps({key: value})
            for key, value in self.settings.items()
        )

    def __str__(self) -> str:
        return "\n".join([*self.explanation, "", *(f"  {line}" for line in self.to_toml().splitlines())])


async def propose_settings(
    repo: Repo, agent: str | None, check: str | None, setup: str | None = None
) -> SettingsProposal:
    """Return the settings that frontier.toml lacks.

    The arguments are the flags, or None if not given. Raise Refusal if there would be no agent or no check.
    """
    config = settings.load(repo.root).with_flags(agent=agent, check=check, setup=setup)
    in_file = tomllib.loads(_read_settings_file(repo.root).decode())
    saved = {key: value for key, value in in_file.items() if key in KEYS}
    flags = {key: value for key, value in zip(KEYS, (agent, check, setup), strict=True) if value is not None}
    problems = [
        Problem(
            f"{key} is {saved[key]!r} already.",
            f"Change it in the file, or leave out --{key}.",
            FILE,
            code="setting-already-saved",
        )
        for key in flags
        if saved.get(key, flags[key]) != flags[key]
    ]
    chosen = flags | saved
    explanation = []
    notes: tuple[str, ...] = ()
    for_lanes: dict[str, tuple[str, ...]] = {}
    names = [] if "agent" in chosen else find_installed()
    if names:
        chosen["agent"] = await _choose_agent(names, config, repo.root)
        explanation.append(f"Agents installed: {join_items(names)}.")
    if "check" not in saved and not {"check", "setup"} <= set(chosen):  # a saved check may need no setup
        detected = detect.detect_commands(await _read_tree(repo), chosen.get("check"), chosen.get("setup"))
        chosen |= {"check": detected.check, "setup": detected.setup}
        if detected.sources:
            explanation.append(f"Commands from: {one_line(join_items(list(detected.sources)))}.")
        notes = detected.notes
        for_lanes = {"setup_inputs": detected.setup_inputs, "caches": detected.caches}
    problems += [
        _missing_setting_problem(key, key in saved) for key in ("agent", "check") if not chosen.get(key, "").strip()
    ]
    if problems:
        raise Refusal(*problems)
    new = {key: chosen[key] for key in KEYS if chosen.get(key) and key not in saved}
    new |= {key: paths for key, paths in for_lanes.items() if paths and key not in in_file}
    return SettingsProposal(new, [*explanation, *notes])


def save_settings(root: Path, proposal: SettingsProposal) -> None:
    """Write the proposed settings at the top of frontier.toml, since top-level keys must come before any table."""
    (root / FILE).write_bytes(proposal.to_toml().encode() + _read_settings_file(root))


async def _read_tree(repo: Repo) -> TrackedTree:
    entries, ignored = await asyncio.gather(
        repo.run_fields("ls-files", "--stage", "-z"), repo.run_or_empty("check-ignore", ".venv/")
    )
    modes = {entry.partition("\t")[2]: entry.partition(" ")[0] for entry in entries}
    paths = frozenset(path for path in modes if printable(path) == path)  # a setting cannot hold control characters
    return TrackedTree(repo.root, paths, bool(ignored), frozenset(path for path in paths if modes[path] == "100755"))


def _read_settings_file(root: Path) -> bytes:
    return (root / FILE).read_bytes().removeprefix(codecs.BOM_UTF8) if (root / FILE).exists() else b""


async def _choose_agent(names: list[str], config: Config, root: Path) -> str:
    """Return the first agent that is logged in, or else the first agent."""
    if len(names) == 1:
        return names[0]
    for name in names:
        if not await make_agent(name, config, root).find_problem():
            return name
    return names[0]


def _missing_setting_problem(key: str, saved: bool) -> Problem:
    """Build the problem for a missing agent or check. `saved` says that the file has the key, with an empty value."""
    if saved:
        return Problem(f"{key} is empty.", "Fill it in, or delete the line.", FILE, code="empty-setting")
    if key == "agent":
        remedy = f"Install one and log in, or pass --agent NAME. Any other program goes under [agents] in {FILE}."
        return Problem(
            f"None of the agents {join_items(list(BUILT_IN_AGENTS))} is on PATH.", remedy, code="no-agent-found"
        )
    remedy = 'Pass the command that builds and tests the project, such as --check "make test".'
    return Problem("No test command was found in the files that git tracks.", remedy, code="no-check-found")

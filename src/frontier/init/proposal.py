"""Finds the settings that a repository lacks for its first run, and adds them to frontier.toml."""

import asyncio
import codecs
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from frontier import config as settings
from frontier.agents.registry import find_installed, make_agent
from frontier.config import BUILT_IN_AGENTS, FILE, Config
from frontier.disk import write_atomically
from frontier.errors import Problem, Refusal
from frontier.git.repo import Repo
from frontier.init import detect
from frontier.init.linters import Linter
from frontier.init.reporting import add_reports, find_package_reports
from frontier.init.settings_text import explain_results, format_settings
from frontier.init.tree import TrackedTree
from frontier.text import join_items, one_line, printable

KEYS = ("agent", "check", "setup")


@dataclass(frozen=True)
class SettingsProposal:
    """The settings to add to frontier.toml, with an explanation for the user."""

    settings: dict[str, str | tuple[str, ...]]  # what frontier.toml lacks
    explanation: list[str]  # sentences that say where the settings came from
    linters: tuple[Linter, ...] = ()
    about_results: str = ""  # a comment that says how to add `results`
    caches: tuple[str, ...] = ()  # only suggested, since a wrong one can let a red commit land

    def to_toml(self) -> str:
        return format_settings(self.settings, self.linters, self.about_results, self.caches)

    def apply_to(self, config: Config) -> Config:
        """Return the config as it would be with these settings in the file."""
        changes: dict[str, Any] = self.settings
        return replace(config, **changes)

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
        if saved.get(key, flags[key]) not in (flags[key], [flags[key]])
    ]
    explanation = []
    new: dict[str, str | tuple[str, ...]] = {key: getattr(config, key) for key in KEYS}
    given = flags.keys() | saved.keys()
    if "agent" not in given and (names := find_installed()):
        new["agent"] = await _choose_agent(names, config, repo.root)
        explanation.append(f"Agents installed: {join_items(names)}.")
    linters: tuple[Linter, ...] = ()
    caches: tuple[str, ...] = ()
    tree = await _read_tree(repo)
    if "check" not in saved and not {"check", "setup"} <= given:  # a saved check may need no setup
        given_setup = config.setup if "setup" in given else None
        detected = detect.detect_commands(tree, check, given_setup, adds_reports="results" not in in_file)
        new = {
            "agent": new["agent"],
            "check": config.check if "check" in given else detected.check,
            "results": detected.results,
            "setup": detected.setup,
            "setup_inputs": detected.setup_inputs,
        }
        if detected.sources:
            explanation.append(f"Commands from: {one_line(join_items(list(detected.sources)))}.")
        explanation += detected.notes
        linters = detected.linters
        caches = () if "caches" in in_file else detected.caches
    problems += [_missing_setting_problem(key, key in saved) for key in ("agent", "check") if not new[key]]
    if problems:
        raise Refusal(*problems)
    new = {key: value for key, value in new.items() if value and key not in in_file}
    about_results = ""
    if "check" in new and "results" not in new | in_file:
        about_results = explain_results(find_package_reports(tree))
        explanation.append("`results` is not set, so only the check's exit code counts. The comment says what to add.")
    return SettingsProposal(new, explanation, linters, about_results, caches)


async def propose_results(repo: Repo, config: Config) -> str:
    """Return the lines of frontier.toml that make its check report each test, or a comment unless they are certain.

    The lines have `check` only if that must change.
    """
    tree = await _read_tree(repo)
    try:
        reporting = add_reports(tree, config.check)
    except Refusal:  # a manifest cannot be read
        reporting = None
    if not reporting or not reporting.results:
        return explain_results(find_package_reports(tree))
    check = {} if reporting.commands == config.check else {"check": reporting.commands}
    return format_settings(check | {"results": reporting.results})


def save_settings(root: Path, proposal: SettingsProposal) -> None:
    """Write the proposed settings at the top of frontier.toml, since top-level keys must come before any table."""
    write_atomically(root / FILE, proposal.to_toml() + _read_settings_file(root).decode())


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

"""The settings that a repository lacks for its first run: finding them, and adding them to frontier.toml."""

import asyncio
import codecs
import tomllib
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from frontier import config as settings
from frontier.agents.registry import installed, make_agent
from frontier.config import BUILT_IN_AGENTS, FILE, Config
from frontier.errors import Problem, Refusal
from frontier.git.repo import Repo
from frontier.init import detect
from frontier.init.tree import Tree
from frontier.text import listed, one_line, plain

KEYS = ("agent", "check", "setup")
_ABOUT_CACHES = """\
# Lanes keep these between tests, so builds are faster. If the build tool misses an input, such as
# a header that a build script reads, a red commit can land, and only the last test of the run
# finds it. Delete this setting to build every commit from nothing.
"""


@dataclass(frozen=True)
class Proposal:
    new: dict[str, str | tuple[str, ...]]  # what frontier.toml lacks
    seen: list[str]  # sentences that say where it came from

    def toml(self) -> str:
        return "".join(
            (_ABOUT_CACHES if key == "caches" else "") + tomli_w.dumps({key: value}) for key, value in self.new.items()
        )

    def __str__(self) -> str:
        return "\n".join([*self.seen, "", *(f"  {line}" for line in self.toml().splitlines())])


async def propose(repo: Repo, agent: str | None, check: str | None, setup: str | None = None) -> Proposal:
    """The arguments are flags; None if not given. Raises a Refusal if there would be no agent or no check."""
    config = settings.load(repo.root).with_flags(agent=agent, check=check, setup=setup)
    in_file = tomllib.loads(_saved(repo.root).decode())
    saved = {key: value for key, value in in_file.items() if key in KEYS}
    flags = {key: value for key, value in zip(KEYS, (agent, check, setup), strict=True) if value is not None}
    problems = [
        Problem(f"{key} is {saved[key]!r} already.", f"Change it in the file, or leave out --{key}.", FILE)
        for key in flags
        if saved.get(key, flags[key]) != flags[key]
    ]
    chosen = flags | saved
    seen = []
    notes: tuple[str, ...] = ()
    for_lanes: dict[str, tuple[str, ...]] = {}
    names = [] if "agent" in chosen else installed()
    if names:
        chosen["agent"] = await _usable(names, config, repo.root)
        seen.append(f"Agents installed: {listed(names)}.")
    if "check" not in saved and not {"check", "setup"} <= set(chosen):  # a saved check may need no setup
        found = detect.commands(await _tree(repo), chosen.get("check"), chosen.get("setup"))
        chosen |= {"check": found.check, "setup": found.setup}
        if found.sources:
            seen.append(f"Commands from: {one_line(listed(list(found.sources)))}.")
        notes = found.notes
        for_lanes = {"setup_inputs": found.setup_inputs, "caches": found.caches}
    problems += [_missing(key, key in saved) for key in ("agent", "check") if not chosen.get(key, "").strip()]
    if problems:
        raise Refusal(*problems)
    new = {key: chosen[key] for key in KEYS if chosen.get(key) and key not in saved}
    new |= {key: paths for key, paths in for_lanes.items() if paths and key not in in_file}
    return Proposal(new, [*seen, *notes])


def save(root: Path, proposal: Proposal) -> None:
    """Top-level keys must come before any table, so they go first. What was there follows, unchanged."""
    (root / FILE).write_bytes(proposal.toml().encode() + _saved(root))


async def _tree(repo: Repo) -> Tree:
    entries, ignored = await asyncio.gather(repo.names("ls-files", "--stage", "-z"), repo.ask("check-ignore", ".venv/"))
    modes = {entry.partition("\t")[2]: entry.partition(" ")[0] for entry in entries}
    paths = frozenset(path for path in modes if plain(path) == path)  # others could not be written in a setting
    return Tree(repo.root, paths, bool(ignored), frozenset(path for path in paths if modes[path] == "100755"))


def _saved(root: Path) -> bytes:
    return (root / FILE).read_bytes().removeprefix(codecs.BOM_UTF8) if (root / FILE).exists() else b""


async def _usable(names: list[str], config: Config, root: Path) -> str:
    """The first that is logged in, or else the first."""
    if len(names) == 1:
        return names[0]
    for name in names:
        if not await make_agent(name, config, root).problem():
            return name
    return names[0]


def _missing(key: str, saved: bool) -> Problem:
    if saved:
        return Problem(f"{key} is empty.", "Fill it in, or delete the line.", FILE)
    if key == "agent":
        remedy = f"Install one and log in, or pass --agent NAME. Any other program goes under [agents] in {FILE}."
        return Problem(f"None of the agents {listed(list(BUILT_IN_AGENTS))} is on PATH.", remedy)
    remedy = 'Pass the command that builds and tests the project, such as --check "make test".'
    return Problem("No test command was found in the files that git tracks.", remedy)

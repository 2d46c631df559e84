"""An agent as a value that can be sent, so that its command line is made on the machine that runs it.

That machine's own program, settings and login are used. Nothing here comes from the user's environment.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from frontier.agents.accepted import AcceptedFiles
from frontier.agents.protocol import Call
from frontier.agents.registry import make_agent
from frontier.agents.settings import parse_settings, read_file
from frontier.config import Config
from frontier.errors import Problem
from frontier.git import git_dirs
from frontier.git.repo import Repo

# Where the adapters look for what a repository forbids. What else these files hold may be a login.
_SETTINGS = (".claude/settings*.json", ".gemini/settings.json", "opencode.json*", ".opencode/opencode.json*")
_PROTECTIONS = ("permissions", "permission", "hooks", "sandbox", "tools")
_RULES = ".codex/rules/*"


@dataclass(frozen=True)
class _MirrorFiles(AcceptedFiles):
    """The accepted files on a cluster's machine, with the uncommitted ones that were sent along."""

    uncommitted: Mapping[str, bytes] = field(default_factory=dict)  # files that a mirror's checkout lacks

    def read(self, path: str) -> bytes:
        return self.uncommitted[path] if path in self.uncommitted else super().read(path)

    def names(self, folder: str) -> list[str]:
        others = (Path(path).name for path in self.uncommitted if Path(path).parent == Path(folder))
        return sorted({*super().names(folder), *others})


class PortableCall:
    """A `Launcher` for one agent call, which can be sent to another machine."""

    def __init__(self, name: str, config: Config, call: Call) -> None:
        self.session = call.session
        self.scratch = str(call.scratch)
        self._name = name
        self._config = Config(agents={key: agent for key, agent in config.agents.items() if key == name})
        self._call = replace(call, accepted=AcceptedFiles())
        self._commit = call.accepted.commit
        self._uncommitted = _read_uncommitted_protections(call.accepted)

    def launch(self, repo: Repo, worktree: Path, scratch: Path, fenced: bool) -> tuple[list[str], dict[str, str]]:
        call = replace(
            self._call,
            cwd=worktree,
            git_dir=git_dirs.git_dir(worktree),
            common_dir=repo.common_dir,
            scratch=scratch,
            fenced=fenced,
            accepted=_MirrorFiles(repo, self._commit, self._uncommitted),
        )
        launch = make_agent(self._name, self._config, repo.root).launch(call)
        return list(launch.argv), dict(launch.env)


@dataclass(frozen=True)
class AgentProbe:
    """Finds why these agents cannot be used on the machine that calls it."""

    names: tuple[str, ...]
    config: Config

    async def __call__(self, checkout: Path) -> list[Problem]:
        found = [await make_agent(name, self.config, checkout).find_problem() for name in self.names]
        return [problem for problem in found if problem]


def _read_uncommitted_protections(accepted: AcceptedFiles) -> dict[str, bytes]:
    """Return what the user's uncommitted agent settings forbid, by path. Logins in those files are left out."""
    repo = accepted.repo
    assert repo
    found = {}
    for pattern in (*_SETTINGS, _RULES):
        for file in repo.root.glob(pattern):
            path = str(file.relative_to(repo.root))
            if accepted.commit and repo.objects.entry(accepted.commit, path).startswith("100"):
                continue
            found[path] = read_file(file)
            if pattern != _RULES:
                settings = parse_settings(found[path])
                found[path] = json.dumps({key: settings[key] for key in _PROTECTIONS if key in settings}).encode()
    return found

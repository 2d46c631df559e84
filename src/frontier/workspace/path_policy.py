"""Which files are not a worker's to change: tickets, settings, copies from the user's checkout, and dependencies."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from frontier import config
from frontier.git.objects import Change
from frontier.git.repo import Repo
from frontier.git.spelling import to_git_spelling
from frontier.model.footprint import Footprint
from frontier.tickets.layout import is_state_folder
from frontier.tickets.words import STATUSES

_DEPENDENCY_DIRS = {"node_modules", ".venv", "venv", "__pycache__"}
_INSTALLER_MARKERS = ("pyvenv.cfg", ".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_MAX_SETTINGS_FILES = 200  # a copied directory with this many files holds data, not settings
_NAMED_FOR_SECRETS = re.compile(
    r"\.(env|envrc|npmrc|netrc|pypirc)(\..*)?|(secrets?|credentials)(\.(json|ya?ml|toml|ini))?"
    r"|.*\.(env|vars|pem|key|p12|pfx|jks|keystore|tfvars)"
)
_KEY_STORES = (".key", ".p12", ".pfx", ".jks", ".keystore")  # may be binary, so that no value can be read from them


@dataclass(frozen=True)
class PathPolicy:
    """Says which paths are tickets, settings, copies or dependencies. All paths are relative to the checkout."""

    repo: Repo
    tickets: frozenset[str] = frozenset()  # ticket and task files
    ignored: frozenset[str] = frozenset()  # the tickets and the feature's documents that git ignores
    copies: tuple[str, ...] = ()  # what `copy` and .worktreeinclude name; a directory ends in "/"
    ticket_dirs: frozenset[str] = frozenset()
    unlocked: tuple[str, ...] = ()  # plain in the checkout, and encrypted by git-crypt in commits

    @classmethod
    def for_feature(cls, repo: Repo, tickets: frozenset[str]) -> "PathPolicy":
        """Return the policy for a feature that has these ticket files."""
        directories = {posixpath.dirname(file) for file in tickets}
        directories |= {posixpath.dirname(h) for h in directories if is_state_folder(posixpath.basename(h), STATUSES)}
        return cls(
            repo, tickets, ticket_dirs=frozenset({*directories, *(file.removesuffix(".md") for file in tickets)})
        )

    def relative(self, path: Path) -> str:
        """Return a file's path in the checkout, as git tracks it."""
        if path not in self._relative_paths:
            self._relative_paths[path] = path_in_checkout(self.repo, path)
        return self._relative_paths[path]

    @cached_property
    def _relative_paths(self) -> dict[Path, str]:
        return {}

    def is_ticket(self, path: str) -> bool:
        """Return whether a path is a ticket or, by its name, one that was added or moved to a folder such as done/."""
        if path in self.tickets or not path.endswith(".md"):
            return path in self.tickets
        directory, name = posixpath.split(path)
        above, folder = posixpath.split(directory)
        if above in self.ticket_dirs and is_state_folder(folder, STATUSES):
            return True
        return directory in self.ticket_dirs and name[0].isdigit()

    def is_ignored(self, path: str) -> bool:
        """Return whether git ignores a file of the feature, which the user may have added or renamed in the run."""
        if path in self.ignored or path in self.tickets:
            return path in self.ignored
        return self.is_ticket(path) and (
            f"{posixpath.dirname(path)}.md" in self.ignored or self.tickets <= self.ignored
        )

    def is_copy(self, path: str) -> bool:
        """Return whether worktrees get a path from the checkout, and not from git."""
        return path in self.ignored or is_within(path, self.copies)

    def has_same_code(self, one: str, other: str) -> bool:
        """Return whether two commits differ in ticket files at most."""
        return one == other or all(map(self.is_ticket, self.repo.objects.changed_paths(one, other)))

    def split_changes(self, base: str, head: str, footprint: Footprint) -> tuple[list[Change], list[Change]]:
        """Split a branch's changes into those that land and those that are dropped at the merge."""
        kept: list[Change] = []
        dropped: list[Change] = []
        for change in self.repo.objects.changes(base, head):
            if self.is_protected(change.path, footprint) and not self._changes_only_setup(change):
                dropped.append(change)
            else:
                kept.append(change)
        return kept, dropped

    def _changes_only_setup(self, change: Change) -> bool:
        """Return whether a change to the settings file alters `setup` and nothing else."""
        if change.path != config.FILE:
            return False
        old, new = (config.split_setup(self.repo.objects.fetch_content(entry)) for entry in (change.old, change.new))
        return old is not None and new is not None and old[0] != new[0] and old[1] == new[1]

    def is_protected(self, path: str, footprint: Footprint) -> bool:
        """Return whether a worker may not change a path: a ticket, or a setting that its footprint does not name."""
        is_setting = path == config.FILE or path.startswith(config.PROMPTS + "/")
        is_moved_ticket = self.is_ticket(path) and posixpath.basename(path) in self._ticket_names
        return path in self.tickets or is_moved_ticket or (is_setting and not footprint.names_exactly(path))

    @cached_property
    def _ticket_names(self) -> frozenset[str]:
        return frozenset(map(posixpath.basename, self.tickets))

    def is_copy_or_dependency(self, worktree: Path, head: str, path: str) -> bool:
        """Return whether a file that is not in `head` is nobody's work: a copy, or an installed dependency."""
        return self.is_copy(path) or bool(self.installed_directory(worktree, head, path))

    def installed_directory(self, worktree: Path, commit: str, path: str) -> str:
        """Return the outermost directory of dependencies that holds a file and is not tracked in `commit`, or ""."""
        for directory in map(str, reversed(PurePosixPath(path).parents)):
            if is_installed(worktree / directory) and not (commit and self.repo.objects.entry(commit, directory)):
                return directory
        return ""

    @cached_property
    def copied_files(self) -> list[Path]:
        """The checkout's files that are copied. In a directory of data, only files named for secrets count."""
        files: list[Path] = []
        for path in (
            self.repo.root / copy for copy in self.copies if copy not in (self.hooks_path, *self.hook_scripts)
        ):
            inside = [
                file for file in (_walk_without_dependencies(path) if path.is_dir() else [path]) if file.is_file()
            ]
            files += [file for file in inside if len(inside) < _MAX_SETTINGS_FILES or is_named_for_secrets(file.name)]
        return files

    @property
    def settings_files(self) -> list[Path]:
        """The checkout's files from which secrets are learnt."""
        return [*self.copied_files, *(self.repo.root / path for path in self.unlocked)]

    @property
    def private_files(self) -> list[Path]:
        """The files that no commit may hold under another name: key stores, and what git-crypt encrypts."""
        key_stores = (file for file in self.copied_files if file.suffix in _KEY_STORES)
        return [*key_stores, *(self.repo.root / path for path in self.unlocked)]

    @property
    def hooks_path(self) -> str:
        """The path of the hooks' directory, ending in "/", if that is among the checkout's files, or else ""."""
        hooks, root = self.repo.hooks_dir, self.repo.root
        inside = hooks.is_relative_to(root) and hooks != root and not hooks.is_relative_to(self.repo.common_dir)
        return f"{hooks.relative_to(root)}/" if inside else ""

    @cached_property
    def hook_scripts(self) -> list[str]:
        """The checkout's files that hooks in git's config run, by themselves or with an interpreter."""
        root = self.repo.root
        commands = (re.findall(r"""[^\s"';&|]+""", hook.command) for hook in self.repo.configured_hooks)
        paths = {posixpath.normpath(word) for words in commands for word in words[:2]}
        files = (path for path in paths if not path.startswith(("/", "../")) and os.path.isfile(root / path))
        return sorted(path for path in files if _DEPENDENCY_DIRS.isdisjoint(path.split("/")))  # `setup` makes those


def is_installed(directory: Path) -> bool:
    """Return whether an installer or an interpreter has marked a directory as its own.

    A name is not enough: a project may have sources in venv/, or fixtures in a node_modules/.
    """
    if directory.name not in _DEPENDENCY_DIRS:
        return False
    return directory.name == "__pycache__" or any((directory / marker).exists() for marker in _INSTALLER_MARKERS)


def holds_dependencies(directory: Path) -> bool:
    """Return whether a directory that git ignores is an installer's or a tool's, by its name or by its mark."""
    if directory.name in (*_DEPENDENCY_DIRS, "vendor"):
        return True
    return any(os.path.exists(directory / marker) for marker in (*_INSTALLER_MARKERS, "CACHEDIR.TAG"))


def is_named_for_secrets(name: str) -> bool:
    """Return whether a file has a name such as .env, secrets.yml or site.pem."""
    return bool(_NAMED_FOR_SECRETS.fullmatch(name))


def _walk_without_dependencies(top: Path) -> Iterator[Path]:
    """Yield the files under a directory, less what installers have put there."""
    for name, below, files in os.walk(top):
        directory = Path(name)
        if is_installed(directory):
            below.clear()
        else:
            yield from (directory / file for file in files)


def find_outside_footprint(paths: Iterable[str], footprint: Footprint) -> list[str]:
    """Return which of the paths that would land are outside a footprint. Any ticket may change `setup`."""
    return [path for path in paths if path != config.FILE and not footprint.allows(path)]


def path_in_checkout(repo: Repo, path: Path) -> str:
    """Return a file's path in the checkout.

    A link gives the path of its target, if that is in the checkout, since git tracks the text there.
    """
    real = Path(os.path.realpath(path))
    if real != path:  # a link may spell its target in another way than git does
        real = to_git_spelling(real)
    return (real if real.is_relative_to(repo.root) else path).relative_to(repo.root).as_posix()


def is_within(path: str, entries: Iterable[str]) -> bool:
    """Return whether a path is one of the entries, or is inside an entry that ends in "/"."""
    return any(path == entry or (entry.endswith("/") and f"{path}/".startswith(entry)) for entry in entries)

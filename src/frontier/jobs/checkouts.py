"""The user's checkouts: which paths lead into one, and what is there. This module only reads them."""

import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from frontier.git.repo import Repo

_BUILD_OUTPUT = {"build", "_build", ".build", "dist", "dist-newstyle", "target", "out", "bin", "obj", "lib", "zig-out"}
_VENV_DIRECTORIES = {"bin", "lib", "lib64", "include"}
_PYTHON_MARKERS = ("pyvenv.cfg", "conda-meta")
# A path starts a word, or follows a flag such as -I, a URL's // or a shell's :- default.
_BEFORE = r"(?:(?<![\w./*~})-])|(?<=(?<![\w./-])-[A-Za-z])|(?<=//)|(?<=:-))"
_AFTER = r"""(?![\w.+@~-])(?P<rest>/[^\s"'`:;,&|()<>]*)?"""


class PathKind(Enum):
    """What a path in a checkout leads to."""

    SOURCE = auto()  # the root, or something tracked
    MISSING = auto()
    BUILT = auto()  # untracked, in a directory with a name such as build/
    DIRECTORY = auto()  # any other untracked directory
    FILE = auto()  # any other untracked file
    NOT_CODE = auto()  # none of the project's code: a Python environment, git's directory, a link that leads out


@dataclass(frozen=True)
class CheckoutPath:
    """A path in a checkout."""

    root: Path
    relative: Path
    kind: PathKind
    untracked_root: Path  # for an untracked path, the outermost untracked path that holds it

    @property
    def path(self) -> Path:
        return self.root / self.relative

    @property
    def may_be_code(self) -> bool:
        """Whether a check that reads this path may be testing the checkout. A missing path may be a pattern."""
        return self.kind in (PathKind.SOURCE, PathKind.BUILT, PathKind.MISSING)


class Checkouts:
    """Locates paths in the user's checkouts. Git is asked only about paths that lead into one, and only once."""

    def __init__(self, repo: Repo, elsewhere: Iterable[Path] = ()) -> None:
        """For a mirror, `elsewhere` are the checkouts of the repository that it mirrors."""
        self.repo = repo
        self._elsewhere = tuple(elsewhere)
        self._located: dict[str, CheckoutPath | None] = {}
        self._listings: dict[Path, set[str]] = {}

    @cached_property
    def roots(self) -> list[Path]:
        """The roots of the user's checkouts, innermost first, since one may be inside another."""
        found = {self.repo.root, self.repo.main_checkout, *self._elsewhere}
        for pointer in self.repo.common_dir.glob("worktrees/*/gitdir"):
            try:
                found.add((pointer.parent / os.fsdecode(pointer.read_bytes()).removesuffix("\n")).parent)
            except OSError:  # the worktree is being removed
                continue
        others = (path for path in found if not self.repo.owns_worktree(path))  # most are, and resolving is slow
        real = {path.resolve() for path in others if os.path.exists(path / ".git")}
        return sorted((path for path in real if not self.repo.owns_worktree(path)), reverse=True)

    @cached_property
    def contain_home(self) -> bool:
        """Whether a checkout contains the home directory. Then its untracked files are all else that the user has."""
        home = Path.home().resolve()
        return any(home.is_relative_to(root) for root in self.roots)

    @property
    def can_be_hidden(self) -> bool:
        """Whether the fence keeps a check from the checkouts."""
        return self.repo.fence is not None and not self.contain_home

    @cached_property
    def spellings(self) -> dict[str, Path]:
        """Each way in which a user may write a checkout's root, with that root."""
        found = {str(root): root for root in self.roots}
        typed = Path(os.environ.get("PWD") or "/")  # the path that the user typed may go through a link
        for path in (typed, *typed.parents):
            if path.is_absolute() and path.resolve() in self.roots:
                found[str(path)] = path.resolve()
        for text, root in list(found.items()):
            if Path.home() in Path(text).parents:
                below = Path(text).relative_to(Path.home())
                found |= {f"{home}/{below}": root for home in ("~", "$HOME", "${HOME}", "$(HOME)", '"$HOME"')}
        return found | {text.replace(" ", "\\ "): root for text, root in found.items()}

    @cached_property
    def path_pattern(self) -> re.Pattern[str]:
        """A pattern for a path into a checkout among other text, with the groups `root` and `rest`."""
        roots = "|".join(map(re.escape, sorted(self.spellings, key=len, reverse=True)))
        return re.compile(f"{_BEFORE}(?P<root>{roots}){_AFTER}")

    def locate_match(self, match: re.Match[str]) -> CheckoutPath | None:
        """Return where a matched path leads, if that is into a checkout."""
        return self.locate(f"{self.spellings[match['root']]}{match['rest'] or ''}")

    def find_paths_in(self, text: str) -> list[CheckoutPath]:
        """Return the paths into a checkout that a text spells out."""
        return [located for located in map(self.locate_match, self.path_pattern.finditer(text)) if located]

    def locate(self, path: str) -> CheckoutPath | None:
        """Return where an absolute path leads, if that is into a checkout."""
        if path not in self._located:
            self._located[path] = self._classify(Path(os.path.normpath(path))) or self._classify(
                Path(os.path.realpath(path))
            )
        return self._located[path]

    @cached_property
    def python_environments(self) -> list[Path]:
        """The Python environments near the top of the checkout in which frontier was started."""
        root = self.repo.root
        found = [
            marker.parent
            for name in _PYTHON_MARKERS
            for depth in ("*", "*/*")
            for marker in root.glob(f"{depth}/{name}")
        ]
        return [path for path in found if self._is_one_of(path, PathKind.NOT_CODE)]

    def untracked_top_entries(self) -> list[Path]:
        """Return the entries at the top of a checkout that are no part of the project, such as a .env."""
        entries = (entry for root in {self.repo.root, self.repo.main_checkout} for entry in root.iterdir())
        return sorted(
            entry
            for entry in entries
            if entry.name != ".git" and self._is_one_of(entry, PathKind.FILE, PathKind.NOT_CODE)
        )

    def _is_one_of(self, path: Path, *contents: PathKind) -> bool:
        located = self.locate(str(path))
        return located is not None and located.kind in contents

    def _find_root(self, path: Path) -> Path | None:
        """Return the root of the checkout that holds a path. frontier's own worktrees are in no checkout."""
        if any(map(path.is_relative_to, self.repo.worktrees_dirs)):
            return None
        return next((root for root in self.roots if path.is_relative_to(root)), None)

    def _classify(self, path: Path) -> CheckoutPath | None:
        """Return what a path leads to in a checkout, or None if it is in none. Links are not resolved first."""
        root = self._find_root(path)
        if root is None:
            return None
        relative = path.relative_to(root)
        top = root
        for name in relative.parts:
            if name not in self._tracked_names(top):
                return CheckoutPath(root, relative, self._classify_untracked(path, top / name), top / name)
            top /= name
        return CheckoutPath(root, relative, PathKind.SOURCE, top)

    def _classify_untracked(self, path: Path, top: Path) -> PathKind:
        if self.contain_home or top.name == ".git" or path.is_relative_to(self.repo.common_dir):
            return PathKind.NOT_CODE
        if any(is_python_environment(above) for above in (path, *path.parents) if above.is_relative_to(top)):
            return PathKind.NOT_CODE
        if top.name in _VENV_DIRECTORIES and is_python_environment(top.parent):
            return PathKind.NOT_CODE
        if not self._find_root(Path(os.path.realpath(top))):
            return PathKind.NOT_CODE
        if not os.path.exists(path):
            return PathKind.MISSING
        if top.name in _BUILD_OUTPUT:
            return PathKind.BUILT
        return PathKind.DIRECTORY if os.path.isdir(path) else PathKind.FILE

    def _tracked_names(self, directory: Path) -> set[str]:
        """Return the names in a directory that HEAD tracks."""
        if directory not in self._listings:
            names = b""
            if os.path.isdir(directory):
                listing = ["git", "ls-tree", "-z", "--name-only", "HEAD"]
                names = subprocess.run(listing, cwd=directory, env=self.repo.env, capture_output=True).stdout
            self._listings[directory] = set(os.fsdecode(names).split("\0"))
        return self._listings[directory]


def is_python_environment(directory: Path) -> bool:
    return any(os.path.exists(directory / marker) for marker in _PYTHON_MARKERS)

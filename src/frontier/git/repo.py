"""Finding the user's repository, and running git in it."""

import asyncio
import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from frontier.disk import PIECE, read_pieces
from frontier.errors import GitError, Problem, Refusal
from frontier.file_locks import try_lock, wait_for_lock
from frontier.git import configured_hooks, includes, root_registry, signing
from frontier.git.configured_hooks import ConfiguredHook
from frontier.git.includes import Include
from frontier.git.root_registry import WorktreeRoot
from frontier.git.spare_files import SpareFiles
from frontier.git.status import WorktreeStatus, parse_status
from frontier.marks import Marks
from frontier.process import ChildSpec, capture, child_environment, unattended_environment
from frontier.text import last_lines

if TYPE_CHECKING:
    from frontier.git.objects import Objects

MIN_GIT_VERSION = (2, 36)
_OPTIONS = ("--no-pager", "--no-optional-locks", "-c", "submodule.recurse=false", "-c", "rerere.enabled=false")
# git gives the lock's whole path, in any language. A hook may well print "uv.lock: out of date".
_LOCK_ERROR = re.compile(r"(?:^|[\s'„«“])/.*\.lock'?[ ”»]*: (?!No space|Disk quota)|cannot lock references")
_LOCK_RETRY_DELAYS = (0.05, 0.2, 0.5, 1.5)  # editors and agents run git too, and hold its locks for a moment
_PROMISOR = re.compile(rb"^\s*(promisor|partialclone)", re.IGNORECASE | re.MULTILINE)
_FETCH_TIMEOUT = 120  # seconds


def literal_pathspec(path: str) -> str:
    """Return a pathspec that matches exactly this path."""
    return f":(literal){path}"


class Fence(Protocol):
    """The sandbox in which jobs and hooks run."""

    def command_prefix(self, worktree: Path, hidden: Sequence[Path] = (), shown: Sequence[Path] = ()) -> list[str]:
        """Return the start of a command line that may write in this worktree, and in nothing of the user's."""


@dataclass(frozen=True)
class Repo:
    """A repository's directories and settings, and the git commands that frontier runs in it."""

    root: Path  # the user's checkout
    git_dir: Path
    common_dir: Path
    hooks_dir: Path
    timeout: float = 3600
    signs_commits: bool = False  # commit.gpgSign
    sign_off: str = ""  # with format.signOff, the trailer for frontier's commits
    configured_hooks: tuple[ConfiguredHook, ...] = ()
    lfs_storage: str = "lfs"  # lfs.storage
    includes: tuple[Include, ...] = ()
    fence: Fence | None = None  # None if jobs and hooks run with no sandbox
    marks: Marks = field(default_factory=Marks)
    spare_files: SpareFiles = field(default_factory=SpareFiles)
    _worktree_turns: asyncio.Lock = field(default_factory=asyncio.Lock)

    @classmethod
    def from_cwd(cls) -> "Repo":
        """Return the repository that holds the current directory, or raise a Refusal."""
        try:
            return cls.find(Path.cwd())
        except FileNotFoundError:  # a ticket's worktree is removed once the ticket has landed
            problem = Problem("The current directory has been removed.", "Change to your checkout.", code="cwd-removed")
            raise Refusal(problem) from None

    @classmethod
    def find(cls, start: Path) -> "Repo":
        """Return the repository that holds `start`, or raise a Refusal."""
        queries = ("--show-toplevel", "--git-dir", "--git-common-dir", "--git-path", "hooks", "--show-object-format")
        try:
            done = subprocess.run(
                ["git", "rev-parse", "--path-format=absolute", *queries],
                cwd=start,
                env=child_environment(),
                capture_output=True,
            )
        except FileNotFoundError:
            raise Refusal(
                Problem("git is not installed.", "Install it and put it on PATH.", code="git-missing")
            ) from None
        if done.returncode:
            output = last_lines(os.fsdecode(done.stderr), 5)
            remedy = "Run frontier in a git checkout (`git init` makes one)."
            raise Refusal(Problem(f"git cannot work here ({output}).", remedy, str(start), code="not-a-checkout"))
        *paths, object_format = os.fsdecode(done.stdout).splitlines()
        if len(paths) != 4:
            remedy = "Install git {}.{} or newer.".format(*MIN_GIT_VERSION)
            raise Refusal(Problem("This git is too old.", remedy, code="git-too-old"))
        if object_format != "sha1":
            what = f"frontier cannot read {object_format} repositories."
            raise Refusal(Problem(what, "Use a sha1 one.", paths[0], code="unsupported-object-format"))
        root, git_dir, common_dir, hooks_dir = map(Path, paths)
        return cls(root, git_dir, common_dir, hooks_dir)

    async def with_git_config(self, timeout: float) -> "Repo":
        """Return a copy that has read the git config for signing, hooks, LFS and includes."""
        signs, signs_off, lfs_storage, include_rows, hook_rows = await asyncio.gather(
            self.run_or_empty("config", "--type=bool", "commit.gpgSign"),
            self.run_or_empty("config", "--type=bool", "format.signOff"),
            self.run_or_empty("config", "--type=path", "lfs.storage"),
            self.run_or_empty(*includes.QUERY),
            self.run_or_empty(*configured_hooks.QUERY),
        )
        sign_off = await signing.build_sign_off(self) if signs_off == "true" else ""
        return replace(
            self,
            timeout=timeout,
            signs_commits=signs == "true",
            sign_off=sign_off,
            configured_hooks=configured_hooks.parse(hook_rows),
            lfs_storage=lfs_storage or "lfs",
            includes=includes.parse(include_rows),
        )

    async def read_head(self) -> tuple[str, str]:
        """Return the branch that the user has checked out ("" if HEAD is detached), and HEAD's commit."""
        ref, tip = await asyncio.gather(self.run_or_empty("symbolic-ref", "-q", "HEAD"), self.resolve("HEAD"))
        return ref.removeprefix("refs/heads/"), tip

    @cached_property
    def objects(self) -> "Objects":
        from frontier.git.objects import Objects

        return Objects(self.common_dir / "objects", self._fetch if self.is_partial else None)

    @cached_property
    def is_partial(self) -> bool:
        """Whether git fetches objects as it needs them, as after `git clone --filter`."""
        return bool(_PROMISOR.search((self.common_dir / "config").read_bytes()))

    def _fetch(self, id: str) -> bool:
        """Make a partial clone fetch an object, by asking git about the object. Return whether that worked."""
        argv = [self._executable, "cat-file", "-e", id]
        try:
            # In its own session, ssh has no terminal to ask on.
            subprocess.run(
                argv,
                cwd=self.root,
                env=self.env,
                input=b"",
                capture_output=True,
                timeout=_FETCH_TIMEOUT,
                start_new_session=True,
                check=True,
            )
        except subprocess.SubprocessError:
            return False
        return True

    @cached_property
    def env(self) -> dict[str, str]:
        """The environment for git, in which nothing prompts the user."""
        return unattended_environment(child_environment())

    @cached_property
    def _executable(self) -> str:
        return shutil.which("git") or "git"

    @cached_property
    def has_hooks(self) -> bool:
        return bool(self.configured_hooks or self.list_hook_files())

    def list_hook_files(self) -> list[str]:
        """Return the names of the hooks that are files."""
        names = os.listdir(self.hooks_dir) if self.hooks_dir.is_dir() else ()
        return [name for name in names if not name.endswith(".sample")]

    @cached_property
    def without_hooks(self) -> tuple[str, ...]:
        """The options under which git runs no hook."""
        settings = ("core.hooksPath=/dev/null", *(f"hook.{hook.name}.enabled=false" for hook in self.configured_hooks))
        return tuple(word for setting in settings for word in ("-c", setting))

    @property
    def main_checkout(self) -> Path:
        """The main worktree, whichever linked worktree frontier started in. For a bare repository, its directory."""
        if self.git_dir == self.common_dir:
            return self.root
        return self.common_dir.parent if self.common_dir.name == ".git" else self.common_dir

    @cached_property
    def default_worktrees_dir(self) -> Path:
        return Path(os.path.realpath(self.main_checkout.parent / f"{self.main_checkout.name}.worktrees"))

    @cached_property
    def worktree_roots(self) -> list[WorktreeRoot]:
        """The directories that hold, or may hold, this repository's worktrees, the latest first."""
        default = str(self.default_worktrees_dir)
        recorded = root_registry.read(self.state_dir, self.common_dir)
        ours = [
            root
            for root in recorded
            if root.top == default or root_registry.is_free_for(Path(root.top), self.common_dir)
        ]
        return ours if any(root.top == default for root in ours) else [*ours, WorktreeRoot(default)]

    @cached_property
    def worktrees_dirs(self) -> list[Path]:
        """Every directory in which frontier may have made worktrees, the current one first."""
        return [Path(directory) for root in self.worktree_roots for directory in (*root.directories, root.top)]

    @property
    def worktrees_dir(self) -> Path:
        """The directory in which new worktrees are made."""
        return self.worktrees_dirs[0]

    def owns_worktree(self, worktree: Path) -> bool:
        """Return whether a path is where frontier puts this repository's worktrees, or did under an earlier setting."""
        return worktree.parent in self.worktrees_dirs

    def strip_worktree_paths(self, text: str) -> str:
        """Return a text with each path into a worktree made relative, since the worktree will be gone for a reader."""
        return re.sub(rf"{re.escape(str(self.worktrees_dir))}/[\w-]+/", "", text)

    @property
    def state_dir(self) -> Path:
        """The directory, inside the git directory, that holds frontier's ledgers and other records."""
        return self.common_dir / "frontier"

    def lock_file(self, name: str) -> Path:
        """Return the file on which frontier's processes take the lock with this name."""
        self.state_dir.mkdir(mode=0o700, exist_ok=True)
        (self.state_dir / "locks").mkdir(exist_ok=True)
        return self.state_dir / "locks" / name

    @contextlib.contextmanager
    def process_lock(self, name: str, if_taken: Problem) -> Iterator[None]:
        """Hold a named lock against other frontier processes, or raise a Refusal with `if_taken`."""
        with try_lock(self.lock_file(name)) as is_taken:
            if not is_taken:
                raise Refusal(if_taken)
            yield

    @contextlib.asynccontextmanager
    async def hold_worktree_list(self) -> AsyncIterator[None]:
        """Take a turn at adding, listing or removing worktrees and branches. git trips over one that is half made."""
        async with self._worktree_turns, wait_for_lock(self.lock_file("worktrees")):
            yield

    async def run(
        self,
        *args: str,
        cwd: Path | None = None,
        stdin: bytes = b"",
        timeout: float = 0,
        uninterruptible: bool = False,
        env: Mapping[str, str] | None = None,
        with_hooks: bool = False,
    ) -> bytes:
        """Run git and return its stdout, or raise GitError. With `uninterruptible`, not even an interrupt stops git.

        In frontier's worktrees no hook runs, unless `with_hooks` is set, and then git runs inside the fence.
        """
        argv = [self._executable, *_OPTIONS, *args]
        if cwd and with_hooks and self.fence:
            argv = [*self.fence.command_prefix(cwd), *argv]
        elif cwd and not with_hooks and cwd != self.root and self.owns_worktree(cwd):
            argv[1:1] = self.without_hooks
        environment = {**self.env, **env} if env else self.env
        spec = ChildSpec(
            argv, cwd or self.root, environment, timeout or self.timeout, next(self.marks.unused_git_marks), stdin
        )
        for delay in (*_LOCK_RETRY_DELAYS, None):
            exit, out = await capture(spec, uninterruptible)
            if exit.ok:
                return out
            if delay is None or not _LOCK_ERROR.search(exit.tail):
                break
            await asyncio.sleep(delay)
        output = f"{exit.tail}\nIt timed out." if exit.timed_out else exit.tail
        subcommand = next(arg for arg in args if not arg.startswith("-") and "=" not in arg)  # after any `-c key=value`
        raise GitError(subcommand, spec.cwd, last_lines(output, 40), exit.timed_out)

    async def run_text(self, *args: str, cwd: Path | None = None, stdin: bytes = b"") -> str:
        """Run git and return its stdout as text, without the final newline."""
        return os.fsdecode(await self.run(*args, cwd=cwd, stdin=stdin)).removesuffix("\n")

    async def run_or_empty(self, *args: str, cwd: Path | None = None, stdin: bytes = b"") -> str:
        """Run git and return its stdout as text, or "" if git fails, which is how some queries answer "none"."""
        try:
            return await self.run_text(*args, cwd=cwd, stdin=stdin)
        except GitError:
            return ""

    async def run_fields(self, *args: str, cwd: Path | None = None) -> list[str]:
        """Run a git command that is given `-z`, and return the fields of its output."""
        return (await self.run_text(*args, cwd=cwd)).split("\0")[:-1]

    async def run_on_paths(self, *args: str, paths: Iterable[str], cwd: Path) -> None:
        """Run a git command on exactly these paths, however many and however named. With none, do nothing."""
        if listing := b"".join(os.fsencode(literal_pathspec(path)) + b"\0" for path in paths):
            await self.run(*args, "--pathspec-from-file=-", "--pathspec-file-nul", cwd=cwd, stdin=listing)

    def read_chunks(self, entry: str) -> Iterator[bytes]:
        """Yield the content of a tree entry. A large file comes in pieces, so that it is never in memory whole."""
        if self.objects.size(entry) <= PIECE:
            yield self.objects.fetch_content(entry) or b""
            return
        # With the default limit git would itself hold the file in memory.
        argv = [self._executable, "-c", f"core.bigFileThreshold={PIECE}", "cat-file", "blob", entry.split()[1]]
        with subprocess.Popen(argv, cwd=self.root, env=self.env, stdout=subprocess.PIPE) as git:
            assert git.stdout
            yield from read_pieces(git.stdout)
        if git.returncode:
            raise GitError("cat-file", self.root, f"The object {entry.split()[1]} cannot be read.")

    async def resolve(self, name: str, cwd: Path | None = None) -> str:
        """Return the id of the commit that a revision names, or "" if there is none."""
        return await self.run_or_empty(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", cwd=cwd
        )

    async def list_files(self, commit: str) -> list[str]:
        """Return the path of every file in a commit."""
        return await self.run_fields("ls-tree", "-r", "-z", "--name-only", commit)

    async def branch_tip(self, branch: str) -> str:
        """Return a branch's commit, or "" if there is no such branch."""
        # A branch that has just moved is a plain file, and reading that spares every landing two processes.
        with contextlib.suppress(OSError):
            if match := re.fullmatch(rb"([0-9a-f]{40})\n", (self.common_dir / "refs/heads" / branch).read_bytes()):
                return match[1].decode()
        return await self.resolve(f"refs/heads/{branch}")

    async def merge_base(self, one: str, other: str) -> str:
        """Return the best common ancestor of two commits, or "" if they have none."""
        if one == other or (self.objects.has(other) and one in self.objects.commit(other).parents):
            return one
        return self.objects.merge_base(one, other) or await self.run_or_empty("merge-base", one, other)

    async def commits_between(self, old: str, new: str) -> list[str]:
        """Return the commits that `new` holds and `old` does not. There are none if this clone lacks either."""
        if not (self.objects.has(old) and self.objects.has(new)):
            return []
        commits = self.objects.commits_between(old, new)
        if commits is None:
            return (await self.run_text("rev-list", new, f"^{old}", "--")).split()
        return commits

    async def contains(self, tip: str, commit: str) -> bool:
        """Return whether `commit` is `tip` or one of its ancestors."""
        return self.objects.has(commit) and await self.merge_base(commit, tip) == commit

    async def status(self, cwd: Path, *within: str, lists_ignored: bool = False) -> WorktreeStatus:
        """Return the status of a worktree, or of only the paths `within`."""
        flags = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=none"]
        if lists_ignored:
            flags.append("--ignored=matching")
        return parse_status(
            await self.run_fields("status", *flags, "-uall", "--", *map(literal_pathspec, within), cwd=cwd)
        )

    async def list_worktrees(self) -> dict[Path, str]:
        """Return each worktree's path, with the branch that is checked out there or ""."""
        async with self.hold_worktree_list():
            rows = await self.run_fields("worktree", "list", "--porcelain", "-z")
        branches: dict[Path, str] = {}
        for row in rows:
            if row.startswith("worktree "):
                path = Path(row.removeprefix("worktree "))
                branches[path] = ""
            elif row.startswith("branch refs/heads/"):
                branches[path] = row.removeprefix("branch refs/heads/")
        return branches

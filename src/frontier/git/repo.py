"""The user's repository, and the one function through which git is run."""

import asyncio
import contextlib
import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from frontier.disk import PIECE, pieces_of
from frontier.errors import GitError, Halt, Problem, Refusal
from frontier.git import hooks, places
from frontier.git.hooks import ConfiguredHook
from frontier.git.places import Place
from frontier.git.status import WorktreeStatus, parse_status
from frontier.marks import Marks
from frontier.process import ChildSpec, capture, child_environment, unattended
from frontier.text import last_lines, one_line

if TYPE_CHECKING:
    from frontier.git.objects import Objects

OLDEST = (2, 36)
_OPTIONS = ("--no-pager", "--no-optional-locks", "-c", "submodule.recurse=false", "-c", "rerere.enabled=false")
# git gives the lock's whole path, in any language. A hook may well print "uv.lock: out of date".
_LOCKED = re.compile(r"(?:^|[\s'„«“])/.*\.lock'?[ ”»]*: (?!No space|Disk quota)|cannot lock references")
_LOCK_RETRIES = (0.05, 0.2, 0.5, 1.5)  # editors and agents run git too, and hold its locks for a moment
_PROMISOR = re.compile(rb"^\s*(promisor|partialclone)", re.IGNORECASE | re.MULTILINE)
_FETCH_PATIENCE = 120  # seconds
_SIGNING_PATIENCE = 20  # seconds
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


def literal(path: str) -> str:
    return f":(literal){path}"


def _parse_include(row: str) -> tuple[str, str]:
    key, _, path = row.partition("\n")
    name, _, condition = key.removesuffix(".path").partition(".")
    quoted = re.sub(r'["\\]', r"\\\g<0>", condition)
    return (f'{name} "{quoted}"' if condition else name), os.path.expanduser(path)


class Fence(Protocol):
    def around(self, worktree: Path, hidden: Sequence[Path] = (), shown: Sequence[Path] = ()) -> list[str]:
        """Return the start of a command line that may write in this worktree, and in nothing of the user's."""


@dataclass(frozen=True)
class Repo:
    root: Path  # the user's checkout
    git_dir: Path
    common_dir: Path
    hooks_dir: Path
    timeout: float = 3600
    signs: bool = False  # commit.gpgSign
    sign_off: str = ""  # with format.signOff, the trailer for frontier's commits
    configured_hooks: tuple[ConfiguredHook, ...] = ()
    lfs_storage: str = "lfs"  # lfs.storage
    includes: tuple[tuple[str, str], ...] = ()  # in the repository's config: each section's header, and its path
    fence: Fence | None = None  # around jobs and hooks
    marks: Marks = field(default_factory=Marks)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # around adding, listing or removing worktrees and refs

    @classmethod
    def here(cls) -> "Repo":
        try:
            return cls.find(Path.cwd())
        except FileNotFoundError:  # as a ticket's worktree is, once it has landed
            raise Refusal(Problem("The current directory has been removed.", "Change to your checkout.")) from None

    @classmethod
    def find(cls, start: Path) -> "Repo":
        """The repository that holds `start`."""
        asked = ("--show-toplevel", "--git-dir", "--git-common-dir", "--git-path", "hooks", "--show-object-format")
        try:
            done = subprocess.run(
                ["git", "rev-parse", "--path-format=absolute", *asked],
                cwd=start,
                env=child_environment(),
                capture_output=True,
            )
        except FileNotFoundError:
            raise Refusal(Problem("git is not installed.", "Install it and put it on PATH.")) from None
        if done.returncode:
            said = last_lines(os.fsdecode(done.stderr), 5)
            remedy = "Run frontier in a git checkout (`git init` makes one)."
            raise Refusal(Problem(f"git cannot work here ({said}).", remedy, str(start)))
        *paths, object_format = os.fsdecode(done.stdout).splitlines()
        if len(paths) != 4:
            raise Refusal(Problem("This git is too old.", "Install git {}.{} or newer.".format(*OLDEST)))
        if object_format != "sha1":
            raise Refusal(Problem(f"frontier cannot read {object_format} repositories.", "Use a sha1 one.", paths[0]))
        root, git_dir, common_dir, hooks_dir = map(Path, paths)
        return cls(root, git_dir, common_dir, hooks_dir)

    async def for_committing(self, timeout: float) -> "Repo":
        """With the settings that a run's commits need."""
        signs, signs_off, lfs_storage, includes, hooked = await asyncio.gather(
            self.ask("config", "--type=bool", "commit.gpgSign"),
            self.ask("config", "--type=bool", "format.signOff"),
            self.ask("config", "--type=path", "lfs.storage"),
            self.ask("config", "--local", "-z", "--get-regexp", r"^include(if\..*)?\.path$"),
            self.ask(*hooks.QUERY),
        )
        sign_off = await self.sign_off_trailer() if signs_off == "true" else ""
        return replace(
            self,
            timeout=timeout,
            signs=signs == "true",
            sign_off=sign_off,
            configured_hooks=hooks.parse(hooked),
            lfs_storage=lfs_storage or "lfs",
            includes=tuple(map(_parse_include, includes.split("\0")[:-1])),
        )

    async def sign_off_trailer(self) -> str:
        """Return the line that `git commit --signoff` would add."""
        name_and_address = (await self.ask("var", "GIT_COMMITTER_IDENT")).rsplit(" ", 2)[0]
        return f"Signed-off-by: {name_and_address}"

    async def checked_out(self) -> tuple[str, str]:
        """The branch that is checked out, or "", and its commit."""
        ref, tip = await asyncio.gather(self.ask("symbolic-ref", "-q", "HEAD"), self.resolve("HEAD"))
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
        """Asking git about an object makes it fetch that. Returns whether it could."""
        argv = [self._program, "cat-file", "-e", id]
        try:
            # In its own session, ssh has no terminal to ask on.
            subprocess.run(
                argv,
                cwd=self.root,
                env=self.env,
                input=b"",
                capture_output=True,
                timeout=_FETCH_PATIENCE,
                start_new_session=True,
                check=True,
            )
        except subprocess.SubprocessError:
            return False
        return True

    @cached_property
    def env(self) -> dict[str, str]:
        return unattended(child_environment())

    @cached_property
    def _program(self) -> str:
        return shutil.which("git") or "git"

    @cached_property
    def has_hooks(self) -> bool:
        return bool(self.configured_hooks or self.hooks())

    def hooks(self) -> list[str]:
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
        """The same from every linked worktree. A bare repository stands for its own."""
        if self.git_dir == self.common_dir:
            return self.root
        return self.common_dir.parent if self.common_dir.name == ".git" else self.common_dir

    @cached_property
    def default_worktrees_dir(self) -> Path:
        return Path(os.path.realpath(self.main_checkout.parent / f"{self.main_checkout.name}.worktrees"))

    @cached_property
    def places(self) -> list[Place]:
        """Where its worktrees are or may be, the latest first."""
        default = str(self.default_worktrees_dir)
        recorded = places.read(self.store, self.common_dir)
        ours = [
            place for place in recorded if place.top == default or places.is_free_for(Path(place.top), self.common_dir)
        ]
        return ours if any(place.top == default for place in ours) else [*ours, Place(default)]

    @cached_property
    def worktrees_dirs(self) -> list[Path]:
        return [Path(directory) for place in self.places for directory in (*place.directories, place.top)]

    @property
    def worktrees_dir(self) -> Path:
        """Where new worktrees go."""
        return self.worktrees_dirs[0]

    def is_frontiers(self, worktree: Path) -> bool:
        """Whether it lies where frontier puts this repository's worktrees, or did under an earlier setting."""
        return worktree.parent in self.worktrees_dirs

    @property
    def store(self) -> Path:
        return self.common_dir / "frontier"

    @contextlib.contextmanager
    def locked(self, name: str, if_taken: Problem) -> Iterator[None]:
        """Against other processes of frontier. The lock is the kernel's, so it dies with its owner."""
        self.store.mkdir(mode=0o700, exist_ok=True)
        with (self.store / name).open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refusal(if_taken) from None
            yield

    async def run(
        self,
        *args: str,
        cwd: Path | None = None,
        stdin: bytes = b"",
        timeout: float = 0,
        spare: bool = False,
        env: Mapping[str, str] | None = None,
        with_hooks: bool = False,
    ) -> bytes:
        """Run git and return its stdout. With `spare`, not even an interrupt stops it.

        In frontier's worktrees no hook runs, unless `with_hooks` is set, and then git runs inside the fence.
        """
        argv = [self._program, *_OPTIONS, *args]
        if cwd and with_hooks and self.fence:
            argv = [*self.fence.around(cwd), *argv]
        elif cwd and not with_hooks and cwd != self.root and self.is_frontiers(cwd):
            argv[1:1] = self.without_hooks
        environment = {**self.env, **env} if env else self.env
        job = ChildSpec(argv, cwd or self.root, environment, timeout or self.timeout, next(self.marks.for_git), stdin)
        for delay in (*_LOCK_RETRIES, None):
            exit, out = await capture(job, spare)
            if exit.ok:
                return out
            if delay is None or not _LOCKED.search(exit.tail):
                break
            await asyncio.sleep(delay)
        said = f"{exit.tail}\nIt timed out." if exit.timed_out else exit.tail
        subcommand = next(arg for arg in args if not arg.startswith("-") and "=" not in arg)  # after any `-c key=value`
        raise GitError(subcommand, job.cwd, last_lines(said, 40), exit.timed_out)

    async def commit_tree(self, tree: str, parents: Iterable[str], message: str, copy_of: str = "") -> str:
        """Make a commit that no hook sees, signed if the user's commits are. A copy keeps its author and date."""
        flags = [flag for parent in parents for flag in ("-p", parent)]
        if self.signs:
            flags.append("-S")
        if not copy_of:
            message = await self.signed_off(message)
        text = f"{message.rstrip()}\n".encode(errors="replace")
        env = self.objects.author_variables(copy_of) if copy_of else None
        async with self.signing():
            return (await self.run("commit-tree", *flags, tree, stdin=text, env=env)).decode().strip()

    async def signed_off(self, message: str) -> str:
        """Return the message with the user's sign-off, if the repository wants one."""
        if not self.sign_off:
            return message
        flags = ("--no-divider", "--if-exists=addIfDifferent", "--if-missing=add", f"--trailer={self.sign_off}")
        return await self.text("interpret-trailers", *flags, stdin=f"{message.rstrip()}\n".encode(errors="replace"))

    async def signing_problem(self) -> Problem | None:
        """Try to sign a commit, if the user's commits are signed, and return what is wrong."""
        if not self.signs:
            return None
        try:
            await self.run("commit-tree", "-S", "-m", "trial", _EMPTY_TREE, timeout=_SIGNING_PATIENCE)
        except GitError as error:
            remedy = "Unlock the key in its agent (sign something once, or `ssh-add`), then run the same command."
            return Problem(f"Commits cannot be signed unattended: {one_line(error.output, 300)}", remedy)
        return None

    @contextlib.asynccontextmanager
    async def signing(self) -> AsyncIterator[None]:
        """Halt if a commit fails and the signing key has stopped working, which is no ticket's fault."""
        try:
            yield
        except GitError:
            if problem := await self.signing_problem():
                raise Halt(str(problem)) from None
            raise

    async def text(self, *args: str, cwd: Path | None = None, stdin: bytes = b"") -> str:
        return os.fsdecode(await self.run(*args, cwd=cwd, stdin=stdin)).removesuffix("\n")

    async def ask(self, *args: str, cwd: Path | None = None, stdin: bytes = b"") -> str:
        """Like `text`, for questions that git answers with a non-zero exit when the answer is "none"."""
        try:
            return await self.text(*args, cwd=cwd, stdin=stdin)
        except GitError:
            return ""

    async def names(self, *args: str, cwd: Path | None = None) -> list[str]:
        return (await self.text(*args, cwd=cwd)).split("\0")[:-1]

    async def on_paths(self, *args: str, paths: Iterable[str], cwd: Path) -> None:
        """Run a command on exactly these paths, however many and however named."""
        if listing := b"".join(os.fsencode(literal(path)) + b"\0" for path in paths):
            await self.run(*args, "--pathspec-from-file=-", "--pathspec-file-nul", cwd=cwd, stdin=listing)

    def pieces(self, entry: str) -> Iterator[bytes]:
        """Yield a file's content. A large file comes in pieces, so that it is never in memory whole."""
        if self.objects.size(entry) <= PIECE:
            yield self.objects.fetched_content(entry) or b""
            return
        # With the default limit git would itself hold the file in memory.
        argv = [self._program, "-c", f"core.bigFileThreshold={PIECE}", "cat-file", "blob", entry.split()[1]]
        with subprocess.Popen(argv, cwd=self.root, env=self.env, stdout=subprocess.PIPE) as git:
            assert git.stdout
            yield from pieces_of(git.stdout)
        if git.returncode:
            raise GitError("cat-file", self.root, f"The object {entry.split()[1]} cannot be read.")

    async def resolve(self, name: str, cwd: Path | None = None) -> str:
        return await self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", cwd=cwd)

    async def tracked(self, commit: str) -> list[str]:
        return await self.names("ls-tree", "-r", "-z", "--name-only", commit)

    async def tip(self, branch: str) -> str:
        """A branch that has just moved is a plain file, and reading that spares every landing two processes."""
        with contextlib.suppress(OSError):
            if match := re.fullmatch(rb"([0-9a-f]{40})\n", (self.common_dir / "refs/heads" / branch).read_bytes()):
                return match[1].decode()
        return await self.resolve(f"refs/heads/{branch}")

    async def merge_base(self, one: str, other: str) -> str:
        if one == other or (self.objects.has(other) and one in self.objects.commit(other).parents):
            return one
        return self.objects.merge_base(one, other) or await self.ask("merge-base", one, other)

    async def commits_between(self, old: str, new: str) -> list[str]:
        """Return the commits that `new` holds and `old` does not. There are none if this clone lacks either."""
        if not (self.objects.has(old) and self.objects.has(new)):
            return []
        found = self.objects.commits_between(old, new)
        return (await self.text("rev-list", new, f"^{old}", "--")).split() if found is None else found

    async def contains(self, tip: str, commit: str) -> bool:
        return self.objects.has(commit) and await self.merge_base(commit, tip) == commit

    async def status(self, cwd: Path, *within: str) -> WorktreeStatus:
        flags = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=none")
        return parse_status(await self.names("status", *flags, "-uall", "--", *map(literal, within), cwd=cwd))

    async def checkouts(self) -> dict[Path, str]:
        """Every worktree, with the branch that it has checked out or ""."""
        async with self.lock:
            rows = await self.names("worktree", "list", "--porcelain", "-z")
        found: dict[Path, str] = {}
        for row in rows:
            if row.startswith("worktree "):
                path = Path(row.removeprefix("worktree "))
                found[path] = ""
            elif row.startswith("branch refs/heads/"):
                found[path] = row.removeprefix("branch refs/heads/")
        return found

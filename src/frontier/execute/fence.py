"""The fence: bubblewrap makes the user's checkout, other worktrees, git's settings and the ledger read-only to a job.

From a check it hides the checkouts too. All else (toolchains, caches, the network) is as usual, but that setuid
programs such as `sudo` do not work. It guards against accidents, not against a hostile program.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from frontier.execute import guard, ssh_settings
from frontier.git import lfs, worktrees
from frontier.git.repo import Repo
from frontier.text import one_line

_OPEN = ("--dev-bind", "/", "/", "--die-with-parent")
_VIEW = ".read-only"  # the real git directory, inside the stand-in for it
_MOUNTED = ("objects", "lfs", "reftable", "refs", "logs", "worktrees")
_PACKED_STASH = re.compile(rb"^[0-9a-f]+ refs/stash\n", re.MULTILINE)


def unavailable(wanted: bool) -> str:
    """Why there can be no fence, or ""."""
    if not wanted:
        return "fence = false"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    trial = subprocess.run(["bwrap", *_OPEN, "true"], capture_output=True, text=True, errors="replace")
    return f"bubblewrap does not work here: {one_line(trial.stderr)}" if trial.returncode else ""


def describe(why_not: str) -> str:
    if why_not:
        return f"No fence ({why_not}): agents can write outside their worktrees, and such changes are only reported."
    return "Fenced with bubblewrap: your checkout, git's config and hooks, and the ledger are read-only to agents."


def private_stash(worktree: Path) -> str:
    """The newest entry, or "". The guard keeps it in the same place as the fence."""
    ref = worktrees.git_dir(worktree) / "fence-refs" / "stash"
    return ref.read_text().strip() if ref.exists() else ""


class Fence:
    def __init__(self, repo: Repo, checkouts: Iterable[Path]) -> None:
        """`checkouts` are the user's."""
        self._common = repo.common_dir
        self._is_partial = repo.is_partial
        settings = [
            Path.home() / ".gitconfig",
            Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git"),
        ]
        places = {p.resolve() for p in (*checkouts, *repo.worktrees_dirs, repo.common_dir, *settings)}
        if repo.hooks_dir.is_dir():  # it may be /dev/null
            places.add(repo.hooks_dir.resolve())
        self._start = ["bwrap", *_OPEN]
        for place in _outermost(places):
            self._start += _mount("--ro-bind-try", place)
        for n, (file, content) in enumerate(ssh_settings.owned_by_root(ssh_settings.starting_files()).items()):
            repo.store.mkdir(mode=0o700, exist_ok=True)
            self._start += _mount("--ro-bind", file, _keep(repo.store / f"fence-ssh-{n}", content))
        self._lfs: list[str] = []
        if program := shutil.which("git-lfs"):
            # Or a worker's first objects would go with its stand-in for git's directory.
            lfs.directory(repo).mkdir(parents=True, exist_ok=True)
            self._lfs = _lfs_without_pruning(repo, Path(program).resolve())

    def around(self, worktree: Path, branch: str, hidden: Sequence[Path] = (), shown: Sequence[Path] = ()) -> list[str]:
        """The start of a command line that may write in `worktree`, and commit to `branch` if there is one.

        The `hidden` directories are empty to it, but for git's directory and what is `shown`.
        """
        common, own = self._common, worktrees.git_dir(worktree)
        hidden = [place for place in _outermost(hidden) if place.is_dir()]  # bubblewrap would make one that has gone
        args = list(self._start)
        for place in hidden:
            args += ["--tmpfs", str(place)]
        for place in _outermost([common, *shown]):
            if not set(hidden).isdisjoint(place.parents):
                args += _mount("--ro-bind-try", place)
        args += [*_mount("--bind", worktree), *_mount("--ro-bind", worktree / ".git")]
        if branch:
            args += self._stand_in(own, branch)
        args += _mount("--ro-bind", common / "config", self._config_without_pruning(own))
        writable = ("objects", "lfs", "reftable") if branch else ("objects", "lfs")
        for name in writable:
            args += _mount("--bind-try", common / name)
        if not self._is_partial:  # there, even reading history fetches packs
            args += _mount("--ro-bind-try", common / "objects" / "pack")
        args += _mount("--bind", own)
        for name in ("commondir", "config.worktree"):  # they tell git where its config is
            args += _mount("--ro-bind-try", own / name)
        args += self._lfs
        for place in hidden:  # last, since the mounts above make directories there
            args += ["--remount-ro", str(place)]
        return [*args, "--chdir", str(worktree), "--"]

    def _config_without_pruning(self, own: Path) -> Path:
        """A copy of the repository's config, under which git deletes no object.

        A job cannot see every stash and worktree, so their objects would look like garbage. git reads this setting
        from no other place.
        """
        wanted = (self._common / "config").read_bytes() + b"\n[extensions]\n\tpreciousObjects = true\n"
        return _keep(own / "fence-config", wanted)

    def _packed_refs_without_stash(self, own: Path) -> Path:
        """`git gc` packs the user's stash with the other refs, where it would show through the worker's own."""
        packed = self._common / "packed-refs"
        others, found = _PACKED_STASH.subn(b"", packed.read_bytes())
        return _keep(own / "fence-packed-refs", others) if found else packed

    def _stand_in(self, own: Path, branch: str) -> list[str]:
        """git makes lock files in its directory even to commit, so a worker gets one that points at the real one."""
        common = self._common
        args = ["--tmpfs", str(common), *_mount("--ro-bind", common / _VIEW, common)]
        for name in os.listdir(common):
            if name == "packed-refs":
                args += _mount("--ro-bind-try", common / name, self._packed_refs_without_stash(own))
            elif name in ("HEAD", "frontier"):
                args += _mount("--ro-bind-try", common / name)
            elif name not in (*_MOUNTED, "config") and not name.endswith((".lock", ".new")):
                args += ["--symlink", f"{_VIEW}/{name}", f"{common}/{name}"]
        # The top of refs/ is the worktree's own, so the stash is too: hooks that stash work, and reach nobody else's.
        for name in ("refs", "logs/refs"):
            shared, private = common / name, own / f"fence-{name.replace('/', '-')}"
            private.mkdir(exist_ok=True)
            args += _mount("--bind", shared, private)
            if not (common / "reftable").is_dir():
                group = (shared / "heads" / branch).parent
                group.mkdir(parents=True, exist_ok=True)
                for child in (child for child in shared.iterdir() if child.is_dir()):
                    args += _mount("--ro-bind-try", child)
                args += _mount("--bind-try", group)
        return args


def _lfs_without_pruning(repo: Repo, program: Path) -> list[str]:
    """git-lfs has no setting that forbids it, so a script takes the program's place."""
    if not any(lfs.directory(repo).iterdir()):
        return []
    if program.name != "git-lfs":  # a version manager's one program for all its tools
        return []
    repo.store.mkdir(mode=0o700, exist_ok=True)
    moved = _keep(repo.store / "git-lfs", b"")
    values: dict[str, str | Path] = {"common": repo.common_dir, "core_git": "git", "lfs": moved}
    script = _keep(repo.store / "fence-git-lfs", guard.script("git-lfs.sh", values))
    script.chmod(0o700)
    return [*_mount("--ro-bind", moved, program), *_mount("--ro-bind", program, script)]


def _keep(path: Path, content: bytes) -> Path:
    if not path.exists() or path.read_bytes() != content:
        draft = path.with_suffix(".new")  # another job may be reading the old one
        draft.touch(mode=0o600)  # a remote's URL may hold a password
        draft.write_bytes(content)
        draft.replace(path)
    return path


def _outermost(paths: Iterable[Path]) -> list[Path]:
    places = set(paths)
    return sorted(place for place in places if places.isdisjoint(place.parents))


def _mount(how: str, path: Path, source: Path | None = None) -> list[str]:
    return [how, str(source or path), str(path)]

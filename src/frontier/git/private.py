"""A job's private repository. Its refs, stash, config and hooks are copies, so the user's are out of its reach.

A linked worktree finds the shared part of its repository through the file `commondir` in its git directory. For the
length of a job, that file names a directory of the worktree's own, which shares only the objects. Afterwards the
worktree's branch is moved to where the job left it, and the worktree is an ordinary one again.
"""

import contextlib
import json
import os
import re
import shutil
import stat
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path

import msgspec

from frontier.disk import replace_file
from frontier.errors import GitError
from frontier.git import lfs, refs
from frontier.git.git_dirs import git_dir
from frontier.git.refs import SYMBOLIC, Refs
from frontier.git.repo import Repo

STASH = "refs/stash"
_BRANCHES = "refs/heads/"
_PRIVATE = "private/.git"  # in a worktree's git directory
_GIVEN = "frontier-given.json"  # likewise, from the start of a job until its results have been taken back
_KEPT = "frontier-kept.json"  # likewise
_LOCK_REASON = b"a job of frontier's has it. If that was killed, run `frontier clean`\n"
_SHARED = "../.."  # as git writes `commondir`
# The other directories are linked. They hold the objects, and the data of tools such as git-annex.
_NOT_LINKED = {"refs", "reftable", "logs", "hooks", "info", "lfs", "worktrees", "modules", "rr-cache", "frontier"}
# A job cannot see the user's stash or other worktrees, so their objects would look like garbage.
_SETTINGS = b"\n[extensions]\n\tpreciousObjects = true\n[lfs]\n\tstorage = lfs\n"


class _Given(msgspec.Struct):
    """What a job started with."""

    branch: str  # the full name of the one that it may move; "" in a lane
    head: str
    refs: Refs
    worktree_config: bytes | None


@contextlib.asynccontextmanager
async def repository(
    repo: Repo, worktree: Path, branch: str, pinned: Mapping[str, str] | None = None, excludes: Iterable[str] = ()
) -> AsyncIterator[None]:
    """Give a worktree a private repository, and afterwards take back what was done to `branch`.

    With no `branch` the worktree is a lane, which is on a branch only meanwhile. `pinned` has branches that are to be
    seen at other commits than the user's. `excludes` are added to git's exclude patterns.
    """
    own = git_dir(worktree)
    await restore(repo, own)
    try:
        await _begin(repo, own, branch, pinned or {}, excludes)
        yield
    finally:
        await restore(repo, own)


def is_in_use(worktree: Path) -> bool:
    """Return whether a worktree has its private repository now."""
    return (worktree / ".git").is_file() and (git_dir(worktree) / _GIVEN).exists()


def kept_refs(worktree: Path) -> Refs:
    """Return the stash and the branches that a worktree's jobs have made. Its next job has them again."""
    return _read_kept(git_dir(worktree))


def keep_refs(worktree: Path, kept: Refs) -> None:
    replace_file(git_dir(worktree) / _KEPT, json.dumps(kept).encode())


async def restore_all(repo: Repo) -> None:
    """Make ordinary again each worktree whose job was killed."""
    for given in repo.common_dir.glob(f"worktrees/*/{_GIVEN}"):
        with contextlib.suppress(GitError, OSError):  # its own ticket will meet the error again
            await restore(repo, given.parent)


async def restore(repo: Repo, own: Path) -> None:
    """Take back what a job has done, in the worktree with this git directory. If cut short, this can be repeated."""
    if not (own / _GIVEN).exists():
        return
    given = msgspec.convert(json.loads((own / _GIVEN).read_bytes()), _Given)
    private = own / _PRIVATE
    left = await refs.read(repo, private)
    lfs.take_back(repo, private)
    _take_back_shallow_commits(repo, private)
    await _leave_private_branch(repo, own, given, left)
    if given.branch:
        if (kept := _made_by_job(given, left)) != _read_kept(own):
            replace_file(own / _KEPT, json.dumps(kept).encode())
        tip = left.get(given.branch)
        if tip and tip != given.refs.get(given.branch):
            await repo.run(*repo.without_hooks, "update-ref", "-m", "frontier: job", given.branch, tip)
    if given.worktree_config is None:
        (own / "config.worktree").unlink(missing_ok=True)
    else:
        (own / "config.worktree").write_bytes(given.worktree_config)
    replace_file(own / "commondir", f"{_SHARED}\n".encode())
    if _content(own / "locked") == _LOCK_REASON:
        (own / "locked").unlink()
    (own / _GIVEN).unlink()


async def _leave_private_branch(repo: Repo, own: Path, given: _Given, left: Refs) -> None:
    """Detach HEAD if it is on a branch that the user's repository lacks, or has at another commit."""
    head = await refs.read_head(repo, own)
    if not head.startswith(SYMBOLIC):
        return
    name = head.removeprefix(SYMBOLIC)
    is_as_given = head == given.head and left.get(name) == given.refs.get(name)
    if not given.branch:
        await refs.write_head(repo, own, left.get(name, given.head))
    elif name in left and name != given.branch and not is_as_given:
        await refs.write_head(repo, own, left[name])


def _made_by_job(given: _Given, left: Refs) -> Refs:
    """Return the job's stash, and its branches other than the ticket's. One of the user's that it moved is renamed."""
    known = {*given.refs.values(), *(id for name, id in left.items() if name.startswith("refs/remotes/"))}
    made = {}
    for name, id in left.items():
        if name == given.branch or id.startswith(SYMBOLIC) or not (name == STASH or name.startswith(_BRANCHES)):
            continue
        if name not in given.refs:
            made[name] = id
        elif id not in known:
            made[f"{name}-{id[:7]}"] = id
    return made


def _take_back_shallow_commits(repo: Repo, private: Path) -> None:
    """List the commits that a job has fetched without their parents, or the user's git would find them broken."""
    users = (_content(repo.common_dir / "shallow") or b"").decode().split()
    new = set((_content(private / "shallow") or b"").decode().split()) - set(users)
    objects = repo.objects
    if cut_off := [id for id in new if objects.has(id) and not all(map(objects.has, objects.commit(id).parents))]:
        replace_file(repo.common_dir / "shallow", "".join(f"{id}\n" for id in (*users, *cut_off)).encode())


async def _begin(repo: Repo, own: Path, branch: str, pinned: Mapping[str, str], excludes: Iterable[str]) -> None:
    private = own / _PRIVATE
    users = await refs.read(repo, repo.common_dir)
    users.pop(STASH, None)
    users |= {_BRANCHES + name: commit for name, commit in pinned.items()}
    head = await refs.read_head(repo, own)
    given = _Given(_BRANCHES + branch if branch else "", head, users, _content(own / "config.worktree"))
    lane_branch = f"{_BRANCHES}frontier-{own.name}"
    if branch:
        more = {name: id for name, id in _read_kept(own).items() if repo.objects.has(id)}
    else:
        more = {lane_branch: given.head}
    if STASH not in more:
        shutil.rmtree(private / "logs", ignore_errors=True)
    _copy_settings(repo, private, excludes)
    await refs.write(repo, private, more | users)
    lfs.lend(repo, private)
    replace_file(own / _GIVEN, json.dumps(msgspec.to_builtins(given)).encode())
    if branch and not (own / "locked").exists():  # `git worktree remove` would take commits that no branch has yet
        (own / "locked").write_bytes(_LOCK_REASON)
    replace_file(own / "commondir", f"./{_PRIVATE}\n".encode())  # libgit2 needs the "./"
    if not branch:
        await refs.write_head(repo, own, SYMBOLIC + lane_branch)


def _copy_settings(repo: Repo, private: Path, excludes: Iterable[str]) -> None:
    common = repo.common_dir
    private.mkdir(mode=0o700, parents=True, exist_ok=True)  # a remote's URL may hold a password
    for lock in private.glob("*.lock"):
        lock.unlink()
    (private / "config").write_bytes((common / "config").read_bytes() + _SETTINGS)
    for name in ("HEAD", "shallow", "hooks", "info"):
        _copy(common / name, private / name)
    (private / "info").mkdir(exist_ok=True)
    with (private / "info/exclude").open("ab") as file:
        file.write(os.fsencode("\n".join(["", *excludes, ""])))
    _link(private, common, (entry.name for entry in os.scandir(common) if entry.is_dir()), but=_NOT_LINKED)
    # Hooks, config includes and scripts reach the checkout as the parent of the shared directory.
    _link(private.parent, common.parent, os.listdir(common.parent), but={".git"})
    with (private / "config").open("ab") as file:
        for section, path in repo.includes:
            if not os.path.exists(private / path):  # it is relative to the user's config, and no link leads there
                quoted = re.sub(r'["\\]', r"\\\g<0>", str(common / path))
                file.write(os.fsencode(f'[{section}]\n\tpath = "{quoted}"\n'))


def _copy(source: Path, target: Path) -> None:
    """Replace `target` with a copy of a file or a directory. A hook that is a link stays one, to the same script."""
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    target.unlink(missing_ok=True)
    if source.is_dir():
        target.mkdir()
        for name in os.listdir(source):
            if source.name == "hooks" and (source / name).is_symlink():
                (target / name).symlink_to(os.path.realpath(source / name))
            elif not name.endswith(".sample"):
                _copy(source / name, target / name)
    elif source.is_file():
        shutil.copyfile(source, target)
        target.chmod(source.stat().st_mode | stat.S_IWUSR)


def _link(directory: Path, source: Path, names: Iterable[str], but: set[str]) -> None:
    way = os.path.relpath(source.resolve(), directory.resolve())  # the repository may be moved
    for name in set(names) - but - set(os.listdir(directory)):
        os.symlink(os.path.join(way, name), directory / name)


def _read_kept(own: Path) -> Refs:
    if (own / _KEPT).exists():
        kept: Refs = json.loads((own / _KEPT).read_bytes())
        return kept
    stash = own / "fence-refs/stash"  # where a worktree from format 1 or 2 has it
    return {STASH: stash.read_text().strip()} if stash.exists() else {}


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None

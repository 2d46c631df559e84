"""A job's private repository. Its refs, stash, config and hooks are copies, so the user's are out of its reach.

A linked worktree finds the shared part of its repository through the file `commondir` in its git directory. For the
length of a job, that file names a directory of the worktree's own, which shares only the objects. Afterwards the
worktree's branch is moved to where the job left it, and the worktree is an ordinary one again.
"""

import contextlib
import json
import os
import shutil
import stat
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path

import msgspec

from frontier.disk import replace_file, update_file
from frontier.errors import GitError
from frontier.git import lfs, refs
from frontier.git.git_dirs import git_dir
from frontier.git.refs import SYMBOLIC, Refs
from frontier.git.repo import Repo

STASH = "refs/stash"
_BRANCHES = "refs/heads/"
# These three are in a worktree's own git directory, its `admin_dir`.
_PRIVATE_DIR = "private/.git"
_START_FILE = "frontier-given.json"  # exists from the start of a job until its results have been taken back
_KEPT_REFS_FILE = "frontier-kept.json"  # the stash and the branches that jobs have made
_LOCK_REASON = b"a job of frontier's has it. If that was killed, run `frontier clean`\n"
_ORDINARY_COMMONDIR = "../.."  # as git writes `commondir`
# The other directories are linked. They hold the objects, and the data of tools such as git-annex.
_NOT_LINKED = {"refs", "reftable", "logs", "hooks", "info", "lfs", "worktrees", "modules", "rr-cache", "frontier"}
# A job cannot see the user's stash or other worktrees, so their objects would look like garbage.
_EXTRA_CONFIG = b"\n[extensions]\n\tpreciousObjects = true\n[lfs]\n\tstorage = lfs\n"


class _JobStart(msgspec.Struct):
    """The refs and config that a job started with."""

    branch: str  # the full name of the branch that the job may move; "" in a lane
    head: str
    refs: Refs
    worktree_config: bytes | None


@contextlib.asynccontextmanager
async def use_private_repository(
    repo: Repo, worktree: Path, branch: str, pinned: Mapping[str, str] | None = None, excludes: Iterable[str] = ()
) -> AsyncIterator[None]:
    """Give a worktree a private repository, and afterwards take back what was done to `branch`.

    With no `branch` the worktree is a lane, which is on a branch only meanwhile. `pinned` has branches that are to be
    seen at other commits than the user's. `excludes` are added to git's exclude patterns.
    """
    admin_dir = git_dir(worktree)
    await restore(repo, admin_dir)
    try:
        await _switch_to_private(repo, admin_dir, branch, pinned or {}, excludes)
        yield
    finally:
        await restore(repo, admin_dir)


def is_in_use(worktree: Path) -> bool:
    """Return whether a worktree has its private repository now."""
    return (worktree / ".git").is_file() and (git_dir(worktree) / _START_FILE).exists()


def read_kept_refs(worktree: Path) -> Refs:
    """Return the stash and the branches that a worktree's jobs have made. Its next job has them again."""
    return _read_kept_refs(git_dir(worktree))


def write_kept_refs(worktree: Path, kept: Refs) -> None:
    """Record the stash and the branches that a worktree's next job is to have."""
    replace_file(git_dir(worktree) / _KEPT_REFS_FILE, json.dumps(kept).encode())


async def restore_all(repo: Repo) -> None:
    """Make ordinary again each worktree whose job was killed. No job may be running in the repository."""
    for admin_dir in list_in_use(repo):
        with contextlib.suppress(GitError, OSError):  # the worktree's ticket will meet the error again
            await restore(repo, admin_dir)


def list_in_use(repo: Repo) -> list[Path]:
    """Return the git directory of each worktree that has its private repository now."""
    return [start_file.parent for start_file in repo.common_dir.glob(f"worktrees/*/{_START_FILE}")]


async def restore(repo: Repo, admin_dir: Path) -> None:
    """Collect a job's results and make its worktree ordinary again. If cut short, this can be repeated."""
    if not (admin_dir / _START_FILE).exists():
        return
    start = msgspec.convert(json.loads((admin_dir / _START_FILE).read_bytes()), _JobStart)
    private = admin_dir / _PRIVATE_DIR
    final_refs = await refs.read(repo, private)
    lfs.collect_objects(repo, private)
    _collect_shallow_commits(repo, private)
    await _leave_private_branch(repo, admin_dir, start, final_refs)
    if start.branch:
        if (kept := _find_refs_made_by_job(start, final_refs)) != _read_kept_refs(admin_dir):
            replace_file(admin_dir / _KEPT_REFS_FILE, json.dumps(kept).encode())
        tip = final_refs.get(start.branch)
        if tip and tip != start.refs.get(start.branch):
            await repo.run(*repo.without_hooks, "update-ref", "-m", "frontier: job", start.branch, tip)
    if start.worktree_config is None:
        (admin_dir / "config.worktree").unlink(missing_ok=True)
    else:
        (admin_dir / "config.worktree").write_bytes(start.worktree_config)
    replace_file(admin_dir / "commondir", f"{_ORDINARY_COMMONDIR}\n".encode())
    if _read_if_exists(admin_dir / "locked") == _LOCK_REASON:
        (admin_dir / "locked").unlink()
    (admin_dir / _START_FILE).unlink()


async def _leave_private_branch(repo: Repo, admin_dir: Path, start: _JobStart, final_refs: Refs) -> None:
    """Detach HEAD if it is on a branch that the user's repository lacks, or has at another commit."""
    head = await refs.read_head(repo, admin_dir)
    if not head.startswith(SYMBOLIC):
        return
    name = head.removeprefix(SYMBOLIC)
    is_unchanged = head == start.head and final_refs.get(name) == start.refs.get(name)
    if not start.branch:
        await refs.write_head(repo, admin_dir, final_refs.get(name, start.head))
    elif name in final_refs and name != start.branch and not is_unchanged:
        await refs.write_head(repo, admin_dir, final_refs[name])


def _find_refs_made_by_job(start: _JobStart, final_refs: Refs) -> Refs:
    """Return the job's stash, and its branches other than the ticket's. A user's branch that it moved is renamed."""
    known = {*start.refs.values(), *(id for name, id in final_refs.items() if name.startswith("refs/remotes/"))}
    made = {}
    for name, id in final_refs.items():
        if name == start.branch or id.startswith(SYMBOLIC) or not (name == STASH or name.startswith(_BRANCHES)):
            continue
        if name not in start.refs:
            made[name] = id
        elif id not in known:
            made[f"{name}-{id[:7]}"] = id
    return made


def _collect_shallow_commits(repo: Repo, private: Path) -> None:
    """List the commits that a job has fetched without their parents, or the user's git would find them broken."""
    listed = (_read_if_exists(repo.common_dir / "shallow") or b"").decode().split()
    new = set((_read_if_exists(private / "shallow") or b"").decode().split()) - set(listed)
    objects = repo.objects
    if cut_off := [id for id in new if objects.has(id) and not all(map(objects.has, objects.commit(id).parents))]:
        replace_file(repo.common_dir / "shallow", "".join(f"{id}\n" for id in (*listed, *cut_off)).encode())


async def _switch_to_private(
    repo: Repo, admin_dir: Path, branch: str, pinned: Mapping[str, str], excludes: Iterable[str]
) -> None:
    """Build a worktree's private repository, and point the worktree at it."""
    private = admin_dir / _PRIVATE_DIR
    users_refs = await refs.read(repo, repo.common_dir)
    users_refs.pop(STASH, None)
    users_refs |= {_BRANCHES + name: commit for name, commit in pinned.items()}
    head = await refs.read_head(repo, admin_dir)
    start = _JobStart(
        _BRANCHES + branch if branch else "", head, users_refs, _read_if_exists(admin_dir / "config.worktree")
    )
    lane_branch = f"{_BRANCHES}frontier-{admin_dir.name}"
    if branch:
        extra_refs = {name: id for name, id in _read_kept_refs(admin_dir).items() if repo.objects.has(id)}
    else:
        extra_refs = {lane_branch: start.head}
    if STASH not in extra_refs:
        shutil.rmtree(private / "logs", ignore_errors=True)
    _copy_settings(repo, private, excludes)
    await refs.write(repo, private, extra_refs | users_refs)
    lfs.link_objects(repo, private)
    replace_file(admin_dir / _START_FILE, json.dumps(msgspec.to_builtins(start)).encode())
    # Unless it is locked, `git worktree remove` would take commits that no branch has yet.
    if branch and not (admin_dir / "locked").exists():
        (admin_dir / "locked").write_bytes(_LOCK_REASON)
    replace_file(admin_dir / "commondir", f"./{_PRIVATE_DIR}\n".encode())  # libgit2 needs the "./"
    if not branch:
        await refs.write_head(repo, admin_dir, SYMBOLIC + lane_branch)


def _copy_settings(repo: Repo, private: Path, excludes: Iterable[str]) -> None:
    """Copy the user's config, hooks and excludes into a private repository, and link the shared directories."""
    common = repo.common_dir
    private.mkdir(mode=0o700, parents=True, exist_ok=True)  # a remote's URL may hold a password
    for lock in private.glob("*.lock"):
        lock.unlink()
    for name in ("HEAD", "shallow", "hooks"):
        _copy(common / name, private / name)
    _copy(common / "info", private / "info", but="exclude")
    (private / "info").mkdir(exist_ok=True)
    users_excludes = _read_if_exists(common / "info/exclude") or b""
    update_file(private / "info/exclude", users_excludes + os.fsencode("\n".join(["", *excludes, ""])))
    _link_all(private, common, (entry.name for entry in os.scandir(common) if entry.is_dir()), skip=_NOT_LINKED)
    # Hooks, config includes and scripts reach the checkout as the parent of the shared directory.
    _link_all(private.parent, common.parent, os.listdir(common.parent), skip={".git"})
    # A relative path starts at the user's config, and from here there may be no link that leads to the file.
    includes = (include.to_config(common) for include in repo.includes if not os.path.exists(private / include.path))
    update_file(private / "config", (common / "config").read_bytes() + _EXTRA_CONFIG + os.fsencode("".join(includes)))


def _copy(source: Path, target: Path, but: str = "") -> None:
    """Make `target` a copy of a file or a directory, apart from its entry `but`, writing only what differs.

    A hook that is a link stays one, to the same script.
    """
    is_linked_hook = source.parent.name == "hooks" and source.is_symlink()
    is_directory = source.is_dir() and not is_linked_hook
    if target.is_dir() and not target.is_symlink():
        if not is_directory:
            shutil.rmtree(target)
    elif is_directory or is_linked_hook or not source.is_file():
        target.unlink(missing_ok=True)
    if is_linked_hook:
        target.symlink_to(os.path.realpath(source))
    elif is_directory:
        target.mkdir(exist_ok=True)
        for name in {*os.listdir(source), *os.listdir(target)}:
            if name != but and not name.endswith(".sample"):
                _copy(source / name, target / name)
    elif source.is_file():
        update_file(target, source.read_bytes())
        target.chmod(source.stat().st_mode | stat.S_IWUSR)


def _link_all(directory: Path, source: Path, names: Iterable[str], skip: set[str]) -> None:
    """Link each of these names in `directory` to the same name in `source`, unless it is skipped or already there."""
    if missing := set(names) - skip - set(os.listdir(directory)):
        relative = os.path.relpath(source.resolve(), directory.resolve())  # since the repository may be moved
        for name in missing:
            os.symlink(os.path.join(relative, name), os.path.join(directory, name))


def _read_kept_refs(admin_dir: Path) -> Refs:
    if (admin_dir / _KEPT_REFS_FILE).exists():
        kept: Refs = json.loads((admin_dir / _KEPT_REFS_FILE).read_bytes())
        return kept
    stash = admin_dir / "fence-refs/stash"  # where a worktree from format 1 or 2 has it
    return {STASH: stash.read_text().strip()} if stash.exists() else {}


def _read_if_exists(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None

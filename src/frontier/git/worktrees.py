"""Making, refilling and removing worktrees."""

import asyncio
import contextlib
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from frontier.errors import GitError
from frontier.git import private, trash, with_hooks
from frontier.git.git_dirs import git_dir, is_worktree, worktree_of
from frontier.git.repo import Repo
from frontier.git.spare_files import FreshCheckout, are_files_written_differently, is_worth_sparing
from frontier.process import ChildSpec, capture

_MAX_ARGUMENTS = 200
# With relative paths, git would add an extension to the shared config, and older gits would refuse the repository.
_ABSOLUTE_PATHS = ("-c", "worktree.useRelativePaths=false")
# One process for each core, and an index that holds nothing particular to this worktree, so that the next can have it.
_FIRST_CHECKOUT = ("-c", "checkout.workers=0", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false")


async def add(repo: Repo, path: Path, start: str, new_branch: str = "") -> None:
    """Make a worktree at `start`, which is a commit or a branch to check out, and optionally on a new branch.

    Only the registration takes the lock, not the filling.
    """
    async with repo.hold_worktree_list():
        await repo.run(*_ABSOLUTE_PATHS, "worktree", "add", "--quiet", "--no-checkout", str(path), start)
    _copy_crypt_keys(repo, path)
    commit = await read_head(repo, path)
    repo.spare_files.move_into(path, commit, repo.objects)
    branch_flags = ("--no-track", "-b", new_branch, start) if new_branch else ()
    await repo.run(*_FIRST_CHECKOUT, "checkout", "--quiet", "--force", *branch_flags, cwd=path)
    if new_branch and is_worth_sparing(path):
        repo.spare_files.checkouts[path] = FreshCheckout.read(path, commit)
    await update_submodules(repo, path, repo.root)
    await run_post_checkout_hook(repo, path, "0" * 40)


async def run_post_checkout_hook(repo: Repo, path: Path, previous: str) -> None:
    """Run the hook that git would have run when it checked out the worktree's commit."""
    if repo.has_hooks:
        await with_hooks.run_hook(repo, path, "post-checkout", previous, await read_head(repo, path), "1")


def _copy_crypt_keys(repo: Repo, path: Path) -> None:
    """Copy git-crypt's keys into a worktree's own git directory, where git-crypt looks for them.

    Through a link, a job could delete the user's keys.
    """
    for directory in (repo.git_dir, repo.common_dir):
        if any((directory / "git-crypt/keys").glob("*")):
            shutil.copytree(directory / "git-crypt", git_dir(path) / "git-crypt", dirs_exist_ok=True)
            return


async def switch(repo: Repo, path: Path, commit: str) -> None:
    """Make a lane's tracked files those of `commit`, whatever was done to them."""
    remove_stale_locks(repo, path, "")
    await private.restore(repo, git_dir(path))
    previous = await read_head(repo, path)
    await repo.run("checkout", "--quiet", "--force", "--detach", commit, cwd=path)
    await apply_new_attributes(repo, path, previous, commit)
    await run_post_checkout_hook(repo, path, previous)


async def apply_new_attributes(repo: Repo, path: Path, old: str, new: str) -> None:
    """Write every file again if attributes have changed from `old` to `new`, which the worktree has just moved to.

    git leaves an unchanged file as it is, though a fresh clone would have other line ends or an LFS pointer.
    """
    if not repo.objects.has(old) or are_files_written_differently(repo.objects, old, new):
        await repo.run("read-tree", "--empty", cwd=path)
        await repo.run("checkout", "--quiet", "--force", cwd=path)


def remove_stale_locks(repo: Repo, path: Path, branch: str) -> None:
    """Remove the locks of a git that was killed in a worktree. No process of the last job may still be running."""
    admin_dir = git_dir(path)
    locks = [admin_dir / "index.lock", admin_dir / "HEAD.lock"]
    if branch:
        locks.append(repo.common_dir / f"refs/heads/{branch}.lock")
    for lock in locks:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            lock.unlink()


async def clean(repo: Repo, path: Path, keep: Iterable[str], ignored_too: bool = True) -> None:
    """Delete a lane's untracked and ignored files, but for those that match the `keep` patterns."""
    flags = "-ffdqx" if ignored_too else "-ffdq"
    await repo.run("clean", flags, *(f"--exclude={pattern}" for pattern in keep), cwd=path)


def to_exclude_patterns(paths: Iterable[str]) -> list[str]:
    """Return the exclude patterns that match exactly these paths."""
    return ["/" + re.sub(r"([][*?\\ ])", r"\\\1", path).replace("\n", "?") for path in paths]


async def clean_submodules(repo: Repo, path: Path) -> None:
    """Discard every edit and untracked file in a worktree's submodules."""
    if (path / ".gitmodules").is_file():
        await repo.run("submodule", "foreach", "--recursive", "git reset -q --hard && git clean -ffdxq", cwd=path)


async def list_untracked(repo: Repo, path: Path) -> list[str]:
    """Return the untracked paths, ignored ones too. A directory with nothing tracked is one path that ends in "/"."""
    return await repo.run_fields("ls-files", "-z", "--others", "--directory", cwd=path)


async def hash_files(repo: Repo, path: Path, files: Iterable[str]) -> dict[str, str]:
    """Store the plain files among these paths as git would, filters and all, and return their ids by path."""
    plain = [name for name in files if (path / name).is_file() and not (path / name).is_symlink()]
    ids: list[str] = []
    for start in range(0, len(plain), _MAX_ARGUMENTS):
        ids += (
            await repo.run_text("hash-object", "-w", "--", *plain[start : start + _MAX_ARGUMENTS], cwd=path)
        ).split()
    return dict(zip(plain, ids, strict=True))


async def update_submodules(repo: Repo, path: Path, source: Path) -> None:
    """Clone the submodules that the user has, from the user's clones. `--init` would write to the shared config."""
    if not (path / ".gitmodules").is_file():
        return
    rows = await repo.run_or_empty(
        "config", "-z", "-f", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$", cwd=path
    )
    for key, sub in (row.split("\n", 1) for row in rows.split("\0")[:-1]):
        if not (source / sub / ".git").exists() or not (path / sub).is_dir():
            continue
        name = key.removesuffix(".path")
        settings = ("-c", "protocol.file.allow=always", "-c", f"{name}.url={source / sub}", "-c", f"{name}.active=true")
        try:
            await repo.run(*settings, "submodule", "update", "--checkout", "--", sub, cwd=path)
        except GitError:  # a commit that the user has not fetched yet
            url = await repo.run_text("remote", "get-url", "origin", cwd=source / sub)
            await repo.run("remote", "set-url", "origin", url, cwd=path / sub)
            await repo.run("-c", f"{name}.active=true", "submodule", "update", "--checkout", "--", sub, cwd=path)
        await update_submodules(repo, path / sub, source / sub)


async def remove(repo: Repo, path: Path) -> None:
    """Delete a worktree in any state, also one half made or half removed, which `git worktree remove` refuses."""
    await trash.delete(repo, list(await move_to_trash(repo, path)))


async def recycle(repo: Repo, path: Path) -> None:
    """Do as `remove` does, but keep the untouched files for the next worktree, and do not wait for the deletion."""
    checkout = repo.spare_files.checkouts.get(path)
    tracked = await repo.list_files(checkout.commit) if checkout else []
    files, records = await move_to_trash(repo, path)
    if checkout:
        await asyncio.to_thread(repo.spare_files.collect, files, checkout, tracked, trash.new_path(path.parent))
    trash.delete_in_background(repo, [files, records])


async def move_to_trash(repo: Repo, path: Path) -> tuple[Path, Path]:
    """Make git forget a worktree, and return the trash that holds its files and the trash that holds git's records."""
    repo.spare_files.checkouts.pop(path, None)
    files_trash, records_trash = trash.new_path(path.parent), trash.new_path(repo.state_dir)
    async with repo.hold_worktree_list():
        records = [git_dir(path)] if is_worktree(path) else list((repo.common_dir / "worktrees").glob("*"))
        records = [record for record in records if _is_record_of(record, path)]
        if path.exists():
            path.rename(files_trash)
        for n, record in enumerate(records):
            records_trash.mkdir(exist_ok=True)
            record.rename(records_trash / str(n))
    return files_trash, records_trash


def _is_record_of(record: Path, path: Path) -> bool:
    """Return whether a directory in `.git/worktrees` belongs to the worktree at `path`."""
    worktree = worktree_of(record)
    if worktree is None:  # git was killed before it wrote the pointer, and had named the record after the worktree
        return bool(re.fullmatch(rf"{re.escape(path.name)}\d*", record.name))
    return worktree.resolve() == path.resolve()


async def make_writable(repo: Repo, directory: Path) -> None:
    argv = ["chmod", "-R", "u+w", str(directory)]
    await capture(ChildSpec(argv, repo.common_dir, repo.env, repo.timeout, next(repo.marks.unused_job_marks)))


async def delete_branch(repo: Repo, branch: str, head: str) -> None:
    """Delete a branch, only if it is still at `head`. `git branch -D` would also rewrite the shared config."""
    async with repo.hold_worktree_list():
        await repo.run("update-ref", "-d", f"refs/heads/{branch}", head)


async def read_head(repo: Repo, path: Path) -> str:
    """Return a worktree's commit. Where HEAD is detached, as in a lane, this seldom needs a process."""
    content = (git_dir(path) / "HEAD").read_text().strip()
    return await repo.resolve("HEAD", path) if content.startswith("ref:") else content

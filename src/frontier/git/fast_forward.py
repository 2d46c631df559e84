"""Moving the integration branch: the only time that frontier writes in the user's checkout."""

import os
from pathlib import Path

from frontier.errors import GitError, Halt
from frontier.git import private
from frontier.git.merge import restore_paths
from frontier.git.repo import Repo, literal_pathspec
from frontier.text import join_items

# Without these, git overwrites ignored files, or stashes, or squashes, and exits 0 each time.
_FLAGS = ("--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash", "--no-verify-signatures")
_CLOCK_TICK = 0.05  # seconds by which file times may lag the clock
_REMEDY = "Commit, restore or move them, then run the same command again."


async def locate_branch(repo: Repo, branch: str) -> tuple[str, Path | None]:
    """Return the branch's tip, and the checkout that has the branch, if any. Halt if it is gone or being rebased."""
    ref = f"refs/heads/{branch}"
    tip = await repo.branch_tip(branch)
    if not tip:
        raise Halt(f"The branch {branch} is gone. Bring it back and check it out, then run the same command again.")
    if (repo.git_dir / "HEAD").read_bytes() == os.fsencode(f"ref: {ref}\n"):
        return tip, repo.root
    for git_dir in [repo.common_dir, *(repo.common_dir / "worktrees").glob("*")]:
        if any(file.read_bytes().strip() == os.fsencode(ref) for file in git_dir.glob("rebase-*/head-name")):
            raise Halt(f"{branch} is being rebased. Finish or abort that, then run the same command again.")
    holders = (path for path, name in (await repo.list_worktrees()).items() if name == branch)
    # A worktree in which a job is running has only a private copy of the branch.
    return tip, next((path for path in holders if not private.is_in_use(path)), None)


async def halt_if_user_deleted_files(repo: Repo, checkout: Path, old: str, new: str) -> None:
    """Halt if the user has deleted a file that changes between `old` and `new`.

    git protects the user's edits from a fast-forward, but would bring back a file that they deleted.
    """
    changes = repo.objects.changes(old, new)
    missing = [c.path for c in changes if c.old and c.new and not os.path.lexists(checkout / c.path)]
    if not missing:
        return
    deleted = await repo.run_fields("ls-files", "-z", "-d", "--", *map(literal_pathspec, missing), cwd=checkout)
    if deleted:
        raise Halt(f"You deleted {join_items(deleted)} in {checkout}, and accepted work changes that. {_REMEDY}")


async def move_branch(repo: Repo, branch: str, checkout: Path | None, old: str, new: str) -> None:
    """Try to move the branch from `old` to `new`. The caller asks git afterwards where it is."""
    if checkout:
        await repo.run("merge", *_FLAGS, new, cwd=checkout, uninterruptible=True)
    else:
        await repo.run("update-ref", "-m", "frontier: fast-forward", f"refs/heads/{branch}", new, old)


def was_refused(error: GitError) -> bool:
    """Return whether git listed files in the way of a fast-forward, which it does before it writes any."""
    return "\n\t" in error.output


def explain_failure(error: GitError, checkout: Path | None) -> Halt:
    """Return the Halt that tells the user why a fast-forward failed."""
    if files := [line.strip() for line in error.output.split("\n") if line.startswith("\t")]:
        return Halt(f"Your files in {checkout} are in the way of accepted work: {join_items(files)}. {_REMEDY}")
    return Halt(f"The branch could not be moved. Mend this, then run the same command again: {error}")


async def roll_back(repo: Repo, checkout: Path, old: str, new: str, began: float) -> None:
    """Take back a fast-forward that stopped half-way, touching only what git had written since `began`."""
    staged = set(await repo.run_fields("diff-index", "--cached", "--name-only", "-z", old, cwd=checkout))
    not_new = set(await repo.run_fields("diff-index", "--cached", "--name-only", "-z", new, cwd=checkout))
    written_by_git = []
    for change in repo.objects.changes(old, new):
        file = checkout / change.path
        if change.path in staged and change.path in not_new:
            continue  # the user staged something else
        if file.is_symlink() or file.is_file():
            if change.new and file.lstat().st_ctime > began - _CLOCK_TICK:
                content = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
                if (await repo.run("cat-file", "--filters", f"{new}:{change.path}", cwd=checkout)).startswith(content):
                    written_by_git.append(change.path)
        elif change.old and next(p for p in file.parents if p.exists()).stat().st_ctime > began - _CLOCK_TICK:
            written_by_git.append(change.path)
    await restore_paths(repo, checkout, old, written_by_git)

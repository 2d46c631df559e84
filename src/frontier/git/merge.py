"""Merging in a worktree of frontier's own, with the user's hooks, drivers and signing."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from frontier.errors import GitError
from frontier.git import additions, git_dirs, hooked, worktrees
from frontier.git.objects import Change
from frontier.git.repo import Repo, literal
from frontier.model import project_files

# Each overrides a setting that would change what `git merge` does.
_FLAGS = ("--quiet", "--no-ff", "--no-squash", "--no-autostash", "--no-log", "--no-edit", "--cleanup=whitespace")


class Rejected(GitError):
    """A hook has rejected a merge, which is staged and still in progress."""


@dataclass(frozen=True)
class Merge:
    other: str
    message: str
    fixed: Collection[str]  # these paths are taken from `source`, whatever either side did to them
    source: str


@dataclass(frozen=True)
class Installing:
    """Hooks often build the project, so they need what the merged tree depends on."""

    run: Callable[[], Awaitable[None]]
    first: bool  # if not, it is run only once a hook has objected


async def merge(repo: Repo, cwd: Path, wanted: Merge, installing: Installing | None = None) -> list[str]:
    """Returns the paths in conflict, with the merge left in progress."""
    stops = bool(wanted.fixed) or bool(installing and installing.first)
    conflicts: list[str] = []
    has_objected = False
    try:
        how = "--no-commit" if stops else "--commit"
        message = await repo.signed_off(wanted.message)
        async with repo.signing():
            await hooked.run(repo, cwd, "merge", *_FLAGS, how, "-m", message, wanted.other)
        if not stops:
            return []
    except GitError as error:
        if not in_progress(cwd):
            raise
        conflicts = list((await repo.status(cwd)).unmerged)
        has_objected = not conflicts
        if has_objected and (error.timed_out or not installing):
            raise _rejected(error, cwd) from None
    await take(repo, cwd, wanted.source, wanted.fixed)
    conflicts = await _keep_both_in_changelogs(repo, cwd, [path for path in conflicts if path not in wanted.fixed])
    if not conflicts and in_progress(cwd):
        await _conclude(repo, cwd, wanted.message, installing, has_objected)
    return conflicts


async def _conclude(repo: Repo, cwd: Path, message: str, installing: Installing | None, has_objected: bool) -> None:
    async def commit() -> None:
        try:
            await run_hook(repo, cwd)
            await hooked.commit(repo, cwd, message)
        except GitError as error:
            raise _rejected(error, cwd) from None

    if installing:
        if not installing.first and not has_objected:
            try:
                await commit()
                return
            except Rejected as rejected:
                if rejected.timed_out:
                    raise
        await installing.run()
    await commit()


async def run_hook(repo: Repo, cwd: Path) -> None:
    """The one that `git merge` runs, and `git commit` does not."""
    await hooked.run_hook(repo, cwd, "pre-merge-commit")


def _rejected(error: GitError, cwd: Path) -> Rejected:
    return Rejected("merge", cwd, error.output, error.timed_out)


async def _keep_both_in_changelogs(repo: Repo, cwd: Path, conflicts: list[str]) -> list[str]:
    """Where both sides only add lines. Returns the other conflicts."""
    changelogs = list(filter(project_files.is_changelog, conflicts))
    if not changelogs:
        return conflicts
    stages: dict[str, list[str]] = {path: ["", "", ""] for path in changelogs}
    for row in await repo.names("ls-files", "--unmerged", "-z", "--", *map(literal, changelogs), cwd=cwd):
        header, _, path = row.partition("\t")
        mode, id, stage = header.split(" ")
        stages[path][int(stage) - 1] = f"{mode} {id}"
    merged = {path: entry for path in changelogs if (entry := additions.of_both(repo.objects, *stages[path]))}
    if merged:
        head = await worktrees.head(repo, cwd)
        tree = repo.objects.amended_tree(head, [Change(path, "", entry) for path, entry in merged.items()])
        await take(repo, cwd, repo.objects.scratch_commit(tree, head), merged)
    return [path for path in conflicts if path not in merged]


async def take(repo: Repo, cwd: Path, source: str, paths: Collection[str]) -> None:
    """Make these paths, in the index and on disk, what they are in the commit `source`."""
    present = {path for path in paths if repo.objects.entry(source, path)}
    absent = set(paths) - present
    await repo.on_paths("rm", "--cached", "-rqf", "--sparse", "--ignore-unmatch", paths=absent, cwd=cwd)
    for file in (cwd / path for path in absent):
        if file.is_symlink() or file.is_file():
            file.unlink()
    flags = ("--staged", "--worktree", "--ignore-skip-worktree-bits")
    await repo.on_paths("restore", f"--source={source}", *flags, paths=present, cwd=cwd)


async def past_reformatting(commit: Callable[[], Awaitable[None]]) -> None:
    """A hook that reformats fails once, and passes on its own output. So a commit gets a second try."""
    try:
        await commit()
    except GitError as error:
        if error.timed_out:
            raise
        await commit()


async def staged(repo: Repo, cwd: Path) -> dict[str, str]:
    """In a merge that has stopped at conflicts: each path that git has changed by itself, and its entry now."""
    fields = await repo.names("diff-index", "--cached", "--raw", "--no-abbrev", "-z", "HEAD", cwd=cwd)
    entries = {}
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, id, status = header.split(" ")
        if status != "U":
            entries[path] = "" if status == "D" else f"{mode} {id}"
    return entries


def in_progress(cwd: Path) -> bool:
    return (git_dirs.git_dir(cwd) / "MERGE_HEAD").exists()


async def try_message(repo: Repo, cwd: Path, message: str, merging: str) -> str:
    """Show a message to the hooks that see messages, and return it as they leave it. Raises GitError if one objects."""
    file = git_dirs.git_dir(cwd) / "COMMIT_EDITMSG"
    merge_head = git_dirs.git_dir(cwd) / "MERGE_HEAD"
    file.write_text(await repo.signed_off(message) + "\n", encoding="utf-8")
    if merging:
        merge_head.write_text(merging + "\n")  # many hooks let merges through, and tell them by this
    try:
        await hooked.run_hook(repo, cwd, "prepare-commit-msg", str(file), "merge" if merging else "message")
        await hooked.run_hook(repo, cwd, "commit-msg", str(file))
    finally:
        merge_head.unlink(missing_ok=True)
    return file.read_text(encoding="utf-8", errors="replace")

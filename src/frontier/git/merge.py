"""Merging in a worktree of frontier's own, with the user's hooks, drivers and signing."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from frontier.errors import GitError
from frontier.git import additions, git_dirs, signing, with_hooks, worktrees
from frontier.git.objects import Change
from frontier.git.repo import Repo, literal_pathspec
from frontier.model import project_files

# Each overrides a setting that would change what `git merge` does.
_FLAGS = ("--quiet", "--no-ff", "--no-squash", "--no-autostash", "--no-log", "--no-edit", "--cleanup=whitespace")


class MergeRejected(GitError):
    """A hook has rejected a merge, which is staged and still in progress."""


@dataclass(frozen=True)
class MergeSpec:
    """What to merge into a worktree's HEAD, and with which message."""

    other: str  # the commit to merge
    message: str
    protected: Collection[str]  # these paths are taken from `source`, whatever either side did to them
    protected_source: str


@dataclass(frozen=True)
class InstallStep:
    """How to run `setup` during a merge. Hooks often build the project, so they need the merged dependencies."""

    run: Callable[[], Awaitable[None]]
    before_hooks: bool  # True: install before any hook runs. False: install only once a hook has rejected the merge


async def merge(repo: Repo, cwd: Path, spec: MergeSpec, installing: InstallStep | None = None) -> list[str]:
    """Merge and commit, or else return the paths in conflict and leave the merge in progress.

    Raises MergeRejected if a hook rejects the merge.
    """
    stop_before_commit = bool(spec.protected) or bool(installing and installing.before_hooks)
    conflicts: list[str] = []
    was_rejected = False
    try:
        commit_flag = "--no-commit" if stop_before_commit else "--commit"
        message = await signing.add_sign_off(repo, spec.message)
        async with signing.halt_if_key_fails(repo):
            await with_hooks.run(repo, cwd, "merge", *_FLAGS, commit_flag, "-m", message, spec.other)
        if not stop_before_commit:
            return []
    except GitError as error:
        if not is_in_progress(cwd):
            raise
        conflicts = list((await repo.status(cwd)).unmerged)
        was_rejected = not conflicts
        if was_rejected and (error.timed_out or not installing):
            raise _as_rejection(error, cwd) from None
    await restore_paths(repo, cwd, spec.protected_source, spec.protected)
    conflicts = await _keep_both_in_changelogs(repo, cwd, [path for path in conflicts if path not in spec.protected])
    if not conflicts and is_in_progress(cwd):
        await _commit_merge(repo, cwd, spec.message, installing, was_rejected)
    return conflicts


async def _commit_merge(
    repo: Repo, cwd: Path, message: str, installing: InstallStep | None, was_rejected: bool
) -> None:
    """Commit a staged merge through the hooks, installing beforehand or after a hook's rejection."""

    async def commit() -> None:
        try:
            await run_pre_merge_hook(repo, cwd)
            await with_hooks.commit(repo, cwd, message)
        except GitError as error:
            raise _as_rejection(error, cwd) from None

    if installing:
        if not installing.before_hooks and not was_rejected:
            try:
                await commit()
                return
            except MergeRejected as rejected:
                if rejected.timed_out:
                    raise
        await installing.run()
    await commit()


async def run_pre_merge_hook(repo: Repo, cwd: Path) -> None:
    """Run the pre-merge-commit hook, which `git merge` runs and `git commit` does not."""
    await with_hooks.run_hook(repo, cwd, "pre-merge-commit")


def _as_rejection(error: GitError, cwd: Path) -> MergeRejected:
    return MergeRejected("merge", cwd, error.output, error.timed_out)


async def _keep_both_in_changelogs(repo: Repo, cwd: Path, conflicts: list[str]) -> list[str]:
    """Resolve the changelogs to which both sides only added lines, and return the other conflicts."""
    changelogs = list(filter(project_files.is_changelog, conflicts))
    if not changelogs:
        return conflicts
    stages: dict[str, list[str]] = {path: ["", "", ""] for path in changelogs}
    for row in await repo.run_fields("ls-files", "--unmerged", "-z", "--", *map(literal_pathspec, changelogs), cwd=cwd):
        header, _, path = row.partition("\t")
        mode, id, stage = header.split(" ")
        stages[path][int(stage) - 1] = f"{mode} {id}"
    merged = {path: entry for path in changelogs if (entry := additions.merge_additions(repo.objects, *stages[path]))}
    if merged:
        head = await worktrees.read_head(repo, cwd)
        tree = repo.objects.write_amended_tree(head, [Change(path, "", entry) for path, entry in merged.items()])
        await restore_paths(repo, cwd, repo.objects.write_scratch_commit(tree, head), merged)
    return [path for path in conflicts if path not in merged]


async def restore_paths(repo: Repo, cwd: Path, source: str, paths: Collection[str]) -> None:
    """Make these paths, in the index and on disk, what they are in the commit `source`."""
    present = {path for path in paths if repo.objects.entry(source, path)}
    absent = set(paths) - present
    await repo.run_on_paths("rm", "--cached", "-rqf", "--sparse", "--ignore-unmatch", paths=absent, cwd=cwd)
    for file in (cwd / path for path in absent):
        if file.is_symlink() or file.is_file():
            file.unlink()
    flags = ("--staged", "--worktree", "--ignore-skip-worktree-bits")
    await repo.run_on_paths("restore", f"--source={source}", *flags, paths=present, cwd=cwd)


async def commit_with_retry(commit: Callable[[], Awaitable[None]]) -> None:
    """Call `commit`, and once more if it fails: a hook that reformats fails once, then passes on its own output."""
    try:
        await commit()
    except GitError as error:
        if error.timed_out:
            raise
        await commit()


async def read_merged_entries(repo: Repo, cwd: Path) -> dict[str, str]:
    """Return the tree entry of each path that git has merged by itself, in a merge that has stopped at conflicts."""
    fields = await repo.run_fields("diff-index", "--cached", "--raw", "--no-abbrev", "-z", "HEAD", cwd=cwd)
    entries = {}
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, id, status = header.split(" ")
        if status != "U":
            entries[path] = "" if status == "D" else f"{mode} {id}"
    return entries


def is_in_progress(cwd: Path) -> bool:
    return (git_dirs.git_dir(cwd) / "MERGE_HEAD").exists()


async def run_message_hooks(repo: Repo, cwd: Path, message: str, merging: str) -> str:
    """Run the commit-message hooks on a message, and return it as they leave it. Raise GitError if one objects.

    `merging` is the other parent if the message is for a merge, and otherwise "".
    """
    file = git_dirs.git_dir(cwd) / "COMMIT_EDITMSG"
    merge_head = git_dirs.git_dir(cwd) / "MERGE_HEAD"
    file.write_text(await signing.add_sign_off(repo, message) + "\n", encoding="utf-8")
    if merging:
        merge_head.write_text(merging + "\n")  # many hooks let merges through, and detect one by this file
    try:
        await with_hooks.run_hook(repo, cwd, "prepare-commit-msg", str(file), "merge" if merging else "message")
        await with_hooks.run_hook(repo, cwd, "commit-msg", str(file))
    finally:
        merge_head.unlink(missing_ok=True)
    return file.read_text(encoding="utf-8", errors="replace")

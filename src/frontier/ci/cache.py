"""The CI's cache, which holds the ledgers, uncommitted work and unpushed commits for the next job."""

import shutil
from pathlib import Path

import click
import msgspec

from frontier.ci import large_files, remote
from frontier.ci.job_state import BUNDLE, LEDGERS, LFS, UNCOMMITTED, JobState, job_path
from frontier.ci.remote import RemoteError, git
from frontier.ci.runner import warn
from frontier.engine import archive
from frontier.errors import Problem, Refusal
from frontier.git.repo import Repo
from frontier.workspace import imported_snapshots

_BRANCHES = "branches"
_POSTED = "posted"
_SUFFIXES = {
    LEDGERS: "json",
    BUNDLE: "bundle",
    LFS: "lfs",
    UNCOMMITTED: "uncommitted",
    _BRANCHES: "heads",
    _POSTED: "md",
}


def save(job: JobState) -> None:
    """Copy the job's ledgers, commits and uncommitted work to the cache. If no run began, leave the cache alone."""
    if not job_path(LEDGERS).exists():
        return
    for name in (LEDGERS, BUNDLE, LFS, UNCOMMITTED):
        _mirror(job_path(name), _cache_path(job, name))
    _cache_path(job, _BRANCHES).write_bytes(msgspec.json.encode(job.branches))


def drop_commits(job: JobState) -> None:
    """Remove pushed commits from the cache, so that deleting the remote's branches starts the feature over."""
    _remove(_cache_path(job, BUNDLE))
    _remove(_cache_path(job, LFS))


def save_posted_summary(job: JobState, summary: str) -> None:
    """Note what the job has put in the pull request's description."""
    _cache_path(job, _POSTED).write_text(summary, encoding="utf-8")


def read_posted_summary(job: JobState) -> str:
    """Return what a job with this cache last put in the pull request's description, or ""."""
    file = _cache_path(job, _POSTED)
    return file.read_text("utf-8") if file.exists() else ""


def restore(job: JobState, repo: Repo) -> None:
    """Bring the last job's commits, uncommitted work and ledgers from the cache into the repository.

    A ledger is restored only with its commits: without them it would call work done that is nowhere.
    """
    if not _cache_path(job, LEDGERS).exists():
        return
    if _cache_path(job, BUNDLE).exists():
        try:
            heads = remote.unbundle(_cache_path(job, BUNDLE))
        except RemoteError as error:
            what = "The last job's commits rest on some that the remote no longer has, so this job goes on without them"
            warn(f"{what}: {error}")
            return
        large_files.import_objects(repo, _cache_path(job, LFS))
        for ref, commit in heads.items():
            _restore_branch(job, ref.removeprefix("refs/heads/"), commit)
    elif _starts_over(job):
        return
    if _cache_path(job, UNCOMMITTED).exists():
        _restore_uncommitted(job)
    archive.unpack(_cache_path(job, LEDGERS), repo.state_dir)


def _starts_over(job: JobState) -> bool:
    """Return whether to ignore the cache: the pushed branches were deleted, or the last job made nothing."""
    if job.continues or any(map(remote.pushed_commit, _cached_branches(job))):
        return False
    return bool(_cached_branches(job)) or not _cache_path(job, UNCOMMITTED).exists()


def _restore_branch(job: JobState, branch: str, commit: str) -> None:
    """Move a local branch to the commit that the last job could not push, unless the pushed branch has diverged."""
    pushed = remote.pushed_commit(branch)
    merge_base = git("merge-base", pushed, commit, check=False) if pushed else ""
    if merge_base == commit:
        return
    # `frontier revise` merges and tests what others have pushed meanwhile, as long as they have rewritten nothing.
    will_merge = job.revises and branch == job.branch and _has_only_gained_commits(job, pushed)
    has_diverged = merge_base != pushed and not will_merge
    # Merging here would move the branch to a tree that nobody has tested.
    if has_diverged and branch == job.branch:
        raise _refuse_with_bundle(job, "The branch has new commits, and lacks those that the last job could not push.")
    # If the last job saw this very commit on the remote, the worker has only rewritten what was pushed.
    if has_diverged and pushed != _cached_branches(job).get(branch):
        warn(f"{branch} differs from what the last job could not push. The pushed one is used.")
        return
    try:
        if branch == job.branch:
            git("switch", "--quiet", "--no-track", "-C", branch, commit)
        else:
            git("update-ref", f"refs/heads/{branch}", commit)
    except RemoteError as error:
        raise _refuse_with_bundle(
            job, f"The commits that the last job could not push cannot be used: {error}\n"
        ) from None
    if will_merge:  # or the move away from the pushed commit would look like a rebase by the user
        git("reflog", "expire", "--expire=all", f"refs/heads/{branch}")
    click.echo(f"Took up {branch}, which the last job could not push.")


def _has_only_gained_commits(job: JobState, pushed: str) -> bool:
    """Return whether the job's pushed branch still has the commit that the last job saw there."""
    seen = _cached_branches(job).get(job.branch, "")
    return bool(seen) and git("merge-base", seen, pushed, check=False) == seen


def _restore_uncommitted(job: JobState) -> None:
    """Restore the refs from which uncommitted work is put back when its worktree is made.

    A half-made merge is not restored: its resolver starts again.
    """
    try:
        saved = remote.unbundle(_cache_path(job, UNCOMMITTED))
    except RemoteError:
        warn("The last job's uncommitted work rests on commits that have gone. It is in that job's artifact.")
        return
    for ref, commit in saved.items():
        branch = ref.removeprefix(imported_snapshots.REF_PREFIX)
        parents = git("rev-parse", f"{commit}^@").split()
        head = git("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}", check=False) or remote.pushed_commit(
            branch
        )
        if not head and branch not in _cached_branches(job):  # the branch had no commit to hand on
            head = parents[0]
        if ref.startswith(imported_snapshots.REF_PREFIX) and parents == [head]:
            git("update-ref", f"refs/heads/{branch}", head)
            git("update-ref", ref, commit)
        else:
            warn(f"{ref} is not put back. It is in uncommitted.bundle, in the last job's artifact.")


def _refuse_with_bundle(job: JobState, what: str) -> Refusal:
    """Copy the cached commits to the artifact, and return a refusal that tells the user to merge them."""
    for name in (BUNDLE, LFS):
        _mirror(_cache_path(job, name), job_path(name))
    remedy = (
        "Download work.bundle from the artifacts, merge its branch of this name into the pushed one, push, and run "
        f"the job again. To give those commits up, clear the CI's cache (on GitHub, the keys frontier-{job.key}-*)."
    )
    return Refusal(Problem(what, remedy, job.branch, code="ci-unpushed-commits"))


def _cached_branches(job: JobState) -> dict[str, str]:
    """Return the last job's `JobState.branches`."""
    file = _cache_path(job, _BRANCHES)
    return msgspec.json.decode(file.read_bytes(), type=dict[str, str]) if file.exists() else {}


def _cache_path(job: JobState, name: str) -> Path:
    return job_path(f"cache/{job.key}.{_SUFFIXES[name]}")


def _mirror(source: Path, target: Path) -> None:
    """Make `target` a copy of the file or directory `source`, or remove `target` if `source` is missing."""
    _remove(target)
    if source.is_dir():
        shutil.copytree(source, target)
    elif source.exists():
        shutil.copyfile(source, target)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)

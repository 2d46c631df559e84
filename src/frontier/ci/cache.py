"""What one job leaves for the next: the ledgers, uncommitted work and, until they are pushed, the new commits."""

import shutil
from pathlib import Path

import click
import msgspec

from frontier.ci import large_files, remote
from frontier.ci.handover import BUNDLE, LEDGERS, LFS, UNCOMMITTED, Handover, place, warn
from frontier.ci.remote import RemoteError, git
from frontier.engine import archive
from frontier.errors import Problem, Refusal
from frontier.git.repo import Repo
from frontier.workspace import handed_on

_BRANCHES = "branches"
_SUFFIXES = {LEDGERS: "json", BUNDLE: "bundle", LFS: "lfs", UNCOMMITTED: "uncommitted", _BRANCHES: "heads"}


def keep(job: Handover) -> None:
    """If no run began, what the last job left stays."""
    if not place(LEDGERS).exists():
        return
    for name in (LEDGERS, BUNDLE, LFS, UNCOMMITTED):
        _mirror(place(name), _cached(job, name))
    _cached(job, _BRANCHES).write_bytes(msgspec.json.encode(job.branches))


def drop_commits(job: Handover) -> None:
    """Once the remote has them, so that deleting its branches starts over."""
    _remove(_cached(job, BUNDLE))
    _remove(_cached(job, LFS))


def restore(job: Handover, repo: Repo) -> None:
    """A ledger is only taken with its commits: without them it would call work done that is nowhere."""
    if not _cached(job, LEDGERS).exists():
        return
    if _cached(job, BUNDLE).exists():
        try:
            heads = remote.unbundle(_cached(job, BUNDLE))
        except RemoteError as error:
            what = "The last job's commits rest on some that the remote no longer has, so this job goes on without them"
            warn(f"{what}: {error}")
            return
        large_files.take_in(repo, _cached(job, LFS))
        for ref, commit in heads.items():
            _take_up(job, ref.removeprefix("refs/heads/"), commit)
    elif _starts_over(job):
        return
    if _cached(job, UNCOMMITTED).exists():
        _take_up_uncommitted(job)
    archive.unpack(_cached(job, LEDGERS), repo.store)


def _starts_over(job: Handover) -> bool:
    """It does if the pushed branches have been deleted, or if the last job made nothing at all."""
    if job.continues or any(map(remote.pushed, _branches(job))):
        return False
    return bool(_branches(job)) or not _cached(job, UNCOMMITTED).exists()


def _take_up(job: Handover, branch: str, commit: str) -> None:
    pushed = remote.pushed(branch)
    shared = git("merge-base", pushed, commit, check=False) if pushed else ""
    if shared == commit:
        return
    if shared != pushed and branch == job.branch:  # merging here would move it to a tree that nobody has tested
        raise _left_to_user(job, "The branch has new commits, and lacks those that the last job could not push.")
    if shared != pushed and pushed != _branches(job).get(branch):  # else its worker has rewritten what was pushed
        warn(f"{branch} differs from what the last job could not push. The pushed one is used.")
        return
    try:
        if branch == job.branch:
            git("switch", "--quiet", "--no-track", "-C", branch, commit)
        else:
            git("update-ref", f"refs/heads/{branch}", commit)
    except RemoteError as error:
        raise _left_to_user(job, f"The commits that the last job could not push cannot be used: {error}\n") from None
    click.echo(f"Took up {branch}, which the last job could not push.")


def _take_up_uncommitted(job: Handover) -> None:
    """It goes back into its worktree when that is made. A half-made merge does not: its resolver starts again."""
    try:
        saved = remote.unbundle(_cached(job, UNCOMMITTED))
    except RemoteError:
        warn("The last job's uncommitted work rests on commits that have gone. It is in that job's artifact.")
        return
    for ref, commit in saved.items():
        branch = ref.removeprefix(handed_on.REFS)
        parents = git("rev-parse", f"{commit}^@").split()
        head = git("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}", check=False) or remote.pushed(branch)
        if not head and branch not in _branches(job):  # it had no commit to hand on
            head = parents[0]
        if ref.startswith(handed_on.REFS) and parents == [head]:
            git("update-ref", f"refs/heads/{branch}", head)
            git("update-ref", ref, commit)
        else:
            warn(f"{ref} is not put back. It is in uncommitted.bundle, in the last job's artifact.")


def _left_to_user(job: Handover, what: str) -> Refusal:
    for name in (BUNDLE, LFS):
        _mirror(_cached(job, name), place(name))
    remedy = (
        "Download work.bundle from the artifacts, merge its branch of this name into the pushed one, push, and run "
        f"the job again. To give those commits up, clear the CI's cache (on GitHub, the keys frontier-{job.key}-*)."
    )
    return Refusal(Problem(what, remedy, job.branch))


def _branches(job: Handover) -> dict[str, str]:
    file = _cached(job, _BRANCHES)
    return msgspec.json.decode(file.read_bytes(), type=dict[str, str]) if file.exists() else {}


def _cached(job: Handover, name: str) -> Path:
    return place(f"cache/{job.key}.{_SUFFIXES[name]}")


def _mirror(source: Path, target: Path) -> None:
    """A file, a directory, or the lack of one."""
    _remove(target)
    if source.is_dir():
        shutil.copytree(source, target)
    elif source.exists():
        shutil.copyfile(source, target)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)

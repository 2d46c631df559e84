"""What one job leaves for the next: the ledgers and, until they are pushed, the commits that those speak of."""

import shutil
from pathlib import Path

import click
import msgspec

from frontier.cli.ci import remote
from frontier.cli.ci.handover import BUNDLE, LEDGERS, Handover, place
from frontier.cli.ci.remote import RemoteError, git
from frontier.cli.shared.reporting import complaint
from frontier.engine import archive
from frontier.errors import Problem, Refusal

_LEDGERS, _BUNDLE, _BRANCHES = "json", "bundle", "branches"


def keep(job: Handover) -> None:
    """If no run began, what the last job left stays."""
    if not place(LEDGERS).exists():
        return
    shutil.copyfile(place(LEDGERS), _cached(job, _LEDGERS))
    _cached(job, _BRANCHES).write_bytes(msgspec.json.encode(job.unfinished))
    if place(BUNDLE).exists():
        shutil.copyfile(place(BUNDLE), _cached(job, _BUNDLE))
    else:
        drop_commits(job)


def drop_commits(job: Handover) -> None:
    """Once the remote has them, so that deleting its branches starts over."""
    _cached(job, _BUNDLE).unlink(missing_ok=True)


def restore(job: Handover, store: Path) -> None:
    """A ledger is only taken with its commits: without them it would call work done that is nowhere."""
    if not _cached(job, _LEDGERS).exists():
        return
    if _cached(job, _BUNDLE).exists():
        try:
            heads = remote.unbundle(_cached(job, _BUNDLE))
        except RemoteError as error:
            what = "The last job's commits rest on some that the remote no longer has, so this job goes on without them"
            click.echo(complaint(f"{what}: {error}"), err=True)
            return
        for ref, commit in heads.items():
            _take_up(job, ref.removeprefix("refs/heads/"), commit)
    elif not job.continues and not any(map(remote.pushed, _unfinished(job))):
        return
    archive.unpack(_cached(job, _LEDGERS), store)


def _take_up(job: Handover, branch: str, commit: str) -> None:
    pushed = remote.pushed(branch)
    shared = git("merge-base", pushed, commit, check=False) if pushed else ""
    if shared == commit:
        return
    if shared != pushed and branch != job.branch:
        click.echo(complaint(f"{branch} differs from what the last job could not push. The pushed one is used."))
        return
    if shared != pushed:  # merging here would move the branch to a tree that nobody has tested
        raise _left_to_user(job, "The branch has new commits, and lacks those that the last job could not push.")
    try:
        if branch == job.branch:
            git("switch", "--quiet", "--no-track", "-C", branch, commit)
        else:
            git("update-ref", f"refs/heads/{branch}", commit)
    except RemoteError as error:
        raise _left_to_user(job, f"The commits that the last job could not push cannot be used: {error}\n") from None
    click.echo(f"Took up {branch}, which the last job could not push.")


def _left_to_user(job: Handover, what: str) -> Refusal:
    shutil.copyfile(_cached(job, _BUNDLE), place(BUNDLE))
    remedy = (
        "Download work.bundle from the artifacts, merge its branch of this name into the pushed one, push, and run "
        f"the job again. To give those commits up, clear the CI's cache (on GitHub, the keys frontier-{job.key}-*)."
    )
    return Refusal(Problem(what, remedy, job.branch))


def _unfinished(job: Handover) -> list[str]:
    file = _cached(job, _BRANCHES)
    return msgspec.json.decode(file.read_bytes(), type=list[str]) if file.exists() else []


def _cached(job: Handover, kind: str) -> Path:
    return place(f"cache/{job.key}.{kind}")

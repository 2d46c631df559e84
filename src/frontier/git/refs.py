"""Reading all of a repository's refs, and writing those of a job's private one.

Every job does both, so refs that are files are read and written without a process. A reftable is left to git.
"""

import contextlib
import os
import re
import shutil
from pathlib import Path

from frontier.disk import replace_file, update_file
from frontier.git.repo import Repo
from frontier.git.spelling import precompose

SYMBOLIC = "ref: "
_VALUE = re.compile(r"[0-9a-f]{40}|ref: refs/\S+")

Refs = dict[str, str]  # by full name: an object's id, or "ref: " and the name of another ref


def uses_reftable(repo: Repo) -> bool:
    return (repo.common_dir / "reftable").is_dir()


async def read(repo: Repo, common_dir: Path) -> Refs:
    """Return every ref of the repository that has this common directory."""
    if uses_reftable(repo):
        rows = await _run_git(repo, common_dir, "for-each-ref", "--format=%(refname) %(objectname)")
        return dict(row.split(" ") for row in rows.split("\n") if row)
    refs = {}
    for folder, _, names in os.walk(common_dir / "refs"):
        for file in (Path(folder, name) for name in names if not name.endswith(".lock")):
            with contextlib.suppress(FileNotFoundError):  # the ref has just been packed, and those are read last
                if _VALUE.fullmatch(value := _read_text(file)):
                    refs[str(precompose(file).relative_to(common_dir))] = value
    packed = common_dir / "packed-refs"
    for row in _read_text(packed).split("\n") if packed.exists() else ():
        if row and row[0] not in "#^":
            refs.setdefault(row[41:], row[:40])
    return refs


async def write(repo: Repo, common_dir: Path, refs: Refs) -> None:
    """Make these the only refs of a private repository."""
    if uses_reftable(repo):
        await _write_reftable(repo, common_dir, refs)
        return
    if any(names for _, _, names in os.walk(common_dir / "refs")):
        shutil.rmtree(common_dir / "refs", ignore_errors=True)
    for kind in ("heads", "tags"):
        (common_dir / "refs" / kind).mkdir(parents=True, exist_ok=True)
    rows = [b"# pack-refs with: sorted \n"]
    for name in sorted(refs, key=os.fsencode):
        if refs[name].startswith(SYMBOLIC):
            (common_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (common_dir / name).write_bytes(os.fsencode(f"{refs[name]}\n"))
        else:
            rows.append(os.fsencode(f"{refs[name]} {name}\n"))
    update_file(common_dir / "packed-refs", b"".join(rows))


async def _write_reftable(repo: Repo, common_dir: Path, refs: Refs) -> None:
    for name in ("refs", "reftable"):
        (common_dir / name).mkdir(exist_ok=True)
    (common_dir / "reftable/tables.list").touch()
    (common_dir / "reftable/tables.list.lock").unlink(missing_ok=True)
    present = await read(repo, common_dir)
    deletions = [f"delete {name}\n" for name in present if name not in refs]
    updates = [f"update {name} {id}\n" for name, id in refs.items() if present.get(name) != id]
    for lines in filter(None, (deletions, updates)):  # in two commands, as git allows no ref under another
        await _run_git(repo, common_dir, "update-ref", "--no-deref", "--stdin", stdin=os.fsencode("".join(lines)))


async def read_head(repo: Repo, git_dir: Path) -> str:
    """Return a worktree's HEAD, in the form of a value of `Refs`."""
    if not uses_reftable(repo):
        return _read_text(git_dir / "HEAD")
    if branch := await repo.run_or_empty(f"--git-dir={git_dir}", "symbolic-ref", "--quiet", "HEAD"):
        return SYMBOLIC + branch
    return await _run_git(repo, git_dir, "rev-parse", "HEAD")


async def write_head(repo: Repo, git_dir: Path, value: str) -> None:
    """Set a worktree's HEAD to a commit, or to "ref: " and a branch's full name."""
    if not uses_reftable(repo):
        replace_file(git_dir / "HEAD", os.fsencode(f"{value}\n"))
    elif value.startswith(SYMBOLIC):
        await _run_git(repo, git_dir, "symbolic-ref", "HEAD", value.removeprefix(SYMBOLIC))
    else:
        await _run_git(repo, git_dir, "update-ref", "--no-deref", "HEAD", value)


async def _run_git(repo: Repo, git_dir: Path, *args: str, stdin: bytes = b"") -> str:
    return await repo.run_text(f"--git-dir={git_dir}", *repo.without_hooks, *args, stdin=stdin)


def _read_text(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).removesuffix("\n")

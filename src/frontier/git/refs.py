"""Reading all of a repository's refs, and writing those of a job's private one.

Every job does both, so refs that are files are read and written without a process. A reftable is left to git.
"""

import contextlib
import os
import re
import shutil
from pathlib import Path

from frontier.disk import replace_file
from frontier.git.repo import Repo
from frontier.git.spelling import precompose

SYMBOLIC = "ref: "
_VALUE = re.compile(r"[0-9a-f]{40}|ref: refs/\S+")

Refs = dict[str, str]  # by full name: an object's id, or "ref: " and the name of another ref


def are_a_table(repo: Repo) -> bool:
    return (repo.common_dir / "reftable").is_dir()


async def read(repo: Repo, common_dir: Path) -> Refs:
    if are_a_table(repo):
        rows = await _git(repo, common_dir, "for-each-ref", "--format=%(refname) %(objectname)")
        return dict(row.split(" ") for row in rows.split("\n") if row)
    found = {}
    for folder, _, names in os.walk(common_dir / "refs"):
        for file in (Path(folder, name) for name in names if not name.endswith(".lock")):
            with contextlib.suppress(FileNotFoundError):  # it has just been packed, and the packed ones are read last
                if _VALUE.fullmatch(value := _text(file)):
                    found[str(precompose(file).relative_to(common_dir))] = value
    packed = common_dir / "packed-refs"
    for row in _text(packed).split("\n") if packed.exists() else ():
        if row and row[0] not in "#^":
            found.setdefault(row[41:], row[:40])
    return found


async def write(repo: Repo, common_dir: Path, refs: Refs) -> None:
    """Make these the only refs of a private repository."""
    if are_a_table(repo):
        await _write_table(repo, common_dir, refs)
        return
    shutil.rmtree(common_dir / "refs", ignore_errors=True)
    for kind in ("heads", "tags"):
        (common_dir / "refs" / kind).mkdir(parents=True)
    rows = [b"# pack-refs with: sorted \n"]
    for name in sorted(refs, key=os.fsencode):
        if refs[name].startswith(SYMBOLIC):
            (common_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (common_dir / name).write_bytes(os.fsencode(f"{refs[name]}\n"))
        else:
            rows.append(os.fsencode(f"{refs[name]} {name}\n"))
    (common_dir / "packed-refs").write_bytes(b"".join(rows))


async def _write_table(repo: Repo, common_dir: Path, refs: Refs) -> None:
    for name in ("refs", "reftable"):
        (common_dir / name).mkdir(exist_ok=True)
    (common_dir / "reftable/tables.list").touch()
    (common_dir / "reftable/tables.list.lock").unlink(missing_ok=True)
    present = await read(repo, common_dir)
    deletions = [f"delete {name}\n" for name in present if name not in refs]
    updates = [f"update {name} {id}\n" for name, id in refs.items() if present.get(name) != id]
    for lines in filter(None, (deletions, updates)):  # apart, as git has no ref under another
        await _git(repo, common_dir, "update-ref", "--no-deref", "--stdin", stdin=os.fsencode("".join(lines)))


async def read_head(repo: Repo, git_dir: Path) -> str:
    """Return a worktree's HEAD, in the form of a value of `Refs`."""
    if not are_a_table(repo):
        return _text(git_dir / "HEAD")
    if branch := await repo.ask(f"--git-dir={git_dir}", "symbolic-ref", "--quiet", "HEAD"):
        return SYMBOLIC + branch
    return await _git(repo, git_dir, "rev-parse", "HEAD")


async def write_head(repo: Repo, git_dir: Path, value: str) -> None:
    if not are_a_table(repo):
        replace_file(git_dir / "HEAD", os.fsencode(f"{value}\n"))
    elif value.startswith(SYMBOLIC):
        await _git(repo, git_dir, "symbolic-ref", "HEAD", value.removeprefix(SYMBOLIC))
    else:
        await _git(repo, git_dir, "update-ref", "--no-deref", "HEAD", value)


async def _git(repo: Repo, git_dir: Path, *args: str, stdin: bytes = b"") -> str:
    return await repo.text(f"--git-dir={git_dir}", *repo.without_hooks, *args, stdin=stdin)


def _text(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).removesuffix("\n")

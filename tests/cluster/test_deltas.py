"""Whatever is done in one worktree, a delta makes a worktree of another repository the same."""

import asyncio
import os
import shutil
import subprocess

import pytest

from frontier.cluster.sync import deltas, packs, state
from frontier.errors import GitError
from frontier.git.repo import Repo

CONFLICT = (
    "echo ours > a; git commit -qam ours; git checkout -q --detach HEAD^; echo theirs > a; git commit -qam theirs"
)
DEEDS = {
    "commits": "echo 2 > a; mkdir -p n/m; echo 3 > n/m/c; git rm -qr d; git add -A; git commit -qm more",
    "uncommitted": "echo 2 > a; chmod +x a; rm d/b; ln -s a link; mkdir empty; echo x > x.log; echo 1 > ':odd *'",
    "not UTF-8": "echo 1 > \"$(printf 'caf\\351')\"",
    "staged": "echo 2 > a; git add a; echo 3 > a; git mv d/b moved; echo 4 > new; git add new; rm new",
    "a file for a directory": "rm -r d; echo 1 > d; rm a; mkdir a; echo 1 > a/x",
    "a link for a directory": "mv d e; ln -s e d",
    "a conflict": f"{CONFLICT}; other=$(git rev-parse HEAD); git checkout -q work; ! git merge $other",
    "a rebase": f"{CONFLICT}; other=$(git rev-parse HEAD); git checkout -q work; ! git rebase $other",
    "huge files": "head -c 21000000 /dev/zero | tee a > new",
    "a nested repository": "git init -q inner; echo 1 > inner/x; git -C inner add x; git -C inner commit -qm x",
    "newly ignored": "git rm -q --cached a; echo a >> .gitignore; echo 1 > x.log; git add -f x.log",
    "detached": "git checkout -q --detach; echo 2 > a; git commit -qam more",
}
UNDO = "git rebase --abort || :; git checkout -qf work; git reset -q --hard main; git clean -qffdx"


def sh(script, cwd):
    return subprocess.run(["sh", "-ec", script], cwd=cwd, check=True, capture_output=True).stdout


def everything(worktree):
    found = {"git": sh("git status --porcelain=v2 --branch --ignored; git ls-files -s; git rev-parse work", worktree)}
    for path in worktree.rglob("*"):
        if path.is_symlink():
            found[path.relative_to(worktree)] = os.readlink(path)
        elif path.name != ".git" and not (path.is_dir() and path.name == "d"):  # git removes that once it is empty
            found[path.relative_to(worktree)] = path.is_dir() or (path.read_bytes(), os.access(path, os.X_OK))
    return found


def nothing(path):
    return False


async def send(source, target):
    ours, theirs = Repo.find(source), Repo.find(target)
    before, _ = await state.read(theirs, target, "work", nothing, nothing)
    after, _ = await state.read(ours, source, "work", nothing, nothing)
    sent = await deltas.build(ours, source, before, after, [before.head])
    await packs.store(theirs, sent.pack)
    for _ in range(2):  # as after a kill
        await deltas.apply(theirs, target, "work", sent)
    assert (await state.read(theirs, target, "work", nothing, nothing))[0] == after


@pytest.fixture
def pair(tmp_path):
    sh(
        "git init -q one; cd one; mkdir d; echo 1 > a; echo 1 > d/b; echo 1 > still; echo '*.log' > .gitignore;"
        "git add -A; git commit -qm start; git clone -q . ../two; git worktree add -qb work ../source;"
        "git -C ../two worktree add -qb work ../target",
        tmp_path,
    )
    return tmp_path / "source", tmp_path / "target"


@pytest.mark.parametrize("deed", DEEDS)
def test_the_copy_is_the_same_and_so_is_it_once_that_is_undone(pair, deed):
    source, target = pair
    untouched = (target / "still").stat().st_mtime_ns

    for script in (DEEDS[deed], UNDO):
        sh(script, source)
        asyncio.run(send(source, target))
        assert everything(target) == everything(source)
    assert (target / "still").stat().st_mtime_ns == untouched


def test_an_arrival_that_is_cut_short_leaves_no_file_missing(pair, install):
    source, target = pair
    sh("echo 2 > a; git commit -qam more; echo 2 > d/b", source)
    install("git", f'case "$*" in *read-tree*) exit 1;; esac; exec {shutil.which("git")} "$@"')
    with pytest.raises(GitError):
        asyncio.run(send(source, target))
    assert (target / "a").exists() and (target / "d/b").exists()


def test_a_private_file_stays_private(pair):
    source, target = pair
    sh("echo private > key.log; chmod 600 key.log", source)
    asyncio.run(send(source, target))
    assert (target / "key.log").stat().st_mode & 0o777 == 0o600
    assert subprocess.run("git cat-file -e $(git hash-object key.log)", shell=True, cwd=target).returncode

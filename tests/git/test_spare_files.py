"""A worktree that begins with another's files holds exactly what a fresh one would."""

import asyncio
import os
import signal
import subprocess

import pytest

from frontier.git import trash, worktrees
from frontier.git.repo import Repo

ABUSES = {
    "an edit": "echo other > src/a.py",
    "an edit with the old size and time": "cp -p src/a.py ../was; echo b > src/a.py; touch -r ../was src/a.py",
    "a hidden edit": "git update-index --skip-worktree src/a.py; echo other > src/a.py",
    "a commit": "echo other > src/a.py; git rm -q docs/c.md; git commit -qam Other",
    "a file's mode": "chmod 600 src/a.py",
    "a directory's mode": "chmod 700 src/deep",
    "a directory that cannot be written": "echo new > src/deep/new; chmod 500 src/deep",
    "ignored files": "mkdir -p src/build/x src/empty; echo key > src/.env; echo o > src/build/x/o",
    "a nested repository": "git init -q src/deep",
    "directories that have swapped places": "mv src/deep src/x; mv src/twin src/deep; mv src/x src/twin",
    "a renamed directory": "mv src/deep src/moved",
    "a link in place of a directory": "mv src/deep .; ln -s ../deep src/deep",
    "a link in place of a directory at the top": "mv src other; ln -s other src",
    "a directory in place of a file": "rm src/a.py; mkdir src/a.py; touch src/a.py/in",
    "a file in place of a directory": "rm -r docs; touch docs",
    "a second name for a file": "ln src/a.py ../outside",
    "an emptied index": "git read-tree --empty; rm -r docs",
}


@pytest.fixture
def repo(project, monkeypatch):
    for path in "src/a.py", "src/deep/b.py", "src/twin/b.py", "docs/c.md", "kept/old.txt":
        project.write(path, "a\n" if path == "src/a.py" else f"{path}\n")
    for n in range(100):  # a small repository keeps no spare files
        project.write(f"many/{n}{'-' * 200}", "")
    (project.root / "src/link").symlink_to("a.py")
    project.write(".gitignore", ".env\nbuild/\n")
    # Checked out last, and slowly enough that the file system's clock tells the other files from a later edit.
    monkeypatch.setenv("GIT_TEST_CHECKOUT_WORKERS", "1")
    project.write("zzz", "last\n")
    project.write(".gitattributes", "zzz filter=slow\n")
    project.git("config", "filter.slow.smudge", "sleep 0.02; cat")
    project.commit()
    return Repo.find(project.root)


def contents(root):
    """Everything that a job could tell about a worktree's files, but their times."""
    found = {}
    for path in root.rglob("*"):
        stat = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        found[str(path.relative_to(root))] = stat.st_mode, stat.st_nlink, content
    del found[".git"]
    return found, subprocess.check_output(["git", "ls-files", "-v", "--stage"], cwd=root)


def make_after(project, repo, script, meanwhile=lambda: None):
    """Run a script in one worktree and recycle that. Return the next, a fresh one, and the first one's inodes."""
    first, second, fresh = (project.worktrees / name for name in ("first", "second", "fresh"))

    async def play():
        await worktrees.add(repo, first, project.git("rev-parse", "main"), "first")
        inodes = {path.relative_to(first): (path.lstat().st_ino, path.lstat().st_mtime_ns) for path in first.rglob("*")}
        subprocess.run(["sh", "-ec", script], cwd=first, check=True)
        await worktrees.recycle(repo, first)
        meanwhile()
        await worktrees.add(repo, second, project.git("rev-parse", "main"), "second")
        assert await trash.empty(repo) == []
        return inodes

    inodes = asyncio.run(play())
    project.git("worktree", "add", "--detach", str(fresh), "main")
    reused = {
        str(path)
        for path, stamp in inodes.items()
        if (second / path).is_file() and stamp == ((second / path).lstat().st_ino, (second / path).lstat().st_mtime_ns)
    }
    return contents(second), contents(fresh), reused


@pytest.mark.parametrize("abuse", ABUSES)
def test_nothing_that_a_job_did_reaches_the_next_worktree(project, repo, abuse):
    second, fresh, reused = make_after(project, repo, ABUSES[abuse])

    assert second == fresh
    assert "kept/old.txt" in reused or "cannot be written" in abuse
    assert not list(project.worktrees.glob(".*"))


def test_the_next_worktree_may_be_at_another_commit(project, repo):
    def change_main():
        project.git("rm", "-rq", "src/deep", "docs")
        project.write("src/deep", "now a file\n")
        project.write("src/a.py", "b\n")
        project.write("src/new/d.py", "new\n")
        project.commit()

    second, fresh, reused = make_after(project, repo, ":", change_main)

    assert second == fresh
    assert "src/twin/b.py" in reused


def test_a_directory_that_was_emptied_does_not_come_back(project, repo):
    def change_main():
        project.git("mv", "src/deep", "src/moved")
        project.commit()

    second, fresh, _ = make_after(project, repo, "rm src/deep/b.py", change_main)

    assert second == fresh


def test_a_directory_that_a_process_is_still_in_goes_to_no_other_worktree(project, repo):
    waits = "cd src; (exec sleep 600) > /dev/null 2>&1 & echo $! > ../../pid"
    try:
        second, fresh, reused = make_after(project, repo, waits)
    finally:
        os.kill(int((project.worktrees / "pid").read_text()), signal.SIGKILL)

    assert (second, reused) == (fresh, set())


@pytest.mark.parametrize("change", [("disable",), ("add", "docs")])
def test_a_sparse_checkout_that_the_user_changes_meanwhile_is_followed(project, repo, change):
    project.git("sparse-checkout", "set", "--sparse-index", "kept")

    second, fresh, _ = make_after(project, repo, ":", lambda: project.git("sparse-checkout", *change))

    assert second == fresh and "docs/c.md" in second[0]


def test_new_attributes_apply_to_old_files(project, repo):
    def change_main():
        project.write("kept/.gitattributes", "*.txt text eol=crlf\n")
        project.commit()

    second, fresh, _ = make_after(project, repo, ":", change_main)

    assert second == fresh
    assert second[0]["kept/old.txt"][2].endswith(b"\r\n")


def test_spare_files_that_another_run_has_deleted_are_not_missed(project, repo):
    def empty_trash():
        for directory in project.worktrees.glob(".*"):
            subprocess.run(["rm", "-rf", directory])

    second, fresh, reused = make_after(project, repo, ":", empty_trash)

    assert (second, reused) == (fresh, set())


def test_a_later_ticket_of_a_run_gets_spare_files_and_none_of_an_earlier_workers_own(project, repo):
    for n, blocker in ("01", "None"), ("02", "01"), ("03", "02"):
        project.ticket(n, blocker)
    look = 'ls -i kept/old.txt >> "$STAGE/inodes"; test ! -e src/.env; echo x > src/.env; put "t$FRONTIER_TICKET.txt"'
    removed = 'until grep -q WorktreeRemoved "$STAGE"/users-git/frontier/runs/*/ledger.jsonl; do sleep 0.01; done'
    project.script({"worker:02": f"{look}; {removed}"}, worker=look)
    project.commit()

    result = project.run()

    assert result.code == 0, result
    assert len(project.calls("worker")) == 3
    assert len(set((project.stage / "inodes").read_text().splitlines())) < 3
    project.assert_tidy()

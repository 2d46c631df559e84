"""Work in places that git does not show, and worktrees that the user or a clumsy agent has been at."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.project import Project

RUN = ("run", "feature", "--json", "--no-review")
BRANCH = "frontier/feature/01-part"


@pytest.fixture
def one(project):
    project.ticket("01")
    project.commit()
    return project


def fail_once(project):
    project.configure(follow_ups=0)
    project.script(worker=["put half.txt; exit 1", "test -f half.txt"])
    project.commit()
    return Path(project.run().ticket("01")["worktree"])


def test_a_repository_inside_the_worktree_is_sent_back_whether_committed_or_not(one):
    one.ticket("02")
    for id, then in {"01": "", "02": "commit"}.items():
        nest = f"put app{id}/main.c precious; (cd app{id}; git init -q; commit); {then}"
        mend = f"git rm -q --cached --ignore-unmatch app{id}; rm -rf app{id}/.git; commit"
        one.script({f"worker:{id}": [nest, mend]})
    one.commit()
    assert one.run().code == 0
    assert [one.git("show", f"main:app{id}/main.c") for id in ("01", "02")] == ["precious", "precious"]


@pytest.mark.local_only(reason="a cluster refuses submodules")
def test_work_inside_a_submodule_is_neither_called_done_nor_deleted(one, tmp_path):
    (tmp_path / "other").mkdir()
    (library := Project(tmp_path / "other")).commit()
    one.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "sub")
    one.configure(follow_ups=0, keep_going=True)
    work = {
        "01": "put sub/check.sh",
        "02": "put sub/check.sh; (cd sub; commit); commit",
        "03": "(cd sub; git checkout -qb fix; put new; commit; git checkout -q -)",
    }
    for id, script in work.items():
        one.ticket(id)
        one.script({f"worker:{id}": f"put t{id}.txt; {script}"})
    one.commit()

    result = one.run()

    assert result.outcomes == {"01": "failed", "02": "failed", "03": "accepted"}, result
    assert [id for id in work if "submodule" in (result.ticket(id)["reason"] or "")] == ["01", "02"]
    cleaned = one.frontier("clean").out
    assert all(f"Kept {one.worktrees / id}-part" in cleaned for id in work), cleaned


def test_a_workers_stash_outlives_its_ticket(one):
    one.script(worker="put t01.txt; commit; put more.txt precious; git stash -uq")
    assert one.run().code == 0
    stash = re.search(r"git stash apply (\w+)", " ".join(one.frontier("clean").out.split()))[1]
    assert one.git("show", f"{stash}^3:more.txt") == "precious"


def test_what_setup_made_is_committed_only_if_the_worker_changed_it(one):
    one.configure(setup="echo made > deps.lock; echo made > build.stamp")
    one.script(worker="put deps.lock pinned")
    one.commit()
    assert one.run().code == 0 and {"deps.lock", "build.stamp"} & one.files() == {"deps.lock"}
    one.assert_tidy()


@pytest.mark.slow
def test_a_worktree_whose_setup_failed_keeps_what_the_user_put_there(one):
    one.configure(setup=f"touch junk; case $PWD in *01-part) test -e {one.stage}/signal-mended;; esac")
    one.script(worker="put t01.txt")
    one.commit()
    worktree = Path(one.run().ticket("01")["worktree"])
    (worktree / "mine.txt").write_text("precious")
    one.signal("mended")
    assert "Kept" in one.frontier("clean").out
    assert one.run().code == 0 and {"mine.txt", "junk"} & one.files() == {"mine.txt"}


def test_uncommitted_swaps_of_files_directories_and_links_land(one):
    for path in ("d/x", "e/x", "f", "g/x"):
        one.write(path, "x")
    swaps = {"01": "rm -r d; put d", "02": "rm f; put f/y", "03": "rm -r g; ln -s e g"}
    for id, swap in swaps.items():
        one.ticket(id)
        one.script({f"worker:{id}": swap})
    one.commit()
    assert (one.run().code, len(one.merges())) == (0, 3)
    assert {"d", "f/y", "g"} <= one.files()
    one.assert_tidy()


def test_the_lock_of_a_git_that_an_agent_killed_is_no_obstacle(one):
    one.script(worker='put t01.txt; touch "$(git rev-parse --git-dir)/index.lock"')
    assert (one.run().code, len(one.calls("worker"))) == (0, 1)


@pytest.mark.parametrize("how", ["move the worktree", "mv", "cp -a"])
@pytest.mark.slow
def test_a_retained_branch_that_is_checked_out_elsewhere_is_built_upon_and_left_alone(one, how):
    worktree = fail_once(one)
    if how == "move the worktree":
        one.git("worktree", "move", str(worktree), str(worktree := one.stage / "look"))
    else:
        subprocess.run([*how.split(), one.root, one.root.with_name("new")], check=True)
        one.root = one.root.with_name("new")
    assert one.run().code == 0 and "half.txt" in one.files()
    assert (worktree / "half.txt").exists()
    assert "branch-checked-out-elsewhere" in one.notices()


def test_clean_in_a_copy_of_the_repository_leaves_the_originals_run_alone(one):
    one.configure(follow_ups=0)
    one.script(worker="signal working; await copied; put t01.txt")
    process = one.start(*RUN)
    one.wait_for("working")
    subprocess.run(["cp", "-a", one.root, copy := one.root.with_name("copy")], check=True)
    assert one.frontier("clean", cwd=copy).code == 0
    one.signal("copied")
    assert one.finish(process).code == 0


def test_clean_works_from_the_worktree_that_it_removes(one):
    worktree = fail_once(one)
    one.git("merge", "-q", BRANCH)
    assert one.frontier("clean", cwd=worktree).code == 0
    one.assert_tidy()


def test_every_worktree_of_a_bare_repository_sees_the_same_run(one, tmp_path):
    one.git("clone", "-q", "--bare", ".", str(tmp_path / "bare.git"))
    for name, *branch in (["main", "main"], ["other"]):
        one.git("worktree", "add", "-q", str(tmp_path / name), *branch, cwd=tmp_path / "bare.git")
    one.root = tmp_path / "main"
    fail_once(one)
    assert "not merged" in one.frontier("clean", cwd=tmp_path / "other").out
    assert one.run().code == 0 and "half.txt" in one.files()


def test_a_ticket_that_is_a_link_is_closed_where_its_text_is(project):
    for id, target in {"01": "../real-01.md", "02": project.root / "real-02.md"}.items():
        link = project.root / project.ticket(id)
        link.rename(project.root / f"real-{id}.md")
        link.symlink_to(target)
    project.commit()
    assert project.run().code == 0
    assert all("**Status:** done" in project.git("show", f"main:real-{id}.md") for id in ("01", "02"))
    project.assert_tidy()


FULL_DISK = """
import os, shutil, subprocess, sys
from pathlib import Path
from support.project import Project

directory, free = Path(sys.argv[1]), int(sys.argv[2])
(disk := directory / "disk").mkdir()
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "disk", disk], check=True)
project = Project(directory)
project.root = Path(shutil.move(project.root, disk))
project.write("big", "0\\n" * 20000)
project.write("mine", "")
project.ticket("01")
project.script(worker="seq 20000 > big; seq 9000 > new", judge="signal judging; await filled")
project.commit()
project.write("mine", "edited")
process = project.start("run", "feature", "--no-review")
project.wait_for("judging")
with open(disk / "filler", "wb") as file:
    os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(disk).free - free * 1024)
project.signal("filled")
first = project.finish(process).code
(disk / "filler").unlink()
print(first, project.run().code, len(project.merges()), len(project.calls("worker")), project.git("status", "-s"))
"""


@pytest.mark.parametrize("free", [0, 4, 40, 128])  # KiB: no room for the ledger, a commit, a file, the index
@pytest.mark.slow
def test_a_disk_that_really_fills_up_during_a_landing(tmp_path, monkeypatch, free):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("this machine cannot make a mount namespace for a small disk")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    done = subprocess.run(
        ["unshare", "-rm", sys.executable, "-c", FULL_DISK, tmp_path, str(free)], capture_output=True, text=True
    )
    assert done.stdout == "3 0 1 1  M mine\n", done.stderr

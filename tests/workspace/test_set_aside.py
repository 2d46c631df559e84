"""Removing a worktree destroys only what is made again, and an error in it stops nothing."""

import asyncio
import subprocess
from pathlib import Path

import pytest

from frontier.git.repo import Repo
from frontier.model.facts import WorktreePlanned
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.set_aside import find_disposable, save_uncommitted_files
from frontier.workspace.worktree import Worktree
from frontier.workspace.worktree_setup import set_up
from support.agent import PRELUDE


@pytest.fixture
def project(project):
    project.configure(follow_ups=0)
    return project


@pytest.fixture(params=[True, False], ids=["fence", "no fence"])
def either_fence(project, request):
    project.configure(fence=request.param)


def set_aside_after(project, setup, check, work):
    """Run scripts in a ticket's worktree and in a lane, set the worktree's files aside, and return where they went."""
    repo = Repo.find(project.root)
    path, lane, folder = project.worktrees / "01-part", project.worktrees / "lane", project.stage / "set-aside"
    project.commit()
    for directory in (path, lane):
        project.git("worktree", "add", "-q", "--detach", str(directory))

    async def run(script, cwd=path):
        subprocess.run(["sh", "-ec", f"{PRELUDE}\n{script}"], cwd=cwd, check=True)

    async def land():
        facts = []
        planned = Worktree(WorktreePlanned("01", str(path), "work"))
        worktree, _ = await set_up(planned, PathPolicy(repo), [], lambda: run(setup), facts.append)
        await run(f"{check}; {work}")
        await run(f"{setup}; {check}", lane)
        await save_uncommitted_files(
            repo, worktree, await find_disposable(repo, worktree, lane, ()), folder, facts.append
        )

    asyncio.run(land())
    return folder / "01-part"


def set_aside(result, id="01"):
    return {path.partition(f"{id}-part/")[2]: Path(path).read_text() for path in result.ticket(id)["set_aside"]}


def test_only_what_setup_or_the_check_makes_goes_with_a_worktree(project, either_fence):
    project.write(".gitignore", "out/\ndeps/\nlib/\n*.env\n.tool/\n")
    project.configure(setup="mkdir -p deps; touch deps/one", copy=["a.env", "b.env"])
    project.check("put out/built")
    project.ticket("01")
    mine = "put out/idea.txt idea; put src/lib/util.js code; echo B=2 >> b.env"
    project.script(worker=f"sh check.sh; {mine}; put .tool/CACHEDIR.TAG; put t")
    project.commit()
    project.write("a.env", "A=1\n")
    project.write("b.env", "B=1\n")

    result = project.run()

    assert set_aside(result) == {"out/idea.txt": "idea\n", "src/lib/util.js": "code\n", "b.env": "B=1\nB=2\n"}, result
    assert "src/lib/util.js" in project.frontier("report").out
    project.assert_tidy()


def test_a_file_goes_only_with_the_content_that_setup_or_a_lane_gave_it(project):
    project.write(".gitignore", "*.db\ndeps/\n*.out\n")
    project.write("node_modules/.package-lock.json", "{}")
    folder = set_aside_after(
        project,
        setup="mkdir -p deps; pwd > deps/kept; pwd > deps/patched",
        check="touch dev.db; echo same > same.out",
        work="put dev.db rows; put deps/patched mine; put deps/new mine; put node_modules/local.out mine",
    )
    saved = {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}
    assert saved == {"dev.db", "deps/patched", "deps/new", "node_modules/local.out"}


def test_clean_sets_the_users_notes_aside_and_says_where(project):
    project.write(".gitignore", "*.local\n")
    project.check("test ! -e t01.txt")
    project.ticket("01")
    project.commit()
    ticket = project.run().ticket("01")
    Path(ticket["worktree"], "notes.local").write_text("mine")
    project.git("merge", "-q", ticket["branch"])
    said = project.frontier("clean").out
    (kept,) = project.root.rglob("notes.local")
    assert kept.read_text() == "mine" and str(kept.parent) in said
    project.assert_tidy()


@pytest.mark.slow
def test_a_damaged_worktree_is_kept_and_blocks_no_command(project):
    project.ticket("01")
    project.ticket("02")
    project.script({"judge:01": "signal judging; await damaged", "worker:02": "await_landed 01; put t02.txt"})
    project.commit()
    process = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("judging")
    (project.root / ".git/worktrees/01-part/index").write_text("rubbish")
    project.signal("damaged")
    result = project.finish(process)
    assert (result.code, result.outcomes) == (0, {"01": "accepted", "02": "accepted"}), result
    assert "cannot be read" in project.frontier("report").out
    cleaned = project.frontier("clean")
    assert cleaned.code == 0 and "Kept" in cleaned.out
    assert project.run().code == 0 and (project.worktrees / "01-part/t01.txt").exists()


@pytest.mark.parametrize("edit", ["", "by hand\n"])
@pytest.mark.slow
def test_after_a_catch_up_was_cut_off_a_hand_edit_lands(project, either_fence, edit):
    project.write("list", "a\n\n\n\nz\n")
    project.check("test ! -e broken")
    project.configure(follow_ups=1)
    project.ticket("01")
    project.ticket("02")
    project.script({"worker:01": "await two; sed -i s/a/A/ list; put new"})
    project.script(
        {
            "worker:02": [
                "signal two; sed -i s/z/Z/ list; put broken; commit; await_landed 01",
                "git rm -q broken; commit",
            ]
        }
    )
    once = f"[ -e {project.stage}/signal-merging ] || {{ touch {project.stage}/signal-merging; sleep 600; }}"
    project.hook("pre-merge-commit", f"case $PWD in */02-part) {once};; esac")
    project.commit()
    process = project.start("run", "feature", "--no-review")
    project.wait_for("merging")
    process.terminate()
    project.finish(process)
    with open(project.worktrees / "02-part/list", "a") as file:
        file.write(edit)

    result = project.run()

    assert (result.code, project.read("list")) == (0, f"A\n\n\n\nZ\n{edit}"), result
    assert result.ticket("02")["leftovers"] == (["list"] if edit else [])


@pytest.mark.local_only("a cluster refuses a repository with filters")
def test_after_git_was_killed_in_a_catch_up_what_it_cannot_make_again_is_set_aside(project, either_fence):
    project.write("whole", "old\n")
    project.write("torn", "old\n")
    project.write(".gitattributes", "torn filter=slow\n")
    hangs = f"if rm {project.stage}/signal-armed; then touch {project.stage}/signal-writing; sleep 600; fi"
    smudge = f"case $PWD in */02-part) {hangs};; esac; cat"
    project.git("config", "filter.slow.smudge", smudge)
    project.check("test ! -e broken")
    project.configure(follow_ups=1)
    project.ticket("01")
    project.ticket("02")
    project.script({"worker:01": "await two; put added; put torn new; put whole new"})
    project.script(
        {"worker:02": ["signal two; put broken; commit; await_landed 01; signal armed", "git rm -q broken; put t"]}
    )
    project.commit()
    process = project.start("run", "feature", "--no-review")
    project.wait_for("writing")
    process.terminate()
    project.finish(process)
    (project.worktrees / "02-part/torn").write_text("ne")

    result = project.run()

    assert (result.code, project.read("torn"), project.read("whole")) == (0, "new\n", "new\n"), result
    assert set_aside(result, "02") == {"torn": "ne"}


def test_edits_that_git_status_does_not_show_are_set_aside_too(project):
    project.write(".gitignore", ".env\nscratch/\n")
    project.write("settings", "a\n")
    hidden = "git update-index --skip-worktree settings; echo b >> settings; echo B=2 >> .env"
    nested = "git init -q scratch; git -C scratch commit -qm Mine --allow-empty"
    folder = set_aside_after(project, setup="echo A=1 > .env", check=":", work=f"{hidden}; {nested}")
    assert [(folder / name).read_text() for name in (".env", "settings")] == ["A=1\nB=2\n", "a\nb\n"]
    assert project.git("log", "--format=%s", cwd=folder / "scratch") == "Mine"


def test_accepted_work_does_not_overwrite_an_ignored_file(project, either_fence):
    project.write(".gitignore", "lib/\n")
    project.check("test ! -e broken")
    project.configure(follow_ups=1)
    project.ticket("01")
    project.ticket("02")
    project.script({"worker:01": "await two; : > .gitignore; put lib/util.js theirs"})
    project.script({"worker:02": ["put lib/util.js mine; put broken; signal two; await_landed 01", "rm broken; put t"]})
    project.commit()
    result = project.run()
    assert (result.code, set_aside(result, "02")) == (0, {"lib/util.js": "mine\n"}), result

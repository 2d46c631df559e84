"""Where worktrees go, and what they find beside them."""

import asyncio
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from frontier import config
from frontier.errors import Refusal
from frontier.git.repo import Repo
from frontier.jobs import fence
from frontier.workspace import worktree_roots
from support.project import FRONTIER, Project, Result, say

GIVE_UP = f"put draft.txt; {say(status='blocked', summary='Stuck.')}"


def one(project, **settings):
    project.configure(**settings)
    project.ticket("01")
    project.commit()


def worked_in(project):
    return [Path(call["cwd"]) for call in project.calls("worker")]


def prepare_root(project):
    """Return the repository with a root for its worktrees, as a command has it when it starts."""
    repo = Repo.find(project.root)
    repo.state_dir.mkdir(exist_ok=True)
    return asyncio.run(worktree_roots.prepare(repo, config.load(project.root).worktrees))


def in_container(project, *args):
    """Runs frontier where the directory that holds the checkout is read-only."""
    if why := fence.why_unavailable(True):
        pytest.skip(why)
    mounts = ["--dev-bind", "/", "/", "--ro-bind", project.root.parent, project.root.parent]
    mounts += ["--bind", project.root, project.root, "--bind", project.stage, project.stage]
    done = subprocess.run(["bwrap", *mounts, *FRONTIER, *args], cwd=project.root, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


@pytest.mark.local_only(reason="it looks at the directory in which the agent ran")
def test_a_read_only_parent_leads_to_one_lasting_place(project, monkeypatch):
    project.script(worker=[GIVE_UP, "test -f draft.txt; commit"])
    one(project, follow_ups=0)
    assert in_container(project, "run", "feature", "--no-review").code == 1
    (worktree,) = worked_in(project)
    assert worktree.is_relative_to(Path.home() / ".local/share/frontier/worktrees")
    assert str(worktree.parent) in in_container(project, "doctor").out
    assert f"Kept {worktree}" in in_container(project, "clean").out

    monkeypatch.setenv("XDG_DATA_HOME", str(Path.home() / "data"))
    assert project.run().code == 0  # even though the parent can now be written
    assert {Path(call["cwd"]).parent for call in project.calls()} == {worktree.parent}
    assert "draft.txt" in project.files() and not worktree.parent.exists()
    project.assert_tidy()


def test_with_nowhere_to_write_the_setting_is_named(project):
    project.worktrees.touch()
    (Path.home() / ".local").touch()
    with pytest.raises(Refusal) as refusal:
        prepare_root(project)
    (problem,) = refusal.value.problems
    assert problem.code == "no-worktrees-directory" and 'worktrees = "' in problem.remedy


def test_a_bad_setting_refuses_the_run_with_a_remedy(project):
    one(project, worktrees="inside")
    result = project.run()
    assert (result.code, project.calls()) == (2, []), result
    assert "worktrees cannot be" in result.err and "~/worktrees/app" in result.err
    project.assert_tidy()


@pytest.mark.parametrize("value", [".", "inside", ".git/x", "..", "~nobody-at-all/x", "../stage/file"])
def test_a_directory_that_cannot_hold_worktrees_is_refused(project, value):
    (project.stage / "file").touch()
    one(project, worktrees=value)
    with pytest.raises(Refusal) as refusal:
        prepare_root(project)
    (problem,) = refusal.value.problems
    assert problem.code == "bad-worktrees-setting" and repr(value) in problem.what
    assert "~/worktrees/app" in problem.remedy
    project.assert_tidy()


@pytest.mark.parametrize("value", ["", 4, "$HOME/x"])
def test_a_setting_that_is_no_path_is_refused(project, value):
    project.configure(worktrees=value)
    with pytest.raises(Refusal, match=r"worktrees cannot be.*~/worktrees/app"):
        config.load(project.root)


@pytest.mark.slow
@pytest.mark.local_only(reason="it looks at the directory in which the agent ran")
def test_retained_work_outlasts_a_change_of_the_setting(project):
    project.script(worker=[GIVE_UP, "test -f draft.txt; commit"])
    one(project, follow_ups=0, worktrees="~/a")
    assert project.run().code == 1
    project.configure(worktrees="../b")
    project.commit()
    assert f"Kept {worked_in(project)[0]}" in project.frontier("clean").out

    result = project.run()

    assert result.code == 0 and "draft.txt" in project.files(), result
    before, after = worked_in(project)
    assert before == after and not before.parent.exists()
    project.assert_tidy()


@pytest.mark.parametrize(("first", "second"), [(None, "~/b"), ("~/a", "../b"), ("~/a", None)])
def test_an_earlier_root_stays_frontiers_until_it_is_empty(project, first, second):
    project.configure(**({"worktrees": first} if first else {}))
    retained = prepare_root(project).worktrees_dir / "01-part"
    retained.mkdir()
    project.settings.pop("worktrees", None)
    project.configure(**({"worktrees": second} if second else {}))

    repo = prepare_root(project)

    assert repo.worktrees_dir != retained.parent and repo.owns_worktree(retained)
    worktree_roots.remove_empty(repo)
    assert retained.exists() and not repo.worktrees_dir.exists()
    retained.rmdir()
    worktree_roots.remove_empty(repo)
    assert not retained.parent.exists()


@pytest.mark.local_only(reason="it looks at the directory in which the agent ran")
def test_a_copy_of_the_repository_leaves_the_originals_worktrees_alone(project, tmp_path):
    project.script(worker=[GIVE_UP, "put other.txt; commit"])
    one(project, follow_ups=0, worktrees="~/shared")
    assert project.run().code == 1
    shutil.copytree(project.root, tmp_path / "copy")

    assert project.frontier("run", "feature", "--no-review", cwd=tmp_path / "copy").code == 0
    project.frontier("clean", cwd=tmp_path / "copy")

    original, copy = worked_in(project)
    assert original.parent == copy.parent.parent == Path.home() / "shared"
    assert (original / "draft.txt").exists() and not copy.parent.exists()


def test_the_users_own_checkout_in_the_chosen_directory_stays_out_of_reach(project):
    if why := fence.why_unavailable(True):
        pytest.skip(why)
    mine = Path.home() / "trees/mine"
    project.check("test ! -e ~/trees/mine/check.sh")
    one(project, worktrees="~/trees")
    project.git("worktree", "add", "-q", str(mine))
    assert project.run().code == 0
    assert os.listdir(mine.parent) == ["mine"]


@pytest.mark.parametrize("settings", [{}, {"fence": False}, {"worktrees": "~/trees"}], ids=str)
@pytest.mark.slow
def test_dependencies_beside_the_checkout_are_found_and_kept(tmp_path, settings):
    (tmp_path / "team").mkdir()
    project = Project(tmp_path / "team")
    outside = {
        "team/ui kit/package.json": json.dumps({"dependencies": {"icons": "file:../icons", "app": "file:../repo"}}),
        "team/icons/package.json": "{}",
        "vendor/codec/Cargo.toml": "",
        "team/unnamed/file": "",
    }
    for name, text in outside.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    project.write("package.json", json.dumps({"dependencies": {"ui": "link:../ui kit", "gone": "file:../gone"}}))
    project.write("core/Cargo.toml", '[dependencies]\ncodec = { path = "../../../vendor/codec" }\n')
    project.check(
        'cat "../ui kit/package.json" ../icons/package.json core/../../../vendor/codec/Cargo.toml; '
        "test ! -e ../unnamed; test ! -e ../repo"
    )
    project.script(worker=[f"sh check.sh; {GIVE_UP}", "sh check.sh; commit"])
    one(project, follow_ups=0, **settings)

    assert project.run().code == 1
    project.frontier("clean")
    subprocess.run(["sh", "check.sh"], cwd=worked_in(project)[0], check=True, capture_output=True)
    assert project.run().code == 0

    assert {name: (tmp_path / name).read_text() for name in outside} == outside
    assert not (Path.home() / "trees").exists()
    project.assert_tidy()


def test_a_link_that_the_user_made_stays(project, tmp_path):
    for name in ("lib", "fork", "repo.worktrees"):
        (tmp_path / name).mkdir()
    (project.worktrees / "lib").symlink_to(tmp_path / "fork")
    project.write("requirements.txt", "-e ../lib\n")
    project.commit()
    worktree_roots.remove_empty(prepare_root(project))
    assert (project.worktrees / "lib").readlink() == tmp_path / "fork"

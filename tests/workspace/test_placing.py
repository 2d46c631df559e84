"""Where worktrees go, and what they find beside them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from frontier.jobs import fence
from frontier.tickets.manifests import named_paths
from support.project import FRONTIER, Project, Result, say

GIVE_UP = f"put draft.txt; {say(status='blocked', summary='Stuck.')}"


def one(project, **settings):
    project.configure(**settings)
    project.ticket("01")
    project.commit()


def worked_in(project):
    return [Path(call["cwd"]) for call in project.calls("worker")]


def in_container(project, *args):
    """Runs frontier where the directory that holds the checkout is read-only."""
    if why := fence.unavailable(True):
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
    one(project)
    result = project.run()
    assert (result.code, project.calls()) == (2, []) and 'worktrees = "' in result.err, result


@pytest.mark.parametrize(
    "value", ["", 4, ".", "inside", ".git/x", "..", "$HOME/x", "~nobody-at-all/x", "../stage/file"]
)
@pytest.mark.slow
def test_a_bad_setting_is_refused_with_a_remedy(project, value):
    (project.stage / "file").touch()
    one(project, worktrees=value)
    result = project.run()
    assert result.code == 2 and "worktrees cannot be" in result.err and "~/worktrees/app" in result.err, result
    project.assert_tidy()


@pytest.mark.parametrize(("first", "second"), [(None, "~/b"), ("~/a", "../b"), ("~/a", None)])
@pytest.mark.slow
@pytest.mark.local_only(reason="it looks at the directory in which the agent ran")
def test_retained_work_outlasts_a_change_of_the_setting(project, first, second):
    project.script(worker=[GIVE_UP, "test -f draft.txt; commit"])
    one(project, follow_ups=0, **({"worktrees": first} if first else {}))
    assert project.run().code == 1
    project.settings.pop("worktrees", None)
    project.configure(**({"worktrees": second} if second else {}))
    project.commit()
    assert f"Kept {worked_in(project)[0]}" in project.frontier("clean").out

    result = project.run()

    assert result.code == 0 and "draft.txt" in project.files(), result
    before, after = worked_in(project)
    assert before == after and not before.parent.exists()
    project.assert_tidy()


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
    if why := fence.unavailable(True):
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
    one(project)
    assert project.run().code == 0
    assert (project.worktrees / "lib").readlink() == tmp_path / "fork"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("package.json", '{"devDependencies": {"a": "../lib"}, "scripts": {"clean": "../out"}}'),
        ("package.json", '{"resolutions": {"a": "portal:../lib"}, "jest": {"coverageDirectory": "../out"}}'),
        ("web/package.json", '{"dependencies": {"a": "file:../../lib/"}}'),
        ("pnpm-workspace.yaml", "packages:\n  - ../lib\n"),
        ("pyproject.toml", '[tool.uv.sources]\na = { path = "../lib", editable = true }'),
        ("pyproject.toml", '[tool.poetry.group.dev.dependencies]\na = { path = "../lib" }'),
        ("pyproject.toml", '[project]\ndependencies = ["a[x] @ file:///${PROJECT_ROOT}/../lib"]'),
        ("pyproject.toml", "[dependency-groups]\ndev = [\"a @ {root:uri}/../lib ; os_name == 'posix'\"]"),
        ("requirements.txt", "six\r\n# -e ../out\r\n-e ../lib[test]  # ours\r\n"),
        ("requirements-dev.in", "--editable=file:../lib#egg=a"),
        ("requirements/dev.txt", '-e "../lib"'),
        ("environment.yml", "dependencies:\n- pip:\n  - -e ../lib"),
        ("Cargo.toml", '[patch.crates-io]\na.path = "../lib"'),
        ("go.mod", "module m\n// replace b => ../out\nreplace (\n\ta v1.0.0 => ../lib\n)"),
        ("go.work", 'go 1.22\nuse (\n\t.\n\t"../lib"\n)'),
        ("Gemfile", "gem 'a', path: '../lib'"),
        ("composer.json", '{"repositories": [{"type": "path", "url": "../lib"}]}'),
        ("App/App.csproj", '<ProjectReference Include="..\\..\\lib" />'),
    ],
)
def test_what_a_manifest_names_outside(file, text):
    assert [path for path in named_paths(file, text.encode()) if path.startswith("../")] == ["../lib"]


@pytest.mark.parametrize("file", ["package.json", "Cargo.toml", "pubspec.yaml", "go.mod", "requirements.txt"])
def test_a_broken_manifest_names_nothing(file):
    assert named_paths(file, b'{"\xff: [\0') == []

"""Paths into the user's checkout, and shared build directories, lead to the job's own."""

import subprocess
from pathlib import Path

import pytest

from frontier.execute.checkouts import Checkouts
from frontier.execute.environment import Environment, build_directory, redirect_script
from frontier.git.repo import Repo
from support.project import Project


@pytest.fixture
def app(tmp_path):
    app = Project(tmp_path, "my app")
    app.write("src/code.c", "")
    app.commit()
    for path in (".env", ".venv/pyvenv.cfg", ".venv/bin/python", "data/rows", "build/app", ".tools/lint"):
        app.write(path, "")
    for name in ("one", "two"):
        app.git("worktree", "add", "-q", "--detach", str(app.worktrees / name))
    return app


def in_worktree(app, env, name="one"):
    return Environment(Checkouts(Repo.find(app.root)), env).in_worktree(app.worktrees / name)


def test_variables_that_lead_into_a_checkout(app, tmp_path):
    root, own = app.root, app.worktrees / "one"
    (tmp_path / "alias").symlink_to(root)
    app.git("worktree", "add", "-q", "--detach", str(tmp_path / "side"))
    moved = {
        "APP_HOME": (f"{root}", f"{own}"),
        "LIBS": (f"/usr/lib::{root}/src/:{tmp_path}/alias/src", f"/usr/lib::{own}/src/:{own}/src"),
        "OTHER": (f"{tmp_path}/side/src", f"{own}/src"),
        "CFLAGS": (f"-I{root}/src --sysroot={root} -I/usr{root}", f"-I{own}/src --sysroot={own} -I/usr{root}"),
        "SCHEMA": (f"file://{root}/src/code.c", f"file://{own}/src/code.c"),
        "PROGRAM": (f"{root}/build/app", f"{own}/build/app"),
        "DATA": (f"{root}/data", f"{own}/data"),
        "UV_PROJECT_ENVIRONMENT": (f"{root}/.venv", f"{own}/.venv"),
        "PATH": (
            f"{root}/.venv/bin:{root}/.tools:{root}/build",
            f"{root}/.venv/bin:{own}/.tools:{root}/.tools:{own}/build",
        ),
    }
    kept = {
        "ENV_FILE": f"{root}/.env",
        "VIRTUAL_ENV": f"{root}/.venv",
        "TOOL_CONFIG_DIR": f"{root}/.tools",
        "TMPDIR": f"{root}/data",
        "HOOKS": f"{root}/.git/hooks",
        "BESIDE": f"{root}-old/src:{root}/../stage:{app.worktrees}/two",
    }
    env = in_worktree(app, kept | {name: before for name, (before, _) in moved.items()})
    assert env == kept | {name: after for name, (_, after) in moved.items()}
    assert not build_directory(own).exists()


def test_where_home_is_the_checkout_only_what_is_tracked_moves(app, monkeypatch):
    monkeypatch.setenv("HOME", str(app.root))
    env = in_worktree(app, {"GOPATH": f"{app.root}/data", "CODE": f"{app.root}/src"})
    assert env == {"GOPATH": f"{app.root}/data", "CODE": f"{app.worktrees}/one/src"}


def test_the_checkouts_path_in_a_command_however_it_is_quoted(app, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    root, own = app.root, app.worktrees / "one"
    script = rf"""printf '%s\n' "{root}" '{root}/new.c' ~/my\ app/src "$HOME/my app/src" "{root}/data" """
    script = redirect_script(script, Checkouts(Repo.find(root)), own, built_too=True)
    printed = subprocess.check_output(["sh", "-c", script], text=True).splitlines()
    assert printed == [f"{own}", f"{own}/new.c", f"{own}/src", f"{own}/src", f"{root}/data"]


def test_each_worktree_has_its_own_build_directories(app):
    (Path.home() / ".cargo").mkdir()
    (Path.home() / ".cargo/config.toml").write_text('[build]\ntarget-dir = "shared"\n')
    inherited = {"BUILD_DIR": "/var/b", "OUT_DIR": "../o", "PATH": "/var/b/bin:/bin", "DIST_DIR": "dist"}
    for name in ("one", "two"):
        own = build_directory(app.worktrees / name)
        assert in_worktree(app, inherited, name) == {
            "BUILD_DIR": f"{own}/BUILD_DIR",
            "OUT_DIR": f"{own}/OUT_DIR",
            "CARGO_BUILD_TARGET_DIR": f"{own}/CARGO_BUILD_TARGET_DIR",
            "PATH": f"{own}/BUILD_DIR/bin:/bin",
            "DIST_DIR": "dist",
        }


def test_a_ticket_is_tested_on_its_own_code_and_its_own_build(project, either_fence, monkeypatch):
    monkeypatch.setenv("RULES", str(project.root / "rules"))
    monkeypatch.setenv("SITE_BUILD_DIR", str(project.stage / "build"))
    project.write("rules/a", "good\n")
    project.write("b", "good\n")
    project.check('grep -q good "$RULES/a"; mkdir -p "$SITE_BUILD_DIR"; test ! -e "$SITE_BUILD_DIR/a-workers"')
    project.ticket("01")
    project.ticket("02", validation=f"cd {project.root} && grep -q good b\necho done")
    project.ticket("03")
    builds = 'put "$SITE_BUILD_DIR/a-workers"; put c'
    project.script({"worker:01": "put rules/a bad", "worker:02": "put b bad", "worker:03": builds})
    project.configure(follow_ups=0, judge=False)
    project.commit()
    result = project.run("--keep-going")
    assert result.outcomes == {"01": "failed", "02": "failed", "03": "accepted"}, result
    assert not (project.stage / "build").exists()

"""Paths into the user's checkout, and shared build directories, lead to the job's own."""

from pathlib import Path

import pytest

from frontier.git.repo import Repo
from frontier.jobs import named_paths
from frontier.jobs.checkouts import Checkouts
from frontier.jobs.environment import Environment, build_directory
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
    return Environment(Checkouts(Repo.find(app.root)), env).for_worktree(app.worktrees / name)


def test_variables_that_lead_into_a_checkout(app, tmp_path):
    root, own = app.root, app.worktrees / "one"
    (tmp_path / "alias").symlink_to(root)
    app.git("worktree", "add", "-q", "--detach", str(tmp_path / "side"))
    moved = {
        "APP_HOME": (f"{root}", f"{own}"),
        "LIBS": (f"/usr/lib::{root}/src/:{tmp_path}/alias/src", f"/usr/lib::{own}/src/:{own}/src"),
        "OTHER": (f"{tmp_path}/side/src", f"{own}/src"),
        "LATER": (f"{root}/src/new.c", f"{own}/src/new.c"),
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


def test_a_path_among_other_text_is_named_and_not_rewritten(app):
    root = app.root
    leading = {"CFLAGS": f"-O2 -I{root}/src", "SCHEMA": f"file://{root}/src/code.c", "TWO": f"{root}/src {root}/data"}
    innocent = {"FLAGS": f"-I/usr{root} --env-file={root}/.env", "GIT_PAGER": f"less -k {root}/src/keys"}
    environment = Environment(Checkouts(Repo.find(root)), leading | innocent)
    assert environment.for_worktree(app.worktrees / "one") == leading | innocent
    assert environment.unredirectable_names() == sorted(leading)


def test_where_home_is_the_checkout_only_what_is_tracked_moves(app, monkeypatch):
    monkeypatch.setenv("HOME", str(app.root))
    env = in_worktree(app, {"GOPATH": f"{app.root}/data", "CODE": f"{app.root}/src"})
    assert env == {"GOPATH": f"{app.root}/data", "CODE": f"{app.worktrees}/one/src"}


def test_a_command_that_names_the_checkouts_code_is_found_however_it_is_quoted(app, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    root = app.root
    app.git("worktree", "add", "-q", "--detach", str(tmp_path / "side"))
    checkouts = Checkouts(Repo.find(root))

    def refused(path):
        """As `setup`, as a check with no fence, and as a check with one."""
        checks = (named_paths.find_check_problem(checkouts, f"cat {path}", sees) for sees in (False, True))
        return tuple(map(bool, (named_paths.find_setup_problem(checkouts, f"cat {path}"), *checks)))

    for path in (f'"{root}"', r"~/my\ app/src", '"$HOME/my app/src"', f"'{root}/src/*.c'"):
        assert refused(path) == (True, True, False), path
    for path in (f"'{root}/new.c'", f"'{root}/build/app'", f"'{root}/.env*'"):
        assert refused(path) == (False, True, False), path
    for path in (f"'{root}/data'", f"'{root}/.env'", f"'{root}-old/src'"):
        assert refused(path) == (False, False, False), path
    assert refused(f"{tmp_path}/side/src") == (True, True, True)


def test_each_worktree_has_its_own_build_directories(app):
    (Path.home() / ".cargo").mkdir()
    (Path.home() / ".cargo/config.toml").write_text('[build]\ntarget-dir = "shared"\n')
    others = {"MIX_BUILD_ROOT": "_build", "EXPORT_OUTPUT_DIR": "/var/e", "LLVM_BUILD_DIR": "/l", "BUILD_PATH": "/p"}
    inherited = {"CARGO_TARGET_DIR": "/var/b", "KBUILD_OUTPUT": "../o", "PATH": "/var/b/bin:/bin"} | others
    for name in ("one", "two"):
        own = build_directory(app.worktrees / name)
        assert in_worktree(app, inherited, name) == others | {
            "CARGO_TARGET_DIR": f"{own}/CARGO_TARGET_DIR",
            "KBUILD_OUTPUT": f"{own}/KBUILD_OUTPUT",
            "CARGO_BUILD_TARGET_DIR": f"{own}/CARGO_BUILD_TARGET_DIR",
            "PATH": f"{own}/CARGO_TARGET_DIR/bin:/bin",
        }


def test_a_ticket_is_tested_on_its_own_code_and_its_own_build(project, either_fence, monkeypatch):
    monkeypatch.setenv("RULES", str(project.root / "rules"))
    monkeypatch.setenv("TOX_WORK_DIR", str(project.stage / "build"))
    project.write("rules/a", "good\n")
    project.check('grep -q good "$RULES/a"; mkdir -p "$TOX_WORK_DIR"; test ! -e "$TOX_WORK_DIR/a-workers"')
    project.ticket("01")
    project.ticket("02")
    builds = 'put "$TOX_WORK_DIR/a-workers"; put c'
    project.script({"worker:01": "put rules/a bad", "worker:02": builds})
    project.configure(follow_ups=0, judge=False)
    project.commit()
    result = project.run("--keep-going")
    assert result.outcomes == {"01": "failed", "02": "accepted"}, result
    assert not (project.stage / "build").exists()

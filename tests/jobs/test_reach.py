"""A project whose check would test the user's checkout is refused, and one that only looks like it is not."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

only_fenced = pytest.mark.parametrize("either_fence", [True], indirect=True)
unfenced = pytest.mark.parametrize("either_fence", [False], indirect=True)


@pytest.fixture
def ready(project, either_fence):
    project.write(".gitignore", "node_modules\n.env\n.tools\n")
    project.write("src/value", "good\n")
    project.ticket("01")
    project.configure(follow_ups=0, judge=False)
    return project


def assert_refused(project, said, *flags):
    project.commit()
    result = project.run(*flags)
    assert result.code == 2 and said in result.err and not project.calls(), result
    project.assert_tidy()


@unfenced
def test_linked_packages_are_refused_and_installing_them_works(ready, machine_env, monkeypatch):
    if not (npm := shutil.which("npm", path=machine_env["PATH"])):
        pytest.skip("npm is not installed")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(npm).parent}")
    for name, value in {"offline": "true", "audit": "false", "update_notifier": "false"}.items():
        monkeypatch.setenv(f"npm_config_{name}", value)
    ready.write("package.json", json.dumps({"private": True, "workspaces": ["src"]}))
    ready.write("src/package.json", json.dumps({"name": "@shop/prices", "version": "1.0.0"}))
    ready.write("src/index.js", "module.exports = 1\n")
    subprocess.run([npm, "install"], cwd=ready.root, check=True, capture_output=True)
    ready.check("""node -e 'process.exit(require("@shop/prices") - 1)'""")
    ready.script(worker="put src/index.js 'module.exports = 2'")

    ready.configure(setup=f"mkdir -p node_modules/@shop; ln -s {ready.root}/node_modules/@shop/* node_modules/@shop")
    assert_refused(ready, "node_modules/@shop/prices -> ", "--skip-baseline")

    ready.configure(setup="npm ci")
    ready.commit()
    assert ready.run().outcomes == {"01": "failed"}


@unfenced
def test_a_committed_link_is_refused(ready):
    (ready.root / "src/alias").symlink_to(ready.root / "src/value")
    assert_refused(ready, "src/alias -> ")


@unfenced
def test_a_path_written_in_a_file_is_refused(ready):
    ready.write("Makefile", f"test:\n\tgrep -q good {ready.root}/src/value\n")
    ready.check("make test")
    assert_refused(ready, "reads your checkout")


@unfenced
def test_a_path_in_a_copied_file_is_refused_by_doctor_too(ready):
    ready.write(".env", f"SOURCES={ready.root}/src\n")
    ready.check('. ./.env; grep -q good "$SOURCES/value"')
    ready.configure(copy=[".env"])
    ready.commit()
    result = ready.frontier("doctor")
    assert result.code == 1 and "whose path is in .env" in result.out, result


def test_a_path_in_a_file_that_setup_reads_is_refused(ready):
    ready.write("install.sh", f"mkdir -p .tools; cp {ready.root}/src/value .tools\n")
    ready.configure(setup="sh install.sh")
    assert_refused(ready, "whose path is in install.sh")


@unfenced
def test_commands_and_variables_that_name_the_checkout_are_refused_before_any_work(ready, monkeypatch):
    monkeypatch.setenv("CFLAGS", f"-I{ready.root}/src")
    ready.ticket("02", validation=f"cd {ready.root} && grep -q good src/value")
    ready.configure(setup=f"cp {ready.root}/src/value .env")
    ready.commit()
    result = ready.run("--skip-baseline")
    assert result.code == 2 and not ready.calls(), result
    assert all(said in result.err for said in ("env -u CFLAGS", "would test your checkout", "`setup` names")), result


@unfenced
def test_a_validation_that_comes_to_name_the_checkout_stops_the_run(ready):
    ready.script(worker="signal working; await edited; put src/value bad")
    ready.commit()
    running = ready.start("run", "feature", "--json", "--no-review")
    ready.wait_for("working")
    ready.ticket("01", validation=f"grep -q good {ready.root}/src/value")
    ready.commit()
    ready.signal("edited")
    result = ready.finish(running)
    assert result.code == 3 and "would test your checkout" in result.out + result.err, result
    assert ready.read("src/value") == "good\n"


@only_fenced
@pytest.mark.local_only
def test_every_way_to_the_checkouts_path_leads_a_check_to_the_worktree(ready):
    ready.write("src/named", "good\n")
    ready.write("top", "good\n")
    ready.check(
        f'grep -q good {ready.root}/src/named\ncd "$(git rev-parse --git-common-dir)/.."\ngrep -q good src/value'
    )
    ready.configure(setup=f"cp {ready.root}/.env .env")
    ready.write(".env", "")
    ready.ticket("02")
    for id in ("03", "04"):
        ready.ticket(id, validation=f"cd {ready.root} && grep -q good top")
    work = {"01": "put src/value bad", "02": "put src/named bad", "03": "put top bad", "04": "put other"}
    ready.script({f"worker:{id}": script for id, script in work.items()})
    ready.commit()
    result = ready.run("--keep-going")
    assert result.outcomes == {"01": "failed", "02": "failed", "03": "failed", "04": "accepted"}, result


@only_fenced
def test_a_check_that_needs_an_untracked_directory_of_the_checkout_is_refused(ready):
    ready.write(".tools/rules", "")
    ready.check('cat "$(git rev-parse --git-common-dir)/../.tools/rules"')
    assert_refused(ready, "reads your checkout")


@only_fenced
def test_a_flaky_check_is_not_said_to_read_the_checkout(ready):
    ready.check('test -e "$STAGE/signal-once" || { signal once; false; }')
    ready.commit()
    result = ready.run()
    assert result.code == 0 and "reads your checkout" not in result.err, result


def test_tools_settings_and_idle_mentions_are_innocent(ready, monkeypatch):
    ready.write(".env", "A=1\n")
    ready.write(".tools/bin/lint", '#!/bin/sh\ncat "$(dirname "$0")/../rules"\n')
    ready.write(".tools/rules", "")
    (ready.root / ".tools/bin/lint").chmod(0o755)
    monkeypatch.setenv("PATH", str(ready.root / ".tools/bin"), prepend=":")
    ready.check(f"# Written in {ready.root}/src\nlint; . ./.env; . {ready.root}/.env; git log -1 --oneline")
    ready.configure(setup=f"ln -sf {ready.root}/.env .env")
    ready.commit()
    result = ready.run()
    assert (result.code, result.json["notices"]) == (0, []), result
    assert f"{ready.root}/src" in ready.read("check.sh")


@unfenced
def test_a_check_that_dislikes_the_trials_edits_is_not_refused(ready):
    ready.write("notes.txt", f"{ready.root}\n")
    ready.check("git diff --quiet")
    ready.commit()
    result = ready.run()
    assert result.code == 0 and "could not tell" in result.json["notices"][0], result

"""A lane keeps only what is declared. If it has kept anything, the last commit is proven cold."""

import asyncio
import json
import os
import random
import shutil
import site
import subprocess
import zipfile

import pytest

from frontier import config
from frontier.git.repo import Repo
from frontier.workspace.lanes import Lane
from frontier.workspace.names import NameClaims
from frontier.workspace.path_policy import PathPolicy

# Like most build tools, it rebuilds what has changed and deletes nothing.
MAKEFILE = """
test: $(patsubst src/%,target/%,$(wildcard src/*))
\tfor name in $$(cat target/*); do test -e target/$$name || exit 1; done
target/%: src/%
\tmkdir -p target; cp $< $@
"""


def run_script(script, cwd):
    return subprocess.run(["sh", "-ec", script], cwd=cwd, capture_output=True).returncode == 0


def is_green_in_a_clone(project, commit, script):
    clone = project.stage / f"clone-{commit}"
    project.git("clone", "-q", "--no-checkout", ".", str(clone))
    project.git("checkout", "-q", commit, cwd=clone)
    return run_script(script, clone)


class LaneChecker:
    """One lane that tests commit after commit with the project's settings, without a run."""

    def __init__(self, project):
        self.setups = 0
        self._project = project
        self._config = config.load(project.root)
        repo = Repo.find(project.root)
        self._lane = Lane(
            1, PathPolicy(repo), self._config, NameClaims(repo.state_dir, repo.state_dir), lambda fact: None
        )

    def is_green(self):
        """Commit the checkout as it is, and return whether that commit passes in the lane."""
        return asyncio.run(self._check(self._project.commit()))

    async def _check(self, commit):
        await self._lane.reset(commit)
        await self._lane.set_up(config.Setup(self._config.setup, self._config.setup_inputs), [], self._run_setup)
        return run_script(self._project.settings["check"], self._lane.path)

    async def _run_setup(self):
        self.setups += 1
        assert run_script(self._config.setup, self._lane.path)


@pytest.fixture
def built_by_make(project):
    project.write("Makefile", MAKEFILE)
    project.write("src/a", "b\n")
    project.write("src/b", "")
    project.write(".gitignore", "target/\n")
    project.configure(check="make test", follow_ups=0, judge=False, lanes=1)
    return project


def test_a_ticket_that_passes_only_on_old_build_output_fails(built_by_make):
    built_by_make.ticket("01")
    built_by_make.script(worker="git rm -q src/b")
    built_by_make.commit()
    assert built_by_make.run().outcomes == {"01": "failed"}


@pytest.mark.parametrize(
    "work", ["git mv src/b src/c", "git rm -q src/b", "sed -i 's|(wildcard src/.)|(wildcard src/a)|' Makefile"]
)
def test_old_build_output_hides_no_rename_deletion_or_change_of_rules(built_by_make, work):
    lane = LaneChecker(built_by_make)
    assert lane.is_green()
    assert run_script(work, built_by_make.root)
    assert not lane.is_green()


# It rebuilds a page only when that is missing, and `setup` only ever adds what the list names.
CARELESS_BUILD = """
mkdir -p target .cache
for file in src/*; do [ -e "target/${file#src/}" ] || cp "$file" target/; done
[ -e .cache/limit ] || cp limit .cache/
for name in $(cat target/*); do test -e "target/$name"; test -e "node_modules/$name"; done
test "$(cat .cache/limit)" != 0
"""
CARELESS_SETUP = "mkdir -p node_modules; for name in $(cat wanted); do touch node_modules/$name; done"


def write_careless_project(project, rng):
    project.write(".gitignore", "target/\nnode_modules/\n.cache/\n")
    project.write("build.sh", CARELESS_BUILD)
    project.write("wanted", "".join(f"{name}\n\n\n" for name in "abcdef"))
    project.write("limit", "1\n")
    for n, name in enumerate("abcdef"):
        project.write(f"src/{name}", rng.choice("abcdef") + "\n" * (n + 1))
    project.configure(setup=CARELESS_SETUP, check="sh -e build.sh")


def random_change(rng, n):
    one, other = rng.sample("abcdef", 2)
    changes = [
        *(f"echo {other} > src/{one}", f"echo missing > src/{one}", f"rm -f src/{one}", f"echo {one} > src/new{n}"),
        *(f"mv src/{one} src/{one}{n} || true", f"sed -i s/{one}// wanted", "echo 0 > limit"),
    ]
    return f"{rng.choice(changes)}; echo {n} > t0{n}.txt"


def test_whatever_stale_output_the_build_leaves_every_landed_commit_passes_in_a_fresh_clone(project):
    rng = random.Random(0)
    write_careless_project(project, rng)
    for n in range(1, 9):
        project.ticket(f"0{n}")
        project.script({f"worker:0{n}": random_change(rng, n), "resolver": "exit 1"})
    project.configure(follow_ups=0, judge=False, keep_going=True, lanes=2)
    project.commit()

    outcomes = project.run("-j2").outcomes

    assert {"accepted", "failed"} <= set(outcomes.values()) and not project.ledger("Prove")
    for commit in project.git("rev-list", "--first-parent", "main").split():
        assert is_green_in_a_clone(project, commit, f"{CARELESS_SETUP}; sh -e build.sh"), commit


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_whatever_stale_output_the_build_leaves_a_lane_agrees_with_a_fresh_clone(project, seed):
    rng = random.Random(seed)
    write_careless_project(project, rng)
    lane = LaneChecker(project)
    assert lane.is_green()
    results = set()
    for n in range(1, 9):
        assert run_script(random_change(rng, n), project.root)
        is_green = lane.is_green()
        commit = project.git("rev-parse", "HEAD")
        assert is_green == is_green_in_a_clone(project, commit, f"{CARELESS_SETUP}; sh -e build.sh"), commit
        results.add(is_green)
        if not is_green:
            project.git("reset", "-q", "--hard", "HEAD^")
    assert results == {True, False}


def test_a_requirement_that_is_dropped_is_missed_by_real_pip_too(project):
    (project.root / "wheels").mkdir()
    with zipfile.ZipFile(project.root / "wheels/rounding-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("rounding.py", "")
        wheel.writestr("rounding-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: rounding\nVersion: 1\n")
        wheel.writestr("rounding-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("rounding-1.dist-info/RECORD", "")
    pip = f"PYTHONPATH={os.pathsep.join(site.getsitepackages())} python -m pip --python .venv/bin/python"
    install = f"{pip} install -q --no-index -f wheels -r deps/requirements-dev.txt"
    project.configure(setup=f"python -m venv --without-pip .venv; {install}", follow_ups=0, lanes=1)
    project.configure(check=".venv/bin/python -c 'import rounding'")
    project.write(".gitignore", ".venv/\n")
    project.write("deps/requirements-dev.txt", "rounding\n")
    project.ticket("01")
    project.script(worker="echo '# unused' > deps/requirements-dev.txt")
    project.commit()
    result = project.run()
    assert result.outcomes == {"01": "failed"} and "import rounding" in result.ticket("01")["reason"], result


@pytest.mark.skipif(not shutil.which("npm", path="/usr/bin:/bin"), reason="it needs npm")
def test_what_an_npm_script_built_for_a_deleted_module_is_gone(project, monkeypatch):
    scripts = {"prepare": "mkdir -p out && cp lib/*.js out/"}
    project.write("package.json", json.dumps({"name": "till", "version": "1.0.0", "scripts": scripts}))
    project.write("lib/main.js", "require('./tax')\n")
    project.write("lib/tax.js", "")
    project.write(".gitignore", "out/\npackage-lock.json\n")
    project.configure(setup="npm install --offline --no-audit", check="node out/main.js", follow_ups=0, lanes=1)
    monkeypatch.setenv("npm_config_update_notifier", "false")
    project.ticket("01")
    project.script(worker="git rm -q lib/tax.js")
    project.commit()
    result = project.run()
    assert result.outcomes == {"01": "failed"} and "node out/main.js" in result.ticket("01")["reason"], result


@pytest.fixture
def misled(project):
    """The user has declared a cache wrongly, so the check passes only on what the baseline built."""
    project.write(".gitignore", "target/\n")
    project.write("pages.list", "home\nhelp\n")
    project.check("for page in $(cat pages.list); do put target/$page built; done; test -e target/help")
    project.ticket("01")
    project.configure(lanes=1, caches=["target/"])
    project.script(worker="put pages.list home; put t01.txt")
    project.commit()
    return project


def test_a_last_commit_that_is_red_when_cold_fails_the_run_until_it_is_mended(misled):
    for _ in range(2):
        result = misled.run()
        assert result.code == 1 and "main is red in a fresh worktree" in result.json["reason"], result
    misled.write("pages.list", "help\n")
    misled.commit()
    assert (misled.run().code, len(misled.calls("worker"))) == (0, 1)


def test_that_red_goes_to_the_fix_worker_whose_work_is_tested_cold(misled):
    misled.script(fixer=["put pages.list other", "put pages.list help"])
    result = misled.run(review=True)
    assert result.code == 0, result
    first, second = misled.calls("fixer")
    assert "In a fresh clone" in first["prompt"] and "was not accepted" in second["prompt"]
    assert is_green_in_a_clone(misled, "main", "sh check.sh")


def test_the_proof_runs_beside_the_review_and_only_once(project):
    project.write(".gitignore", "target/\n")
    project.check("if [ -e t01.txt ] && [ ! -e target ]; then signal proving; await reviewing; fi; put target/x y")
    project.ticket("01")
    project.ticket("02", status="needs-info")
    project.configure(caches=["target/"])
    project.script(reviewer="signal reviewing; await proving")
    project.commit()
    for _ in range(2):
        result = project.run(review=True)
        assert (result.code, result.json["review"]["verdict"]) == (3, "SHIP"), result
        assert len(project.ledger("CommandStarted")) == 3


def test_what_a_hook_builds_before_the_merge_does_not_mislead_the_check(built_by_make):
    project = built_by_make
    project.ticket("01")
    project.configure(follow_ups=1)
    project.hook("pre-commit", "make -s test")
    project.script(worker=["make -s test; git rm -q src/b; commit", "put note.txt; commit"])
    project.commit()
    assert project.run().outcomes == {"01": "failed"}


def test_a_change_to_a_script_that_the_check_names_is_tested_cold(project):
    project.write(".gitignore", "target/\n")
    project.write("build.sh", "mkdir -p target; touch target/a target/b\n")
    project.configure(check="sh build.sh; test -e target/b")
    lane = LaneChecker(project)
    assert lane.is_green()
    project.write("build.sh", "mkdir -p target; touch target/a\n")
    assert not lane.is_green()


def test_after_a_red_proof_no_other_ticket_is_blamed(misled):
    misled.ticket("02")
    misled.commit()
    assert misled.run(path="feature/01-part.md").code == 1
    assert (misled.run().code, misled.calls("worker:02")) == (2, [])


def test_the_proof_and_its_fixes_are_held_to_the_last_tickets_validation(misled):
    misled.check("for page in $(cat pages.list); do put target/$page built; done")
    misled.ticket("01", validation="test -e target/help")
    misled.script(fixer=["put other.txt", "put pages.list help"])
    misled.commit()
    result = misled.run(review=True)
    assert (result.code, len(misled.calls("fixer"))) == (0, 2), result
    assert is_green_in_a_clone(misled, "main", "sh check.sh; test -e target/help")


@pytest.mark.parametrize("flags", [(), ("--eager",)])
def test_the_final_test_runs_the_validation_of_every_landed_ticket(misled, flags):
    misled.check("for page in $(cat pages.list); do put target/$page built; done")
    misled.ticket("01", validation="test -e target/help")
    misled.ticket("02", "01")
    misled.script({"worker:02": "put t02.txt"})
    misled.configure(follow_ups=0)
    misled.commit()
    result = misled.run(*flags)
    assert result.code != 0 and "test -e target/help" in result.out, result


@pytest.mark.local_only("a cluster's machine installs again after any write")
def test_a_run_installs_once_in_a_lane_though_the_check_adds_to_the_install(project):
    project.write(".gitignore", "deps/\n")
    count = f'basename "$PWD" >> {project.stage}/setups'
    project.configure(setup=f"mkdir -p deps; touch deps/lib; {count}", setup_inputs=["wanted"], lanes=1)
    project.check("test ! -e deps/added; test -e deps/lib; put deps/added")
    project.ticket("01")
    project.ticket("02", "01")
    project.commit()
    result = project.run()
    assert (result.code, result.json["notices"]) == (0, []), result
    assert (project.stage / "setups").read_text().split().count("lane-1") == 1


@pytest.mark.parametrize(
    ("write", "setups"), [(":", 1), ("put deps/added", 1), ("echo x >> deps/deep/lib", 3), ("rm deps/deep/lib", 3)]
)
def test_an_install_is_kept_only_as_setup_made_it(project, write, setups):
    project.write(".gitignore", "deps/\n")
    project.configure(setup="mkdir -p deps/deep; echo 1 > deps/deep/lib", setup_inputs=["wanted"])
    project.check(f'test ! -e deps/added; test "$(cat deps/deep/lib)" = 1; {write}')
    lane = LaneChecker(project)
    for n in range(3):
        project.write(f"t{n}.txt", "")
        assert lane.is_green()
    assert lane.setups == setups


def test_a_write_to_a_cache_does_not_spoil_an_install(project):
    project.write(".gitignore", "deps/\ntarget/\n")
    setup = "mkdir -p deps target; touch deps/lib target/out"
    project.configure(setup=setup, setup_inputs=["wanted"], caches=["target/"])
    project.check("echo more >> target/out")
    lane = LaneChecker(project)
    for n in range(3):
        project.write(f"t{n}.txt", "")
        assert lane.is_green()
    assert lane.setups == 1


def test_a_lane_is_cleaned_of_a_directory_that_cannot_be_written(project):
    project.write(".gitignore", "modules/\n")
    project.configure(setup="mkdir modules; touch modules/lib; chmod -R a-w modules")
    project.ticket("01")
    project.commit()
    assert project.run().code == 0
    project.assert_tidy()


def test_a_candidates_new_attributes_reach_the_files_that_it_does_not_change(project):
    project.write("data/rows.csv", "a\n")
    project.ticket("01")
    project.configure(follow_ups=0)
    project.check('[ "$(cat data/rows.csv)" = a ]')
    project.script(worker="put .gitattributes '*.csv text eol=crlf'; git add .gitattributes; git commit -qm Attributes")
    project.commit()

    assert project.run().outcomes == {"01": "failed"}
    assert {setback["cause"] for setback in project.ledger("Setback")} == {"red"}

"""Any top-level line that fails is red, and the rest of the shell's language works as ever."""

import shutil
import subprocess

import pytest

from frontier.jobs.script import command_line

RED = [
    "false && true\necho after",
    "! true\necho after",
    "true &&\n  false &&\n  true\necho after",
    "false \\\n  && true  # why\n\n# more\necho after\n",
    "cat <<END && false && true\nfi\nEND\necho after",
    "set +e\nfalse && true\nset -e\n! true\necho after",
    "if true; then\n  false && true\nfi\necho after",
    "! { echo found; false; } | grep -q found",
    "! false; false; echo after",
    "! false; false; true\necho after",
    "! echo 'a; b' | grep -q ';' && true  # c; d\necho after",
    "! seq 200000 | grep -q 5  # cut off\necho after",
    "cd / && ! { echo found; false; } | grep -q found",
    "true; ! { echo found; false; } | grep -q found\necho after",
    "false || ! { echo found; false; } | grep -q found\necho after",
    "! false && \\\n  ! { echo found; false; } | grep -q found && echo after",
    "true &&  # why\n  # more\n  ! { cat; false; } <<END | grep -q found\nfound\nEND\necho after",
]
GREEN = {
    "false && true || echo b\necho c": "b\nc\n",
    "if false && true\nthen\n  echo a\nfi\necho b": "b\n",
    "for n in 1 2; do\n  [ $n = 2 ] && echo $n\ndone\necho end": "2\nend\n",
    "while ! true; do\n  :\ndone\necho end": "end\n",
    "cat <<'END'\na && b\n! c\nEND\necho d": "a && b\n! c\nd\n",
    "echo 'a &&\nb!'\necho c": "a &&\nb!\nc\n",
    "true && echo a \\\n  b\necho c": "a b\nc\n",
    "set +e\n(exit 7) && true\nrc=$?\necho $rc": "7\n",
    "f() {\n  false && true\n  echo in\n}\nf": "in\n",
    "case a in\n  a) true && echo a ;;\nesac\necho b": "a\nb\n",
    "set -- x\nv=$(\n  true && echo v\n)\necho $v $1": "v x\n",
    "false && true &\nwait\n! false\necho end": "end\n",
    "! true || kept=yes\necho $kept": "yes\n",
    "! false  # ; echo no\necho end": "end\n",
    "cd / && ! { echo clean; false; } | grep -q found && echo end": "end\n",
    "! v=$(echo a; false)\ntrue && ! w=$(echo b; false) && echo $v $w": "a b\n",
    "(exit 7) || ! test $? != 7 && echo end": "end\n",
    "[ ! -f absent ] && echo ! 'a && ! b' c! d  # ; ! e": "! a && ! b c! d\n",
    "cat <<END &&\n! a; ! b\nEND\n! false\necho end": "! a; ! b\nend\n",
    "true && exit 0\nif (": "",
}
BASH_RED = [
    "false | cat\necho after",
    "! false && false | cat\necho after",
    "true && ! false\nfalse | cat\necho after",
    "if true && ! false | cat; then exit 1; fi\necho after",
    "false | while read line; do :; done\necho after",
    "[[ -f never-built ]]\necho after",
    "(( 1 == 2 ))\necho after",
    "{ true; } < never-built\necho after",
    "shopt -s extglob\necho !(x) > /dev/null\nfalse && true\necho after",
]
BASH_GREEN = {
    "[[ -d / ]]\n(( 1 == 1 ))\necho end": "end\n",
    "set +o pipefail\n(exit 4) | true\necho ${PIPESTATUS[0]}": "4\n",
    "set +o pipefail\n! false\nfalse | cat\necho end": "end\n",
    "[[ -d / && ! -f absent ]] && (( 1 && ! 0 )) && echo end": "end\n",
    "true && ! [[ -d / && -f absent ]] && echo end": "end\n",
    "true last\necho $_": "last\n",
}


def runner(path, env=None):
    return lambda script: subprocess.run(command_line(script, env or {}, path), capture_output=True, text=True)


@pytest.fixture(params=["bash", "bash-3.2", "sh"])
def run(request, tmp_path, machine_env):
    """macOS's bash is tried where a program called bash-3.2 is on PATH."""
    if request.param != "sh":
        if not (shell := shutil.which(request.param, path=machine_env["PATH"])):
            pytest.skip(f"{request.param} is not installed")
        (tmp_path / "bash").symlink_to(shell)
    return runner(str(tmp_path))


@pytest.mark.parametrize("run", ["bash", "bash-3.2"], indirect=True)
def test_pipelines_and_the_tests_of_bash_are_red_too(run):
    for script in [*BASH_RED, "false | cat"]:
        done = run(script)
        assert done.returncode == 1 and "after" not in done.stdout, script
    for script, printed in BASH_GREEN.items():
        done = run(script)
        assert (done.returncode, done.stdout, done.stderr) == (0, printed, ""), script


@pytest.mark.parametrize("run", ["bash", "sh"], indirect=True)
def test_a_failure_inside_a_substitution_is_red(run):
    assert run("v=$(false; echo done)").returncode == 1


def test_the_variables_that_macos_takes_from_its_shells_are_set_again():
    """The shell is started without the variable, as on macOS."""
    done = runner("/usr/bin:/bin", {"DYLD_LIBRARY_PATH": "/opt/it's here"})("printenv DYLD_LIBRARY_PATH")
    assert done.stdout == "/opt/it's here\n"


def test_a_failing_line_ends_the_script_and_is_named(run):
    for script in RED:
        done = run(script)
        assert done.returncode == 1 and "after" not in done.stdout, script
    assert run("true\n! true\ntrue").stderr == "Line 2 failed.\n"


def test_the_rest_works_as_ever(run):
    for script, printed in GREEN.items():
        done = run(script)
        assert (done.returncode, done.stdout, done.stderr) == (0, printed, ""), script


def test_a_setup_is_as_strict_and_is_shown_as_it_was_written(project):
    setup = "test -f absent && echo found\necho installed"
    project.configure(setup=setup)
    project.ticket("01")
    project.commit()
    result = project.run()
    assert result.code == 2 and "frontier_failed" not in result.err, result
    assert {record["command"] for record in project.ledger("CommandStarted")} == {setup}

"""On GitLab the push token pushes and the job's token stays from agents, however the runner lays out the checkout."""

import contextlib
import shutil

import pytest

from support.ci import BRANCH, JOB_TOKEN, ROOT, GitLab, with_job_token

OLD_EXAMPLE = ROOT / "tests/support/gitlab-ci-0.2.0.yml"
LOOKS_FOR_THE_TOKEN = """{
    env
    git ls-remote --get-url origin
    git config --list
    printf 'url=%s\\n' "$(git config remote.origin.url)" | git credential fill || :
    checkout=$(git rev-parse --absolute-git-dir)/../../..
    grep -rs gitlab-ci-token "$checkout" "$checkout.tmp" || :
} > "$STAGE/seen"
put t01.txt; commit"""


@pytest.fixture
def serve(project, tmp_path):
    project.ticket("01")
    project.configure(follow_ups=0, judge=False)
    project.script(worker=LOOKS_FOR_THE_TOKEN)
    with contextlib.ExitStack() as stack:

        def serve():
            project.commit()
            return stack.enter_context(contextlib.closing(GitLab(project, tmp_path)))

        yield serve


def assert_pushed(ci, done):
    assert (done.code, len(ci.pulls)) == (0, 1), done
    assert "Merge ticket 01" in ci.git("log", BRANCH)
    assert ci.git("for-each-ref", "--format=%(refname:short)").split() == [BRANCH, "main"]


def assert_hidden(project, ci, done):
    seen = (project.stage / "seen").read_text()
    assert f"remote.origin.url={ci.url}/owner/app.git" in seen
    assert JOB_TOKEN not in seen + done.log
    assert "Agents can read" not in done.log


@pytest.mark.parametrize(
    ("pipeline", "variables"),
    [
        pytest.param(GitLab.pipeline, {}, id="the example"),
        pytest.param(OLD_EXAMPLE, {"FF_GIT_URLS_WITHOUT_TOKENS": "true"}, id="an old copy with the flag"),
    ],
)
def test_the_branch_is_pushed_and_no_agent_sees_the_jobs_token(project, serve, pipeline, variables):
    ci = serve()
    ci.pipeline = pipeline

    done = ci.run("--no-review", **variables)

    assert_pushed(ci, done)
    assert_hidden(project, ci, done)


@pytest.mark.parametrize("runner", [(18, 5), (19, 4)], ids=str)
def test_an_old_copy_hides_the_jobs_token_in_the_checkout_and_in_a_submodule(project, serve, tmp_path, runner):
    project.commit()
    project.git("clone", "-q", "--bare", ".", str(tmp_path / "owner/lib.git"))
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(tmp_path / "owner/lib.git"), "lib")
    project.git("config", "--file", ".gitmodules", "submodule.lib.url", "../lib.git")
    ci = serve()
    ci.runner, ci.pipeline = runner, OLD_EXAMPLE

    done = ci.run("--no-review", GIT_SUBMODULE_STRATEGY="normal")

    assert_pushed(ci, done)
    assert_hidden(project, ci, done)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_files_are_pushed_though_the_runner_would_rewrite_the_address(project, serve):
    project.write(".gitattributes", "*.bin filter=lfs\n")
    project.script(worker="put one.bin one; commit")
    ci = serve()
    ci.pipeline = OLD_EXAMPLE
    ci.gitconfig += '[filter "lfs"]\nprocess = git-lfs filter-process\nsmudge = git-lfs smudge %f\nrequired = true\n'

    done = ci.run("--no-review")

    assert_pushed(ci, done)
    assert list(ci.large_files.values()) == [b"one\n"]


def test_a_rule_of_the_users_own_stays_with_a_warning_and_does_not_stop_the_push(project, serve):
    ci = serve()
    ci.gitconfig += f'[url "{with_job_token(ci.url)}/"]\ninsteadOf = {ci.url}/\n'

    done = ci.run("--no-review")

    assert_pushed(ci, done)
    assert JOB_TOKEN in (project.stage / "seen").read_text()
    assert "Agents can read the job's token" in done.log and JOB_TOKEN not in done.log

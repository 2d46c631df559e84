"""On GitLab the push token pushes and the job's token stays from agents, however the runner lays out the checkout."""

import contextlib
import shutil

import pytest

from support.ci import JOB_TOKEN, ROOT, GitLab, with_job_token

BRANCH = "frontier-feature"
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
    ("runner", "pipeline", "variables"),
    [
        pytest.param((19, 4), GitLab.pipeline, {}, id="the example"),
        pytest.param((19, 4), OLD_EXAMPLE, {}, id="an old copy"),
        pytest.param((19, 4), OLD_EXAMPLE, {"FF_GIT_URLS_WITHOUT_TOKENS": "true"}, id="an old copy with the flag"),
        pytest.param((18, 5), OLD_EXAMPLE, {}, id="an old runner"),
    ],
)
def test_the_branch_is_pushed_and_no_agent_sees_the_jobs_token(project, serve, runner, pipeline, variables):
    ci = serve()
    ci.runner, ci.pipeline = runner, pipeline

    done = ci.run("--no-review", **variables)

    assert_pushed(ci, done)
    assert_hidden(project, ci, done)


@pytest.mark.parametrize("runner", [(18, 5), pytest.param((19, 4), marks=pytest.mark.slow)], ids=str)
def test_the_jobs_token_does_not_stay_in_a_submodule(project, serve, tmp_path, runner):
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


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [
        ({"FRONTIER_PUSH_TOKEN": ""}, "set FRONTIER_PUSH_TOKEN"),
        ({"FRONTIER_PUSH_TOKEN": "expired"}, "has expired"),
        ({"FRONTIER_PUSH_TOKEN": JOB_TOKEN}, "`write_repository`"),
        ({"CI_JOB_TOKEN": "wrong"}, "may read the repository"),
    ],
)
def test_a_token_that_will_not_do_is_found_before_any_agent_is_paid(project, serve, variables, remedy):
    done = serve().run("--no-review", **variables)

    assert (done.code, remedy in done.log, project.calls()) == (2, True, []), done

"""A job that is set up wrongly is refused before any agent is paid."""

import pytest

from frontier.ci import remote
from frontier.ci.steps.build import build_feature
from frontier.ci.steps.preflight import check_push_token
from frontier.ci.steps.start import start_job
from frontier.errors import Refusal
from frontier.forge import github
from frontier.forge.token_transport import TokenTransport
from support.ci import JOB_TOKEN, TOKEN, GitHub, GitLab

LEFT_TOKEN = ["config", "http.https://a.test/.extraheader", "AUTHORIZATION: basic x"]


@pytest.mark.parametrize(
    ("kind", "given", "remedy"),
    [
        (GitHub, {"token": ""}, "check the input `token`"),
        (GitHub, {"settings": [LEFT_TOKEN]}, "persist-cred"),
        (GitHub, {"deadline": "300"}, "a time with its unit"),
        (GitLab, {"FRONTIER_PUSH_TOKEN": JOB_TOKEN}, "`write_repository`"),
        (GitLab, {"CI_JOB_TOKEN": "wrong"}, "may read the repository"),
    ],
)
def test_a_refusal_in_any_step_fails_the_job_and_runs_no_agent(project, serve, kind, given, remedy):
    project.ticket("01")

    done = serve(kind).run(**given)

    assert (done.code, remedy in done.log, project.calls()) == (2, True, []), done


@pytest.fixture
def ci(serve, monkeypatch):
    """A job's checkout and variables, for calling its steps in this process."""
    ci = serve(GitHub)
    ci.boot(f"{ci.url}/owner/app")
    monkeypatch.chdir(ci.checkout)
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")
    variables = {"REMOTE": f"{ci.url}/owner/app.git", "TOKEN": TOKEN, "FEATURE": "feature", "BASE": "main"}
    for name, value in (variables | {"DIR": str(ci.machine / "frontier")}).items():
        monkeypatch.setenv(f"FRONTIER_CI_{name}", value)
    yield ci
    remote._no_hooks_flags.cache_clear()


@pytest.mark.parametrize(
    ("name", "value", "code", "remedy"),
    [
        ("TOKEN", "", "ci-no-token", "set FRONTIER_PUSH_TOKEN"),
        ("TOKEN", "expired", "ci-cannot-push", "has expired, or may not write here"),
        ("TOKEN", JOB_TOKEN, "ci-cannot-push", "has expired, or may not write here"),
        ("BRANCH", "main", "ci-bad-branch", "a branch of its own"),
        ("ARGS", "'open", "ci-bad-args", "as for a shell"),
    ],
)
def test_each_wrong_variable_has_its_own_remedy(ci, monkeypatch, name, value, code, remedy):
    monkeypatch.setenv(f"FRONTIER_CI_{name}", value)

    with pytest.raises(Refusal) as refusal:
        check_push_token()
        start_job()
        build_feature()

    (problem,) = refusal.value.problems
    assert problem.code == code and remedy in problem.remedy


def test_a_token_that_may_not_open_a_pull_request_is_an_error_with_the_servers_answer(ci):
    forge = github.GitHub(TokenTransport(f"{ci.url}/api", JOB_TOKEN), "owner/app")
    with pytest.raises(Refusal, match=r"403.*a token that may write"):
        forge.open_pull_request("cart", "main", "Cart", "Body", draft=False)

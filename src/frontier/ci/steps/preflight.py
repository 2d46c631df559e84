"""The step that finds an unusable token before any agent is paid."""

import os

import click

from frontier.ci import remote
from frontier.ci.remote import RemoteError
from frontier.errors import Problem, Refusal


def check_push_token() -> None:
    """Refuse unless the remote would accept a push with the token. Nothing is pushed."""
    if not os.environ.get("FRONTIER_CI_TOKEN", "").strip():
        remedy = "On GitLab, set FRONTIER_PUSH_TOKEN for this job's environment. On GitHub, check the input `token`."
        raise Refusal(Problem("There is no token to push with.", remedy, "FRONTIER_CI_TOKEN", code="ci-no-token"))
    try:
        remote.push("HEAD:refs/frontier/preflight", "--dry-run")
    except RemoteError as error:
        what = "No run is started, as it could not be pushed:"
        raise Refusal(Problem(what, remote.explain_push_error(error), code="ci-cannot-push")) from None
    click.echo("The token may push.")

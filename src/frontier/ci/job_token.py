"""Taking GitLab's job token out of the checkout's git settings, which every agent's worktree shares."""

import os
from pathlib import Path

from frontier.ci.remote import USER, git
from frontier.ci.runner import warn
from frontier.errors import Problem, Refusal


def remove_from_checkout() -> None:
    """Remove the job's token from the checkout's git config, and keep the runner's addresses and rewriting rules."""
    token = os.environ.get("CI_JOB_TOKEN")
    if not token:
        return
    credentials = os.fsencode(f"{USER}:{token}@")
    for file in _config_files():
        try:
            settings = file.read_bytes()
            if credentials in settings:
                file.write_bytes(settings.replace(credentials, b""))
        except OSError as error:
            what = f"The job's token cannot be taken out of this file, where agents would see it: {error.strerror}."
            remedy = 'Give the job FF_GIT_URLS_WITHOUT_TOKENS: "true".'
            raise Refusal(Problem(what, remedy, str(file), code="ci-job-token-not-removable")) from None
    if token in git("config", "--list"):
        warn(
            "Agents can read the job's token, from a git setting that the runner did not make. Unless `setup` needs "
            "it, take it out: `git config --list --show-origin` shows where it is."
        )


def _config_files() -> set[Path]:
    """Return the checkout's own config files, those that they include, and the same for each submodule."""
    submodules = git("submodule", "foreach", "--quiet", "--recursive", r'printf "%s\0" "$PWD"', check=False)
    files = set()
    for checkout in (git("rev-parse", "--show-toplevel"), *submodules.split("\0")[:-1]):
        listing = git("-C", checkout, "config", "--local", "--includes", "--list", "--show-origin", "--name-only", "-z")
        origins = listing.split("\0")[:-1:2]
        files |= {Path(checkout, origin.removeprefix("file:")) for origin in origins}
    return files

"""Finding a feature's work on other branches, so that it is not built a second time by mistake."""

import shlex
from collections.abc import Sequence

from frontier.errors import Problem
from frontier.git.repo import Repo
from frontier.model.assignments import FILE_TRAILER, TICKET_TRAILER, file_in_trailer
from frontier.model.tickets import Feature
from frontier.presence.survey import Survey
from frontier.text import join_items, one_line
from frontier.workspace.path_policy import path_in_checkout


async def find_work_elsewhere(repo: Repo, feature: Feature, survey: Survey, branch: str) -> dict[str, list[str]]:
    """Return, by local branch, the open tickets in scope that have landed there and never on the surveyed one."""
    if survey.runs and survey.runs[0].started.branch == branch and survey.runs[0].landings:
        return {}  # the user has chosen this branch already
    landed_here = {delivery.ticket for delivery in survey.present}
    landed_here |= {
        id
        for id, deliveries in survey.missing.items()
        if any(delivery.merge and delivery.merge.id in survey.ancestry.commits for delivery in deliveries)
    }
    scope = set(feature.scope) - landed_here
    files = {path_in_checkout(repo, t.path): t.id for t in feature.tickets if t.id in scope and t.state.is_open}
    if not files or not survey.ancestry.tip:
        return {}
    found: dict[str, list[str]] = {}
    for merge, other in await list_merges_elsewhere(repo, feature.name, survey.ancestry.tip):
        file = file_in_trailer(repo.objects.commit(merge).trailer(FILE_TRAILER))
        if file in files:
            found.setdefault(other, []).append(files[file])
    return found


async def list_merges_elsewhere(repo: Repo, name: str, tip: str) -> list[tuple[str, str]]:
    """Return the merges of a feature or a goal that a tip lacks, each with a local branch that has it."""
    search = ("--merges", "--fixed-strings", f"--grep={TICKET_TRAILER}: {one_line(name)}/")
    branches = ("--exclude=frontier/*/*", "--branches", f"^{tip}")
    rows = await repo.run_text("log", "--no-show-signature", "--format=%H %S", *search, *branches, "--")
    pairs = (row.split(" ") for row in rows.splitlines())
    return [(merge, other.removeprefix("refs/heads/")) for merge, other in pairs]


def explain(found: dict[str, list[str]], branch: str, command: Sequence[str]) -> list[Problem]:
    """Return a problem for each branch that has such work. `command` is the one that would run the feature."""
    problems = []
    for other, ids in found.items():
        what = f"Ticket {join_items(sorted(set(ids)))} has landed on the branch {other}, and not on {branch}."
        there = shlex.join([*command, "--branch", other])
        remedy = f"To build it again here, give --branch {shlex.quote(branch)}. To carry on there: {there}"
        problems.append(Problem(what, remedy, code="landed-elsewhere"))
    return problems

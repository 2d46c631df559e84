"""Imports a feature from GitHub Issues."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from frontier import config
from frontier.errors import Problem, Refusal
from frontier.forge.github_issues import GitHubRepository, Issue, Milestone, NotReadable
from frontier.importers import quoting
from frontier.importers.destination import Destination
from frontier.importers.github_blockers import BlockerFinder
from frontier.importers.github_status import decide_status
from frontier.importers.ticket import ImportedTicket
from frontier.text import join_items, one_line, pluralize, printable


@dataclass(frozen=True)
class IssueFilter:
    """The filters that an issue must all match to be imported."""

    parent: int | None = None
    labels: tuple[str, ...] = ()
    milestone: str | None = None


def import_issues(directory: Path, repo: str | None, selection: IssueFilter) -> str:
    """Write a ticket in `directory` for each selected issue, and return the report for the user."""
    destination = Destination(directory)
    trusted_bots = config.load(destination.project).trusted_bots
    repository = GitHubRepository(repo)
    notes: list[str] = []
    parent = repository.get(f"/issues/{selection.parent}", Issue) if selection.parent else None
    issues = _select_issues(repository, selection, parent, notes)
    finder = BlockerFinder(repository, issues, destination.vocabulary)
    source = f"{repository.url}/issues/"
    prefix = "" if _is_only_remote(repository, destination.project) else repository.name
    tickets = []
    for issue in issues:
        is_trusted = issue.state != "closed" and repository.has_trusted_author(issue, trusted_bots)
        state, status = decide_status(issue, destination.vocabulary, destination.triage_words, is_trusted)
        document = quoting.parse(issue.body or "")
        boxes = quoting.read_criteria(document)
        # The reader holds an open ticket whose boxes are all ticked, which would let the text set the status.
        body = quoting.quote_body(
            document, boxes, ticks=not (state.is_open and all(box.ticked for box in boxes if box.box))
        )
        number = str(issue.number)
        tickets.append(
            ImportedTicket(
                source + number, number, issue.title, status, finder.find_blockers(issue), body, f"{prefix}#{number}"
            )
        )
    if not finder.has_links:
        notes.append("This host gives no blocked-by links, so blockers come only from the issues' bodies.")
    names = (prefix, repository.name.casefold())
    destination.read_existing(
        source, {f"{name.casefold()}#{n}": f"{source}{n}" for n in finder.known for name in names}
    )
    documents = {}
    if parent and parent.body:
        documents = _spec_document(parent, repository.has_trusted_author(parent, trusted_bots), notes)
    if repository.unknown_permissions:
        notes.append(
            f"GitHub did not tell the permission of {pluralize(repository.unknown_permissions, 'author')}, so they "
            "have no standing. It tells only a login that may write to the repository."
        )
    return destination.add(tickets, notes, documents)


def _select_issues(
    repository: GitHubRepository, selection: IssueFilter, parent: Issue | None, notes: list[str]
) -> list[Issue]:
    """Fetch the selected issues, lowest number first, and append to `notes` what the user should know."""
    milestone = _find_milestone(repository, selection.milestone) if selection.milestone else None
    candidates = _fetch_descendants(repository, parent) if parent else []
    if not candidates:
        candidates = repository.get_all(
            "/issues",
            list[Issue],
            state="all",
            direction="asc",  # so that an issue opened meanwhile does not shift the pages
            labels=",".join(label for label in selection.labels if "," not in label),
            milestone=str(milestone or ""),
            since=parent.created_at if parent else "",
        )
        if parent:
            candidates = [issue for issue in candidates if _names_parent(issue, parent)]
            notes.append(f"#{parent.number} has no sub-issues, so these are the issues that name it as their parent.")
    wanted = {label.casefold() for label in selection.labels}
    candidates = [
        issue
        for issue in candidates
        if not issue.pull_request
        and wanted <= {label.name.casefold() for label in issue.labels}
        and (not milestone or (issue.milestone and issue.milestone.number == milestone))
    ]
    if foreign := [f"{issue.repository}#{issue.number}" for issue in candidates if not repository.has_issue(issue)]:
        notes.append(f"Left out, as they are in other repositories: {join_items(foreign)}.")
    issues = {issue.number: issue for issue in candidates if repository.has_issue(issue)}
    if not issues:
        if foreign:
            remedy = (
                f"Its sub-issues are in other repositories: {join_items(foreign)}. Give --repo with --label instead."
            )
        else:
            remedy = "Check the options against `gh issue list --state all`."
        raise Refusal(Problem(f"No issue of {repository.name} matches.", remedy, code="no-matching-issues"))
    return [issues[number] for number in sorted(issues)]


def _fetch_descendants(repository: GitHubRepository, parent: Issue) -> list[Issue]:
    """Fetch an issue's sub-issues at every depth."""
    try:
        children = repository.get_all(f"/issues/{parent.number}/sub_issues", list[Issue])
    except NotReadable:
        if parent.has_sub_issues:
            raise
        return []
    parents = [child for child in children if child.has_sub_issues and repository.has_issue(child)]
    return children + [issue for child in parents for issue in _fetch_descendants(repository, child)]


def _names_parent(issue: Issue, parent: Issue) -> bool:
    """Return whether the issue's body says that it is a part of `parent`."""
    name = rf"(?:#{parent.number}|(?:[^][\n]{{0,300}}\]\()?{re.escape(parent.html_url)})\b"
    lead = r"^\W{0,8}(?:part of|parent(?: issue| prd| epic)?)\W{1,12}"
    return issue.number != parent.number and bool(re.search(lead + name, issue.body or "", re.I | re.M))


def _find_milestone(repository: GitHubRepository, given: str) -> int:
    """Return the number of the milestone with the given title or number."""
    milestones = repository.get_all("/milestones", list[Milestone], state="all")
    numbers = {str(m.number): m.number for m in milestones} | {m.title.casefold(): m.number for m in milestones}
    if given.casefold() not in numbers:
        titles = join_items([one_line(milestone.title, 60) for milestone in milestones])
        what = f'{repository.name} has no milestone "{one_line(given, 60)}".'
        raise Refusal(
            Problem(what, f"It has: {titles}." if titles else "Use --label or --parent.", code="unknown-milestone")
        )
    return numbers[given.casefold()]


def _spec_document(parent: Issue, is_trusted: bool, notes: list[str]) -> dict[str, str]:
    """Return the parent issue as spec.md, if its author is trusted.

    Agents take a spec as settled, and a spec cannot be held as a ticket can.
    """
    if not is_trusted:
        notes.append(f"The text of #{parent.number} was not saved as spec.md, as its author has no standing.")
        return {}
    return {"spec.md": f"# {one_line(parent.title, 300)}\n\nFrom {parent.html_url}\n\n{printable(parent.body or '')}\n"}


def _is_only_remote(repository: GitHubRepository, project: Path) -> bool:
    """Return whether every git remote of the project is this repository.

    Pushed anywhere else, a bare "Closes #12" would close another repository's issue.
    """
    if not project.is_dir():
        return False
    remotes = subprocess.run(["git", "remote", "-v"], cwd=project, capture_output=True, text=True, errors="replace")
    lines = remotes.stdout.splitlines()
    return bool(lines) and all(re.search(rf"(?i)[/:]{re.escape(repository.name)}(\.git)?/? \(", line) for line in lines)

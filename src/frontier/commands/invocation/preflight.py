"""Everything that would spoil a run, found before any agent is paid. Each function returns all that it finds."""

import asyncio
import re
from collections.abc import Mapping

from frontier.agents.protocol import Agent
from frontier.agents.registry import find_installed
from frontier.config import FILE, Config
from frontier.errors import Problem
from frontier.git import snapshots
from frontier.git.branches import Target
from frontier.git.objects import is_link
from frontier.git.repo import MIN_GIT_VERSION, Repo
from frontier.text import join_items
from frontier.workspace import patterns
from frontier.workspace.path_policy import PathPolicy

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_OWN_VENV = (
    'Give each worktree its own environment: setup = "python3 -m venv .venv && .venv/bin/pip install -e ." '
    "with .venv/bin in `check`."
)
_UNSEEN_BY_GIT = (
    "If `git ls-files` spells the name in another way, rename it to that. If it is in a submodule or another "
    "repository, add it to this one's .gitignore."
)


async def landing_problems(repo: Repo, config: Config, target: Target) -> list[Problem]:
    """Return the problems with what every landing needs: a branch, a git that can commit, and a check."""
    with_branch, with_git = await asyncio.gather(
        branch_problems(repo, target), git_problems(repo, target.is_at_checkout)
    )
    return [*with_branch, *with_git, *check_problems(config), *await results_problems(repo, config, target.tip)]


async def git_problems(repo: Repo, uses_checkout: bool = True) -> list[Problem]:
    """Return the problems with git: an operation in progress in the checkout, an old version, or no identity."""
    version, *identities = await asyncio.gather(
        repo.run_text("version"),
        *(
            repo.run_or_empty("-c", "user.useConfigOnly=true", "var", f"GIT_{who}_IDENT")
            for who in ("AUTHOR", "COMMITTER")
        ),
    )
    problems = [
        Problem(
            f"A {what} is in progress.",
            f"Finish it, or run `git {what} --abort`.",
            str(repo.root),
            code="git-operation-in-progress",
        )
        for name, what in _UNDER_WAY.items()
        if uses_checkout and (repo.git_dir / name).exists()
    ]
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < MIN_GIT_VERSION:
        problems.append(
            Problem(f"This is {version}.", "Install git {}.{} or newer.".format(*MIN_GIT_VERSION), code="git-too-old")
        )
    if not all(identities):
        remedy = 'Run `git config --global user.name "Your Name"` and `git config --global user.email you@example.com`.'
        problems.append(Problem("git has no identity to commit with.", remedy, code="no-git-identity"))
    return problems


async def branch_problems(repo: Repo, target: Target) -> list[Problem]:
    """Return why work cannot land on the target branch."""
    if not target.tip:
        return [no_commit_problem(repo)]
    if not target.branch:
        return [
            Problem(
                "HEAD is detached.",
                "Check out a branch, or have one made with `frontier run --branch NAME`.",
                code="detached-head",
            )
        ]
    if target.is_new and (why := await _why_name_is_unusable(repo, target.branch)):
        return [Problem(f"{target.branch!r} {why}.", "Choose another.", "--branch", code="bad-branch-name")]
    return []


async def _why_name_is_unusable(repo: Repo, name: str) -> str:
    """Return why git would not make a branch with this name, or ""."""
    if name.startswith("-") or await repo.run_or_empty("check-ref-format", "--branch", name) != name:
        return "is not a valid branch name"
    for other in (await repo.run_text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")).split():
        if other.startswith(f"{name}/") or name.startswith(f"{other}/"):
            return f"cannot stand beside the branch {other}"
    return ""


async def agent_problems(config: Config, agents: Mapping[str, Agent], budget: float | None) -> list[Problem]:
    """Return the problems with the agents: none chosen, one that cannot run, or one that cannot keep a budget."""
    if "" in agents:
        names = find_installed()
        installed = f" (installed here: {', '.join(names)})" if names else ""
        return [
            Problem(
                "No agent is chosen.", f"Run `frontier init`, or pass --agent NAME{installed}.", FILE, code="no-agent"
            )
        ]
    here = () if config.cluster else agents.values()  # a cluster's machines are asked as they join
    problems = [problem for problem in await asyncio.gather(*(agent.find_problem() for agent in here)) if problem]
    if budget is not None and (silent := [name for name, agent in agents.items() if not agent.reports_cost]):
        remedy = "Leave out --budget, or use an agent that does."
        problems.append(
            Problem(
                f"A budget cannot be kept: no cost is reported by {join_items(silent)}.",
                remedy,
                "--budget",
                code="budget-not-measurable",
            )
        )
    return problems


def check_problems(config: Config) -> list[Problem]:
    """Return the problems with the settings `check` and `setup`."""
    if not config.check:
        remedy = 'Run `frontier init`, or pass the command that builds and tests the project: --check "make test".'
        return [Problem("There is no check.", remedy, FILE, code="no-check")]
    if _installs_into_users_python(config.setup):
        return [
            Problem(
                "`setup` would point your own Python environment at each worktree in turn.",
                _OWN_VENV,
                FILE,
                code="setup-repoints-environment",
            )
        ]
    return []


async def results_problems(repo: Repo, config: Config, tip: str) -> list[Problem]:
    """Return the problems with the settings `results` and `known_failures`."""
    if config.known_failures and not config.results:
        what = "Known failures cannot be told from new ones without each test's result."
        remedy = "Set `results`, and do not pass --check. `frontier doctor` prints the lines to add."
        return [Problem(what, remedy, FILE, code="known-failures-need-results")]
    if not config.results or not tip:
        return []
    globs = patterns.from_root(config.results)
    if tracked := [path for path in await repo.list_files(tip) if patterns.match_any(globs, [path])]:
        what = f"`results` names files that are committed: {join_items(tracked)}."
        remedy = "Name only what the check writes, and remove any committed report with `git rm`."
        return [Problem(what, remedy, FILE, code="results-are-tracked")]
    return []


def _installs_into_users_python(setup: str) -> bool:
    """Return whether `setup` makes an editable install outside a venv. Trying it would do the harm."""
    is_editable = re.search(r"(^|[;&|]\s*)(pip3?|python[\d.]* -m pip) install\b[^;&|]*\s(-e|--editable)", setup)
    return bool(is_editable) and "venv" not in setup and "activate" not in setup


def no_commit_problem(repo: Repo) -> Problem:
    remedy = 'Make a first commit; `git commit --allow-empty -m "Start"` will do.'
    return Problem("The repository has no commit yet.", remedy, str(repo.root), code="no-commit")


async def feature_problems(files: PathPolicy, paths: list[str]) -> list[Problem]:
    """Return the feature's files that are neither committed nor ignored, since agents start from the commit."""
    status = await files.repo.status(files.repo.root, *{path.rpartition("/")[0] or path for path in paths})
    ours = set(paths)
    untracked = [path for path in status.untracked if path in ours]
    changed = [path for path in (*status.changed, *status.unmerged) if path in ours or files.is_ticket(path)]
    linked = []
    if status.head:
        linked = [path for path in paths if is_link(files.repo.objects.entry(status.head, path))]
    outside = sorted((files.ignored & ours) - {*untracked, *changed})
    remedies = {
        "Not named in UTF-8": ([ascii(path) for path in paths if re.search("[\udc80-\udcff]", path)], "Rename it."),
        "Committed as a link out of the repository": (linked, "Commit the file itself, or have git ignore the link."),
        "Not committed": (untracked, "Commit the feature, or add it to .gitignore to keep it out of git."),
        "Changed since the last commit": (changed, "Commit the change, or take it back."),
        "Neither in the last commit nor ignored by git": (
            await _filter_not_ignored(files.repo, outside),
            _UNSEEN_BY_GIT,
        ),
    }
    return [
        Problem(f"{what}: {join_items(listed)}.", remedy, code="feature-not-committed")
        for what, (listed, remedy) in remedies.items()
        if listed
    ]


async def _filter_not_ignored(repo: Repo, paths: list[str]) -> list[str]:
    if not paths:
        return []
    listing = snapshots.join_with_nul(f"./{path}" for path in paths)  # a leading colon would be a pathspec's magic
    ignored = set((await repo.run_or_empty("check-ignore", "--no-index", "-z", "--stdin", stdin=listing)).split("\0"))
    return [path for path in paths if f"./{path}" not in ignored]

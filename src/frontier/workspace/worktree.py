"""A ticket's own worktree and branch, under names that are nobody else's."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import structs

from frontier.git import git_dirs, worktrees
from frontier.git.objects import hash_file
from frontier.git.repo import Repo
from frontier.git.status import WorktreeStatus
from frontier.model.assignments import Assignment
from frontier.model.facts import Recorder, WorktreePlanned, WorktreeSetUp
from frontier.model.instructions import Notice
from frontier.workspace import names
from frontier.workspace.path_policy import PathPolicy, is_within


@dataclass(frozen=True)
class Worktree:
    """A ticket's worktree, as the ledger has recorded it."""

    planned: WorktreePlanned
    setup: WorktreeSetUp | None = None  # None while the worktree is half made, and no agent has been in it

    @property
    def path(self) -> Path:
        return Path(self.planned.worktree)

    @property
    def branch(self) -> str:
        return self.planned.branch

    def belongs_to(self, repo: Repo) -> bool:
        """Return whether the path is this repository's. A ledger from another clone names paths that are not."""
        return repo.owns_worktree(self.path)

    def exists_in(self, repo: Repo) -> bool:
        """Return whether the worktree is this repository's, and is whole on disk."""
        return self.belongs_to(repo) and git_dirs.is_worktree(self.path)

    @cached_property
    def generated_files(self) -> dict[str, str]:
        """The blob id of each file that `setup` or a copy put in the worktree, by path."""
        return dict(self.setup.made) if self.setup else {}

    @property
    def excludes(self) -> tuple[str, ...]:
        """The patterns that keep what is nobody's work out of an agent's `git add -A`."""
        paths = (*self.setup.brought, *self.setup.installed, *self.generated_files) if self.setup else ()
        return ("__pycache__/", *worktrees.to_exclude_patterns(paths))

    def is_unchanged_since_setup(self, path: str) -> bool:
        """Return whether `setup` wrote this file, and nobody has since."""
        return path in self.generated_files and self.generated_files[path] == hash_file(self.path / path)

    def uncommitted_work(self, files: PathPolicy, status: WorktreeStatus) -> list[str]:
        """Return the uncommitted paths that are somebody's work, and not copies or the output of `setup`."""
        brought = self.setup.brought if self.setup else ()
        new = {*status.untracked, *(path for path, letters in status.changed.items() if letters[0] == "A")}

        def is_generated(path: str) -> bool:
            if path not in status.unmerged and self.is_unchanged_since_setup(path):
                return True
            return path in new and (
                files.is_copy_or_dependency(self.path, status.head, path) or is_within(path, brought)
            )

        return [path for path in status.paths if not is_generated(path)]

    async def is_untouched(self, files: PathPolicy) -> bool:
        """Return whether the user has left alone a worktree that was made ahead of its ticket."""
        if not self.setup or not self.exists_in(files.repo):
            return True
        status = await files.repo.status(self.path)
        is_at_start = (status.branch, status.head) == (self.branch, self.planned.start)
        return is_at_start and not self.uncommitted_work(files, status)

    def assign_to_ticket(self, record: Recorder) -> "Worktree":
        """Record that a worktree made ahead now belongs to its ticket, with whatever is in it."""
        plan = structs.replace(self.planned, ahead=False)
        record(plan)
        if self.setup:
            record(self.setup)
        return Worktree(plan, self.setup)


class WorktreeMaker:
    """Makes tickets' worktrees, and remembers the names given out, since several tickets start at once."""

    def __init__(
        self,
        repo: Repo,
        claims: names.NameClaims,
        paths: Iterable[Path],
        branches: Iterable[str],
        pushed: Mapping[str, str],
    ) -> None:
        """Start with `paths` and `branches` taken. `pushed` has the commit of each branch pushed by an earlier run."""
        self._repo = repo
        self._claims = claims
        self._paths = set(paths)
        self._branches = set(branches)
        self._pushed = pushed

    async def make(self, assignment: Assignment, lost: Worktree | None, base: str, record: Recorder) -> Worktree:
        """Make a worktree on the branch of the `lost` one, if that branch is still there, or else on a new branch."""
        repo = self._repo
        if lost and lost.belongs_to(repo) and not (lost.setup and lost.path.exists()):
            await worktrees.remove(repo, lost.path)  # half made, or deleted by the user: no work is in it
        if lost is None or lost.branch not in self._branches:
            return await self._make_on_new_branch(assignment, base, record)
        holders = [path for path, branch in (await repo.list_worktrees()).items() if branch == lost.branch]
        if not holders:
            plan = self._plan_worktree(assignment, lost.branch, lost.planned.start, record)
            await worktrees.add(repo, Path(plan.worktree), lost.branch)
            return Worktree(plan)
        # The user has the branch checked out, or the repository was moved or copied. That checkout is left alone.
        text = f"{lost.branch} is checked out in {holders[0]}. {assignment.id} goes on from its commits"
        record(Notice(f"{text}, on a new branch.", code="branch-checked-out-elsewhere"))
        commit = await repo.branch_tip(lost.branch)
        plan = self._plan_worktree(assignment, self._choose_branch_name(assignment), lost.planned.start, record)
        await worktrees.add(repo, Path(plan.worktree), commit, plan.branch)
        return Worktree(plan)

    async def make_ahead(self, assignment: Assignment, base: str, record: Recorder) -> Worktree | None:
        """Make a worktree for a ticket that has not started.

        Return None if an earlier run has pushed work for the ticket, since the ticket's own step takes that up.
        """
        branch = self._choose_branch_name(assignment)
        if branch in self._pushed:
            return None
        plan = self._plan_worktree(assignment, branch, base, record, ahead=True)
        await worktrees.add(self._repo, Path(plan.worktree), base, branch)
        return Worktree(plan)

    async def adopt_made_ahead(self, ahead: Worktree, start: str, is_outdated: bool, record: Recorder) -> Worktree:
        """Move a worktree that was made ahead to `start`, and hand it to its ticket.

        `is_outdated` means that `setup` has to be run again.
        """
        opened = ahead.setup
        assert opened
        if start != ahead.planned.start:
            record(structs.replace(ahead.planned, start=start))
            if not is_outdated:
                changed = self._repo.objects.changed_paths(ahead.planned.start, start)
                is_outdated = any(path in ahead.generated_files for path in changed)
            force = ("--force",) if is_outdated else ()
            await self._repo.run("checkout", "--quiet", *force, "-B", ahead.branch, start, cwd=ahead.path)
            await worktrees.apply_new_attributes(self._repo, ahead.path, ahead.planned.start, start)
            await worktrees.update_submodules(self._repo, ahead.path, self._repo.root)
            await worktrees.run_post_checkout_hook(self._repo, ahead.path, ahead.planned.start)
            if is_outdated:
                opened = structs.replace(opened, ready=False)
        return Worktree(structs.replace(ahead.planned, start=start), opened).assign_to_ticket(record)

    def reserve(self, branches: Iterable[str]) -> None:
        """Mark branch names as taken."""
        self._branches.update(branches)

    def release(self, plan: WorktreePlanned) -> None:
        """Free the path and the branch name of a worktree that has been removed."""
        self._paths.discard(Path(plan.worktree))
        self._branches.discard(plan.branch)

    async def _make_on_new_branch(self, assignment: Assignment, base: str, record: Recorder) -> Worktree:
        """Make a worktree on a new branch, at `base` or at the work that an earlier run pushed."""
        branch = self._choose_branch_name(assignment)
        self._branches.add(branch)
        pushed = self._pushed.get(branch)
        if pushed and not await self._repo.contains(base, pushed):
            record(
                Notice(f"{assignment.id} continues from the pushed branch {branch}.", code="continues-pushed-branch")
            )
            plan = self._plan_worktree(assignment, branch, "", record)
            await worktrees.add(self._repo, Path(plan.worktree), pushed, branch)
        else:
            plan = self._plan_worktree(assignment, branch, base, record)
            await worktrees.add(self._repo, Path(plan.worktree), base, branch)
        return Worktree(plan)

    def _choose_branch_name(self, assignment: Assignment) -> str:
        # git allows no branch under another.
        if f"frontier/{assignment.group}" in self._branches:
            wanted = f"frontier-{assignment.group}/{assignment.name}"
        elif "frontier" in self._branches:
            wanted = f"frontier-{assignment.group}-{assignment.name}"
        else:
            wanted = f"frontier/{assignment.group}/{assignment.name}"
        return next(
            name for name in names.numbered_names(wanted) if name not in self._branches and self._claims.take(name)
        )

    def _plan_worktree(
        self, assignment: Assignment, branch: str, start: str, record: Recorder, ahead: bool = False
    ) -> WorktreePlanned:
        """Choose a free path for a worktree, reserve the path and the branch, and record the intent."""
        paths = (self._repo.worktrees_dir / name for name in names.numbered_names(assignment.name))
        unused = (path for path in paths if not os.path.lexists(path) and path not in self._paths)
        path = next(path for path in unused if self._claims.take(str(path)))
        self._paths.add(path)
        self._branches.add(branch)
        plan = WorktreePlanned(assignment.id, str(path), branch, start, ahead)
        record(plan)
        return plan


async def list_frontier_branches(repo: Repo) -> tuple[list[str], dict[str, str]]:
    """Return the local branches that are named like frontier's, and the commit of each such branch on a remote."""
    patterns = ("refs/heads/frontier*", "refs/heads/frontier*/**", "refs/remotes/*/frontier/**")
    rows = await repo.run_text("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
    commits = dict(row.split(" ") for row in rows.splitlines())
    local = [ref.removeprefix("refs/heads/") for ref in commits if ref.startswith("refs/heads/")]
    pushed = {ref.split("/", 3)[3]: commit for ref, commit in commits.items() if ref.startswith("refs/remotes/")}
    return local, pushed

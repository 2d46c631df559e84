"""A ticket's own worktree and branch, under names that are nobody else's."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import structs

from frontier.git import git_dirs, worktrees
from frontier.git.objects import blob_id
from frontier.git.repo import Repo
from frontier.git.status import WorktreeStatus
from frontier.model.assignments import Assignment
from frontier.model.facts import Recorder, WorktreePlanned, WorktreeSetUp
from frontier.model.instructions import Notice
from frontier.workspace import names
from frontier.workspace.files import PathPolicy, within


@dataclass(frozen=True)
class Worktree:
    place: WorktreePlanned
    opened: WorktreeSetUp | None = None  # None while it is half made: no agent has been in it

    @property
    def path(self) -> Path:
        return Path(self.place.worktree)

    @property
    def branch(self) -> str:
        return self.place.branch

    def is_in(self, repo: Repo) -> bool:
        """A ledger that was carried to another clone names paths that are not this repository's."""
        return repo.is_frontiers(self.path)

    def exists_in(self, repo: Repo) -> bool:
        return self.is_in(repo) and git_dirs.is_worktree(self.path)

    @cached_property
    def made(self) -> dict[str, str]:
        return dict(self.opened.made) if self.opened else {}

    @property
    def excludes(self) -> tuple[str, ...]:
        """The patterns that keep what is nobody's work out of an agent's `git add -A`."""
        paths = (*self.opened.brought, *self.opened.installed, *self.made) if self.opened else ()
        return ("__pycache__/", *worktrees.patterns_for(paths))

    def is_as_set_up(self, path: str) -> bool:
        """Whether `setup` wrote this file, and nobody has since."""
        return path in self.made and self.made[path] == blob_id(self.path / path)

    def uncommitted_work(self, files: PathPolicy, status: WorktreeStatus) -> list[str]:
        """The uncommitted paths that are somebody's work."""
        brought = self.opened.brought if self.opened else ()
        new = {*status.untracked, *(path for path, letters in status.changed.items() if letters[0] == "A")}

        def is_nobodys(path: str) -> bool:
            if path not in status.unmerged and self.is_as_set_up(path):
                return True
            return path in new and (files.is_litter(self.path, status.head, path) or within(path, brought))

        return [path for path in status.paths if not is_nobodys(path)]

    async def is_untouched(self, files: PathPolicy) -> bool:
        """For one that was made ahead: whether the user has left it alone."""
        if not self.opened or not self.exists_in(files.repo):
            return True
        status = await files.repo.status(self.path)
        return (status.branch, status.head) == (self.branch, self.place.start) and not self.uncommitted_work(
            files, status
        )

    def handed_over(self, record: Recorder) -> "Worktree":
        """It is its ticket's from here on, with whatever is in it."""
        place = structs.replace(self.place, ahead=False)
        record(place)
        if self.opened:
            record(self.opened)
        return Worktree(place, self.opened)


class WorktreeMaker:
    """It remembers the names that it has given out, since several tickets start at once."""

    def __init__(self, repo: Repo, paths: Iterable[Path], branches: Iterable[str], pushed: Mapping[str, str]) -> None:
        """`paths` and `branches` are taken. `pushed` has the commit of each branch that an earlier run pushed."""
        self._repo = repo
        self._paths = set(paths)
        self._branches = set(branches)
        self._pushed = pushed

    async def make(self, assignment: Assignment, lost: Worktree | None, base: str, record: Recorder) -> Worktree:
        """A new worktree: on the branch of the one that is `lost`, if that is still there, or else on a new one."""
        repo = self._repo
        if lost and lost.is_in(repo) and not (lost.opened and lost.path.exists()):
            await worktrees.remove(repo, lost.path)  # half made, or deleted by the user: no work is in it
        if lost is None or lost.branch not in self._branches:
            return await self._start_afresh(assignment, base, record)
        holders = [path for path, branch in (await repo.checkouts()).items() if branch == lost.branch]
        if not holders:
            place = self._claim(assignment, lost.branch, lost.place.start, record)
            await worktrees.add(repo, Path(place.worktree), lost.branch)
            return Worktree(place)
        # The user has it now, or the repository was moved or copied. That place is left alone.
        text = f"{lost.branch} is checked out in {holders[0]}. {assignment.id} goes on from its commits"
        record(Notice(f"{text}, on a new branch."))
        commit = await repo.tip(lost.branch)
        place = self._claim(assignment, self._free_branch(assignment), lost.place.start, record)
        await worktrees.add(repo, Path(place.worktree), commit, place.branch)
        return Worktree(place)

    async def make_ahead(self, assignment: Assignment, base: str, record: Recorder) -> Worktree | None:
        """None if an earlier run has pushed work for it, which its own step is to take up."""
        branch = self._free_branch(assignment)
        if branch in self._pushed:
            return None
        place = self._claim(assignment, branch, base, record, ahead=True)
        await worktrees.add(self._repo, Path(place.worktree), base, branch)
        return Worktree(place)

    async def move_up(self, ahead: Worktree, start: str, is_outdated: bool, record: Recorder) -> Worktree:
        """Hand a worktree that was made ahead to its ticket. `is_outdated`: `setup` has to be run again."""
        opened = ahead.opened
        assert opened
        if start != ahead.place.start:
            record(structs.replace(ahead.place, start=start))
            is_outdated = is_outdated or not ahead.made.keys().isdisjoint(
                self._repo.objects.paths(ahead.place.start, start)
            )
            force = ("--force",) if is_outdated else ()
            await self._repo.run("checkout", "--quiet", *force, "-B", ahead.branch, start, cwd=ahead.path)
            await worktrees.fill_submodules(self._repo, ahead.path, self._repo.root)
            await worktrees.after_checkout(self._repo, ahead.path, ahead.place.start)
            if is_outdated:
                opened = structs.replace(opened, ready=False)
        return Worktree(structs.replace(ahead.place, start=start), opened).handed_over(record)

    def reserve(self, branches: Iterable[str]) -> None:
        self._branches.update(branches)

    def forget(self, place: WorktreePlanned) -> None:
        """It has been removed, so its names are free."""
        self._paths.discard(Path(place.worktree))
        self._branches.discard(place.branch)

    async def _start_afresh(self, assignment: Assignment, base: str, record: Recorder) -> Worktree:
        branch = self._free_branch(assignment)
        self._branches.add(branch)
        pushed = self._pushed.get(branch)
        if pushed and not await self._repo.contains(base, pushed):
            record(Notice(f"{assignment.id} continues from the pushed branch {branch}."))
            place = self._claim(assignment, branch, "", record)
            await worktrees.add(self._repo, Path(place.worktree), pushed, branch)
        else:
            place = self._claim(assignment, branch, base, record)
            await worktrees.add(self._repo, Path(place.worktree), base, branch)
        return Worktree(place)

    def _free_branch(self, assignment: Assignment) -> str:
        # git has no branch under another.
        if f"frontier/{assignment.group}" in self._branches:
            wanted = f"frontier-{assignment.group}/{assignment.name}"
        elif "frontier" in self._branches:
            wanted = f"frontier-{assignment.group}-{assignment.name}"
        else:
            wanted = f"frontier/{assignment.group}/{assignment.name}"
        return next(name for name in names.choices(wanted) if name not in self._branches)

    def _claim(
        self, assignment: Assignment, branch: str, start: str, record: Recorder, ahead: bool = False
    ) -> WorktreePlanned:
        paths = (self._repo.worktrees_dir / name for name in names.choices(assignment.name))
        path = next(path for path in paths if not os.path.lexists(path) and path not in self._paths)
        self._paths.add(path)
        self._branches.add(branch)
        place = WorktreePlanned(assignment.id, str(path), branch, start, ahead)
        record(place)
        return place


async def frontier_branches(repo: Repo) -> tuple[list[str], dict[str, str]]:
    """The local branches whose names are like frontier's, and the commits of those that remotes have."""
    patterns = ("refs/heads/frontier*", "refs/heads/frontier*/**", "refs/remotes/*/frontier/**")
    rows = await repo.text("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
    commits = dict(row.split(" ") for row in rows.splitlines())
    local = [ref.removeprefix("refs/heads/") for ref in commits if ref.startswith("refs/heads/")]
    pushed = {ref.split("/", 3)[3]: commit for ref, commit in commits.items() if ref.startswith("refs/remotes/")}
    return local, pushed

"""Putting the agents' work into the job's artifact, except for anything private."""

from collections.abc import Sequence

from frontier.ci import large_files, remote, uncommitted
from frontier.ci.job_state import BUNDLE, LFS, UNCOMMITTED, JobState, job_path
from frontier.ci.remote import RemoteError, git
from frontier.ci.runner import warn
from frontier.errors import GitError
from frontier.git import private
from frontier.jobs.secrets import Secrets
from frontier.ledger.history import History
from frontier.steps.branch import leaks
from frontier.text import join_items
from frontier.workspace import imported_snapshots
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.settings_files import learn_secrets
from frontier.workspace.worktree import Worktree

_STASH_REFS = "refs/frontier/stash/"  # followed by the ticket's branch
_AGENT_BRANCH_REFS = "refs/frontier/branches/"  # followed by the ticket's branch, then a branch that its agent made


async def pack(job: JobState, files: PathPolicy, secrets: Secrets, history: History) -> list[str]:
    """Bundle the unpushed branches and the uncommitted work. Return a message for each failure.

    Also record in `job` which branches are handed on, and which have landed.
    """
    repo = files.repo
    await private.restore_all(repo)  # the run may have been killed
    packer = _Packer(files, secrets, await repo.branch_tip(job.branch))
    tickets = history.tickets.values()
    worktrees = [Worktree(ticket.worktree, ticket.setup) for ticket in tickets if ticket.worktree]
    landed = {ticket.branch for ticket in tickets if ticket.landed}
    for worktree in worktrees:
        if worktree.exists_in(repo):
            await learn_secrets(packer.secrets, files, worktree.path, worktree.generated_files)

    new = [job.branch] if _unpushed_commits(packer.landed) else []
    for worktree in worktrees:
        if await packer.should_bundle(worktree.branch, worktree.branch in landed):
            new.append(worktree.branch)
    _write_bundle(BUNDLE, [f"refs/heads/{branch}" for branch in new])
    large_files.export(packer.files, _unpushed_commits(*(f"refs/heads/{branch}" for branch in new)), job_path(LFS))
    unfinished = {job.branch, *(worktree.branch for worktree in worktrees if worktree.branch not in landed)}
    handed_on_branches = [*new, *filter(remote.pushed_commit, unfinished)]
    job.branches = {branch: remote.pushed_commit(branch) for branch in handed_on_branches}
    job.landed = sorted(filter(remote.pushed_commit, landed - {"", *new}))

    errors = []
    for worktree in worktrees:
        try:
            await packer.save_uncommitted(worktree)
        except (RemoteError, GitError, OSError) as error:
            errors.append(packer.secrets.hide(f"The uncommitted work on {worktree.branch} is not kept: {error}"))
    # A ref that the last job left is still here if its ticket has not had its turn.
    names = [kind + worktree.branch for worktree in worktrees for kind in (imported_snapshots.REF_PREFIX, _STASH_REFS)]
    agent_branches = git("for-each-ref", "--format=%(refname)", _AGENT_BRANCH_REFS).split()
    _write_bundle(UNCOMMITTED, [*[name for name in names if await repo.resolve(name)], *agent_branches])
    return errors


class _Packer:
    """Decides which work may leave the machine, and saves uncommitted work under refs."""

    def __init__(self, files: PathPolicy, secrets: Secrets, landed: str) -> None:
        """`landed` is the integration branch's commit."""
        self.files = files
        self.landed = landed
        self.secrets = secrets

    async def should_bundle(self, branch: str, has_landed: bool) -> bool:
        """Return whether the branch has unpushed, unlanded commits, and nothing private. Warn of anything private."""
        head = await self.files.repo.branch_tip(branch)
        if not head or not _unpushed_commits(head):
            return False
        if has_landed and await self.files.repo.contains(self.landed, head):
            return False
        if leaked := await self._find_leaks(head):
            warn(f"{branch} is not handed on: something private is in {leaked[0]}.")
        return not leaked

    async def save_uncommitted(self, worktree: Worktree) -> None:
        """Save a worktree's uncommitted work, stash and extra branches under refs, leaving out anything private."""
        if not worktree.setup or not worktree.exists_in(self.files.repo):
            return
        commit, left_out = await uncommitted.save(self.files, worktree, self.landed, self._find_leaks)
        if left_out:
            warn(
                self.secrets.hide(
                    f"These files of {worktree.branch} are private, and not kept: {join_items(left_out)}."
                )
            )
        if commit:
            git("update-ref", imported_snapshots.REF_PREFIX + worktree.branch, commit)
            warn(f"{worktree.branch} has work that is not on the branch. It is in uncommitted.bundle.")
        for name, kept in private.read_kept_refs(worktree.path).items():
            if not await self._find_leaks(kept):
                own_branch = f"{_AGENT_BRANCH_REFS}{worktree.branch}/{name.removeprefix('refs/heads/')}"
                git("update-ref", _STASH_REFS + worktree.branch if name == private.STASH else own_branch, kept)

    async def _find_leaks(self, commit: str) -> list[str]:
        """Describe each place with something private in the commit's unpushed and unlanded history."""
        leaked = await leaks.find_leaks(
            self.files, self.secrets, _unpushed_commits(commit, f"^{self.landed}"), self.landed
        )
        return [
            f"{location} (the value of {join_items(names)})" if names else location
            for location, names in leaked.items()
        ]


def _unpushed_commits(*revisions: str) -> list[str]:
    return git("rev-list", *revisions, "--not", "--remotes=origin", "--").split()


def _write_bundle(name: str, refs: Sequence[str]) -> None:
    """Write the unpushed commits of `refs` to the job's file `name`. With no refs, write nothing."""
    if refs:
        git("bundle", "create", "--quiet", str(job_path(name)), *refs, "--not", "--remotes=origin")

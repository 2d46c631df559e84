"""Putting all that agents have made into the artifact, less what is private."""

from collections.abc import Sequence

from frontier import config
from frontier.ci import large_files, remote, uncommitted
from frontier.ci.handover import BUNDLE, LFS, UNCOMMITTED, Handover, place, warn
from frontier.ci.remote import RemoteError, git
from frontier.errors import GitError
from frontier.git import crypt, private
from frontier.git.repo import Repo
from frontier.jobs.secrets import Secrets
from frontier.ledger.history import History
from frontier.steps.branch import leaks
from frontier.text import listed
from frontier.workspace import copies, handed_on
from frontier.workspace.files import PathPolicy
from frontier.workspace.settings_files import learn_secrets
from frontier.workspace.worktree import Worktree

_STASHES = "refs/frontier/stash/"  # and the branch's name
_BRANCHES = "refs/frontier/branches/"  # and the ticket's branch, and one that its agent has made


async def pack(job: Handover, repo: Repo, history: History) -> list[str]:
    """Notes in `job` which branches are handed on, and which have landed. Returns what went wrong."""
    await private.restore_all(repo)  # the run may have been killed
    settings = config.load(repo.root)
    files = PathPolicy(repo, copies=await copies.find(repo, settings.copy), unlocked=await crypt.unlocked(repo))
    packer = _Packer(files, Secrets(files.settings_files, settings.not_secret), await repo.tip(job.branch))
    tickets = history.tickets.values()
    worktrees = [Worktree(ticket.place, ticket.opened) for ticket in tickets if ticket.place]
    landed = {ticket.branch for ticket in tickets if ticket.landed}
    for worktree in worktrees:
        if worktree.exists_in(repo):
            await learn_secrets(packer.secrets, files, worktree.path, worktree.made)

    new = [job.branch] if _unpushed(packer.landed) else []
    for worktree in worktrees:
        if await packer.hands_on(worktree.branch, worktree.branch in landed):
            new.append(worktree.branch)
    _bundle(BUNDLE, [f"refs/heads/{branch}" for branch in new])
    large_files.export(packer.files, _unpushed(*(f"refs/heads/{branch}" for branch in new)), place(LFS))
    going_on = {job.branch, *(worktree.branch for worktree in worktrees if worktree.branch not in landed)}
    job.branches = {branch: remote.pushed(branch) for branch in (*new, *filter(remote.pushed, going_on))}
    job.landed = sorted(filter(remote.pushed, landed - {"", *new}))

    complaints = []
    for worktree in worktrees:
        try:
            await packer.save_the_rest(worktree)
        except (RemoteError, GitError, OSError) as error:
            complaints.append(packer.secrets.hide(f"The uncommitted work on {worktree.branch} is not kept: {error}"))
    # One that the last job left is still here if its ticket has not had its turn.
    names = [kind + worktree.branch for worktree in worktrees for kind in (handed_on.REFS, _STASHES)]
    own_branches = git("for-each-ref", "--format=%(refname)", _BRANCHES).split()
    _bundle(UNCOMMITTED, [*[name for name in names if await repo.resolve(name)], *own_branches])
    return complaints


class _Packer:
    def __init__(self, files: PathPolicy, secrets: Secrets, landed: str) -> None:
        """`landed` is the integration branch's commit."""
        self.files = files
        self.landed = landed
        self.secrets = secrets

    async def hands_on(self, branch: str, has_landed: bool) -> bool:
        head = await self.files.repo.tip(branch)
        if not head or not _unpushed(head) or (has_landed and await self.files.repo.contains(self.landed, head)):
            return False
        if leaked := await self._leaks_in(head):
            warn(f"{branch} is not handed on: something private is in {leaked[0]}.")
        return not leaked

    async def save_the_rest(self, worktree: Worktree) -> None:
        if not worktree.opened or not worktree.exists_in(self.files.repo):
            return
        commit, left_out = await uncommitted.save(self.files, worktree, self.landed, self._leaks_in)
        if left_out:
            warn(self.secrets.hide(f"These files of {worktree.branch} are private, and not kept: {listed(left_out)}."))
        if commit:
            git("update-ref", handed_on.REFS + worktree.branch, commit)
            warn(f"{worktree.branch} has work that is not on the branch. It is in uncommitted.bundle.")
        for name, kept in private.kept_refs(worktree.path).items():
            if not await self._leaks_in(kept):
                own_branch = f"{_BRANCHES}{worktree.branch}/{name.removeprefix('refs/heads/')}"
                git("update-ref", _STASHES + worktree.branch if name == private.STASH else own_branch, kept)

    async def _leaks_in(self, commit: str) -> list[str]:
        found = await leaks.find(self.files, self.secrets, _unpushed(commit, f"^{self.landed}"), self.landed)
        return [f"{place} (the value of {listed(names)})" if names else place for place, names in found.items()]


def _unpushed(*revisions: str) -> list[str]:
    return git("rev-list", *revisions, "--not", "--remotes=origin", "--").split()


def _bundle(name: str, refs: Sequence[str]) -> None:
    if refs:
        git("bundle", "create", "--quiet", str(place(name)), *refs, "--not", "--remotes=origin")

"""The branch on which a command works, and the branch that it was made from."""

from dataclasses import dataclass

from frontier.errors import GitError, Problem, Refusal
from frontier.git.repo import Repo


@dataclass(frozen=True)
class Target:
    """The branch on which a command works."""

    branch: str  # "" if HEAD is detached
    tip: str  # its commit or, if it is new, the one at which it will be made
    checked_out: str  # the branch in the user's checkout
    is_new: bool = False
    is_at_checkout: bool = True  # it is the checkout's own branch, or will be made from that


async def find_target(repo: Repo, wanted: str = "") -> Target:
    """Return the `wanted` branch, or else the checkout's. A new one starts from a remote's of that name, or HEAD."""
    checked_out, head = await repo.read_head()
    if wanted in ("", checked_out):
        return Target(checked_out, head, checked_out)
    if tip := await repo.branch_tip(wanted):
        return Target(wanted, tip, checked_out, is_at_checkout=False)
    pushed = await repo.resolve(f"refs/remotes/{await find_remote(repo, wanted)}/{wanted}")
    return Target(wanted, pushed or head, checked_out, is_new=True, is_at_checkout=not pushed)


async def create(repo: Repo, target: Target) -> None:
    """Make a new branch at its commit, without checking it out. Raises a Refusal."""
    try:
        await repo.run("update-ref", "-m", "frontier: new branch", f"refs/heads/{target.branch}", target.tip, "")
    except GitError as error:
        raise Refusal(Problem(f"{error}\n", "Choose another name.", "--branch", code="cannot-make-branch")) from None


async def find_remote(repo: Repo, branch: str) -> str:
    """Return the remote to which a branch is pushed, or "" if there is none or no telling which."""
    remotes = (await repo.run_text("remote")).split()
    if len(remotes) <= 1:
        return "".join(remotes)
    for key in (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote"):
        if (name := await repo.run_or_empty("config", "--get", key)) in remotes:
            return name
    return "origin" if "origin" in remotes else ""


async def find_trunk(repo: Repo) -> str:
    """Return the name of the repository's main branch: the default of `origin`, or else a usual one, or else ""."""
    patterns = ("refs/remotes/origin/HEAD", *_refs_named("main"), *_refs_named("master"), *_refs_named("trunk"))
    rows = await repo.run_text("for-each-ref", "--format=%(refname) %(symref)", *patterns)
    targets = dict(row.split(" ") for row in rows.splitlines())
    if default := targets.get("refs/remotes/origin/HEAD"):
        return default.removeprefix("refs/remotes/origin/")
    return next((name for name in ("main", "master", "trunk") if targets.keys() & _refs_named(name)), "")


async def list_copies(repo: Repo, names: set[str], but: str) -> list[str]:
    """Return the commits of the branches with these names, here and on any remote, less the local branch `but`."""
    patterns = [pattern for name in names if name for pattern in (f"refs/heads/{name}", f"refs/remotes/*/{name}")]
    rows = await repo.run_text("for-each-ref", "--format=%(refname) %(objectname)", *patterns) if patterns else ""
    commits = dict(row.split(" ") for row in rows.splitlines())
    endings = tuple(f"/{name}" for name in names)  # a pattern also matches the branches under that name
    return [commit for ref, commit in commits.items() if ref.endswith(endings) and ref != f"refs/heads/{but}"]


def _refs_named(name: str) -> tuple[str, str]:
    return f"refs/heads/{name}", f"refs/remotes/origin/{name}"

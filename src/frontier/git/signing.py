"""Signing frontier's commits, and signing them off, as the user's git config asks."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from typing import TYPE_CHECKING

from frontier.errors import GitError, Halt, Problem
from frontier.text import one_line

if TYPE_CHECKING:
    from frontier.git.repo import Repo

_TRIAL_TIMEOUT = 20  # seconds
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


async def commit_tree(repo: "Repo", tree: str, parents: Iterable[str], message: str, copy_of: str = "") -> str:
    """Make a commit that no hook sees, signed if the user's commits are, and return its id.

    With `copy_of`, the new commit has that commit's author and date, and gets no sign-off.
    """
    flags = [flag for parent in parents for flag in ("-p", parent)]
    if repo.signs_commits:
        flags.append("-S")
    if not copy_of:
        message = await add_sign_off(repo, message)
    env = repo.objects.author_variables(copy_of) if copy_of else None
    async with halt_if_key_fails(repo):
        return (await repo.run("commit-tree", *flags, tree, stdin=_encode(message), env=env)).decode().strip()


async def build_sign_off(repo: "Repo") -> str:
    """Return the line that `git commit --signoff` would add."""
    name_and_address = (await repo.run_or_empty("var", "GIT_COMMITTER_IDENT")).rsplit(" ", 2)[0]
    return f"Signed-off-by: {name_and_address}"


async def add_sign_off(repo: "Repo", message: str) -> str:
    """Return the message with the user's sign-off, if the repository wants one."""
    if not repo.sign_off:
        return message
    flags = ("--no-divider", "--if-exists=addIfDifferent", "--if-missing=add", f"--trailer={repo.sign_off}")
    return await repo.run_text("interpret-trailers", *flags, stdin=_encode(message))


async def find_problem(repo: "Repo") -> Problem | None:
    """Try to sign a commit, if the user's commits are signed, and return what is wrong."""
    if not repo.signs_commits:
        return None
    try:
        await repo.run("commit-tree", "-S", "-m", "trial", _EMPTY_TREE, timeout=_TRIAL_TIMEOUT)
    except GitError as error:
        return Problem(
            f"Commits cannot be signed unattended: {one_line(error.output, 300)}",
            "Unlock the key in its agent (sign something once, or `ssh-add`), then run the same command.",
            code="cannot-sign",
        )
    return None


@contextlib.asynccontextmanager
async def halt_if_key_fails(repo: "Repo") -> AsyncIterator[None]:
    """Halt if a commit fails and the signing key has stopped working, which is no ticket's fault."""
    try:
        yield
    except GitError:
        if problem := await find_problem(repo):
            raise Halt(str(problem)) from None
        raise


def _encode(message: str) -> bytes:
    return f"{message.rstrip()}\n".encode(errors="replace")

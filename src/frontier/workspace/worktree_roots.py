"""Choosing the directory for worktrees, making it ready, and taking it away once it is empty."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from frontier import config
from frontier.errors import Problem, Refusal
from frontier.git import root_registry
from frontier.git.repo import Repo
from frontier.git.root_registry import WorktreeRoot
from frontier.workspace import siblings

_REMEDY = (
    f'Name a directory outside the checkout that you can write in, as in worktrees = "{config.WORKTREES_EXAMPLE}".'
)


async def prepare(repo: Repo, setting: str) -> Repo:
    """Choose and prepare a root for worktrees, and return a Repo that knows of it, or raise a Refusal.

    `setting` is the value of `worktrees`. The caller holds the start lock.
    """
    configured = _parse_setting(repo, setting)
    sibling_paths = await siblings.find(repo)
    reasons = []
    for top in dict.fromkeys(_list_possible_roots(repo, configured)):
        try:
            if _claim(repo, top):
                _prepare_root(repo, WorktreeRoot(str(top), str(configured or "")), sibling_paths)
                return replace(repo)  # the copy reads the record afresh
            reasons.append(f"{top} (it is in use)")
        except OSError as error:
            reasons.append(f"{top} ({error.strerror})")
    tried = reasons[0] if configured else " or in ".join(reasons)
    raise Refusal(Problem(f"Worktrees cannot be made in {tried}.", _REMEDY, config.FILE, code="no-worktrees-directory"))


def link_new_siblings(repo: Repo, commit: str, changed: Iterable[str]) -> None:
    """Link the siblings that a commit's changed manifests name, as far as they fit inside the worktrees' root."""
    sibling_paths = siblings.find_in_manifests(repo, changed, commit)
    if not sibling_paths:
        return
    root, *others = replace(repo).worktree_roots
    links = _plan_links(repo.worktrees_dir, sibling_paths)
    new = [link for link in links if Path(link).is_relative_to(root.top) and not os.path.lexists(link)]
    updated = WorktreeRoot(root.top, root.chosen_for, root.directories, tuple(sorted({*root.links, *new})))
    root_registry.write(repo.state_dir, repo.common_dir, [updated, *others])
    for link in new:
        with contextlib.suppress(FileExistsError):  # another run has just made it
            os.symlink(links[link], link)


def remove_empty(repo: Repo) -> None:
    """Remove each root that holds only what frontier put there. The targets of its links are never touched."""
    for root in replace(repo).worktree_roots:  # afresh, as the run may have added links
        top = Path(root.top)
        below = {path for name in root.directories for path in (Path(name), *Path(name).parents)}
        directories = sorted((path for path in below if path.is_relative_to(top) and os.path.isdir(path)), reverse=True)
        files = [top / root_registry.OWNER_FILE, *(Path(link) for link in root.links if os.path.islink(link))]
        with contextlib.suppress(OSError):
            if {entry for directory in directories for entry in directory.iterdir()} <= {*files, *directories}:
                for file in reversed(files):
                    file.unlink(missing_ok=True)
                for directory in directories:
                    directory.rmdir()


def _parse_setting(repo: Repo, setting: str) -> Path | None:
    """Return the directory that the `worktrees` setting names, or None if it is unset. Refuse a bad one."""
    if not setting:
        return None
    expanded = os.path.expanduser(setting)
    path = Path(os.path.realpath(repo.main_checkout / expanded))
    if expanded.startswith("~"):
        why = "starts with a home directory that does not exist"
    elif _is_in_checkout(repo, path):
        why = "is inside your checkout, where tools would find the checkout's files in place of a worktree's"
    elif repo.root.is_relative_to(path) or repo.main_checkout.is_relative_to(path):
        why = "holds your checkout"
    elif os.path.lexists(path) and not os.path.isdir(path):
        why = "is not a directory"
    else:
        return path
    what = f"worktrees cannot be {setting!r}: it {why}."
    raise Refusal(Problem(what, _REMEDY, config.FILE, code="bad-worktrees-setting"))


def _is_in_checkout(repo: Repo, path: Path) -> bool:
    """Return whether a path is inside the user's checkout or its git directory.

    A checkout that holds the home directory does not count, since there may be nowhere else.
    """
    home = Path.home().resolve()
    checkouts = [checkout for checkout in (repo.root, repo.main_checkout) if not home.is_relative_to(checkout)]
    return any(path.is_relative_to(directory) for directory in (*checkouts, repo.common_dir))


def _list_possible_roots(repo: Repo, configured: Path | None) -> Iterator[Path]:
    """Yield the directories to try as the root, the best first."""
    for root in repo.worktree_roots:
        if root.chosen_for == str(configured or "") and root.directories:
            yield Path(root.top)
    own_name = f"{repo.main_checkout.name}-{hashlib.sha256(bytes(repo.common_dir)).hexdigest()[:8]}"
    if configured:
        yield from (configured, configured / own_name)
        return
    yield repo.default_worktrees_dir
    for data in (os.environ.get("XDG_DATA_HOME", ""), Path.home() / ".local/share"):
        path = Path(os.path.realpath(Path(data, "frontier/worktrees", own_name)))
        if os.path.isabs(data) and not _is_in_checkout(repo, path):
            yield path


def _claim(repo: Repo, top: Path) -> bool:
    """Make a directory this repository's. Return False if it is another's, and raise OSError if it is read-only."""
    is_default = top == repo.default_worktrees_dir  # its name already says whose it is
    if not is_default and not root_registry.is_free_for(top, repo.common_dir):
        return False
    top.mkdir(parents=True, exist_ok=True)
    if not os.access(top, os.W_OK | os.X_OK):
        raise PermissionError(0, "it cannot be written")
    if is_default:
        return True
    with contextlib.suppress(FileExistsError), (top / root_registry.OWNER_FILE).open("xb") as owner:
        owner.write(bytes(repo.common_dir))
    return root_registry.is_free_for(top, repo.common_dir)


def _plan_links(directory: Path, sibling_paths: Mapping[PurePosixPath, Path]) -> dict[str, Path]:
    """Return the target of each link by which a worktree in `directory` would find the checkout's siblings."""
    return {os.path.normpath(directory / "worktree" / relative): target for relative, target in sibling_paths.items()}


def _prepare_root(repo: Repo, root: WorktreeRoot, sibling_paths: Mapping[PurePosixPath, Path]) -> None:
    """Record a root, make its directories, and link the checkout's siblings beside the worktrees.

    For a sibling such as `../../x`, the worktrees must lie one level deeper.
    """
    depth = max((relative.parts.count("..") for relative in sibling_paths), default=1)
    directory = Path(root.top, *reversed([above.name for above in repo.root.parents[: depth - 1]]))
    before = next((known for known in repo.worktree_roots if known.top == root.top), root)
    links = _plan_links(directory, sibling_paths)
    # What the user has put there stays as it is.
    links = {link: target for link, target in links.items() if link in before.links or not os.path.lexists(link)}
    directories = tuple(dict.fromkeys((str(directory), *before.directories)))
    updated = WorktreeRoot(root.top, root.chosen_for, directories, tuple(sorted({*links, *before.links})))
    others = [known for known in repo.worktree_roots if known.top != root.top]
    root_registry.write(repo.state_dir, repo.common_dir, [updated, *others])
    for above in (*reversed(directory.parents), directory):
        if str(above) in before.links and above.is_symlink():  # or the worktrees would be made in a sibling
            above.unlink()
    directory.mkdir(parents=True, exist_ok=True)
    for link, target in links.items():
        if os.path.islink(link) and os.readlink(link) != str(target):  # another run may be using one that is right
            os.unlink(link)
        if not os.path.lexists(link):
            os.symlink(target, link)

"""Choosing the directory for worktrees, making it ready, and taking it away once it is empty."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from frontier import config
from frontier.errors import Problem, Refusal
from frontier.git import places
from frontier.git.places import Place
from frontier.git.repo import Repo
from frontier.workspace import siblings

_REMEDY = (
    f'Name a directory outside the checkout that you can write in, as in worktrees = "{config.WORKTREES_EXAMPLE}".'
)


async def settle(repo: Repo, setting: str) -> Repo:
    """The repository, with a place for its worktrees. The caller holds its lock. Raises a Refusal."""
    wanted = _wanted(repo, setting)
    beside = await siblings.find(repo)
    reasons = []
    for top in dict.fromkeys(_choices(repo, wanted)):
        try:
            if _claim(repo, top):
                _furnish(repo, Place(str(top), str(wanted or "")), beside)
                return replace(repo)  # which reads the record afresh
            reasons.append(f"{top} (it is in use)")
        except OSError as error:
            reasons.append(f"{top} ({error.strerror})")
    tried = reasons[0] if wanted else " or in ".join(reasons)
    raise Refusal(Problem(f"Worktrees cannot be made in {tried}.", _REMEDY, config.FILE))


def link_more(repo: Repo, commit: str, changed: Iterable[str]) -> None:
    """For the siblings that a ticket has added to a manifest, as far as they fit beside the worktrees."""
    beside = siblings.named_by(repo, changed, commit)
    if not beside:
        return
    place, *others = replace(repo).places
    links = {os.path.normpath(repo.worktrees_dir / "worktree" / way): target for way, target in beside.items()}
    new = [link for link in links if Path(link).is_relative_to(place.top) and not os.path.lexists(link)]
    now = Place(place.top, place.chosen_for, place.directories, tuple(sorted({*place.links, *new})))
    places.write(repo.store, repo.common_dir, [now, *others])
    for link in new:
        os.symlink(links[link], link)


def tidy(repo: Repo) -> None:
    """Remove each place that holds only what `settle` put there. What its links lead to is never touched."""
    for place in replace(repo).places:  # afresh, as the run may have added links
        top = Path(place.top)
        below = {path for name in place.directories for path in (Path(name), *Path(name).parents)}
        directories = sorted((path for path in below if path.is_relative_to(top) and os.path.isdir(path)), reverse=True)
        files = [top / places.OWNER, *(Path(link) for link in place.links if os.path.islink(link))]
        with contextlib.suppress(OSError):
            if {entry for directory in directories for entry in directory.iterdir()} <= {*files, *directories}:
                for file in reversed(files):
                    file.unlink(missing_ok=True)
                for directory in directories:
                    directory.rmdir()


def _wanted(repo: Repo, setting: str) -> Path | None:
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
    raise Refusal(Problem(f"worktrees cannot be {setting!r}: it {why}.", _REMEDY, config.FILE))


def _is_in_checkout(repo: Repo, path: Path) -> bool:
    """Where the home directory is a checkout, there may be nowhere else."""
    home = Path.home().resolve()
    checkouts = [root for root in (repo.root, repo.main_checkout) if not home.is_relative_to(root)]
    return any(path.is_relative_to(directory) for directory in (*checkouts, repo.common_dir))


def _choices(repo: Repo, wanted: Path | None) -> Iterator[Path]:
    yield from (Path(place.top) for place in repo.places if place.chosen_for == str(wanted or "") and place.directories)
    own_name = f"{repo.main_checkout.name}-{hashlib.sha256(bytes(repo.common_dir)).hexdigest()[:8]}"
    if wanted:
        yield from (wanted, wanted / own_name)
        return
    yield repo.default_worktrees_dir
    for data in (os.environ.get("XDG_DATA_HOME", ""), Path.home() / ".local/share"):
        path = Path(os.path.realpath(Path(data, "frontier/worktrees", own_name)))
        if os.path.isabs(data) and not _is_in_checkout(repo, path):
            yield path


def _claim(repo: Repo, top: Path) -> bool:
    """False if it is somebody else's. Raises an OSError if it cannot be written."""
    is_default = top == repo.default_worktrees_dir  # whose name says whose it is
    if not is_default and not places.is_free_for(top, repo.common_dir):
        return False
    top.mkdir(parents=True, exist_ok=True)
    if not os.access(top, os.W_OK | os.X_OK):
        raise PermissionError(0, "it cannot be written")
    if is_default:
        return True
    with contextlib.suppress(FileExistsError), (top / places.OWNER).open("xb") as owner:
        owner.write(bytes(repo.common_dir))
    return places.is_free_for(top, repo.common_dir)


def _furnish(repo: Repo, place: Place, beside: Mapping[PurePosixPath, Path]) -> None:
    """Give worktrees the surroundings that the checkout has. For a `../../x` they must lie one level deeper."""
    depth = max((way.parts.count("..") for way in beside), default=1)
    directory = Path(place.top, *reversed([above.name for above in repo.root.parents[: depth - 1]]))
    before = next((known for known in repo.places if known.top == place.top), place)
    links = {os.path.normpath(directory / "worktree" / way): target for way, target in beside.items()}
    # What the user has put there stays as it is.
    links = {link: target for link, target in links.items() if link in before.links or not os.path.lexists(link)}
    directories = tuple(dict.fromkeys((str(directory), *before.directories)))
    now = Place(place.top, place.chosen_for, directories, tuple(sorted({*links, *before.links})))
    places.write(repo.store, repo.common_dir, [now, *(known for known in repo.places if known.top != place.top)])
    for above in (*reversed(directory.parents), directory):
        if str(above) in before.links and above.is_symlink():  # or the worktrees would be made in a sibling
            above.unlink()
    directory.mkdir(parents=True, exist_ok=True)
    for link, target in links.items():
        if os.path.islink(link):
            os.unlink(link)
        if not os.path.lexists(link):
            os.symlink(target, link)

"""Reading a feature as a commit has it, whatever is checked out."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.git.objects import is_link
from frontier.git.repo import Repo, literal_pathspec
from frontier.git.snapshots import PLAIN_INDEX, join_with_nul
from frontier.model.tickets import Feature, Ticket
from frontier.tickets import layout
from frontier.tickets.feature import read_document, read_feature

Documents = Mapping[Path, str]  # the text of a feature's spec and notes

_READ_SUFFIXES = (*layout.MARKDOWN_SUFFIXES, ".yml", ".jsonl")  # the last two are for other trackers' states


def read_in_checkout(path: Path, statuses: Mapping[str, str], lenient: bool = False) -> tuple[Feature, Documents]:
    """Read a feature and its documents from the files as they are."""
    feature = read_feature(path, statuses, lenient=lenient)
    return feature, {document: read_document(document) for document in feature.documents}


async def read_in_commit(
    repo: Repo, commit: str, path: Path, statuses: Mapping[str, str], lenient: bool = False
) -> tuple[Feature, Documents]:
    """Read a feature from a commit, and from the checkout what git ignores of it. All its paths are the checkout's."""
    with tempfile.TemporaryDirectory(prefix="frontier-") as directory:
        root = Path(directory).resolve() / "checkout" / repo.root.name
        root.mkdir(parents=True)
        (root / ".git").touch()  # the reader looks no higher than this
        await _export(repo, commit, root, Path(directory, "index"))
        await _copy_ignored_files(repo, path, statuses, root)
        try:
            feature, documents = read_in_checkout(root / path.relative_to(repo.root), statuses, lenient)
        except Refusal as refusal:
            raise Refusal(*_without_directory(root, refusal.problems)) from None
    moved = {repo.root / document.relative_to(root): text for document, text in documents.items()}
    feature = replace(
        feature,
        root=repo.root / feature.root.relative_to(root),
        tickets=tuple(_move_ticket(ticket, root, repo.root) for ticket in feature.tickets),
        documents=tuple(moved),
        problems=_without_directory(root, feature.problems),
    )
    return feature, moved


async def _export(repo: Repo, commit: str, root: Path, index: Path) -> None:
    """Check out under `root` every file of a commit that the reader of tickets may open. Any may name a blocker."""
    rows = (row.partition("\t") for row in await repo.run_fields("ls-tree", "-r", "-z", commit))
    paths = [path for entry, _, path in rows if path.lower().endswith(_READ_SUFFIXES) or is_link(entry)]
    env = {"GIT_INDEX_FILE": str(index), "GIT_LFS_SKIP_SMUDGE": "1"}  # a .jsonl in LFS is a data set
    git = (*repo.without_hooks, *PLAIN_INDEX)
    await repo.run(*git, "read-tree", commit, env=env)
    await repo.run(*git, "checkout-index", "-z", "--stdin", f"--prefix={root}/", stdin=join_with_nul(paths), env=env)


async def _copy_ignored_files(repo: Repo, path: Path, statuses: Mapping[str, str], root: Path) -> None:
    """Copy the feature's files that git ignores from the checkout to `root`."""
    if not path.exists():
        return
    folder = layout.find_feature_root(path, layout.read_vocabulary(path, statuses)[0]).relative_to(repo.root)
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", literal_pathspec(str(folder)))
    for name in await repo.run_fields(*listing):
        source, copy = repo.root / name, root / name
        if name.lower().endswith(_READ_SUFFIXES) and source.is_file() and not os.path.lexists(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)


def _move_ticket(ticket: Ticket, read_from: Path, root: Path) -> Ticket:
    """Return a ticket that was read from another directory, as if it had been read from `root`."""
    return replace(
        ticket,
        path=root / ticket.path.relative_to(read_from),
        tasks=tuple(_move_ticket(task, read_from, root) for task in ticket.tasks),
        problems=_without_directory(read_from, ticket.problems),
    )


def _without_directory(directory: Path, problems: Iterable[Problem]) -> tuple[Problem, ...]:
    def shorten(text: str) -> str:
        return text.replace(f"{directory}/", "")

    return tuple(replace(each, where=shorten(each.where), remedy=shorten(each.remedy)) for each in problems)

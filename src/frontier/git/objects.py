"""The object database, through pygit2. Refs, and commits that will last, are left to git."""

import functools
import hashlib
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pygit2
from pygit2.enums import ObjectType

from frontier.errors import Halt

_ABSENT = ""
_MAX_DIFFED_BYTES = 1 << 20
_MAX_MERGED_BYTES = 50 << 20


@dataclass(frozen=True)
class Change:
    """One path that differs between two trees. A rename is two of these."""

    path: str
    old: str  # "<mode> <id>", or "" if the path is absent
    new: str


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    message: str

    def trailer(self, name: str) -> str:
        """Return the value of the last trailer with this name, or "". A value folded over several lines is joined."""
        values: list[str] = re.findall(rf"\n{name}: (.*(?:\n .*)*)", self.message)
        return values[-1].replace("\n ", "").strip() if values else ""


class Objects:
    """A repository's commits, trees and blobs. An "entry" is "<mode> <id>", or "" for a path that is absent."""

    def __init__(self, directory: Path, fetch: Callable[[str], bool] | None = None) -> None:
        """Open an objects directory. `fetch` gets an object that a partial clone lacks, and says whether it could."""
        self._directory = directory
        self._fetch = fetch
        # The object database alone: libgit2 cannot open a repository whose refs are a reftable.
        self._repo = pygit2.Repository()
        self._repo.set_odb(pygit2.Odb(str(directory)))
        self._entries = functools.lru_cache(maxsize=64)(self._read_entries)  # each landing compares the same few
        self._load_tree = functools.lru_cache(maxsize=16)(self._read_tree)  # libgit2 keeps only small ones

    def has(self, commit: str) -> bool:
        return bool(commit) and commit in self._repo

    def is_commit(self, text: str) -> bool:
        """Return whether a text, such as a trailer's value, is the full id of a commit in this clone."""
        return bool(re.fullmatch(r"[0-9a-f]{40}", text)) and isinstance(self._repo.get(text), pygit2.Commit)

    def resolve_abbreviation(self, prefix: str) -> str:
        """Return the id of the commit that an id or its abbreviation names, or "" if this clone has no single one."""
        try:
            git_object = self._repo.get(prefix)
        except (ValueError, pygit2.GitError):
            return ""
        return str(git_object.id) if isinstance(git_object, pygit2.Commit) else ""

    def commit(self, id: str) -> Commit:
        commit = self._repo[id].peel(pygit2.Commit)
        return Commit(id, tuple(map(str, commit.parent_ids)), commit.raw_message.decode(errors="replace"))

    def tree_id(self, commit: str) -> str:
        return str(self._tree_id(commit))

    def first_parents(self, tip: str) -> Iterator[Commit]:
        """Yield `tip` and its first parents, newest first, as far as this clone goes."""
        while self.has(tip):
            commit = self.commit(tip)
            yield commit
            tip = commit.parents[0] if commit.parents else ""

    def commits_between(self, old: str, new: str) -> list[str] | None:
        """Return the commits of `old..new`, or None at the edge of a shallow clone, where only git can tell."""
        try:
            walker = self._repo.walk(new)
            walker.hide(old)
            return [str(commit.id) for commit in walker]
        except (pygit2.GitError, LookupError, ValueError):
            return None

    def merge_base(self, one: str, other: str) -> str:
        """Return the merge base, or "" if there is none or a shallow clone's edge means that only git can tell."""
        try:
            return str(self._repo.merge_base(one, other) or "")
        except (pygit2.GitError, LookupError, ValueError):
            return ""

    def changes(self, old: str, new: str) -> list[Change]:
        """Return what differs between two commits or trees. `old` may be "" for an empty tree."""
        return list(self._compare(self._get_tree(old) if old else None, self._get_tree(new), ""))

    def changed_paths(self, old: str, new: str) -> list[str]:
        """Return the paths that differ between two commits or trees."""
        return [change.path for change in self.changes(old, new)]

    def entry(self, commit: str, path: str) -> str:
        """Return the entry of a file or a directory in a commit, or "" if the path is absent."""
        # One level at a time: libgit2 does not tell a path that is absent from a tree that was never fetched.
        entry = f"40000 {self._tree_id(commit)}"
        for name in path.removesuffix("/").split("/"):
            tree = self._get_subtree(entry)
            if tree is None or name not in tree:
                return _ABSENT
            entry = f"{tree[name].filemode:o} {tree[name].id}"
        return entry

    def list_directory(self, commit: str, folder: str) -> list[str]:
        """Return the names in one of a commit's directories."""
        mode, _, tree = self.entry(commit, folder).partition(" ")
        return [entry.name or "" for entry in self._get_tree(tree)] if mode == "40000" else []

    def read_file(self, commit: str, path: str) -> bytes | None:
        """Return the content of a file in a commit, or None if there is no such file."""
        return self.fetch_content(self.entry(commit, path))

    def fetch_content(self, entry: str) -> bytes | None:
        """Return a file's content, which a partial clone fetches first."""
        blob = self._fetch_blob(entry)
        return None if blob is None else blob.data

    def size(self, entry: str) -> int:
        """Return a file's size without reading it. That of a submodule, or of a file that this clone lacks, is 0."""
        if not entry or is_submodule(entry) or not self._repo.odb.exists(entry_id(entry)):
            return 0
        return self._repo.odb.read_header(entry_id(entry))[1]

    def content(self, entry: str, max_bytes: float = math.inf) -> bytes | None:
        """Return a file's content, or None for a submodule, a file over `max_bytes`, or one not fetched."""
        blob = None if self.size(entry) > max_bytes else self._get_blob(entry)
        return None if blob is None else blob.data

    def hash_change(self, old: str, new: str, aside: Callable[[str], bool]) -> str:
        """Hash the change between two commits, less the paths for which `aside` is true. No change gives "".

        The hash covers paths, modes and contents, so no diff setting can alter it.
        """
        changes = sorted((c.path, c.old, c.new) for c in self.changes(old, new) if not aside(c.path))
        return hashlib.sha256(ascii(changes).encode()).hexdigest() if changes else ""

    def line_counts(self, change: Change) -> tuple[int, int]:
        """Return the numbers of lines added and deleted. A binary or very large file has none."""
        patch = self._make_patch(change)
        return patch.line_stats[1:] if patch else (0, 0)

    def changed_lines(self, change: Change) -> tuple[list[bytes], list[bytes]]:
        """Return the added lines and the deleted lines, stripped. A binary or very large file has none."""
        patch = self._make_patch(change)
        lines = [line for hunk in patch.hunks for line in hunk.lines] if patch else []
        added = [line.raw_content.strip() for line in lines if line.origin == "+"]
        deleted = [line.raw_content.strip() for line in lines if line.origin == "-"]
        return added, deleted

    def author_variables(self, commit: str) -> dict[str, str]:
        """Return the environment variables that give a new commit this commit's author and date."""
        author = self._repo[commit].peel(pygit2.Commit).author
        zone = "{}{:02}{:02}".format("-" if author.offset < 0 else "+", *divmod(abs(author.offset), 60))
        return {
            "GIT_AUTHOR_NAME": os.fsdecode(author.raw_name),
            "GIT_AUTHOR_EMAIL": os.fsdecode(author.raw_email),
            "GIT_AUTHOR_DATE": f"@{author.time} {zone}",
        }

    def write_scratch_commit(self, tree: str, *parents: str, message: str = "Scratch\n") -> str:
        """Make an unsigned commit that is only tested or merged, and that the integration branch will never hold."""
        author = pygit2.Signature("frontier", "frontier@example.invalid")
        return str(self._repo.create_commit(None, author, author, message, tree, list(parents)))

    def rewrite_file(self, commit: str, path: str, content: bytes) -> Change:
        """Return a change that gives new content to one of a commit's files."""
        return self.with_content(Change(path, _ABSENT, self.entry(commit, path)), content)

    def with_content(self, change: Change, content: bytes) -> Change:
        """Return a change that follows `change`, and gives its file new content."""
        return Change(change.path, change.new, f"{change.new.split()[0]} {self._repo.create_blob(content)}")

    def merge_entries(self, before: str, ours: str, theirs: str) -> str:
        """Merge three entries of a file. Return "" if they conflict, or if one of them is no file or is huge."""
        if max(map(self.size, (before, ours, theirs))) > _MAX_MERGED_BYTES:
            return _ABSENT
        if not all(self._fetch_blob(entry) is not None for entry in (before, ours, theirs)):
            return _ABSENT
        trees = [str(self._write_amended_tree(None, {b"file": entry})) for entry in (before, ours, theirs)]
        index = self._repo.merge_trees(trees[0], trees[1], trees[2])
        return _ABSENT if index.conflicts else f"{index['file'].mode:o} {index['file'].id}"

    def write_amended_tree(self, commit: str, changes: list[Change]) -> str:
        """Write the tree of a commit with these changes applied, and return the tree's id."""
        tree = self._write_amended_tree(
            self._get_tree(commit), {os.fsencode(change.path): change.new for change in changes}
        )
        return str(tree or self._repo.TreeBuilder().write())

    def _write_amended_tree(self, tree: pygit2.Tree | None, changes: dict[bytes, str]) -> pygit2.Oid | None:
        """Write a copy of a tree with new entries at these paths, and return its id, or None if it would be empty."""
        # Written by hand, since libgit2's builder refuses a name that is not UTF-8, and a file that was never fetched.
        entries = {} if tree is None else dict(self._entries(tree.id))
        inside: dict[bytes, dict[bytes, str]] = {}
        for path, entry in changes.items():
            name, _, rest = path.partition(b"/")
            inside.setdefault(name, {})[rest] = entry
        for name, inner in inside.items():
            old = entries.pop(name, _ABSENT)
            entry = inner.pop(b"", _ABSENT if is_tree(old) else old)
            if inner and (subtree := self._write_amended_tree(self._get_subtree(old), inner)):
                entry = f"40000 {subtree}"
            if entry:
                entries[name] = entry
        order = sorted(entries, key=lambda name: name + b"/" if is_tree(entries[name]) else name)
        rows = (
            b"%s %s\0%s" % (entries[name][:-41].encode(), name, bytes.fromhex(entries[name][-40:])) for name in order
        )
        return self._repo.odb.write(ObjectType.TREE, b"".join(rows)) if entries else None

    def _make_patch(self, change: Change) -> pygit2.Patch | None:
        """Return the patch of a change, or None if the file is too large to diff."""
        if max(self.size(change.old), self.size(change.new)) > _MAX_DIFFED_BYTES:
            return None
        return pygit2.Patch.create_from(self._get_blob(change.old), self._get_blob(change.new), context_lines=0)

    def _get_blob(self, entry: str) -> pygit2.Blob | None:
        git_object = self._repo.get(entry_id(entry)) if entry else None
        return git_object if isinstance(git_object, pygit2.Blob) else None

    def _fetch_blob(self, entry: str) -> pygit2.Blob | None:
        if entry and not is_submodule(entry):  # a submodule's commit is in another repository
            self._fetch_if_missing(entry_id(entry))
        return self._get_blob(entry)

    def _fetch_if_missing(self, id: str) -> bool:
        """Fetch an object if a partial clone lacks it. Return False if the fetch fails."""
        return self._fetch is None or self._repo.odb.exists(id) or self._fetch(id)

    def _tree_id(self, commit: str) -> pygit2.Oid:
        git_object = self._repo[commit]
        return git_object.tree_id if isinstance(git_object, pygit2.Commit) else git_object.peel(pygit2.Tree).id

    def _get_tree(self, commit: str) -> pygit2.Tree:
        return self._load_tree(self._tree_id(commit))

    def _get_subtree(self, entry: str) -> pygit2.Tree | None:
        """Return the tree that an entry names, or None if the entry is no directory."""
        return self._load_tree(entry_id(entry)) if is_tree(entry) else None

    def _read_tree(self, id: pygit2.Oid | str) -> pygit2.Tree:
        if not self._fetch_if_missing(str(id)):
            raise Halt(
                f"The partial clone at {self._directory.parent} lacks the tree {id}, and git could not fetch it. "
                "Make `git fetch` work with no prompt, then run the same command again."
            )
        return self._repo[id].peel(pygit2.Tree)

    def _compare(self, old: pygit2.Tree | None, new: pygit2.Tree | None, prefix: str) -> Iterator[Change]:
        # libgit2's own diff visits every file. This skips equal subtrees, which is nearly all of a large repository.
        before, after = ({} if tree is None else self._entries(tree.id) for tree in (old, new))
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            path = prefix + name.decode(errors="surrogateescape")
            sides = [side.get(name, _ABSENT) for side in (before, after)]
            trees = [self._get_subtree(side) for side in sides]
            files = [_ABSENT if is_tree(side) else side for side in sides]
            if any(files):
                yield Change(path, *files)
            if any(tree is not None for tree in trees):
                yield from self._compare(trees[0], trees[1], path + "/")

    def _read_entries(self, tree: pygit2.Oid) -> dict[bytes, str]:
        return {e.raw_name or b"": f"{e.filemode:o} {e.id}" for e in self._load_tree(tree)}


def entry_id(entry: str) -> str:
    """Return the object id in a tree entry, or "" for a path that is absent."""
    return entry.partition(" ")[2]


def is_tree(entry: str) -> bool:
    return entry.startswith("40000 ")


def is_link(entry: str) -> bool:
    return entry.startswith("120000 ")


def is_submodule(entry: str) -> bool:
    return entry.startswith("160000 ")


def hash_file(file: Path) -> str:
    """Return the id that git would give a file's bytes, or "" if the path is not a file."""
    return str(pygit2.hashfile(str(file))) if file.is_file() else ""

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
_LARGEST_COUNTED = 1 << 20
_LARGEST_MERGED = 50 << 20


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
        """The last of that name. A value that is folded over several lines is joined again."""
        values: list[str] = re.findall(rf"\n{name}: (.*(?:\n .*)*)", self.message)
        return values[-1].replace("\n ", "").strip() if values else ""


class Objects:
    def __init__(self, directory: Path, fetch: Callable[[str], bool] | None = None) -> None:
        """`fetch` gets an object that a partial clone lacks, and says whether it could."""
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
        """For what may not even be an id, such as a trailer."""
        return bool(re.fullmatch(r"[0-9a-f]{40}", text)) and isinstance(self._repo.get(text), pygit2.Commit)

    def commit_named(self, prefix: str) -> str:
        """Return the id of the commit that an id or its abbreviation names, or "" if this clone has no single one."""
        try:
            found = self._repo.get(prefix)
        except (ValueError, pygit2.GitError):
            return ""
        return str(found.id) if isinstance(found, pygit2.Commit) else ""

    def commit(self, id: str) -> Commit:
        commit = self._repo[id].peel(pygit2.Commit)
        return Commit(id, tuple(map(str, commit.parent_ids)), commit.raw_message.decode(errors="replace"))

    def tree_id(self, commit: str) -> str:
        return str(self._tree_id(commit))

    def first_parents(self, tip: str) -> Iterator[Commit]:
        """Newest first, as far as this clone goes."""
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
        """Empty if there is none, and also at the edge of a shallow clone, where only git can tell."""
        try:
            return str(self._repo.merge_base(one, other) or "")
        except (pygit2.GitError, LookupError, ValueError):
            return ""

    def changes(self, old: str, new: str) -> list[Change]:
        """What differs between two commits; `old` may be "" for nothing."""
        return list(self._compare(self._tree(old) if old else None, self._tree(new), ""))

    def paths(self, old: str, new: str) -> list[str]:
        return [change.path for change in self.changes(old, new)]

    def entry(self, commit: str, path: str) -> str:
        # One level at a time: libgit2 does not tell a path that is absent from a tree that was never fetched.
        entry = f"40000 {self._tree_id(commit)}"
        for name in path.removesuffix("/").split("/"):
            tree = self._subtree(entry)
            if tree is None or name not in tree:
                return _ABSENT
            entry = f"{tree[name].filemode:o} {tree[name].id}"
        return entry

    def names(self, commit: str, folder: str) -> list[str]:
        mode, _, tree = self.entry(commit, folder).partition(" ")
        return [entry.name or "" for entry in self._tree(tree)] if mode == "40000" else []

    def read(self, commit: str, path: str) -> bytes | None:
        return self.fetched_content(self.entry(commit, path))

    def fetched_content(self, entry: str) -> bytes | None:
        """Return a file's content, which a partial clone fetches first."""
        blob = self._fetched_blob(entry)
        return None if blob is None else blob.data

    def size(self, entry: str) -> int:
        """Return a file's size without reading it. That of a submodule, or of a file that this clone lacks, is 0."""
        if not entry or is_submodule(entry) or not self._repo.odb.exists(id_of(entry)):
            return 0
        return self._repo.odb.read_header(id_of(entry))[1]

    def content(self, entry: str, most: float = math.inf) -> bytes | None:
        """None for a submodule, a file of over `most` bytes, or one that a partial clone lacks."""
        blob = None if self.size(entry) > most else self._blob(entry)
        return None if blob is None else blob.data

    def change_hash(self, old: str, new: str, aside: Callable[[str], bool]) -> str:
        """Names a change by its paths, modes and contents, so no diff setting can alter it."""
        changes = sorted((c.path, c.old, c.new) for c in self.changes(old, new) if not aside(c.path))
        return hashlib.sha256(ascii(changes).encode()).hexdigest() if changes else ""

    def line_counts(self, change: Change) -> tuple[int, int]:
        """Lines added and deleted. A binary or very large file has none."""
        patch = self._patch(change)
        return patch.line_stats[1:] if patch else (0, 0)

    def changed_lines(self, change: Change) -> tuple[list[bytes], list[bytes]]:
        """Those added and those deleted, without the space around them. A binary or very large file has none."""
        patch = self._patch(change)
        lines = [line for hunk in patch.hunks for line in hunk.lines] if patch else []
        added = [line.raw_content.strip() for line in lines if line.origin == "+"]
        deleted = [line.raw_content.strip() for line in lines if line.origin == "-"]
        return added, deleted

    def author_variables(self, commit: str) -> dict[str, str]:
        author = self._repo[commit].peel(pygit2.Commit).author
        zone = "{}{:02}{:02}".format("-" if author.offset < 0 else "+", *divmod(abs(author.offset), 60))
        return {
            "GIT_AUTHOR_NAME": os.fsdecode(author.raw_name),
            "GIT_AUTHOR_EMAIL": os.fsdecode(author.raw_email),
            "GIT_AUTHOR_DATE": f"@{author.time} {zone}",
        }

    def scratch_commit(self, tree: str, *parents: str, message: str = "Scratch\n") -> str:
        """One that is only tested or merged, and that the integration branch will never hold."""
        author = pygit2.Signature("frontier", "frontier@example.invalid")
        return str(self._repo.create_commit(None, author, author, message, tree, list(parents)))

    def rewritten(self, commit: str, path: str, content: bytes) -> Change:
        return self.with_content(Change(path, _ABSENT, self.entry(commit, path)), content)

    def with_content(self, change: Change, content: bytes) -> Change:
        """The change that follows this one, and gives its file that content."""
        return Change(change.path, change.new, f"{change.new.split()[0]} {self._repo.create_blob(content)}")

    def merged_entry(self, before: str, ours: str, theirs: str) -> str:
        """Of a file with both sides' changes. Empty if they conflict, or one of the three is no file or is huge."""
        if max(map(self.size, (before, ours, theirs))) > _LARGEST_MERGED:
            return _ABSENT
        if not all(self._fetched_blob(entry) is not None for entry in (before, ours, theirs)):
            return _ABSENT
        trees = [str(self._amended(None, {b"file": entry})) for entry in (before, ours, theirs)]
        index = self._repo.merge_trees(trees[0], trees[1], trees[2])
        return _ABSENT if index.conflicts else f"{index['file'].mode:o} {index['file'].id}"

    def amended_tree(self, commit: str, changes: list[Change]) -> str:
        tree = self._amended(self._tree(commit), {os.fsencode(change.path): change.new for change in changes})
        return str(tree or self._repo.TreeBuilder().write())

    def _amended(self, tree: pygit2.Tree | None, changes: dict[bytes, str]) -> pygit2.Oid | None:
        # Written by hand, since libgit2's builder refuses a name that is not UTF-8, and a file that was never fetched.
        entries = {} if tree is None else dict(self._entries(tree.id))
        inside: dict[bytes, dict[bytes, str]] = {}
        for path, entry in changes.items():
            name, _, rest = path.partition(b"/")
            inside.setdefault(name, {})[rest] = entry
        for name, inner in inside.items():
            old = entries.pop(name, _ABSENT)
            entry = inner.pop(b"", _ABSENT if old.startswith("40000 ") else old)
            if inner and (subtree := self._amended(self._subtree(old), inner)):
                entry = f"40000 {subtree}"
            if entry:
                entries[name] = entry
        order = sorted(entries, key=lambda name: name + b"/" if entries[name].startswith("40000 ") else name)
        rows = (
            b"%s %s\0%s" % (entries[name][:-41].encode(), name, bytes.fromhex(entries[name][-40:])) for name in order
        )
        return self._repo.odb.write(ObjectType.TREE, b"".join(rows)) if entries else None

    def _patch(self, change: Change) -> pygit2.Patch | None:
        if max(self.size(change.old), self.size(change.new)) > _LARGEST_COUNTED:
            return None
        return pygit2.Patch.create_from(self._blob(change.old), self._blob(change.new), context_lines=0)

    def _blob(self, entry: str) -> pygit2.Blob | None:
        found = self._repo.get(entry.split()[1]) if entry else None
        return found if isinstance(found, pygit2.Blob) else None

    def _fetched_blob(self, entry: str) -> pygit2.Blob | None:
        self._obtain_file(entry)
        return self._blob(entry)

    def _obtain_file(self, entry: str) -> None:
        if entry and not is_submodule(entry):  # a submodule's commit is in another repository
            self._obtain(entry.split()[1])

    def _obtain(self, id: str) -> bool:
        """False if a partial clone lacks it, and cannot fetch it."""
        return self._fetch is None or self._repo.odb.exists(id) or self._fetch(id)

    def _tree_id(self, commit: str) -> pygit2.Oid:
        found = self._repo[commit]
        return found.tree_id if isinstance(found, pygit2.Commit) else found.peel(pygit2.Tree).id

    def _tree(self, commit: str) -> pygit2.Tree:
        return self._load_tree(self._tree_id(commit))

    def _subtree(self, entry: str) -> pygit2.Tree | None:
        return self._load_tree(entry.split()[1]) if entry.startswith("40000 ") else None

    def _read_tree(self, id: pygit2.Oid | str) -> pygit2.Tree:
        if not self._obtain(str(id)):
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
            trees = [self._subtree(side) for side in sides]
            files = [_ABSENT if side.startswith("40000 ") else side for side in sides]
            if any(files):
                yield Change(path, *files)
            if any(tree is not None for tree in trees):
                yield from self._compare(trees[0], trees[1], path + "/")

    def _read_entries(self, tree: pygit2.Oid) -> dict[bytes, str]:
        return {e.raw_name or b"": f"{e.filemode:o} {e.id}" for e in self._load_tree(tree)}


def id_of(entry: str) -> str:
    """Of a tree's entry, which is "<mode> <id>", or "" for a path that is absent."""
    return entry.partition(" ")[2]


def is_link(entry: str) -> bool:
    return entry.startswith("120000 ")


def is_submodule(entry: str) -> bool:
    return entry.startswith("160000 ")


def blob_id(file: Path) -> str:
    """Empty for what is not a file."""
    return str(pygit2.hashfile(str(file))) if file.is_file() else ""

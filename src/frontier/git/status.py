"""What `git status` says of a worktree."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class WorktreeStatus:
    """A worktree's HEAD, and its uncommitted paths by kind."""

    head: str
    branch: str  # "" if detached
    changed: dict[str, str]  # tracked path -> its two status letters, index then worktree
    untracked: tuple[str, ...]
    unmerged: tuple[str, ...]
    edited_submodules: tuple[str, ...]
    staged: tuple[str, ...]  # how the index differs from `head`, as lines for `update-index --index-info`
    ignored: tuple[str, ...] = ()  # empty unless they were asked for; a directory that is ignored whole ends in "/"

    @property
    def paths(self) -> list[str]:
        """Every uncommitted path that is not ignored."""
        return [*self.changed, *self.unmerged, *self.untracked]


def parse_status(rows: Iterable[str]) -> WorktreeStatus:
    """Read the rows of `git status --porcelain=v2 -z --branch --no-renames`."""
    headers, changed, new, unmerged, edited, staged, ignored = {}, {}, [], [], [], [], []
    for row in rows:
        if row[0] == "#":
            headers[row.split(" ")[1]] = row.split(" ", 2)[2]
        elif row[0] == "1":
            _, letters, submodule, _, mode, _, _, id, path = row.split(" ", 8)
            changed[path] = letters
            if letters[0] != ".":
                staged.append(f"{mode} {id} 0\t{path}")
            if "M" in submodule:
                edited.append(path)
        elif row[0] == "u":
            *fields, path = row.split(" ", 10)
            unmerged.append(path)
            staged.append(f"0 {'0' * 40} 0\t{path}")  # a removal has to come before the stages
            stages = enumerate(zip(fields[3:6], fields[7:10], strict=True), 1)
            staged += [f"{mode} {id} {stage}\t{path}" for stage, (mode, id) in stages if int(mode)]
        elif row[0] == "?":
            new.append(row[2:])
        elif row[0] == "!":
            ignored.append(row[2:])
    branch = headers["branch.head"].replace("(detached)", "")
    head = headers["branch.oid"].replace("(initial)", "")
    return WorktreeStatus(
        head, branch, changed, tuple(new), tuple(unmerged), tuple(edited), tuple(staged), tuple(ignored)
    )

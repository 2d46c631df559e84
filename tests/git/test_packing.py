import asyncio

from frontier.git.packing import pack_files
from frontier.git.repo import Repo


def counts(project):
    rows = dict(line.split(": ") for line in project.git("count-objects", "-v").splitlines())
    return int(rows["count"]), int(rows["in-pack"]), int(rows["packs"])


def test_the_changed_files_are_packed_once_and_nothing_is_deleted(project):
    project.write("gone.txt", "gone\n")
    project.commit()
    old = project.git("rev-parse", "HEAD")
    (project.root / "gone.txt").unlink()
    project.write("a.txt", "a\n")
    project.write("deep/b.txt", "b\n")
    project.git("add", "-A")
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},submodule")
    project.git("commit", "-qm", "More")
    loose, packed, packs = counts(project)

    for _ in range(2):
        asyncio.run(pack_files(Repo.find(project.root), old, project.git("rev-parse", "HEAD")))

    assert counts(project) == (loose, packed + 2, packs + 1)
    project.git("fsck")

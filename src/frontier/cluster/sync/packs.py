"""Git's objects on their way between two repositories. A pack is what a bundle holds, less the names of refs."""

from collections.abc import Collection

from frontier.git.repo import Repo

_LARGEST_UNPACKED = 100_000  # bytes. Many small packs would slow git down, and so would very many loose objects.


async def make(repo: Repo, wanted: Collection[str], known: Collection[str]) -> bytes:
    """All that leads to the `wanted` objects, for a repository that has all that leads to the `known` ones."""
    missing = set(wanted) - set(known) - {""}
    if not missing:
        return b""
    revisions = "".join(f"{line}\n" for line in (*missing, *(f"^{id}" for id in known if id)))
    flags = ("--revs", "--thin", "--delta-base-offset", "--stdout", "--quiet")
    return await repo.run("pack-objects", *flags, stdin=revisions.encode())


async def take(repo: Repo, pack: bytes) -> None:
    if len(pack) > _LARGEST_UNPACKED:
        await repo.run("index-pack", "--stdin", "--fix-thin", stdin=pack)
    elif pack:
        await repo.run("unpack-objects", "-q", stdin=pack)

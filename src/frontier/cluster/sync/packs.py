"""Git's objects on their way between two repositories. A pack is what a bundle holds, less the names of refs."""

from collections.abc import Collection

from frontier.git.repo import Repo

_MAX_UNPACKED = 100_000  # bytes. Many small packs would slow git down, and so would very many loose objects.


async def build(repo: Repo, wanted: Collection[str], known: Collection[str]) -> bytes:
    """Pack all that leads to the `wanted` objects, for a repository that has all that leads to the `known` ones."""
    missing = set(wanted) - set(known) - {""}
    if not missing:
        return b""
    revisions = "".join(f"{line}\n" for line in (*missing, *(f"^{id}" for id in known if id)))
    flags = ("--revs", "--thin", "--delta-base-offset", "--stdout", "--quiet")
    return await repo.run("pack-objects", *flags, stdin=revisions.encode())


async def store(repo: Repo, pack: bytes) -> None:
    """Add a pack's objects to the repository."""
    if len(pack) > _MAX_UNPACKED:
        await repo.run("index-pack", "--stdin", "--fix-thin", stdin=pack)
    elif pack:
        await repo.run("unpack-objects", "-q", stdin=pack)

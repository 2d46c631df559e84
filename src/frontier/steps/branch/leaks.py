"""Copied files and secrets in a branch's commits. Every commit counts, since the merge brings them all."""

from collections.abc import Iterator, Sequence

from frontier.disk import overlapping, pieces_of
from frontier.execute.elsewhere import fingerprints
from frontier.execute.secrets import Secrets
from frontier.git import lfs
from frontier.git.repo import Repo
from frontier.model.events import Cause, Rejection
from frontier.steps.project import Project
from frontier.text import listed
from frontier.workspace import copies
from frontier.workspace.files import Files

_LONGEST_SECRET = 1 << 20  # bytes


async def refuse_leaks(project: Project, fork: str, head: str) -> None:
    files = project.files
    has_private_files = files.copies or files.ignored or files.unlocked
    if not (has_private_files or project.secrets.spellings or fingerprints.load(project.repo.store)):
        return
    commits = (await project.repo.text("rev-list", head, f"^{fork}")).split()
    if places := await find(files, project.secrets, commits, fork):
        reason = f"Its commits hold files or secrets that must stay private: {listed(places)}."
        detail = (
            f"A later commit cannot undo that. Rewrite the branch: `git reset {fork}`, take them out, and commit with "
            "a message that has no secret. A secret is the value of a key, token or password from the environment or "
            "from a copied file. Read it from there when the code runs, and use a made-up value in tests and examples."
        )
        raise Rejection(Cause.REFUSED, reason, detail)


async def find(files: Files, secrets: Secrets, commits: Sequence[str], base: str) -> list[str]:
    """Where these commits hold something private, in words that do not quote it."""
    found = set(copies.leaked(files, commits))
    elsewhere = fingerprints.load(files.repo.store)
    if secrets.spellings or elsewhere:
        wanted = [(secret, _encoded(text)) for secret, texts in secrets.spellings.items() for text in texts]
        is_shown: dict[bytes, bool] = {}
        for place, content in _written_by(files, commits):
            held = [(_encoded(secret), spelling) for secret, spelling in wanted if spelling in content]
            held += [(spelling, spelling) for spelling in fingerprints.found_in(content, elsewhere)]
            for secret, spelling in held:
                if spelling not in is_shown:
                    is_shown[spelling] = await _shows(files.repo, base, secret, spelling)
                if not is_shown[spelling]:
                    found.add(place)
    return sorted({fingerprints.hide(secrets.hide(place), elsewhere) for place in found})


def _written_by(files: Files, commits: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    objects = files.repo.objects
    for commit in map(objects.commit, commits):
        yield f"the message of {commit.id[:12]}", _encoded(commit.message)
        for change in objects.changes(commit.parents[0] if commit.parents else "", commit.id):
            if not change.old and not any(objects.entry(parent, change.path) for parent in commit.parents[1:]):
                yield f"the name of {change.path}", _encoded(change.path)
    for _, change in copies.added_by(files, commits):
        for piece in overlapping(_content(files.repo, change.new), _LONGEST_SECRET):
            yield change.path, piece


def _content(repo: Repo, entry: str) -> Iterator[bytes]:
    if stored := lfs.object_of(repo, entry):
        with stored.open("rb") as file:
            yield from pieces_of(file)
    else:
        yield from repo.pieces(entry)


async def _shows(repo: Repo, commit: str, *spellings: bytes) -> bool:
    """A value that the repository shows already, as in .env.example, is no secret."""
    return bool(await repo.ask("grep", "-lF", "-f", "-", commit, "--", stdin=b"\n".join(spellings)))


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")

"""Copied files and secrets in a branch's commits. Every commit counts, since the merge brings them all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from frontier import config
from frontier.cluster import fingerprints
from frontier.disk import read_pieces, with_overlap
from frontier.git import lfs
from frontier.git.repo import Repo
from frontier.jobs.secrets import Secrets
from frontier.model.events import Cause, Rejection
from frontier.steps.project import Project
from frontier.text import join_items
from frontier.workspace import copies
from frontier.workspace.path_policy import PathPolicy

_MAX_SECRET_LENGTH = 1 << 20  # bytes


async def refuse_leaks(project: Project, fork: str, head: str) -> None:
    """Raise a Rejection if the commits from `fork` to `head` hold a private file or a secret."""
    files, secrets = project.files, project.secrets
    has_private_files = files.copies or files.ignored or files.unlocked
    if not (has_private_files or secrets.spellings or fingerprints.load(project.repo.state_dir)):
        return
    commits = (await project.repo.run_text("rev-list", head, f"^{fork}")).split()
    if leaks := await find_leaks(files, secrets, commits, fork):
        raise _build_rejection(leaks, fork)


def _build_rejection(leaks: dict[str, list[str]], fork: str) -> Rejection:
    reason = f"Its commits hold files or secrets that must stay private: {join_items(list(leaks))}."
    detail = [
        f"A later commit cannot undo that. Rewrite the branch: `git reset {fork}`, take them out, and commit with "
        "a message that has no secret."
    ]
    if names := sorted({name for names in leaks.values() for name in names}):
        reason += f" They hold the value of {join_items(names)}. If that is no secret, add the name to `not_secret`."
        detail += [
            *(f"- {location}: {join_items(names)}" for location, names in list(leaks.items())[:100] if names),
            "Read such a value from the environment or its file when the code runs, and put plain words in its place "
            f"in tests and examples. `not_secret` is in {config.FILE}, and only the user can change it: ask if the "
            "work needs the value itself.",
        ]
    return Rejection(Cause.REFUSED, reason, "\n".join(detail))


async def find_leaks(files: PathPolicy, secrets: Secrets, commits: Sequence[str], base: str) -> dict[str, list[str]]:
    """Return where these commits hold something private, with the names of the secrets there. No value is quoted."""
    leaks = defaultdict[str, set[str]](set, {path: set() for path in copies.find_leaked_paths(files, commits)})
    remote_secrets = fingerprints.load(files.repo.state_dir, secrets.not_secret)
    if secrets.spellings or remote_secrets:
        wanted = [(secret, _encode(text)) for secret, texts in secrets.spellings.items() for text in texts]
        is_public: dict[bytes, bool] = {}
        for location, content in _read_written_texts(files, commits):
            matches = [(secret.name, _encode(secret.value), text) for secret, text in wanted if text in content]
            matches += [(name, text, text) for name, text in fingerprints.find_in(content, remote_secrets)]
            for name, value, spelling in matches:
                if spelling not in is_public:
                    is_public[spelling] = await _is_in_commit(files.repo, base, value, spelling)
                if not is_public[spelling]:
                    leaks[location].add(name or "a variable of a cluster's machine")

    def hide(text: str) -> str:
        return fingerprints.hide(secrets.hide(text), remote_secrets)

    return {hide(location): sorted(map(hide, leaks[location])) for location in sorted(leaks)}


def _read_written_texts(files: PathPolicy, commits: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Yield each message, new file name and piece of new content in these commits, after its location."""
    objects = files.repo.objects
    for commit in map(objects.commit, commits):
        yield f"the message of {commit.id[:12]}", _encode(commit.message)
        for change in objects.changes(commit.parents[0] if commit.parents else "", commit.id):
            if not change.old and not any(objects.entry(parent, change.path) for parent in commit.parents[1:]):
                yield f"the name of {change.path}", _encode(change.path)
    for _, change in copies.find_added_contents(files, commits):
        for piece in with_overlap(_read_content(files.repo, change.new), _MAX_SECRET_LENGTH):
            yield change.path, piece


def _read_content(repo: Repo, entry: str) -> Iterator[bytes]:
    """Yield a file's content in pieces, from git or from LFS."""
    if stored := lfs.find_object(repo, entry):
        with stored.open("rb") as file:
            yield from read_pieces(file)
    else:
        yield from repo.read_chunks(entry)


async def _is_in_commit(repo: Repo, commit: str, *spellings: bytes) -> bool:
    """Return whether a commit has any of these spellings. Such a value, as in .env.example, is no secret."""
    return bool(await repo.run_or_empty("grep", "-lF", "-f", "-", commit, "--", stdin=b"\n".join(spellings)))


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")

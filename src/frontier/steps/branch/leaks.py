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
from frontier.workspace.settings_files import learn_secrets
from frontier.workspace.worktree import Worktree

_LONGEST_SECRET = 1 << 20  # bytes


async def refuse_leaks(project: Project, worktree: Worktree, fork: str, head: str) -> None:
    files, secrets = project.files, project.secrets
    # A resumed run, or one that takes the branch as it is, has run no job here.
    await learn_secrets(secrets, files, worktree.path, worktree.generated_files)
    has_private_files = files.copies or files.ignored or files.unlocked
    if not (has_private_files or secrets.spellings or fingerprints.load(project.repo.state_dir)):
        return
    commits = (await project.repo.run_text("rev-list", head, f"^{fork}")).split()
    if found := await find(files, secrets, commits, fork):
        raise _refusal(found, fork)


def _refusal(found: dict[str, list[str]], fork: str) -> Rejection:
    reason = f"Its commits hold files or secrets that must stay private: {join_items(list(found))}."
    detail = [
        f"A later commit cannot undo that. Rewrite the branch: `git reset {fork}`, take them out, and commit with "
        "a message that has no secret."
    ]
    if names := sorted({name for names in found.values() for name in names}):
        reason += f" They hold the value of {join_items(names)}. If that is no secret, add the name to `not_secret`."
        detail += [
            *(f"- {place}: {join_items(names)}" for place, names in list(found.items())[:100] if names),
            "Read such a value from the environment or its file when the code runs, and put plain words in its place "
            f"in tests and examples. `not_secret` is in {config.FILE}, and only the user can change it: ask if the "
            "work needs the value itself.",
        ]
    return Rejection(Cause.REFUSED, reason, "\n".join(detail))


async def find(files: PathPolicy, secrets: Secrets, commits: Sequence[str], base: str) -> dict[str, list[str]]:
    """Return where these commits hold something private, with the names of the secrets there. No value is quoted."""
    found = defaultdict[str, set[str]](set, {path: set() for path in copies.find_leaked_paths(files, commits)})
    elsewhere = fingerprints.load(files.repo.state_dir, secrets.not_secret)
    if secrets.spellings or elsewhere:
        wanted = [(secret, _encoded(text)) for secret, texts in secrets.spellings.items() for text in texts]
        is_shown: dict[bytes, bool] = {}
        for place, content in _written_by(files, commits):
            held = [(secret.name, _encoded(secret.value), text) for secret, text in wanted if text in content]
            held += [(name, text, text) for name, text in fingerprints.find_in(content, elsewhere)]
            for name, value, spelling in held:
                if spelling not in is_shown:
                    is_shown[spelling] = await _shows(files.repo, base, value, spelling)
                if not is_shown[spelling]:
                    found[place].add(name or "a variable of a cluster's machine")

    def hide(text: str) -> str:
        return fingerprints.hide(secrets.hide(text), elsewhere)

    return {hide(place): sorted(map(hide, found[place])) for place in sorted(found)}


def _written_by(files: PathPolicy, commits: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    objects = files.repo.objects
    for commit in map(objects.commit, commits):
        yield f"the message of {commit.id[:12]}", _encoded(commit.message)
        for change in objects.changes(commit.parents[0] if commit.parents else "", commit.id):
            if not change.old and not any(objects.entry(parent, change.path) for parent in commit.parents[1:]):
                yield f"the name of {change.path}", _encoded(change.path)
    for _, change in copies.find_added_contents(files, commits):
        for piece in with_overlap(_content(files.repo, change.new), _LONGEST_SECRET):
            yield change.path, piece


def _content(repo: Repo, entry: str) -> Iterator[bytes]:
    if stored := lfs.find_object(repo, entry):
        with stored.open("rb") as file:
            yield from read_pieces(file)
    else:
        yield from repo.read_chunks(entry)


async def _shows(repo: Repo, commit: str, *spellings: bytes) -> bool:
    """A value that the repository shows already, as in .env.example, is no secret."""
    return bool(await repo.run_or_empty("grep", "-lF", "-f", "-", commit, "--", stdin=b"\n".join(spellings)))


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")

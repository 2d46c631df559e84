"""The repository's settings for an agent, from where no worker can have changed them."""

from dataclasses import dataclass

from frontier.agents.settings import Table, parse_settings, read_file
from frontier.git.repo import Repo


@dataclass(frozen=True)
class AcceptedFiles:
    """The files of the accepted commit. A file that the commit lacks is read from the user's checkout."""

    repo: Repo | None = None
    commit: str = ""

    def read(self, path: str) -> bytes:
        """Return a file's content, or b"" if there is no such file."""
        if self.repo is None:
            return b""
        is_file = self.commit and self.repo.objects.entry(self.commit, path).startswith("100")  # and not a link
        content = self.repo.objects.read_file(self.commit, path) if is_file else None
        return read_file(self.repo.root / path) if content is None else content

    def read_settings(self, path: str) -> Table:
        return parse_settings(self.read(path))

    def names(self, folder: str) -> list[str]:
        """Return the names in a folder, in the commit or in the checkout."""
        if self.repo is None:
            return []
        committed = self.repo.objects.list_directory(self.commit, folder) if self.commit else []
        return sorted({*committed, *(path.name for path in (self.repo.root / folder).glob("*"))})

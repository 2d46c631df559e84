"""Finds out whether the tickets of other features, which blockers name by path, are done."""

from pathlib import Path

from frontier.errors import Refusal
from frontier.model.tickets import TicketStatus
from frontier.tickets import layout
from frontier.tickets.files import read_text, split_number_and_slug
from frontier.tickets.parser import parse_ticket
from frontier.tickets.status import Vocabulary

_FilesByName = dict[str, dict[Path, str]]  # each file that a name may mean, with the folder that it is filed in


class ForeignTickets:
    """The tickets of other features. A feature is listed once for each of its folders that blockers point into."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._done: dict[Path, bool] = {}
        self._files_by_folder: dict[Path, _FilesByName] = {}

    def is_done(self, path: Path) -> bool:
        """Return whether the ticket is done. Its file may have moved to another folder since it was named."""
        if path not in self._done:
            self._done[path] = self._read_states(path) == {TicketStatus.DONE}
        return self._done[path]

    def _read_states(self, path: Path) -> set[TicketStatus]:
        """Return the states of the tickets that the path may mean, or none if any of them cannot be read."""
        try:
            if path.parent not in self._files_by_folder:
                self._files_by_folder[path.parent] = self._list_feature(path)
            return {
                parse_ticket(read_text(file), file, file.name, folder, self._vocabulary).ticket.state
                for file, folder in self._files_by_folder[path.parent].get(path.name, {}).items()
            }
        except Refusal:
            return set()

    def _list_feature(self, path: Path) -> _FilesByName:
        """Return the files of the feature that holds the path, each under its name, its stem and its number."""
        # The name may be that of a ticket's folder of tasks, but the ticket itself is a file beside that.
        root = layout.find_feature_root(path.parent / f"{path.name}.md", self._vocabulary)
        files: _FilesByName = {}
        for file, folder in layout.list_files(root, self._vocabulary).folders.items():
            for name in file.name, file.stem, split_number_and_slug(file.stem)[0]:
                files.setdefault(name, {})[file] = folder
        return files

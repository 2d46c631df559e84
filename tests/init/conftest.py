import pytest

from frontier.init.detect import detect_commands
from frontier.init.tree import TrackedTree


@pytest.fixture
def tree(tmp_path):
    """Writes these files, and returns them as the tracked files of a repository."""

    def tree(files, ignores_venv=True):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return TrackedTree(tmp_path, frozenset(files), ignores_venv)

    return tree


@pytest.fixture
def detect(tmp_path, tree, install, monkeypatch):
    """What is found in these files, on a machine that has only what the test installs."""
    monkeypatch.setenv("PATH", str(tmp_path / "own-bin"))

    def detect(files, ignores_venv=True, **given):
        return detect_commands(tree(files, ignores_venv), **given)

    return detect

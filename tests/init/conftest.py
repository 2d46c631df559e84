import pytest

from frontier.init.detect import detect_commands
from frontier.init.tree import TrackedTree


@pytest.fixture
def detect(tmp_path, install, monkeypatch):
    """What is found in these files, on a machine that has only what the test installs."""
    monkeypatch.setenv("PATH", str(tmp_path / "own-bin"))

    def detect(files, ignores_venv=True, **given):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return detect_commands(TrackedTree(tmp_path, frozenset(files), ignores_venv), **given)

    return detect

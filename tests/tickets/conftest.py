import pytest

from frontier.tickets.feature import read_feature


@pytest.fixture
def write(tmp_path):
    """Writes files, given by their path from a feature's root, and returns that root."""

    def write(files, root="cart"):
        for name, content in files.items():
            path = tmp_path / root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / root

    return write


@pytest.fixture
def read(write):
    """Reads a text as ticket 09 of a feature that has five others."""
    others = {
        "issues/01-store.md": "# 01 — Build the store\n\nStatus: ready\n",
        "issues/02-export.md": "# EX-S7 — Export, import and 3 formats\n\nStatus: ready\n",
        "issues/03-panel.md": "# Issue 03: No more modal panel (v2)\n\nStatus: ready\n",
        "issues/04-chat.md": "# Chat\n\nStatus: ready\nCloses: #48\n",
        "issues/04a-chat-history.md": "# Keep the history of each chat\n\nStatus: ready\n",
    }

    def read(text, **statuses):
        return read_feature(write(others | {"issues/09-this.md": text}), statuses).tickets[-1]

    return read

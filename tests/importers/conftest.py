import pytest


@pytest.fixture
def snapshot():
    """Every file and directory under a path, hidden ones too."""
    return lambda root: {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}

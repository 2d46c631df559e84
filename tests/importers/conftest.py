from contextlib import contextmanager

import pytest

from frontier.errors import Refusal


@pytest.fixture
def snapshot():
    """Every file and directory under a path, hidden ones too."""
    return lambda root: {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.fixture
def refused():
    """Expect a Refusal whose only problem has this code, and whose text matches the pattern."""

    @contextmanager
    def refused(code, match=None):
        with pytest.raises(Refusal, match=match) as refusal:
            yield
        assert [problem.code for problem in refusal.value.problems] == [code]

    return refused

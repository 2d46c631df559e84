"""Calling a command that starts no run in the test's own process, which is far quicker than starting frontier."""

import pytest
from click.testing import CliRunner

from frontier.cli import main


@pytest.fixture
def frontier(project, monkeypatch):
    """Return a function that calls a command in the project, and returns its stdout or, if refused, its stderr."""
    monkeypatch.chdir(project.root)

    def invoke(*args, code=0):
        result = CliRunner().invoke(main, args, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stderr if code == 2 else result.stdout

    return invoke

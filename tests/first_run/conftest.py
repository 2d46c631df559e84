import os

import pytest

from frontier.config import BUILT_IN_AGENTS


@pytest.fixture
def install(tmp_path, monkeypatch, sealed):
    """Puts a shell script on PATH. Agents that the machine has are hidden, so that none is found or run."""
    own, machine = tmp_path / "own-bin", tmp_path / "machine-bin"
    own.mkdir()
    directories = os.environ["PATH"].split(os.pathsep)
    risky = [d for d in directories if any(os.path.lexists(f"{d}/{name}") for name in (*BUILT_IN_AGENTS, "uv"))]
    machine.mkdir()
    for directory in risky:
        for name in set(os.listdir(directory)) - {*BUILT_IN_AGENTS, "uv", *os.listdir(machine)}:
            (machine / name).symlink_to(f"{directory}/{name}")
    monkeypatch.setenv("PATH", os.pathsep.join([str(own), *(d for d in directories if d not in risky), str(machine)]))

    def install(name, script="exit 0"):
        (own / name).write_text(f"#!/bin/sh\n{script}\n")
        (own / name).chmod(0o755)

    return install

"""Every test runs with its own HOME, a fixed PATH and no git settings from the machine."""

import gc
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from frontier.config import BUILT_IN_AGENTS
from support.cluster import Cluster
from support.fork_server import USUAL_VARIABLES
from support.project import Project

TOOLS = ("git", "git-lfs", "git-crypt", "sh", "make", "bwrap", "ssh", "ssh-keygen")
END_TO_END = ("engine", "commands", "presence", "workspace")
KEPT = ("FRONTIER_REQUIRE_AGENTS", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER")


@pytest.fixture(scope="session")
def machine_env():
    """The environment before sealing, for the few tests that install packages or look for optional tools."""
    return dict(os.environ)


@pytest.fixture(scope="session")
def sealed_path(tmp_path_factory, machine_env):
    tools = tmp_path_factory.mktemp("bin")
    for name in TOOLS:
        if found := shutil.which(name, path=machine_env["PATH"]):
            (tools / name).symlink_to(found)
    # Every run starts this. The real one is slow to load, and would take a lock on the machine.
    (tools / "systemd-inhibit").symlink_to(shutil.which("true", path=machine_env["PATH"]))
    return os.pathsep.join([str(Path(sys.executable).parent), str(tools), "/usr/bin", "/bin"])


@pytest.fixture(autouse=True)
def sealed(tmp_path_factory, monkeypatch, sealed_path):
    # `mktemp` would list all the earlier tests' directories, to find a number.
    home = Path(tempfile.mkdtemp(prefix="home-", dir=tmp_path_factory.getbasetemp()))
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
    for name in set(os.environ) - set(KEPT):
        monkeypatch.delenv(name)
    for name, value in {"HOME": home, "PATH": sealed_path, "GIT_CONFIG_NOSYSTEM": 1, **USUAL_VARIABLES}.items():
        monkeypatch.setenv(name, str(value))


def pytest_configure():
    # `nohup` and a shell's `&` have these ignored, and every child would inherit that.
    if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)  # unlike SIG_IGN, a handler ends at exec
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the tests, which slows the simulations most


def pytest_addoption(parser):
    parser.addoption("--on-cluster", action="store_true", help="Run all the engine's end-to-end tests on a cluster too")


def pytest_generate_tests(metafunc):
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    is_end_to_end = metafunc.definition.path.parent.name in END_TO_END and "project" in metafunc.fixturenames
    is_wanted = is_end_to_end and metafunc.config.getoption("--on-cluster") and "local_only" not in marks
    if is_wanted or "both_executors" in marks:
        metafunc.parametrize("executor", ["local", pytest.param("cluster", marks=pytest.mark.cluster)])


@pytest.fixture
def executor():
    return "local"


def _cluster_scope(fixture_name, config):
    """An idle cluster takes a tenth of a core, so it is kept only where most tests need one."""
    return "session" if config.getoption("--on-cluster") else "module"


@pytest.fixture(scope=_cluster_scope)
def cluster(tmp_path_factory, sealed_path):
    """Two workers. Scripts wait for each other, so no job may have to wait for a slot."""
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), sealed_path)
    try:
        yield cluster.start("ada", "bob", slots=8)
    finally:
        cluster.stop()


@pytest.fixture
def project(tmp_path, sealed, executor, request):
    project = Project(tmp_path)
    if executor == "cluster":
        project.configure(cluster=request.getfixturevalue("cluster").address)
    return project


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


@pytest.fixture
def need_git(monkeypatch, sealed):
    """Puts the newer git that .ci/run installs on PATH, and returns what skips a test unless git has a version."""
    monkeypatch.setenv("PATH", str(Path(__file__).parents[1] / ".tools/conda/bin"), prepend=":")

    def need(*version):
        said = subprocess.run(["git", "version"], capture_output=True, text=True).stdout
        if tuple(map(int, re.findall(r"\d+", said)[:2])) < version:
            pytest.skip("this needs git {}.{}".format(*version))

    return need


@pytest.fixture(params=["gh", "glab"])
def forge(request, monkeypatch, sealed):
    """A `MockForge`, with a real client on PATH that can reach nothing else.

    To choose the clients, parametrize it indirectly with "gh", "debian-gh" or "glab".
    """
    from support.forges import github, gitlab, serving  # graphql takes long to import, and few tests need it

    mock = gitlab.MockGitLab() if request.param == "glab" else github.MockGitHub()
    with serving.serve(mock, request.param):
        for name, value in mock.env.items():
            monkeypatch.setenv(name, value)
        yield mock

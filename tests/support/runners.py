"""Real test runners, put within reach of a sealed test. `scripts/install-runners` installs the rarer ones.

Import the `need_runner` fixture into a test module, and call it before anything is started: `need_runner("jest")`.
The runner is then on PATH and needs no network and no `node_modules`, in any directory and inside the fence.
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

INSTALLED = (Path(__file__).resolve().parents[2] / ".tools" / "runners").resolve()
NODE_PACKAGES = ("jest", "vitest", "mocha")


@pytest.fixture
def need_runner(tmp_path_factory, monkeypatch, sealed, machine_env):
    """Return what puts pytest, node, jest, vitest, mocha, go or cargo on PATH, or skips the test with the reason."""
    directory = tmp_path_factory.mktemp("runners")
    monkeypatch.setenv("PATH", str(directory), prepend=":")

    def need(*names):
        for name in names:
            for program, command in _commands(name, machine_env).items():
                (directory / program).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
                (directory / program).chmod(0o755)

    return need


def _commands(name, machine_env):
    """Return each program that a runner needs, with the command that stands for it under a sealed HOME."""
    if name == "pytest":
        return {"pytest": [Path(sys.executable).with_name("pytest")]}
    if name == "node":
        return _node_commands(machine_env)
    if name in NODE_PACKAGES:
        commands = _node_commands(machine_env)
        if not (INSTALLED / "node" / "installed").exists():
            pytest.skip(f"{name} is not in .tools/: run scripts/install-runners")
        return {**commands, name: [*commands["node"], INSTALLED / "node/node_modules/.bin" / name]}
    if name == "go":
        return _go_commands(machine_env)
    if name == "cargo":
        return _cargo_commands(machine_env)
    raise ValueError(f"There is no runner named {name}.")


def _node_commands(machine_env):
    node = _ask(machine_env, "node", "-p", "process.execPath")  # what PATH has may be a version manager's shim
    commands = {"node": [node]}
    for name in ("npm", "npx"):
        if found := shutil.which(name, path=f"{Path(node).parent}:{machine_env['PATH']}"):
            commands[name] = ["env", "npm_config_offline=true", "npm_config_update_notifier=false", found]
    return commands


def _go_commands(machine_env):
    go = shutil.which("go", path=f"{machine_env['PATH']}:{INSTALLED / 'go/bin'}")
    if not go:
        pytest.skip("go is not installed: run scripts/install-runners")
    cache = INSTALLED / "go-cache"  # shared, since an empty cache has Go compile its standard library
    return {"go": ["env", f"GOCACHE={cache}", "GOPROXY=off", "GOTOOLCHAIN=local", "CGO_ENABLED=0", go]}


def _cargo_commands(machine_env):
    toolchain = Path(_ask(machine_env, "rustc", "--print", "sysroot"), "bin")  # rustup's proxies need the real HOME
    if not (toolchain / "cargo").exists():
        pytest.skip("cargo is not installed")
    if not shutil.which("cc"):
        pytest.skip("cargo needs a linker, and cc is not installed")
    return {name: ["env", "CARGO_NET_OFFLINE=true", toolchain / name] for name in ("cargo", "rustc", "rustdoc")}


def _ask(machine_env, program, *arguments):
    """Return what one of the machine's programs prints, or skip the test if it is missing or fails."""
    found = shutil.which(program, path=machine_env["PATH"])
    if not found:
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([found, *arguments], env=machine_env, capture_output=True, text=True)
    if done.returncode:
        pytest.skip(f"{program} does not work here: {done.stderr.strip()}")
    return done.stdout.strip()

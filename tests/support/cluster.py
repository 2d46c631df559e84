"""A real Dask cluster on loopback, with Dask's default settings. Each worker has a home and a directory of its own."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

DASK = [sys.executable, "-m", "dask"]
NO_DASHBOARD = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
PATIENCE = 120  # seconds


def can_hide():
    trial = ["bwrap", "--dev-bind", "/", "/", "true"]
    return bool(shutil.which("bwrap")) and subprocess.run(trial, capture_output=True).returncode == 0


class Cluster:
    """Where bubblewrap works, `hidden` is an empty directory to the workers. $MACHINE is a worker's name."""

    def __init__(self, directory, path, tls=False):
        self.directory = Path(directory)
        self.hidden = self.directory / "hidden"
        self.hidden.mkdir(parents=True)
        self.processes = {}
        self.variables = {}  # added to the environment of each process that is started from now on
        self._path = path
        self._tls = self._make_certificates() if tls else []
        self.address = ""

    def start(self, *names, slots=2):
        if not self.address:
            file = self.directory / "scheduler.json"
            self._start("scheduler", [*DASK, "scheduler", "--port", "0", "--scheduler-file", str(file)])
            self._wait("scheduler", lambda: file.exists() and file.read_text().rstrip().endswith("}"))
            self.address = json.loads(file.read_text())["address"]
        hide = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", str(self.hidden)] if can_hide() else []
        for name in names:
            self._start(name, [*hide, *DASK, "worker", self.address, "--name", name, "--nthreads", str(slots)])
        for name in names:
            self.wait_for_worker(name, 1)
        return self

    def home(self, name):
        return self.directory / name

    def install(self, name, program, script):
        """Put a shell script first on that worker's PATH."""
        file = self.home(name) / "bin" / program
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)

    def starts(self, name):
        """How often its worker has joined. Its nanny starts it again when it is killed."""
        return len(re.findall("Registered to:", self._log(name)))

    def wait_for_worker(self, name, starts):
        self._wait(name, lambda: self.starts(name) >= starts)

    def worker(self, name):
        """The Dask worker's own process, which is a child of its nanny."""
        family = psutil.Process(self.processes[name].pid).children(recursive=True)
        return next(process for process in family if "--multiprocessing-fork" in _command(process))

    def servers(self):
        """The processes of frontier's job servers, on all the workers."""
        family = (child for one in self.processes.values() for child in psutil.Process(one.pid).children(True))
        return [process for process in family if "frontier.cluster.remote" in _command(process)]

    def stop(self, *names):
        for name in names or list(self.processes):
            process = self.processes.pop(name)
            for member in (psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    member.kill()
            process.wait()

    @property
    def client_variables(self):
        """What lets a user connect with TLS."""
        files = {"CA_FILE": "ca.pem", "CLIENT__CERT": "cert.pem", "CLIENT__KEY": "key.pem"}
        return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(self.directory / file) for name, file in files.items()}

    def _start(self, name, argv):
        home = self.home(name)
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        (home / ".gitconfig").write_text(f"[user]\nname = {name}\nemail = {name}@example.com\n")
        env = {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PATH": f"{home}/bin:{self._path}", "MACHINE": name}
        env |= {"LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1", "MACHINES_API_KEY": f"sk-{name}-0123456789abcdef"}
        env |= self.variables
        with (home / "log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [*argv, *NO_DASHBOARD, *self._tls], cwd=home, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _log(self, name):
        return (self.home(name) / "log").read_text(errors="replace")  # it may end in half a character

    def _wait(self, name, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.processes[name].poll() is None and time.monotonic() < deadline, self._log(name)
            time.sleep(0.02)

    def _make_certificates(self):
        """Make certificates as docs/cluster.md does, and return the flags that use them."""
        key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        for command in (
            f"req -x509 {key} -days 365 -subj /CN=frontier-ca -keyout ca.key -out ca.pem",
            f"req {key} -subj /CN=frontier -keyout key.pem -out request.pem",
            "x509 -req -in request.pem -CA ca.pem -CAkey ca.key -CAcreateserial -days 365 -out cert.pem",
        ):
            subprocess.run(["openssl", *command.split()], cwd=self.directory, check=True, capture_output=True)
        files = {"--tls-ca-file": "ca.pem", "--tls-cert": "cert.pem", "--tls-key": "key.pem"}
        return ["--protocol", "tls", *(f"{flag}={self.directory / file}" for flag, file in files.items())]


def _command(process):
    with contextlib.suppress(psutil.Error):
        return process.cmdline()
    return []

"""A throwaway repository, and whole processes timed in it with an environment of their own."""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from bench.graphs import JOBS, Graph

FRONTIER = str(Path(sys.executable).with_name("frontier"))
AGENT = Path(__file__).resolve().with_name("agent.sh")
PATIENCE = 1800  # seconds


class Failed(Exception):
    """A tool did not do the work, so its time says nothing."""


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float  # the peak resident size of the process, or of its largest child
    out: str
    err: str
    cpu: float  # seconds, its children's included


@functools.cache
def offline() -> tuple[str, ...]:
    """The start of a command line that has no network, where this machine can arrange that."""
    prefix = (shutil.which("unshare"), "-rn")
    return prefix if prefix[0] and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0 else ()


class Project:
    """As a context manager, it is removed at the end."""

    def __init__(self, needs_loopback: bool = False) -> None:
        self._offline = () if needs_loopback else offline()
        self.directory = Path(tempfile.mkdtemp(prefix="frontier-bench-")).resolve()
        self.root, home, tools, temporary = (self.directory / name for name in ("repo", "home", "bin", "tmp"))
        for path in (self.root, home, tools, temporary):
            path.mkdir()
        (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n")
        (tools / "claude").symlink_to(AGENT)
        for name in ("git", "bwrap"):
            if found := shutil.which(name):
                (tools / name).symlink_to(found)
        self.env = {
            "HOME": str(home),
            "PATH": f"{tools}:/usr/bin:/bin",
            "TMPDIR": str(temporary),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "DO_NOT_TRACK": "1",
        }
        self.online = False
        self.git("init", "-q", "-b", "main")

    def __enter__(self) -> "Project":
        return self

    def __exit__(self, *error: object) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)

    def write(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def git(self, *args: str) -> str:
        return self.time("git", *args).out

    def time(self, *argv: str, code: int = 0) -> Timed:
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            began = time.perf_counter()
            child = subprocess.Popen(argv, cwd=self.root, env=self.env, start_new_session=True, **streams)
            timer = threading.Timer(PATIENCE, _stop, [child])
            timer.start()
            try:
                _, status, usage = os.wait4(child.pid, 0)
                seconds, child.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
            except KeyboardInterrupt:
                _stop(child)
                child.wait()
                raise
            finally:
                timer.cancel()
            out.seek(0)
            err.seek(0)
            megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
            timed = Timed(seconds, megabytes, out.read(), err.read(), usage.ru_utime + usage.ru_stime)
        if child.returncode != code:
            raise Failed(f"`{' '.join(argv)}` exited {child.returncode}\n{timed.out[-2000:]}\n{timed.err[-2000:]}")
        return timed

    def write_tickets(self, graph: Graph) -> None:
        for ticket in graph:
            self.write(
                f"feature/{ticket.id}-part.md",
                f"# {ticket.id}: Part {ticket.id}\n\n**Blocked by:** {', '.join(ticket.blocked_by) or 'None'}\n"
                "**Status:** ready-for-agent\n\nWrite the part's file.\n\n"
                f"## Acceptance criteria\n\n- [ ] part-{ticket.id}.txt exists\n",
            )

    def configure(self, **settings: object) -> None:
        agents = {"scripted": {"command": [str(AGENT)]}}
        settings = {"agent": "scripted", "check": "true", "jobs": JOBS, "agents": agents} | settings
        self.write("frontier.toml", tomli_w.dumps(settings))

    def commit(self) -> None:
        self.git("add", "-A")
        self.git("-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "-qm", "Start")
        self.git("repack", "-adq")  # as in a clone

    def build(self, graph: Graph, *argv: str) -> Timed:
        """Commit what has been written, time a tool on it, and see that every ticket's work is on the branch."""
        for ticket in graph:
            if ticket.agent:
                self.write(f"seconds/{ticket.id}", f"{ticket.agent}\n")
        self.commit()
        timed = self.time(*(() if self.online else self._offline), *argv)
        files = set(self.git("ls-tree", "--name-only", "main").splitlines())
        if missing := [ticket.id for ticket in graph if f"part-{ticket.id}.txt" not in files]:
            raise Failed(f"{len(missing)} of {len(graph)} tickets were not merged\n{timed.out[-2000:]}")
        return timed

    def frontier(self, graph: Graph, *flags: str, program: tuple[str, ...] = (FRONTIER,), **settings: object) -> Timed:
        """`frontier run`, with the default for whatever is not named."""
        self.write_tickets(graph)
        self.configure(**settings)
        timed = self.build(graph, *program, "run", "feature", "--json", *flags)
        if [ticket["outcome"] for ticket in json.loads(timed.out)["tickets"]] != ["accepted"] * len(graph):
            raise Failed(f"not every ticket was accepted\n{timed.err[-2000:]}")
        return timed

    def ledger(self, kind: str) -> list[dict]:
        (path,) = self.root.glob(".git/frontier/runs/*/ledger.jsonl")
        with path.open() as file:
            return [record for record in map(json.loads, file) if record["type"] == kind]


def _stop(child: subprocess.Popen) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGTERM)

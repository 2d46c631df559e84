"""A throwaway repository with a feature and a scripted agent, and frontier run on it as a user would."""

import json
import marshal
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import tomli_w

from support import fork_server
from support.agent import PRELUDE

FRONTIER = [sys.executable, "-m", "frontier"]
_UNPATCHED = list(FRONTIER)
TIMEOUT = 180  # seconds for one command
AGENT = Path(__file__).with_name("agent.py")


def say(**report):
    """A snippet that ends the scripted agent with this report."""
    return f"report {shlex.quote(json.dumps(report))}"


def finding(file, text="It is wrong.", severity="blocker", **more):
    return {"file": file, "line": 1, "severity": severity, "text": text, **more}


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def has_ended(pid):
    """Return whether a process is dead, collected or not. It may go at any moment, so it is looked at only once."""
    try:
        return psutil.Process(int(pid)).status() in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    except psutil.NoSuchProcess:
        return True


def json_lines(path):
    """Return the values of a file's whole lines. Another process may be writing the last, or have died doing so."""
    *whole, _ = path.read_bytes().split(b"\n") if path.exists() else [b""]
    return [json.loads(line) for line in whole]


def replace_file(path, content):
    """Write bytes so that another process reads the old file or the new one, and never a part."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(content)
    draft.replace(path)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def outcomes(self):
        return {ticket["id"]: ticket["outcome"] for ticket in self.json["tickets"]}

    def ticket(self, id):
        return next(ticket for ticket in self.json["tickets"] if ticket["id"] == id)

    def __repr__(self):
        return f"exit {self.code}\n{self.err[-6000:]}\n{self.out[-4000:]}"


class Project:
    """The repository is `root`, its feature is `feature/`, and its check is `sh check.sh`.

    Scripts share the directory `stage`. In them, `put FILE [TEXT]` writes a file, `commit` commits everything,
    `signal X` and `await X` order events, and `await_landed ID` waits for a ticket's merge. A job's own `main` does
    not move, but `latest` prints the user's.
    """

    def __init__(self, directory, name="repo", init=()):
        self.root, self.stage = directory / name, directory / "stage"
        self.worktrees = directory / f"{name}.worktrees"
        self.root.mkdir()
        self.stage.mkdir()
        self.git("init", "-q", *init)
        (self.stage / "users-git").symlink_to(self.root / ".git")  # a job's own refs do not move
        self._script = {}
        self.script()
        self.settings = {
            "agent": "scripted",
            "check": "sh check.sh",
            "agents": {"scripted": {"command": [sys.executable, "-IS", str(AGENT), str(self.stage)]}},
        }
        self.configure()
        self.check("true")

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def read(self, path):
        return (self.root / path).read_text()

    def git(self, *args, cwd=None):
        done = subprocess.run(["git", *args], cwd=cwd or self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.rstrip("\n")

    def commit(self, message="Set the stage"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "--no-verify", "-m", message)
        return self.git("rev-parse", "HEAD")

    def lane(self):
        """Return a detached worktree, for a job that a test runs by itself."""
        path = self.worktrees / "lane"
        if not path.exists():
            self.git(
                "worktree", "add", "--detach", str(path), self.git("commit-tree", "-m", "Lane", self.git("write-tree"))
            )
        return path

    def configure(self, **settings):
        self.settings |= settings
        self.write("frontier.toml", tomli_w.dumps(self.settings))

    def check(self, script):
        """Set the check. It has the scripted agent's functions too."""
        self.write("check.sh", f"set -e\nSTAGE={shlex.quote(str(self.stage))}\n{PRELUDE}\n{script}\n")

    def hook(self, name, script):
        self.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")
        (self.root / ".git/hooks" / name).chmod(0o755)

    def ticket(
        self,
        id,
        blocked_by="None",
        *,
        status="ready-for-agent",
        fields="",
        boundary="",
        validation="",
        boxes=1,
        feature="feature",
    ):
        """Write `feature/<id>-part.md`, or for an id like "01/02" a task of it. Returns its path."""
        path = f"{feature}/" + "/".join(f"{part}-part" for part in id.split("/")) + ".md"
        text = f"# {id[-2:]}: Part {id}\n\n**Blocked by:** {blocked_by}\n**Status:** {status}\n{fields}\n\nBuild it.\n"
        text += f"\n## Boundary\n\n{boundary}\n" if boundary else ""
        text += f"\n## Validation\n\n```sh\n{validation}\n```\n" if validation else ""
        text += "\n## Acceptance criteria\n\n" + "".join(f"- [ ] Thing {n + 1} of {id} works\n" for n in range(boxes))
        self.write(path, text)
        return path

    def script(self, snippets=None, **by_role):
        """Snippets by "role", "role:ticket" or "reviewer:lens": one, or a list with one for each call in turn."""
        for who, snippet in {**(snippets or {}), **by_role}.items():
            self._script[who] = [snippet] if isinstance(snippet, str) else snippet
        replace_file(self.stage / "script.marshal", marshal.dumps(self._script))

    def signal(self, name):
        (self.stage / f"signal-{name}").touch()

    def wait_for(self, name):
        wait_until((self.stage / f"signal-{name}").exists, f"the signal {name}")

    def start(self, *args, **popen):
        """Start a command. Unless the test needs more of the process, that is a fork with frontier loaded."""
        start = fork_server.start if FRONTIER == _UNPATCHED else fork_server.start_afresh
        return start([*FRONTIER, *args], **{"cwd": self.root} | popen)

    @staticmethod
    def finish(process):
        try:
            out, err = process.communicate(timeout=TIMEOUT)
        finally:
            process.kill()
        assert "Traceback" not in err, err
        return Result(process.returncode, out, err)

    def frontier(self, *args, **popen):
        """Run a command to its end."""
        return self.finish(self.start(*args, **popen))

    def run(self, *flags, path="feature", review=False):
        """`frontier run --json`, on the repository as it stands."""
        return self.frontier("run", path, "--json", *flags, *(() if review else ("--no-review",)))

    def calls(self, who=""):
        """The scripted agent's calls so far, or those of one "role" or "role:ticket"."""
        return [call for call in json_lines(self.stage / "calls.jsonl") if who in ("", call["role"], call["who"])]

    def ledger(self, kind=""):
        """The records of the latest run, or those of one type."""
        latest = max((self.root / ".git/frontier/runs").glob("*/ledger.jsonl"))
        return [record for record in json_lines(latest) if kind in ("", record["type"])]

    def notices(self):
        """The codes of the latest run's notices."""
        return [notice["code"] for notice in self.ledger("Notice")]

    def merges(self, branch="main"):
        """The subjects of the branch's first-parent merges, oldest first."""
        return self.git("log", "--first-parent", "--merges", "--reverse", "--format=%s", branch).splitlines()

    def closings(self, id):
        """How often a done ticket was closed: by a commit or, where git ignores it, by a comment."""
        path = f"feature/{id}-part.md"
        assert "**Status:** done" in self.read(path)
        if path not in self.files():
            return self.read(path).count("Accepted by")
        return len(self.git("log", "--format=%H", f"--grep=^Close ticket {id}:", "main").split())

    def files(self, revision="main"):
        return set(self.git("ls-tree", "-r", "-z", "--name-only", revision).split("\0")[:-1])

    def assert_tidy(self):
        assert self.git("worktree", "list", "--porcelain").count("worktree ") == 1
        assert self.git("branch", "--list", "frontier*") == ""
        assert self.git("status", "--porcelain") == ""
        assert not self.worktrees.exists()

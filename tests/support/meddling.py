"""What a user does during `make chaos`: in their repository between two strikes, and to the run at any time."""

import contextlib
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support.project import wait_until

KEY = "key.pem"  # committed by mistake, in a commit of its own
ANSWER, NOTE = "Count in fours.", "Keep it short."
REQUESTS = ("Told", "Stopped", "Retried")


class User:
    def __init__(self, project, rng, start):
        self.project, self.rng, self.start = project, rng, start
        self.tickets = {path: path.read_text() for path in (project.root / "feature").glob("*.md")}
        self.did = Counter()
        self.notes = []
        self.dropped_key = False
        self.purged_key = False  # from the history too

    @property
    def rewrote(self):
        return any(self.did[action] for action in ("amend", "rebase", "reset"))

    def leave_notes(self):
        """In each ticket's worktree, in a file that git ignores."""
        for worktree in self.project.worktrees.glob("[0r]*"):
            if (worktree / ".gitignore").exists() and self._git("diff", "--quiet", "--", ".gitignore", cwd=worktree):
                self.notes.append(f"note-{len(self.notes)}.local")
                (worktree / self.notes[-1]).write_text("mine\n")
                self.did["notes"] += 1

    def use_git(self):
        action = self.rng.choice(["amend", "rebase", "reset", "stash", "stash", "nothing"])
        if action != "nothing" and getattr(self, f"_{action}")():
            self.did[action] += 1
        self.dropped_key |= KEY not in self.project.files()
        self.purged_key |= not self.project.git("log", "--format=%H", "--full-history", "main", "--", KEY)

    def _git(self, *args, cwd=None):
        return subprocess.run(["git", *args], cwd=cwd or self.project.root, capture_output=True).returncode == 0

    def _amend(self):
        amend = (
            "commit",
            "--amend",
            "--no-edit",
            "--allow-empty",
            "--only",
            f"--date=@{self.rng.randrange(10**9)} +0000",
        )
        if KEY not in self.project.files():
            return self._git(*amend)
        (self.project.root / KEY).unlink()
        if self._git(*amend, KEY):
            return True
        self.project.write(KEY, "oops\n")
        return False

    def _rebase(self):
        """Drops the key's commit, and flattens the merges."""
        if not self._git("merge-base", "--is-ancestor", self.start, "HEAD"):
            return False
        if self._git("rebase", "--autostash", "--onto", f"{self.start}^", self.start):
            return True
        self._git("rebase", "--abort")
        return False

    def _reset(self):
        """Throws away all that has landed. Tickets that git ignores are opened again by hand."""
        if not self._git("reset", "--keep", f"{self.start}^"):
            return False
        for path, text in self.tickets.items():
            path.write_text(text)
        return True

    def _stash(self):
        text = self.project.read("notes.txt")
        stashed = self._git("stash", "push", "--", "notes.txt")
        self.project.write("notes.txt", text)
        return stashed

    def assert_respected(self):
        project = self.project
        kept = {path.name for path in project.root.parent.rglob("*.local")}
        assert kept >= set(self.notes), f"lost ignored files: {set(self.notes) - kept}"
        assert not (self.dropped_key and KEY in project.files()), "the key is back"
        history = project.git("log", "--format=%H", "--full-history", "main", "--", KEY)
        assert not (self.purged_key and history), "the key is back in the history"


class Talker:
    """From another terminal, the user answers 04's question, steers its worker, stops it, and retries it.

    Each request is made once, when the ledger calls for it, whether the run is live or has just been killed.
    """

    def __init__(self, project):
        self.project = project
        self.sent = Counter()

    @contextlib.contextmanager
    def talking(self):
        over = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            self._talk = pool.submit(self._keep_talking, over)
            try:
                yield
            finally:
                over.set()
        self._talk.result()

    def wait_for_request(self):
        wait_until(lambda: self._waiting() or self._talk.done(), "the user's request")

    def _waiting(self):
        return list(self.project.root.glob(".git/frontier/runs/*/inbox/*.json"))

    def _keep_talking(self, over):
        while not over.wait(0.05):
            has_begun = any(self.project.root.glob(".git/frontier/runs/*/ledger.jsonl"))
            if has_begun and not self._waiting() and (due := self._due()):
                kind, *command = due
                if kind == "Retried":
                    self.project.signal("retried")
                result = self.project.frontier(*command)
                assert result.code == 0, result
                self.sent[kind] += 1

    def _due(self):
        records = [record for record in self.project.ledger() if record.get("ticket") == "04"]
        asked = [n for n, record in enumerate(records) if record["type"] in REQUESTS]
        since = records[asked[-1] :] if asked else records
        whys = {record["why"] for record in since if record["type"] == "FinishTicket"}
        if "question" in whys:
            return "Told", "tell", "04", ANSWER
        if "stopped" in whys:
            return "Retried", "retry", "04"
        is_working = any(record["type"] == "AgentCalled" for record in since)
        if not asked or not is_working or self.sent["Retried"]:
            return None
        return ("Told", "tell", "04", NOTE) if since[0].get("text") == ANSWER else ("Stopped", "stop", "04")

    def assert_obeyed_once(self, records):
        taken = [record for record in records if record["type"] in (*REQUESTS, "Declined")]
        assert Counter(record["type"] for record in taken) == self.sent, f"{self.sent} were sent: {taken}"
        assert self.sent >= Counter(Told=2, Stopped=1, Retried=1), f"only {self.sent} were sent"
        assert len({record["id"] for record in taken}) == len(taken) and not self._waiting(), "a request acts again"
        replies = (record["report"] for record in records if record["type"] == "AgentReplied" and record["report"])
        questions = [report for report in replies if report["status"] == "question"]
        assert len(questions) == [record.get("text") for record in taken].count(ANSWER), "a question was paid twice"
        assert any(NOTE in call["prompt"] for call in self.project.calls("judge:04")), "the judge was not told"
        is_stopped = False
        for record in (record for record in records if record.get("ticket") == "04"):
            is_stopped = record["type"] == "Stopped" if record["type"] in REQUESTS else is_stopped
            assert not (is_stopped and record["type"] == "AgentCalled"), "a stopped ticket got an agent"

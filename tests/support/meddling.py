"""What a user does in their repository between two strikes of `make chaos`."""

import subprocess
from collections import Counter

KEY = "key.pem"  # committed by mistake, in a commit of its own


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

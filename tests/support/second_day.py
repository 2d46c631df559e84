"""A feature that has been built on the branch cart, a bare remote, and a colleague's clone of that."""

from support.project import say

LINES = "".join(f"line {n}\n" for n in range(20))
KEEPS_BOTH = "grep -v '^[<=>]\\{7\\}' shared.txt > kept; mv kept shared.txt; commit"


def rulings(*verdicts):
    """Return a judge's script with these verdicts, in order."""
    return say(
        criteria=[{"n": n, "verdict": verdict, "evidence": f"Saw {n}."} for n, verdict in enumerate(verdicts, 1)]
    )


def answers(**by_number):
    """Return the end of a fix worker's script that answers some items, given as n1="...", n2="..."."""
    given = [{"n": int(name[1:]), "text": text} for name, text in by_number.items()]
    return say(status="done", summary="Dealt with the feedback.", answers=given)


class SecondDay:
    def __init__(self, project):
        self.project = project
        self.origin, self.clone = project.stage / "origin.git", project.stage / "colleague"
        project.write("shared.txt", LINES)
        project.write("feature/spec.md", "# Saved carts\n\nCustomers can keep a cart for later.\n")
        project.ticket("01")
        project.ticket("02", "01")
        project.script({"worker:01": "sed -i 's/^line 1$/ours/' shared.txt; commit", "resolver": KEEPS_BOTH})
        project.script(fixer="echo mended >> fix.txt; commit")

    def build(self, *flags):
        project = self.project
        project.commit()
        project.git("clone", "-q", "--bare", ".", str(self.origin))
        project.git("remote", "add", "origin", str(self.origin))
        project.git("fetch", "-q")
        assert project.run("--branch", "cart", *flags, review=True).code == 0
        self._calls = len(project.calls())
        return self

    def use(self, forge):
        """Give the remote the mock forge's address. git still reaches the bare repository."""
        forge.heads = str(self.origin)
        self.project.git("config", "remote.origin.url", forge.remote_url)
        self.project.git("config", f"url.{self.origin}.insteadOf", forge.remote_url)
        return self

    def colleague_pushes(self, branch, files):
        git = self.project.git
        if not self.clone.exists():
            git("clone", "-q", str(self.origin), str(self.clone))
        git("fetch", "-q", cwd=self.clone)
        git("switch", "-qC", branch, f"origin/{branch}", cwd=self.clone)
        for path, text in files.items():
            (self.clone / path).write_text(text)
        git("add", "-A", cwd=self.clone)
        git("commit", "-qm", "A colleague's work", cwd=self.clone)
        git("push", "-q", "origin", branch, cwd=self.clone)
        return git("rev-parse", "HEAD", cwd=self.clone)

    def revise(self, *flags, items=None):
        if items is not None:
            (self.project.stage / "notes.md").write_text("".join(f"- {item}\n" for item in items))
            flags = (*flags, "--from", str(self.project.stage / "notes.md"))
        return self.project.frontier("revise", *flags)

    def new_calls(self):
        """Return the agent calls since this was last asked, or since the feature was built."""
        calls = self.project.calls()
        new, self._calls = calls[self._calls :], len(calls)
        return new

    def new_roles(self):
        return [call["role"] for call in self.new_calls()]

    def show(self, path):
        return self.project.git("show", f"cart:{path}")

    def tip(self):
        return self.project.git("rev-parse", "cart")

    def is_verified(self):
        return self.project.frontier("review", "--verify", "--head", "cart").code == 0
